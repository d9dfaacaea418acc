//! One entity's changes that the server has not answered, kept apart from what it has said.

use std::collections::BTreeMap;

use crate::{
    base::clock::{Micros, SECOND},
    entity::{Edit, Entity, Prop, Value},
};

/// Longer than a lost edit takes to be asked for again, sent and answered.
pub const ANSWER_TIMEOUT: Micros = 5 * SECOND;

pub struct PendingEntity {
    /// The server's last word. `None` until it has confirmed our add.
    confirmed: Option<Entity>,
    values: BTreeMap<Prop, PendingValue>,
    /// Until when our add, or our erase, is shown with no answer.
    added_until: Option<Micros>,
    erased_until: Option<Micros>,
}

struct PendingValue {
    value: Value,
    /// The time of the value's edit, on the server's clock.
    stamp: Micros,
    until: Micros,
}

/// What the server did not take.
#[derive(Debug, PartialEq)]
pub enum Rollback {
    Add,
    Values(Vec<Prop>),
    Erase,
}

/// The wire rounds rotations.
fn is_close(a: Option<&Value>, b: &Value) -> bool {
    match (a, b) {
        (Some(Value::Numbers(a)), Value::Numbers(b)) if a.len() == b.len() => {
            [1.0, -1.0].iter().any(|sign| {
                (*sign == 1.0 || a.len() == 4)
                    && a.iter().zip(b).all(|(a, b)| (a - sign * b).abs() < 1e-3)
            })
        }
        _ => a == Some(b),
    }
}

impl PendingEntity {
    pub fn of(confirmed: &Entity) -> Self {
        Self {
            confirmed: Some(confirmed.clone()),
            values: BTreeMap::new(),
            added_until: None,
            erased_until: None,
        }
    }

    pub fn added(now: Micros) -> Self {
        Self {
            confirmed: None,
            values: BTreeMap::new(),
            added_until: Some(now + ANSWER_TIMEOUT),
            erased_until: None,
        }
    }

    pub fn edit(&mut self, edit: &Edit, now: Micros) {
        for (prop, value) in &edit.values {
            self.values.insert(
                *prop,
                PendingValue {
                    value: value.clone(),
                    stamp: edit.last_edited,
                    until: now + ANSWER_TIMEOUT,
                },
            );
        }
    }

    pub fn erase(&mut self, now: Micros) {
        self.erased_until = Some(now + ANSWER_TIMEOUT);
    }

    pub fn is_unconfirmed_add(&self) -> bool {
        self.confirmed.is_none() && self.erased_until.is_none()
    }

    pub fn is_erased(&self) -> bool {
        self.erased_until.is_some()
    }

    pub fn is_answered(&self) -> bool {
        self.values.is_empty() && self.added_until.is_none() && self.erased_until.is_none()
    }

    pub fn stamp_of(&self, prop: Prop) -> Option<Micros> {
        self.values.get(&prop).map(|pending| pending.stamp)
    }

    /// The server's entity with our pending values over it.
    pub fn shown(&self) -> Option<Entity> {
        if self.is_erased() {
            return None;
        }
        let mut entity = self.confirmed.clone()?;
        for (prop, pending) in &self.values {
            entity.set(*prop, pending.value.clone());
            entity.last_edited = entity.last_edited.max(pending.stamp);
        }
        Some(entity)
    }

    /// Takes the server's word, which answers every value that is no later. `is_kept` values stay regardless.
    /// A server refuses an edit by sending the old values with a later time.
    pub fn confirm(&mut self, entity: Entity, is_kept: impl Fn(Prop) -> bool) -> Option<Rollback> {
        let answered = self.values.extract_if(.., |prop, pending| {
            pending.stamp <= entity.last_edited && !is_kept(*prop)
        });
        let is_unchanged = |prop: Prop| {
            self.confirmed
                .as_ref()
                .is_some_and(|before| before.get(prop) == entity.get(prop))
        };
        let refused = answered.filter(|(prop, pending)| {
            is_unchanged(*prop) && !is_close(entity.get(*prop), &pending.value)
        });
        let refused = Vec::from_iter(refused.map(|(prop, _)| prop));
        self.confirmed = Some(entity);
        self.added_until = None;
        (!refused.is_empty()).then_some(Rollback::Values(refused))
    }

    pub fn confirmed(&self) -> Option<&Entity> {
        self.confirmed.as_ref()
    }

    pub fn is_overdue(&self, now: Micros) -> bool {
        let mut deadlines = self
            .values
            .values()
            .map(|pending| pending.until)
            .chain(self.added_until)
            .chain(self.erased_until);
        deadlines.any(|until| now >= until)
    }

    /// Gives up on what the server has not answered in time.
    pub fn expire(&mut self, now: Micros, is_kept: impl Fn(Prop) -> bool) -> Option<Rollback> {
        let was_erased = self.erased_until.take_if(|until| now >= *until).is_some();
        let Some(confirmed) = &self.confirmed else {
            if was_erased || self.added_until.is_some_and(|until| now >= until) {
                self.values.clear();
                self.added_until = None;
                return (!was_erased && !self.is_erased()).then_some(Rollback::Add);
            }
            return None;
        };
        let expired = self
            .values
            .extract_if(.., |prop, pending| now >= pending.until && !is_kept(*prop));
        let lost =
            expired.filter(|(prop, pending)| !is_close(confirmed.get(*prop), &pending.value));
        let lost = Vec::from_iter(lost.map(|(prop, _)| prop));
        if was_erased {
            return Some(Rollback::Erase);
        }
        (!lost.is_empty()).then_some(Rollback::Values(lost))
    }
}
