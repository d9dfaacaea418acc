//! Which entities get a node of their own. Each node and each moved part costs the compositor file
//! descriptors and time on every frame, so they go to what looks largest.

use std::collections::BTreeMap;

use uuid::Uuid;

use super::sprites::MAX_EFFECTS;
use crate::base::clock::{MILLISECOND, Micros, SECOND};

/// What holds a node counts as this much larger, since each change costs a file and a load.
const HYSTERESIS: f32 = 1.5;
/// Ranking rests for this long for each request that it had to rank.
const REST_PER_REQUEST: Micros = MILLISECOND;
const LONGEST_REST: Micros = 3 * SECOND;

#[derive(Clone, Copy, Default, PartialEq)]
pub struct NodeRequest {
    /// The entity moves, turns to the visitor or pulses as a whole, so a node is of use even without its parts.
    pub is_whole_animated: bool,
    pub parts: Option<PartRequest>,
}

#[derive(Clone, Copy, PartialEq)]
pub enum PartRequest {
    ModelBones(usize),
    AvatarBones(usize),
    Sprites,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Grant {
    Merged,
    Node,
    NodeAndParts,
}

pub struct NodeBudget {
    limits: Capacity,
    left: Capacity,
    entries: BTreeMap<Uuid, Entry>,
    /// How many entries have less than they asked for.
    unmet: usize,
    /// When the ranking may first have become wrong.
    stale_since: Option<Micros>,
    next_ranking: Micros,
}

#[derive(Clone, Copy)]
struct Capacity {
    nodes: usize,
    model_bones: usize,
    avatar_bones: usize,
    emitters: usize,
}

struct Entry {
    request: NodeRequest,
    grant: Grant,
    /// A ranking of the loaded world gave the entity this grant. Before that it is only first come, first served.
    is_earned: bool,
}

impl Entry {
    fn is_unmet(&self) -> bool {
        self.grant == Grant::Merged
            || self.request.parts.is_some() && self.grant != Grant::NodeAndParts
    }
}

impl Capacity {
    /// What is left of the kind that is asked for, and how many are.
    fn parts(&mut self, parts: PartRequest) -> (&mut usize, usize) {
        match parts {
            PartRequest::ModelBones(count) => (&mut self.model_bones, count),
            PartRequest::AvatarBones(count) => (&mut self.avatar_bones, count),
            PartRequest::Sprites => (&mut self.emitters, 1),
        }
    }

    fn take(&mut self, request: NodeRequest) -> Grant {
        if self.nodes == 0 {
            return Grant::Merged;
        }
        let grant = match request.parts.map(|parts| self.parts(parts)) {
            Some((left, count)) if count <= *left => {
                *left -= count;
                Grant::NodeAndParts
            }
            // A particle effect is nothing but its sprites.
            _ if !request.is_whole_animated || request.parts == Some(PartRequest::Sprites) => {
                return Grant::Merged;
            }
            _ => Grant::Node,
        };
        self.nodes -= 1;
        grant
    }

    fn give_back(&mut self, entry: &Entry) {
        if entry.grant != Grant::Merged {
            self.nodes += 1;
        }
        if let (Grant::NodeAndParts, Some(parts)) = (entry.grant, entry.request.parts) {
            let (left, count) = self.parts(parts);
            *left += count;
        }
    }
}

impl NodeBudget {
    /// Models and avatars may each have as many bones as there are nodes. Effects may take half of the nodes.
    pub fn new(nodes: usize) -> Self {
        let limits = Capacity {
            nodes,
            model_bones: nodes,
            avatar_bones: nodes,
            emitters: (nodes / 2).clamp(1, MAX_EFFECTS),
        };
        Self {
            limits,
            left: limits,
            entries: BTreeMap::new(),
            unmet: 0,
            stale_since: None,
            next_ranking: 0,
        }
    }

    /// Replaces an entity's request. It gets what is spare at once, and its due at the next ranking.
    pub fn request(&mut self, id: Uuid, request: NodeRequest, now: Micros) -> Grant {
        match self.entries.get(&id) {
            Some(entry) if entry.request == request => return entry.grant,
            None if request == NodeRequest::default() => return Grant::Merged,
            _ => {}
        }
        let mut is_earned = false;
        if let Some(old) = self.entries.remove(&id) {
            self.left.give_back(&old);
            self.unmet -= usize::from(old.is_unmet());
            is_earned = old.is_earned;
        }
        let grant = self.left.take(request);
        if request != NodeRequest::default() {
            let entry = Entry {
                request,
                grant,
                is_earned,
            };
            self.unmet += usize::from(entry.is_unmet());
            self.entries.insert(id, entry);
        }
        self.invalidate(now);
        grant
    }

