//! What the panel is told.

use super::Cockpit;
use crate::{
    app::{config::Config, replica::ConnectionState, venue::Venue},
    overte::address::{Address, Place},
    stardust::panel::{Destination, PanelState, PersonRow},
};

fn destination(address: &str) -> Destination {
    let title = Address::parse_stored(address).map(|address| {
        match (&address.place, address.path.trim_end_matches('/')) {
            (Place::Domain { host, port }, path) => format!("{host}:{port}{path}"),
            (Place::Listed(name), path) => format!("{name}{path}"),
            (Place::WorldFile(_), _) => address.name().into(),
        }
    });
    Destination {
        title: title.unwrap_or_else(|_| address.into()),
        address: address.into(),
    }
}

/// What failed comes last in a URL, and there is little room.
fn failure(url: &str, reason: &str) -> String {
    format!(
        "{}: {reason}",
        url.rsplit('/')
            .next()
            .filter(|name| !name.is_empty())
            .unwrap_or(url)
    )
}

impl Cockpit {
    pub(super) fn facts(&self, venue: &Venue, config: &Config) -> PanelState {
        let microphone = self.voice.is_recording();
        if !self.panel.is_open() {
            return PanelState {
                microphone,
                ..PanelState::default()
            };
        }
        let (world, here) = (
            &venue.session.world,
            venue.trip.as_ref().map(|trip| trip.address.to_string()),
        );
        let state = self.activity.clone().unwrap_or_else(|| {
            match (venue.session.link, venue.session.admission) {
                (ConnectionState::Nowhere, _) => "Choose a place to go to".into(),
                (_, None) => format!("A world file of {} entities", world.len()),
                (_, Some(_)) => match world.people().count() {
                    0 => "Connected; nobody else is here".into(),
                    1 => "Connected, with 1 other person".into(),
                    others => format!("Connected, with {others} other people"),
                },
            }
        });
        let (assets, scripts) = (
            venue
                .assets
                .as_ref()
                .map(|assets| assets.stats())
                .unwrap_or_default(),
            venue.scripting.stats(),
        );
        let failures = assets
            .failed
            .iter()
            .map(|(url, reason)| failure(url, reason));
        PanelState {
            place: venue.name(),
            state,
            notice: self.notice.clone(),
            question: self.question.as_ref().map(|trip| {
                trip.as_ref()
                    .map_or("the last place".into(), |trip| trip.address.to_string())
            }),
            microphone,
            busy_places: self.busy_places.clone(),
            bookmarks: self
                .places
                .bookmarks
                .iter()
                .map(|address| destination(address))
                .collect(),
            recent: self
                .places
                .recent
                .iter()
                .map(|address| destination(address))
                .collect(),
            can_go_back: !self.way_back.is_empty(),
            is_bookmarked: here.is_some_and(|here| self.places.bookmarks.contains(&here)),
            is_tabletop: self.wants_tabletop,
            runs_scripts: venue.scripting.is_allowed() && !config.no_scripts,
            account: self.account.clone(),
            failures: failures
                .chain(
                    scripts
                        .failed
                        .iter()
                        .map(|failed| failure(&failed.script, &failed.reason)),
                )
                .collect(),
            chat: self.chat.iter().cloned().collect(),
            people: self.neighbours(venue),
        }
    }

    /// By name, so that a row does not move from under the finger.
    pub(super) fn neighbours(&self, venue: &Venue) -> Vec<PersonRow> {
        let others = venue
            .session
            .world
            .people()
            .filter(|(id, _)| self.shunned.iter().all(|shunned| shunned.id != *id));
        let others = others.map(|(id, person)| PersonRow {
            id,
            name: person.name.clone(),
            is_muted: false,
            is_ignored: false,
        });
        let mut people = Vec::from_iter(others.chain(self.shunned.iter().cloned()));
        people.sort_by(|a, b| (&a.name, a.id).cmp(&(&b.name, b.id)));
        people
    }
}
