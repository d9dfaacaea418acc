//! Keeps a crowded world within what a compositor can draw, by giving less to what looks small.

use std::collections::{HashMap, hash_map::Entry};

use crate::{
    base::{clock::Micros, file::CachedFile},
    model::update::{Drawable, NodeKey},
    scene::bake::detail::LodBias,
};

const TRIANGLE_BUDGET: u64 = 4_000_000;
/// A compositor keeps four bytes for each pixel, so this is 1 GB.
const PIXEL_BUDGET: u64 = 250_000_000;
/// A world with this many entities is thinned from the start, before its triangles can be counted.
const CROWD: usize = 10_000;
const MAX_STEPS: u8 = 8;

/// What the baked nodes come to, and the bias that keeps that within the budgets.
#[derive(Default)]
pub struct DetailBudget {
    nodes: HashMap<NodeKey, (usize, Vec<(CachedFile, u64)>)>,
    /// How many nodes use each texture.
    users: HashMap<String, usize>,
    triangles: Load,
    pixels: Load,
    changed_at: Micros,
}

/// One kind of cost, and by how many steps it is being reduced.
#[derive(Default)]
struct Load {
    total: u64,
    steps: u8,
    /// The most that the total has been with these steps in effect, since it was last over budget.
    peak: Option<u64>,
}

impl Load {
    fn is_over(&self, budget: u64) -> bool {
        self.total > budget && self.steps < MAX_STEPS
    }

    /// A step back may quadruple the total, and the last one may do more. So it also waits for the world to
    /// have shrunk since it was over budget, or detail would come and go for ever.
    fn has_room(&self, budget: u64, least_steps: u8) -> bool {
        self.steps > least_steps
            && self.total <= budget / 4
            && self.peak.is_none_or(|peak| self.total <= peak / 4 * 3)
    }

    fn review(&mut self, budget: u64, least_steps: u8, has_taken_effect: bool) {
        if self.is_over(budget) && (self.steps == 0 || has_taken_effect) {
            self.steps += 1;
            self.peak = Some(0);
        } else if has_taken_effect {
            self.peak = self.peak.map(|peak| peak.max(self.total));
            if self.has_room(budget, least_steps) {
                self.steps -= 1;
            }
        }
        self.steps = self.steps.max(least_steps);
    }
}

impl DetailBudget {
    pub fn bias(&self) -> LodBias {
        LodBias {
            triangles: self.triangles.steps,
            pixels: self.pixels.steps,
        }
    }

    pub fn note(&mut self, node: NodeKey, drawable: Option<&Drawable>) {
        let (triangles, textures) = self.nodes.remove(&node).unwrap_or_default();
        self.triangles.total -= triangles as u64;
        for (file, pixels) in textures {
            if let Entry::Occupied(mut users) = self.users.entry(file.name().into()) {
                *users.get_mut() -= 1;
                if *users.get() == 0 {
                    users.remove();
                    self.pixels.total -= pixels;
                }
            }
        }
        let Some(Drawable {
            triangles,
            textures,
            ..
        }) = drawable
        else {
            return;
        };
        self.triangles.total += *triangles as u64;
        for (file, pixels) in textures {
            let users = self.users.entry(file.name().into()).or_default();
            if *users == 0 {
                self.pixels.total += pixels;
            }
            *users += 1;
        }
        self.nodes.insert(node, (*triangles, textures.clone()));
    }

    /// True if the bias has changed. The totals count only once the last change has been baked everywhere,
    /// which the time of the oldest change that is not on show tells.
    pub fn review(
        &mut self,
        entities: usize,
        backlog_since: impl FnOnce() -> Option<Micros>,
        now: Micros,
    ) -> bool {
        let before = self.bias();
        let has_taken_effect = before != LodBias::default()
            && backlog_since().is_none_or(|since| since > self.changed_at);
        // A world near the line does not cross it back and forth.
        let crowd = if before.triangles > 0 {
            CROWD * 9 / 10
        } else {
            CROWD
        };
        self.triangles
            .review(TRIANGLE_BUDGET, (entities > crowd).into(), has_taken_effect);
        self.pixels.review(PIXEL_BUDGET, 0, has_taken_effect);
        let LodBias { triangles, pixels } = self.bias();
        if self.bias() != before {
            self.changed_at = now;
            tracing::info!(
                "detail is now reduced by {triangles} steps for meshes and {pixels} for textures"
            );
        }
        self.bias() != before
    }
}

#[cfg(test)]
mod tests {
    use glam::Vec3;

    use super::*;
    use crate::base::pose::Pose;

    fn drawable(triangles: usize, texture: Option<&str>) -> Drawable {
        let file = |name: &str| CachedFile::new(name, name.into(), ());
        Drawable {
            file: file("model"),
            textures: Vec::from_iter(texture.map(|name| (file(name), 200_000_000))),
            triangles,
            parts: Vec::new(),
            pose: Pose::default(),
            scale: Vec3::ONE,
            radius: 1.0,
            filter: None,
        }
    }

    #[test]
    fn textures_count_once_and_shrink_while_they_are_over_budget() {
        let mut budget = DetailBudget::default();
        for region in 0..2 {
            budget.note(NodeKey::Region(region), Some(&drawable(1, Some("shared"))));
        }
        assert!(!budget.review(2, || None, 1));

        budget.note(NodeKey::Region(1), Some(&drawable(1, Some("other"))));
        let sides = [Some(0), Some(0), None].map(|backlog| {
            budget.review(2, || backlog, 1);
            budget.bias().detail(0.125).texture_side
        });
        assert_eq!(sides, [Some(512), Some(512), Some(256)]);
    }

    #[test]
    fn detail_returns_when_the_world_shrinks_and_not_because_it_was_reduced() {
        let mut budget = DetailBudget::default();
        let steps = [
            9_000_000, 5_000_000, 600_000, 600_000, 600_000, 50_000, 200_000, 900_000,
        ]
        .map(|triangles| {
            budget.note(NodeKey::Region(0), Some(&drawable(triangles, None)));
            budget.review(1, || None, 1);
            budget.bias().triangles
        });
        assert_eq!(steps, [1, 2, 2, 2, 2, 1, 0, 0]);
    }

    #[test]
    fn detail_returns_when_a_crowd_of_entities_has_gone() {
        let mut budget = DetailBudget::default();
        let steps = [10_000, 10_001, 9_999, 100].map(|entities| {
            budget.review(entities, || None, 1);
            budget.bias().triangles
        });
        assert_eq!(steps, [0, 1, 1, 0]);
    }
}
