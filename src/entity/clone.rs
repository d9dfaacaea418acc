//! The clone of a cloneable entity, as a server makes it.

use uuid::Uuid;

use super::{Entity, Value, braced, prop};
use crate::base::clock::Micros;

impl Entity {
    /// The entity that this one is a clone of.
    pub fn clone_origin(&self) -> Option<Uuid> {
        match self.get(prop::CLONE_ORIGIN_ID) {
            Some(Value::Id(id)) if !id.is_nil() => Some(*id),
            _ => None,
        }
    }

    /// Whether one more clone may be made, given every entity of the world.
    pub fn has_clones_left<'a>(&self, entities: impl Iterator<Item = &'a Entity>) -> bool {
        let limit = self.number(prop::CLONE_LIMIT) as usize;
        let clones = entities.filter(|other| other.clone_origin() == Some(self.id));
        self.flag(prop::CLONEABLE) && (limit == 0 || clones.count() < limit)
    }

    /// A clone has no parent, so the caller places one whose original has.
    pub fn make_clone(&self, id: Uuid, now: Micros) -> Self {
        let name = format!("{}-clone-{}", self.text(prop::NAME), braced(self.id));
        let mut clone = self.clone().with([
            (prop::NAME, Value::Text(name.into())),
            (prop::CLONE_ORIGIN_ID, Value::Id(self.id)),
            (prop::CLONEABLE, Value::Bool(false)),
            (prop::LOCKED, Value::Bool(false)),
            (prop::PARENT_ID, Value::Id(Uuid::nil())),
            (prop::DYNAMIC, Value::Bool(self.flag(prop::CLONE_DYNAMIC))),
            (
                prop::LIFETIME,
                Value::numbers(&[self.number(prop::CLONE_LIFETIME)]),
            ),
            (prop::CREATED, Value::Integer(now)),
            (
                prop::SIMULATION_OWNER,
                Value::simulation_owner(Uuid::nil(), 0),
            ),
        ]);
        (clone.id, clone.last_edited) = (id, now);
        clone
    }
}
