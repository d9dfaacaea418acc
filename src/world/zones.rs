//! Which zones hold the visitor, and whether an entity's shape holds a point.

use std::{
    collections::{BTreeMap, HashMap},
    sync::Arc,
};

use glam::{DVec3, Vec3};
use uuid::Uuid;

use super::{World, index::Bounds, roles::Role};
use crate::{
    base::{clock::Micros, load::LoadHandle},
    entity::{Aspects, Entity, Kind, prop},
    model::{Model, ModelSource},
};

/// The visitor must move this many metres before their zones are looked for again.
const NOTICED_STEP: f64 = 0.02;

#[derive(Default)]
pub struct Zones {
    /// The zones that hold the visitor, smallest first.
    inside: Vec<Uuid>,
    /// Where the visitor was when `inside` was found, if no zone has changed since.
    found_at: Option<DVec3>,
    hulls: HashMap<Uuid, Hull>,
    /// Hulls that are wanted: since when, and the load that each waits for.
    loads: BTreeMap<Uuid, (Micros, Option<LoadHandle>)>,
}

/// The shape of a compound zone.
#[derive(Clone)]
pub struct Hull {
    url: String,
    /// A zone whose model cannot be loaded is a box.
    model: Option<Arc<Model>>,
}

fn hull_url(entity: &Entity) -> Option<&str> {
    let is_compound = entity.kind == Kind::Zone && entity.choice(prop::SHAPE_TYPE) == "compound";
    let url = entity.text(prop::COMPOUND_SHAPE_URL);
    (is_compound && !url.is_empty()).then_some(url)
}

impl Zones {
    pub(super) fn note(&mut self, zone: &Entity, aspects: Aspects, now: Micros) {
        if aspects.intersects(Aspects::POSE | Aspects::ZONE) {
            self.found_at = None;
        }
        // A script must not be told of an entry before the shape is known.
        if aspects.intersects(Aspects::ZONE | Aspects::SCRIPT)
            && !zone.text(prop::SCRIPT).is_empty()
        {
            self.want_hull(zone, now);
        }
    }

    fn want_hull(&mut self, zone: &Entity, now: Micros) {
        if hull_url(zone).is_some() && self.hull(zone).is_none() {
            self.loads.entry(zone.id).or_insert((now, None));
        }
    }

    pub(super) fn forget(&mut self, id: Uuid) {
        self.hulls.remove(&id);
        self.loads.remove(&id);
        if self.inside.contains(&id) {
            self.found_at = None;
        }
    }

    pub(super) fn hull(&self, zone: &Entity) -> Option<&Hull> {
        self.hulls
            .get(&zone.id)
            .filter(|hull| Some(&*hull.url) == hull_url(zone))
    }

    pub(super) fn set_hull(&mut self, id: Uuid, hull: Hull) {
        self.hulls.insert(id, hull);
    }

    pub(super) fn waiting_since(&self) -> Option<Micros> {
        self.loads.values().map(|(since, _)| *since).min()
    }
}

impl World {
    /// The zones that hold the visitor, smallest first.
    pub fn visitor_zones(&self) -> &[Uuid] {
        &self.zones.inside
    }

    /// Whether the visitor is in one of the zones that an entity is limited to, if it is.
    pub fn is_shown_here(&self, entity: &Entity) -> bool {
        is_shown_in(entity, &self.zones.inside)
    }

    /// Whether a point is in an entity's `shapeType`. Not known while that is a model that has not loaded.
    pub fn contains(&self, id: Uuid, point: DVec3) -> Option<bool> {
        let Some((entity, pose)) = self.placed(id) else {
            return Some(false);
        };
        let unit = pose.inverse().transform(point).as_vec3() / entity.dimensions()
            - entity.centre_offset();
        let is_in_ball = |offset: Vec3| offset.length() <= 0.5;
        Some(
            unit.abs().cmple(Vec3::splat(0.5)).all()
                && match entity.choice(prop::SHAPE_TYPE) {
                    _ if entity.kind == Kind::Sphere => is_in_ball(unit),
                    "sphere" | "ellipsoid" => is_in_ball(unit),
                    "cylinder-x" => is_in_ball(unit.with_x(0.0)),
                    "cylinder-y" => is_in_ball(unit.with_y(0.0)),
                    "cylinder-z" => is_in_ball(unit.with_z(0.0)),
                    _ if hull_url(entity).is_some() => self
                        .zones
                        .hull(entity)?
                        .model
                        .as_ref()
                        .is_none_or(|model| is_in_a_part(model, unit)),
                    _ => true,
                },
        )
    }

    /// Finds the zones that hold the visitor's eye, if the eye or a zone has changed.
    pub fn advance_zones(&mut self, eye: DVec3, models: &dyn ModelSource) {
        self.update_index();
        self.load_hulls(models);
        self.update_index();
        if self
            .zones
            .found_at
            .is_some_and(|found_at| found_at.distance(eye) <= NOTICED_STEP)
        {
            return;
        }
        self.zones.found_at = Some(eye);
        let near = self
            .index
            .overlapping(Bounds::cube(eye, 0.0))
            .filter_map(|id| self.get(id));
        let mut holding = Vec::from_iter(
            near.filter(|zone| zone.kind == Kind::Zone && zone.flag(prop::VISIBLE))
                .cloned(),
        );
        holding.retain(|zone| {
            // As in Overte, a compound zone is a box until its model has loaded.
            self.contains(zone.id, eye).unwrap_or_else(|| {
                self.zones.want_hull(zone, self.server_time);
                true
            })
        });
        let volume = |zone: &Entity| zone.dimensions().element_product();
        holding.sort_by(|a, b| volume(a).total_cmp(&volume(b)).then(a.id.cmp(&b.id)));
        let ids = Vec::from_iter(holding.iter().map(|zone| zone.id));
        let inside = holding
            .iter()
            .filter(|zone| is_shown_in(zone, &ids))
            .map(|zone| zone.id);
        self.set_visitor_zones(inside.collect());
    }

