//! What the builder tells the panel.

use glam::DVec3;
use uuid::Uuid;

use super::Builder;
use crate::{
    app::{active_world::ActiveWorld, followed_file::SaveState},
    base::text::folded,
    entity::{Entity, Prop, Value, feed::Admission, prop, schema::Property, tables::Wire},
    stardust::panel::{BuildState, EntityRow, PropertyControl, PropertyRow, SelectedEntity},
    ui::intent::WorldView,
    world::{
        World,
        build::{fields, history::Direction, picking::size_of, templates::TEMPLATES, title},
        edits::rules::allows,
        file::{relative_to, urls::replaced_urls},
    },
};

const MOST_LISTED: usize = 100;
/// Of a value's text. A longer one cannot be typed in any case.
const LONGEST_SHOWN: usize = 2000;

#[derive(Default)]
pub struct BuildListing {
    found: Vec<Uuid>,
    more_found: usize,
    pub files: Vec<String>,
}

impl BuildListing {
    /// An entity with just that name comes first, and then the nearest.
    pub fn search(&mut self, world: &World, words: &str, from: DVec3) {
        let wanted = folded(words);
        let rank = |entity: &Entity| {
            let texts = [
                prop::NAME,
                prop::MODEL_URL,
                prop::IMAGE_URL,
                prop::TEXT,
                prop::SCRIPT,
            ]
            .map(|prop| entity.text(prop));
            // A few letters would be found in many IDs.
            let is_id = || {
                wanted.len() >= 6
                    && entity
                        .id
                        .simple()
                        .to_string()
                        .starts_with(wanted.trim_matches(['{', '}']))
            };
            let is_match = texts.iter().any(|text| folded(text).contains(&wanted))
                || folded(&format!("{:?}", entity.kind)).contains(&wanted);
            let distance = world
                .pose(entity.id)
                .map_or(f64::MAX, |pose| pose.position.distance(from));
            (is_match || is_id()).then(|| {
                (
                    wanted.is_empty() || folded(texts[0]) != wanted,
                    distance,
                    entity.id,
                )
            })
        };
        let mut found = Vec::from_iter(world.domain_entities().filter_map(rank));
        found.sort_by(|a, b| a.0.cmp(&b.0).then(a.1.total_cmp(&b.1)));
        self.more_found = found.len().saturating_sub(MOST_LISTED);
        self.found = found
            .into_iter()
            .take(MOST_LISTED)
            .map(|(.., id)| id)
            .collect();
    }

    pub fn best(&self) -> Option<Uuid> {
        self.found.first().copied()
    }
}

fn row(world: &World, entity: &Entity) -> EntityRow {
    let parent = entity.parent().and_then(|parent| world.get(parent));
    let facts = [
        Some(format!("{:?}", entity.kind)),
        entity.flag(prop::LOCKED).then(|| "locked".into()),
        (!entity.flag(prop::VISIBLE)).then(|| "invisible".into()),
        parent.map(|parent| format!("child of {}", title(parent))),
        world.pose(entity.id).err().map(|fault| fault.to_string()),
    ];
    EntityRow {
        id: entity.id,
        title: title(entity),
        description: Vec::from_iter(facts.into_iter().flatten()).join(", "),
    }
}

/// How much a button adds: a step of the grid, or about a tenth of the value.
fn step_of(prop: Prop, property: &Property, numbers: &[f64], snap: f32) -> f64 {
    let largest = numbers
        .iter()
        .fold(0.0, |largest, number| number.abs().max(largest));
    match property.wire {
        Wire::Quat => 15.0,
        Wire::U8 | Wire::U16 | Wire::U32 | Wire::U64 => 1.0,
        _ if [prop::POSITION, prop::DIMENSIONS].contains(&prop) => {
            (f64::from(snap) * 100.0).round().max(1.0) / 100.0
        }
        _ if largest == 0.0 => 0.1,
        _ => 10_f64.powf((largest / 2.0).log10().floor()).max(0.01),
    }
}

fn save_status(world: &ActiveWorld) -> String {
    let replica = world.replica();
    match (replica.admission(), replica.save_state()) {
        (_, Some(SaveState::Saved)) => format!("Saved in {}", world.name()),
        (_, Some(SaveState::Unsaved)) => "Saving".into(),
        (_, Some(SaveState::Failing(reason))) => format!("Not saved: {reason}"),
        (None, None) => {
            "Edits here are not saved. To keep them, open the file with planetfall edit.".into()
        }
        (admission, _) if allows(admission, Admission::ADD) => {
            "Edits go to the domain, and everyone there sees them.".into()
        }
        (admission, _) if allows(admission, Admission::ADD_TEMPORARY) => {
            "What you add in this domain lasts for an hour.".into()
        }
        _ => "This domain does not let you add entities, and may refuse your edits.".into(),
    }
}

impl Builder {
    pub fn panel_state(&self, active: &ActiveWorld) -> BuildState {
        let (world, replica) = (active.world(), active.replica());
        let history = &self.steps.history;
        let selected = self.settings.selected.and_then(|id| world.get(id));
        let found = self.listing.found.iter().filter_map(|id| world.get(*id));
        BuildState {
            are_tools_out: self.is_out,
            tool: self.settings.tool,
            snap: self.settings.snap,
            save_status: save_status(active),
            can_undo: history.has_step(Direction::Undo),
            can_redo: history.has_step(Direction::Redo),
            selected: selected.map(|entity| SelectedEntity {
                row: row(world, entity),
                is_locked: entity.flag(prop::LOCKED),
                has_parent: entity.parent().is_some(),
                properties: fields::editable(entity.kind)
                    .into_iter()
                    .map(|field| self.property_row(active, entity, field))
                    .collect(),
            }),
            is_choosing_parent: self.is_choosing_parent,
            found: found.map(|entity| row(world, entity)).collect(),
            more_found: self.listing.more_found,
            templates: &TEMPLATES,
            files: self.listing.files.clone(),
            paths: replica
                .admission()
                .is_none()
                .then(|| replica.paths().keys().cloned().collect()),
        }
    }

    fn property_row(
        &self,
        active: &ActiveWorld,
        entity: &Entity,
        (prop, property): (Prop, &'static Property),
    ) -> PropertyRow {
        let value = match prop {
            prop::DIMENSIONS => Value::numbers(&size_of(entity, active.models()).to_array()),
            _ => entity
                .effective(prop)
                .unwrap_or_else(|| property.default.clone()),
        };
        let text = fields::text_of(prop, property, &value);
        let relative = active
            .request()
            .address
            .world_url()
            .and_then(|home| replaced_urls(prop, &text, &mut |_, url| relative_to(home, url)));
        PropertyRow {
            name: prop.name(),
            text: relative
                .unwrap_or(text)
                .chars()
                .take(LONGEST_SHOWN)
                .collect(),
            control: match (fields::numbers_of(property, &value), value) {
                (_, Value::Bool(is_on)) => PropertyControl::Switch(is_on),
                (_, Value::Color(color)) => PropertyControl::Color(color),
                _ if !property.choices.is_empty() => PropertyControl::Choice(property.choices),
                (Some(numbers), _) if numbers.iter().all(|number| number.is_finite()) => {
                    let step = step_of(prop, property, &numbers, self.settings.snap);
                    PropertyControl::Numbers(numbers, step)
                }
                _ => PropertyControl::Text,
            },
        }
    }
}
