//! The lights and zones of a world, and what they come to where the visitor stands.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
};

use glam::{DVec3, Vec3};
use uuid::Uuid;

use super::bake::light::{
    LightInput,
    environment::{Ambient, AmbientImage, Environment, Haze, KeyLight},
    lamp::Lamp,
};
use crate::{
    assets::Assets,
    base::{
        clock::{Micros, SECOND},
        load::{LoadHandle, Lookup},
        pose::Pose,
    },
    entity::{Entity, Kind, Prop, Value, prop},
    model::Model,
    world::{World, zones},
};

/// A light or zone that changes again within this time is left as it was until it has been still
/// for as long, so that one that never stops changing is not baked for ever.
const QUIET_TIME: Micros = 2 * SECOND;
const NOTICED_STEP: f64 = 0.02;
/// How far the visitor may stray from the focus before the world is baked for a new one.
const RECENTRE_DISTANCE: f64 = 14.0;
/// The sky is drawn as an entity with this ID, which no real one has.
pub const SKY: Uuid = Uuid::nil();

type Placed = (Arc<Entity>, Pose);

pub struct Lighting {
    assets: Arc<Assets>,
    pub lighting: LightInput,
    /// A zone holding only the sky's properties, and how it is turned.
    pub sky: Option<Placed>,
    /// The zone that the sky turns with.
    pub sky_zone: Option<Uuid>,
    first_focus: DVec3,
    lights: BTreeMap<Uuid, Placed>,
    zones: BTreeMap<Uuid, Placed>,
    /// When each light or zone last changed, and whether that change is being held back.
    agitated: BTreeMap<Uuid, (Micros, bool)>,
    /// The zones that hold the visitor, smallest first.
    inside: Vec<Uuid>,
    judged_at: Option<DVec3>,
    lamps_stale: bool,
    /// The assets that the zones still lack, and since when.
    waiting: Option<(Micros, Vec<LoadHandle>)>,
    /// Compound zones' models, kept so that they never have to be waited for again.
    hulls: Vec<Arc<Model>>,
}

/// What an update changed.
#[derive(Default)]
pub struct LightingChange {
    pub entered_or_left: BTreeSet<Uuid>,
    pub everything: bool,
    pub sky: bool,
    /// Lamps that have come, and lamps that have gone.
    pub lamps: Vec<Lamp>,
}

impl Lighting {
    pub fn new(assets: Arc<Assets>, visitor: DVec3) -> Self {
        let environment = Environment {
            key: None,
            ambient: None,
            haze: None,
            ambient_occlusion: false,
            exposure: 1.0,
        };
        Self {
            assets,
            lighting: LightInput {
                focus: visitor,
                environment: Arc::new(environment),
                environment_hash: [0; 32].into(),
                lamps: [].into(),
                occluders: None,
            },
            sky: None,
            sky_zone: None,
            first_focus: visitor,
            lights: BTreeMap::new(),
            zones: BTreeMap::new(),
            agitated: BTreeMap::new(),
            inside: Vec::new(),
            judged_at: None,
            lamps_stale: false,
            waiting: None,
            hulls: Vec::new(),
        }
    }

    /// Takes note of an entity that was touched, if it is or was a light or a zone.
    pub fn note(&mut self, world: &World, id: Uuid, loading: bool, now: Micros) {
        let is_fixture = |entity: &&Arc<Entity>| {
            matches!(entity.kind, Kind::Light | Kind::Zone) && entity.flag(prop::VISIBLE)
        };
        let placed = world
            .get(id)
            .filter(is_fixture)
            .and_then(|entity| Some((entity.clone(), world.pose(id).ok()?)));
        if self.lights.get(&id).or(self.zones.get(&id)) == placed.as_ref() {
            return;
        }
        if !loading {
            let held_back = self.agitated.contains_key(&id);
            self.agitated.insert(id, (now, held_back));
            if held_back {
                return;
            }
        }
        let kind = placed.as_ref().map(|(entity, _)| entity.kind);
        self.lamps_stale |= self.lights.remove(&id).is_some() || kind == Some(Kind::Light);
        if self.zones.remove(&id).is_some() || kind == Some(Kind::Zone) {
            self.judged_at = None;
        }
        let fixtures = if kind == Some(Kind::Light) {
            &mut self.lights
        } else {
            &mut self.zones
        };
        fixtures.extend(placed.map(|placed| (id, placed)));
    }

