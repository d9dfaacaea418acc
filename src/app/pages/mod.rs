//! The live pages of one world's Web entities.

mod browsers;
mod choice;
mod input;

use std::{
    collections::{BTreeMap, BTreeSet},
    time::Duration,
};

use glam::DVec3;
use serde_json::Value as Json;
use url::Url;
use uuid::Uuid;

use self::{
    browsers::Browsers,
    choice::{Candidate, RequestOrReason},
    input::KeyFocus,
};
use super::report::{PageReport, PageWarning};
use crate::{
    base::{
        clock::{MILLISECOND, Micros, SECOND},
        lock,
        text::{ends_with_any, printable},
    },
    entity::{Entity, Kind, braced},
    model::picture::LivePicture,
    scene::Scene,
    scripts::{Foreign, ScriptOrigin, Setup},
    web::{PageCommand, PageEvent, PageRequest},
    world::{World, changes::EntityChange, roles::Role},
};

const REVIEW_INTERVAL: Micros = 100 * MILLISECOND;
/// In metres. The pages are chosen again when the eye has gone so far.
const REVIEW_DISTANCE: f64 = 0.25;
/// A picture waits until a page has been still for the first, or for the second since its first frame.
const SETTLING_TIMES: [Micros; 2] = [700 * MILLISECOND, 3 * SECOND];
const MAX_WARNINGS: usize = 200;
const OFF: &str = "Click to show web pages here";
const FAR: &str = "It shows when you come nearer";
const LOADING: &str = "It is loading";

pub struct WebPages {
    is_on: bool,
    /// A user is there, who can click a card.
    is_live: bool,
    browsers: Browsers,
    /// Of the world's own pages.
    origin: ScriptOrigin,
    foreign: Foreign,
    /// Of the pages of the user's own scripts.
    own: BTreeMap<Uuid, ScriptOrigin>,
    live: BTreeMap<Uuid, LivePage>,
    /// Until its address changes or the user clicks it.
    failed: BTreeMap<Uuid, (PageRequest, String)>,
    /// The entities whose cards give a reason.
    explained: BTreeSet<Uuid>,
    focus: Option<KeyFocus>,
    volume: f32,
    is_review_due: bool,
    reviewed: (DVec3, Micros),
    warnings: Vec<PageWarning>,
    news: Vec<PageNews>,
}

struct LivePage {
    request: PageRequest,
    /// Opened by one of the user's own scripts.
    is_own: bool,
    pace: Option<(Duration, f32)>,
    /// When its first frame came, and its last.
    framed_at: Option<[Micros; 2]>,
    has_text_focus: bool,
    /// When the user last pressed it.
    pressed_at: Option<Micros>,
}

pub enum PageNews {
    /// For scripts, and with `is_own` only for the user's.
    Message {
        page: Uuid,
        message: Json,
        is_own: bool,
    },
    /// The user has clicked a card while pages are off.
    Wanted,
    /// A user with no keys has entered a text field, or left it.
    Keyboard(bool),
    Paste,
    /// Why the user's press on a page has done nothing.
    Refused(String),
}

fn is_same_page(a: &PageRequest, b: &PageRequest) -> bool {
    PageRequest {
        size: b.size,
        ..a.clone()
    } == *b
}

impl WebPages {
    /// `setup` is that of the world's scripts, since its pages may fetch what those may.
    pub fn new(setup: &Setup, foreign: Foreign, is_on: bool, is_live: bool) -> Self {
        let world_url = setup
            .world_url
            .as_ref()
            .filter(|url| url.scheme() == "file");
        Self {
            is_on,
            is_live,
            browsers: Browsers::new(!setup.has_audio, setup.private_folders.clone()),
            origin: ScriptOrigin {
                assets: setup.assets.clone(),
                folder: world_url.and_then(|url| url.join(".").ok()),
            },
            foreign,
            own: BTreeMap::new(),
            live: BTreeMap::new(),
            failed: BTreeMap::new(),
            explained: BTreeSet::new(),
            focus: None,
            volume: 1.0,
            is_review_due: true,
            reviewed: Default::default(),
            warnings: Vec::new(),
            news: Vec::new(),
        }
    }

    pub fn is_on(&self) -> bool {
        self.is_on
    }

    pub fn set_on(&mut self, is_on: bool) {
        self.is_on = is_on;
        self.try_again();
    }

