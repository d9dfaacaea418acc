//! The lights and zones of a world, what they come to where the visitor stands, and where that has changed.

use std::{collections::BTreeMap, sync::Arc};

use glam::DVec3;
use uuid::Uuid;

use crate::{
    assets::Assets,
    base::{
        clock::{Micros, SECOND},
        fingerprint::Fingerprint,
        load::LoadHandle,
        pose::Pose,
    },
    entity::{Aspects, Entity, Kind, Prop, prop},
    scene::bake::light::{
        LightInput,
        environment::{Ambient, AmbientImage, Environment, Haze, KeyLight},
        lamp::Lamp,
        occlusion::Occluders,
    },
    world::World,
};

/// A light or zone that changes again within this time is left as it was until it has been quiet
/// for as long, so that one that never stops changing is not baked for ever.
const QUIET_TIME: Micros = 2 * SECOND;
/// How far the visitor may stray from the focus before the world is baked for a new one.
const RECENTRE_DISTANCE: f64 = 14.0;

type Placed = (Arc<Entity>, Pose);

pub struct Lighting {
    assets: Arc<Assets>,
    input: LightInput,
    first_focus: DVec3,
    /// The lights and zones as they are baked, which may be older than the world's.
    lights: BTreeMap<Uuid, Placed>,
    zones: BTreeMap<Uuid, Placed>,
    /// When each light or zone last changed in each way, and whether that change is being held back.
    debounced: BTreeMap<(Uuid, Cause), (Micros, bool)>,
    /// The zones that held the visitor when `input` was worked out, smallest first.
    inside: Vec<Uuid>,
    are_lamps_stale: bool,
    are_zones_stale: bool,
    /// The images that the zones still lack, and since when.
    waiting: Option<(Micros, Vec<LoadHandle>)>,
}

/// Each kind of change is held back by itself, so that a zone which turns for ever still takes edits.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Cause {
    Motion,
    Edit,
}

#[derive(Default)]
pub struct LightingChange {
    /// The zones may give another sky.
    pub sky: bool,
    pub everything: bool,
    /// Lamps that have come, and lamps that have gone.
    pub lamps: Vec<Lamp>,
}

/// Which zone gives the sky.
pub enum SkyChoice<'a> {
    Default,
    Zone(&'a Entity),
    Disabled,
}

