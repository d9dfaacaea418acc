//! The entities that this client moves: by physics or in a hand, and with a claim on them where there is a server.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
};

use glam::{DVec3, Vec3};
use uuid::Uuid;

use super::replica::Replica;
use crate::{
    assets::Assets,
    base::{
        clock::{MILLISECOND, Micros, SECOND},
        pose::Pose,
    },
    entity::{Change, Entity, Host, Value, feed::DomainCommand, pose_values, prop},
    physics::{BodyInput, BodyState, Contact, Outcome, Physics, PhysicsCommand, RayHits},
    world::{Role, Watcher, World},
};

const ENTITIES_PER_FRAME: usize = 500;
const SEND_INTERVAL: Micros = 50 * MILLISECOND;
/// For all our entities together.
const SENDS_PER_SECOND: Micros = 400;
/// The server's word on who owns an entity may be this old.
const BID_TIME: Micros = SECOND;
const RELEASE_INTERVAL: Micros = SECOND / 2;
const RELEASE_TRIES: u8 = 5;
/// Overte's priorities.
const RECRUIT: u8 = 3;
const POKE: u8 = 127;
const GRAB: u8 = 128;

#[derive(Default)]
pub struct PhysicsOwnership {
    physics: Option<Physics>,
    commands: Vec<PhysicsCommand>,
    owned: BTreeMap<Uuid, Claim>,
    /// Given up, though the server may not have heard: when to say so again, and how many more times.
    released: BTreeMap<Uuid, (Micros, u8)>,
    /// The dynamic entities of a world file that have been set going.
    dropped: BTreeSet<Uuid>,
    pub sightings: BTreeMap<u64, RayHits>,
    pub contacts: Vec<Contact>,
    is_needed: bool,
}

struct Claim {
    priority: u8,
    since: Micros,
    next_send: Micros,
}

fn is_shared(session: &Replica, entity: &Entity) -> bool {
    session.admission.is_some() && entity.host == Host::Domain
}

impl PhysicsOwnership {
    /// The answer comes into `sightings` under the same number, a frame or more later.
    pub fn probe(&mut self, number: u64, from: DVec3, direction: DVec3) {
        self.is_needed = true;
        self.commands.retain(
            |command| !matches!(command, PhysicsCommand::Probe(earlier, ..) if *earlier == number),
        );
        self.commands
            .push(PhysicsCommand::Probe(number, from, direction));
    }

    /// False if someone else's claim is stronger.
    fn claim(&mut self, session: &mut Replica, id: Uuid, priority: u8, now: Micros) -> bool {
        let is_free =
            |entity: &Arc<Entity>| !entity.flag(prop::LOCKED) || !is_shared(session, entity);
        let is_ours = session.world.get(id).is_some_and(is_free)
            && rival(session, id).is_none_or(|held| held <= priority);
        if is_ours {
            self.is_needed = true;
            self.released.remove(&id);
            self.owned.insert(
                id,
                Claim {
                    priority,
                    since: now,
                    next_send: now,
                },
            );
            session.world.carry(id, true);
        }
        is_ours
    }

    pub fn grab(&mut self, session: &mut Replica, id: Uuid, now: Micros) -> bool {
        self.claim(session, id, GRAB, now)
    }

    /// False once it has been taken away.
    pub fn hold(
        &mut self,
        session: &mut Replica,
        id: Uuid,
        movement: BodyState,
        now: Micros,
    ) -> bool {
        self.commands.extend(
            self.owned
                .contains_key(&id)
                .then_some(PhysicsCommand::Hold(id, movement.pose)),
        );
        self.publish(session, id, movement, now)
    }

    pub fn throw(&mut self, session: &mut Replica, id: Uuid, movement: BodyState, now: Micros) {
        match (
            self.owned.get_mut(&id),
            session.world.get(id).is_some_and(|entity| falls(entity)),
        ) {
            (Some(claim), true) => {
                claim.priority = POKE;
                self.commands.push(PhysicsCommand::Launch(id, movement));
            }
            _ => {
                self.commands.push(PhysicsCommand::Yield(id));
                self.rest(session, id, movement.pose, now);
            }
        }
    }

