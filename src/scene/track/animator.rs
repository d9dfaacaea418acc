//! The moves and tints of each frame: billboards, pulses, sprites and bones.

use std::collections::{BTreeMap, BTreeSet};

use glam::{DVec3, Vec4};
use uuid::Uuid;

use super::{
    avatars::AvatarLod,
    budget::Grant,
    instances::{Instance, Instances},
};
use crate::{
    entity::{Entity, Kind},
    model::update::{NodeKey, PartPose, Update},
    scene::{
        FrameContext,
        animation::{
            self,
            overlap::{OverlapLimit, Sprites},
            particles::Emitter,
        },
    },
    world::{
        World,
        billboard::{self, NOTICED_STEP},
    },
};

/// Animates only the entities that have a node of their own.
#[derive(Default)]
pub struct Animator {
    billboards: BTreeSet<Uuid>,
    pulses: BTreeSet<Uuid>,
    emitters: BTreeMap<Uuid, Emitter>,
    overlap: Option<OverlapLimit>,
    skins: BTreeSet<Uuid>,
    /// Where the eye was when billboards were last turned.
    faced_from: Option<DVec3>,
    frames: u64,
}

fn set_membership(set: &mut BTreeSet<Uuid>, id: Uuid, is_member: bool) {
    if is_member {
        set.insert(id);
    } else {
        set.remove(&id);
    }
}

impl Animator {
    pub fn new(translucent_layers: Option<usize>) -> Self {
        Self {
            overlap: translucent_layers.map(OverlapLimit::new),
            ..Self::default()
        }
    }

    pub fn set(&mut self, entity: &Entity, grant: Grant) {
        if grant == Grant::Merged {
            return self.forget(entity.id);
        }
        let is_effect = entity.kind == Kind::ParticleEffect;
        set_membership(
            &mut self.billboards,
            entity.id,
            billboard::follows_visitor(entity),
        );
        set_membership(&mut self.pulses, entity.id, animation::pulses(entity));
        set_membership(
            &mut self.skins,
            entity.id,
            grant == Grant::NodeAndParts && !is_effect,
        );
        if is_effect {
            self.emitters.entry(entity.id).or_default();
        }
    }

    pub fn forget(&mut self, id: Uuid) {
        self.billboards.remove(&id);
        self.pulses.remove(&id);
        self.emitters.remove(&id);
        self.skins.remove(&id);
    }

    /// True once each time that the eye has moved far enough to matter.
    pub fn follow_eye(&mut self, eye: DVec3) -> bool {
        let has_moved = self
            .faced_from
            .is_none_or(|from| from.distance(eye) >= NOTICED_STEP);
        if has_moved {
            self.faced_from = Some(eye);
        }
        has_moved
    }

    pub fn billboards(&self) -> &BTreeSet<Uuid> {
        &self.billboards
    }

    pub fn animate(
        &mut self,
        world: &World,
        instances: &Instances,
        avatars: &AvatarLod,
        frame: FrameContext,
    ) -> Vec<Update> {
        self.frames += 1;
        let mut updates = Vec::new();
        let pulse = |entity: &Entity| animation::pulse(entity, world.server_time());
        for id in &self.pulses {
            if let Some(tint) = world.get(*id).and_then(|entity| pulse(entity)) {
                updates.push(Update::Parts(
                    NodeKey::Entity(*id),
                    vec![PartPose {
                        placement: None,
                        tint,
                    }],
                ));
            }
        }
        let mut effects = Vec::new();
        for (id, emitter) in &mut self.emitters {
            let (Some(entity), Some(instance)) = (world.get(*id), instances.get(*id)) else {
                continue;
            };
            let mut sprites = emitter.sprites(
                entity,
                instance.sprites(),
                instance.pose(),
                frame.eye,
                frame.running,
            );
            let tint = pulse(entity).unwrap_or(Vec4::ONE);
            for sprite in &mut sprites {
                sprite.tint *= tint;
            }
            effects.push(Sprites {
                effect: *id,
                pose: instance.pose(),
                parts: sprites,
            });
        }
        if let Some(overlap) = &mut self.overlap {
            overlap.thin(&mut effects, frame.eye, frame.now);
        }
        updates.extend(
            effects
                .into_iter()
                .map(|sprites| Update::Parts(NodeKey::Entity(sprites.effect), sprites.parts)),
        );
        // Far avatars take turns, so that their calls are spread over the frames.
        for (turn, id) in (self.frames..).zip(&self.skins) {
            if avatars
                .level(*id)
                .is_none_or(|level| turn % level.frames_between == 0)
                && let Some(appearance) = instances.get(*id).and_then(Instance::appearance)
                && let (Some(rig), Some(skin)) = (&appearance.rig, &appearance.skin)
                && let joints = world.joint_transforms(*id, rig)
                && !joints.is_empty()
            {
                let opening = match avatars.level(*id) {
                    Some(level) if level.moves_mouth => world.mouth_opening(*id),
                    _ => 0.0,
                };
                let bones = skin
                    .bone_placements(&joints, opening)
                    .map(|placement| PartPose {
                        placement: Some(placement),
                        tint: Vec4::ONE,
                    });
                updates.push(Update::Parts(NodeKey::Entity(*id), bones.collect()));
            }
        }
        updates
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::{base::clock::SECOND, entity::Change, testing::entity};

    #[test]
    fn a_pulse_is_tinted_by_the_servers_clock_only_while_it_has_a_node() {
        let mut world = World::default();
        let mut animator = Animator::default();
        let lamp = entity(
            1,
            json!({"type": "Box", "created": SECOND, "pulse": {"min": 0, "max": 1, "period": 2, "alphaMode": "in"}}),
        );
        world.apply(Change::Add(lamp.clone()));
        let alphas =
            [(1, Grant::Node), (2, Grant::Node), (3, Grant::Merged)].map(|(seconds, grant)| {
                world.advance(seconds * SECOND);
                animator.set(&lamp, grant);
                match &animator.animate(
                    &world,
                    &Instances::default(),
                    &AvatarLod::new(0),
                    FrameContext::default(),
                )[..]
                {
                    [Update::Parts(_, parts)] => Some(parts[0].tint.w),
                    _ => None,
                }
            });
        assert_eq!(alphas, [Some(1.0), Some(0.0), None]);
    }
}