    pub fn try_again(&mut self) {
        self.failed.clear();
        self.is_review_due = true;
    }

    /// Opens those pages again that may use this file, which has been saved.
    pub fn reload_users_of(&mut self, file: &Url, scene: &mut Scene) {
        if !ends_with_any(file.path(), &[".html", ".htm", ".css", ".js"]) {
            return;
        }
        let is_beside = |page: &LivePage| {
            let folder = page.request.url.join(".");
            folder.is_ok_and(|folder| file.as_str().starts_with(folder.as_str()))
        };
        let users = self.live.iter().filter(|(_, page)| is_beside(page));
        for id in Vec::from_iter(users.map(|(id, _)| *id)) {
            self.close(id, scene);
            self.is_review_due = true;
        }
    }

    pub fn set_volume(&mut self, volume: f32) {
        self.is_review_due |= std::mem::replace(&mut self.volume, volume) != volume;
    }

    pub fn note_own(&mut self, id: Uuid, origin: ScriptOrigin) {
        self.own.insert(id, origin);
        self.is_review_due = true;
    }

    pub fn tell(&self, id: Uuid, message: Json) {
        self.browsers.send(id, PageCommand::ScriptEvent(message));
    }

    pub fn take_news(&mut self) -> Vec<PageNews> {
        std::mem::take(&mut self.news)
    }

    pub fn has_news(&self) -> bool {
        !self.news.is_empty()
    }

    /// Whether a picture of the world would now have its pages in it.
    pub fn have_settled(&self, now: Micros) -> bool {
        let [still, longest] = SETTLING_TIMES;
        let has_settled = |page: &LivePage| {
            page.framed_at
                .is_some_and(|[first, last]| now > (last + still).min(first + longest))
        };
        self.live.values().all(has_settled)
    }

    /// Opens and closes pages as the world and the eye have changed, and gives the scene their frames.
    pub fn extract(
        &mut self,
        world: &World,
        changes: &[EntityChange],
        eye: DVec3,
        scene: &mut Scene,
        now: Micros,
    ) {
        if self.explained.is_empty()
            && self.live.is_empty()
            && world.with_role(Role::Page).next().is_none()
        {
            return;
        }
        let concerns_pages = |(id, _): &EntityChange| {
            world
                .kind(*id)
                .is_none_or(|kind| matches!(kind, Kind::Web | Kind::Zone))
        };
        for (id, event) in self.browsers.take_events() {
            self.take_event(id, event, scene, now);
        }
        self.is_review_due |=
            changes.iter().any(concerns_pages) || self.reviewed.0.distance(eye) > REVIEW_DISTANCE;
        if self.is_review_due && (!self.is_live || now >= self.reviewed.1 + REVIEW_INTERVAL) {
            (self.is_review_due, self.reviewed) = (false, (eye, now));
            self.review(world, eye, scene);
        }
    }

    fn review(&mut self, world: &World, eye: DVec3, scene: &mut Scene) {
        self.own.retain(|id, _| world.get(*id).is_some());
        self.failed.retain(|id, _| world.get(*id).is_some());
        let (chosen, others) = choice::choose(
            world,
            eye,
            |id| self.live.contains_key(&id),
            |entity| self.request_of(entity),
        );
        let idle = if self.is_on {
            Some(FAR)
        } else {
            self.is_live.then_some(OFF)
        };
        let mut reasons =
            BTreeMap::from_iter(others.into_iter().map(|id| (id, idle.map(String::from))));
        let mut kept = BTreeSet::new();
        for (page, request) in chosen {
            let id = page.entity.id;
            let reason = match self.is_on.then(|| self.keep_live(&page, request?)) {
                None => idle.map(String::from),
                Some(Ok(())) => kept.insert(id).then(|| LOADING.into()),
                Some(Err(reason)) => Some(reason),
            };
            reasons.insert(id, reason);
        }
        for id in Vec::from_iter(self.live.keys().copied().filter(|id| !kept.contains(id))) {
            self.close(id, scene);
        }
        reasons.retain(|_, reason| reason.is_some());
        let explained = std::mem::replace(&mut self.explained, reasons.keys().copied().collect());
        for id in explained.union(&self.explained) {
            scene.explain_card(*id, reasons.get(id).and_then(Option::as_deref));
        }
    }

