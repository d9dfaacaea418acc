//! Point and spot lights, by Overte's own formulas.

use glam::{DVec3, Vec3};

use crate::base::fingerprint::fingerprint_fields;
use crate::{
    base::pose::Pose,
    entity::{Entity, prop},
};

const DEFAULT_FALLOFF: f32 = 0.1;
/// Half the angle over which a cone's edge fades, in radians. A hard edge would show the triangles.
const EDGE_SOFTNESS: f32 = 0.012;

#[derive(Clone, Debug, PartialEq)]
pub struct Lamp {
    pub position: DVec3,
    pub reach: f32,
    color: Vec3,
    falloff: f32,
    spot: Option<Spot>,
}

#[derive(Clone, Debug, PartialEq)]
struct Spot {
    direction: Vec3,
    /// The half-angle, in radians.
    cutoff: f32,
    exponent: f32,
}

impl Lamp {
    /// Nothing if the entity lights nothing.
    pub fn of(light: &Entity, pose: Pose) -> Option<Self> {
        let color = light.color(prop::COLOR) * light.number(prop::INTENSITY);
        let falloff = Some(light.number(prop::FALLOFF_RADIUS))
            .filter(|radius| *radius > 0.0)
            .unwrap_or(DEFAULT_FALLOFF);
        let spot = light.flag(prop::IS_SPOTLIGHT).then(|| Spot {
            direction: pose.rotation.as_quat() * Vec3::NEG_Z,
            cutoff: light.number(prop::CUTOFF).clamp(0.0, 90.0).to_radians(),
            exponent: light.number(prop::EXPONENT).max(0.0),
        });
        let size = if spot.is_some() {
            light.dimensions().z
        } else {
            light.dimensions().max_element()
        };
        let reach = (size / 2.0).min(falloff * ((1000.0 * color.max_element()).sqrt() - 2.0));
        let usable = reach > 0.0
            && color.is_finite()
            && color.max_element() > 0.0
            && spot.as_ref().is_none_or(|spot| spot.cutoff > 0.0);
        usable.then_some(Self {
            position: pose.position,
            reach,
            color,
            falloff,
            spot,
        })
    }

    /// What a white surface shows at `offset` from the lamp.
    pub fn light(&self, offset: Vec3, normal: Vec3) -> Vec3 {
        let distance = offset.length();
        let facing = -normal.dot(offset) / distance.max(1e-6);
        if facing <= 0.0 || distance >= self.reach {
            return Vec3::ZERO;
        }
        let beam = self.spot.as_ref().map_or(1.0, |spot| {
            let cosine = (spot.direction.dot(offset) / distance).clamp(0.0, 1.0);
            let inside = (0.5
                + (spot.cutoff - cosine.acos()) / (2.0 * EDGE_SOFTNESS.min(spot.cutoff / 4.0)))
            .clamp(0.0, 1.0);
            inside * cosine.powf(spot.exponent)
        });
        self.color * facing * beam * (self.reach - distance).min(1.0)
            / (1.0 + distance / self.falloff).powi(2)
    }

    /// Whether a pool of this light could hide beside an edge of this length, whose nearest point
    /// is at `offset` from the lamp, without touching its ends or its middle.
    pub fn could_hide_beside(&self, offset: Vec3, length: f32, normal: Vec3) -> bool {
        let distance = offset.length();
        if distance - length > self.reach || normal.dot(offset) >= 0.0 {
            return false;
        }
        let narrow = self.spot.as_ref().filter(|spot| {
            offset.angle_between(spot.direction) < spot.cutoff + 1.5 * length / distance
        });
        // A lamp that only just reaches a surface makes a pool much smaller than its distance.
        let pool = (self.reach.powi(2) - normal.dot(offset).powi(2))
            .max(0.0)
            .sqrt();
        pool > 0.0
            && length
                > (distance * narrow.map_or(0.6, |spot| spot.cutoff.min(0.6)))
                    .min(pool.max(0.1 * distance))
    }
}

fingerprint_fields!(Lamp: position, reach, color, falloff, spot);
fingerprint_fields!(Spot: direction, cutoff, exponent);
