//! What a user in a Stardust session has: the panel, moving about, touching things, and sound.

mod console;
mod facts;
mod locomotion;
mod requests;
mod tabletop;
mod touch;
mod voice;
mod wishes;

use std::{
    cell::LazyCell,
    collections::VecDeque,
    rc::Rc,
    sync::{Arc, Mutex},
};

use anyhow::{Context, Result};
use glam::{Affine3A, DQuat, Quat, Vec3};
use tokio::task::JoinSet;

use self::{console::Console, requests::Done, tabletop::Tabletop, touch::Touch, voice::AudioIo};
use super::{
    config::Config,
    stored::{Places, StateFile},
    travel::{Diversion, TravelRequest},
    venue::Venue,
};
use crate::{
    assets::cache::Cache,
    audio::Mix,
    base::{
        clock::{self, Micros, SECOND},
        pose::Pose,
        text::printable,
    },
    entity::people::Visitor,
    stardust::{
        Compositor, Label,
        gestures::{Gesture, Gestures},
        input::{Device, InputSource, Signal},
        overlay::{Drawing, Overlay, Shape},
        panel::{Destination, Panel, PanelRequest, PanelRevision, PersonRow},
        presenter::Presenter,
    },
};

/// From the head when it is first seen: low, and to the left.
const PANEL_OFFSET: Vec3 = Vec3::new(-0.36, -0.3, -0.58);
/// From the head: ahead, and a little below the eyes.
const STATUS_OFFSET: Vec3 = Vec3::new(0.0, -0.3, -1.2);
const NEWS_TIME: Micros = 4 * SECOND;
/// The field that stands for the world follows the head in steps of this many metres.
const BACKDROP_STEP: f32 = 0.2;
const BEAM_WIDTH: f32 = 0.003;

pub struct Cockpit {
    pub diversion: Option<Diversion>,
    senses: Box<dyn InputSource>,
    gestures: Gestures,
    overlay: Overlay,
    panel: Panel,
    touch: Touch,
    voice: AudioIo,
    console: Console,
    errands: JoinSet<Result<Done>>,
    wants_tabletop: bool,
    tabletop: Option<Tabletop>,
    /// Left and right, relative to the client's root.
    hands: [Option<Affine3A>; 2],
    captured: Vec<u64>,
    /// What the panel, the backdrop and the drawing were last made for.
    seated_at: Option<Affine3A>,
    backdrop_at: Option<Vec3>,
    drawn: Option<(PanelRevision, Drawing)>,
    shown: Drawing,
    is_in_use: bool,
    has_arrived: bool,
    /// A script has moved the visitor since portals were last looked for.
    was_carried: bool,
    activity: Option<String>,
    /// Floats before the user until this time.
    news: Option<(String, Micros)>,
    status: Option<Label>,
    notice: String,
    /// A script's wish, which waits for the user's answer. `None` inside is the way back.
    question: Option<Option<TravelRequest>>,
    /// The user has refused one in this world, so later ones are dropped.
    has_refused: bool,
    way_back: Vec<TravelRequest>,
    demo: Option<String>,
    places: Places,
    busy_places: Vec<Destination>,
    account: Option<String>,
    chat: VecDeque<String>,
    /// People who are muted or ignored.
    shunned: Vec<PersonRow>,
}

impl Cockpit {
    pub async fn new(
        compositor: Rc<dyn Compositor>,
        cache: Arc<Cache>,
        config: &Config,
        demo: Option<String>,
    ) -> Result<Self> {
        let store = move |shape: Shape| {
            let file = shape.glb().and_then(|bytes| cache.store(&bytes, "glb", ""));
            Some((
                shape,
                file.inspect_err(crate::stardust::overlay::warn_of).ok()?,
            ))
        };
        let files =
            tokio::task::spawn_blocking(move || Shape::ALL.into_iter().filter_map(store).collect());
        let overlay = Overlay::new(compositor.clone(), files.await?);
        let mut cockpit = Self {
            diversion: None,
            senses: compositor
                .take_input(overlay.files())
                .await
                .context("cannot take input")?,
            gestures: Gestures::default(),
            overlay,
            panel: Panel::default(),
            touch: Touch::default(),
            voice: AudioIo::open(config).await,
            console: Console::open(config),
            errands: JoinSet::new(),
            wants_tabletop: config.tabletop,
            tabletop: None,
            hands: [None; 2],
            captured: Vec::new(),
            seated_at: None,
            backdrop_at: None,
            drawn: None,
            shown: Drawing::default(),
            is_in_use: config.panel,
            has_arrived: false,
            was_carried: false,
            activity: None,
            news: None,
            status: None,
            notice: String::new(),
            question: None,
            has_refused: false,
            way_back: Vec::new(),
            demo,
            places: Places::read_or_warn().unwrap_or_default(),
            busy_places: Vec::new(),
            account: config.account().map(|account| account.username),
            chat: VecDeque::new(),
            shunned: Vec::new(),
        };
        if config.panel {
            cockpit.panel.open();
        }
        Ok(cockpit)
    }

