//! A world file that is edited from two sides: in the world, and by other programs.
//!
//! Another program may save a copy that it read before our last saves. So its file is compared with the
//! version that it is most like, and only what differs from that counts as its change.

#[cfg(test)]
mod tests;

use std::{
    collections::{BTreeSet, HashMap, HashSet},
    sync::Arc,
};

use anyhow::Result;
use uuid::Uuid;

use super::{Amendments, WorldDocument};
use crate::entity::{Change, Entity, feed::Paths};

/// Older saves are merged into one.
const MAX_SAVES: usize = 4096;

#[derive(Clone, Debug, PartialEq)]
pub enum WorldEdit {
    Entity(Change),
    /// With no viewpoint, the path goes.
    Path(String, Option<String>),
}

pub struct WorkingCopy {
    /// As another program last wrote it.
    base: Version,
    /// From the base to the world.
    wanted: Amendments,
    unsaved: Amendments,
    /// What each of our saves since the base has changed.
    saves: Vec<Amendments>,
}

/// What another program's save does to the world.
#[derive(Default)]
pub struct Merge {
    pub changes: Vec<Change>,
    /// How many entities and paths keep saved edits that its file lacked.
    pub kept: usize,
    /// Its file only takes back our latest edits of one entity or path.
    pub is_restored: bool,
}

struct Version {
    document: WorldDocument,
    indices: HashMap<Uuid, usize>,
}

impl Version {
    fn of(document: WorldDocument) -> Self {
        let ids = document.world.entities.iter().map(|entity| entity.id);
        Self {
            indices: ids.zip(0..).collect(),
            document,
        }
    }

    fn entity<'a>(&'a self, id: Uuid, over: &'a Amendments) -> Option<&'a Entity> {
        match over.entities.get(&id) {
            Some(amended) => amended.as_deref(),
            None => Some(&self.document.world.entities[*self.indices.get(&id)?]),
        }
    }

    fn path<'a>(&'a self, name: &str, over: &'a Amendments) -> Option<&'a String> {
        match over.paths.get(name) {
            Some(amended) => amended.as_ref(),
            None => self.document.world.paths.get(name),
        }
    }
}

impl Amendments {
    fn len(&self) -> usize {
        self.entities.len() + self.paths.len()
    }

    fn extend(&mut self, later: Self) {
        self.entities.extend(later.entities);
        self.paths.extend(later.paths);
    }
}

/// How many properties two states differ in.
fn distance(a: Option<&Entity>, b: Option<&Entity>) -> usize {
    match Change::between(a, b) {
        None => 0,
        Some(Change::Edit(edit)) => edit.values.len(),
        Some(_) => 1,
    }
}

impl WorkingCopy {
    pub fn new(document: WorldDocument) -> Self {
        Self {
            base: Version::of(document),
            wanted: Amendments::default(),
            unsaved: Amendments::default(),
            saves: Vec::new(),
        }
    }

    /// False for an edit of an entity that the file does not have.
    pub fn edit(&mut self, edit: WorldEdit) -> bool {
        let mut amendment = Amendments::default();
        match edit {
            WorldEdit::Path(name, viewpoint) => _ = amendment.paths.insert(name, viewpoint),
            WorldEdit::Entity(change) => {
                let id = change.id();
                let before = self.base.entity(id, &self.wanted);
                let after = change.applied_to(before);
                if distance(before, after.as_ref()) == 0 {
                    return before.is_some();
                }
                amendment.entities.insert(id, after.map(Arc::new));
            }
        }
        self.wanted.extend(amendment.clone());
        self.unsaved.extend(amendment);
        true
    }

    pub fn has_unsaved(&self) -> bool {
        self.unsaved.len() > 0
    }

    pub fn to_bytes(&self) -> Result<Vec<u8>> {
        self.base.document.to_bytes(&self.wanted)
    }

    /// Says that the file holds `to_bytes` now.
    pub fn note_saved(&mut self) {
        self.saves.push(std::mem::take(&mut self.unsaved));
        if self.saves.len() > MAX_SAVES {
            let second = self.saves.remove(1);
            self.saves[0].extend(second);
        }
    }

    fn path_names(&self) -> impl Iterator<Item = &String> {
        let in_file = self.base.document.world.paths.keys();
        in_file.chain(self.wanted.paths.keys())
    }

    pub fn paths(&self) -> Paths {
        self.path_names()
            .filter_map(|name| Some((name.clone(), self.base.path(name, &self.wanted)?.clone())))
            .collect()
    }

