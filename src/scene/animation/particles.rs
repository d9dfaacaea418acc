//! Particle effects by Overte's rules, thinned to the few sprites that a compositor can move.
//!
//! A particle is a function of its number and the time, so there is nothing to step.

use std::f32::consts::{SQRT_2, TAU};

use glam::{Affine3A, DVec3, Quat, Vec2, Vec3, Vec4, vec3};

use crate::{
    base::{
        color::to_linear,
        pose::{Pose, unit_rotation},
    },
    entity::{Entity, Prop, prop},
    model::update::PartPose,
    scene::bake::light::environment::raw_color,
    world::billboard::facing,
};

const MAX_SPRITES: usize = 32;
/// A sprite that stands for several particles is made denser, up to this many times.
const MAX_THICKENING: f32 = 4.0;

#[derive(Default)]
pub struct Emitter {
    /// For each sprite: the particle that it shows, and where the emitter was at its birth.
    births: Vec<Option<(i64, Pose)>>,
}

/// Seconds that a particle lasts, and how many are alive at once.
fn life_and_population(effect: &Entity) -> (f32, f32) {
    let rate = effect.number(prop::EMIT_RATE);
    let life = effect
        .number(prop::LIFESPAN)
        .min(effect.integer(prop::MAX_PARTICLES) as f32 / rate);
    let emits = effect.flag(prop::IS_EMITTING)
        && rate > 0.0
        && life > 0.0
        && !effect.text(prop::TEXTURES).is_empty();
    if emits {
        (life, life * rate)
    } else {
        (0.0, 0.0)
    }
}

/// How many it could use.
pub fn sprite_count(effect: &Entity) -> usize {
    (life_and_population(effect).1.ceil() as usize).min(MAX_SPRITES)
}

/// Roughly how many metres its particles spread over.
pub fn width(effect: &Entity) -> f32 {
    let (life, _) = life_and_population(effect);
    let travel = (effect.number(prop::EMIT_SPEED).abs()
        + effect.vec3(prop::EMIT_ACCELERATION).length() * life / 2.0)
        * life;
    let source = effect.vec3(prop::EMIT_DIMENSIONS).max_element()
        + 2.0 * effect.number(prop::PARTICLE_RADIUS);
    // Particles that fly far are spread thin.
    source + travel.sqrt()
}

/// One still sprite for all of an effect: its place in the entity's frame, its side, and its tint.
pub fn still_sprite(effect: &Entity) -> (Vec3, f32, Vec4) {
    const SAMPLED: usize = 8;
    let count = sprite_count(effect).clamp(1, SAMPLED);
    let sprites = Emitter::default().sprites(effect, count, Pose::default(), DVec3::Z, 0.01);
    let (mut place, mut side, mut tint) = (Vec3::ZERO, 0.0, Vec4::ZERO);
    for sprite in &sprites {
        let placement = sprite.placement.unwrap_or_default();
        place += Vec3::from(placement.translation) / count as f32;
        side += placement.x_axis.length() / count as f32;
        tint += sprite.tint / count as f32;
    }
    (place, side, tint)
}

impl Emitter {
    /// Relative to the entity's pose.
    pub fn sprites(
        &mut self,
        effect: &Entity,
        count: usize,
        pose: Pose,
        visitor: DVec3,
        seconds: f64,
    ) -> Vec<PartPose> {
        let (life, population) = life_and_population(effect);
        let cycle = f64::from(life.max(count as f32 / effect.number(prop::EMIT_RATE)));
        self.births.resize(count, None);
        let sprite = |(index, birth): (usize, &mut Option<(i64, Pose)>)| {
            let cycles = seconds / cycle - index as f64 / count as f64;
            let number = (cycles.floor() as i64)
                .wrapping_mul(count as i64)
                .wrapping_add(index as i64);
            let age = ((cycles - cycles.floor()) * cycle) as f32;
            let born = birth
                .filter(|(shown, _)| *shown == number)
                .map_or(pose, |(_, born)| born);
            *birth = Some((number, born));

            let mut particle = Particle {
                effect,
                random: fastrand::Rng::with_seed(number as u64 ^ effect.id.as_u64_pair().1),
            };
            let origin = if effect.flag(prop::EMITTER_SHOULD_TRAIL) {
                born.position
            } else {
                pose.position
            };
            let position = origin + particle.offset(born.rotation.as_quat(), age).as_dvec3();
            let (radius, spin, mut color) =
                particle.appearance(age / effect.number(prop::LIFESPAN));
            color.w = if age < life {
                1.0 - (1.0 - color.w).powf((population / count as f32).clamp(1.0, MAX_THICKENING))
            } else {
                0.0
            };

            let upright = if effect.flag(prop::ROTATE_WITH_ENTITY) {
                pose.rotation
            } else {
                Default::default()
            };
            let rotation = upright
                * facing(upright.inverse() * (visitor - position))
                * glam::DQuat::from_rotation_z(-f64::from(spin));
            let placement = (pose.inverse() * Pose { position, rotation }).to_affine()
                * Affine3A::from_scale(Vec3::splat(SQRT_2 * radius));
            // Overte adds particles' light. Blending comes closest with full colour and less alpha.
            let brightness = color.truncate().max_element().max(1e-3);
            PartPose {
                placement: Some(placement),
                tint: (color.truncate() / brightness).extend(color.w * brightness),
            }
        };
        self.births.iter_mut().enumerate().map(sprite).collect()
    }
}

