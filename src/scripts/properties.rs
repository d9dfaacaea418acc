//! An entity as scripts see it: in world coordinates, with the parent's frame under `local` names.

use std::{collections::HashMap, sync::LazyLock};

use glam::{DQuat, DVec3};
use serde::Deserialize;
use serde_json::{Map, Value as Json, json};
use uuid::Uuid;

use crate::{
    base::{clock::seconds, pose::Pose},
    entity::{
        Entity, Host, Prop, SELF_ID, Value, braced, listed_properties_to_json, pose_values, prop,
        values_from_json,
    },
    world::{World, index::Bounds},
};

const LOCAL_NAMES: [(&str, Prop); 5] = [
    ("localPosition", prop::POSITION),
    ("localRotation", prop::ROTATION),
    ("localVelocity", prop::VELOCITY),
    ("localAngularVelocity", prop::ANGULAR_VELOCITY),
    ("localDimensions", prop::DIMENSIONS),
];
const RATES: [Prop; 2] = [prop::VELOCITY, prop::ANGULAR_VELOCITY];

#[derive(Clone, Copy, Default, Deserialize)]
#[serde(default)]
pub struct Vector {
    x: f64,
    y: f64,
    z: f64,
    w: f64,
}

impl Vector {
    pub fn point(self) -> DVec3 {
        DVec3::new(self.x, self.y, self.z)
    }

    pub fn rotation(self) -> DQuat {
        crate::base::pose::unit_rotation([self.x, self.y, self.z, self.w])
    }
}

pub fn vector_json(DVec3 { x, y, z }: DVec3) -> Json {
    json!({"x": x, "y": y, "z": z})
}

pub fn pose_json(Pose { position, rotation }: Pose) -> Json {
    json!({"position": vector_json(position), "rotation": {"x": rotation.x, "y": rotation.y, "z": rotation.z, "w": rotation.w}})
}

fn group(name: &str) -> &str {
    name.split('.').next().unwrap_or(name)
}

/// The properties of each group. Most are a group of their own.
static GROUPS: LazyLock<HashMap<&str, Vec<Prop>>> = LazyLock::new(|| {
    let mut groups = HashMap::<_, Vec<_>>::new();
    for prop in Prop::all() {
        groups.entry(group(prop.name())).or_default().push(prop);
    }
    groups
});

/// What `derived` knows.
const DERIVED_NAMES: [&str; 15] = [
    "localPosition",
    "localRotation",
    "localVelocity",
    "localAngularVelocity",
    "localDimensions",
    "velocity",
    "angularVelocity",
    "position",
    "rotation",
    "age",
    "entityHostType",
    "localEntity",
    "avatarEntity",
    "naturalDimensions",
    "boundingBox",
];

/// Every property, if no name is given. A name in a group brings its whole group.
pub fn read(world: &World, entity: &Entity, names: &[String], is_worn: bool) -> Json {
    let all = names.is_empty().then(Prop::all).into_iter().flatten();
    let named = names
        .iter()
        .filter_map(|name| GROUPS.get(group(name)))
        .flatten()
        .copied();
    let props = all
        .chain(named)
        .filter(|prop| *prop != prop::PRIVATE_USER_DATA);
    let mut json = listed_properties_to_json(entity, props);
    let all = DERIVED_NAMES.into_iter().filter(|_| names.is_empty());
    for name in all.chain(names.iter().map(|name| group(name))) {
        if let Some(value) = derived(world, entity, name, is_worn) {
            json[name] = value;
        }
    }
    json
}

/// Nothing where the entity's own value is the one that scripts see.
fn derived(world: &World, entity: &Entity, name: &str, is_worn: bool) -> Option<Json> {
    let own =
        |prop: Prop| listed_properties_to_json(entity, [prop].into_iter())[prop.name()].take();
    let pose = || world.parent_pose(entity) * entity.local_pose();
    let in_world =
        |rate| vector_json(world.parent_pose(entity).rotation * entity.vec3(rate).as_dvec3());
    let has_parent = entity.parent().is_some();
    let host_type = match entity.host {
        _ if is_worn => "avatar",
        Host::Local => "local",
        _ => "domain",
    };
    Some(match name {
        "position" | "rotation" if has_parent => pose_json(pose())[name].take(),
        "velocity" if has_parent => in_world(prop::VELOCITY),
        "angularVelocity" if has_parent => in_world(prop::ANGULAR_VELOCITY),
        "age" => json!(seconds(
            world
                .server_time()
                .saturating_sub(entity.integer(prop::CREATED))
        )),
        "entityHostType" => json!(host_type),
        "localEntity" => json!(host_type == "local"),
        "avatarEntity" => json!(is_worn),
        "naturalDimensions" => own(prop::DIMENSIONS),
        "boundingBox" => {
            let Bounds {
                centre,
                half_size: half,
            } = Bounds::of(entity, pose());
            json!({"brn": vector_json(centre - half), "tfl": vector_json(centre + half), "center": vector_json(centre), "dimensions": vector_json(2.0 * half)})
        }
        _ => own(LOCAL_NAMES.iter().find(|(local, _)| *local == name)?.1),
    })
}

/// The values that a script's properties stand for. `own_id` is the visitor's session.
pub fn write(
    world: &World,
    entity: &Entity,
    mut given: Map<String, Json>,
    own_id: Uuid,
) -> Vec<(Prop, Value)> {
    for kept in [
        prop::CLONE_ORIGIN_ID,
        prop::CREATED,
        prop::SIMULATION_OWNER,
        prop::LAST_EDITED_BY,
        prop::PRIVATE_USER_DATA,
    ] {
        given.remove(kept.name());
    }
    if let Some(parent) = given.get_mut("parentID") {
        match parent.as_str().and_then(|id| id.parse::<Uuid>().ok()) {
            Some(id) if id == own_id && !id.is_nil() => *parent = braced(SELF_ID).into(),
            Some(_) => {}
            None => *parent = braced(Uuid::nil()).into(),
        }
    }
    let read = |object: &Map<String, Json>| values_from_json(entity.kind, object, &mut Vec::new());
    let mut values = read(&given);
    let edited = entity.clone().with(values.clone());
    let old_frame = world.parent_pose(entity);
    let frame = world.parent_pose(&edited);
    let is_given = |prop: Prop| values.iter().any(|(given, _)| *given == prop);
    if edited.parent().is_some() || entity.parent().is_some() {
        // One that changes its parent stays where it is in the world.
        let before = old_frame * entity.local_pose();
        let said = edited.local_pose();
        let pose = Pose {
            position: if is_given(prop::POSITION) {
                said.position
            } else {
                before.position
            },
            rotation: if is_given(prop::ROTATION) {
                said.rotation
            } else {
                before.rotation
            },
        };
        let is_adopted = edited.parent() != entity.parent() && world.get(entity.id).is_some();
        let rates = RATES.map(|rate| {
            (
                rate,
                Value::numbers(
                    &(frame.rotation.inverse().as_quat() * edited.vec3(rate)).to_array(),
                ),
            )
        });
        let placing = pose_values(frame.inverse() * pose)
            .into_iter()
            .filter(|(prop, _)| is_given(*prop) || is_adopted);
        let converted =
            Vec::from_iter(placing.chain(rates.into_iter().filter(|(rate, _)| is_given(*rate))));
        values.extend(converted);
    }
    values.extend(read(
        &LOCAL_NAMES
            .iter()
            .filter_map(|(name, prop)| Some((prop.name().into(), given.remove(*name)?)))
            .collect(),
    ));
    values
}
