//! How two states of an entity differ in what a builder chooses.

use std::collections::BTreeSet;

use uuid::Uuid;

use super::{Change, Edit, Entity, Kind, Prop, Value, prop, schema};

/// What servers and physics keep for themselves.
const BOOKKEEPING: [Prop; 5] = [
    prop::SIMULATION_OWNER,
    prop::CREATED,
    prop::LAST_EDITED_BY,
    prop::QUERY_AACUBE,
    prop::ACTION_DATA,
];
/// The two shapes that are types of their own.
const SHAPE_KINDS: [(&str, Kind); 2] = [("Cube", Kind::Box), ("Sphere", Kind::Sphere)];

impl Prop {
    pub fn is_authored(self) -> bool {
        !BOOKKEEPING.contains(&self)
    }
}

impl Entity {
    /// As `get`, but a Box and a Sphere have their own shapes, whatever the property holds.
    pub fn effective(&self, prop: Prop) -> Option<Value> {
        let own_shape = || {
            let (name, _) = SHAPE_KINDS.iter().find(|(_, kind)| *kind == self.kind)?;
            schema::property(self.kind, prop)?.choice_named(name)
        };
        let shape = (prop == prop::SHAPE).then(own_shape).flatten();
        shape
            .map(Value::Integer)
            .or_else(|| self.get(prop).cloned())
    }

    /// As in Overte, a new shape brings its type.
    pub(super) fn kind_after(&self, values: &[(Prop, Value)]) -> Kind {
        let kind_of = |(prop, value): &(Prop, Value)| match (*prop, value) {
            (prop::SHAPE, Value::Integer(index)) => {
                let name = schema::property(self.kind, *prop)?
                    .choices
                    .get(*index as usize)?;
                let own = SHAPE_KINDS.iter().find(|(shape, _)| shape == name);
                Some(own.map_or(Kind::Shape, |(_, kind)| *kind))
            }
            _ => None,
        };
        values.iter().rev().find_map(kind_of).unwrap_or(self.kind)
    }

    /// This entity's authored values that `other` does not share.
    pub fn differences_from(&self, other: &Self) -> Vec<(Prop, Value)> {
        let held = self.values().iter().chain(other.values());
        let mut props = BTreeSet::from_iter(held.map(|(prop, _)| *prop));
        props.extend((self.kind != other.kind).then_some(prop::SHAPE));
        let gains_a_size = other.natural_size && !self.natural_size;
        props.extend(gains_a_size.then_some(prop::DIMENSIONS));
        let differs = |(prop, value): &(Prop, Value)| {
            other.effective(*prop).as_ref() != Some(value)
                || *prop == prop::DIMENSIONS && gains_a_size
        };
        let authored = props.into_iter().filter(|prop| prop.is_authored());
        authored
            .filter_map(|prop| Some((prop, self.effective(prop)?)))
            .filter(differs)
            .collect()
    }

    /// The IDs in its properties: its parent, the zones that it is drawn in, and the like.
    pub fn named_ids(&self) -> impl Iterator<Item = Uuid> {
        let authored = self.values().iter().filter(|(prop, _)| prop.is_authored());
        authored
            .flat_map(|(_, value)| match value {
                Value::Id(id) => std::slice::from_ref(id),
                Value::Ids(ids) => ids,
                _ => &[],
            })
            .copied()
    }
}

impl Change {
    /// What makes the one state into the other. Nothing if they are alike.
    pub fn between(before: Option<&Entity>, after: Option<&Entity>) -> Option<Self> {
        let (before, after) = match (before, after) {
            (before, None) => return before.map(|gone| Self::Erase(gone.id)),
            (None, Some(after)) => return Some(Self::Add(after.clone())),
            (Some(before), Some(after)) => (before, after),
        };
        let values = after.differences_from(before);
        if before.kind_after(&values) != after.kind || after.natural_size && !before.natural_size {
            return Some(Self::Add(after.clone()));
        }
        (!values.is_empty()).then(|| Self::Edit(before.edit(values, after.last_edited)))
    }

    /// The state that this leads to. An edit of nothing gives nothing.
    pub fn applied_to(self, before: Option<&Entity>) -> Option<Entity> {
        match self {
            Self::Add(entity) => Some(entity),
            Self::Erase(_) => None,
            Self::Edit(edit) => {
                let mut entity = before?.clone();
                // The edit may have been made from a state of another type.
                let kind = entity.kind_after(&edit.values);
                entity.apply(Edit { kind, ..edit });
                Some(entity)
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::testing::entity;

    #[test]
    fn the_change_between_two_states_leads_from_one_to_the_other() {
        let states = [
            json!({"type": "Box", "color": [1, 2, 3]}),
            json!({"type": "Sphere", "name": "ball"}),
            json!({"type": "Shape", "shape": "Cone"}),
            json!({"type": "Model"}),
            json!({"type": "Model", "dimensions": [0.1, 0.1, 0.1]}),
        ]
        .map(|json| entity(1, json));
        for before in &states {
            for after in &states {
                let change = Change::between(Some(before), Some(after));
                assert_eq!(change.is_none(), before == after);
                let reached = change
                    .map_or(Some(before.clone()), |change| {
                        change.applied_to(Some(before))
                    })
                    .unwrap();
                assert_eq!(
                    (reached.kind, reached.natural_size),
                    (after.kind, after.natural_size)
                );
                assert_eq!(reached.differences_from(after), []);
            }
        }
        let owned = states[0].clone().with([(prop::CREATED, Value::Integer(5))]);
        assert_eq!(Change::between(Some(&states[0]), Some(&owned)), None);
    }
}