struct Particle<'a> {
    effect: &'a Entity,
    random: fastrand::Rng,
}

impl Particle<'_> {
    fn signed(&mut self) -> f32 {
        2.0 * self.random.f32() - 1.0
    }

    fn signed_vector(&mut self) -> Vec3 {
        vec3(self.signed(), self.signed(), self.signed())
    }

    /// From the emitter, in world axes.
    fn offset(&mut self, rotation: Quat, age: f32) -> Vec3 {
        let effect = self.effect;
        let orientation =
            <[f32; 4]>::try_from(effect.numbers(prop::EMIT_ORIENTATION)).unwrap_or_default();
        let frame = rotation * unit_rotation(orientation.map(f64::from)).as_quat();
        let (start, direction) = self.launch();
        let speed =
            effect.number(prop::EMIT_SPEED) + self.signed() * effect.number(prop::SPEED_SPREAD);
        let acceleration = effect.vec3(prop::EMIT_ACCELERATION)
            + self.signed_vector() * effect.vec3(prop::ACCELERATION_SPREAD);
        frame * (start + direction * speed * age) + acceleration * age * age / 2.0
    }

    /// Where a particle starts and which way it goes, in the emitter's frame.
    fn launch(&mut self) -> (Vec3, Vec3) {
        let effect = self.effect;
        let half = effect.vec3(prop::EMIT_DIMENSIONS) / 2.0;
        let polar = [prop::POLAR_START, prop::POLAR_FINISH].map(|prop| effect.number(prop));
        if polar == [0.0; 2] && half.z == 0.0 {
            return (Vec3::ZERO, Vec3::Z);
        }
        let elevation =
            (polar[0].cos() + (polar[1].cos() - polar[0].cos()) * self.random.f32()).acos();
        let first = effect.number(prop::AZIMUTH_START);
        let last = effect.number(prop::AZIMUTH_FINISH);
        let azimuth =
            first + (last - first + if last < first { TAU } else { 0.0 }) * self.random.f32();
        if half == Vec3::ZERO {
            return (
                Vec3::ZERO,
                Quat::from_rotation_z(azimuth) * Quat::from_rotation_x(elevation) * Vec3::Z,
            );
        }

        let shape = effect.choice(prop::SHAPE_TYPE);
        let power = if shape.starts_with("cylinder") || matches!(shape, "circle" | "plane") {
            2.0
        } else {
            3.0
        };
        let inner = effect.number(prop::EMIT_RADIUS_START).powf(power);
        let half = half * (inner + (1.0 - inner) * self.random.f32()).powf(power.recip());
        let around = Vec2::from_angle(azimuth);
        let anywhere = self.signed_vector();
        let side = |out: Vec3, axis: Vec3| (half * (out + axis * anywhere.x), out);
        match shape {
            "box" => {
                let axis = Vec3::AXES[self.random.usize(..3)];
                let out = axis * self.signed().signum();
                (half * (anywhere * (1.0 - axis) + out), out)
            }
            "cylinder-x" => side(vec3(0.0, around.x, around.y), Vec3::X),
            "cylinder-y" => side(vec3(around.x, 0.0, around.y), Vec3::Y),
            "cylinder-z" => side(around.extend(0.0), Vec3::Z),
            "circle" => (half * vec3(around.x, 0.0, around.y), Vec3::Y),
            "plane" => (half * anywhere.with_y(0.0), Vec3::Y),
            _ => {
                let point = (around * elevation.sin()).extend(elevation.cos());
                (
                    half * point,
                    Vec3::select(half.cmpgt(Vec3::ZERO), point / half, Vec3::ZERO)
                        .normalize_or(Vec3::Z),
                )
            }
        }
    }

    /// Radius, spin and colour, at this share of a particle's life.
    fn appearance(&mut self, age: f32) -> (f32, f32, Vec4) {
        let effect = self.effect;
        let mut scalar = |[start, middle, finish, spread]: [Prop; 4]| {
            curve([start, middle, finish].map(|prop| effect.number(prop)), age)
                + self.signed() * effect.number(spread)
        };
        let radius = scalar([
            prop::RADIUS_START,
            prop::PARTICLE_RADIUS,
            prop::RADIUS_FINISH,
            prop::RADIUS_SPREAD,
        ]);
        let spin = scalar([
            prop::SPIN_START,
            prop::PARTICLE_SPIN,
            prop::SPIN_FINISH,
            prop::SPIN_SPREAD,
        ]);
        let alpha = scalar([
            prop::ALPHA_START,
            prop::ALPHA,
            prop::ALPHA_FINISH,
            prop::ALPHA_SPREAD,
        ]);
        let stages = [
            effect.vec3(prop::COLOR_START) / 255.0,
            raw_color(effect, prop::COLOR),
            effect.vec3(prop::COLOR_FINISH) / 255.0,
        ];
        let color = Vec3::from(
            [0, 1, 2].map(|channel| curve(stages.map(|stage| to_linear(stage[channel])), age)),
        );
        let color = color + self.signed_vector() * effect.color(prop::COLOR_SPREAD);
        (
            radius.max(0.0),
            spin,
            color.extend(alpha).clamp(Vec4::ZERO, Vec4::ONE),
        )
    }
}

