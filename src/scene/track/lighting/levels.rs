//! Each source's colour as it is now, and as it is baked. Filters make up the difference.

use std::{collections::BTreeMap, sync::Arc};

use glam::Vec3;

use crate::{
    base::clock::{Micros, SECOND},
    model::filter::FILTER_GAIN,
    scene::bake::light::levels::{Levels, LightSource},
};

/// A change of less than this share of a colour cannot be seen, and waits until it adds up.
const NOTICED: f32 = 0.015;
/// A colour that keeps changing comes in this many steps to a doubling, so that a pulse repeats its pictures. It is made
/// exact once it has paused.
const STEPS: f32 = 16.0;
/// The same, for the shares of its channels.
const HUE_STEPS: f32 = 64.0;
const PAUSE: Micros = SECOND;
/// A source that has rested this long is baked as it is, which lets its filters be switched off.
pub const SETTLE_TIME: Micros = 30 * SECOND;

#[derive(Default)]
pub struct LevelTracker {
    pub current: Arc<Levels>,
    pub baked: Arc<Levels>,
    changed_at: BTreeMap<LightSource, Micros>,
    /// The exact levels of the sources whose current ones are rounded.
    unrounded: BTreeMap<LightSource, Vec3>,
}

fn looks_alike(a: Vec3, b: Vec3) -> bool {
    // A faint channel beside a strong one shows a change less than it would alone.
    let noticed = NOTICED * (a.max(b) * a.max(b).max_element()).map(f32::sqrt);
    (a - b).abs().cmple(noticed).all()
}

/// The strength is rounded apart from the hue, or each channel would step at another moment.
fn in_steps(level: Vec3) -> Vec3 {
    let round = |value: f32, steps: f32| ((value.log2() * steps).round() / steps).exp2();
    let strength = level.max_element();
    let hue = level / strength.max(f32::MIN_POSITIVE);
    hue.map(|share| round(share, HUE_STEPS)) * round(strength, STEPS)
}

impl LevelTracker {
    /// For a source that is new, or is now another zone's. True if it is to be baked again.
    pub fn reset(&mut self, source: LightSource, level: Vec3) -> bool {
        self.unrounded.remove(&source);
        self.changed_at.remove(&source);
        Arc::make_mut(&mut self.current)
            .colors
            .insert(source, level);
        Arc::make_mut(&mut self.baked).colors.insert(source, level) != Some(level)
    }

    /// True if no filter can show the new level well, so that the source is to be baked again. While the world loads,
    /// so is one that changes only once, as when a script sets it up.
    pub fn set(&mut self, source: LightSource, level: Vec3, is_loading: bool, now: Micros) -> bool {
        let Some(before) = self
            .unrounded
            .get(&source)
            .or(self.current.colors.get(&source))
            .copied()
        else {
            return self.reset(source, level);
        };
        if looks_alike(before, level) {
            return false;
        }
        let last_change = self.changed_at.insert(source, now);
        let is_first_change = last_change.is_none();
        let is_rounded = last_change.is_some_and(|at| now < at + PAUSE);
        self.unrounded.remove(&source);
        self.unrounded.extend(is_rounded.then_some((source, level)));
        let baked = self.baked.of(source);
        let rounded = match () {
            _ if is_loading && is_first_change => level,
            _ if looks_alike(baked, level) => baked,
            _ if is_rounded => in_steps(level),
            _ => level,
        };
        Arc::make_mut(&mut self.current)
            .colors
            .insert(source, rounded);
        if !self.baked.edited.contains(&source) {
            Arc::make_mut(&mut self.baked).edited.insert(source);
        }
        let shortfall = (rounded - baked * FILTER_GAIN).max_element();
        let baked = match () {
            _ if is_loading && is_first_change => rounded,
            // A filter darkens without loss, so the brightest of each channel serves for all that it has been.
            _ if shortfall > NOTICED * rounded.max_element() => baked.max(rounded),
            _ => return false,
        };
        Arc::make_mut(&mut self.baked).colors.insert(source, baked);
        true
    }

    pub fn remove(&mut self, source: LightSource) {
        self.unrounded.remove(&source);
        self.changed_at.remove(&source);
        for levels in [&mut self.current, &mut self.baked].map(Arc::make_mut) {
            levels.colors.remove(&source);
            levels.edited.remove(&source);
        }
    }

    /// The sources that have come to rest at another level than the baked one, which they now take.
    pub fn take_settled(&mut self, now: Micros) -> Vec<LightSource> {
        let changed_at = &self.changed_at;
        for (source, level) in self
            .unrounded
            .extract_if(.., |source, _| now >= changed_at[source] + PAUSE)
        {
            Arc::make_mut(&mut self.current)
                .colors
                .insert(source, level);
        }
        let rested = self
            .changed_at
            .extract_if(.., |_, at| now >= *at + SETTLE_TIME);
        let mut settled = Vec::from_iter(rested.map(|(source, _)| source));
        settled.retain(|source| self.reset(*source, self.current.of(*source)));
        settled
    }
}
