//! Divides space into regions that follow the world's density, so that their number stays small
//! however the entities are spread.

use glam::DVec3;

use super::update::NodeKey;

const FIRST_WEIGHT_LIMIT: usize = 256;

/// A k-d tree. A region is named by its cell's index.
pub struct Partition {
    cells: Vec<Option<Split>>,
}

#[derive(Clone, Copy)]
struct Split {
    axis: usize,
    at: f64,
    /// The cell for lesser coordinates. The other follows it.
    lower: usize,
}

impl Default for Partition {
    fn default() -> Self {
        Self { cells: vec![None] }
    }
}

impl Partition {
    pub fn region_at(&self, position: DVec3) -> NodeKey {
        let mut index = 0;
        while let Some(split) = self.cells[index] {
            index = split.lower + usize::from(position[split.axis] >= split.at);
        }
        NodeKey::Region(index as u32)
    }

    /// Small regions recompile quickly; the limit grows so that 100,000 entities need under 100.
    pub fn weight_limit(&self) -> usize {
        FIRST_WEIGHT_LIMIT + self.cells.len().div_ceil(2).pow(2)
    }

    /// Halves a region across its longest side. False if its members cannot be told apart.
    pub fn split(&mut self, region: NodeKey, members: &[DVec3]) -> bool {
        let NodeKey::Region(index) = region else {
            return false;
        };
        let min = members.iter().copied().fold(DVec3::MAX, DVec3::min);
        let axis = (members.iter().copied().fold(DVec3::MIN, DVec3::max) - min).max_position();
        let mut along = Vec::from_iter(members.iter().map(|member| member[axis]));
        along.sort_unstable_by(f64::total_cmp);
        let Some(&at) = along[along.len() / 2..].iter().find(|at| **at > min[axis]) else {
            return false;
        };
        self.cells[index as usize] = Some(Split {
            axis,
            at,
            lower: self.cells.len(),
        });
        self.cells.extend([None, None]);
        true
    }
}

#[cfg(test)]
mod tests {
    use std::collections::HashMap;

    use super::*;

    #[test]
    fn a_hundred_thousand_entities_need_under_a_hundred_regions() {
        let mut random = fastrand::Rng::with_seed(3);
        let points = Vec::from_iter(
            (0..100_000).map(|_| DVec3::new(random.f64().powi(4), 0.0, random.f64()) * 9e3),
        );
        let mut partition = Partition::default();
        loop {
            let mut regions = HashMap::<_, Vec<_>>::new();
            points.iter().for_each(|point| {
                regions
                    .entry(partition.region_at(*point))
                    .or_default()
                    .push(*point)
            });
            let count = regions.len();
            if regions
                .iter()
                .filter(|(key, members)| {
                    members.len() > partition.weight_limit() && partition.split(**key, members)
                })
                .count()
                == 0
            {
                assert!((20..100).contains(&count), "{count}");
                break;
            }
        }
    }

    #[test]
    fn entities_in_one_spot_stay_together() {
        assert!(!Partition::default().split(NodeKey::Region(0), &[DVec3::ONE; 9]));
    }
}
