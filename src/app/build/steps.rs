//! Making a builder's edits so that they can be undone, and hearing which of them a domain refuses.

use std::collections::HashMap;

use anyhow::{Context, Error, Result, anyhow, ensure};
use uuid::Uuid;

use crate::{
    app::replica::Replica,
    base::clock::{Micros, SECOND},
    entity::{Change, Value, feed::Admission, prop},
    world::{
        build::{
            history::{Direction, History, HistoryStep, inverse},
            title,
        },
        edits::rules::{EditError, allows},
        file::working_copy::WorldEdit,
    },
};

/// A domain does not answer an erase that it refuses.
const ERASE_TIMEOUT: Micros = 3 * SECOND;

#[derive(Default)]
pub struct Steps {
    pub history: History,
    /// The titles of the entities that the builder has changed. Scripts are refused too, which is not the builder's concern.
    touched: HashMap<Uuid, String>,
    /// The erases that the domain has yet to make, each with its deadline once that has been set.
    awaited: HashMap<Uuid, Option<Micros>>,
}

impl Steps {
    /// Stops at the first edit that cannot be made. Those before it can be undone.
    pub fn make(
        &mut self,
        name: String,
        edits: Vec<WorldEdit>,
        replica: &mut Replica,
    ) -> Result<()> {
        let (step, outcome) = self.apply(HistoryStep { name, edits }, replica);
        let outcome = outcome.with_context(|| format!("Cannot {}", step.name));
        if !step.edits.is_empty() {
            self.history.record(step);
        }
        outcome
    }

    /// Gives the step's name, and the first entity that it has changed or brought back.
    pub fn reverse(
        &mut self,
        direction: Direction,
        replica: &mut Replica,
    ) -> Result<(String, Option<Uuid>)> {
        let word = if direction == Direction::Undo {
            "undo"
        } else {
            "redo"
        };
        ensure!(
            self.awaited.is_empty(),
            "Cannot {word} yet, since the domain has not answered the last deletion"
        );
        let step = self.history.take(direction, replica.admission().is_some());
        let step = step.with_context(|| format!("There is nothing to {word}"))?;
        let first = step.edits.iter().find_map(|edit| match edit {
            WorldEdit::Entity(change) => Some(change.id()),
            WorldEdit::Path(..) => None,
        });
        let (reversal, outcome) = self.apply(step, replica);
        let name = reversal.name.clone();
        self.history.record_reversal(direction, reversal);
        outcome.with_context(|| format!("Cannot {word} \"{name}\""))?;
        Ok((name, first))
    }

    /// Gives what reverses as much as was done.
    fn apply(
        &mut self,
        step: HistoryStep,
        replica: &mut Replica,
    ) -> (HistoryStep, Result<(), EditError>) {
        let mut reversals = Vec::new();
        let outcome = step.edits.into_iter().try_for_each(|mut edit| {
            if let WorldEdit::Entity(Change::Add(entity)) = &mut edit {
                let is_locked = entity.flag(prop::LOCKED)
                    && allows(replica.admission(), Admission::ADJUST_LOCKS);
                entity.set(prop::LOCKED, Value::Bool(is_locked));
                entity.set(prop::CREATED, Value::Integer(replica.world().server_time()));
            }
            let reversal = inverse(replica.world(), replica.paths(), &edit);
            let change = match &edit {
                WorldEdit::Entity(change) => {
                    Some((change.id(), matches!(change, Change::Erase(_))))
                }
                WorldEdit::Path(..) => None,
            };
            replica.build(edit)?;
            reversals.push(reversal);
            if let Some(((id, is_erase), entity)) =
                change.and_then(|change| Some((change, replica.world().get(change.0)?)))
            {
                self.touched.insert(id, title(entity));
                self.awaited.extend(is_erase.then_some((id, None)));
            }
            Ok(())
        });
        let edits = reversals.into_iter().rev().flatten().collect();
        (
            HistoryStep {
                name: step.name,
                edits,
            },
            outcome,
        )
    }

    /// Of several that come together, the first is named.
    pub fn next_refusal(&mut self, replica: &mut Replica, now: Micros) -> Option<Error> {
        let mut refused = replica.editor(now).edits.take_undone();
        self.awaited
            .retain(|id, _| replica.world().get(*id).is_some());
        let overdue = self
            .awaited
            .extract_if(|_, deadline| now >= *deadline.get_or_insert(now + ERASE_TIMEOUT));
        refused.extend(overdue.map(|(id, _)| (id, "the domain refused deleting it".into())));
        refused.retain(|(id, _)| self.touched.contains_key(id));
        refused
            .iter()
            .for_each(|(id, _)| self.history.forget_last_edit_of(*id));
        let (id, cause) = refused.first()?;
        let title = replica
            .world()
            .get(*id)
            .map_or_else(|| self.touched[id].clone(), |entity| title(entity));
        Some(anyhow!("Your edit of {title} is undone: {cause}"))
    }
}