/// Overte's smooth path through three values. A NaN start or finish means the middle one.
fn curve([start, middle, finish]: [f32; 3], age: f32) -> f32 {
    let [start, finish] = [start, finish].map(|end| if end.is_nan() { middle } else { end });
    let rise = middle - start;
    let fall = finish - middle;
    let even = (finish - start) / 2.0;
    let slope = if rise * fall <= 0.0 {
        0.0
    } else {
        [rise, fall]
            .into_iter()
            .find(|side| side.abs() < even.abs())
            .unwrap_or(even)
    };
    let bezier = |from: f32, control: f32, to: f32, t: f32| {
        (1.0 - t).powi(2) * from + 2.0 * (1.0 - t) * t * control + t * t * to
    };
    if age < 0.5 {
        bezier(start, middle - slope, middle, 2.0 * age)
    } else {
        bezier(middle, middle + slope, finish, 2.0 * age - 1.0)
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::testing::entity;

    #[test]
    fn the_curve_passes_through_its_three_values() {
        assert_eq!(
            [0.0, 0.25, 0.5, 1.0].map(|age| curve([0.0, 1.0, f32::NAN], age)),
            [0.0, 0.75, 1.0, 1.0]
        );
        assert_eq!(curve([0.0, 1.0, 4.0], 0.75), 2.25);
    }

    #[test]
    fn a_fountain_follows_its_parabola_and_trails_only_if_asked() {
        for (trails, x) in [(true, -7.0), (false, 0.0)] {
            let fountain = json!({
                "type": "ParticleEffect", "textures": "atp:/a.png", "emitRate": 1, "lifespan": 2, "emitSpeed": 5, "speedSpread": 0,
                "emitAcceleration": [0, -4, 0], "particleRadius": 1, "emitterShouldTrail": trails,
            });
            let fountain = entity(1, fountain);
            let mut emitter = Emitter::default();
            emitter.sprites(&fountain, 2, Pose::default(), DVec3::Z * 9.0, 0.25);
            let sprites =
                emitter.sprites(&fountain, 2, Pose::at(DVec3::X * 7.0), DVec3::Z * 9.0, 0.5);
            let placed = Vec::from_iter(
                sprites
                    .iter()
                    .map(|sprite| sprite.placement.unwrap().to_scale_rotation_translation()),
            );
            assert!(
                placed[0].2.distance(vec3(x, 2.0, 0.0)) < 1e-4
                    && placed[1].2.distance(vec3(x, 3.0, 0.0)) < 1e-4,
                "{placed:?}"
            );
            assert!(placed.len() == 2 && (placed[0].0.x - SQRT_2).abs() < 1e-5);
        }
    }
}
