//! One world, for as long as the visitor is in it.

use std::sync::{Arc, Mutex};

use anyhow::Result;

use super::{
    chat,
    config::Config,
    ownership::PhysicsOwnership,
    presence::Presence,
    replica::{ConnectionState, Replica},
    scripting::Scripting,
    sounds::Sounds,
    source::Source,
    stored::{Places, Settings, StateFile},
    travel::{Portals, TravelRequest},
};
use crate::{
    assets::{Assets, cache::Cache, fetch::Trust},
    audio::Mix,
    base::clock::Micros,
    entity::{
        feed::{DomainCommand, Event},
        people::Visitor,
    },
    scene::Scene,
    scripts::{ScriptEvent, Setup},
};

#[derive(Default)]
pub struct Venue {
    /// How the visitor came. Its trust is what this world has earned, which is all that its links get.
    pub trip: Option<TravelRequest>,
    name: Option<String>,
    pub session: Replica,
    pub assets: Option<Arc<Assets>>,
    pub scene: Option<Scene>,
    pub complete_at: Option<Micros>,
    pub portals: Portals,
    pub scripting: Scripting,
    pub handling: PhysicsOwnership,
    pub presence: Presence,
    sounds: Sounds,
    /// Chat that has not been shown yet.
    pub unread: Vec<String>,
    pub was_told_to_mute: bool,
}

/// How much of a world's life a visit takes part in.
pub struct Part<'a> {
    pub config: &'a Config,
    pub is_seen: bool,
    pub mix: Option<&'a Arc<Mutex<Mix>>>,
}

impl Venue {
    pub fn new(
        trip: &TravelRequest,
        name: String,
        source: Source,
        cache: Arc<Cache>,
        config: &Config,
        has_life: bool,
    ) -> Self {
        let mut venue = Self {
            trip: Some(TravelRequest {
                origin: source.trust,
                ..trip.clone()
            }),
            name: Some(name),
            assets: Some(Assets::new(source.fetcher, cache)),
            ..Self::default()
        };
        if has_life {
            (venue.scripting, venue.presence) =
                (Scripting::of(&trip.address), Presence::new(config));
        }
        venue
            .session
            .attach(source.events, source.commands, source.task);
        venue
            .session
            .order(DomainCommand::Subscribe(chat::CHANNEL.into(), true));
        venue
    }

    pub fn name(&self) -> String {
        self.name.clone().unwrap_or_else(|| "Nowhere".into())
    }

    pub fn trust(&self) -> Trust {
        self.trip.as_ref().map_or(Trust::Disk, |trip| trip.origin)
    }

    /// One frame of people, scripts, physics and sound.
    pub fn live(
        &mut self,
        now: Micros,
        visitor: Visitor,
        Part {
            config,
            is_seen,
            mix,
        }: Part<'_>,
    ) -> Result<()> {
        let Some((assets, trip)) = self.assets.as_ref().zip(self.trip.as_ref()) else {
            return Ok(());
        };
        for event in std::mem::take(&mut self.session.mail) {
            match event {
                Event::Message(message) => {
                    self.unread.extend(
                        chat::read(&message, &self.session.world, visitor.hips())
                            .filter(|_| is_seen),
                    );
                    self.scripting.cue(ScriptEvent::Message(message));
                }
                Event::Called(call) => self.scripting.cue(ScriptEvent::Remote(call)),
                _ => self.was_told_to_mute = true,
            }
        }
        self.presence
            .advance(&self.session, assets, config, visitor, is_seen);
        if !config.no_scripts {
            self.scripting
                .start_if_needed(&self.session, now, |settings| Setup {
                    address: trip.address.clone(),
                    assets: assets.clone(),
                    mix: mix.cloned(),
                    settings,
                    name: self.presence.name.clone(),
                    avatar: config.avatar.iter().map(url::Url::as_str).collect(),
                    private_folders: [Places::path(), Settings::path()]
                        .into_iter()
                        .filter_map(|file| Some(file.ok()?.parent()?.into()))
                        .collect(),
                })?;
        }
        self.scripting
            .advance(now, &mut self.session, &mut self.handling, visitor);
        // A picture must not depend on how long loading took.
        if self.complete_at.is_some() || is_seen && self.session.link == ConnectionState::Loaded {
            self.handling
                .advance(now, &mut self.session, assets, visitor.head.position)?;
        }
        if let Some(mix) = mix {
            self.sounds
                .advance(now, &self.session, assets, mix, visitor.head);
        }
        Ok(())
    }

    /// What it is still waiting for.
    pub fn activity(&self) -> Option<String> {
        let (place, entities, (done, wanted)) =
            (self.name(), self.session.world.len(), self.progress());
        match self.session.link {
            ConnectionState::Nowhere => None,
            ConnectionState::Connecting => Some(format!("Connecting to {place}")),
            ConnectionState::Reconnecting => Some(format!("Lost {place}; trying again")),
            _ if done < wanted => Some(format!(
                "Loading {place}: {entities} entities, {done} of {wanted} assets"
            )),
            link if link == ConnectionState::Loading || self.complete_at.is_none() => {
                Some(format!("Loading {place}: {entities} entities"))
            }
            _ => None,
        }
    }

    pub fn progress(&self) -> (usize, usize) {
        self.assets
            .as_ref()
            .map_or((0, 0), |assets| assets.progress())
    }

    pub async fn leave(&mut self) {
        self.scripting.finish(&mut self.session).await;
        self.assets.iter().for_each(|assets| assets.close());
        self.session.leave().await;
    }
}
