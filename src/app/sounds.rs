//! Scripts' sounds and Sound entities. A client plays those that no domain puts into its mix, and `serve` the others.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::{Arc, Mutex},
};

use uuid::Uuid;

use super::collision_sounds;
use crate::{
    assets::{
        Assets,
        sound::{Playing, Sound},
    },
    audio::Mix,
    base::{load::LoadHandle, lock, pose::Pose},
    entity::{Aspects, Entity, Host, Kind, prop},
    physics::Contact,
    world::{
        World,
        changes::{ChangeQueue, EntityChange},
    },
};

const MAX_SOUNDS: usize = 256;
const ENTITIES_PER_FRAME: usize = 500;

#[derive(Clone, Copy, PartialEq)]
enum Output {
    Speakers,
    DomainMixer,
}

pub struct Sounds {
    /// `None` with no audio.
    mix: Option<Arc<Mutex<Mix>>>,
    output: Output,
    /// The Sound entities that are to play, each with the load that it waits for.
    wanted: BTreeMap<Uuid, Option<LoadHandle>>,
    /// The Sound entities that would be wanted if there were room.
    crowded_out: BTreeSet<Uuid>,
    changes: ChangeQueue,
    head: Option<Pose>,
}

impl Sounds {
    pub fn new(world: &World, mix: Option<Arc<Mutex<Mix>>>) -> Self {
        Self {
            mix,
            output: Output::Speakers,
            wanted: BTreeMap::new(),
            crowded_out: BTreeSet::new(),
            changes: ChangeQueue::new(world, Aspects::POSE | Aspects::SOUND),
            head: None,
        }
    }

    pub fn for_domain(world: &World, mix: Arc<Mutex<Mix>>) -> Self {
        Self {
            output: Output::DomainMixer,
            ..Self::new(world, Some(mix))
        }
    }

    pub fn play(&self, id: Uuid, sound: &Arc<Sound>, how: Playing) {
        if let Some(mix) = &self.mix {
            lock(mix).players.play(id, sound, how);
        }
    }

    /// Each entity of a contact makes its collision sound, if that has loaded.
    pub fn strike(&self, world: &World, assets: &Arc<Assets>, contact: &Contact) {
        for entity in contact.entities.iter().filter_map(|id| world.get(*id)) {
            if let Some(how) = collision_sounds::playing(entity, contact)
                && let Some(sound) = self.collision_sound(entity, assets)
            {
                self.stop(entity.id);
                self.play(entity.id, &sound, how);
            }
        }
    }

    /// Starts to load it, if it has not loaded.
    fn collision_sound(&self, entity: &Entity, assets: &Arc<Assets>) -> Option<Arc<Sound>> {
        let url = entity.text(prop::COLLISION_SOUND_URL).trim();
        let url = (self.mix.is_some() && !url.is_empty()).then(|| assets.url(url).ok())??;
        assets.sound(&url).finished().ok()?
    }

    pub fn stop(&self, id: Uuid) {
        if let Some(mix) = &self.mix {
            lock(mix).players.stop(id);
        }
    }

    /// In a world file there is no mixer, so `plays_all`.
    pub fn extract(
        &mut self,
        world: &World,
        changes: &[EntityChange],
        assets: &Arc<Assets>,
        head: Pose,
        plays_all: bool,
    ) {
        let Some(mix) = &self.mix else {
            return;
        };
        if self.head.replace(head) != Some(head) {
            lock(mix).players.head = head;
        }
        for &(id, aspects) in changes {
            if self.wanted.contains_key(&id)
                || aspects.intersects(Aspects::SOUND | Aspects::EXISTENCE)
            {
                self.changes.push(id, aspects);
            }
        }
        let mut due = Vec::from_iter(
            self.changes
                .take(ENTITIES_PER_FRAME)
                .into_iter()
                .map(|(id, _)| id),
        );
        let loaded = self
            .wanted
            .iter()
            .filter(|(_, load)| load.as_ref().is_some_and(LoadHandle::is_done));
        due.extend(loaded.map(|(id, _)| *id));
        if self.wanted.len() < MAX_SOUNDS {
            due.extend(self.crowded_out.pop_first());
        }
        for id in due {
            self.refresh(world, id, assets, plays_all);
        }
    }

    fn refresh(&mut self, world: &World, id: Uuid, assets: &Arc<Assets>, plays_all: bool) {
        match world.get(id) {
            Some(_) if self.output == Output::DomainMixer => {}
            // So that the first blow is heard.
            Some(entity) => _ = self.collision_sound(entity, assets),
            None => self.stop(id),
        }
        let is_ours = |entity: &Entity| {
            let is_mixed =
                !plays_all && !entity.flag(prop::LOCAL_ONLY) && entity.host == Host::Domain;
            is_mixed == (self.output == Output::DomainMixer)
        };
        let plays = |entity: &Entity| {
            entity.kind == Kind::Sound
                && entity.flag(prop::PLAYING)
                && !entity.text(prop::SOUND_URL).trim().is_empty()
        };
        let Some((entity, pose)) = world
            .placed(id)
            .filter(|(entity, _)| plays(entity) && is_ours(entity))
        else {
            if self.wanted.remove(&id).is_some() {
                self.stop(id);
            }
            return;
        };
        if self.wanted.len() >= MAX_SOUNDS && !self.wanted.contains_key(&id) {
            self.crowded_out.insert(id);
            return;
        }
        let sound = assets
            .url(entity.text(prop::SOUND_URL))
            .map_or(Ok(None), |url| assets.sound(&url).finished());
        match &sound {
            Ok(Some(sound)) => {
                let how = Playing {
                    position: entity.flag(prop::POSITIONAL).then_some(pose.position),
                    volume: entity.number(prop::VOLUME),
                    pitch: entity.number(prop::PITCH),
                    loops: entity.flag(prop::LOOP),
                    start: entity.number(prop::TIME_OFFSET),
                };
                self.play(id, sound, how);
            }
            _ => self.stop(id),
        }
        self.wanted.insert(id, sound.err());
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::{
        entity::Change,
        testing::{OfflineAssets, entity, id},
    };

    fn sound(number: u128, is_local: bool) -> Change {
        Change::Add(entity(
            number,
            json!({"type": "Sound", "soundURL": "atp:/hum.wav", "playing": true, "localOnly": is_local}),
        ))
    }

    #[test]
    fn only_sounds_that_no_mixer_plays_are_wanted_and_one_too_many_waits_for_room() {
        let assets = OfflineAssets::new();
        let mut world = World::default();
        let mut sounds = Sounds::new(&world, Some(Arc::default()));
        let mut frame = |changes: Vec<Change>| {
            for change in changes {
                world.apply(change);
            }
            let changes = world.take_changes();
            sounds.extract(&world, &changes, &assets.get(), Pose::default(), false);
            BTreeSet::from_iter(sounds.wanted.keys().copied())
        };
        assert_eq!(frame(vec![sound(2, false), sound(3, true)]), [id(3)].into());
        let crowd = (10..).take(MAX_SOUNDS).map(|number| sound(number, true));
        assert_eq!(frame(crowd.collect()).len(), MAX_SOUNDS);

        frame(vec![Change::Erase(id(3))]);
        let wanted = frame(Vec::new());
        assert_eq!((wanted.len(), wanted.contains(&id(3))), (MAX_SOUNDS, false));
    }
}
