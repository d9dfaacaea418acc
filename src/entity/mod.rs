//! What an entity is, in the terms that the wire, world files and the scene share.

mod aspects;
mod clone;
mod difference;
pub mod feed;
mod json;
pub mod people;
pub mod schema;
pub mod tables;
mod value;

use anyhow::Result;
use glam::{DVec3, Vec2, Vec3};
use serde::{Deserialize, Serialize};
use uuid::Uuid;

pub use self::{
    aspects::Aspects,
    json::{
        braced, entity_from_json, entity_to_json, listed_properties_to_json, value_from_json,
        value_to_json, values_from_json,
    },
    value::Value,
};
use crate::base::{
    clock::{Micros, SECOND},
    color,
    pose::{Pose, unit_rotation},
};

pub const MAX_ENTITIES: usize = 500_000;
const MIN_DIMENSION: f32 = 0.001;
const NO_JOINT: u64 = 65_535;

/// What says where an entity is and where it is going.
pub const MOTION: [Prop; 9] = [
    prop::POSITION,
    prop::ROTATION,
    prop::VELOCITY,
    prop::ANGULAR_VELOCITY,
    prop::ACCELERATION,
    prop::DAMPING,
    prop::ANGULAR_DAMPING,
    prop::PARENT_ID,
    prop::PARENT_JOINT_INDEX,
];

/// A property name, the same in every protocol generation.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Prop(pub u16);

/// One constant for each property in the protocol tables, written by build.rs.
#[allow(dead_code, reason = "most properties are only passed through")]
pub mod prop {
    use crate::entity::Prop;
    include!(concat!(env!("OUT_DIR"), "/properties.rs"));
}

impl Prop {
    pub fn named(name: &str) -> Option<Self> {
        prop::NAMES
            .binary_search(&name)
            .ok()
            .map(|index| Self(index as u16))
    }

    pub fn all() -> impl Iterator<Item = Self> {
        (0..prop::NAMES.len() as u16).map(Self)
    }

    pub fn name(self) -> &'static str {
        prop::NAMES[usize::from(self.0)]
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Kind {
    Box,
    Sphere,
    Shape,
    Model,
    Text,
    Image,
    Web,
    ParticleEffect,
    ProceduralParticleEffect,
    Line,
    PolyLine,
    PolyVox,
    Grid,
    Gizmo,
    Light,
    Zone,
    Material,
    Sound,
    Canvas,
    Empty,
    Script,
}

/// Who keeps an entity.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Host {
    /// The domain, or the world file.
    #[default]
    Domain,
    /// This client: a script made it.
    Local,
    /// The entity is a person's avatar.
    Person,
    /// The entity comes and goes with this person.
    Wearer(Uuid),
}

/// How much of an entity the server has sent.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Received {
    Whole,
    /// The rest have their defaults.
    Part,
    /// Its position, size or parent has not come.
    PartWithoutPlace,
}

/// An entity holds only the values that differ from its type's defaults.
#[derive(Clone, Debug, PartialEq)]
pub struct Entity {
    pub id: Uuid,
    pub kind: Kind,
    pub host: Host,
    pub last_edited: Micros,
    pub received: Received,
    /// A world file gave this model no dimensions, so it keeps those of its file.
    pub natural_size: bool,
    values: Vec<(Prop, Value)>,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Change {
    /// A whole entity, replacing any with its ID.
    Add(Entity),
    Edit(Edit),
    Erase(Uuid),
}

#[derive(Clone, Debug, PartialEq)]
pub struct Edit {
    pub id: Uuid,
    pub kind: Kind,
    pub last_edited: Micros,
    pub received: Received,
    /// The server split its record, and some properties have not come with this time yet.
    pub awaits_parts: bool,
    pub values: Vec<(Prop, Value)>,
}

/// One sample of an entity's motion. Unlike edits, these are never merged.
#[derive(Clone, Debug, PartialEq)]
pub struct Movement {
    /// Holds only the `MOTION` properties.
    pub state: Entity,
    /// When the entity was in this state, on the server's clock.
    pub stamp: Option<Micros>,
    /// False if a later sample came before this one.
    pub is_latest: bool,
}

/// The visitor, as a parent. A domain knows them by their session's ID instead.
pub const SELF_ID: Uuid = Uuid::from_u128(1);

impl Change {
    pub fn rename_parent(&mut self, from: Uuid, to: Uuid) {
        match self {
            Self::Add(entity) if entity.parent() == Some(from) => {
                entity.set(prop::PARENT_ID, Value::Id(to))
            }
            Self::Edit(edit) => {
                let is_it =
                    |value: &&mut (Prop, Value)| **value == (prop::PARENT_ID, Value::Id(from));
                for (_, value) in edit.values.iter_mut().filter(is_it) {
                    *value = Value::Id(to);
                }
            }
            _ => {}
        }
    }

