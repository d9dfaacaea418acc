//! Entities that change by themselves: billboards, grids that follow the visitor, pulses and particles.

pub mod overlap;
pub mod particles;

use std::f64::consts::{FRAC_PI_2, TAU};

use glam::{DQuat, DVec3, Vec3, Vec4};

use super::bake::input::{Face, RenderInput};
use crate::{
    base::{
        clock::{Micros, SECOND},
        color::to_linear,
        pose::Pose,
    },
    entity::{Entity, Kind, prop},
    model::update::PartLayout,
};

/// Shapes whose Y axis, not their Z, lies along the line of sight when they are billboards.
const SEEN_END_ON: [&str; 8] = [
    "Triangle", "Quad", "Hexagon", "Octagon", "Circle", "Torus", "Cone", "Cylinder",
];

pub fn follows_visitor(entity: &Entity) -> bool {
    matches!(entity.choice(prop::BILLBOARD_MODE), "yaw" | "full")
        || entity.flag(prop::FOLLOW_CAMERA)
}

/// Whether an entity needs a node of its own even while it is at rest.
pub fn turns_or_pulses(entity: &Entity) -> bool {
    follows_visitor(entity) || pulses(entity)
}

/// As a whole. An effect's pulse is in its sprites.
pub fn pulses(entity: &Entity) -> bool {
    entity.kind != Kind::ParticleEffect && pulse(entity, 0).is_some()
}

/// How an entity with a node of its own is divided, so that the compositor can animate it.
pub fn parts(input: &RenderInput) -> PartLayout {
    match input.entity.kind {
        Kind::ParticleEffect => PartLayout::Sprites(input.max_parts.unwrap_or_default()),
        _ if input.face == Face::Changing => PartLayout::Picture {
            is_tinted: pulses(&input.entity),
        },
        _ if pulses(&input.entity) => PartLayout::Tinted,
        _ => PartLayout::Merged,
    }
}

/// Turns +Z toward `direction`, with no roll.
fn facing(direction: DVec3) -> DQuat {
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

/// The linear factor on an entity's colour and alpha, if it pulses.
pub fn pulse(entity: &Entity, server_time: Micros) -> Option<Vec4> {
    let period = f64::from(entity.number(prop::PULSE_PERIOD));
    let modes = [prop::PULSE_COLOR_MODE, prop::PULSE_ALPHA_MODE].map(|mode| entity.choice(mode));
    if !period.is_normal() || !modes.iter().any(|mode| matches!(*mode, "in" | "out")) {
        return None;
    }
    let age = (server_time as f64 - entity.integer(prop::CREATED) as f64) / SECOND as f64;
    let min = entity.number(prop::PULSE_MIN);
    let max = entity.number(prop::PULSE_MAX);
    let level = min + (max - min) * (1.0 + (TAU * age / period).cos() as f32) / 2.0;
    let [color, alpha] = modes.map(|mode| match mode {
        "in" => level,
        "out" => 1.0 - level,
        _ => 1.0,
    });
    Some(Vec3::splat(to_linear(color)).extend(alpha))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::testing::entity;

    #[test]
    fn a_pulse_follows_a_cosine_from_its_creation() {
        let pulse_of =
            json!({"min": 0.2, "max": 1, "period": 4, "colorMode": "in", "alphaMode": "out"});
        let shape = entity(
            1,
            json!({"type": "Box", "created": 10 * SECOND, "pulse": pulse_of}),
        );
        for (seconds, level) in [(10, 1.0), (11, 0.6), (12, 0.2)] {
            assert!(
                pulse(&shape, seconds * SECOND)
                    .unwrap()
                    .abs_diff_eq(Vec3::splat(to_linear(level)).extend(1.0 - level), 1e-5)
            );
        }
        assert_eq!(pulse(&entity(1, json!({"type": "Box"})), 0), None);
    }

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
