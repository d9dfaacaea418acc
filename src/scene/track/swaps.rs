//! The files that are on show or on their way there, and the compositor's answers.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use crate::{
    model::update::{Drawable, NodeKey, Swap},
    scene::bake::baker::Drawn,
};

#[derive(Default)]
pub struct Swaps {
    /// Each with the steps of its fade that are still to be shown.
    files: BTreeMap<NodeKey, Drawn>,
    /// The files that the compositor would not take. What it shows in their place is older.
    failed: BTreeSet<NodeKey>,
    /// For each baked node: how many of its files have not been answered for, and the first failure.
    unanswered: HashMap<NodeKey, (usize, Option<String>)>,
}

pub enum Answered {
    /// The next step of a fade.
    Continue(Swap),
    /// All of a baked node's files have been dealt with.
    Done(NodeKey, Option<String>),
    Nothing,
}

/// The node whose bake makes a file.
pub fn baked_node(file: NodeKey) -> NodeKey {
    match file {
        NodeKey::SeeThrough(region) => NodeKey::Region(region),
        node => node,
    }
}

impl Swaps {
    pub fn get(&self, key: NodeKey) -> Option<&Drawn> {
        self.files.get(&key).filter(|_| !self.failed.contains(&key))
    }

    pub fn iter(&self) -> impl Iterator<Item = (NodeKey, &Drawn)> {
        self.files
            .keys()
            .filter_map(|key| Some((*key, self.get(*key)?)))
    }

    /// Gives the file's part of a swap, unless there is nothing to take away.
    pub fn begin(
        &mut self,
        key: NodeKey,
        drawn: Option<Drawn>,
    ) -> Option<(NodeKey, Option<Drawable>)> {
        self.failed.remove(&key);
        match drawn {
            Some(drawn) => drop(self.files.insert(key, drawn)),
            None => drop(self.files.remove(&key)?),
        }
        self.unanswered.entry(baked_node(key)).or_default().0 += 1;
        Some((key, self.files.get(&key).map(step)))
    }

    pub fn is_unanswered(&self, node: NodeKey) -> bool {
        self.unanswered.contains_key(&node)
    }

    pub fn answer(&mut self, key: NodeKey, failure: Option<String>) -> Answered {
        if let Some(drawn) = self.files.get_mut(&key) {
            if failure.is_some() {
                drawn.fade.clear();
                self.failed.insert(key);
            } else if drawn.fade.pop().is_some() {
                return Answered::Continue(vec![(key, Some(step(drawn)))]);
            }
        }
        let node = baked_node(key);
        let Some((left, first_failure)) = self.unanswered.get_mut(&node) else {
            return Answered::Nothing;
        };
        *left -= 1;
        *first_failure = first_failure.take().or(failure);
        if *left > 0 {
            return Answered::Nothing;
        }
        Answered::Done(
            node,
            self.unanswered
                .remove(&node)
                .and_then(|(_, failure)| failure),
        )
    }
}

fn step(Drawn { drawable, fade, .. }: &Drawn) -> Drawable {
    Drawable {
        file: fade.last().unwrap_or(&drawable.file).clone(),
        ..drawable.clone()
    }
}
