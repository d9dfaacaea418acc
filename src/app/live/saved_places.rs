//! The home, the bookmarks and the recent places.

use anyhow::{Context, Error, Result};
use tokio::task::JoinSet;

use crate::{
    app::stored::{LastAddress, Places, StateFile},
    base::pose::Pose,
    overte::address::{Address, Place, format_viewpoint, parse_viewpoint},
    stardust::panel::{Destination, PanelState},
};

const RECENT_PLACES: usize = 12;
/// A bookmark that is within this many metres is of the spot where the visitor stands.
const SAME_SPOT: f64 = 2.0;

pub struct SavedPlaces {
    places: Places,
    saving: JoinSet<Result<Places>>,
}

/// Where the visitor stands.
#[derive(Clone)]
pub struct Spot {
    pub address: Address,
    pub feet: Pose,
}

impl Spot {
    /// As an address. Thousandths are enough, and keep it short enough to pass on.
    fn text(&self) -> String {
        let rounded = |number: f64| (number * 1000.0).round() / 1000.0 + 0.0;
        let feet = Pose {
            position: self.feet.position.map(rounded),
            rotation: glam::DQuat::from_array(self.feet.rotation.to_array().map(rounded)),
        };
        self.address.at(&format_viewpoint(feet)).to_string()
    }

    fn is_marked_by(&self, bookmark: &str) -> bool {
        Address::parse_stored(bookmark).is_ok_and(|marked| match parse_viewpoint(&marked.path) {
            Some(feet) => {
                marked.is_same_place(&self.address)
                    && feet.position.distance(self.feet.position) < SAME_SPOT
            }
            None => marked == self.address,
        })
    }
}

/// In whole metres, as the address field takes it.
pub fn position_text(feet: Pose) -> String {
    let [x, y, z] = (feet.position.round() + 0.0).to_array();
    format!("At /{x},{y},{z}")
}

fn destination(text: &str) -> Destination {
    let mut destination = Destination {
        title: text.into(),
        address: text.into(),
        ..Destination::default()
    };
    if let Ok(address) = Address::parse_stored(text) {
        destination.title = match &address.place {
            Place::Domain { host, port } => format!("{host}:{port}"),
            _ => address.name().into(),
        };
        let path = || address.path.trim_end_matches('/').into();
        destination.description = parse_viewpoint(&address.path).map_or_else(path, position_text);
    }
    destination
}

impl SavedPlaces {
    pub fn read() -> Self {
        Self {
            places: Places::read_or_warn().unwrap_or_default(),
            saving: JoinSet::new(),
        }
    }

    fn change(&mut self, what: &'static str, change: impl FnOnce(&mut Places) + Send + 'static) {
        self.saving.spawn_blocking(move || {
            Places::update(change).with_context(|| format!("cannot save {what}"))
        });
    }

    pub fn note_visit(&mut self, address: String) {
        self.saving.spawn_blocking(move || {
            let last = LastAddress {
                address: address.clone(),
            };
            let note = |places: &mut Places| {
                places.recent.retain(|recent| *recent != address);
                places.recent.insert(0, address);
                places.recent.truncate(RECENT_PLACES);
            };
            last.write()
                .and(Places::update(note))
                .context("cannot remember this address")
        });
    }

    pub fn switch_bookmark(&mut self, spot: Spot) {
        self.change("the bookmark", move |places| {
            match places
                .bookmarks
                .iter()
                .position(|bookmark| spot.is_marked_by(bookmark))
            {
                Some(index) => _ = places.bookmarks.remove(index),
                None => places.bookmarks.insert(0, spot.text()),
            }
        });
    }

    pub fn drop_bookmark(&mut self, address: String) {
        self.change("the bookmarks", move |places| {
            places.bookmarks.retain(|bookmark| *bookmark != address)
        });
    }

    pub fn set_home(&mut self, spot: Spot) {
        self.change("your home", move |places| places.home = Some(spot.text()));
    }

    pub fn has_home(&self) -> bool {
        self.places.home.is_some()
    }

    pub fn home(&self) -> Result<Address> {
        let home = self.places.home.as_ref();
        Address::parse_stored(home.context(
            "You have no home yet. Go to where you want it, and set it on the Saved page",
        )?)
    }

    /// Takes a save that has ended.
    pub fn next_saved(&mut self) -> Option<Result<()>> {
        let saved = self.saving.try_join_next()?.map_err(Error::from).flatten();
        Some(saved.map(|places| self.places = places))
    }

    /// Adds its part of what the panel shows.
    pub fn describe(&self, state: PanelState, here: Option<&Spot>) -> PanelState {
        let destinations = |addresses: &[String]| {
            addresses
                .iter()
                .map(|address| destination(address))
                .collect()
        };
        let Places {
            bookmarks,
            recent,
            home,
        } = &self.places;
        PanelState {
            home: home.as_deref().map(destination),
            bookmarks: destinations(bookmarks),
            recent: destinations(recent),
            is_bookmarked: here
                .is_some_and(|here| bookmarks.iter().any(|bookmark| here.is_marked_by(bookmark))),
            ..state
        }
    }
}
