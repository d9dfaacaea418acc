//! Shows the panel in a compositor and takes the input for it, with Stardust's own toolkit or without.

use std::rc::Rc;

use anyhow::{Context, Result};
use glam::{Affine3A, Vec3};

use super::{
    Panel, PanelRequest, PanelView,
    key_repeat::KeyRepeat,
    placement::PanelPlacement,
    reach::{PanelUse, Reach},
    screen::Screen,
};
use crate::{
    base::clock::{Micros, seconds},
    stardust::{
        Compositor, Label,
        gestures::Gesture,
        handles::MarkerCloud,
        input::{Device, Input, InputSource, Region, Signal},
        keys::KeyStroke,
        overlay::{Drawing, Overlay, Shape, ShapeFiles},
        sheet::{POINT, to_metres},
        slot::{ModelSlot, ModelStore},
        tracking::Tracking,
    },
};

/// The field that stands for the world follows the head in steps of this many metres.
const BACKDROP_STEP: f32 = 0.2;
const THICKNESS: f32 = 0.01;

pub struct PanelHost {
    pub panel: Panel,
    source: Box<dyn InputSource>,
    screen: Screen,
    overlay: Overlay,
    pub markers: ModelSlot<MarkerCloud>,
    placement: PanelPlacement,
    reach: Reach,
    key_repeat: KeyRepeat,
    /// Since they were last taken.
    pub world_keys: Vec<KeyStroke>,
    /// With the key that it repeats.
    world_repeat: (KeyRepeat, Option<KeyStroke>),
    listened_at: Micros,
    captured: Vec<u64>,
    /// What the compositor was last told.
    backdrop_at: Option<Vec3>,
    view: Option<PanelView>,
}

impl PanelHost {
    pub async fn new(
        compositor: Rc<dyn Compositor>,
        files: ShapeFiles,
        store: &ModelStore,
        pixels_per_degree: f32,
    ) -> Result<Self> {
        Ok(Self {
            panel: Panel::default(),
            source: compositor.take_input().await.context("cannot take input")?,
            screen: Screen::new(compositor.clone(), store, pixels_per_degree),
            markers: ModelSlot::new(compositor.clone(), store.clone()),
            overlay: Overlay::new(compositor, files),
            placement: PanelPlacement::default(),
            reach: Reach::default(),
            key_repeat: KeyRepeat::default(),
            world_keys: Vec::new(),
            world_repeat: Default::default(),
            listened_at: 0,
            captured: Vec::new(),
            backdrop_at: None,
            view: None,
        })
    }

    /// Gives the panel its keys, and moves it along. Gives back the state of every device, and whether the panel has changed.
    pub fn take_input(&mut self, tracking: Tracking, now: Micros) -> (Vec<Input>, bool) {
        let elapsed = now.saturating_sub(std::mem::replace(&mut self.listened_at, now));
        let is_moving = self.placement.follow(
            tracking,
            self.reach.holder().is_some() || self.reach.highlight.is_some(),
            seconds(elapsed) as f32,
        );
        self.move_backdrop(tracking);
        self.source.run_toolkit();
        let (inputs, signals) = self.source.take();
        let has_signals = !signals.is_empty();
        for signal in signals {
            match signal {
                // A password must not reach a script because the pointer has slipped off the panel.
                Signal::Key(Region::World, stroke)
                    if stroke.is_down && (self.panel.expects_keys() || self.reach.has_pointer) => {}
                Signal::Key(Region::World, stroke) => {
                    self.world_repeat.0.note(stroke.key());
                    self.world_repeat.1 = Some(KeyStroke {
                        is_auto_repeat: true,
                        ..stroke
                    });
                    self.world_keys.push(stroke);
                }
                Signal::Key(Region::Panel, stroke) => {
                    let key = stroke.key();
                    self.key_repeat.note(key);
                    key.inspect(|key| self.panel.key(*key));
                }
                Signal::Dismissed => self.panel.requests.push(PanelRequest::Leave),
                Signal::PanelMoved(placement) => self.placement.set(placement),
            }
        }
        let repeated = self
            .key_repeat
            .advance(elapsed)
            .inspect(|key| self.panel.key(*key));
        // Keys go where the pointer is, so we would not hear this one come up.
        let (repeat, stroke) = &mut self.world_repeat;
        if self.reach.has_pointer || inputs.iter().all(|input| input.device != Device::Pointer) {
            repeat.note(None);
        }
        self.world_keys.extend(repeat.advance(elapsed).and(*stroke));
        let has_keys = repeated.is_some() || !self.world_keys.is_empty();
        (inputs, has_signals || is_moving || has_keys)
    }

    /// Takes away the gestures that are meant for the panel. Gives a ray and a length for each beam to it.
    pub fn take_gestures(
        &mut self,
        gestures: &mut Vec<Gesture>,
        busy: &[u64],
        now: Micros,
    ) -> PanelUse {
        let had_pointer = self.reach.has_pointer;
        let target = (&mut self.panel, &mut self.placement);
        let used = self
            .reach
            .take_gestures(target, gestures, self.source.has_toolkit(), busy, now);
        // Keys go where the pointer is, so we would not hear this one come up.
        if had_pointer && !self.reach.has_pointer {
            self.key_repeat.note(None);
        }
        used
    }

    /// Opens the panel where the user is looking.
    pub fn recall(&mut self, tracking: Tracking) {
        self.placement.recall(tracking);
        self.panel.open();
    }

    fn move_backdrop(&mut self, Tracking { feet, head, .. }: Tracking) {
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
        holders.extend(self.reach.holder());
        for id in self.captured.iter().filter(|id| !holders.contains(id)) {
            self.source.capture(*id, false);
        }
        for id in holders.iter().filter(|id| !self.captured.contains(id)) {
            self.source.capture(*id, true);
        }
        self.captured = holders;
    }

    /// Draws the panel, with the microphone's `level` from 0 to 1. The others are relative to the client's root.
    pub fn draw(&mut self, mut aids: Drawing, notice: Option<&Label>, level: f32) {
        let (layout, placement) = (&self.panel.layout, self.placement.get());
        let has_toolkit = self.source.has_toolkit();
        let view = PanelView {
            placement,
            centre: to_metres(layout.bounds.centre()).extend(0.0),
            size: (layout.bounds.size * POINT).extend(THICKNESS),
            highlight: self.reach.highlight.filter(|_| has_toolkit),
        };
        if self.view.as_ref() != Some(&view) {
            self.view = self.source.place_panel(&view).then_some(view);
        }
        self.screen.show(
            &layout.sheet,
            placement,
            self.reach.highlight.filter(|_| !has_toolkit),
            notice,
        );
        if let Some(mut meter) = layout.meter {
            let filled = meter.take_left(meter.size.x * level.clamp(0.02, 1.0));
            let size = Affine3A::from_scale((filled.size * POINT).extend(0.002));
            let centre = Affine3A::from_translation(to_metres(filled.centre()).extend(0.0));
            aids.shapes.push((Shape::Meter, placement * centre * size));
        }
        self.overlay.show(&aids);
    }
}