    /// Sets a dynamic entity going as its properties say, as after a script's edit.
    pub fn poke(&mut self, session: &mut Replica, id: Uuid, now: Micros) {
        let Some(entity) = session
            .world
            .get(id)
            .filter(|entity| falls(entity))
            .cloned()
        else {
            return;
        };
        let rate = |prop| {
            Some(entity.vec3(prop))
                .filter(|rate| rate.is_finite())
                .unwrap_or_default()
        };
        let is_held = self
            .owned
            .get(&id)
            .is_some_and(|claim| claim.priority == GRAB);
        if let Ok(pose) = session.world.pose(id)
            && !is_held
            && self.claim(session, id, POKE, now)
        {
            self.dropped.insert(id);
            self.commands.push(PhysicsCommand::Launch(
                id,
                BodyState {
                    pose,
                    velocity: rate(prop::VELOCITY),
                    spin: rate(prop::ANGULAR_VELOCITY),
                },
            ));
        }
    }

    pub fn advance(
        &mut self,
        now: Micros,
        session: &mut Replica,
        assets: &Arc<Assets>,
        visitor: DVec3,
    ) -> anyhow::Result<()> {
        let owns_all = session.commands.is_none();
        if self.physics.is_none()
            && (self.is_needed
                || owns_all && session.world.with_role(Role::Dynamic).next().is_some())
        {
            self.physics = Some(Physics::start(assets.clone(), visitor)?);
        }
        let Some(outcomes) = self
            .physics
            .as_ref()
            .map(|physics| Vec::from_iter(physics.outcomes()))
        else {
            return Ok(());
        };
        outcomes
            .into_iter()
            .for_each(|outcome| self.take(session, outcome, now));
        self.check_claims(session, now);

        let mut updates = Vec::new();
        let (ids, is_whole) = session
            .world
            .take_unseen(Watcher::Physics, ENTITIES_PER_FRAME);
        for id in ids {
            let thing = thing(&session.world, id);
            if thing.is_none() {
                self.dropped.remove(&id);
            } else if owns_all && !self.dropped.contains(&id) {
                self.poke(session, id, now);
            }
            updates.push(PhysicsCommand::Update(id, thing));
        }
        // Nothing falls, and no ray is cast, until everything that it could meet has been sent.
        if is_whole {
            updates.append(&mut self.commands);
        }
        if let Some(physics) = self.physics.as_ref().filter(|_| !updates.is_empty()) {
            updates.push(PhysicsCommand::Focus(visitor));
            physics.send(updates);
        }
        Ok(())
    }

    fn take(&mut self, session: &mut Replica, outcome: Outcome, now: Micros) {
        let is_held = |id: &Uuid| {
            self.owned
                .get(id)
                .is_some_and(|claim| claim.priority == GRAB)
        };
        match outcome {
            Outcome::Sighted(number, sighting) => _ = self.sightings.insert(number, sighting),
            Outcome::Touched(contact) => self.contacts.push(contact),
            Outcome::Moved(id, _) | Outcome::CameToRest(id, _) if is_held(&id) => {}
            Outcome::CameToRest(id, pose) => self.rest(session, id, pose, now),
            Outcome::Moved(id, movement) => {
                let is_loose = session.world.get(id).is_some_and(|entity| falls(entity))
                    && rival(session, id).is_none();
                if !self.owned.contains_key(&id)
                    && (!is_loose || !self.claim(session, id, RECRUIT, now))
                {
                    self.commands.push(PhysicsCommand::Yield(id));
                }
                self.publish(session, id, movement, now);
            }
        }
    }

    fn check_claims(&mut self, session: &mut Replica, now: Micros) {
        let is_lost = |id: &Uuid, claim: &mut Claim| {
            session.world.get(*id).is_none()
                || now > claim.since + BID_TIME && rival(session, *id).is_some()
        };
        for (id, _) in Vec::from_iter(self.owned.extract_if(.., is_lost)) {
            session.world.carry(id, false);
            self.commands.push(PhysicsCommand::Yield(id));
        }
        let has_stopped_falling = |(id, claim): &(&Uuid, &Claim)| {
            claim.priority < GRAB && session.world.get(**id).is_some_and(|entity| !falls(entity))
        };
        for id in Vec::from_iter(
            self.owned
                .iter()
                .filter(has_stopped_falling)
                .map(|(id, _)| *id),
        ) {
            self.commands.push(PhysicsCommand::Yield(id));
            self.rest(session, id, session.world.pose(id).unwrap_or_default(), now);
        }
        self.released.retain(|id, (due, tries)| {
            let entity = session.world.get(*id).filter(|entity| {
                entity.simulation_owner().map(|(owner, _)| owner)
                    == session.admission.map(|own| own.id)
            });
            if let Some(entity) = entity.filter(|_| now >= *due) {
                (*due, *tries) = (now + RELEASE_INTERVAL, *tries - 1);
                send(
                    session,
                    entity,
                    BodyState {
                        pose: session.world.pose(*id).unwrap_or_default(),
                        ..BodyState::default()
                    },
                    None,
                    now,
                );
            }
            *tries > 0 && (entity.is_some() || now < *due)
        });
    }

