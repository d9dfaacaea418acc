//! One world, for as long as the visitor is in it.

use std::sync::{Arc, Mutex};

use anyhow::Result;

use super::{
    chat,
    handling::Handling,
    presence::Presence,
    scripting::Scripting,
    session::{Link, Session},
    sounds::Sounds,
    source::Source,
    stored::{Places, Settings, Stored},
    travel::{Portals, Trip},
};
use crate::{
    assets::{Assets, cache::Cache, fetch::Trust},
    audio::Mix,
    basics::clock::Micros,
    cli::Options,
    entity::{
        feed::{Event, Order},
        people::Visitor,
    },
    scene::Scene,
    scripts::{Cue, Setup},
};

#[derive(Default)]
pub struct Venue {
    /// How the visitor came. Its trust is what this world has earned, which is all that its links get.
    pub trip: Option<Trip>,
    name: Option<String>,
    pub session: Session,
    pub assets: Option<Arc<Assets>>,
    pub scene: Option<Scene>,
    pub complete_at: Option<Micros>,
    pub portals: Portals,
    pub scripting: Scripting,
    pub handling: Handling,
    pub presence: Presence,
    sounds: Sounds,
    /// Chat that has not been shown yet.
    pub unread: Vec<String>,
    pub was_told_to_mute: bool,
}

/// How much of a world's life a visit takes part in.
pub struct Part<'a> {
    pub options: &'a Options,
    pub is_seen: bool,
    pub mix: Option<&'a Arc<Mutex<Mix>>>,
}

impl Venue {
    pub fn new(
        trip: &Trip,
        name: String,
        source: Source,
        cache: Arc<Cache>,
        options: &Options,
        has_life: bool,
    ) -> Self {
        let mut venue = Self {
            trip: Some(Trip {
                origin: source.trust,
                ..trip.clone()
            }),
            name: Some(name),
            assets: Some(Assets::new(source.fetcher, cache)),
            ..Self::default()
        };
        if has_life {
            (venue.scripting, venue.presence) =
                (Scripting::of(&trip.address), Presence::new(options));
        }
        venue
            .session
            .attach(source.events, source.orders, source.task);
        venue
            .session
            .order(Order::Subscribe(chat::CHANNEL.into(), true));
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
            options,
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
                    self.scripting.cue(Cue::Message(message));
                }
                Event::Called(call) => self.scripting.cue(Cue::Remote(call)),
                _ => self.was_told_to_mute = true,
            }
        }
        self.presence
            .advance(&self.session, assets, options, visitor, is_seen);
        if !options.no_scripts {
            self.scripting
                .start_if_needed(&self.session, now, |settings| Setup {
                    address: trip.address.clone(),
                    assets: assets.clone(),
                    mix: mix.cloned(),
                    settings,
                    name: self.presence.name.clone(),
                    avatar: options.avatar.iter().map(url::Url::as_str).collect(),
                    private_folders: [Places::path(), Settings::path()]
                        .into_iter()
                        .filter_map(|file| Some(file.ok()?.parent()?.into()))
                        .collect(),
                })?;
        }
        self.scripting
            .advance(now, &mut self.session, &mut self.handling, visitor);
        // A picture must not depend on how long loading took.
        if self.complete_at.is_some() || is_seen && self.session.link == Link::Loaded {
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
            (self.name(), self.session.world.held(), self.progress());
        match self.session.link {
            Link::Nowhere => None,
            Link::Connecting => Some(format!("Connecting to {place}")),
            Link::Reconnecting => Some(format!("Lost {place}; trying again")),
            _ if done < wanted => Some(format!(
                "Loading {place}: {entities} entities, {done} of {wanted} assets"
            )),
            link if link == Link::Loading || self.complete_at.is_none() => {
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
