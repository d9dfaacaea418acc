//! Tells the simulation which entities have bodies, and where they are.

use std::collections::HashSet;

use glam::DVec3;
use uuid::Uuid;

use super::{BodyInput, PhysicsCommand, shapes};
use crate::{
    base::pose::Pose,
    entity::{Aspects, Entity, prop},
    world::{
        World,
        changes::{ChangeQueue, EntityChange},
        index::Bounds,
    },
};

const ENTITIES_PER_FRAME: usize = 500;
/// In a world with more entities than this, only the nearest have bodies.
const MAX_BODIES: usize = 20_000;
/// The nearest are chosen again when the visitor has gone this many metres.
const REFOCUS_DISTANCE: f64 = 30.0;
const FIRST_SEARCH_RADIUS: f64 = 32.0;
const LAST_SEARCH_RADIUS: f64 = 4e6;

pub struct BodyFeed {
    changes: ChangeQueue,
    max_bodies: usize,
    /// The entities that the simulation has.
    sent: HashSet<Uuid>,
    /// Only in a crowded world.
    range: Option<BodyRange>,
    /// Twice as many may have bodies.
    pub keeps_far_bodies: bool,
}

/// The ball in which entities have bodies.
#[derive(Clone, Copy)]
struct BodyRange {
    centre: DVec3,
    radius: f64,
    /// How many it was chosen to hold.
    limit: usize,
}

fn has_body(entity: &Entity) -> bool {
    shapes::is_solid(entity) || shapes::is_pointable(entity)
}

fn distance(entity: &Entity, pose: Pose, point: DVec3) -> f64 {
    Bounds::of(entity, pose).distance_to(Bounds::cube(point, 0.0))
}

impl BodyFeed {
    pub fn new(world: &World) -> Self {
        Self {
            changes: ChangeQueue::new(world, Aspects::POSE | Aspects::COLLIDER),
            max_bodies: MAX_BODIES,
            sent: HashSet::new(),
            range: None,
            keeps_far_bodies: false,
        }
    }

    /// Whether everything that a ray or a falling entity could meet has been sent.
    pub fn has_sent_all(&self) -> bool {
        self.changes.has_given_all()
    }

    /// One frame's commands.
    pub fn update(
        &mut self,
        world: &World,
        changes: &[EntityChange],
        eye: DVec3,
    ) -> Vec<PhysicsCommand> {
        self.changes.extend(changes);
        let left_behind = self.refocus(world, eye).into_iter();
        let mut commands = Vec::from_iter(left_behind.map(PhysicsCommand::Remove));
        for (id, aspects) in self.changes.take(ENTITIES_PER_FRAME) {
            let Some(input) = self.input(world, id, eye) else {
                if self.sent.remove(&id) {
                    commands.push(PhysicsCommand::Remove(id));
                }
                continue;
            };
            let is_new = self.sent.insert(id);
            commands.push(match is_new || aspects.contains(Aspects::COLLIDER) {
                true => PhysicsCommand::Build(id, input),
                false => PhysicsCommand::Place(id, input),
            });
        }
        commands
    }

    fn input(&self, world: &World, id: Uuid, eye: DVec3) -> Option<BodyInput> {
        let (entity, pose) = world.placed(id).filter(|(entity, _)| has_body(entity))?;
        // Any number may share one spot, so the range alone is no limit.
        let has_room = self.sent.contains(&id) || self.sent.len() < 2 * self.limit();
        if !has_room
            || self
                .range
                .is_some_and(|range| distance(entity, pose, range.centre) > range.radius)
        {
            return None;
        }
        let mut carriers =
            std::iter::successors(Some(entity), |entity| world.get(entity.parent()?)).skip(1);
        Some(BodyInput {
            entity: entity.clone(),
            pose,
            is_passenger: carriers.any(|carrier| carrier.flag(prop::DYNAMIC)),
            priority: 1.0 / distance(entity, pose, eye).max(1.0) as f32,
        })
    }

    fn limit(&self) -> usize {
        self.max_bodies * if self.keeps_far_bodies { 2 } else { 1 }
    }