    pub fn withdraw(&mut self, id: Uuid, now: Micros) {
        self.request(id, NodeRequest::default(), now);
    }

    pub fn grant(&self, id: Uuid) -> Grant {
        self.entries
            .get(&id)
            .map_or(Grant::Merged, |entry| entry.grant)
    }

    /// The parts that an entity has asked for and not been given.
    pub fn denied_parts(&self, id: Uuid) -> Option<PartRequest> {
        self.entries
            .get(&id)
            .filter(|entry| entry.is_unmet())?
            .request
            .parts
    }

    /// Says that how large things look may have changed.
    pub fn invalidate(&mut self, now: Micros) {
        if self.unmet > 0 {
            self.stale_since.get_or_insert(now);
        }
    }

    pub fn stale_since(&self) -> Option<Micros> {
        self.stale_since
    }

    /// Hands everything out again if that is due. Gives the entities whose grants have changed.
    pub fn rank(
        &mut self,
        apparent_size: impl Fn(Uuid) -> f32,
        is_loading: bool,
        now: Micros,
    ) -> Vec<Uuid> {
        if now < self.next_ranking || self.stale_since.take().is_none() {
            return Vec::new();
        }
        self.next_ranking =
            now + (REST_PER_REQUEST * self.entries.len() as Micros).min(LONGEST_REST);
        let mut ranked = Vec::from_iter(self.entries.iter_mut().map(|(id, entry)| {
            let holds = entry.is_earned && entry.grant != Grant::Merged;
            (
                apparent_size(*id) * if holds { HYSTERESIS } else { 1.0 },
                *id,
                entry,
            )
        }));
        ranked.sort_by(|a, b| b.0.total_cmp(&a.0));
        self.left = self.limits;
        self.unmet = 0;
        let mut changed = Vec::new();
        for (_, id, entry) in ranked {
            let grant = self.left.take(entry.request);
            if std::mem::replace(&mut entry.grant, grant) != grant {
                changed.push(id);
            }
            entry.is_earned = !is_loading;
            self.unmet += usize::from(entry.is_unmet());
        }
        if !changed.is_empty() {
            tracing::debug!(
                changed = changed.len(),
                unmet = self.unmet,
                "handed out the nodes again"
            );
        }
        changed
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::id;

    const WHOLE: NodeRequest = NodeRequest {
        is_whole_animated: true,
        parts: None,
    };

    fn by_number(id: Uuid) -> f32 {
        id.as_u128() as f32
    }

    #[test]
    fn what_looks_largest_gets_a_node_whoever_came_first_and_whatever_it_is_for() {
        let mut budget = NodeBudget::new(2);
        let sprites = NodeRequest {
            is_whole_animated: false,
            parts: Some(PartRequest::Sprites),
        };
        let first = [(10, WHOLE), (11, WHOLE), (12, sprites), (13, WHOLE)]
            .map(|(number, request)| budget.request(id(number), request, 5));
        assert_eq!(
            first,
            [Grant::Node, Grant::Node, Grant::Merged, Grant::Merged]
        );
        assert_eq!(budget.stale_since(), Some(5));

        assert_eq!(budget.rank(by_number, false, 6).len(), 4);
        assert_eq!(
            [10, 11, 12, 13].map(|number| budget.grant(id(number))),
            [
                Grant::Merged,
                Grant::Merged,
                Grant::NodeAndParts,
                Grant::Node
            ]
        );
        assert!(
            budget
                .rank(|_| panic!("nothing has changed"), false, SECOND)
                .is_empty()
        );
    }

    #[test]
    fn a_holder_yields_only_to_something_clearly_larger_or_when_it_withdraws() {
        let mut budget = NodeBudget::new(1);
        for (number, holder) in [(10, 10), (9, 10), (14, 10), (16, 16)] {
            budget.request(id(number), WHOLE, 0);
            budget.rank(by_number, false, budget.next_ranking);
            assert_eq!(budget.grant(id(holder)), Grant::Node, "after {number}");
        }
        budget.withdraw(id(16), 0);
        assert_eq!(budget.rank(by_number, false, SECOND), [id(14)]);
    }

    #[test]
    fn a_mover_whose_bones_do_not_fit_still_gets_a_node() {
        let mut budget = NodeBudget::new(32);
        let walker = NodeRequest {
            parts: Some(PartRequest::AvatarBones(22)),
            ..WHOLE
        };
        assert_eq!(
            [1, 2].map(|number| budget.request(id(number), walker, 0)),
            [Grant::NodeAndParts, Grant::Node]
        );
    }
}
