//! rapier's world, kept in step with the entities.

use std::{
    collections::{BTreeMap, BTreeSet, HashMap},
    panic::{AssertUnwindSafe, catch_unwind},
    sync::Arc,
};

use glam::{DVec3, Vec3};
use rapier3d::prelude::{
    CoefficientCombineRule, ColliderBuilder, ColliderHandle, Group, InteractionGroups,
    InteractionTestMode, PhysicsWorld, QueryFilter, Ray, RigidBodyBuilder, RigidBodyHandle,
    RigidBodyType,
};
use uuid::Uuid;

use super::{BodyInput, BodyState, Contact, Hit, Outcome, PhysicsCommand, RayHits, shapes};
use crate::{
    assets::Assets,
    base::{
        clock::{Micros, SECOND},
        load::LoadHandle,
        pose::Pose,
    },
    entity::{Entity, prop},
    world::billboard,
};

const LONGEST_RAY: f32 = 100_000.0;
/// What falls this far below where it all began has left the world.
const ABYSS: f32 = -16_384.0;
/// Below this many metres or radians a second, something that was struck has not moved.
const STIR: f32 = 0.05;
/// Falling starts without the shapes that take longer than this to load.
const FLOOR_TIMEOUT: Micros = 30 * SECOND;
/// A step so short that it only brings the colliders up to date.
const INSTANT: f32 = 1e-6;

pub struct Simulation {
    assets: Arc<Assets>,
    origin: DVec3,

    world: PhysicsWorld,
    inputs: HashMap<Uuid, BodyInput>,
    bodies: HashMap<Uuid, (RigidBodyHandle, ColliderHandle)>,
    /// The entities whose shape is to be made, now or once a model has come.
    unshaped: BTreeMap<Uuid, Option<LoadHandle>>,
    /// Until when falling waits for the floors. It waits only once.
    waits_until: Option<Micros>,
    /// The entities that are ours to move. Each keeps how it is to start until it has a body.
    launched: BTreeMap<Uuid, Option<BodyState>>,
    held: BTreeSet<Uuid>,
    touching: BTreeSet<[Uuid; 2]>,
    /// Those whose bodies turn to the eye. As in Overte, a solid one collides as if it did not.
    billboards: BTreeSet<Uuid>,
    /// Colliders have changed since rays could last find them.
    is_stale: bool,
}

impl Simulation {
    pub fn new(assets: Arc<Assets>, origin: DVec3, now: Micros) -> Self {
        let mut world = PhysicsWorld::new();
        // Each entity has a gravity of its own.
        world.gravity = Vec3::ZERO;
        Self {
            assets,
            origin,

            world,
            inputs: HashMap::new(),
            bodies: HashMap::new(),
            unshaped: BTreeMap::new(),
            waits_until: Some(now + FLOOR_TIMEOUT),
            launched: BTreeMap::new(),
            held: BTreeSet::new(),
            touching: BTreeSet::new(),
            billboards: BTreeSet::new(),
            is_stale: false,
        }
    }

    /// Nothing falls until the floors are there.
    pub fn is_active(&self) -> bool {
        !(self.launched.is_empty() && self.held.is_empty()) && self.waits_until.is_none()
    }

    fn place(&self, pose: Pose) -> rapier3d::math::Pose {
        rapier3d::math::Pose::from_parts(
            (pose.position - self.origin).as_vec3(),
            pose.rotation.as_quat(),
        )
    }

    pub fn apply(
        &mut self,
        commands: impl Iterator<Item = PhysicsCommand>,
        now: Micros,
    ) -> Vec<Outcome> {
        let mut outcomes = Vec::new();
        let mut probes = BTreeMap::new();
        let mut eye = None;
        for command in commands {
            match command {
                PhysicsCommand::Build(id, input) => {
                    self.inputs.insert(id, input);
                    self.unshaped.insert(id, None);
                }
                PhysicsCommand::Place(id, input) => self.move_body(id, input),
                PhysicsCommand::Remove(id) => {
                    self.remove(id);
                    outcomes.push(Outcome::Removed(id));
                }
                PhysicsCommand::Face(point) => eye = Some(point),
                PhysicsCommand::Probe(number, from, direction) => {
                    _ = probes.insert(number, (from, direction))
                }
                PhysicsCommand::Launch(id, movement) => {
                    self.held.remove(&id);
                    self.launched.insert(id, Some(movement));
                }
                PhysicsCommand::Hold(id, pose) => self.hold(id, pose),
                PhysicsCommand::Yield(id) => self.stop(id),
            }
        }
        self.make_shapes(&mut outcomes);
        if let Some(eye) = eye {
            self.turn_billboards(eye);
        }
        // Everything that can be met is sent before anything is launched or held.
        let is_asked = !(self.launched.is_empty() && self.held.is_empty());
        self.waits_until
            .take_if(|until| is_asked && self.unshaped.is_empty() || now > *until);
        if !probes.is_empty() && std::mem::take(&mut self.is_stale) && !self.is_active() {
            self.world.integration_parameters.dt = INSTANT;
            self.world.step();
        }
        for (number, (from, direction)) in probes {
            outcomes.push(Outcome::RayCast(number, self.cast_ray(from, direction)));
        }
        outcomes
    }

