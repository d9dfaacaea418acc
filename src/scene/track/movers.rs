//! Which entities are moving or keep changing, and so should not be merged.

use std::collections::{BTreeSet, HashMap};

use uuid::Uuid;

use crate::{
    base::clock::{Micros, SECOND},
    world::World,
};

/// An entity that has not changed for this long is merged again.
pub const SETTLE_TIME: Micros = 5 * SECOND;
/// Movers that have no node are brought up to date this often.
const CATCH_UP_INTERVAL: Micros = 3 * SECOND;

#[derive(Default)]
pub struct Movers {
    recent: HashMap<Uuid, Activity>,
    next_settling: Micros,
    /// Movers with no node that are not drawn where they are.
    behind: BTreeSet<Uuid>,
    next_catch_up: Micros,
    /// Counts as a mover, though it is still.
    pub pinned: Option<Uuid>,
}

struct Activity {
    changed_at: Micros,
    is_mover: bool,
}

impl Movers {
    pub fn contains(&self, id: Uuid) -> bool {
        self.pinned == Some(id)
            || self
                .recent
                .get(&id)
                .is_some_and(|activity| activity.is_mover)
    }

    /// True if the move has made the entity a mover.
    pub fn note_move(&mut self, id: Uuid, now: Micros) -> bool {
        let before = self.recent.insert(
            id,
            Activity {
                changed_at: now,
                is_mover: true,
            },
        );
        before.is_none_or(|before| !before.is_mover)
    }

    /// One edit is baked in place. A second soon after makes it a mover.
    pub fn note_edit(&mut self, id: Uuid, now: Micros) {
        let is_mover = self
            .recent
            .get(&id)
            .is_some_and(|before| before.is_mover || now < before.changed_at + SETTLE_TIME);
        self.recent.insert(
            id,
            Activity {
                changed_at: now,
                is_mover,
            },
        );
    }

    pub fn forget(&mut self, id: Uuid) {
        self.recent.remove(&id);
        self.behind.remove(&id);
    }

    /// The movers that have just come to rest.
    pub fn take_settled(&mut self, world: &World, now: Micros) -> Vec<Uuid> {
        if now < self.next_settling {
            return Vec::new();
        }
        self.next_settling = now + SETTLE_TIME / 10;
        let quiet = self.recent.extract_if(|id, activity| {
            now >= activity.changed_at + SETTLE_TIME && !world.is_moving(*id)
        });
        quiet
            .filter(|(_, activity)| activity.is_mover)
            .map(|(id, _)| id)
            .collect()
    }

    pub fn note_behind(&mut self, id: Uuid) {
        self.behind.insert(id);
    }

    /// The movers with no node that are due, and that are `worth_baking` where they are now.
    pub fn take_behind(&mut self, worth_baking: impl Fn(Uuid) -> bool, now: Micros) -> Vec<Uuid> {
        if self.behind.is_empty() || now < self.next_catch_up {
            return Vec::new();
        }
        self.next_catch_up = now + CATCH_UP_INTERVAL;
        self.behind.extract_if(.., |id| worth_baking(*id)).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::id;

    #[test]
    fn a_move_or_a_second_edit_makes_a_mover_until_it_has_rested() {
        let mut movers = Movers::default();
        let world = World::default();
        assert!(movers.note_move(id(1), 0));
        assert!(!movers.note_move(id(1), SECOND));
        movers.note_edit(id(2), 0);
        movers.note_edit(id(3), 0);
        movers.note_edit(id(3), 2 * SECOND);
        assert_eq!(
            [1, 2, 3].map(|number| movers.contains(id(number))),
            [true, false, true]
        );
        let settled = [5, 6, 7].map(|seconds| movers.take_settled(&world, seconds * SECOND));
        assert_eq!(settled, [vec![], vec![id(1)], vec![id(3)]]);
    }
}
