//! Which pages are live, and at what size, rate and volume.

use std::{sync::Arc, time::Duration};

use anyhow::{Context, Result};
use glam::DVec3;
use url::Url;
use uuid::Uuid;

use crate::{
    base::{text::printable, typed_url},
    entity::{Entity, Host, prop},
    web::PageRequest,
    world::{World, index::Bounds, roles::Role},
};

pub const MAX_LIVE: usize = 6;
const INCHES_PER_METRE: f32 = 39.3701;
/// A live page counts as this much nearer, so that two at one distance do not take turns.
const LIVE_ADVANTAGE: f64 = 0.7;
/// In radians. A page that looks smaller is not worth a browser's tab.
const LEAST_APPARENT_SIZE: f64 = 0.02;
const FRAMES_PER_RADIAN: f64 = 60.0;
/// Overte gives YouTube this rate, whatever `maxFPS` says.
const VIDEO_FPS: u64 = 30;
/// Overte's default `userAgent` names this phone, and a Chrome so old that many sites turn it away.
const DEFAULT_DEVICE: &str = "Nexus 5 Build/MRA58N";
/// In metres. Beyond it, the sound falls with the distance.
const FULL_VOLUME_RANGE: f64 = 4.0;

/// The error says why the page cannot be shown.
pub type RequestOrReason = Result<PageRequest, String>;

pub struct Candidate {
    pub entity: Arc<Entity>,
    distance: f64,
}

impl Candidate {
    fn apparent_size(&self) -> f64 {
        f64::from(self.entity.dimensions().truncate().max_element()) / self.distance.max(0.01)
    }

    pub fn interval(&self, url: &Url) -> Duration {
        let is_video = url
            .host_str()
            .is_some_and(|host| host == "youtube.com" || host.ends_with(".youtube.com"));
        let most = if is_video {
            VIDEO_FPS
        } else {
            self.entity.integer(prop::MAX_FPS)
        };
        let worthwhile = match self.entity.flag(prop::VISIBLE) {
            true => (self.apparent_size() * FRAMES_PER_RADIAN) as u64,
            false => 0,
        };
        Duration::from_secs(1) / worthwhile.min(most).max(1) as u32
    }

    /// In twentieths, so that a swaying head is no news.
    pub fn volume(&self) -> f32 {
        ((FULL_VOLUME_RANGE / self.distance.max(FULL_VOLUME_RANGE) * 20.0).round() / 20.0) as f32
    }
}

/// The pages that are to be live, nearest first, and the others. What other people wear shows no page.
/// One that has no request is among the first, but takes no other's place.
pub fn choose(
    world: &World,
    eye: DVec3,
    is_live: impl Fn(Uuid) -> bool,
    request_of: impl Fn(&Entity) -> RequestOrReason,
) -> (Vec<(Candidate, RequestOrReason)>, Vec<Uuid>) {
    let pages = world
        .with_role(Role::Page)
        .filter(|entity| matches!(entity.host, Host::Domain | Host::Local));
    let mut pages = Vec::from_iter(
        pages
            .filter(|entity| world.is_shown_here(entity))
            .filter_map(|entity| {
                let distance = Bounds::of(entity, world.pose(entity.id).ok()?)
                    .distance_to(Bounds::cube(eye, 0.0));
                let advantage = if is_live(entity.id) {
                    LIVE_ADVANTAGE
                } else {
                    1.0
                };
                Some((
                    advantage,
                    Candidate {
                        entity: entity.clone(),
                        distance,
                    },
                ))
            }),
    );
    pages.sort_by(|(a_advantage, a), (b_advantage, b)| {
        let is_hidden = |page: &Candidate| !page.entity.flag(prop::VISIBLE);
        is_hidden(a)
            .cmp(&is_hidden(b))
            .then((a.distance * a_advantage).total_cmp(&(b.distance * b_advantage)))
    });
    let (mut chosen, mut others) = (Vec::new(), Vec::new());
    let mut room = MAX_LIVE;
    for (advantage, page) in pages {
        if room > 0 && page.apparent_size() >= LEAST_APPARENT_SIZE * advantage {
            let request = request_of(&page.entity);
            room -= usize::from(request.is_ok());
            chosen.push((page, request));
        } else {
            others.push(page.entity.id);
        }
    }
    (chosen, others)
}