    fn move_body(&mut self, id: Uuid, input: BodyInput) {
        let place = self.place(input.pose);
        let pose = input.pose;
        let is_ours = self.launched.contains_key(&id) || self.held.contains(&id);
        match (self.inputs.insert(id, input), self.bodies.get(&id)) {
            (None, _) => _ = self.unshaped.insert(id, None),
            (Some(before), Some((body, _))) if !is_ours && before.pose != pose => {
                self.world.bodies[*body].set_position(place, false);
                self.is_stale = true;
            }
            _ => {}
        }
    }

    fn turn_billboards(&mut self, eye: DVec3) {
        for id in self.billboards.difference(&self.held) {
            let BodyInput { entity, pose, .. } = &self.inputs[id];
            let place = self.place(billboard::pose_for(entity, *pose, eye));
            let body = &mut self.world.bodies[self.bodies[id].0];
            if *body.position() != place {
                body.set_position(place, false);
                self.is_stale = true;
            }
        }
    }

    fn remove(&mut self, id: Uuid) {
        self.is_stale = true;
        self.inputs.remove(&id);
        self.unshaped.remove(&id);
        self.held.remove(&id);
        let movement = self.remove_body(id);
        // The next step finds that one which was launched has no body, and lets it rest.
        self.launched
            .entry(id)
            .and_modify(|start| *start = start.or(movement));
    }

    fn remove_body(&mut self, id: Uuid) -> Option<BodyState> {
        let movement = self.movement(id);
        self.billboards.remove(&id);
        self.world.remove_body(self.bodies.remove(&id)?.0);
        movement
    }

    fn movement(&self, id: Uuid) -> Option<BodyState> {
        let body = &self.world.bodies[self.bodies.get(&id)?.0];
        let pose = Pose {
            position: self.origin + body.translation().as_dvec3(),
            rotation: body.rotation().as_dquat(),
        };
        Some(BodyState {
            pose,
            velocity: body.linvel(),
            spin: body.angvel(),
        })
    }

    fn make_shapes(&mut self, outcomes: &mut Vec<Outcome>) {
        for (id, _) in Vec::from_iter(
            self.unshaped
                .extract_if(.., |_, load| load.as_ref().is_none_or(LoadHandle::is_done)),
        ) {
            let input = &self.inputs[&id];

            // A shape that parry cannot make costs only its own entity.
            let shape = catch_unwind(AssertUnwindSafe(|| {
                shapes::shape(&input.entity, &self.assets, input.priority)
            }))
            .unwrap_or(Ok(None));
            match shape {
                Err(load) => _ = self.unshaped.insert(id, Some(load)),
                Ok(shape) => {
                    outcomes.push(Outcome::Shaped(id, shape.clone()));
                    let movement = self.remove_body(id);
                    self.launched
                        .entry(id)
                        .and_modify(|start| *start = start.or(movement));
                    if let Some(shape) = shape {
                        self.add_body(id, ColliderBuilder::new(shape));
                    }
                    self.is_stale = true;
                }
            }
        }
    }

