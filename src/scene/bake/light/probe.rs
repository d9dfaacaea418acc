//! The light of a place, taken as a whole. It says how a mover's light differs from where it was baked.

use glam::{DVec3, Vec3};
use obvhs::aabb::Aabb;
use uuid::Uuid;

use super::{LightInput, levels::LightSource};
use crate::base::color::visible_difference;

/// The share of a direct light that the side of a thing in view gets, on average.
const FACING: f32 = 0.5;
/// The difference at which a mover is worth baking again.
const NOTICED: f32 = 0.06;
/// Keeps the ratio of two dark places near 1.
const DARKNESS: f32 = 0.002;

pub struct Probe {
    color: Vec3,
    /// Toward the lamps, and as long as they are strong.
    lamps: Vec3,
}

impl Probe {
    pub fn at(centre: DVec3, radius: f32, light: &LightInput) -> Self {
        let LightInput {
            environment,
            current,
            ..
        } = light;
        let ambient = environment.ambient.as_ref().map_or(Vec3::ZERO, |ambient| {
            ambient.mean_share() * ambient.matt_gain * current.of(LightSource::Ambient)
        });
        let key = current.of(LightSource::Key) * FACING * sunlit(centre, radius, light);
        let mut probe = Self {
            color: (ambient + key) * environment.lets_through(centre.y as f32),
            lamps: Vec3::ZERO,
        };
        for lamp in light.lamps.near(&Aabb::from_point(centre.as_vec3().into())) {
            let offset = (centre - lamp.position).as_vec3();
            // A lamp inside a thing is no nearer to its surface than this.
            let offset = offset.normalize_or(Vec3::NEG_Y) * offset.length().max(radius / 2.0);
            let color = current.of(lamp.source())
                * FACING
                * lamp.share(offset, -offset.normalize_or_zero());
            probe.color += color;
            probe.lamps -= offset.normalize_or_zero() * color.max_element();
        }
        probe
    }

    /// What turns the light of another place into that of this one.
    pub fn ratio_to(&self, other: &Self) -> Vec3 {
        (self.color + DARKNESS) / (other.color + DARKNESS)
    }

    pub fn differs_from(&self, other: &Self) -> bool {
        visible_difference(self.color, other.color) > NOTICED
            || self.lamps.distance(other.lamps)
                > 4.0 * NOTICED * self.color.max_element().max(NOTICED)
    }
}

fn sunlit(centre: DVec3, radius: f32, light: &LightInput) -> f32 {
    let Some((occluders, toward)) = light
        .occluders
        .as_ref()
        .zip(light.environment.shadows_from())
    else {
        return 1.0;
    };
    let rays = occluders.rays(Uuid::nil(), 0);
    let (right, up) = toward.any_orthonormal_pair();
    // On the sunny side of the centre, which keeps them out of the floor.
    let starts = [Vec3::ZERO, right, -right, up, -up]
        .map(|side| (centre - occluders.origin).as_vec3() + (toward + side / 2.0) * radius / 2.0);
    starts
        .iter()
        .filter(|start| !rays.is_shadowed(**start, toward))
        .count() as f32
        / starts.len() as f32
}