pub fn request_of(entity: &Entity) -> Result<PageRequest> {
    let address = |prop| typed_url::parse(entity.text(prop));
    let pixels =
        entity.dimensions().truncate() * INCHES_PER_METRE * entity.integer(prop::DPI) as f32;
    let script_url = match entity.text(prop::SCRIPT_URL).trim() {
        "" => None,
        _ => Some(address(prop::SCRIPT_URL).context("its scriptURL is not a complete URL")?),
    };
    Ok(PageRequest {
        url: address(prop::SOURCE_URL).context("its sourceUrl is not a complete URL")?,
        size: pixels.round().as_uvec2().max(glam::UVec2::ONE).into(),
        is_transparent: !entity.flag(prop::USE_BACKGROUND),
        script_url,
        user_agent: Some(entity.text(prop::USER_AGENT).trim())
            .filter(|name| !name.is_empty() && !name.contains(DEFAULT_DEVICE))
            .map(printable),
    })
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::{
        entity::Change,
        testing::{entity, id},
    };

    fn world_of(distances: &[f64]) -> World {
        let mut world = World::default();
        for (number, distance) in (2..).zip(distances) {
            let page = json!({"type": "Web", "sourceUrl": "https://example.invalid", "maxFPS": 20, "position": [0, 0, -distance], "dimensions": [1, 0.5, 0]});
            world.apply(Change::Add(entity(number, page)));
        }
        world
    }

    fn all_but(failed: u128) -> impl Fn(&Entity) -> RequestOrReason {
        move |page| {
            let request = request_of(page).ok().filter(|_| page.id != id(failed));
            request.ok_or(String::new())
        }
    }

    #[test]
    fn the_nearest_few_are_live_and_one_that_is_live_is_not_replaced_for_a_step() {
        let world = world_of(&[1.0, 2.0, 3.0, 4.0, 5.0, 6.5, 6.0]);
        assert_eq!(
            choose(&world, DVec3::ZERO, |_| false, all_but(0)).1,
            [id(7)]
        );
        assert_eq!(
            choose(&world, DVec3::ZERO, |live| live != id(8), all_but(0)).1,
            [id(8)]
        );
        assert!(
            choose(&world, DVec3::ZERO, |_| false, all_but(2))
                .1
                .is_empty()
        );
        assert_eq!(
            choose(&world_of(&[60.0]), DVec3::ZERO, |_| false, all_but(0)).1,
            [id(2)]
        );
    }

    #[test]
    fn only_a_user_agent_that_the_author_chose_is_used() {
        let overtes = "Mozilla/5.0 (Linux; Android 6.0; Nexus 5 Build/MRA58N) Chrome/69.0";
        let names = ["", overtes, " Kiosk\r\nCookie: a"].map(|name| {
            let page =
                json!({"type": "Web", "sourceUrl": "https://example.invalid", "userAgent": name});
            request_of(&entity(1, page)).unwrap().user_agent
        });
        assert_eq!(names, [None, None, Some("Kiosk  Cookie: a".into())]);
    }

    #[test]
    fn rate_and_volume_fall_with_distance_and_the_size_follows_dpi() {
        let (pages, _) = choose(
            &world_of(&[1.0, 12.0, 40.0]),
            DVec3::ZERO,
            |_| false,
            all_but(0),
        );
        let request = pages[0].1.clone().unwrap();
        assert_eq!(request.size, [1181, 591]);
        let figures = pages
            .iter()
            .map(|(page, _)| (page.interval(&request.url).as_millis(), page.volume()));
        assert_eq!(
            Vec::from_iter(figures),
            [(50, 1.0), (200, 0.35), (1000, 0.1)]
        );
    }
}
