//! The Rust side of SceneSync: tables in, typed changes and plain-worded faults out.

use std::collections::{HashSet, VecDeque};

use cxx::UniquePtr;
use uuid::Uuid;

use super::{
    bridge::ffi::{
        self, Action, Batch, Fault, Field, Layout, PropertySpec, Role, TypeSpec, Verdict,
    },
    encode,
};
use crate::{
    base::clock::Micros,
    entity::{
        Change, Edit, Entity, Kind, MAX_ENTITIES, MOTION, Movement, Prop, Received, Value, prop,
        schema,
        tables::{EntityType, Generation, Wire, WireProperty},
    },
    overte::wire::ReadFields,
};

/// Small enough for a frame to apply without a stutter.
const CHANGES_PER_BATCH: usize = 512;
const MAX_WARNINGS: usize = 32;

pub struct SceneSync {
    generation: &'static Generation,
    inner: UniquePtr<ffi::SceneSync>,
    warned: HashSet<(u8, u64)>,
    warnings: VecDeque<String>,
}

/// An entity whose latest record has not come whole.
pub struct PartialEntity {
    pub id: Uuid,
    pub name: String,
    pub missing: Prop,
}

impl SceneSync {
    pub fn new(generation: &'static Generation) -> Self {
        let inner = ffi::new_scene_sync(&type_specs(generation), MAX_ENTITIES);
        Self {
            generation,
            inner,
            warned: HashSet::new(),
            warnings: VecDeque::new(),
        }
    }

    /// `sent_at` is the time in its packet's header.
    pub fn read_section(&mut self, section: &[u8], sent_at: Micros) {
        let verdict = self.inner.pin_mut().read_section(section, sent_at);
        let subject = if verdict.fault == Fault::TooManyEntities {
            0
        } else {
            verdict.type_number
        };
        if verdict.fault != Fault::None
            && self.warned.len() < MAX_WARNINGS
            && self.warned.insert((verdict.fault.repr, subject))
        {
            self.warnings.push_back(describe(self.generation, &verdict));
        }
    }

    /// Reads one record that stands alone, and gives what it changed.
    pub fn read_record(&mut self, record: &[u8]) -> Option<Change> {
        const ONE_AT_THE_ROOT: [u8; 6] = [0, 0, 0, 0, 1, 0];
        self.read_section(&[&ONE_AT_THE_ROOT, record].concat(), 0);
        self.release_partial_entities();
        self.take_changes().pop()
    }

    pub fn erase(&mut self, id: Uuid, sent_at: Micros) {
        self.inner.pin_mut().erase(id.as_bytes(), sent_at);
    }

    pub fn release_partial_entities(&mut self) {
        self.inner.pin_mut().release_partial_entities();
    }

    /// Rises with each record that brings a new entity, or a new part of one.
    pub fn parts_received(&self) -> u64 {
        self.inner.parts_received()
    }

    /// Looks at every entity.
    pub fn last_shortfall(&self) -> Option<PartialEntity> {
        let found = Some(self.inner.last_shortfall()).filter(|found| found.exists)?;
        let entity_type = self.generation.type_numbered(found.type_number.into())?;
        let properties = || {
            self.generation
                .properties(entity_type)
                .map(|property| property.prop)
        };
        let name = self.inner.value(
            &found.id,
            properties().position(|prop| prop == prop::NAME)? as u16,
        );
        Some(PartialEntity {
            id: Uuid::from_bytes(found.id),
            name: (&name[..]).short_text().unwrap_or_default(),
            missing: properties().nth(found.slot.into())?,
        })
    }

    pub fn has_changes(&self) -> bool {
        self.inner.has_changes()
    }

    pub fn next_warning(&mut self) -> Option<String> {
        self.warnings.pop_front()
    }

    /// How many changes and movements wait to be taken.
    pub fn backlog(&self) -> usize {
        self.inner.backlog()
    }

