//! Entities that change by themselves: pulses and particles.

pub mod overlap;
pub mod particles;

use std::f64::consts::TAU;

use glam::{Vec3, Vec4};

use super::bake::input::{Face, RenderInput};
use crate::{
    base::{
        clock::{Micros, SECOND},
        color::to_linear,
    },
    entity::{Entity, Kind, prop},
    model::update::PartLayout,
    world::billboard::follows_visitor,
};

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
}
