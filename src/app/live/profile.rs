//! Who the user is to others and what they have chosen, from one world to the next.

use anyhow::{Context, Error, Result, ensure};
use url::Url;

use crate::{
    app::{
        config::{Config, avatar_url},
        presence::Outfit,
        stored::{Saver, StateFile},
    },
    base::{
        preferences::{BodyPart, MAX_WORN, Preferences, WornModel},
        text::printable,
    },
};

const MAX_NAME_LENGTH: usize = 32;

pub struct Profile {
    preferences: Preferences,
    saver: Saver,
    outfit: Outfit,
    /// The size that a script has set. It ends with the world.
    scripted_size: Option<f32>,
    offer: AvatarOffer,
}

/// A script's wish to change the avatar, which needs the user's yes.
#[derive(Default)]
enum AvatarOffer {
    #[default]
    None,
    /// With no URL, the plain figure.
    Open(Option<Url>),
    /// The user has refused one in this world, so later ones are dropped.
    Refused,
}

/// No text stands for the plain figure.
fn parse_avatar(text: &str) -> Result<Option<Url>> {
    let url = Some(text.trim())
        .filter(|text| !text.is_empty())
        .map(avatar_url);
    url.transpose()
        .map_err(anyhow::Error::msg)
        .context("That is no avatar's address")
}

impl Profile {
    pub fn new(config: &Config) -> Self {
        Self {
            preferences: config.preferences.clone(),
            saver: Saver::default(),
            outfit: Outfit::of(config),
            scripted_size: None,
            offer: AvatarOffer::None,
        }
    }

    pub fn preferences(&self) -> &Preferences {
        &self.preferences
    }

    pub fn outfit(&self) -> &Outfit {
        &self.outfit
    }

    /// Makes the change here and in the stored file, where another Planetfall may have made others.
    pub fn choose(&mut self, change: impl Fn(&mut Preferences) + Send + 'static) {
        change(&mut self.preferences);
        self.preferences = std::mem::take(&mut self.preferences).within_limits();
        self.outfit.worn.clone_from(&self.preferences.worn);
        self.saver
            .save("your preferences", || Preferences::update(change).map(drop));
    }

    pub fn rename(&mut self, name: &str) -> Result<()> {
        let name = printable(name.trim());
        ensure!(
            (1..=MAX_NAME_LENGTH).contains(&name.chars().count()),
            "A name has from 1 to {MAX_NAME_LENGTH} characters"
        );
        self.outfit.name.clone_from(&name);
        self.choose(move |preferences| preferences.name = Some(name.clone()));
        Ok(())
    }

    pub fn change_avatar(&mut self, text: &str) -> Result<()> {
        self.set_avatar(parse_avatar(text)?);
        Ok(())
    }

    fn set_avatar(&mut self, avatar: Option<Url>) {
        let text = String::from_iter(avatar.iter().map(Url::as_str));
        self.outfit.avatar = avatar;
        self.choose(move |preferences| preferences.avatar = Some(text.clone()));
    }

    pub fn wear(&mut self, text: &str, on: BodyPart) -> Result<()> {
        let url = avatar_url(text.trim()).map_err(anyhow::Error::msg);
        let model = WornModel {
            url: url.context("That is no model's address")?.into(),
            on,
        };
        ensure!(
            self.preferences.worn.len() < MAX_WORN,
            "You can wear {MAX_WORN} things at most"
        );
        self.take_off(Some(model.clone()));
        self.choose(move |preferences| preferences.worn.push(model.clone()));
        Ok(())
    }

    /// With no model, everything.
    pub fn take_off(&mut self, model: Option<WornModel>) {
        self.choose(move |preferences| {
            preferences
                .worn
                .retain(|worn| model.as_ref().is_some_and(|model| model != worn))
        });
    }

    pub fn size(&self) -> f32 {
        self.scripted_size.unwrap_or(self.preferences.size)
    }

    pub fn resize(&mut self, size: f32) {
        self.scripted_size = None;
        self.choose(move |preferences| preferences.size = size);
    }

    pub fn resize_for_script(&mut self, size: f32) {
        self.scripted_size = Some(size);
    }

    /// True if the user is to be asked. An offer that is on show is not replaced, or the answer could be to another.
    pub fn offer_avatar(&mut self, text: &str) -> Result<bool> {
        let avatar = parse_avatar(text)?;
        let is_new = matches!(self.offer, AvatarOffer::None) && avatar != self.outfit.avatar;
        if is_new {
            self.offer = AvatarOffer::Open(avatar);
        }
        Ok(is_new)
    }

    pub fn offer(&self) -> Option<String> {
        match &self.offer {
            AvatarOffer::Open(Some(url)) => Some(url.to_string()),
            AvatarOffer::Open(None) => Some("the plain figure".into()),
            _ => None,
        }
    }

    pub fn answer_offer(&mut self, is_accepted: bool) {
        match std::mem::take(&mut self.offer) {
            AvatarOffer::Open(avatar) if is_accepted => self.set_avatar(avatar),
            _ => self.offer = AvatarOffer::Refused,
        }
    }

    pub fn forget_world(&mut self) {
        (self.scripted_size, self.offer) = (None, AvatarOffer::None);
    }

    pub fn saving_failure(&self) -> Option<Error> {
        self.saver.take_failure()
    }

    pub async fn finish_saving(&mut self) {
        self.saver.finish().await;
    }
}