    pub fn take_changes(&mut self) -> Vec<Change> {
        let batch = self.inner.pin_mut().take_batch(CHANGES_PER_BATCH);
        let convert = |(change, edit): (&ffi::EntityChange, Option<Edit>)| match edit {
            None => Change::Erase(Uuid::from_bytes(change.id)),
            Some(edit) if change.action == Action::Edit => Change::Edit(edit),
            Some(edit) => {
                let mut entity = Entity::new(edit.id, edit.kind);
                entity.set(prop::CREATED, Value::Integer(change.created));
                entity.apply(edit);
                Change::Add(entity)
            }
        };
        edits(self.generation, &batch).map(convert).collect()
    }

    pub fn take_movements(&mut self) -> Option<Vec<Movement>> {
        if !self.inner.has_movements() {
            return None;
        }
        let batch = self.inner.pin_mut().take_movements(CHANGES_PER_BATCH);
        let convert = |(change, edit): (&ffi::EntityChange, Option<Edit>)| {
            let edit = edit?;
            let mut state = Entity::new(edit.id, edit.kind);
            state.apply(edit);
            Some(Movement {
                state,
                stamp: (change.last_edited != 0)
                    .then(|| change.last_edited.saturating_add(change.simulated_delta)),
                is_latest: change.action != Action::Overtaken,
            })
        };
        Some(edits(self.generation, &batch).filter_map(convert).collect())
    }
}

/// Each change with its values, unless it is an erase.
fn edits<'a>(
    generation: &'a Generation,
    batch: &'a Batch<'_>,
) -> impl Iterator<Item = (&'a ffi::EntityChange, Option<Edit>)> {
    let mut fields = batch.fields.iter();
    batch.changes.iter().map(move |change| {
        let edit = generation
            .type_numbered(change.type_number.into())
            .map(|entity_type| {
                let kind = entity_type.kind;
                let values = fields
                    .by_ref()
                    .take(change.field_count as usize)
                    .filter_map(|field| {
                        let property = generation.properties(entity_type).nth(field.slot.into())?;
                        Some((property.prop, value(kind, property, field, batch)))
                    });
                Edit {
                    id: Uuid::from_bytes(change.id),
                    kind,
                    last_edited: change.last_edited,
                    received: match (change.whole, change.has_place) {
                        (true, _) => Received::Whole,
                        (_, true) => Received::Part,
                        _ => Received::PartWithoutPlace,
                    },
                    awaits_parts: change.awaits_parts,
                    values: values.collect(),
                }
            });
        (change, edit)
    })
}

fn type_specs(generation: &Generation) -> Vec<TypeSpec> {
    let spec = |entity_type: &EntityType| {
        let mut family = generation
            .entity_types
            .iter()
            .filter(|other| other.table == entity_type.table);
        TypeSpec {
            number: entity_type.number,
            family: family.next().unwrap_or(entity_type).number,
            properties: generation
                .properties(entity_type)
                .map(|property| property_spec(entity_type.kind, property))
                .collect(),
        }
    };
    generation.entity_types.iter().map(spec).collect()
}

