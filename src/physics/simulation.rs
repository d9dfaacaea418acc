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
        clock::{self, Micros, SECOND},
        load::LoadHandle,
        pose::Pose,
    },
    entity::{Entity, UNSEEN, prop},
};

const MAX_SHAPES: usize = 20_000;
const REFOCUS_DISTANCE: f64 = 30.0;
const LONGEST_RAY: f32 = 100_000.0;
/// The bit of a collision mask that stands for the visitor.
const VISITOR: u64 = 8;
/// What falls this far below where it all began has left the world.
const ABYSS: f32 = -16_384.0;
/// Below this many metres or radians a second, something that was struck has not moved.
const STIR: f32 = 0.05;
/// Falling starts without the shapes that take longer than this to load.
const TIMEOUT: Micros = 30 * SECOND;
/// A step so short that it only brings the colliders up to date.
const INSTANT: f32 = 1e-6;

pub struct Simulation {
    assets: Arc<Assets>,
    origin: DVec3,
    focus: DVec3,
    world: PhysicsWorld,
    inputs: HashMap<Uuid, BodyInput>,
    bodies: HashMap<Uuid, (RigidBodyHandle, ColliderHandle)>,
    /// Those whose shape is to be made, now or once a model has come.
    unshaped: BTreeMap<Uuid, Option<LoadHandle>>,
    /// Until when falling waits for the floors. It waits only once.
    waits_until: Option<Micros>,
    /// Ours to move. Each keeps how it is to start until it has a body.
    launched: BTreeMap<Uuid, Option<BodyState>>,
    held: BTreeSet<Uuid>,
    touching: BTreeSet<[Uuid; 2]>,
    /// Colliders have changed since rays could last find them.
    is_stale: bool,
}

