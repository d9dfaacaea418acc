//! Shows the panel in a compositor and takes the input for it, with Stardust's own toolkit or without.

use std::{cell::LazyCell, rc::Rc};

use anyhow::{Context, Result};
use glam::{Affine3A, Quat, Vec3};

use super::{Panel, PanelRequest, PanelRevision};
use crate::stardust::{
    Compositor,
    gestures::Gesture,
    input::{Input, InputSource, Signal},
    overlay::{Drawing, FileStore, Overlay, ShapeFiles},
    tracking::Tracking,
};

/// From the head when it is first seen: low, and to the left.
const PANEL_OFFSET: Vec3 = Vec3::new(-0.36, -0.3, -0.58);
/// The field that stands for the world follows the head in steps of this many metres.
const BACKDROP_STEP: f32 = 0.2;

pub struct PanelHost {
    pub panel: Panel,
    source: Box<dyn InputSource>,
    overlay: Overlay,
    captured: Vec<u64>,
    /// What the panel's place, the backdrop and the drawing were last made for.
    seated_at: Option<Affine3A>,
    keyed: Vec3,
    backdrop_at: Option<Vec3>,
    drawn: Option<(PanelRevision, Drawing)>,
    shown: Drawing,
}

impl PanelHost {
    pub async fn new(
        compositor: Rc<dyn Compositor>,
        files: ShapeFiles,
        store: FileStore,
    ) -> Result<Self> {
        Ok(Self {
            panel: Panel::default(),
            source: compositor
                .take_input(files.clone())
                .await
                .context("cannot take input")?,
            overlay: Overlay::new(compositor, files, store),
            captured: Vec::new(),
            seated_at: None,
            keyed: Vec3::ZERO,
            backdrop_at: None,
            drawn: None,
            shown: Drawing::default(),
        })
    }

    pub fn run_toolkit(&self) {
        self.source.run_toolkit();
    }

    /// Gives the panel its keys and presses. Gives back the state of every device, and whether the panel had any.
    pub fn take_input(&mut self, tracking: Tracking) -> (Vec<Input>, bool) {
        self.follow_head(tracking);
        self.run_toolkit();
        let (inputs, signals) = self.source.take();
        let has_signals = !signals.is_empty();
        for signal in signals {
            match signal {
                Signal::Key(key) => self.panel.key(key),
                Signal::Dismissed => self.panel.requests.push(PanelRequest::Leave),
                Signal::Pressed(press) => self.panel.press(press),
                Signal::PanelMoved(placement) => self.panel.placement = placement,
            }
        }
        (inputs, has_signals)
    }

    /// Takes away the gestures that are meant for the panel. Gives a ray and a length for each beam to it.
    pub fn take_gestures(
        &mut self,
        gestures: &mut Vec<Gesture>,
        busy: &[u64],
    ) -> Vec<(Affine3A, f32)> {
        self.panel
            .take_gestures(gestures, self.source.has_toolkit(), |id| busy.contains(&id))
    }

    fn follow_head(
        &mut self,
        Tracking {
            feet, head, keyed, ..
        }: Tracking,
    ) {
        // A flat window's keys would leave the panel behind.
        let shift = keyed - std::mem::replace(&mut self.keyed, keyed);
        self.panel.placement.translation += feet.transform_vector3a(shift.into());
        if self.seated_at.replace(feet) != Some(feet) {
            let facing = Quat::from_rotation_y(f32::atan2(-PANEL_OFFSET.x, -PANEL_OFFSET.z));
            self.panel.placement = feet
                * Affine3A::from_rotation_translation(
                    facing,
                    Vec3::Y * head.translation.y + PANEL_OFFSET,
                );
        }
        let translation = (feet * head).translation;
        if self
            .backdrop_at
            .is_none_or(|last| last.distance(translation.into()) > BACKDROP_STEP)
            && self.source.place_backdrop(Affine3A {
                translation,
                ..feet
            })
        {
            self.backdrop_at = Some(translation.into());
        }
    }

    /// A device is kept from other clients only while it holds the panel or is among `holders`.
    pub fn keep_captures(&mut self, mut holders: Vec<u64>) {
        holders.extend(self.panel.holder());
        for id in self.captured.iter().filter(|id| !holders.contains(id)) {
            self.source.capture(*id, false);
        }
        for id in holders.iter().filter(|id| !self.captured.contains(id)) {
            self.source.capture(*id, true);
        }
        self.captured = holders;
    }

    /// Draws the panel, and `aids` relative to the client's root.
    pub fn draw(&mut self, aids: Drawing) {
        let wanted = (self.panel.revision(), aids);
        if self.drawn.as_ref() != Some(&wanted) {
            // A toolkit needs no view while only a beam moves.
            let view = LazyCell::new(|| self.panel.view());
            self.shown = Drawing::default();
            if !self.source.has_toolkit() {
                self.shown.add(&view.drawing, view.placement);
            }
            self.shown.add(&wanted.1, Affine3A::IDENTITY);
            let is_same = self
                .drawn
                .as_ref()
                .is_some_and(|(panel, _)| *panel == wanted.0);
            self.drawn = (is_same || self.source.place_panel(&view)).then_some(wanted);
        }
        self.overlay.show(&self.shown);
    }
}