fn property_spec(kind: Kind, property: &WireProperty) -> PropertySpec {
    let (layout, size, list) = match property.wire {
        Wire::Bool | Wire::U8 => (Layout::Unsigned, 1, false),
        Wire::U16 => (Layout::Unsigned, 2, false),
        Wire::U32 => (Layout::Unsigned, 4, false),
        Wire::U64 => (Layout::Unsigned, 8, false),
        Wire::F32 => (Layout::Floats, 4, false),
        Wire::Vec2 => (Layout::Floats, 8, false),
        Wire::Vec3 => (Layout::Floats, 12, false),
        Wire::Cube => (Layout::Floats, 16, false),
        Wire::Quat => (Layout::Quaternion, 8, false),
        Wire::Rgb => (Layout::Raw, 3, false),
        Wire::Rect => (Layout::Raw, 16, false),
        Wire::Sampler => (Layout::Raw, 28, false),
        Wire::String | Wire::Bytes => (Layout::Sized, 0, false),
        Wire::Uuid => (Layout::Uuid, 0, false),
        Wire::F32List => (Layout::Floats, 4, true),
        Wire::Vec3List => (Layout::Floats, 12, true),
        Wire::QuatList => (Layout::Quaternion, 8, true),
        Wire::BoolList => (Layout::Bit, 0, true),
        Wire::UuidList => (Layout::MemoryUuid, 16, true),
        Wire::StringList => (Layout::Sized, 0, true),
    };
    PropertySpec {
        flag: property.flag,
        layout,
        size,
        list,
        places: [prop::POSITION, prop::DIMENSIONS, prop::PARENT_ID].contains(&property.prop),
        role: match property.prop {
            prop::VELOCITY | prop::ANGULAR_VELOCITY => Role::Speed,
            other if MOTION.contains(&other) => Role::Motion,
            _ => Role::Other,
        },
        default_value: encode::default_value(kind, property),
    }
}

fn value(kind: Kind, property: &WireProperty, field: &Field, batch: &Batch<'_>) -> Value {
    let range = field.start as usize..(field.start + field.length) as usize;
    let mut bytes = batch.bytes.get(range.clone()).unwrap_or_default();
    match property.wire {
        Wire::Bool => Value::Bool(field.integer != 0),
        Wire::U8 | Wire::U16 | Wire::U32 | Wire::U64 => Value::Integer(field.integer),
        Wire::F32
        | Wire::Vec2
        | Wire::Vec3
        | Wire::Quat
        | Wire::Cube
        | Wire::F32List
        | Wire::Vec3List
        | Wire::QuatList => Value::numbers(&batch.floats[range]),
        Wire::Rgb => Value::Color(bytes.array().unwrap_or_default()),
        Wire::Rect => {
            Value::Rect([(); 4].map(|()| i32::from_le_bytes(bytes.array().unwrap_or_default())))
        }
        Wire::String => {
            let text = String::from_utf8_lossy(bytes);
            // The oldest generation sends a shape's name.
            match schema::property(kind, property.prop).filter(|known| !known.choices.is_empty()) {
                Some(known) => known
                    .choice_named(&text)
                    .map_or_else(|| known.default.clone(), Value::Integer),
                None => Value::Text(text.into()),
            }
        }
        Wire::Bytes | Wire::Sampler => Value::Bytes(bytes.into()),
        Wire::Uuid => Value::Id(bytes.uuid().unwrap_or_default()),
        Wire::BoolList => Value::Bools(bytes.iter().map(|byte| *byte != 0).collect()),
        Wire::UuidList => Value::Ids(std::iter::from_fn(|| bytes.uuid().ok()).collect()),
        Wire::StringList => Value::Texts(std::iter::from_fn(|| bytes.short_text().ok()).collect()),
    }
}

fn describe(generation: &Generation, verdict: &Verdict) -> String {
    let Verdict {
        fault,
        type_number,
        detail,
    } = *verdict;
    let name = generation
        .type_numbered(type_number)
        .map_or("an entity".into(), |known| format!("a {:?}", known.kind));
    let what = match fault {
        Fault::TooManyEntities => {
            return format!("the domain has more than {detail} entities; the rest are left out");
        }
        Fault::BadHeader => {
            return "a section of entity data has an unknown header and was left out".into();
        }
        Fault::UnknownType => format!("a record has the unknown type number {type_number}"),
        Fault::UnknownFlag => format!("{name} record has the unknown property flag {detail}"),
        Fault::BadValue => format!("{name} record has an impossible value for flag {detail}"),
        Fault::TrailingBytes => {
            format!("{name} record ends {detail} bytes before its section does")
        }
        _ => format!("{name} record runs past the end of its section"),
    };
    format!(
        "probable table mismatch in {}: {what}. Some entities are missing; please report this with the domain's version",
        generation.id
    )
}

#[cfg(test)]
mod captures;
#[cfg(test)]
mod tests;