    fn add_body(&mut self, id: Uuid, collider: ColliderBuilder) {
        let BodyInput {
            entity,
            pose,
            is_passenger,
            ..
        } = &self.inputs[&id];
        let within = |prop, least: f32, most: f32| entity.number(prop).max(least).min(most);
        // Overte's damping is the share that is lost in a second.
        let damping = |prop| -(1.0 - within(prop, 0.0, 0.999_999)).ln();
        let is_dynamic = entity.flag(prop::DYNAMIC) && entity.parent().is_none();
        let mask = entity.integer(prop::COLLISION_MASK) as u32;
        let body = RigidBodyBuilder::new(if is_dynamic {
            RigidBodyType::Dynamic
        } else {
            RigidBodyType::Fixed
        })
        .pose(self.place(*pose))
        .linear_damping(damping(prop::DAMPING))
        .angular_damping(damping(prop::ANGULAR_DAMPING))
        .ccd_enabled(is_dynamic)
        .sleeping(true);
        let meets = if shapes::is_solid(entity) && !is_passenger {
            Group::from_bits_truncate(mask)
        } else {
            Group::NONE
        };
        let collider = collider
            .density(within(prop::DENSITY, 100.0, 10_000.0))
            .friction(within(prop::FRICTION, 0.0, 10.0))
            .restitution(within(prop::RESTITUTION, 0.0, 0.99))
            .restitution_combine_rule(CoefficientCombineRule::Multiply)
            .collision_groups(InteractionGroups::new(
                if is_dynamic {
                    Group::GROUP_2
                } else {
                    Group::GROUP_1
                },
                meets,
                InteractionTestMode::And,
            ))
            .user_data(id.as_u128());
        if billboard::follows_visitor(entity) && !shapes::is_solid(entity) && !is_dynamic {
            self.billboards.insert(id);
        }
        self.bodies.insert(id, self.world.insert(body, collider));
    }

    fn hold(&mut self, id: Uuid, pose: Pose) {
        let place = self.place(pose);
        self.launched.remove(&id);
        self.held.insert(id);
        if let Some((body, _)) = self.bodies.get(&id) {
            self.world.bodies[*body].set_body_type(RigidBodyType::KinematicPositionBased, true);
            self.world.bodies[*body].set_next_kinematic_position(place);
        }
    }

    /// A new body is the simplest way to one that is at rest and of the right type.
    fn stop(&mut self, id: Uuid) {
        self.launched.remove(&id);
        self.held.remove(&id);
        if self.inputs.contains_key(&id) {
            self.unshaped.insert(id, None);
        }
    }

    fn entity_of(&self, collider: ColliderHandle) -> Option<&Entity> {
        Some(
            &self
                .inputs
                .get(&Uuid::from_u128(
                    self.world.colliders.get(collider)?.user_data,
                ))?
                .entity,
        )
    }

    fn cast_ray(&self, from: DVec3, direction: DVec3) -> RayHits {
        let ray = Ray::new((from - self.origin).as_vec3(), direction.as_vec3());
        let first = |counts: &dyn Fn(&Entity) -> bool| {
            let counts = |collider, _: &_| self.entity_of(collider).is_some_and(counts);
            let (collider, hit) = self.world.cast_ray_and_get_normal(
                &ray,
                LONGEST_RAY,
                false,
                QueryFilter::new().predicate(&counts),
            )?;
            Some(Hit {
                id: self.entity_of(collider)?.id,
                point: from + direction * f64::from(hit.time_of_impact),
                normal: hit.normal * -hit.normal.dot(ray.dir).signum(),
            })
        };
        let blocks =
            |entity: &Entity| shapes::blocks_visitor(entity) && !self.held.contains(&entity.id);
        RayHits {
            obstacle: first(&blocks),
            target: first(&shapes::is_pointable),
        }
    }

    pub fn step(&mut self, seconds: f32, outcomes: &mut Vec<Outcome>) {
        let mut velocities = BTreeMap::new();
        for id in Vec::from_iter(self.launched.keys().copied()) {
            let Some((body, _)) = self.bodies.get(&id).copied() else {
                if !self.unshaped.contains_key(&id)
                    && let Some(Some(start)) = self.launched.remove(&id)
                {
                    outcomes.push(Outcome::CameToRest(id, start.pose));
                }
                continue;
            };
            let start = self
                .launched
                .insert(id, None)
                .flatten()
                .map(|start| (self.place(start.pose), start));
            let body = &mut self.world.bodies[body];
            if let Some((place, start)) = start {
                body.set_body_type(RigidBodyType::Dynamic, true);
                body.set_position(place, true);
                body.set_linvel(start.velocity, true);
                body.set_angvel(start.spin, true);
                body.wake_up(true);
            }
            let gravity = Some(self.inputs[&id].entity.vec3(prop::GRAVITY))
                .filter(|gravity| gravity.is_finite())
                .unwrap_or_default();
            body.reset_forces(false);
            body.add_force(gravity.clamp_length_max(100.0) * body.mass(), false);
            velocities.insert(id, body.linvel());
        }
        self.world.integration_parameters.dt = seconds;
        self.world.step();
        self.note_contacts(&velocities, outcomes);
        for id in velocities.into_keys() {
            let (Some(movement), body) =
                (self.movement(id), &self.world.bodies[self.bodies[&id].0])
            else {
                continue;
            };
            if body.is_sleeping() || body.translation().y < ABYSS {
                self.launched.remove(&id);
                self.world.bodies[self.bodies[&id].0].reset_forces(false);
                outcomes.push(Outcome::CameToRest(id, movement.pose));
            } else {
                outcomes.push(Outcome::Moved(id, movement));
            }
        }
    }