impl Lighting {
    pub fn new(assets: Arc<Assets>, eye: DVec3) -> Self {
        let environment = Environment {
            key: None,
            ambient: None,
            haze: None,
            ambient_occlusion: false,
            exposure: 1.0,
        };
        Self {
            assets,
            input: LightInput {
                focus: eye,
                environment_hash: environment.fingerprint(),
                environment: Arc::new(environment),
                lamps: [].into(),
                occluders: None,
            },
            first_focus: eye,
            lights: BTreeMap::new(),
            zones: BTreeMap::new(),
            debounced: BTreeMap::new(),
            inside: Vec::new(),
            are_lamps_stale: false,
            are_zones_stale: true,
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

    /// Takes note of a change, if the entity is or was a light or a zone.
    pub fn note(
        &mut self,
        world: &World,
        id: Uuid,
        aspects: Aspects,
        is_loading: bool,
        now: Micros,
    ) {
        let cause = match aspects {
            _ if aspects.intersects(Aspects::LIGHT | Aspects::ZONE | Aspects::EXISTENCE) => {
                Cause::Edit
            }
            _ if aspects.contains(Aspects::POSE) => Cause::Motion,
            _ => return,
        };
        let placed = light_or_zone(world, id);
        if self.lights.get(&id).or(self.zones.get(&id)) == placed.as_ref() {
            return;
        }
        if !is_loading {
            let is_held_back = self.debounced.contains_key(&(id, cause));
            self.debounced.insert((id, cause), (now, is_held_back));
            if is_held_back {
                return;
            }
        }
        self.accept(id, placed);
    }

    fn accept(&mut self, id: Uuid, placed: Option<Placed>) {
        self.are_lamps_stale |= self.lights.remove(&id).is_some();
        self.are_zones_stale |= self.zones.remove(&id).is_some();
        match placed {
            Some(light) if light.0.kind == Kind::Light => {
                self.lights.insert(id, light);
                self.are_lamps_stale = true;
            }
            Some(zone) => {
                self.zones.insert(id, zone);
                self.are_zones_stale = true;
            }
            None => {}
        }
    }

    pub fn waiting_since(&self) -> Option<Micros> {
        self.waiting.as_ref().map(|(since, _)| *since)
    }

    pub fn update(&mut self, world: &World, eye: DVec3, now: Micros) -> LightingChange {
        let quiet = self
            .debounced
            .extract_if(.., |_, (changed_at, _)| now >= *changed_at + QUIET_TIME);
        for ((id, _), (_, is_held_back)) in Vec::from_iter(quiet) {
            if is_held_back {
                self.accept(id, light_or_zone(world, id));
            }
        }
        let has_crossed = self.inside != world.visitor_zones();
        if has_crossed {
            self.inside = world.visitor_zones().to_vec();
        }
        let has_image_come = self
            .waiting
            .iter()
            .flat_map(|(_, loads)| loads)
            .any(LoadHandle::is_done);

        let mut change = LightingChange::default();
        if std::mem::take(&mut self.are_zones_stale) || has_crossed || has_image_come {
            let mut loads = Vec::new();
            let environment = self.environment(&mut loads);
            let hash = environment.fingerprint();
            change.sky = true;
            change.everything = std::mem::replace(&mut self.input.environment_hash, hash) != hash;
            self.input.environment = Arc::new(environment);
            self.waiting =
                (!loads.is_empty()).then(|| (self.waiting_since().unwrap_or(now), loads));
        }
        change.everything |= self.recentre(eye);
        if std::mem::take(&mut self.are_lamps_stale) || has_crossed {
            change.lamps = self.update_lamps(world);
        }
        change
    }

    /// Gives the lamps that differ.
    fn update_lamps(&mut self, world: &World) -> Vec<Lamp> {
        let shown = self
            .lights
            .values()
            .filter(|(light, _)| world.is_shown_here(light));
        let new =
            Arc::<[Lamp]>::from_iter(shown.filter_map(|(light, pose)| Lamp::of(light, *pose)));
        let old = std::mem::replace(&mut self.input.lamps, new.clone());
        let same_start = old
            .iter()
            .zip(&*new)
            .take_while(|(old, new)| old == new)
            .count();
        let old = &old[same_start..];
        let new = &new[same_start..];
        let same_end = old
            .iter()
            .rev()
            .zip(new.iter().rev())
            .take_while(|(old, new)| old == new)
            .count();
        [&old[..old.len() - same_end], &new[..new.len() - same_end]].concat()
    }

    /// The smallest zone that does not inherit decides: `Some(None)` if it turns the component off.
    fn component(&self, mode: Prop) -> Option<Option<&Placed>> {
        let mut zones = self.inside.iter().filter_map(|id| self.zones.get(id));
        zones.find_map(|placed| match placed.0.choice(mode) {
            "enabled" => Some(Some(placed)),
            "disabled" => Some(None),
            _ => None,
        })
    }

    pub fn sky(&self) -> SkyChoice<'_> {
        match self.component(prop::SKYBOX_MODE) {
            None => SkyChoice::Default,
            Some(Some((zone, _))) => SkyChoice::Zone(zone),
            Some(None) => SkyChoice::Disabled,
        }
    }

    fn environment(&self, loads: &mut Vec<LoadHandle>) -> Environment {
        let mut ambient = |(zone, pose): &Placed| {
            let url = [prop::AMBIENT_LIGHT_AMBIENT_URL, prop::SKYBOX_URL]
                .into_iter()
                .map(|prop| zone.text(prop))
                .find(|url| !url.is_empty());
            let measured = |url| {
                let lookup = self.assets.irradiance(&self.assets.url(url).ok()?);
                lookup.finished().map_err(|load| loads.push(load)).ok()?
            };
            Ambient::of(
                zone,
                *pose,
                url.map(measured).map_or(AmbientImage::None, |sky| {
                    sky.map_or(AmbientImage::Unavailable, AmbientImage::Measured)
                }),
            )
        };
        Environment {
            key: self
                .component(prop::KEY_LIGHT_MODE)
                .map_or(Some(KeyLight::default()), |zone| {
                    zone.map(|(zone, pose)| KeyLight::of(zone, *pose))
                }),
            ambient: self
                .component(prop::AMBIENT_LIGHT_MODE)
                .map_or(Some(Ambient::default()), |zone| zone.map(&mut ambient)),
            haze: self
                .component(prop::HAZE_MODE)
                .flatten()
                .map(|(zone, _)| Haze::of(zone)),
            ambient_occlusion: self
                .component(prop::AMBIENT_OCCLUSION_MODE)
                .is_none_or(|zone| zone.is_some()),
            exposure: self
                .component(prop::TONEMAPPING_MODE)
                .flatten()
                .map_or(1.0, |(zone, _)| {
                    zone.number(prop::TONEMAPPING_EXPOSURE).exp2()
                }),
        }
    }

    /// Moves the focus in steps, on a grid, so that coming back finds the earlier bake in the cache.
    fn recentre(&mut self, eye: DVec3) -> bool {
        let haze = self.input.environment.haze.as_ref();
        let limit = haze.map_or(RECENTRE_DISTANCE, |haze| {
            f64::from(haze.range / 12.0).clamp(2.0, RECENTRE_DISTANCE)
        });
        let has_strayed = eye.distance(self.input.focus) > limit;
        if has_strayed {
            let step = limit / 2.0;
            self.input.focus = self.first_focus + ((eye - self.first_focus) / step).round() * step;
            tracing::debug!(focus = %self.input.focus, "the light is baked round a new point");
        }
        has_strayed
    }
}

fn light_or_zone(world: &World, id: Uuid) -> Option<Placed> {
    if !matches!(world.kind(id)?, Kind::Light | Kind::Zone) {
        return None;
    }
    let entity = world.get(id).filter(|entity| entity.flag(prop::VISIBLE))?;
    Some((entity.clone(), world.pose(id).ok()?))
}

#[cfg(test)]
mod tests {
    use glam::Vec3;
    use serde_json::json;

