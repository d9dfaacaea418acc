//! The directory's list of places, and the pictures of those that are in view.

use std::{collections::BTreeMap, rc::Rc, sync::Arc};

use anyhow::{Context, Result, bail};
use image::{RgbImage, imageops::FilterType};
use tokio::task::JoinSet;
use url::Url;

use crate::{
    app::{config::Config, source},
    assets::{
        cache::Cache,
        fetch::{Fetcher, Trust, literal_address},
        formats::decode_image,
    },
    base::text::printable,
    directory::places::Listing,
    overte::address::{Address, Place},
    stardust::{
        panel::{Destination, PanelState},
        sheet::SheetPicture,
    },
};

const PICTURE_SIZE: [u32; 2] = [256, 144];
/// Beyond this many, those that are out of view are forgotten.
const MOST_PICTURES: usize = 128;
const PICTURES_AT_ONCE: usize = 6;

pub struct ListedPlaces {
    config: Rc<Config>,
    fetcher: Arc<Fetcher>,
    places: Arc<[Destination]>,
    /// What stands in for an empty list.
    note: String,
    /// By URL. Nothing for one that is on its way, or has failed.
    pictures: BTreeMap<String, Option<SheetPicture>>,
    tasks: JoinSet<Fetched>,
}

enum Fetched {
    List(Result<Vec<Listing>>),
    Picture(String, Result<RgbImage>),
}

fn destination(listing: Listing) -> Destination {
    Destination {
        address: Address {
            place: Place::Listed(listing.name.clone()),
            path: "/".into(),
        }
        .to_string(),
        title: printable(&listing.name),
        description: printable(&Vec::from_iter(listing.description.split_whitespace()).join(" ")),
        people: Some(listing.people),
        picture_url: listing.thumbnail.filter(|url| !url.is_empty()),
    }
}

async fn picture(fetcher: &Fetcher, url: &str) -> Result<RgbImage> {
    let file = fetcher.get(&Url::parse(url)?, 0.0).await?;
    let [width, height] = PICTURE_SIZE;
    let shrink = move || {
        let image = decode_image(&file, &|_| bail!("it names another file"))?;
        // Cropping comes first, or a long thin image would be made huge.
        let scale =
            (image.width() as f32 / width as f32).min(image.height() as f32 / height as f32);
        let [across, down] = PICTURE_SIZE.map(|side| ((side as f32 * scale) as u32).max(1));
        let middle = image.crop_imm(
            (image.width() - across) / 2,
            (image.height() - down) / 2,
            across,
            down,
        );
        Ok(middle
            .resize_exact(width, height, FilterType::Triangle)
            .into_rgb8())
    };
    tokio::task::spawn_blocking(shrink).await?
}

impl ListedPlaces {
    pub fn new(config: Rc<Config>, cache: &Arc<Cache>) -> Self {
        // Strangers name the pictures, so those reach no further than the directory itself is.
        let trust = literal_address(&config.directory_url).map_or(Trust::Public, Trust::of_address);
        Self {
            fetcher: Arc::new(source::fetcher(&config, cache, trust, None)),
            places: Arc::default(),
            note: String::new(),
            pictures: BTreeMap::new(),
            tasks: JoinSet::new(),
            config,
        }
    }

    pub fn ask_for_list(&mut self) {
        self.note = match self.config.directory() {
            Ok(directory) => {
                self.tasks.spawn(async move {
                    Fetched::List(directory.places(None).await.map(|places| places.open))
                });
                "Looking for places".into()
            }
            Err(error) => format!("No places are listed: {error}"),
        };
    }

    pub fn ask_for_pictures(&mut self, urls: &[String]) {
        if self.pictures.len() > MOST_PICTURES {
            self.pictures.retain(|url, _| urls.contains(url));
        }
        for url in urls {
            if self.tasks.len() < PICTURES_AT_ONCE && !self.pictures.contains_key(url) {
                self.pictures.insert(url.clone(), None);
                let (fetcher, url) = (self.fetcher.clone(), url.clone());
                self.tasks.spawn(async move {
                    let picture = picture(&fetcher, &url).await;
                    Fetched::Picture(url, picture)
                });
            }
        }
    }

    /// Takes what has come. True if anything has.
    pub fn take_fetched(&mut self) -> bool {
        let Some(Ok(fetched)) = self.tasks.try_join_next() else {
            return false;
        };
        match fetched {
            Fetched::List(list) => match list.context("cannot list the busy places") {
                Ok(list) => {
                    self.places = list.into_iter().map(destination).collect();
                    self.note = "No place is online.".into();
                }
                Err(error) => {
                    tracing::warn!("{}", printable(&format!("{error:#}")));
                    self.note = super::summary::error(&error);
                }
            },
            Fetched::Picture(url, Ok(picture)) => {
                _ = self
                    .pictures
                    .insert(url, Some(SheetPicture(picture.into())))
            }
            Fetched::Picture(url, Err(error)) => tracing::info!(
                "{}",
                printable(&format!("no picture from {url}: {error:#}"))
            ),
        }
        true
    }

    /// Adds its part of what the panel shows.
    pub fn describe(&self, state: PanelState) -> PanelState {
        let pictures = self
            .pictures
            .iter()
            .filter_map(|(url, picture)| Some((url.clone(), picture.clone()?)));
        PanelState {
            busy_places: self.places.clone(),
            places_note: self.note.clone(),
            pictures: pictures.collect(),
            ..state
        }
    }
}