    fn set_visitor_zones(&mut self, inside: Vec<Uuid>) {
        if inside == self.zones.inside {
            return;
        }
        let before = std::mem::replace(&mut self.zones.inside, inside);
        let after = &self.zones.inside;
        for (crossing, among, not_among) in [("left", &before, after), ("entered", after, &before)]
        {
            for zone in among.iter().filter(|zone| !not_among.contains(zone)) {
                tracing::info!("{crossing} the zone {}", zone.braced());
            }
        }
        let limited = self.with_role(Role::ZoneLimited);
        let switched =
            limited.filter(|entity| is_shown_in(entity, &before) != is_shown_in(entity, after));
        for id in Vec::from_iter(switched.map(|entity| entity.id)) {
            self.note(id, Aspects::GEOMETRY);
        }
    }

    fn load_hulls(&mut self, models: &dyn ModelSource) {
        let due = self.zones.loads.extract_if(.., |_, (_, load)| {
            load.as_ref().is_none_or(LoadHandle::is_done)
        });
        for (id, (since, _)) in Vec::from_iter(due) {
            let Some(url) = self
                .get(id)
                .and_then(|zone| hull_url(zone))
                .map(str::to_owned)
            else {
                continue;
            };
            match models.model_at(&url).finished() {
                Err(load) => _ = self.zones.loads.insert(id, (since, Some(load))),
                Ok(model) => {
                    self.zones.set_hull(id, Hull { url, model });
                    self.note(id, Aspects::ZONE);
                }
            }
        }
    }
}

fn is_shown_in(entity: &Entity, zones: &[Uuid]) -> bool {
    entity.render_zones().is_empty()
        || entity
            .render_zones()
            .iter()
            .any(|zone| zones.contains(zone))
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

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::{
        entity::Change,
        testing::{FakeModels, entity, id},
    };

    #[test]
    fn each_shape_cuts_its_own_corners() {
        // Near the edges of the box that run along X, along Y and along Z.
        let points = [
            [0.0, 1.9, 2.9],
            [0.9, 0.0, 2.9],
            [0.9, 1.9, 0.0],
            [1.1, 0.0, 0.0],
        ]
        .map(DVec3::from);
        for (shape, expected) in [
            ("box", [true, true, true, false]),
            ("hull", [true, true, true, false]),
            ("sphere", [false; 4]),
            ("cylinder-x", [false, true, true, false]),
            ("cylinder-y", [true, false, true, false]),
            ("cylinder-z", [true, true, false, false]),
        ] {
            let zone = entity(
                1,
                json!({"type": "Zone", "shapeType": shape, "dimensions": [2, 4, 6]}),
            );
            let mut world = World::default();
            world.apply(Change::Add(zone));
            assert_eq!(
                points.map(|point| world.contains(id(1), point).unwrap()),
                expected,
                "{shape}"
            );
        }
    }

    #[test]
    fn the_visitors_zones_follow_the_eye_and_the_zones_and_switch_what_is_limited_to_them() {
        let mut world = World::default();
        let models = FakeModels::loaded();
        let zone = |number, x, size| {
            Change::Add(entity(
                number,
                json!({"type": "Zone", "position": [x, 0, 0], "dimensions": [size, size, size]}),
            ))
        };
        world.apply(zone(1, 0, 100));
        world.apply(zone(2, 10, 4));
        world.apply(Change::Add(entity(
            3,
            json!({"type": "Box", "renderWithZones": [id(2)]}),
        )));
        world.advance_zones(DVec3::ZERO, &models);
        world.take_changes();
        assert_eq!(world.visitor_zones(), [id(1)]);

        world.advance_zones(DVec3::X * 10.0, &models);
        assert_eq!(world.visitor_zones(), [id(2), id(1)]);
        assert_eq!(world.take_changes(), [(id(3), Aspects::GEOMETRY)]);
        assert!(world.is_shown_here(world.get(id(3)).unwrap()));

        world.apply(zone(2, 20, 4));
        world.apply(Change::Erase(id(1)));
        world.advance_zones(DVec3::X * 10.0, &models);
        assert!(world.visitor_zones().is_empty());
    }

    #[test]
    fn a_compound_zone_has_one_shape_for_its_light_and_in_the_scripts_mirror() {
        let mut world = World::default();
        let mut mirror = World::default();
        let models = FakeModels::default();
        let zone = json!({"type": "Zone", "shapeType": "compound", "compoundShapeURL": "hull", "dimensions": [4, 4, 4], "script": "a.js"});
        world.apply(Change::Add(entity(1, zone)));
        let mut above_and_below = |world: &mut World| {
            world.advance_zones(DVec3::Y, &models);
            mirror.import(world.export(id(1)).unwrap());
            [1.0, -1.0].map(|y| mirror.contains(id(1), DVec3::Y * y))
        };
        assert_eq!(above_and_below(&mut world), [None; 2]);
        assert_eq!(world.visitor_zones(), [id(1)]);
        models.load.finish();
        assert_eq!(above_and_below(&mut world), [Some(false), Some(true)]);
        assert!(world.visitor_zones().is_empty());
    }
}