impl Simulation {
    pub fn new(assets: Arc<Assets>, origin: DVec3) -> Self {
        let mut world = PhysicsWorld::new();
        // Each entity has a gravity of its own.
        world.gravity = Vec3::ZERO;
        Self {
            assets,
            origin,
            focus: origin,
            world,
            inputs: HashMap::new(),
            bodies: HashMap::new(),
            unshaped: BTreeMap::new(),
            waits_until: Some(clock::now() + TIMEOUT),
            launched: BTreeMap::new(),
            held: BTreeSet::new(),
            touching: BTreeSet::new(),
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

    pub fn apply(&mut self, commands: impl Iterator<Item = PhysicsCommand>) -> Vec<Outcome> {
        let mut probes = BTreeMap::new();
        for command in commands {
            match command {
                PhysicsCommand::Update(id, input) => self.update(id, input),
                PhysicsCommand::Focus(focus) => self.refocus(focus),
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
        self.make_shapes();
        // Everything that can be met is sent before anything is launched or held.
        let is_asked = !(self.launched.is_empty() && self.held.is_empty());
        self.waits_until
            .take_if(|until| is_asked && self.unshaped.is_empty() || clock::now() > *until);
        if !probes.is_empty() && std::mem::take(&mut self.is_stale) && !self.is_active() {
            self.world.integration_parameters.dt = INSTANT;
            self.world.step();
        }
        probes
            .into_iter()
            .map(|(number, (from, direction))| {
                Outcome::Sighted(number, self.sight(from, direction))
            })
            .collect()
    }

    fn update(&mut self, id: Uuid, input: Option<BodyInput>) {
        self.is_stale = true;
        let before = self.inputs.remove(&id);
        let Some(input) = input
            .filter(|input| shapes::is_solid(&input.entity) || shapes::is_pointable(&input.entity))
        else {
            let movement = self.remove_body(id);
            self.unshaped.remove(&id);
            // The next step finds that one which was launched has no body, and lets it rest.
            self.launched
                .entry(id)
                .and_modify(|start| *start = start.or(movement));
            self.held.remove(&id);
            return;
        };
        let is_alike = |before: &BodyInput| {
            before.is_passenger == input.is_passenger
                && before
                    .entity
                    .differs_only_in(&input.entity, |prop| UNSEEN.contains(prop))
        };
        let (place, is_ours) = (
            self.place(input.pose),
            self.launched.contains_key(&id) || self.held.contains(&id),
        );
        match self.bodies.get(&id) {
            _ if !before.as_ref().is_some_and(is_alike) => _ = self.unshaped.insert(id, None),
            Some((body, _))
                if !is_ours && before.is_some_and(|before| before.pose != input.pose) =>
            {
                self.world.bodies[*body].set_position(place, false)
            }
            _ => {}
        }
        self.inputs.insert(id, input);
    }

    fn remove_body(&mut self, id: Uuid) -> Option<BodyState> {
        let movement = self.movement(id);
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

    fn gap(&self, input: &BodyInput) -> f64 {
        input.pose.position.distance(self.focus)
            - f64::from(input.entity.dimensions().length() / 2.0)
    }

    fn refocus(&mut self, focus: DVec3) {
        if self.inputs.len() > MAX_SHAPES && focus.distance(self.focus) > REFOCUS_DISTANCE {
            self.focus = focus;
            self.unshaped.extend(
                self.inputs
                    .keys()
                    .filter(|id| !self.bodies.contains_key(id))
                    .map(|id| (*id, None)),
            );
        }
    }

    fn make_shapes(&mut self) {
        let is_crowded = self.bodies.len() + self.unshaped.len() > MAX_SHAPES + MAX_SHAPES / 10;
        if is_crowded {
            let mut ranked =
                Vec::from_iter(self.inputs.iter().map(|(id, input)| (self.gap(input), *id)));
            ranked.sort_by(|a, b| a.0.total_cmp(&b.0));
            for (_, id) in ranked.into_iter().skip(MAX_SHAPES) {
                self.unshaped.remove(&id);
                self.remove_body(id);
            }
        }
        for (id, _) in Vec::from_iter(
            self.unshaped
                .extract_if(.., |_, load| load.as_ref().is_none_or(LoadHandle::is_done)),
        ) {
            let input = &self.inputs[&id];
            let priority = 1.0 / self.gap(input).max(1.0) as f32;
            // A shape that parry cannot make costs only its own entity.
            let shape = catch_unwind(AssertUnwindSafe(|| {
                shapes::shape(&input.entity, &self.assets, priority)
            }))
            .unwrap_or(Ok(None));
            match shape {
                Err(load) => _ = self.unshaped.insert(id, Some(load)),
                Ok(shape) => {
                    let movement = self.remove_body(id);
                    self.launched
                        .entry(id)
                        .and_modify(|start| *start = start.or(movement));
                    shape
                        .into_iter()
                        .for_each(|shape| self.add_body(id, ColliderBuilder::new(shape)));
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
        } = &self.inputs[&id];
        let within = |prop, least: f32, most: f32| entity.number(prop).max(least).min(most);
        // Overte's damping is the share that is lost in a second.
        let damping = |prop| -(1.0 - within(prop, 0.0, 0.999_999)).ln();
        let (is_dynamic, mask) = (
            entity.flag(prop::DYNAMIC) && entity.parent().is_none(),
            entity.integer(prop::COLLISION_MASK) as u32,
        );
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
        self.unshaped
            .extend(self.inputs.contains_key(&id).then_some((id, None)));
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

    fn sight(&self, from: DVec3, direction: DVec3) -> RayHits {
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
        let blocks = |entity: &Entity| {
            shapes::is_solid(entity)
                && entity.integer(prop::COLLISION_MASK) & VISITOR != 0
                && !self.held.contains(&entity.id)
        };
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
        let (mut touching, mut struck) = (BTreeSet::new(), Vec::new());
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
                struck.extend(
                    (is_stirred && other.flag(prop::DYNAMIC) && !self.held.contains(&other.id))
                        .then_some(other.id),
                );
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
        struck
            .into_iter()
            .for_each(|id| _ = self.launched.entry(id).or_default());
    }
}