    pub fn mix(&self) -> Option<&Arc<Mutex<Mix>>> {
        self.voice.mix()
    }

    /// The user has the panel to go on with, so a failure need not end the program.
    pub fn is_in_use(&self) -> bool {
        self.is_in_use
    }

    fn announce(&mut self, news: String) {
        self.news = Some((news, clock::now() + NEWS_TIME));
    }

    pub fn tell_of(&mut self, mishap: String, opens_panel: bool) {
        self.notice = mishap.clone();
        self.announce(mishap);
        if opens_panel {
            self.panel.open();
        }
    }

    pub fn forget_world(&mut self) {
        (self.touch, self.tabletop, self.question, self.has_refused) = Default::default();
        self.shunned.clear();
        self.chat.clear();
        self.voice.forget_world();
    }

    /// Over a miniature, the visitor stays in the world where they were.
    pub fn visitor(&self, stage: &Presenter) -> Option<Visitor> {
        if let Some(tabletop) = &self.tabletop {
            return Some(Visitor::standing_at(tabletop.left_at));
        }
        let to_world = stage.to_world();
        Some(Visitor {
            head: stage.head()?,
            feet: Pose::of(stage.view().inverse()) * stage.footing(),
            hands: self
                .hands
                .map(|hand| Some(Pose::of(to_world * hand?.as_daffine3()))),
        })
    }

    /// `activity` comes a few times a second: what the visit is waiting for, if anything.
    pub fn advance(
        &mut self,
        now: Micros,
        stage: &mut Presenter,
        venue: &mut Venue,
        config: &Config,
        activity: Option<Option<String>>,
    ) {
        let Some(standing) = stage.tracking() else {
            return;
        };
        let head = standing.feet * standing.head;
        self.follow_head(standing.feet, head);
        let (inputs, signals) = self.senses.take();
        for signal in signals {
            match signal {
                Signal::Key(key) => self.panel.key(key),
                Signal::Dismissed => self.panel.requests.push(PanelRequest::Leave),
                Signal::Pressed(press) => self.panel.press(press),
                Signal::PanelMoved(placement) => self.panel.placement = placement,
            }
        }
        let mut gestures = self.gestures.follow(&inputs, head, now);
        self.hands = [true, false].map(|is_left| {
            gestures
                .iter()
                .filter(|gesture| gesture.is_left == is_left)
                .find_map(palm)
        });
        let busy = Vec::from_iter(self.holders());
        let beams = self
            .panel
            .take_gestures(&mut gestures, self.senses.has_toolkit(), |id| {
                busy.contains(&id)
            });
        venue.scripting.controls = [true, false].map(|is_left| {
            let is_it = |gesture: &&Gesture| {
                gesture.is_left == is_left && gesture.input.device != Device::Pointer
            };
            let held = gestures
                .iter()
                .find(is_it)
                .map(|gesture| gesture.input.buttons)
                .unwrap_or_default();
            [
                held.select.into(),
                held.grab.into(),
                held.stick.x,
                -held.stick.y,
            ]
        });
        let mut aids = Drawing {
            labels: Vec::new(),
            shapes: beams
                .into_iter()
                .map(|(ray, length)| beam(ray, length))
                .collect(),
        };
        if venue.scene.is_some() {
            self.follow_tabletop(stage, venue);
            self.steer(now, &gestures, stage, venue, &mut aids);
            self.grant_wishes(stage, venue);
        }
        self.keep_captures();

        self.is_in_use |= self.panel.is_open();
        self.panel.requests.extend(self.console.requests());
        let is_asked = self.answer_requests(stage, venue, config);
        if is_asked || activity.is_some() {
            self.activity = activity.unwrap_or(self.activity.take());
            self.panel.tell(self.facts(venue, config));
            self.update_status(
                now,
                standing.feet * stage.footing().to_affine(),
                standing.head.translation.y,
            );
        }
        aids.labels.extend(self.status.clone());
        aids.shapes.extend(
            self.status
                .iter()
                .map(|label| (Shape::Backing, label.backing())),
        );
        self.draw(aids);
    }

