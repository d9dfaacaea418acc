//! What a domain's permissions and an entity's lock allow.

use anyhow::Result;
use uuid::Uuid;

use crate::{
    entity::{Change, Entity, Host, SELF_ID, Value, feed::Admission, pose_values, prop},
    world::World,
};

/// Overte's default, in seconds, for a visitor who may add only temporary entities.
const LONGEST_TEMPORARY_LIFE: f32 = 3600.0;

#[derive(Clone, Copy, Debug, PartialEq, thiserror::Error)]
pub enum EditError {
    #[error("there is no such entity")]
    NotFound,
    #[error("it is a person, or is worn by one")]
    NotEditable,
    #[error("it is locked")]
    Locked,
    #[error("this domain does not let you lock or unlock entities")]
    MayNotLock,
    #[error("this domain does not let you add entities")]
    MayNotAdd,
    #[error("it cannot be cloned, or has all the clones that it may")]
    MayNotClone,
    #[error("a domain's paths can be changed only on its settings page")]
    NoPaths,
    #[error("too many edits are waiting to be sent")]
    Busy,
}

/// A world file, which has no admission, allows everything.
pub fn allows(admission: Option<Admission>, permissions: u32) -> bool {
    admission.is_none_or(|admission| admission.allows_any(permissions))
}

pub(super) fn editable(world: &World, id: Uuid) -> Result<&Entity, EditError> {
    let entity = world.get(id).ok_or(EditError::NotFound)?;
    match entity.host {
        // A world file may have given the visitor's ID to an entity of its own.
        Host::Domain => Ok(entity),
        Host::Local if id != SELF_ID => Ok(entity),
        _ => Err(EditError::NotEditable),
    }
}

/// The add of a clone, where its original stands.
pub fn clone_of(world: &World, original: Uuid, id: Uuid) -> Option<Change> {
    let (original, pose) = world.placed(original)?;
    let clone = original.make_clone(id, world.server_time());
    Some(Change::Add(clone.with(pose_values(pose))))
}

/// Gives as much of a change as is allowed, or why none of it is. An add that names a `cloneOriginID` asks for a clone.
pub fn permitted(
    world: &World,
    admission: Option<Admission>,
    change: Change,
) -> Result<Change, EditError> {
    match change {
        // A server makes a clone for anyone.
        Change::Add(entity) if entity.clone_origin().is_some() => {
            let original = entity.clone_origin().and_then(|id| world.get(id));
            match original.is_some_and(|original| {
                original.has_clones_left(world.iter().map(|other| &**other))
            }) {
                true => Ok(Change::Add(entity)),
                false => Err(EditError::MayNotClone),
            }
        }
        Change::Add(mut entity) => {
            if entity.host == Host::Domain && !allows(admission, Admission::ADD) {
                if !allows(admission, Admission::ADD_TEMPORARY) {
                    return Err(EditError::MayNotAdd);
                }
                if !(0.0..LONGEST_TEMPORARY_LIFE).contains(&entity.number(prop::LIFETIME)) {
                    entity.set(prop::LIFETIME, Value::numbers(&[LONGEST_TEMPORARY_LIFE]));
                }
            }
            Ok(Change::Add(entity))
        }
        Change::Edit(mut edit) => {
            let entity = editable(world, edit.id)?;
            let may_lock = entity.host == Host::Local || allows(admission, Admission::ADJUST_LOCKS);
            let mut refusal = None;
            edit.values.retain(|(prop, _)| {
                let error = match *prop {
                    prop::LOCKED if !may_lock => EditError::MayNotLock,
                    other if other != prop::LOCKED && entity.flag(prop::LOCKED) => {
                        EditError::Locked
                    }
                    _ => return true,
                };
                refusal = Some(error);
                false
            });
            match refusal {
                Some(error) if edit.values.is_empty() => Err(error),
                _ => Ok(Change::Edit(edit)),
            }
        }
        Change::Erase(id) if editable(world, id)?.flag(prop::LOCKED) => Err(EditError::Locked),
        Change::Erase(id) => Ok(Change::Erase(id)),
    }
}
