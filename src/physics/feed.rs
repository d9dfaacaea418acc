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
    /// In a crowded world: the point round which entities have bodies, and how far.
    range: Option<(DVec3, f64)>,
    keeps_far: bool,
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
            keeps_far: false,
        }
    }

    /// Whether everything that a ray or a falling entity could meet has been sent.
    pub fn has_sent_all(&self) -> bool {
        self.changes.has_given_all()
    }

    /// Gives far entities bodies too, if there is room for all.
    pub fn keep_far_bodies(&mut self, world: &World, keeps_far: bool) {
        self.keeps_far = keeps_far;
        let has_room = world.len() <= 2 * self.max_bodies;
        if keeps_far && has_room && self.range.take().is_some() {
            for entity in world
                .iter()
                .filter(|entity| !self.sent.contains(&entity.id))
            {
                self.changes.push(entity.id, Aspects::POSE);
            }
        }
    }

    /// One frame's commands.
    pub fn update(
        &mut self,
        world: &World,
        changes: &[EntityChange],
        eye: DVec3,
    ) -> Vec<PhysicsCommand> {
        self.changes.extend(changes);
        self.refocus(world, eye);
        let mut commands = Vec::new();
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
        let has_room = self.sent.contains(&id) || self.sent.len() < 2 * self.max_bodies;
        if !has_room
            || self
                .range
                .is_some_and(|(focus, radius)| distance(entity, pose, focus) > radius)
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

    fn refocus(&mut self, world: &World, eye: DVec3) {
        let is_due = match self.range {
            Some((focus, _)) => focus.distance(eye) > REFOCUS_DISTANCE,
            None => world.len() > self.max_bodies * if self.keeps_far { 2 } else { 1 },
        };
        if !is_due {
            return;
        }
        let mut radius = FIRST_SEARCH_RADIUS;
        let mut near = loop {
            let near = Vec::from_iter(
                world
                    .near(eye, radius)
                    .filter(|(entity, _)| has_body(entity)),
            );
            if near.len() > self.max_bodies || radius > LAST_SEARCH_RADIUS {
                break near;
            }
            radius *= 2.0;
        };
        if near.len() > self.max_bodies {
            radius = near
                .select_nth_unstable_by(self.max_bodies - 1, |a, b| a.1.total_cmp(&b.1))
                .1
                .1;
            near.truncate(self.max_bodies);
        }
        self.range = Some((eye, radius));
        let chosen = HashSet::from_iter(near.into_iter().map(|(entity, _)| entity.id));
        for id in chosen.symmetric_difference(&self.sent) {
            self.changes.push(*id, Aspects::POSE);
        }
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
    fn far_entities_get_bodies_at_a_scripts_wish_if_there_is_room_for_all() {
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
        (2..5).for_each(|number| add(&mut world, number));
        assert_eq!(
            commands(&mut feed, &mut world, DVec3::ZERO),
            [("build", 2), ("build", 3)]
        );
        feed.keep_far_bodies(&world, true);
        assert_eq!(commands(&mut feed, &mut world, DVec3::ZERO), [("build", 4)]);
        (5..7).for_each(|number| add(&mut world, number));
        feed.keep_far_bodies(&world, true);
        assert_eq!(
            commands(&mut feed, &mut world, DVec3::ZERO),
            [("remove", 4)]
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
