//! The end of a swap: the new models are placed and the old ones hidden, with no frame between.

use std::collections::HashMap;

use futures_util::future::join_all;

use super::{Shown, task::Task};
use crate::{
    base::{
        clock::{Micros, SECOND},
        pose::Pose,
    },
    model::update::NodeKey,
    stardust::HIDDEN,
};

/// After this long without an answer the old models go all the same.
const DELIVERY_TIMEOUT: Micros = 2 * SECOND;

#[derive(Default)]
pub struct Handovers {
    /// Replaced models, each list kept until the nodes beside it have been placed.
    placing: Vec<(Vec<NodeKey>, Vec<Shown>)>,
    /// Each hides its models as soon as the compositor has confirmed that it has placed their successors.
    confirming: Vec<Task<()>>,
}

impl Handovers {
    pub fn add(&mut self, successors: Vec<NodeKey>, replaced: Vec<Shown>) {
        if !successors.is_empty() || !replaced.is_empty() {
            self.placing.push((successors, replaced));
        }
    }

    pub fn is_empty(&self) -> bool {
        self.placing.is_empty() && self.confirming.is_empty()
    }

    /// Gives the number of calls made.
    pub fn advance(
        &mut self,
        shown: &mut HashMap<NodeKey, Shown>,
        origin: Pose,
        now: Micros,
    ) -> u64 {
        self.confirming
            .retain_mut(|task| task.outcome(now).is_none());
        let mut calls = 0;
        for (successors, replaced) in std::mem::take(&mut self.placing) {
            let mut are_placed = true;
            for key in &successors {
                if let Some(model) = shown.get_mut(key).filter(|model| !model.has_been_placed) {
                    calls += u64::from(model.place(origin));
                    are_placed &= model.has_been_placed;
                }
            }
            if !are_placed {
                self.placing.push((successors, replaced));
            } else if !replaced.is_empty() {
                let models = successors.iter().filter_map(|key| shown.get(key));
                let deliveries = Vec::from_iter(models.filter_map(|model| model.node.delivery()));
                calls += (deliveries.len() + 2 * replaced.len()) as u64;
                if deliveries.is_empty() {
                    retire(replaced);
                    continue;
                }
                self.confirming
                    .push(Task::start(now, DELIVERY_TIMEOUT, async move {
                        join_all(deliveries).await;
                        retire(replaced);
                        Ok(())
                    }));
            }
        }
        calls
    }
}

/// A compositor may take longer to remove a model than to move one, so they are hidden first.
fn retire(models: Vec<Shown>) {
    for model in &models {
        let _ = model.node.place(HIDDEN);
    }
}