    /// Shows it here, and now and then tells the server. False if it is not ours.
    fn publish(
        &mut self,
        session: &mut Replica,
        id: Uuid,
        movement: BodyState,
        now: Micros,
    ) -> bool {
        let interval = SEND_INTERVAL.max(self.owned.len() as Micros * SECOND / SENDS_PER_SECOND);
        let Some((claim, entity)) = self.owned.get_mut(&id).zip(session.world.get(id).cloned())
        else {
            return false;
        };
        if now >= claim.next_send {
            claim.next_send = now + interval;
            send(session, &entity, movement, Some(claim.priority), now);
        }
        let edit = entity.edit(
            values(&session.world, &entity, movement),
            session.server_time(now),
        );
        session.world.apply_own(Change::Edit(edit));
        true
    }

    fn rest(&mut self, session: &mut Replica, id: Uuid, pose: Pose, now: Micros) {
        let still = BodyState {
            pose,
            ..BodyState::default()
        };
        if self.publish(session, id, still, now)
            && let Some(entity) = session.world.get(id)
        {
            send(session, entity, still, None, now);
            self.released.extend(
                is_shared(session, entity).then_some((id, (now + RELEASE_INTERVAL, RELEASE_TRIES))),
            );
        }
        self.owned.remove(&id);
        session.world.carry(id, false);
    }
}

fn falls(entity: &Entity) -> bool {
    entity.flag(prop::DYNAMIC) && entity.parent().is_none() && entity.host == Host::Domain
}

/// The priority of someone else's claim.
fn rival(session: &Replica, id: Uuid) -> Option<u8> {
    let (owner, priority) = session.world.get(id)?.simulation_owner()?;
    (owner != session.admission?.id).then_some(priority)
}

fn thing(world: &World, id: Uuid) -> Option<BodyInput> {
    let mut carriers =
        std::iter::successors(world.get(id), |entity| world.get(entity.parent()?)).skip(1);
    let pose = world.pose(id).ok()?;
    Some(BodyInput {
        entity: world.get(id)?.clone(),
        pose,
        is_passenger: carriers.any(|carrier| carrier.flag(prop::DYNAMIC)),
    })
}

/// In the parent's frame.
fn values(
    world: &World,
    entity: &Entity,
    movement: BodyState,
) -> Vec<(crate::entity::Prop, Value)> {
    let to_parent = world.parent_pose(entity).inverse();
    let rates = [
        (prop::VELOCITY, movement.velocity),
        (prop::ANGULAR_VELOCITY, movement.spin),
    ];
    let rates = rates.map(|(prop, rate)| {
        (
            prop,
            Value::numbers(&(to_parent.rotation.as_quat() * rate).to_array()),
        )
    });
    pose_values(to_parent * movement.pose)
        .into_iter()
        .chain(rates)
        .collect()
}

/// With no priority, it gives the entity up.
fn send(
    session: &Replica,
    entity: &Entity,
    movement: BodyState,
    priority: Option<u8>,
    now: Micros,
) {
    let Some(own) = session.admission.filter(|_| is_shared(session, entity)) else {
        return;
    };
    let is_falling =
        priority.is_some_and(|priority| priority < GRAB) && movement.velocity.y.abs() > 0.1;
    let more = [
        (
            prop::ACCELERATION,
            Value::numbers(
                &if is_falling {
                    entity.vec3(prop::GRAVITY)
                } else {
                    Vec3::ZERO
                }
                .to_array(),
            ),
        ),
        (
            prop::SIMULATION_OWNER,
            Value::simulation_owner(
                priority.map_or(Uuid::nil(), |_| own.id),
                priority.unwrap_or(0),
            ),
        ),
    ];
    let edit = entity.edit(
        values(&session.world, entity, movement)
            .into_iter()
            .chain(more),
        session.server_time(now),
    );
    session.order(DomainCommand::Change(Change::Edit(edit)));
}
