//! Finding entities, by their boxes.

use std::sync::Arc;

use glam::DVec3;
use serde::Deserialize;
use serde_json::{Value as Json, json};
use uuid::Uuid;

use super::properties::{Vector, vector_json};
use crate::{
    base::pose::Pose,
    entity::{Entity, Kind, SELF_ID, braced, prop},
    world::{World, index::Bounds},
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

fn placed(
    world: &World,
    ids: impl Iterator<Item = Uuid>,
) -> impl Iterator<Item = (&Arc<Entity>, Pose)> {
    ids.filter(|id| *id != SELF_ID)
        .filter_map(|id| world.placed(id))
}

/// Nearest first.
pub fn find(world: &mut World, query: &SearchQuery) -> Json {
    world.update_index();
    let region = Bounds {
        centre: query.centre.point(),
        half_size: query.half_size.point(),
    };
    let candidates = world.index().overlapping(Bounds {
        half_size: region.half_size + query.radius,
        ..region
    });
    let is_named = |entity: &Entity, name: &str| match query.minds_case {
        true => entity.text(prop::NAME) == name,
        false => entity.text(prop::NAME).eq_ignore_ascii_case(name),
    };
    let mut found = Vec::from_iter(placed(world, candidates).filter_map(|(entity, pose)| {
        let bounds = Bounds::of(entity, pose);
        let is_wanted = bounds.distance_to(region) <= query.radius
            && query
                .name
                .as_ref()
                .is_none_or(|name| is_named(entity, name))
            && query
                .kind
                .as_ref()
                .is_none_or(|kind| json!(entity.kind) == *kind);
        is_wanted.then_some((bounds.centre.distance(region.centre), entity.id))
    }));
    found.sort_by(|a, b| a.0.total_cmp(&b.0));
    found.into_iter().map(|(_, id)| braced(id)).collect()
}

pub fn ray(
    world: &mut World,
    (origin, direction, only, never, visible_only): (Vector, Vector, Vec<Uuid>, Vec<Uuid>, bool),
) -> Json {
    let origin = origin.point();
    let direction = direction.point().normalize_or_zero();
    world.update_index();
    let counts = |(entity, _): &(&Arc<Entity>, Pose)| {
        let is_seen = !matches!(entity.kind, Kind::Zone | Kind::Light)
            && !entity.flag(prop::IGNORE_PICK_INTERSECTION);
        is_seen
            && (entity.flag(prop::VISIBLE) || !visible_only)
            && (only.is_empty() || only.contains(&entity.id))
            && !never.contains(&entity.id)
    };
    let hits = placed(world, world.index().along(origin, direction))
        .filter(counts)
        .filter_map(|(entity, pose)| {
            let half = entity.dimensions().as_dvec3() / 2.0;
            let from =
                pose.inverse().transform(origin) - 2.0 * half * entity.centre_offset().as_dvec3();
            let along = pose.rotation.inverse() * direction;
            let [entries, exits] =
                [-1.0, 1.0].map(|side| (side * half * along.signum() - from) / along);
            let distance = entries.max_element();
            let axis = entries.max_position();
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

/// Whether a visitor at this point has entered the entity. Not known while its shape is loading.
pub fn contains(world: &World, id: Uuid, point: DVec3) -> Option<bool> {
    let has_inside = world.get(id).is_some_and(|entity| match entity.kind {
        Kind::Zone | Kind::Box | Kind::Sphere | Kind::Shape => true,
        Kind::Model => entity.choice(prop::SHAPE_TYPE) != "none",
        _ => false,
    });
    if has_inside {
        world.contains(id, point)
    } else {
        Some(false)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{
        entity::Change,
        testing::{entity, id},
    };

    #[test]
    fn a_search_and_a_ray_see_an_edit_that_was_made_just_before() {
        let mut world = World::default();
        let vector = |json| serde_json::from_value::<Vector>(json).unwrap();
        let query = serde_json::from_value(json!({"centre": {"x": 50}, "radius": 2})).unwrap();
        for (x, is_found) in [(0.0, false), (50.0, true), (53.0, false)] {
            world.apply(Change::Add(entity(
                2,
                json!({"type": "Box", "position": [x, 0, 0], "dimensions": [1, 1, 1]}),
            )));
            assert_eq!(find(&mut world, &query) == json!([braced(id(2))]), is_found);
            let hit = ray(
                &mut world,
                (
                    vector(json!({"x": 50, "y": 9})),
                    vector(json!({"y": -1})),
                    Vec::new(),
                    Vec::new(),
                    false,
                ),
            );
            assert_eq!(hit["distance"] == json!(8.5), is_found);
        }
    }
}