    pub fn id(&self) -> Uuid {
        match self {
            Self::Add(Entity { id, .. }) | Self::Edit(Edit { id, .. }) | Self::Erase(id) => *id,
        }
    }
}

impl Edit {
    pub fn sets_any(&self, props: &[Prop]) -> bool {
        self.values.iter().any(|(prop, _)| props.contains(prop))
    }
}

/// The values that put an entity somewhere, relative to its parent.
pub fn pose_values(pose: Pose) -> [(Prop, Value); 2] {
    [
        (
            prop::POSITION,
            Value::numbers(&pose.position.as_vec3().to_array()),
        ),
        (
            prop::ROTATION,
            Value::numbers(&pose.rotation.as_quat().to_array()),
        ),
    ]
}

impl Entity {
    /// An edit that would give the entity these values. `now` is on the server's clock.
    pub fn edit(&self, values: impl IntoIterator<Item = (Prop, Value)>, now: Micros) -> Edit {
        let values = Vec::from_iter(values);
        Edit {
            id: self.id,
            kind: self.kind_after(&values),
            last_edited: now.max(self.last_edited.saturating_add(1)),
            received: self.received,
            awaits_parts: false,
            values,
        }
    }

    pub fn with(mut self, values: impl IntoIterator<Item = (Prop, Value)>) -> Self {
        for (prop, value) in values {
            self.set(prop, value);
        }
        self
    }

    /// Who moves the entity by physics, and how strong their claim is.
    pub fn simulation_owner(&self) -> Option<(Uuid, u8)> {
        let Some(Value::Bytes(bytes)) = self.get(prop::SIMULATION_OWNER) else {
            return None;
        };
        let (owner, priority) = bytes.split_first_chunk()?;
        Some((Uuid::from_bytes(*owner), *priority.first()?)).filter(|(owner, _)| !owner.is_nil())
    }

    pub fn new(id: Uuid, kind: Kind) -> Self {
        Self {
            id,
            kind,
            host: Host::Domain,
            last_edited: 0,
            received: Received::Whole,
            natural_size: false,
            values: Vec::new(),
        }
    }

    pub fn apply(&mut self, edit: Edit) {
        self.kind = edit.kind;
        self.last_edited = edit.last_edited;
        self.received = edit.received;
        self.natural_size &= !edit.sets_any(&[prop::DIMENSIONS]);
        for (prop, value) in edit.values {
            self.set(prop, value);
        }
    }

    /// Ignores a property that this type does not have.
    pub fn set(&mut self, prop: Prop, value: Value) {
        let Some(property) = schema::property(self.kind, prop) else {
            return;
        };
        match (self.find(prop), value == property.default) {
            (Ok(index), true) => drop(self.values.remove(index)),
            (Ok(index), false) => self.values[index].1 = value,
            (Err(index), false) => self.values.insert(index, (prop, value)),
            (Err(_), true) => {}
        }
    }

    fn find(&self, prop: Prop) -> Result<usize, usize> {
        self.values.binary_search_by_key(&prop, |(held, _)| *held)
    }

    pub fn get(&self, prop: Prop) -> Option<&Value> {
        match self.find(prop) {
            Ok(index) => Some(&self.values[index].1),
            Err(_) => schema::property(self.kind, prop).map(|property| &property.default),
        }
    }

    /// The values that differ from the defaults.
    pub fn values(&self) -> &[(Prop, Value)] {
        &self.values
    }

    pub fn flag(&self, prop: Prop) -> bool {
        matches!(self.get(prop), Some(Value::Bool(true)))
    }

    pub fn integer(&self, prop: Prop) -> u64 {
        match self.get(prop) {
            Some(Value::Integer(integer)) => *integer,
            _ => 0,
        }
    }

    /// Every number of a property, whether it is a scalar, a vector or a list.
    pub fn numbers(&self, prop: Prop) -> &[f32] {
        match self.get(prop) {
            Some(Value::Numbers(numbers)) => numbers,
            _ => &[],
        }
    }

