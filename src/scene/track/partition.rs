//! Divides space into regions that follow the world's density, so that their number stays small
//! however the entities are spread.
//!
//! Cells are halved at fixed planes, so an ordinary world gets the same regions on every visit,
//! whatever order it arrives in, and finds them in the cache. A large one starts from its last visit's.

use glam::DVec3;
use serde::{Deserialize, Serialize};

use crate::model::update::NodeKey;

const FIRST_WEIGHT_LIMIT: usize = 400;
/// The limit rises each time this many regions have been made.
const REGIONS_PER_STEP: usize = 24;
/// Off the origin and off whole numbers, where things tend to stand.
const ROOT_CENTRE: DVec3 = DVec3::splat(0.37);
const ROOT_HALF_SIZE: f64 = (1 << 21) as f64;
const SMALLEST_HALF_SIZE: f64 = 0.5;

/// A k-d tree. A region is named by its cell's index.
pub struct Partition {
    cells: Vec<Cell>,
    history: PartitionHistory,
}

/// All that is needed to make a partition again.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct PartitionHistory {
    /// The cells that were halved, in order.
    halved: Vec<usize>,
    splits: usize,
}

#[derive(Clone, Copy)]
struct Cell {
    centre: DVec3,
    half_size: DVec3,
    /// The cell for lesser coordinates along its longest axis. The other follows it.
    lower: Option<usize>,
}

impl Default for Partition {
    fn default() -> Self {
        Self {
            cells: vec![Cell {
                centre: ROOT_CENTRE,
                half_size: DVec3::splat(ROOT_HALF_SIZE),
                lower: None,
            }],
            history: PartitionHistory::default(),
        }
    }
}

impl Partition {
    pub fn replay(history: &PartitionHistory) -> Self {
        let mut partition = Self::default();
        for index in &history.halved {
            if *index < partition.cells.len() {
                partition.halve(*index);
            }
        }
        partition.history.splits = history.splits;
        partition
    }

    pub fn history(&self) -> &PartitionHistory {
        &self.history
    }

    fn cell_at(&self, position: DVec3) -> usize {
        let mut index = 0;
        while let Cell {
            centre,
            half_size,
            lower: Some(lower),
        } = self.cells[index]
        {
            let axis = half_size.max_position();
            index = lower + usize::from(position[axis] >= centre[axis]);
        }
        index
    }

    pub fn region_at(&self, position: DVec3) -> NodeKey {
        NodeKey::Region(self.cell_at(position) as u32)
    }

    /// Small regions bake quickly; the limit grows so that 100,000 entities need under 100.
    pub fn weight_limit(&self) -> usize {
        FIRST_WEIGHT_LIMIT * (1 + 5 * ((1 + self.history.splits) / REGIONS_PER_STEP).pow(2))
    }

    /// Halves the region of these members until they are in two. False if they are too close together.
    pub fn split(&mut self, members: &[DVec3]) -> bool {
        let (min, max) = members
            .iter()
            .fold((DVec3::MAX, DVec3::MIN), |(min, max), member| {
                (min.min(*member), max.max(*member))
            });
        if (max - min).max_element() <= 4.0 * SMALLEST_HALF_SIZE {
            return false;
        }
        while self.cell_at(min) == self.cell_at(max) {
            if !self.halve(self.cell_at(min)) {
                return false;
            }
        }
        self.history.splits += 1;
        true
    }

    /// False if the cell is too small.
    fn halve(&mut self, index: usize) -> bool {
        let lower = self.cells.len();
        let Cell {
            centre, half_size, ..
        } = self.cells[index];
        if half_size.max_element() <= SMALLEST_HALF_SIZE {
            return false;
        }
        let step = DVec3::AXES[half_size.max_position()] * half_size / 2.0;
        self.cells
            .extend([centre - step, centre + step].map(|centre| Cell {
                centre,
                half_size: half_size - step,
                lower: None,
            }));
        self.cells[index].lower = Some(lower);
        self.history.halved.push(index);
        true
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeMap;

    use super::*;

    #[test]
    fn a_hundred_thousand_entities_need_under_a_hundred_regions() {
        let mut random = fastrand::Rng::with_seed(3);
        let points = Vec::from_iter(
            (0..100_000).map(|_| DVec3::new(random.f64().powi(4), 0.0, random.f64()) * 9e3),
        );
        let mut partition = Partition::default();
        loop {
            let mut regions = BTreeMap::<_, Vec<_>>::new();
            for point in points.iter() {
                regions
                    .entry(partition.region_at(*point))
                    .or_default()
                    .push(*point);
            }
            if regions
                .values()
                .filter(|members| {
                    members.len() > partition.weight_limit() && partition.split(members)
                })
                .count()
                == 0
            {
                assert!((20..100).contains(&regions.len()), "{}", regions.len());
                break;
            }
        }
    }

    #[test]
    fn entities_in_one_spot_stay_together() {
        assert!(!Partition::default().split(&[DVec3::ONE; 9]));
    }

    #[test]
    fn a_history_makes_the_same_regions_again() {
        let mut partition = Partition::default();
        let points = [DVec3::ZERO, DVec3::X * 9.0, DVec3::X * 40.0];
        assert!(partition.split(&points) && partition.split(&points[..2]));
        let again = Partition::replay(partition.history());
        assert_eq!(
            points.map(|point| again.region_at(point)),
            points.map(|point| partition.region_at(point))
        );
    }
}
