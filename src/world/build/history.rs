//! Undoing and redoing. A step holds only what it changed, so it leaves other people's edits alone.

use std::collections::{HashMap, VecDeque};

use uuid::Uuid;

use super::operations::{rename_ids, renamed};
use crate::{
    entity::{Change, Value, feed::Paths, prop},
    world::{World, file::working_copy::WorldEdit},
};

const MAX_STEPS: usize = 1000;

pub struct HistoryStep {
    /// As in "move Chair".
    pub name: String,
    pub edits: Vec<WorldEdit>,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Direction {
    Undo,
    Redo,
}

#[derive(Default)]
pub struct History([VecDeque<HistoryStep>; 2]);

/// What undoes an edit that is about to be made.
pub fn inverse(world: &World, paths: &Paths, edit: &WorldEdit) -> Vec<WorldEdit> {
    let change = match edit {
        WorldEdit::Path(name, _) => {
            return vec![WorldEdit::Path(name.clone(), paths.get(name).cloned())];
        }
        WorldEdit::Entity(change) => change,
    };
    let changes = match (change, world.get(change.id())) {
        // No edit gives a model its natural size back.
        (Change::Edit(edit), Some(before))
            if !(before.natural_size && edit.sets_any(&[prop::DIMENSIONS])) =>
        {
            let values = edit
                .values
                .iter()
                .filter_map(|(prop, _)| Some((*prop, before.effective(*prop)?)));
            vec![Change::Edit(before.edit(values, 0))]
        }
        (_, Some(before)) => vec![Change::Add(renamed(before, &HashMap::new()))],
        (Change::Add(added), None) => {
            let unlock = added
                .flag(prop::LOCKED)
                .then(|| added.edit([(prop::LOCKED, Value::Bool(false))], 0));
            unlock
                .map(Change::Edit)
                .into_iter()
                .chain([Change::Erase(added.id)])
                .collect()
        }
        (_, None) => Vec::new(),
    };
    changes.into_iter().map(WorldEdit::Entity).collect()
}

impl HistoryStep {
    fn changes(&mut self) -> impl Iterator<Item = &mut Change> {
        self.edits.iter_mut().filter_map(|edit| match edit {
            WorldEdit::Entity(change) => Some(change),
            WorldEdit::Path(..) => None,
        })
    }

    fn rename(&mut self, new_ids: &HashMap<Uuid, Uuid>) {
        let renamed_id = |id: Uuid| *new_ids.get(&id).unwrap_or(&id);
        for change in self.changes() {
            match change {
                Change::Add(entity) => *entity = renamed(entity, new_ids),
                Change::Erase(id) => *id = renamed_id(*id),
                Change::Edit(edit) => {
                    edit.id = renamed_id(edit.id);
                    edit.values
                        .iter_mut()
                        .for_each(|(_, value)| rename_ids(value, new_ids));
                }
            }
        }
    }
}

impl History {
    /// Takes what undoes a new edit. Nothing can be redone after that.
    pub fn record(&mut self, step: HistoryStep) {
        self.0[Direction::Redo as usize].clear();
        self.record_reversal(Direction::Redo, step);
    }

    /// Takes what reverses a step that was taken in this direction.
    pub fn record_reversal(&mut self, taken: Direction, step: HistoryStep) {
        let steps = &mut self.0[1 - taken as usize];
        if !step.edits.is_empty() {
            steps.push_front(step);
            steps.truncate(MAX_STEPS);
        }
    }

    pub fn has_step(&self, direction: Direction) -> bool {
        !self.0[direction as usize].is_empty()
    }

    /// A domain never takes an erased entity's ID again, so with `renews_ids` what comes back gets a new one.
    pub fn take(&mut self, direction: Direction, renews_ids: bool) -> Option<HistoryStep> {
        let mut step = self.0[direction as usize].pop_front()?;
        let added = step
            .changes()
            .filter(|change| renews_ids && matches!(change, Change::Add(_)));
        let new_ids = HashMap::from_iter(added.map(|change| (change.id(), Uuid::new_v4())));
        if !new_ids.is_empty() {
            self.0
                .iter_mut()
                .flatten()
                .chain([&mut step])
                .for_each(|step| step.rename(&new_ids));
        }
        Some(step)
    }

    /// For an edit that the domain has refused: takes the entity out of the last step that has it.
    pub fn forget_last_edit_of(&mut self, id: Uuid) {
        let steps = &mut self.0[Direction::Undo as usize];
        let is_its =
            |edit: &WorldEdit| matches!(edit, WorldEdit::Entity(change) if change.id() == id);
        if let Some(step) = steps.iter_mut().find(|step| step.edits.iter().any(is_its)) {
            step.edits.retain(|edit| !is_its(edit));
        }
        steps.retain(|step| !step.edits.is_empty());
    }
}
