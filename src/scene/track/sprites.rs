//! Shares the sprites that a compositor can move among the particle effects, by how large those look.

use std::collections::BTreeMap;

use uuid::Uuid;

use crate::base::clock::{Micros, SECOND};

/// Each costs two calls a frame, and file descriptors as a node does.
const SPRITES: [usize; 2] = [96, 128];
const SPRITES_PER_NODE: usize = 3;
const FEWEST: usize = 2;
/// These leave enough for one effect to have all of its sprites.
pub const MAX_EFFECTS: usize = 48;
/// An effect counts as this much larger for the sprites that it has, since each change costs a file and a load.
const HYSTERESIS: f32 = 1.5;
const REST: Micros = 2 * SECOND;

#[derive(Default)]
pub struct SpriteBudget {
    total: usize,
    shares: BTreeMap<Uuid, Share>,
    /// An effect has come, gone or changed.
    has_new_requests: bool,
    /// How large the effects look may have changed.
    is_stale: bool,
    next_sharing: Micros,
}

struct Share {
    wanted: usize,
    given: usize,
}

impl SpriteBudget {
    pub fn new(nodes: usize) -> Self {
        Self {
            total: (SPRITES_PER_NODE * nodes).clamp(SPRITES[0], SPRITES[1]),
            ..Self::default()
        }
    }

    /// Gives what the effect has until the next sharing.
    pub fn request(&mut self, id: Uuid, wanted: usize) -> usize {
        let share = self.shares.entry(id).or_insert(Share {
            wanted: 0,
            given: FEWEST,
        });
        self.has_new_requests |= std::mem::replace(&mut share.wanted, wanted) != wanted;
        share.given = share.given.min(wanted);
        share.given
    }

    pub fn withdraw(&mut self, id: Uuid) {
        self.has_new_requests |= self.shares.remove(&id).is_some();
    }

    pub fn invalidate(&mut self) {
        self.is_stale = true;
    }

    /// Shares everything out again if that is due. Gives the effects whose shares have changed.
    pub fn share(&mut self, apparent_size: impl Fn(Uuid) -> f32, now: Micros) -> Vec<Uuid> {
        if !(self.has_new_requests || self.is_stale && now >= self.next_sharing) {
            return Vec::new();
        }
        (self.has_new_requests, self.is_stale, self.next_sharing) = (false, false, now + REST);
        let mut counts = BTreeMap::new();
        // Each doubling of a share, with how much it is worth.
        let mut steps = Vec::new();
        for (id, share) in &self.shares {
            let size = apparent_size(*id);
            let mut count = share.wanted.min(FEWEST);
            counts.insert(*id, count);
            while count < share.wanted {
                let next = (2 * count).min(share.wanted);
                let bonus = if next <= share.given { HYSTERESIS } else { 1.0 };
                steps.push((size * bonus / count as f32, *id, count, next));
                count = next;
            }
        }
        steps.sort_by(|a, b| b.0.total_cmp(&a.0));
        let mut left = self.total.saturating_sub(counts.values().sum());
        for (_, id, count, next) in steps {
            if counts[&id] == count && next - count <= left {
                left -= next - count;
                counts.insert(id, next);
            }
        }
        let changed = self.shares.iter_mut().filter_map(|(id, share)| {
            (std::mem::replace(&mut share.given, counts[id]) != counts[id]).then_some(*id)
        });
        changed.collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::id;

    fn given(budget: &mut SpriteBudget, effects: u128) -> Vec<usize> {
        (1..=effects)
            .map(|number| budget.request(id(number), 30))
            .collect()
    }

    #[test]
    fn a_few_effects_get_all_that_they_want_and_many_share_by_size() {
        let by_distance = |id: Uuid| (id.as_u128() as f32).recip();
        let mut budget = SpriteBudget::new(512);
        given(&mut budget, 4);
        budget.share(by_distance, 0);
        assert_eq!(given(&mut budget, 4), [30; 4]);

        given(&mut budget, 31);
        budget.share(by_distance, 1);
        let shares = given(&mut budget, 31);
        assert!(shares.is_sorted_by(|a, b| a >= b), "{shares:?}");
        assert_eq!(
            (shares[0], shares[30], shares.iter().sum()),
            (30, FEWEST, SPRITES[1])
        );
    }

    #[test]
    fn the_fewest_nodes_come_with_fewer_sprites() {
        let mut budget = SpriteBudget::new(32);
        given(&mut budget, 16);
        budget.share(|_| 1.0, 0);
        assert_eq!(given(&mut budget, 16).iter().sum::<usize>(), 96);
    }

    #[test]
    fn shares_follow_the_visitor_after_a_rest_but_not_a_small_step() {
        let from = |place: f32| move |id: Uuid| (1.0 + (id.as_u128() as f32 - place).abs()).recip();
        let mut budget = SpriteBudget::new(512);
        given(&mut budget, 20);
        budget.share(from(1.0), 0);
        for (place, now, changes) in [
            (1.1, REST, false),
            (20.0, REST + 1, false),
            (20.0, 2 * REST, true),
        ] {
            budget.invalidate();
            assert_eq!(
                !budget.share(from(place), now).is_empty(),
                changes,
                "{place}"
            );
        }
        assert_eq!(given(&mut budget, 20)[19], 30);
    }
}
