//! The changes that one consumer of the world has yet to take.

use std::collections::BTreeMap;

use uuid::Uuid;

use super::World;
use crate::entity::Aspects;

/// An entity, and what is different about it.
pub type EntityChange = (Uuid, Aspects);

/// Holds each entity once, with only the aspects that its consumer uses.
pub struct ChangeQueue {
    interest: Aspects,
    waiting: BTreeMap<Uuid, Aspects>,
    /// Entities are taken in a circle from this ID, so that busy ones cannot starve the rest.
    next: Uuid,
    has_given_all: bool,
}

impl ChangeQueue {
    /// The queue starts with every entity that the world holds. Coming and going interest every consumer.
    pub fn new(world: &World, interest: Aspects) -> Self {
        let interest = interest | Aspects::EXISTENCE;
        Self {
            interest,
            waiting: world.iter().map(|entity| (entity.id, interest)).collect(),
            next: Uuid::nil(),
            has_given_all: false,
        }
    }

    pub fn push(&mut self, id: Uuid, aspects: Aspects) {
        if aspects.intersects(self.interest) {
            *self.waiting.entry(id).or_default() |= aspects & self.interest;
        }
    }

    pub fn extend(&mut self, changes: &[EntityChange]) {
        for (id, aspects) in changes {
            self.push(*id, *aspects);
        }
    }

    pub fn take(&mut self, most: usize) -> Vec<EntityChange> {
        let mut taken =
            Vec::from_iter(self.waiting.extract_if(self.next.., |_, _| true).take(most));
        self.has_given_all |= taken.len() < most;
        while taken.len() < most
            && let Some(change) = self.waiting.pop_first()
        {
            taken.push(change);
        }
        self.next = taken.last().map_or(Uuid::nil(), |(last, _)| {
            Uuid::from_u128(last.as_u128().saturating_add(1))
        });
        taken
    }

    pub fn is_empty(&self) -> bool {
        self.waiting.is_empty()
    }

    /// Whether every entity that the queue started with has been taken.
    pub fn has_given_all(&self) -> bool {
        self.has_given_all
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::id;

    #[test]
    fn a_consumer_gets_each_entity_once_with_only_its_own_aspects() {
        let mut queue = ChangeQueue::new(&World::default(), Aspects::POSE | Aspects::COLLIDER);
        queue.extend(&[
            (id(1), Aspects::MATERIAL),
            (id(2), Aspects::POSE | Aspects::DATA),
            (id(2), Aspects::COLLIDER),
        ]);
        assert_eq!(queue.take(9), [(id(2), Aspects::POSE | Aspects::COLLIDER)]);
    }

    #[test]
    fn a_busy_entity_does_not_starve_the_others() {
        let mut queue = ChangeQueue::new(&World::default(), Aspects::POSE);
        queue.extend(&[1, 2, 3].map(|number| (id(number), Aspects::POSE)));
        let taken = [(); 4].map(|()| {
            queue.push(id(1), Aspects::POSE);
            queue.take(1)[0].0.as_u128()
        });
        assert_eq!(taken, [1, 2, 3, 1]);
    }
}
