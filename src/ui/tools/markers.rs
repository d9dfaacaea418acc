//! The diamonds that stand for what cannot be seen: lights, zones and invisible entities.

use glam::{Affine3A, DAffine3, DVec3};
use uuid::Uuid;

use super::handles::PointerRay;
use crate::{
    base::clock::{MILLISECOND, Micros},
    entity::Kind,
    stardust::handles::MarkerCloud,
    world::{World, build::picking::has_marker},
};

const MOST_SHOWN: usize = 200;
const REFRESH_INTERVAL: Micros = 250 * MILLISECOND;
/// A marker's width over its distance, to within a factor of two.
const APPARENT_SIZE: f64 = 0.03;
/// The model's origin moves in steps of this many metres, so that it seldom needs to be made again.
const ORIGIN_STEP: f64 = 256.0;

#[derive(Default)]
pub struct Markers {
    /// Each with its place in the world and its width there.
    shown: Vec<(Uuid, DVec3, f64)>,
    cloud: MarkerCloud,
    to_world: DAffine3,
    next_refresh: Micros,
}

fn power_of_two(number: f64) -> f64 {
    number.log2().round().exp2()
}

impl Markers {
    /// `metre` is one metre of the room.
    pub fn update(&mut self, world: &World, eye: DVec3, metre: f64, now: Micros) {
        if now < self.next_refresh {
            return;
        }
        self.next_refresh = now + REFRESH_INTERVAL;
        let marked = world.domain_entities().filter(|entity| has_marker(entity));
        let mut marked = Vec::from_iter(
            marked.filter_map(|entity| Some((entity, world.pose(entity.id).ok()?.position))),
        );
        // One that is at the eye would fill the view.
        marked.retain(|(_, place)| place.distance(eye) > 0.25 * metre);
        marked.sort_by(|a, b| {
            a.1.distance_squared(eye)
                .total_cmp(&b.1.distance_squared(eye))
        });
        marked.truncate(MOST_SHOWN);
        marked.sort_by_key(|(entity, _)| entity.id);
        // A compositor hides a model whose scale is tiny, so this one is made at about the room's.
        let unit = power_of_two(metre);
        let origin = (eye / unit / ORIGIN_STEP).round() * ORIGIN_STEP * unit;
        self.to_world =
            DAffine3::from_translation(origin) * DAffine3::from_scale(DVec3::splat(unit));
        (self.shown, self.cloud.0) = marked
            .into_iter()
            .map(|(entity, place)| {
                let width = power_of_two(place.distance(eye) * APPARENT_SIZE);
                let color = match entity.kind {
                    Kind::Light => [1.0, 0.85, 0.1],
                    Kind::Zone => [0.1, 0.9, 0.9],
                    _ => [0.9, 0.2, 0.9],
                };
                (
                    (entity.id, place, width),
                    (
                        ((place - origin) / unit).as_vec3(),
                        (width / unit) as f32,
                        color,
                    ),
                )
            })
            .unzip();
    }

    /// The nearest along the ray, and how far off it is.
    pub fn pick(&self, ray: PointerRay) -> Option<(Uuid, f64)> {
        let hits = self.shown.iter().filter_map(|(id, place, width)| {
            let (along, miss) = ray.passes(*place);
            (miss < width * 0.7).then_some((*id, along - width))
        });
        hits.min_by(|a, b| a.1.total_cmp(&b.1))
    }

    pub fn drawing(&self, world_to_root: DAffine3) -> Option<(&MarkerCloud, Affine3A)> {
        (!self.shown.is_empty())
            .then(|| (&self.cloud, (world_to_root * self.to_world).as_affine3a()))
    }
}