    use super::*;
    use crate::{
        entity::{Change, Value},
        testing::{FakeModels, OfflineAssets, entity},
        world::motion::Playback,
    };

    fn step(world: &mut World, lighting: &mut Lighting, now: Micros) -> LightingChange {
        world.advance(now);
        world.advance_motion(now);
        world.advance_zones(DVec3::ZERO, &FakeModels::loaded());
        for (id, aspects) in world.take_changes() {
            lighting.note(world, id, aspects, now == 0, now);
        }
        lighting.update(world, DVec3::ZERO, now)
    }

    #[test]
    fn a_zone_that_turns_for_ever_takes_an_edit_at_once_and_costs_nothing_meanwhile() {
        let assets = OfflineAssets::new();
        let mut world = World::default();
        let mut lighting = Lighting::new(assets.get(), DVec3::ZERO);
        world.motion.playback = Playback::Raw;
        let zone = json!({"type": "Zone", "dimensions": [9, 9, 9], "keyLightMode": "enabled", "keyLight": {"direction": [1, -1, 0]}, "angularVelocity": [0, 0.1, 0], "angularDamping": 0});
        world.apply(Change::Add(entity(1, zone)));
        let relights = Vec::from_iter((0..100).filter(|tenth| {
            if *tenth == 60 {
                world.apply(Change::Edit(
                    world
                        .get(Uuid::from_u128(1))
                        .unwrap()
                        .edit([(prop::KEY_LIGHT_COLOR, Value::Color([0, 255, 0]))], 0),
                ));
            }
            step(&mut world, &mut lighting, tenth * SECOND / 10).everything
        }));
        assert_eq!(relights, [0, 1, 60]);
        assert_eq!(
            lighting
                .input()
                .environment
                .key
                .as_ref()
                .unwrap()
                .color
                .normalize(),
            Vec3::Y
        );
    }

    #[test]
    fn a_flickering_lamp_costs_a_bounded_number_of_bakes_and_ends_at_its_last_value() {
        let assets = OfflineAssets::new();
        let mut world = World::default();
        let mut lighting = Lighting::new(assets.get(), DVec3::ZERO);
        let lamp = |intensity: Micros| {
            entity(
                1,
                json!({"type": "Light", "dimensions": [9, 9, 9], "intensity": 1 + intensity}),
            )
        };
        let relights = (0..100).filter(|tenth| {
            world.apply(Change::Add(lamp((*tenth).min(50))));
            !step(&mut world, &mut lighting, tenth * SECOND / 10)
                .lamps
                .is_empty()
        });
        assert!(relights.count() <= 5);
        assert_eq!(
            lighting.input().lamps[..],
            [Lamp::of(&lamp(50), Pose::default()).unwrap()]
        );
    }
}
