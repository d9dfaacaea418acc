//! Where the world's Lights shine. One that moves or turns is followed in steps that can be seen.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
};

use uuid::Uuid;

use super::levels::LevelTracker;
use crate::{
    base::clock::{Micros, SECOND},
    entity::Kind,
    scene::{
        FrameContext,
        bake::light::{
            lamp::{Lamp, Lamps},
            levels::LightSource,
        },
    },
    world::World,
};

/// A lamp that has moved less than this many metres, or this share of its distance, looks the same.
const NOTICED_STEP: f64 = 0.05;
const NOTICED_SHARE: f64 = 0.005;
/// A lamp that keeps moving waits a second for each of these distances in metres, since a far one may light a whole world.
const DISTANCE_FOR_A_SECOND: f64 = 50.0;

#[derive(Default)]
pub struct LampTracker {
    pub lamps: Arc<Lamps>,
    /// Every Light, with its lamp as it is baked if it has one here.
    lights: BTreeMap<Uuid, Option<Lamp>>,
    changed: BTreeSet<Uuid>,
    /// When each lamp that has moved was last followed.
    followed_at: BTreeMap<Uuid, Micros>,
    /// The lamps that have moved again since then, and when each is due.
    waiting: BTreeMap<Uuid, Micros>,
}

impl LampTracker {
    pub fn note(&mut self, world: &World, id: Uuid) {
        if world.kind(id) == Some(Kind::Light) || self.lights.contains_key(&id) {
            self.changed.insert(id);
        }
    }

    /// A Light may be shown only in some zones.
    pub fn note_crossing(&mut self) {
        self.changed.extend(self.lights.keys());
    }

    pub fn get(&self, id: Uuid) -> Option<&Lamp> {
        self.lights.get(&id)?.as_ref()
    }

    /// Gives the lamps in whose reach the world is to be baked again.
    pub fn update(
        &mut self,
        world: &World,
        levels: &mut LevelTracker,
        frame: FrameContext,
    ) -> Vec<Lamp> {
        let due = self.waiting.extract_if(.., |_, at| *at <= frame.now);
        self.changed.extend(due.map(|(id, _)| id));
        let mut differing = Vec::new();
        for id in std::mem::take(&mut self.changed) {
            let light = world.get(id).filter(|light| light.kind == Kind::Light);
            let shown = light.filter(|light| world.is_shown_here(light));
            let wanted = shown.and_then(|light| Lamp::of(light, world.pose(id).ok()?));
            let before = self.lights.remove(&id).flatten();
            let after = match wanted {
                Some((lamp, level)) => {
                    let needs_bake = levels.set(lamp.source(), level, frame.is_loading, frame.now);
                    if !needs_bake
                        && before
                            .as_ref()
                            .is_some_and(|before| self.stays_as_baked(before, &lamp, frame))
                    {
                        self.lights.insert(id, before);
                        continue;
                    }
                    Some(lamp)
                }
                None => {
                    levels.remove(LightSource::Lamp(id));
                    self.followed_at.remove(&id);
                    None
                }
            };
            differing.extend(before.into_iter().chain(after.clone()));
            self.lights.extend(light.map(|_| (id, after)));
        }
        if !differing.is_empty() {
            self.lamps = Arc::new(Lamps::new(
                self.lights.values().flatten().cloned().collect(),
            ));
        }
        differing
    }

    /// Whether a lamp stays as it is baked, for good or until it is due.
    fn stays_as_baked(&mut self, baked: &Lamp, lamp: &Lamp, frame: FrameContext) -> bool {
        let distance = lamp.position.distance(frame.eye);
        if baked.stands_for(lamp, NOTICED_STEP.max(NOTICED_SHARE * distance)) {
            return true;
        }
        let wait = (distance / DISTANCE_FOR_A_SECOND * SECOND as f64) as Micros;
        let due = self
            .followed_at
            .get(&lamp.id)
            .map(|at| at.saturating_add(wait));
        match due.filter(|due| *due > frame.now && !frame.is_loading) {
            Some(due) => {
                self.waiting.insert(lamp.id, due);
                true
            }
            None => {
                self.followed_at.insert(lamp.id, frame.now);
                false
            }
        }
    }
}
