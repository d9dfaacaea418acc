//! Sound entities that this client plays. A domain puts the others into its own mix.

use std::{
    collections::BTreeSet,
    sync::{Arc, Mutex},
};

use uuid::Uuid;

use super::replica::Replica;
use crate::{
    assets::{Assets, sound::Playing},
    audio::Mix,
    base::{
        clock::{MILLISECOND, Micros},
        load::Lookup,
        lock,
        pose::Pose,
    },
    entity::prop,
    world::Role,
};

const INTERVAL: Micros = 50 * MILLISECOND;
const MAX_SOUNDS: usize = 256;

#[derive(Default)]
pub struct Sounds {
    playing: BTreeSet<Uuid>,
    next_look: Micros,
}

impl Sounds {
    pub fn advance(
        &mut self,
        now: Micros,
        session: &Replica,
        assets: &Arc<Assets>,
        mix: &Mutex<Mix>,
        head: Pose,
    ) {
        if now < self.next_look {
            return;
        }
        self.next_look = now + INTERVAL;
        let world = &session.world;
        let ours = world.with_role(Role::Sound).filter(|entity| {
            let is_local = entity.flag(prop::LOCAL_ONLY)
                || session.commands.is_none()
                || entity.host != crate::entity::Host::Domain;
            is_local
                && entity.flag(prop::PLAYING)
                && !entity.text(prop::SOUND_URL).trim().is_empty()
        });
        let ready = Vec::from_iter(ours.take(MAX_SOUNDS).filter_map(|entity| {
            let Lookup::Ready(sound) =
                assets.sound(&assets.url(entity.text(prop::SOUND_URL)).ok()?)
            else {
                return None;
            };
            let how = Playing {
                position: entity
                    .flag(prop::POSITIONAL)
                    .then_some(world.pose(entity.id).ok()?.position),
                volume: entity.number(prop::VOLUME),
                pitch: entity.number(prop::PITCH),
                loops: entity.flag(prop::LOOP),
                start: entity.number(prop::TIME_OFFSET),
            };
            Some((entity.id, sound, how))
        }));
        let players = &mut lock(mix).players;
        players.head = head;
        let before = std::mem::replace(
            &mut self.playing,
            ready.iter().map(|(id, ..)| *id).collect(),
        );
        before
            .difference(&self.playing)
            .for_each(|id| players.stop(*id));
        ready
            .into_iter()
            .for_each(|(id, sound, how)| players.play(id, &sound, how));
    }
}
