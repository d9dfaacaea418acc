//! The maps that the first light does not wait for. They are loaded next, so that shadows are baked only once.

use std::sync::Arc;

use super::instances::Instances;
use crate::{
    assets::{Assets, texture::Purpose},
    base::{clock::Micros, load::LoadHandle},
};

#[derive(Default)]
pub struct LaterMaps {
    has_begun: bool,
    /// The loads that have not been seen to end, and since when they are awaited.
    waiting: Option<(Micros, Vec<LoadHandle>)>,
}

impl LaterMaps {
    /// Does so only once. True if there are any to wait for.
    pub fn begin(&mut self, instances: &Instances, assets: &Arc<Assets>, since: Micros) -> bool {
        if std::mem::replace(&mut self.has_begun, true) {
            return false;
        }
        let appearances = instances
            .iter()
            .filter_map(|(_, instance)| instance.appearance());
        let maps = appearances.flat_map(|appearance| &appearance.later_maps);
        let loads = Vec::from_iter(maps.filter_map(|(map, side)| {
            assets
                .texture(map, Purpose::Surface, Some(*side), 0.0)
                .finished()
                .err()
        }));
        self.waiting = (!loads.is_empty()).then_some((since, loads));
        self.waiting.is_some()
    }

    pub fn has_begun(&self) -> bool {
        self.has_begun
    }

    pub fn waiting_since(&mut self) -> Option<Micros> {
        self.waiting.take_if(|(_, loads)| {
            loads.retain(|load| !load.is_done());
            loads.is_empty()
        });
        self.waiting.as_ref().map(|(since, _)| *since)
    }
}
