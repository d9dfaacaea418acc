//! Notices the head entering an entity that has an `href`.

use std::collections::BTreeMap;

use glam::{DVec3, Vec3};
use uuid::Uuid;

use crate::{
    base::pose::Pose,
    entity::{Entity, Kind, prop},
    scripts::VisitorRequest,
    world::{World, approach::Approach, roles::Role},
};

/// A flat portal counts as this deep, so that a step cannot pass over it.
const LEAST_DEPTH: f32 = 0.5;
const NOTICED_STEP: f64 = 0.05;
/// The way back from a portal ends at least this many metres before it.
const STEP_BACK: f64 = 1.0;

#[derive(Default)]
pub struct Portals {
    looked_from: Option<DVec3>,
    /// A script has moved the visitor since portals were last looked for.
    was_carried: bool,
    inside: Option<Uuid>,
    approaches: BTreeMap<Uuid, Approach>,
    /// Two places where the visitor has stood, the later one first.
    trail: [Option<Pose>; 2],
}

fn holds(portal: &Entity, pose: Pose, point: DVec3) -> bool {
    let offset =
        pose.inverse().transform(point).as_vec3() - portal.centre_offset() * portal.dimensions();
    offset
        .abs()
        .cmple(portal.dimensions().max(Vec3::splat(LEAST_DEPTH)) / 2.0)
        .all()
}

impl Portals {
    pub fn note_carried(&mut self) {
        self.was_carried = true;
    }

    pub fn note_feet(&mut self, feet: Pose) {
        if self.trail[0].is_none_or(|last| last.position.distance(feet.position) >= STEP_BACK) {
            self.trail = [Some(feet), self.trail[0]];
        }
    }

    /// Where the visitor stood before they came to `feet`, in a portal.
    pub fn outside(&self, feet: Pose) -> Pose {
        let mut trail = self.trail.into_iter().flatten();
        trail
            .find(|earlier| earlier.position.distance(feet.position) >= STEP_BACK)
            .unwrap_or(feet)
    }

    /// What a portal that has just been entered asks for.
    pub fn entered(&mut self, world: &World, head: DVec3) -> Option<VisitorRequest> {
        let was_carried = std::mem::take(&mut self.was_carried);
        if !was_carried
            && self
                .looked_from
                .is_some_and(|from| from.distance(head) < NOTICED_STEP)
        {
            return None;
        }
        self.approaches.retain(|id, _| world.get(*id).is_some());
        let mut entered = None;
        for portal in world.with_role(Role::Portal) {
            let has_walked = self.approaches.entry(portal.id).or_default().follow(
                world,
                portal.id,
                head,
                was_carried,
            );
            if entered.is_none()
                && portal.kind != Kind::Zone
                && world
                    .pose(portal.id)
                    .is_ok_and(|pose| holds(portal, pose, head))
            {
                entered = Some((portal, has_walked));
            }
        }
        let before = std::mem::replace(&mut self.inside, entered.map(|(portal, _)| portal.id));
        // Arriving inside a portal does not send the visitor on.
        self.looked_from.replace(head)?;
        let (portal, is_portal) = entered.filter(|(portal, _)| Some(portal.id) != before)?;
        Some(VisitorRequest::Travel {
            link: Some(portal.text(prop::HREF).into()),
            is_portal,
        })
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::{entity::Change, testing::entity};

    #[test]
    fn a_portal_acts_once_on_each_entry_not_on_arrival_and_tells_a_walk_from_being_carried() {
        let mut world = World::default();
        let mut portals = Portals::default();
        world.apply(Change::Add(entity(
            2,
            json!({"type": "Box", "href": "there", "dimensions": [1, 1, 0.01]}),
        )));
        let entries = [
            (0.0, false),
            (2.0, false),
            (0.2, false),
            (0.1, false),
            (2.0, false),
            (0.0, true),
        ]
        .map(|(z, is_carried)| {
            if is_carried {
                portals.note_carried();
            }
            match portals.entered(&world, DVec3::Z * z) {
                Some(VisitorRequest::Travel { is_portal, .. }) => Some(is_portal),
                _ => None,
            }
        });
        assert_eq!(entries, [None, None, Some(true), None, None, Some(false)]);
    }
}
