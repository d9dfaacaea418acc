//! Keeps a crowded world within what a compositor can draw, by giving less to what looks small.

use std::collections::{HashMap, HashSet};

use serde::{Deserialize, Serialize};

use crate::{
    model::update::{Drawable, NodeKey},
    scene::bake::detail::{Demand, LodBias, STEPS},
};

const TRIANGLE_BUDGET: u64 = 4_000_000;
/// A compositor keeps four bytes for each pixel, so this is 1 GB.
const PIXEL_BUDGET: u64 = 250_000_000;
/// Detail returns only if it leaves this many tenths of a budget free, or it would come and go.
const SPARE_TENTHS: u64 = 1;
/// A world with this many entities is thinned from the start, before its triangles can be counted, and by one more
/// step for four times as many.
const CROWD: usize = 10_000;

/// What the baked nodes would come to at each bias, the bias that is within the budgets, and what has been sent.
#[derive(Default)]
pub struct DetailBudget {
    plan: DetailPlan,
    demands: HashMap<NodeKey, (Demand, LodBias)>,
    /// The triangles and textures of each file that the compositor has been given.
    sent: HashMap<NodeKey, Cost>,
    /// For each file: the triangles that light has added to it.
    surplus: HashMap<NodeKey, (u64, LodBias)>,
    needs_review: bool,
    had_loaded: bool,
    /// The least bias for meshes, going by the number of entities.
    crowd_steps: u8,
}

/// What the next visit starts from.
#[derive(Clone, Copy, Default, Serialize, Deserialize)]
pub struct DetailPlan {
    bias: LodBias,
    /// For each step: the triangles that light added when it was last in effect, and to how many.
    surplus: [(u64, u64); STEPS],
}

#[derive(Clone, Default)]
struct Cost {
    triangles: u64,
    textures: Vec<(String, u64)>,
}

/// The triangles, and the pixels with each texture counted once.
fn total<'a>(costs: impl Iterator<Item = &'a Cost> + Clone) -> [u64; 2] {
    let textures = HashSet::<_>::from_iter(costs.clone().flat_map(|cost| &cost.textures));
    [
        costs.map(|cost| cost.triangles).sum(),
        textures.iter().map(|(_, pixels)| pixels).sum(),
    ]
}

/// The least bias from `least` on that fits. It is lowered only when that is allowed and leaves room.
fn fitting(
    now: u8,
    least: u8,
    may_lower: bool,
    budget: u64,
    total_at: impl Fn(usize) -> u64,
) -> u8 {
    let first = if may_lower { least } else { now.max(least) };
    let fits = |step: &u8| {
        total_at((*step).into())
            <= budget
                - if *step < now {
                    budget / 10 * SPARE_TENTHS
                } else {
                    0
                }
    };
    (first..STEPS as u8).find(fits).unwrap_or(STEPS as u8 - 1)
}

impl DetailBudget {
    pub fn new(plan: DetailPlan) -> Self {
        Self {
            plan,
            ..Self::default()
        }
    }

    pub fn plan(&self) -> DetailPlan {
        self.plan
    }

    pub fn bias(&self) -> LodBias {
        self.plan.bias
    }

    /// Takes what a bake has found out, whether or not its files are sent. `drawn` is their triangles, if all are new.
    pub fn note_bake(&mut self, node: NodeKey, demand: Demand, bias: LodBias, drawn: Option<u64>) {
        self.needs_review = true;
        if demand.triangles[0] == 0 {
            self.demands.remove(&node);
            self.surplus.remove(&node);
            return;
        }
        if let Some(drawn) = drawn {
            self.surplus.insert(
                node,
                (
                    drawn.saturating_sub(demand.triangles[usize::from(bias.triangles)]),
                    bias,
                ),
            );
        }
        self.demands.insert(node, (demand, bias));
    }

    /// False if a swap would take the compositor over a budget while some of the world is still to be reduced.
    pub fn admit<'a>(
        &mut self,
        swap: impl Iterator<Item = (NodeKey, Option<&'a Drawable>)>,
    ) -> bool {
        let cost = |drawable: &Drawable| Cost {
            triangles: drawable.triangles as u64,
            textures: drawable
                .textures
                .iter()
                .map(|(file, pixels)| (file.name().into(), *pixels))
                .collect(),
        };
        let new = HashMap::<_, _>::from_iter(swap.map(|(key, drawable)| (key, drawable.map(cost))));
        if self
            .demands
            .values()
            .any(|(demand, bias)| *bias != self.plan.bias || demand.has_former_detail)
        {
            let kept = self
                .sent
                .iter()
                .filter(|(key, _)| !new.contains_key(key))
                .map(|(_, cost)| cost);
            let [before, after] = [
                total(self.sent.values()),
                total(kept.chain(new.values().flatten())),
            ];
            if (0..2)
                .any(|kind| after[kind] > before[kind].max([TRIANGLE_BUDGET, PIXEL_BUDGET][kind]))
            {
                return false;
            }
        }
        for (key, cost) in new {
            self.sent.remove(&key);
            self.sent.extend(cost.map(|cost| (key, cost)));
        }
        true
    }

