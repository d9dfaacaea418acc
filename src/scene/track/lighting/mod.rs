//! The lights and zones of a world, what they come to where the visitor stands, and what must be baked again for that.

mod lamps;
mod levels;
#[cfg(test)]
mod tests;
mod zones;

use std::sync::Arc;

use glam::DVec3;
use uuid::Uuid;

pub use self::zones::{Choice, ambient_url};
use self::{
    lamps::LampTracker,
    levels::{LevelTracker, SETTLE_TIME},
    zones::ZoneLight,
};
use super::pace::Urgency;
use crate::{
    assets::Assets,
    base::{clock::Micros, load::LoadHandle},
    entity::Kind,
    scene::{
        FrameContext,
        bake::{
            detail::LodBias,
            light::{
                Focus, LightInput, environment::Environment, lamp::Lamp, levels::LightSource,
                occlusion::Occluders,
            },
        },
    },
    world::World,
};

/// The radians by which the sun must turn before it is baked again, and the least that is made up once it rests.
const NOTICED_TURN: f32 = 3.0_f32.to_radians();
const SMALLEST_TURN: f32 = 0.5_f32.to_radians();
const NOTICED_EXPOSURE: f32 = 0.02;
/// Ambient light is so soft that its image may turn this many times as far.
const AMBIENT_SLACK: f32 = 5.0;

/// How the focus follows the visitor, in metres.
#[derive(Clone, Copy, PartialEq)]
struct FocusRule {
    radius: f32,
    thinning: u8,
    /// How far the visitor may go before it moves, and the grid that it moves on.
    slack: f64,
    grid: f64,
}

pub struct Lighting {
    assets: Arc<Assets>,
    input: LightInput,
    levels: LevelTracker,
    lamps: LampTracker,
    /// Where the visitor was when the focus last moved.
    focused: Option<(DVec3, FocusRule)>,
    /// The zones that held the visitor when `input` was worked out, smallest first.
    inside: Vec<Uuid>,
    /// The zones that give the key light and the ambient light.
    givers: [Option<Uuid>; 2],
    are_zones_stale: bool,
    /// When the zones last changed by too little to be baked.
    drifted_at: Option<Micros>,
    /// The images that the zones still lack, and since when.
    waiting: Option<(Micros, Vec<LoadHandle>)>,
}

#[derive(Default)]
pub struct LightingChange {
    /// The zones may give another sky.
    pub sky: bool,
    /// The whole world is to be baked again. It is worth keeping if that is urgent, since the visitor may come back.
    pub everything: Option<Urgency>,
    /// So is what these lamps reach.
    pub lamps: Vec<Lamp>,
}

impl FocusRule {
    /// Detail that is reduced goes by distance, so then the focus must stay near.
    fn of(bias: LodBias) -> Self {
        let (slack, grid) = if bias == LodBias::default() {
            (48.0, 16.0)
        } else {
            (14.0, 4.0)
        };
        Self {
            radius: if bias.triangles == 0 { 80.0 } else { 24.0 },
            thinning: bias.triangles.saturating_sub(1),
            slack,
            grid,
        }
    }
}

impl Lighting {
    pub fn new(assets: Arc<Assets>) -> Self {
        Self {
            assets,
            input: LightInput::default(),
            levels: LevelTracker::default(),
            lamps: LampTracker::default(),
            focused: None,
            inside: Vec::new(),
            givers: [None; 2],
            are_zones_stale: true,
            drifted_at: None,
            waiting: None,
        }
    }

    pub fn input(&self) -> &LightInput {
        &self.input
    }

    pub fn set_occluders(&mut self, occluders: Occluders) {
        self.input.occluders = Some(Arc::new(occluders));
    }

    /// Looks at the zones' images again, since one that failed may have loaded.
    pub fn retry_images(&mut self) {
        self.are_zones_stale = true;
    }

    /// Takes note of a change to any entity.
    pub fn note(&mut self, world: &World, id: Uuid) {
        self.lamps.note(world, id);
        self.are_zones_stale |= world.kind(id) == Some(Kind::Zone) && self.inside.contains(&id);
    }

    pub fn waiting_since(&self) -> Option<Micros> {
        self.waiting.as_ref().map(|(since, _)| *since)
    }

