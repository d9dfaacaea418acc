//! The rays that scripts cast at entities and people.

use serde::Deserialize;
use serde_json::{Value as Json, json};
use uuid::Uuid;

use super::{
    calls::Context,
    properties::{Vector, vector_json},
};
use crate::{
    entity::{Entity, Host, Kind, SELF_ID, braced, prop},
    world::ray::{meet_box, meet_surface},
};

/// Overte's `FilterFlags`. Where none of a group is set, all of it counts.
#[derive(Clone, Copy, Default, Deserialize)]
struct PickFilter(u32);

impl PickFilter {
    const DOMAIN: u32 = 1;
    const WORN: u32 = 2;
    const LOCAL: u32 = 4;
    const PEOPLE: u32 = 8;
    const SOURCES: u32 = 31;
    const VISIBLE: u32 = 32;
    const INVISIBLE: u32 = 64;
    const COLLIDABLE: u32 = 128;
    const COLLISIONLESS: u32 = 256;
    const PRECISE: u32 = 512;
    const COARSE: u32 = 1024;

    fn has(self, flag: u32, group: u32) -> bool {
        self.0 & flag != 0 || self.0 & group == 0
    }

    fn has_either(self, is_first: bool, [first, second]: [u32; 2]) -> bool {
        self.has(if is_first { first } else { second }, first | second)
    }

    fn admits(self, entity: &Entity, is_worn: bool) -> bool {
        let source = match entity.host {
            _ if is_worn => Self::WORN,
            Host::Local => Self::LOCAL,
            _ => Self::DOMAIN,
        };
        // Overte lets no local entity collide, so it does not ask that of them.
        let collides = source == Self::LOCAL
            || self.has_either(
                !entity.flag(prop::COLLISIONLESS),
                [Self::COLLIDABLE, Self::COLLISIONLESS],
            );
        self.has(source, Self::SOURCES)
            && collides
            && self.has_either(entity.flag(prop::VISIBLE), [Self::VISIBLE, Self::INVISIBLE])
            && !matches!(entity.kind, Kind::Zone | Kind::Light)
            && !entity.flag(prop::IGNORE_PICK_INTERSECTION)
    }
}

#[derive(Deserialize)]
pub struct RayQuery {
    origin: Vector,
    direction: Vector,
    filter: PickFilter,
    only: Vec<Uuid>,
    never: Vec<Uuid>,
}

impl Context {
    /// The nearest hit. People are met by their boxes.
    pub fn cast_ray(&mut self, query: &RayQuery) -> Option<Json> {
        let (origin, filter) = (query.origin.point(), query.filter);
        let direction = query.direction.point().try_normalize()?;
        self.world.update_index();
        let is_listed = |id: &Uuid| {
            *id != SELF_ID
                && (query.only.is_empty() || query.only.contains(id))
                && !query.never.contains(id)
        };
        let is_precise = filter.has_either(true, [PickFilter::PRECISE, PickFilter::COARSE]);
        let entities = self
            .world
            .along(origin, direction)
            .filter(is_listed)
            .filter_map(|id| {
                let (entity, pose) = self
                    .world
                    .seen_from(id, self.visit.visitor.head.position)
                    .filter(|(entity, _)| filter.admits(entity, self.worn.contains(&id)))?;
                let hit = match is_precise && entity.kind != Kind::Box {
                    true => meet_surface(entity, pose, &self.setup.assets, origin, direction),
                    false => meet_box(entity, pose, origin, direction),
                };
                Some((id, false, hit?))
            });
        let people = self.visit.people.iter().filter(|person| {
            filter.has(PickFilter::PEOPLE, PickFilter::SOURCES) && is_listed(&person.entity.id)
        });
        let people = people.filter_map(|person| {
            Some((
                person.entity.id,
                true,
                meet_box(&person.entity, person.pose, origin, direction)?,
            ))
        });
        let (id, is_person, hit) = entities
            .chain(people)
            .min_by(|a, b| a.2.distance.total_cmp(&b.2.distance))?;
        Some(json!({
            "id": braced(id), "isPerson": is_person, "distance": hit.distance,
            "intersection": vector_json(origin + direction * hit.distance), "surfaceNormal": vector_json(hit.normal),
        }))
    }
}