    /// Whether the visitor is in one of the zones that an entity is limited to.
    pub fn admits(&self, entity: &Entity) -> bool {
        is_admitted(entity, &self.inside)
    }

    pub fn waiting_since(&self) -> Option<Micros> {
        self.waiting.as_ref().map(|(since, _)| *since)
    }

    pub fn update(&mut self, world: &World, visitor: DVec3, now: Micros) -> LightingChange {
        for (id, (_, held_back)) in Vec::from_iter(
            self.agitated
                .extract_if(.., |_, (changed_at, _)| now >= *changed_at + QUIET_TIME),
        ) {
            if held_back {
                self.note(world, id, true, now);
            }
        }
        let mut shift = LightingChange::default();
        let asset_came = self
            .waiting
            .iter()
            .flat_map(|(_, loads)| loads)
            .any(LoadHandle::is_done);
        if asset_came
            || self
                .judged_at
                .is_none_or(|judged_at| judged_at.distance(visitor) > NOTICED_STEP)
        {
            let mut loads = Vec::new();
            let zones_edited = self.judged_at.replace(visitor).is_none();
            shift.entered_or_left = self.find_zones(visitor, &mut loads);
            if asset_came
                || zones_edited
                || self.waiting.is_some()
                || !shift.entered_or_left.is_empty()
            {
                self.choose_components(&mut shift, &mut loads);
            }
            self.waiting =
                (!loads.is_empty()).then(|| (self.waiting_since().unwrap_or(now), loads));
            shift.everything |= self.follow(visitor);
        }
        if std::mem::take(&mut self.lamps_stale) || !shift.entered_or_left.is_empty() {
            let lit = self.lights.values().filter(|(light, _)| self.admits(light));
            let new =
                Arc::<[Lamp]>::from_iter(lit.filter_map(|(light, pose)| Lamp::of(light, *pose)));
            let old = std::mem::replace(&mut self.lighting.lamps, new.clone());
            let same_start = old
                .iter()
                .zip(&*new)
                .take_while(|(old, new)| old == new)
                .count();
            let (old, new) = (&old[same_start..], &new[same_start..]);
            let same_end = old
                .iter()
                .rev()
                .zip(new.iter().rev())
                .take_while(|(old, new)| old == new)
                .count();
            shift.lamps = [&old[..old.len() - same_end], &new[..new.len() - same_end]].concat();
        }
        shift
    }

    /// Gives the zones entered or left.
    fn find_zones(&mut self, visitor: DVec3, loads: &mut Vec<LoadHandle>) -> BTreeSet<Uuid> {
        let mut hulls = Vec::new();
        let mut holds = |(zone, pose): &&Placed| {
            zones::contains(zone, *pose, visitor, |point| {
                let url = Some(zone.text(prop::COMPOUND_SHAPE_URL))
                    .filter(|url| !url.is_empty())
                    .and_then(|url| self.assets.url(url).ok());
                // It is a box until its model has loaded.
                let model = url.and_then(|url| ready(self.assets.model(&url, f32::MAX), loads));
                model
                    .inspect(|model| hulls.push(model.clone()))
                    .is_none_or(|model| is_in_a_part(&model, point))
            })
        };
        let mut holding =
            Vec::from_iter(self.zones.values().filter(&mut holds).map(|(zone, _)| zone));
        holding.sort_by(|a, b| {
            a.dimensions()
                .element_product()
                .total_cmp(&b.dimensions().element_product())
        });
        let ids = Vec::from_iter(holding.iter().map(|zone| zone.id));
        let inside = Vec::from_iter(
            holding
                .iter()
                .filter(|zone| is_admitted(zone, &ids))
                .map(|zone| zone.id),
        );
        self.hulls = hulls;

        let before = BTreeSet::from_iter(std::mem::replace(&mut self.inside, inside));
        let crossed = &before ^ &BTreeSet::from_iter(self.inside.iter().copied());
        crossed.iter().for_each(|zone| {
            tracing::info!(
                "{} the zone {}",
                if before.contains(zone) {
                    "left"
                } else {
                    "entered"
                },
                zone.braced()
            )
        });
        crossed
    }