    pub fn update(&mut self, world: &World, bias: LodBias, frame: FrameContext) -> LightingChange {
        let has_crossed = self.inside != world.visitor_zones();
        if has_crossed {
            self.inside = world.visitor_zones().to_vec();
            self.lamps.note_crossing();
        }
        let has_image_come = self
            .waiting
            .iter()
            .flat_map(|(_, loads)| loads)
            .any(LoadHandle::is_done);
        let has_rested = self
            .drifted_at
            .take_if(|at| frame.now >= *at + SETTLE_TIME)
            .is_some();

        let mut change = LightingChange::default();
        if std::mem::take(&mut self.are_zones_stale) || has_crossed || has_image_come || has_rested
        {
            change.sky = true;
            let is_urgent = has_crossed || has_image_come || frame.is_loading;
            change.everything = self
                .follow_zones(
                    world,
                    if has_rested {
                        SMALLEST_TURN
                    } else {
                        NOTICED_TURN
                    },
                    frame,
                )
                .then_some(if is_urgent {
                    Urgency::Urgent
                } else {
                    Urgency::Paced
                });
        }
        change.lamps = self.lamps.update(world, &mut self.levels, frame);
        for source in self.levels.take_settled(frame.now) {
            match source {
                LightSource::Lamp(id) => change.lamps.extend(self.lamps.get(id).cloned()),
                _ => _ = change.everything.get_or_insert(Urgency::Paced),
            }
        }
        if self.follow_eye(FocusRule::of(bias), frame.eye) {
            change.everything = Some(Urgency::Urgent);
        }
        let input = &mut self.input;
        input.eye = frame.eye;
        for (held, latest) in [
            (&mut input.current, &self.levels.current),
            (&mut input.baked, &self.levels.baked),
        ] {
            if !Arc::ptr_eq(held, latest) {
                *held = latest.clone();
            }
        }
        if !change.lamps.is_empty() {
            input.lamps = self.lamps.lamps.clone();
        }
        change
    }

    /// True if the world is to be baked again.
    fn follow_zones(&mut self, world: &World, noticed_turn: f32, frame: FrameContext) -> bool {
        let ZoneLight {
            environment,
            haze,
            bloom,
            levels,
            loads,
        } = ZoneLight::of(world, &self.assets);
        let mut needs_bake = std::mem::replace(&mut self.input.bloom, bloom) != bloom;
        for ((source, giver), (level, zone)) in [LightSource::Key, LightSource::Ambient]
            .into_iter()
            .zip(&mut self.givers)
            .zip(levels)
        {
            needs_bake |= match std::mem::replace(giver, zone) == zone {
                true => self.levels.set(source, level, frame.is_loading, frame.now),
                false => self.levels.reset(source, level),
            };
        }
        self.input.haze = haze;
        self.waiting =
            (!loads.is_empty()).then(|| (self.waiting_since().unwrap_or(frame.now), loads));

        let baked = &*self.input.environment;
        if needs_bake || !stands_for(baked, &environment, noticed_turn) {
            self.input.environment = Arc::new(environment);
            return true;
        }
        self.drifted_at =
            (*baked != environment && noticed_turn > SMALLEST_TURN).then_some(frame.now);
        false
    }

    /// True if the focus has moved.
    fn follow_eye(&mut self, rule: FocusRule, eye: DVec3) -> bool {
        if self
            .focused
            .is_some_and(|(from, old)| old == rule && from.distance(eye) <= rule.slack)
        {
            return false;
        }
        self.focused = Some((eye, rule));
        // Adding zero does away with a negative one, which has another fingerprint.
        let focus = Focus {
            centre: (eye / rule.grid).round() * rule.grid + 0.0,
            radius: rule.radius,
            thinning: rule.thinning,
        };
        tracing::debug!(centre = %focus.centre, "the light has its detail round a new point");
        std::mem::replace(&mut self.input.focus, focus) != focus
    }
}

/// Whether a bake for one environment looks right in a later one.
fn stands_for(baked: &Environment, later: &Environment, noticed_turn: f32) -> bool {
    let mut later = later.clone();
    if let Some((later, baked)) = later.key.as_mut().zip(baked.key.as_ref())
        && later.toward.distance(baked.toward) < noticed_turn
    {
        later.toward = baked.toward;
    }
    if let Some((later, baked)) = later.ambient.as_mut().zip(baked.ambient.as_ref())
        && later.into_sky.angle_between(baked.into_sky) < AMBIENT_SLACK * noticed_turn
    {
        later.into_sky = baked.into_sky;
    }
    if let Some((later, baked)) = later.haze_scale.as_mut().zip(baked.haze_scale)
        && (baked / 2.0..=4.0 * baked).contains(later)
    {
        *later = baked;
    }
    if (later.exposure / baked.exposure - 1.0).abs() < NOTICED_EXPOSURE {
        later.exposure = baked.exposure;
    }
    later == *baked
}