    fn follow_head(&mut self, feet: Affine3A, head: Affine3A) {
        if self.seated_at.replace(feet) != Some(feet) {
            let eye = Vec3::Y * feet.inverse().transform_point3(head.translation.into()).y;
            let facing = Quat::from_rotation_y(f32::atan2(-PANEL_OFFSET.x, -PANEL_OFFSET.z));
            self.panel.placement =
                feet * Affine3A::from_rotation_translation(facing, eye + PANEL_OFFSET);
        }
        let place = Vec3::from(head.translation);
        if self
            .backdrop_at
            .is_none_or(|last| last.distance(place) > BACKDROP_STEP)
            && self.senses.place_backdrop(Affine3A {
                translation: head.translation,
                ..feet
            })
        {
            self.backdrop_at = Some(place);
        }
    }

    fn holders(&self) -> impl Iterator<Item = u64> {
        self.touch
            .holders()
            .chain(self.tabletop.iter().flat_map(Tabletop::holders))
    }

    /// An input is kept from other clients only while it holds something.
    fn keep_captures(&mut self) {
        let wanted = Vec::from_iter(self.holders().chain(self.panel.holder()));
        for (ids, others, is_wanted) in [
            (&self.captured, &wanted, false),
            (&wanted, &self.captured, true),
        ] {
            ids.iter()
                .filter(|id| !others.contains(id))
                .for_each(|id| self.senses.capture(*id, is_wanted));
        }
        self.captured = wanted;
    }

    /// It stays where it first appeared, for as long as there is something to say.
    fn update_status(&mut self, now: Micros, footing: Affine3A, eye_height: f32) {
        self.news.take_if(|(_, until)| now >= *until);
        let text = self
            .activity
            .clone()
            .or_else(|| Some(self.news.as_ref()?.0.clone()))
            .filter(|text| !self.panel.is_open() && !text.trim().is_empty());
        let placement = self.status.take().map_or(
            footing * Affine3A::from_translation(Vec3::Y * eye_height + STATUS_OFFSET),
            |label| label.placement,
        );
        self.status = text.map(|text| Label {
            text: printable(&text),
            placement,
        });
    }

    fn draw(&mut self, aids: Drawing) {
        let wanted = (self.panel.revision(), aids);
        if self.drawn.as_ref() != Some(&wanted) {
            // A toolkit needs none while only a beam moves.
            let face = LazyCell::new(|| self.panel.view());
            self.shown = Drawing::default();
            if !self.senses.has_toolkit() {
                self.shown.add(&face.drawing, face.placement);
            }
            self.shown.add(&wanted.1, Affine3A::IDENTITY);
            let is_same = self
                .drawn
                .as_ref()
                .is_some_and(|(panel, _)| *panel == wanted.0);
            self.drawn = (is_same || self.senses.place_panel(&face)).then_some(wanted);
        }
        self.overlay.show(&self.shown);
    }
}

/// A controller is held with the thumb up.
fn palm(gesture: &Gesture) -> Option<Affine3A> {
    let roll = std::f64::consts::FRAC_PI_2 * if gesture.is_left { 1.0 } else { -1.0 };
    match gesture.input.device {
        Device::Pointer => None,
        Device::Hand => Some(gesture.input.pose),
        Device::Controller => {
            Some(gesture.input.pose * Affine3A::from_quat(DQuat::from_rotation_z(roll).as_quat()))
        }
    }
}

fn beam(ray: Affine3A, length: f32) -> (Shape, Affine3A) {
    let size = Vec3::new(BEAM_WIDTH, BEAM_WIDTH, length.max(0.01));
    (
        Shape::Beam,
        ray * Affine3A::from_scale_rotation_translation(
            size,
            Quat::IDENTITY,
            Vec3::NEG_Z * size.z / 2.0,
        ),
    )
}