    fn request_of(&self, entity: &Entity) -> RequestOrReason {
        let request = choice::request_of(entity).map_err(|error| error.to_string())?;
        match self.failed.get(&entity.id) {
            Some((failed, reason)) if is_same_page(failed, &request) => Err(reason.clone()),
            _ => Ok(request),
        }
    }

    fn keep_live(&mut self, page: &Candidate, request: PageRequest) -> Result<(), String> {
        let id = page.entity.id;
        let own = self.own.get(&id);
        let pace = (
            page.interval(&request.url),
            page.volume() * self.volume.min(1.0),
        );
        let live = match self.live.get_mut(&id) {
            Some(live) if is_same_page(&live.request, &request) && live.is_own == own.is_some() => {
                if std::mem::replace(&mut live.request.size, request.size) != request.size {
                    self.browsers.send(id, PageCommand::Resize(request.size));
                }
                live
            }
            _ => {
                // What a script from elsewhere has set gets none of the world's files, as that script would not.
                let folder = self
                    .origin
                    .folder
                    .clone()
                    .filter(|_| !lock(&self.foreign).contains(&id));
                let of_world = ScriptOrigin {
                    folder,
                    ..self.origin.clone()
                };
                self.browsers
                    .open(id, request.clone(), own.unwrap_or(&of_world));
                let live = LivePage {
                    request,
                    is_own: own.is_some(),
                    pace: None,
                    framed_at: None,
                    has_text_focus: false,
                    pressed_at: None,
                };
                // The keys were meant for the page that was there.
                self.focus.take_if(|focus| focus.page == id);
                self.live.remove(&id);
                self.live.entry(id).or_insert(live)
            }
        };
        if live.pace.replace(pace) != Some(pace) {
            self.browsers.send(id, PageCommand::SetInterval(pace.0));
            self.browsers.send(id, PageCommand::SetVolume(pace.1));
        }
        Ok(())
    }

    fn close(&mut self, id: Uuid, scene: &mut Scene) -> Option<LivePage> {
        self.note_text_focus(id, false, 0);
        self.focus.take_if(|focus| focus.page == id);
        self.browsers.close(id);
        scene.show_picture(id, None);
        self.live.remove(&id)
    }

    fn take_event(&mut self, id: Uuid, event: PageEvent, scene: &mut Scene, now: Micros) {
        let Some(live) = self.live.get_mut(&id) else {
            return;
        };
        match event {
            PageEvent::Frame(frame) => {
                live.framed_at = Some([live.framed_at.map_or(now, |[first, _]| first), now]);
                let path = frame.file.path().into();
                scene.show_picture(id, Some(LivePicture::new(path, frame.size, frame.file)));
            }
            PageEvent::WebEvent(message) => self.news.push(PageNews::Message {
                page: id,
                message,
                is_own: live.is_own,
            }),
            PageEvent::TextFocus(has_focus) => self.note_text_focus(id, has_focus, now),
            PageEvent::Navigated(url) => tracing::debug!(
                "the page of {} shows {}",
                braced(id),
                printable(url.as_str())
            ),
            PageEvent::Warning(reason) => {
                if live.pressed_at.take().is_some_and(|at| now < at + SECOND) {
                    self.news
                        .push(PageNews::Refused(format!("That page: {reason}")));
                }
                let warning = PageWarning {
                    page: printable(live.request.url.as_str()),
                    reason: printable(&reason),
                };
                if self.warnings.len() < MAX_WARNINGS && !self.warnings.contains(&warning) {
                    tracing::info!("the page {}: {}", warning.page, warning.reason);
                    self.warnings.push(warning);
                }
            }
            PageEvent::Failed(reason) => {
                if self.failed.values().all(|(_, earlier)| *earlier != reason) {
                    tracing::warn!(
                        "cannot show the page {}: {}",
                        printable(live.request.url.as_str()),
                        printable(&reason)
                    );
                }
                scene.explain_card(id, Some(&reason));
                self.is_review_due = true;
                let closed = self.close(id, scene);
                self.failed
                    .extend(closed.map(|live| (id, (live.request, reason))));
            }
        }
    }

    /// Each page's address, and why it has failed.
    pub fn failures(&self) -> impl Iterator<Item = (&str, &str)> {
        self.failed
            .values()
            .map(|(request, reason)| (request.url.as_str(), reason.as_str()))
    }

    pub fn report(&self) -> PageReport {
        PageReport {
            live: self.live.len(),
            frames: self.browsers.frames(),
            warnings: self.warnings.clone(),
        }
    }
}
