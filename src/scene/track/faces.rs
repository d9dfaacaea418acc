//! What Web and Canvas entities show: their latest pictures, and why a page has none.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
};

use uuid::Uuid;

use crate::{
    base::text::excerpt,
    entity::{Entity, Kind},
    model::{
        picture::LivePicture,
        update::{NodeKey, Update},
    },
    scene::bake::input::Face,
};

/// In characters.
const LONGEST_REASON: usize = 200;

#[derive(Default)]
pub struct Faces {
    pictures: BTreeMap<Uuid, LivePicture>,
    reasons: BTreeMap<Uuid, Arc<str>>,
    /// The entities whose latest picture the compositor is still to be sent.
    unsent: BTreeSet<Uuid>,
}

impl Faces {
    /// True if the entity must be baked again, which only its first picture and the end of its last call for.
    pub fn set_picture(&mut self, id: Uuid, picture: Option<LivePicture>) -> bool {
        let Some(picture) = picture else {
            return self.pictures.remove(&id).is_some();
        };
        if self.pictures.get(&id) != Some(&picture) {
            self.unsent.insert(id);
        }
        self.pictures.insert(id, picture).is_none()
    }

    /// True if the entity must be baked again.
    pub fn set_reason(&mut self, id: Uuid, reason: Option<&str>) -> bool {
        let reason = reason.map(|reason| excerpt(reason, LONGEST_REASON).into());
        let before = match reason.clone() {
            Some(reason) => self.reasons.insert(id, reason),
            None => self.reasons.remove(&id),
        };
        before != reason
    }

    pub fn forget(&mut self, id: Uuid) {
        self.pictures.remove(&id);
        self.reasons.remove(&id);
    }

    pub fn picture(&self, entity: &Entity) -> Option<&LivePicture> {
        matches!(entity.kind, Kind::Web | Kind::Canvas).then(|| self.pictures.get(&entity.id))?
    }

    pub fn of(&self, entity: &Entity) -> Face {
        match self.picture(entity) {
            Some(_) => Face::Changing,
            None => Face::Card(self.reasons.get(&entity.id).cloned()),
        }
    }

    /// A new model has not had the picture.
    pub fn send_again(&mut self, id: Uuid) {
        self.unsent.insert(id);
    }

    pub fn take_updates(&mut self) -> impl Iterator<Item = Update> {
        std::mem::take(&mut self.unsent)
            .into_iter()
            .filter_map(|id| {
                Some(Update::Picture(
                    NodeKey::Entity(id),
                    self.pictures.get(&id)?.clone(),
                ))
            })
    }
}
