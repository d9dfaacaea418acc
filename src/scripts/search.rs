//! Finding entities, by their boxes.

use glam::{DVec3, Vec3};
use serde::Deserialize;
use serde_json::{Value as Json, json};
use uuid::Uuid;

use super::properties::{Vector, bounds, vector_json};
use crate::{
    base::pose::Pose,
    entity::{Entity, Kind, SELF_ID, braced, prop},
    world::{World, zones},
};

/// A box with rounded corners, which may be all box or all ball.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct SearchQuery {
    centre: Vector,
    radius: f64,
    half_size: Vector,
    #[serde(rename = "type")]
    kind: Option<String>,
    name: Option<String>,
    minds_case: bool,
}

fn placed(world: &World) -> impl Iterator<Item = (&Entity, Pose)> {
    world
        .iter()
        .filter(|entity| entity.id != SELF_ID)
        .filter_map(|entity| Some((&**entity, world.pose(entity.id).ok()?)))
}

/// Nearest first.
pub fn find(world: &World, query: &SearchQuery) -> Json {
    let is_named = |entity: &Entity, name: &str| match query.minds_case {
        true => entity.text(prop::NAME) == name,
        false => entity.text(prop::NAME).eq_ignore_ascii_case(name),
    };
    let mut found = Vec::from_iter(placed(world).filter_map(|(entity, pose)| {
        let (centre, half) = bounds(entity, pose);
        let offset = centre - query.centre.point();
        let is_wanted = (offset.abs() - half - query.half_size.point())
            .max(DVec3::ZERO)
            .length()
            <= query.radius
            && query
                .name
                .as_ref()
                .is_none_or(|name| is_named(entity, name))
            && query
                .kind
                .as_ref()
                .is_none_or(|kind| json!(entity.kind) == *kind);
        is_wanted.then_some((offset.length(), entity.id))
    }));
    found.sort_by(|a, b| a.0.total_cmp(&b.0));
    found.into_iter().map(|(_, id)| braced(id)).collect()
}

pub fn ray(
    world: &World,
    (origin, direction, only, never, visible_only): (Vector, Vector, Vec<Uuid>, Vec<Uuid>, bool),
) -> Json {
    let (origin, direction) = (origin.point(), direction.point().normalize_or_zero());
    let counts = |(entity, _): &(&Entity, Pose)| {
        let is_seen = !matches!(entity.kind, Kind::Zone | Kind::Light)
            && !entity.flag(prop::IGNORE_PICK_INTERSECTION);
        is_seen
            && (entity.flag(prop::VISIBLE) || !visible_only)
            && (only.is_empty() || only.contains(&entity.id))
            && !never.contains(&entity.id)
    };
    let hits = placed(world).filter(counts).filter_map(|(entity, pose)| {
        let half = entity.dimensions().as_dvec3() / 2.0;
        let (from, along) = (
            pose.inverse().transform(origin) - 2.0 * half * entity.centre_offset().as_dvec3(),
            pose.rotation.inverse() * direction,
        );
        let [entries, exits] =
            [-1.0, 1.0].map(|side| (side * half * along.signum() - from) / along);
        let (distance, axis) = (entries.max_element(), entries.max_position());
        (0.0..=exits.min_element()).contains(&distance).then(|| {
            (
                distance,
                entity.id,
                pose.rotation * DVec3::AXES[axis] * -along[axis].signum(),
            )
        })
    });
    let hit = hits.min_by(|a, b| a.0.total_cmp(&b.0));
    let (distance, id, normal) = hit.unwrap_or_default();
    json!({
        "intersects": hit.is_some(), "accurate": true, "entityID": hit.map(|_| braced(id)), "distance": distance,
        "intersection": vector_json(origin + direction * distance), "surfaceNormal": vector_json(normal),
    })
}

/// Whether a visitor at this point has entered it.
pub fn contains(world: &World, id: Uuid, point: DVec3) -> bool {
    let Some((entity, pose)) = world.get(id).zip(world.pose(id).ok()) else {
        return false;
    };
    let unit =
        pose.inverse().transform(point).as_vec3() / entity.dimensions() - entity.centre_offset();
    let has_inside = match entity.kind {
        Kind::Sphere => unit.length() <= 0.5,
        Kind::Zone | Kind::Box | Kind::Shape => true,
        Kind::Model => entity.choice(prop::SHAPE_TYPE) != "none",
        _ => false,
    };
    has_inside && zones::contains(entity, pose, point, |_: Vec3| true)
}