    /// What is struck by something of ours becomes ours.
    fn note_contacts(&mut self, velocities: &BTreeMap<Uuid, Vec3>, outcomes: &mut Vec<Outcome>) {
        let mut touching = BTreeSet::new();
        let mut struck = Vec::new();
        for (id, (_, collider)) in velocities
            .keys()
            .chain(&self.held)
            .filter_map(|id| self.bodies.get_key_value(id))
        {
            for pair in self
                .world
                .contact_pairs_with(*collider)
                .filter(|pair| pair.has_any_active_contact())
            {
                let other = self.entity_of(if pair.collider1 == *collider {
                    pair.collider2
                } else {
                    pair.collider1
                });
                let Some((other, (manifold, deepest))) = other.zip(pair.find_deepest_contact())
                else {
                    continue;
                };
                let entities = [other.id.min(*id), other.id.max(*id)];
                if touching.insert(entities) && !self.touching.contains(&entities) {
                    let point = self.world.colliders[pair.collider1]
                        .position()
                        .transform_point(deepest.local_p1);
                    let change = self
                        .movement(*id)
                        .zip(velocities.get(id))
                        .map(|(after, before)| after.velocity - *before);
                    outcomes.push(Outcome::Touched(Contact {
                        entities,
                        has_begun: true,
                        point: self.origin + point.as_dvec3(),
                        penetration: manifold.data.normal * deepest.dist,
                        velocity_change: change.unwrap_or_default(),
                    }));
                }
                let is_stirred = self.held.contains(id)
                    || self.movement(other.id).is_some_and(|movement| {
                        movement.velocity.length().max(movement.spin.length()) > STIR
                    });
                if is_stirred && other.flag(prop::DYNAMIC) && !self.held.contains(&other.id) {
                    struck.push(other.id);
                }
            }
        }
        let is_watched = |entities: &[Uuid; 2]| {
            entities
                .iter()
                .any(|id| velocities.contains_key(id) || self.held.contains(id))
        };
        for entities in std::mem::take(&mut self.touching)
            .into_iter()
            .filter(|entities| !touching.contains(entities) && is_watched(entities))
        {
            let point = self.movement(entities[0]).unwrap_or_default().pose.position;
            outcomes.push(Outcome::Touched(Contact {
                entities,
                has_begun: false,
                point,
                penetration: Vec3::ZERO,
                velocity_change: Vec3::ZERO,
            }));
        }
        self.touching = touching;
        for id in struck {
            self.launched.entry(id).or_default();
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{Value as Json, json};

    use super::*;
    use crate::testing::{OfflineAssets, entity, id};

    fn input(number: u128, json: Json) -> BodyInput {
        let entity = entity(number, json);
        BodyInput {
            pose: entity.local_pose(),
            entity: entity.into(),
            is_passenger: false,
            priority: 1.0,
        }
    }

    fn floor_at(height: f64) -> BodyInput {
        input(
            1,
            json!({"type": "Box", "position": [0, height - 0.5, 0], "dimensions": [9, 1, 9]}),
        )
    }

    #[test]
    fn a_ray_finds_a_floor_where_it_has_been_moved_to_and_not_once_it_is_gone() {
        let assets = OfflineAssets::new();
        let mut simulation = Simulation::new(assets.get(), DVec3::ZERO, 0);
        let commands = [
            PhysicsCommand::Build(id(1), floor_at(0.0)),
            PhysicsCommand::Place(id(1), floor_at(2.0)),
            PhysicsCommand::Remove(id(1)),
        ];
        let heights = commands.map(|command| {
            let probe = PhysicsCommand::Probe(0, DVec3::Y * 5.0, DVec3::NEG_Y);
            let [.., Outcome::RayCast(_, hits)] =
                simulation.apply([command, probe].into_iter(), 0)[..]
            else {
                panic!()
            };
            hits.obstacle.map(|hit| hit.point.y.round())
        });
        assert_eq!(heights, [Some(0.0), Some(2.0), None]);
    }

    #[test]
    fn a_ray_meets_a_billboard_as_the_eye_sees_it() {
        let assets = OfflineAssets::new();
        let mut simulation = Simulation::new(assets.get(), DVec3::ZERO, 0);
        let mut depth_from = |mode: &str, eye: DVec3| {
            let page = json!({"type": "Web", "dimensions": [2, 2, 0], "billboardMode": mode});
            let beside = eye.normalize().cross(DVec3::Y) / 2.0;
            let commands = [
                PhysicsCommand::Build(id(1), input(1, page)),
                PhysicsCommand::Face(eye),
                PhysicsCommand::Probe(0, eye + beside, -eye.normalize()),
            ];
            let [.., Outcome::RayCast(_, hits)] = simulation.apply(commands.into_iter(), 0)[..]
            else {
                panic!()
            };
            hits.target.map(|hit| hit.point.distance(beside) < 0.02)
        };
        assert_eq!(depth_from("yaw", DVec3::X * 5.0), Some(true));
        assert_eq!(depth_from("yaw", DVec3::new(3.0, 0.0, -3.0)), Some(true));
        assert_eq!(depth_from("none", DVec3::X * 5.0), None);
    }

    #[test]
    fn round_things_stand_on_a_floor_and_boxes_on_round_floors() {
        let assets = OfflineAssets::new();
        for (floor, thing, x) in [
            ("Cube", "Cylinder", 0.0),
            ("Cube", "Cone", 0.0),
            ("Cylinder", "Cube", 0.0),
            ("Cylinder", "Cube", 3.0),
            ("Hexagon", "Cylinder", -2.0),
        ] {
            let mut simulation = Simulation::new(assets.get(), DVec3::ZERO, 0);
            let below = json!({"type": "Shape", "shape": floor, "position": [0, -0.5, 0], "dimensions": [9, 1, 9]});
            let above = input(
                2,
                json!({"type": "Shape", "shape": thing, "position": [x, 1, x / 2.0], "dimensions": [0.8, 1, 0.6], "dynamic": true, "gravity": [0, -9.8, 0]}),
            );
            let start = BodyState {
                pose: above.pose,
                ..BodyState::default()
            };
            let commands = [
                PhysicsCommand::Build(id(1), input(1, below)),
                PhysicsCommand::Build(id(2), above),
                PhysicsCommand::Launch(id(2), start),
            ];
            let mut outcomes = simulation.apply(commands.into_iter(), 0);
            for _ in 0..900 {
                simulation.step(1.0 / 90.0, &mut outcomes);
            }
            let Some(Outcome::CameToRest(_, pose)) = outcomes.last() else {
                panic!("a {thing} on a {floor} at {x} never rests")
            };
            let is_upright = (pose.rotation * DVec3::Y).y > 0.999;
            let is_in_place = pose.position.distance(start.pose.position.with_y(0.5)) < 0.1;
            assert!(
                is_upright && is_in_place,
                "{thing} on {floor} {x}: {pose:?}"
            );
        }
    }

    #[test]
    fn a_launched_box_falls_touches_the_floor_and_comes_to_rest_on_it() {
        let assets = OfflineAssets::new();
        let mut simulation = Simulation::new(assets.get(), DVec3::ZERO, 0);
        let cube = input(
            2,
            json!({"type": "Box", "position": [0, 2, 0], "dimensions": [1, 1, 1], "dynamic": true, "gravity": [0, -9.8, 0]}),
        );
        let launch = PhysicsCommand::Launch(
            id(2),
            BodyState {
                pose: cube.pose,
                ..BodyState::default()
            },
        );
        let mut outcomes = simulation.apply(
            [
                PhysicsCommand::Build(id(1), floor_at(0.0)),
                PhysicsCommand::Build(id(2), cube),
                launch,
            ]
            .into_iter(),
            0,
        );
        for _ in 0..900 {
            simulation.step(1.0 / 90.0, &mut outcomes);
        }
        assert!(outcomes.iter().any(|outcome| matches!(outcome, Outcome::Touched(contact) if contact.entities == [id(1), id(2)])));
        let Some(Outcome::CameToRest(_, pose)) = outcomes.last() else {
            panic!()
        };
        assert!((pose.position.y - 0.5).abs() < 0.02, "{pose:?}");
    }
}