    /// Takes what another program has saved. Where both sides have changed one property, its value wins.
    pub fn merge(&mut self, mut document: WorldDocument) -> Merge {
        self.recognise(&mut document);
        let (theirs, none) = (Version::of(document), Amendments::default());
        let ids = Vec::from_iter(self.ids_with(&theirs));
        let names = self.path_names();
        let names = BTreeSet::from_iter(names.chain(theirs.document.world.paths.keys()).cloned());

        let mut ancestor = self.as_saved(self.most_like(&theirs));
        let latest = self.as_saved(self.saves.len());
        let differences = |version: &Amendments, other: &Version, over: &Amendments| {
            let entities = ids.iter().filter(|id| {
                distance(self.base.entity(**id, version), other.entity(**id, over)) > 0
            });
            let paths = names
                .iter()
                .filter(|name| self.base.path(name, version) != other.path(name, over));
            entities.count() + paths.count()
        };
        let mut merge = Merge {
            kept: differences(&ancestor, &self.base, &latest),
            ..Merge::default()
        };
        // Someone may type one entity's old values back. For more than one, an old copy is far likelier.
        if merge.kept == 1 && differences(&ancestor, &theirs, &none) == 0 {
            (ancestor, merge.kept, merge.is_restored) = (latest, 0, true);
        }

        let mut wanted = Amendments::default();
        for id in ids {
            let (ours, in_file) = (self.base.entity(id, &self.wanted), theirs.entity(id, &none));
            let merged = match Change::between(self.base.entity(id, &ancestor), in_file) {
                None => ours.cloned(),
                // What was erased here and edited there comes back.
                Some(change) => change.applied_to(ours).or_else(|| in_file.cloned()),
            };
            merge.changes.extend(Change::between(ours, merged.as_ref()));
            if distance(in_file, merged.as_ref()) > 0 {
                wanted.entities.insert(id, merged.map(Arc::new));
            }
        }
        for name in names {
            let [before, ours] = [&ancestor, &self.wanted].map(|over| self.base.path(&name, over));
            if theirs.path(&name, &none) == before && ours != before {
                wanted.paths.insert(name, ours.cloned());
            }
        }
        *self = Self {
            base: theirs,
            unsaved: wanted.clone(),
            wanted,
            saves: Vec::new(),
        };
        merge
    }

    fn recognise(&self, document: &mut WorldDocument) {
        let mut known = Vec::from_iter(self.base.document.world.anonymous());
        let anonymous = HashSet::<Uuid>::from_iter(known.iter().map(|entity| entity.id));
        let saved = self
            .saves
            .iter()
            .flat_map(|save| save.entities.values().flatten());
        known.extend(
            saved
                .map(|entity| &**entity)
                .filter(|entity| anonymous.contains(&entity.id)),
        );
        document.world.recognise(&known);
    }

    /// Every entity of either side, once.
    fn ids_with<'a>(&'a self, other: &'a Version) -> impl Iterator<Item = Uuid> {
        let in_files = [&self.base, other]
            .into_iter()
            .flat_map(|version| &version.document.world.entities);
        let mut seen = HashSet::new();
        let ids = in_files
            .map(|entity| entity.id)
            .chain(self.wanted.entities.keys().copied());
        ids.filter(move |id| seen.insert(*id))
    }

    /// From the base to the file after this many of our saves.
    fn as_saved(&self, saves: usize) -> Amendments {
        let mut sum = Amendments::default();
        for save in &self.saves[..saves] {
            sum.extend(save.clone());
        }
        sum
    }

    /// After how many of our saves the file was most like this one. Of equals, the latest.
    fn most_like(&self, theirs: &Version) -> usize {
        let (mut version, none) = (Amendments::default(), Amendments::default());
        let (mut gain, mut best) = (0, (0, 0));
        for (save, count) in self.saves.iter().zip(1..) {
            let distance_from = |version: &Amendments| {
                let entities = save
                    .entities
                    .keys()
                    .map(|id| distance(self.base.entity(*id, version), theirs.entity(*id, &none)));
                let paths = save
                    .paths
                    .keys()
                    .filter(|name| self.base.path(name, version) != theirs.path(name, &none));
                (entities.sum::<usize>() + paths.count()) as isize
            };
            gain += distance_from(&version) - distance_from(save);
            best = best.max((gain, count));
            version.extend(save.clone());
        }
        best.1
    }
}