    /// True if the bias has changed. It is lowered only once the whole world has been baked with it.
    pub fn review(&mut self, entities: usize, has_loaded: bool) -> bool {
        // A world near the line does not cross it back and forth.
        let steps = |entities: usize| {
            (entities.saturating_sub(1) / CROWD)
                .checked_ilog(4)
                .map_or(0, |steps| steps as u8 + 1)
        };
        let crowd_steps = self
            .crowd_steps
            .clamp(steps(entities), steps(entities * 10 / 9));
        let has_crowd_changed =
            std::mem::replace(&mut self.crowd_steps, crowd_steps) != crowd_steps;
        let before = self.plan.bias;
        let has_load_ended = !std::mem::replace(&mut self.had_loaded, has_loaded) && has_loaded;
        if !(std::mem::take(&mut self.needs_review) || has_crowd_changed || has_load_ended) {
            return false;
        }
        let may_lower = has_loaded && self.demands.values().all(|(_, bias)| *bias == before);
        let demanded = |step: usize| {
            self.demands
                .values()
                .map(|(demand, _)| demand.triangles[step])
                .sum::<u64>()
        };
        let step = usize::from(before.triangles);
        let measured = self
            .surplus
            .values()
            .filter(|(_, bias)| bias.triangles == before.triangles);
        self.plan.surplus[step] = (measured.map(|(surplus, _)| surplus).sum(), demanded(step));

        let triangles = |step: usize| {
            let (surplus, of) = self.plan.surplus[step];
            demanded(step) + surplus * demanded(step).min(of) / of.max(1)
        };
        let pixels = |step: usize| {
            let textures = self
                .demands
                .values()
                .flat_map(|(demand, _)| &demand.textures);
            let distinct =
                HashSet::<_>::from_iter(textures.map(|(source, pixels)| (*source, pixels[step])));
            distinct.iter().map(|(_, pixels)| pixels).sum()
        };
        let bias = LodBias {
            triangles: fitting(
                before.triangles,
                crowd_steps,
                may_lower,
                TRIANGLE_BUDGET,
                triangles,
            ),
            pixels: fitting(before.pixels, 0, may_lower, PIXEL_BUDGET, pixels),
        };
        self.plan.bias = bias;
        if bias != before {
            let LodBias { triangles, pixels } = bias;
            tracing::info!(
                "detail is now reduced by {triangles} steps for meshes and {pixels} for textures"
            );
        }
        bias != before
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::scene::tests::drawn;

    /// Each step quarters it.
    fn quartered(full: u64) -> [u64; STEPS] {
        std::array::from_fn(|step| full >> (2 * step))
    }

    fn bake(
        budget: &mut DetailBudget,
        region: u32,
        triangles: u64,
        textures: &[u64],
        surplus: u64,
    ) -> bool {
        let bias = budget.bias();
        let demand = Demand {
            triangles: quartered(triangles),
            textures: textures
                .iter()
                .map(|source| (*source, quartered(200_000_000)))
                .collect(),
            has_former_detail: false,
        };
        let triangles = demand.triangles[usize::from(bias.triangles)] + surplus;
        let sizes = demand.textures.iter().map(|(source, pixels)| {
            (
                format!("{source} {bias:?}"),
                pixels[usize::from(bias.pixels)],
            )
        });
        let drawable = drawn(triangles as usize, &Vec::from_iter(sizes)).drawable;
        budget.note_bake(NodeKey::Region(region), demand, bias, Some(triangles));
        budget.review(1, true);
        budget.admit([(NodeKey::Region(region), Some(&drawable))].into_iter())
    }

    #[test]
    fn textures_count_once_and_none_is_sent_until_there_is_room_for_it() {
        let mut budget = DetailBudget::default();
        assert!(bake(&mut budget, 0, 1, &[7], 0) && bake(&mut budget, 1, 1, &[7], 0));
        assert_eq!(budget.bias().pixels, 0);

        assert!(!bake(&mut budget, 1, 1, &[8, 9], 0));
        assert_eq!(budget.bias().pixels, 1);
        assert!(!bake(&mut budget, 1, 1, &[8, 9], 0));
        assert!(bake(&mut budget, 0, 1, &[7], 0) && bake(&mut budget, 1, 1, &[8, 9], 0));
        assert_eq!(total(budget.sent.values())[1], 150_000_000);
    }

    #[test]
    fn detail_returns_as_soon_as_there_is_room_and_not_because_it_was_reduced() {
        let mut budget = DetailBudget::default();
        let steps = [
            20_000_000, 20_000_000, 15_000_000, 14_000_000, 3_900_000, 3_500_000,
        ]
        .map(|triangles| {
            bake(&mut budget, 0, triangles, &[], 0);
            budget.bias().triangles
        });
        assert_eq!(steps, [2, 2, 2, 1, 1, 0]);
    }

    #[test]
    fn what_light_adds_is_remembered_so_that_detail_does_not_come_and_go() {
        let mut budget = DetailBudget::default();
        let steps = [
            (3_000_000, 2_000_000),
            (3_000_000, 9),
            (3_000_000, 9),
            (1_500_000, 9),
        ]
        .map(|(triangles, surplus)| {
            bake(&mut budget, 0, triangles, &[], surplus);
            budget.bias().triangles
        });
        assert_eq!(steps, [1, 1, 1, 0]);
    }

    #[test]
    fn detail_returns_when_a_crowd_of_entities_has_gone() {
        let mut budget = DetailBudget::default();
        let steps = [10_000, 10_001, 40_001, 9_999, 100].map(|entities| {
            budget.review(entities, true);
            budget.bias().triangles
        });
        assert_eq!(steps, [0, 1, 2, 1, 0]);
    }
}