    /// Gives those that lose their bodies. They go at once, to make room.
    fn refocus(&mut self, world: &World, eye: DVec3) -> Vec<Uuid> {
        let limit = self.limit();
        // A lower limit waits for the visitor to move, so a script cannot have the nearest chosen on every frame.
        let is_due = match self.range {
            Some(range) => range.centre.distance(eye) > REFOCUS_DISTANCE || range.limit < limit,
            None => world.len() > limit,
        };
        if !is_due {
            return Vec::new();
        }
        let mut radius = FIRST_SEARCH_RADIUS;
        let mut near = loop {
            let near = Vec::from_iter(
                world
                    .near(eye, radius)
                    .filter(|(entity, _)| has_body(entity)),
            );
            if near.len() > limit || radius > LAST_SEARCH_RADIUS {
                break near;
            }
            radius *= 2.0;
        };
        if near.len() > limit {
            radius = near
                .select_nth_unstable_by(limit - 1, |a, b| a.1.total_cmp(&b.1))
                .1
                .1;
            near.truncate(limit);
        }
        self.range = Some(BodyRange {
            centre: eye,
            radius,
            limit,
        });
        let chosen = HashSet::from_iter(near.into_iter().map(|(entity, _)| entity.id));
        for id in chosen.difference(&self.sent) {
            self.changes.push(*id, Aspects::POSE);
        }
        self.sent.extract_if(|id| !chosen.contains(id)).collect()
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::{
        entity::Change,
        testing::{FakeModels, entity, id},
    };

    fn commands(feed: &mut BodyFeed, world: &mut World, eye: DVec3) -> Vec<(&'static str, u128)> {
        let changes = world.take_changes();
        let mut commands = Vec::from_iter(feed.update(world, &changes, eye).iter().map(
            |command| match command {
                PhysicsCommand::Build(id, _) => ("build", id.as_u128()),
                PhysicsCommand::Place(id, _) => ("place", id.as_u128()),
                PhysicsCommand::Remove(id) => ("remove", id.as_u128()),
                _ => panic!(),
            },
        ));
        commands.sort();
        commands
    }

    #[test]
    fn at_a_scripts_wish_twice_as_many_have_bodies_however_large_the_world() {
        let mut world = World::default();
        let mut feed = BodyFeed {
            max_bodies: 2,
            ..BodyFeed::new(&world)
        };
        let add = |world: &mut World, number: u128| {
            world.apply(Change::Add(entity(
                number,
                json!({"type": "Box", "position": [number as u32 * 9, 0, 0]}),
            )))
        };
        (2..7).for_each(|number| add(&mut world, number));
        let mut at_start = |feed: &mut BodyFeed| commands(feed, &mut world, DVec3::ZERO);
        assert_eq!(at_start(&mut feed), [("build", 2), ("build", 3)]);
        feed.keeps_far_bodies = true;
        assert_eq!(at_start(&mut feed), [("build", 4), ("build", 5)]);
        assert_eq!(
            commands(&mut feed, &mut world, DVec3::X * 60.0),
            [("build", 6), ("remove", 2)]
        );
        feed.keeps_far_bodies = false;
        assert_eq!(
            commands(&mut feed, &mut world, DVec3::ZERO),
            [("build", 2), ("remove", 4), ("remove", 5), ("remove", 6)]
        );
    }

    #[test]
    fn a_new_colour_costs_nothing_a_move_no_shape_and_a_child_follows_its_joint() {
        let mut world = World::default();
        let mut feed = BodyFeed::new(&world);
        let mut add = |number, json, models: FakeModels| {
            world.apply(Change::Add(entity(number, json)));
            world.advance_joints(0.0, &models);
            commands(&mut feed, &mut world, DVec3::ZERO)
        };
        let unloaded = FakeModels::default;
        assert_eq!(add(1, json!({"type": "Box"}), unloaded()), [("build", 1)]);
        assert_eq!(
            add(1, json!({"type": "Box", "color": [1, 2, 3]}), unloaded()),
            []
        );
        assert_eq!(
            add(1, json!({"type": "Box", "position": [1, 2, 3]}), unloaded()),
            [("place", 1)]
        );
        assert_eq!(
            add(
                1,
                json!({"type": "Box", "dimensions": [1, 2, 3]}),
                unloaded()
            ),
            [("build", 1)]
        );

        add(
            1,
            json!({"type": "Box", "parentID": id(2), "parentJointIndex": 1}),
            unloaded(),
        );
        let arm = |x| json!({"type": "Model", "modelURL": "arm", "locked": true, "jointTranslations": [[0, 0, 0], [x, 0, 0]], "jointTranslationsSet": [false, true]});
        add(2, arm(1), FakeModels::loaded());
        assert_eq!(add(2, arm(2), FakeModels::loaded()), [("place", 1)]);
    }

    #[test]
    fn in_a_crowded_world_the_nearest_have_bodies() {
        let mut world = World::default();
        for number in 1..=5 {
            world.apply(Change::Add(entity(
                number,
                json!({"type": "Box", "position": [100 * number, 0, 0]}),
            )));
        }
        let mut feed = BodyFeed {
            max_bodies: 2,
            ..BodyFeed::new(&world)
        };
        assert_eq!(
            commands(&mut feed, &mut world, DVec3::ZERO),
            [("build", 1), ("build", 2)]
        );
        assert_eq!(
            commands(&mut feed, &mut world, DVec3::X * 260.0),
            [("build", 3), ("remove", 1)]
        );
    }
}
