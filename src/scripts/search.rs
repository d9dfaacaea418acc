//! Finding entities, by their boxes.

use std::sync::Arc;

use glam::DVec3;
use serde::Deserialize;
use serde_json::{Value as Json, json};
use uuid::Uuid;

use super::properties::Vector;
use crate::{
    base::pose::Pose,
    entity::{Entity, Kind, SELF_ID, Value, braced, prop},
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
    /// The entity has every one of these.
    tags: Vec<String>,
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
    let is_same = |own: &str, wanted: &str| match query.minds_case {
        true => own == wanted,
        false => own.eq_ignore_ascii_case(wanted),
    };
    let has_tag = |entity: &Entity, tag: &str| matches!(entity.get(prop::TAGS), Some(Value::Texts(own)) if own.iter().any(|own| is_same(own, tag)));
    let mut found = Vec::from_iter(placed(world, candidates).filter_map(|(entity, pose)| {
        let bounds = Bounds::of(entity, pose);
        let is_wanted = bounds.distance_to(region) <= query.radius
            && query
                .name
                .as_ref()
                .is_none_or(|name| is_same(entity.text(prop::NAME), name))
            && query.tags.iter().all(|tag| has_tag(entity, tag))
            && query
                .kind
                .as_ref()
                .is_none_or(|kind| json!(entity.kind) == *kind);
        is_wanted.then_some((bounds.centre.distance(region.centre), entity.id))
    }));
    found.sort_by(|a, b| a.0.total_cmp(&b.0));
    found.into_iter().map(|(_, id)| braced(id)).collect()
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
    fn a_search_sees_an_edit_that_was_made_just_before() {
        let mut world = World::default();
        let query = serde_json::from_value(json!({"centre": {"x": 50}, "radius": 2})).unwrap();
        for (x, is_found) in [(0.0, false), (50.0, true), (53.0, false)] {
            world.apply(Change::Add(entity(
                2,
                json!({"type": "Box", "position": [x, 0, 0], "dimensions": [1, 1, 1]}),
            )));
            assert_eq!(find(&mut world, &query) == json!([braced(id(2))]), is_found);
        }
    }
}