    /// The smallest zone that does not inherit decides: `Some(None)` if it turns the component off.
    fn component(&self, mode: Prop) -> Option<Option<&Placed>> {
        self.inside
            .iter()
            .map(|id| &self.zones[id])
            .find_map(|placed| match placed.0.choice(mode) {
                "enabled" => Some(Some(placed)),
                "disabled" => Some(None),
                _ => None,
            })
    }

    fn choose_components(&mut self, shift: &mut LightingChange, loads: &mut Vec<LoadHandle>) {
        let mut ambient = |(zone, pose): &Placed| {
            let url = [prop::AMBIENT_LIGHT_AMBIENT_URL, prop::SKYBOX_URL]
                .into_iter()
                .map(|prop| zone.text(prop))
                .find(|url| !url.is_empty());
            let measured = |url| ready(self.assets.irradiance(&self.assets.url(url).ok()?), loads);
            Ambient::of(
                zone,
                *pose,
                url.map(measured).map_or(AmbientImage::None, |sky| {
                    sky.map_or(AmbientImage::Unavailable, AmbientImage::Measured)
                }),
            )
        };
        let environment = Environment {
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
        };
        let hash = blake3::hash(format!("{environment:?}").as_bytes());
        shift.everything = std::mem::replace(&mut self.lighting.environment_hash, hash) != hash;
        self.lighting.environment = Arc::new(environment);

        let chosen = self.component(prop::SKYBOX_MODE);
        let mut sky = Entity::new(SKY, Kind::Zone);
        let mut pose = Pose::at(self.first_focus);
        if let Some(Some((zone, zone_pose))) = chosen {
            pose.rotation = zone_pose.rotation;
            let values = zone.values().iter().filter(|(prop, _)| {
                [prop::SKYBOX_MODE, prop::SKYBOX_COLOR, prop::SKYBOX_URL].contains(prop)
            });
            values.for_each(|(prop, value)| sky.set(*prop, value.clone()));
        }
        let sky = (chosen != Some(None)).then(|| (Arc::new(sky), pose));
        self.sky_zone = chosen.flatten().map(|(zone, _)| zone.id);
        shift.sky = std::mem::replace(&mut self.sky, sky) != self.sky;
    }

    /// Moves the focus in steps, on a grid, so that coming back finds the earlier bake in the cache.
    fn follow(&mut self, visitor: DVec3) -> bool {
        let leash = self
            .lighting
            .environment
            .haze
            .as_ref()
            .map_or(RECENTRE_DISTANCE, |haze| {
                f64::from(haze.range / 12.0).clamp(2.0, RECENTRE_DISTANCE)
            });
        let strayed = visitor.distance(self.lighting.focus) > leash;
        if strayed {
            let step = leash / 2.0;
            self.lighting.focus =
                self.first_focus + ((visitor - self.first_focus) / step).round() * step;
        }
        strayed
    }
}

pub fn limiting_zones(entity: &Entity) -> &[Uuid] {
    match entity.get(prop::RENDER_WITH_ZONES) {
        Some(Value::Ids(zones)) => zones,
        _ => &[],
    }
}

fn is_admitted(entity: &Entity, inside: &[Uuid]) -> bool {
    limiting_zones(entity).is_empty()
        || limiting_zones(entity)
            .iter()
            .any(|zone| inside.contains(zone))
}

fn ready<T>(lookup: Lookup<T>, loads: &mut Vec<LoadHandle>) -> Option<Arc<T>> {
    match lookup {
        Lookup::Ready(asset) => return Some(asset),
        Lookup::Pending(load) => loads.push(load),
        Lookup::Failed(_) => {}
    }
    None
}

/// `point` is in the unit box that the model is fitted to. Each part is taken to be convex.
fn is_in_a_part(model: &Model, point: Vec3) -> bool {
    model
        .parts
        .iter()
        .filter(|part| !part.mesh.indices.is_empty())
        .any(|part| {
            let point = part
                .transform
                .inverse()
                .transform_point3(model.min + (point + 0.5) * (model.max - model.min));
            part.mesh.indices.chunks_exact(3).all(|corners| {
                let [a, b, c] =
                    [0, 1, 2].map(|corner| part.mesh.positions[corners[corner] as usize]);
                (b - a).cross(c - a).dot(point - a) <= 0.0
            })
        })
}
