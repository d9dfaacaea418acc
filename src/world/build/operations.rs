//! The edits that take more than one property.

use std::collections::HashMap;

use anyhow::{Context, Result, ensure};
use glam::DVec3;
use uuid::Uuid;

use super::title;
use crate::{
    base::pose::Pose,
    entity::{Change, Entity, Host, Prop, Value, braced, prop, schema},
    world::World,
};

/// Rounded, so that a file gets numbers that people can read.
pub fn rounded_value(numbers: &[f64]) -> Value {
    Value::Numbers(
        numbers
            .iter()
            .map(|number| ((number * 1e6).round() / 1e6 + 0.0) as f32)
            .collect(),
    )
}

pub fn position_value(position: DVec3) -> (Prop, Value) {
    (
        prop::POSITION,
        rounded_value(&((position * 1e4).round() / 1e4).to_array()),
    )
}

fn rounded_pose_values(pose: Pose) -> [(Prop, Value); 2] {
    [
        position_value(pose.position),
        (prop::ROTATION, rounded_value(&pose.rotation.to_array())),
    ]
}

/// Changes the IDs in a value, those in a text included, since materials and scripts name entities there.
pub fn rename_ids(value: &mut Value, new_ids: &HashMap<Uuid, Uuid>) {
    const LENGTH: usize = 38;
    let renamed = |id: &Uuid| *new_ids.get(id).unwrap_or(id);
    match value {
        Value::Id(id) => *id = renamed(id),
        Value::Ids(ids) => *ids = ids.iter().map(renamed).collect(),
        Value::Text(text) if text.contains('{') => {
            let mut new = text.to_string();
            for (at, _) in text.match_indices('{') {
                let id = text
                    .get(at..at + LENGTH)
                    .and_then(|id| new_ids.get(&id.parse().ok()?));
                id.inspect(|id| new.replace_range(at..at + LENGTH, &braced(**id)));
            }
            *text = new.into();
        }
        _ => {}
    }
}

/// With these IDs changed, and nothing that a server keeps for itself.
pub fn renamed(entity: &Entity, new_ids: &HashMap<Uuid, Uuid>) -> Entity {
    let mut values = entity.values().to_vec();
    values.retain(|(prop, _)| prop.is_authored() && *prop != prop::CLONE_ORIGIN_ID);
    values
        .iter_mut()
        .for_each(|(_, value)| rename_ids(value, new_ids));
    let mut copy =
        Entity::new(*new_ids.get(&entity.id).unwrap_or(&entity.id), entity.kind).with(values);
    copy.natural_size = entity.natural_size;
    copy
}

/// With new IDs, by which they name each other too.
fn copies(entities: &[&Entity]) -> Vec<Entity> {
    let new_ids = HashMap::from_iter(entities.iter().map(|entity| (entity.id, Uuid::new_v4())));
    entities
        .iter()
        .map(|entity| renamed(entity, &new_ids))
        .collect()
}

/// The entity, and then its descendants.
fn family(world: &World, id: Uuid) -> Vec<&Entity> {
    let ids = [id].into_iter().chain(world.descendants(id));
    ids.filter_map(|id| world.get(id))
        .filter(|entity| entity.host == Host::Domain)
        .map(|entity| &**entity)
        .collect()
}

/// Unlocked copies of an entity and its descendants, moved by `offset` in the world.
pub fn duplicate(world: &World, id: Uuid, offset: DVec3) -> Vec<Entity> {
    let mut copies = copies(&family(world, id));
    for copy in &mut copies {
        copy.set(prop::LOCKED, Value::Bool(false));
    }
    if let Some(first) = copies.first_mut() {
        let shift = world.parent_pose(first).rotation.inverse() * offset;
        let (prop, value) = position_value(first.local_pose().position + shift);
        first.set(prop, value);
    }
    copies
}

/// Children go first, so that undoing it adds parents first.
pub fn delete(world: &World, id: Uuid) -> Result<Vec<Change>> {
    let family = family(world, id);
    if let Some(locked) = family.iter().find(|entity| entity.flag(prop::LOCKED)) {
        anyhow::bail!("\"{}\" is locked. Unlock it first", title(locked));
    }
    Ok(family
        .iter()
        .rev()
        .map(|entity| Change::Erase(entity.id))
        .collect())
}

/// The entity stays where it is.
pub fn reparent(world: &World, id: Uuid, parent: Option<Uuid>) -> Result<Change> {
    let entity = world.get(id).context("It no longer exists")?;
    let mut frame = Pose::default();
    if let Some(parent) = parent {
        ensure!(
            world.lineage(parent).all(|above| above != id),
            "An entity cannot hang from itself, or from one of its children"
        );
        frame = world.pose(parent).context("That cannot be a parent")?;
    }
    let pose = frame.inverse() * world.pose(id).unwrap_or(entity.local_pose());
    let no_joint = schema::property(entity.kind, prop::PARENT_JOINT_INDEX)
        .map(|joint| (prop::PARENT_JOINT_INDEX, joint.default.clone()));
    let values = [(prop::PARENT_ID, Value::Id(parent.unwrap_or_default()))]
        .into_iter()
        .chain(no_joint);
    Ok(Change::Edit(
        entity.edit(values.chain(rounded_pose_values(pose)), 0),
    ))
}

/// Copies of a file's entities, parents first. `place` is given their size, and gives where their middle goes.
pub fn import(entities: &[Entity], place: impl FnOnce(DVec3) -> DVec3) -> Vec<Entity> {
    let mut world = World::default();
    for copy in copies(&Vec::from_iter(entities)) {
        world.apply(Change::Add(copy));
    }
    let mut copies = Vec::from_iter(world.domain_entities().cloned());
    copies.sort_by_cached_key(|copy| (world.lineage(copy.id).count(), title(copy)));
    let is_root = |entity: &Entity| {
        entity
            .parent()
            .is_none_or(|parent| world.get(parent).is_none())
    };
    // The size of a light or a zone is only how far it reaches.
    let half_size = |entity: &Entity| match super::picking::has_marker(entity) {
        true => DVec3::ZERO,
        false => entity.dimensions().as_dvec3() / 2.0,
    };
    let corners = copies.iter().filter(|copy| is_root(copy)).map(|root| {
        let position = root.local_pose().position;
        (position - half_size(root), position + half_size(root))
    });
    let (low, high) = corners
        .reduce(|a, b| (a.0.min(b.0), a.1.max(b.1)))
        .unwrap_or_default();
    let shift = place(high - low) - low.midpoint(high);
    for root in copies.iter_mut().filter(|copy| is_root(copy)) {
        let (prop, value) = position_value(root.local_pose().position + shift);
        root.set(prop, value);
        root.set(prop::PARENT_ID, Value::Id(Uuid::nil()));
    }
    copies
}