    fn array<const N: usize>(&self, prop: Prop) -> [f32; N] {
        self.numbers(prop).try_into().unwrap_or([0.0; N])
    }

    pub fn number(&self, prop: Prop) -> f32 {
        self.array::<1>(prop)[0]
    }

    pub fn vec2(&self, prop: Prop) -> Vec2 {
        self.array(prop).into()
    }

    pub fn vec3(&self, prop: Prop) -> Vec3 {
        self.array(prop).into()
    }

    /// Linear, from the sRGB bytes.
    pub fn color(&self, prop: Prop) -> Vec3 {
        match self.get(prop) {
            Some(Value::Color(bytes)) => color::bytes_to_linear(*bytes),
            _ => Vec3::ONE,
        }
    }

    pub fn text(&self, prop: Prop) -> &str {
        match self.get(prop) {
            Some(Value::Text(text)) => text,
            _ => "",
        }
    }

    /// The name of an enumerated value; empty for one that the tables do not list.
    pub fn choice(&self, prop: Prop) -> &'static str {
        schema::property(self.kind, prop)
            .and_then(|property| property.choices.get(self.integer(prop) as usize))
            .map_or("", String::as_str)
    }

    pub fn parent(&self) -> Option<Uuid> {
        match self.get(prop::PARENT_ID) {
            Some(Value::Id(id)) if !id.is_nil() => Some(*id),
            _ => None,
        }
    }

    pub fn parent_joint(&self) -> Option<usize> {
        Some(self.integer(prop::PARENT_JOINT_INDEX))
            .filter(|joint| *joint != NO_JOINT)
            .map(|joint| joint as usize)
    }

    /// Whether its `userData` names a custom shader.
    pub fn has_shader(&self) -> bool {
        self.text(prop::USER_DATA).contains("ProceduralEntity")
    }

    /// Whether its picture's texels show as hard squares.
    pub fn has_nearest_sampler(&self) -> bool {
        matches!(self.get(prop::SAMPLER), Some(Value::Bytes(bytes)) if json::sampler::is_nearest(bytes))
    }

    /// What its `userData` says about grabbing it, as in worlds from before the `grab` properties.
    pub fn legacy_grabbable(&self) -> Option<bool> {
        let data = self.text(prop::USER_DATA);
        if !data.contains("grabbableKey") {
            return None;
        }
        serde_json::from_str::<serde_json::Value>(data).ok()?["grabbableKey"]["grabbable"].as_bool()
    }

    /// `None` for an empty volume.
    pub fn voxel_data(&self) -> Option<&[u8]> {
        match self.get(prop::VOXEL_DATA) {
            Some(Value::Bytes(data)) if !data.is_empty() => Some(data),
            _ => None,
        }
    }

    /// The zones that it is limited to. With none, it is drawn everywhere.
    pub fn render_zones(&self) -> &[Uuid] {
        match self.get(prop::RENDER_WITH_ZONES) {
            Some(Value::Ids(zones)) => zones,
            _ => &[],
        }
    }

    /// The registration point and rotation, relative to the parent.
    pub fn local_pose(&self) -> Pose {
        Pose {
            position: DVec3::from(self.vec3(prop::POSITION)),
            rotation: unit_rotation(self.array(prop::ROTATION).map(f64::from)),
        }
    }

    pub fn dimensions(&self) -> Vec3 {
        self.vec3(prop::DIMENSIONS).max(Vec3::splat(MIN_DIMENSION))
    }

    /// From the registration point to the centre, as a share of the dimensions.
    pub fn centre_offset(&self) -> Vec3 {
        0.5 - self
            .vec3(prop::REGISTRATION_POINT)
            .clamp(Vec3::ZERO, Vec3::ONE)
    }

    /// From the entity's position to the furthest corner of its box.
    pub fn bounding_radius(&self) -> f32 {
        (self.dimensions() * (self.centre_offset().abs() + 0.5)).length()
    }

    /// When its lifetime ends, on the server's clock.
    pub fn expiry(&self) -> Option<Micros> {
        let lifetime = f64::from(self.number(prop::LIFETIME));
        let span = (lifetime >= 0.0).then_some((lifetime * SECOND as f64) as Micros)?;
        Some(self.integer(prop::CREATED).saturating_add(span))
    }
}
