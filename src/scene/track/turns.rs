//! Finds the nodes that have turned and then paused, since a filter cannot turn the shading that a node was baked with.

use std::collections::BTreeMap;

use glam::DQuat;

use crate::{
    base::clock::{Micros, SECOND},
    model::update::NodeKey,
};

/// A node is worth shading again once it has turned this many radians.
pub const RESHADE_ANGLE: f64 = 0.4;
/// A node has paused if it turns by less than this many radians in this time.
const STILL_ANGLE: f64 = 0.01;
const PAUSE: Micros = SECOND / 2;

#[derive(Default)]
pub struct TurnedNodes {
    /// The nodes that have turned far, each with its rotation at the time that it was last seen to turn.
    turned: BTreeMap<NodeKey, (DQuat, Micros)>,
}

impl TurnedNodes {
    pub fn note(&mut self, key: NodeKey, shaded: DQuat, rotation: DQuat, now: Micros) {
        if shaded.angle_between(rotation) <= RESHADE_ANGLE {
            return self.forget(key);
        }
        let last = self.turned.entry(key).or_insert((rotation, now));
        if last.0.angle_between(rotation) > STILL_ANGLE {
            *last = (rotation, now);
        }
    }

    pub fn forget(&mut self, key: NodeKey) {
        self.turned.remove(&key);
    }

    pub fn take_paused(&mut self, may_bake: impl Fn(NodeKey) -> bool, now: Micros) -> Vec<NodeKey> {
        self.turned
            .extract_if(.., |key, (_, at)| now >= *at + PAUSE && may_bake(*key))
            .map(|(key, _)| key)
            .collect()
    }
}
