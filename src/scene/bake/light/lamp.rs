//! Point and spot lights, by Overte's own formulas.

use std::sync::OnceLock;

use glam::{DVec3, Vec3};
use obvhs::aabb::Aabb;
use uuid::Uuid;

use super::{
    box_tree::{BoxTree, widened},
    environment::strength,
    levels::LightSource,
};
use crate::{
    base::{fingerprint::fingerprint_fields, pose::Pose},
    entity::{Entity, prop},
};

/// How strong a lamp of no strength is expected to become.
const LIKELY_STRENGTH: f32 = 5.0;
/// A spotlight that has turned by fewer radians than this looks the same.
const NOTICED_TURN: f32 = 0.02;
const DEFAULT_FALLOFF: f32 = 0.1;
/// Half the angle over which a cone's edge fades, in radians. A hard edge would show the triangles.
const EDGE_SOFTNESS: f32 = 0.012;

/// Where a Light shines, whether or not it is on. Its colour is in `Levels`.
#[derive(Clone, Debug, PartialEq)]
pub struct Lamp {
    pub id: Uuid,
    pub position: DVec3,
    pub reach: f32,
    /// The strength that the reach is for.
    pub strength: f32,
    /// The furthest that it would reach at any strength.
    radius: f32,
    falloff: f32,
    spot: Option<Spot>,
}

#[derive(Default)]
pub struct Lamps {
    list: Vec<Lamp>,
    tree: OnceLock<BoxTree>,
}

#[derive(Clone, Debug, PartialEq)]
struct Spot {
    direction: Vec3,
    /// The half-angle, in radians.
    cutoff: f32,
    exponent: f32,
}

impl Lamp {
    /// With its colour, which is black while it is invisible. Nothing if it could light nothing.
    pub fn of(light: &Entity, pose: Pose) -> Option<(Self, Vec3)> {
        let color = light.color(prop::COLOR) * strength(light, prop::INTENSITY);
        let strength = Some(color.max_element())
            .filter(|strength| *strength > 0.0)
            .unwrap_or(LIKELY_STRENGTH);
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
        let lamp = Self {
            id: light.id,
            position: pose.position,
            reach: (size / 2.0)
                .min(falloff * ((1000.0 * strength).sqrt() - 2.0))
                .max(0.0),
            strength,
            radius: size / 2.0,
            falloff,
            spot,
        };
        let is_usable = size > 0.0
            && (lamp.position.as_vec3().abs() + lamp.reach).max_element() < 1e9
            && lamp.spot.as_ref().is_none_or(|spot| spot.cutoff > 0.0);
        is_usable.then_some((
            lamp,
            if light.flag(prop::VISIBLE) {
                color
            } else {
                Vec3::ZERO
            },
        ))
    }

    pub fn source(&self) -> LightSource {
        LightSource::Lamp(self.id)
    }

    /// Whether this can go on standing for a later state of its Light, which may be `slack` metres away.
    pub fn stands_for(&self, later: &Self, slack: f64) -> bool {
        let is_aimed_alike = match (&self.spot, &later.spot) {
            (Some(one), Some(other)) => {
                one.direction.distance(other.direction) < NOTICED_TURN
                    && (one.cutoff - other.cutoff).abs() < NOTICED_TURN / 2.0
                    && is_close(one.exponent, other.exponent)
            }
            (one, other) => one.is_none() && other.is_none(),
        };
        is_aimed_alike
            && self.position.distance(later.position) <= slack
            && is_close(self.falloff, later.falloff)
            && is_close(self.radius, later.radius)
            && later.reach <= 2.0 * self.reach
    }

    /// The share of its colour that a surface would get if it faced the lamp from here, beam aside.
    pub fn share_at(&self, distance: f32) -> f32 {
        (self.reach - distance).clamp(0.0, 1.0) / (1.0 + distance / self.falloff).powi(2)
    }

    /// The share of its colour that a surface gets at `offset` from the lamp.
    pub fn share(&self, offset: Vec3, normal: Vec3) -> f32 {
        let distance = offset.length();
        let facing = -normal.dot(offset) / distance.max(1e-6);
        if facing <= 0.0 || distance >= self.reach {
            return 0.0;
        }
        let beam = self.spot.as_ref().map_or(1.0, |spot| {
            let cosine = (spot.direction.dot(offset) / distance).clamp(0.0, 1.0);
            let inside = (0.5
                + (spot.cutoff - cosine.acos()) / (2.0 * EDGE_SOFTNESS.min(spot.cutoff / 4.0)))
            .clamp(0.0, 1.0);
            inside * cosine.powf(spot.exponent)
        });
        facing * beam * self.share_at(distance)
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

fn is_close(one: f32, other: f32) -> bool {
    (one - other).abs() <= 0.02 * one
}

impl Lamps {
    pub fn new(list: Vec<Lamp>) -> Self {
        Self {
            list,
            tree: OnceLock::new(),
        }
    }

    /// Those that may reach into a box of the world.
    pub fn near(&self, bounds: &Aabb) -> Vec<&Lamp> {
        let reach = |lamp: &Lamp| {
            widened(
                &Aabb::from_point(lamp.position.as_vec3().into()),
                lamp.reach,
            )
        };
        let tree = self
            .tree
            .get_or_init(|| BoxTree::new(&Vec::from_iter(self.list.iter().map(reach))));
        let mut near = Vec::new();
        tree.visit(bounds, |index| near.push(&self.list[index]));
        near
    }
}

fingerprint_fields!(Lamp: id, position, reach, strength, radius, falloff, spot);
fingerprint_fields!(Spot: direction, cutoff, exponent);
