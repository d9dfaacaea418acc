//! Entities whose pose depends on the eye: billboards, and grids that follow the visitor.

use std::f64::consts::FRAC_PI_2;

use glam::{DQuat, DVec3};

use crate::{
    base::pose::Pose,
    entity::{Entity, Kind, prop},
};

/// The eye must move this many metres before billboards turn.
pub const NOTICED_STEP: f64 = 0.05;
/// Shapes whose Y axis, not their Z, lies along the line of sight when they are billboards.
const SEEN_END_ON: [&str; 8] = [
    "Triangle", "Quad", "Hexagon", "Octagon", "Circle", "Torus", "Cone", "Cylinder",
];

pub fn follows_visitor(entity: &Entity) -> bool {
    matches!(entity.choice(prop::BILLBOARD_MODE), "yaw" | "full")
        || entity.flag(prop::FOLLOW_CAMERA)
}

/// Turns +Z toward `direction`, with no roll.
pub fn facing(direction: DVec3) -> DQuat {
    DQuat::from_rotation_y(direction.x.atan2(direction.z))
        * DQuat::from_rotation_x(-direction.y.atan2(direction.x.hypot(direction.z)))
}

/// Where an entity is drawn for this visitor.
pub fn pose_for(entity: &Entity, mut pose: Pose, visitor: DVec3) -> Pose {
    if entity.flag(prop::FOLLOW_CAMERA) {
        let step = (entity.integer(prop::MAJOR_GRID_EVERY) as f64).max(1.0);
        pose.position =
            pose.transform((pose.inverse().transform(visitor).with_z(0.0) / step).round() * step);
    }
    let to_centre = if entity.kind == Kind::Model {
        DVec3::ZERO
    } else {
        (entity.centre_offset() * entity.dimensions()).as_dvec3()
    };
    let centre = pose.transform(to_centre);
    let mut rotation = entity.local_pose().rotation;
    rotation = match entity.choice(prop::BILLBOARD_MODE) {
        "yaw" => facing((visitor - centre).with_y(0.0)) * rotation,
        "full" => facing(visitor - centre) * rotation,
        _ => return pose,
    };
    if entity.kind == Kind::Gizmo
        || entity.kind == Kind::Shape && SEEN_END_ON.contains(&entity.choice(prop::SHAPE))
    {
        rotation *= DQuat::from_rotation_x(-FRAC_PI_2);
    }
    Pose {
        position: centre - rotation * to_centre,
        rotation,
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::testing::entity;

    #[test]
    fn a_billboard_turns_about_its_centre() {
        let sign = |mode| {
            entity(
                1,
                json!({"type": "Text", "billboardMode": mode, "dimensions": [2, 2, 2], "registrationPoint": [0, 0.5, 0.5]}),
            )
        };
        let visitor = DVec3::new(4.0, 3.0, 0.0);
        let full = pose_for(&sign("full"), Pose::default(), visitor);
        assert!(full.transform(DVec3::X).distance(DVec3::X) < 1e-6);
        assert!((full.rotation * DVec3::Z).distance(DVec3::new(1.0, 1.0, 0.0).normalize()) < 1e-6);
        assert!(
            (pose_for(&sign("yaw"), Pose::default(), visitor).rotation * DVec3::Z)
                .distance(DVec3::X)
                < 1e-6
        );
    }
}
