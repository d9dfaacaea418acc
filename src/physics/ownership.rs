//! The entities that this client moves, by physics or in a hand, and its claims on them where there is a server.

use std::collections::BTreeMap;

use glam::Vec3;
use uuid::Uuid;

use super::{BodyState, PhysicsCommand};
use crate::{
    base::{
        clock::{MILLISECOND, Micros, SECOND},
        pose::Pose,
    },
    entity::{Change, Entity, Host, Prop, Value, pose_values, prop},
    world::{World, edits::Edits},
};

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
    commands: Vec<PhysicsCommand>,
    owned: BTreeMap<Uuid, Claim>,
    /// Given up, though the server may not have heard: when to say so again, and how many more times.
    released: BTreeMap<Uuid, (Micros, u8)>,
}

struct Claim {
    priority: u8,
    since: Micros,
    next_send: Micros,
}

/// The world, and the one way to change it, at one time.
pub struct Editor<'a> {
    pub world: &'a mut World,
    pub edits: &'a mut Edits,
    pub now: Micros,
}

pub fn may_grab(world: &World, edits: &Edits, id: Uuid) -> bool {
    edits.may_carry(world, id).is_ok()
        && rival(world, edits, id).is_none_or(|priority| priority <= GRAB)
}

impl PhysicsOwnership {
    /// What the simulation has yet to be told.
    pub fn take_commands(&mut self) -> Vec<PhysicsCommand> {
        std::mem::take(&mut self.commands)
    }

    pub fn has_commands(&self) -> bool {
        !self.commands.is_empty()
    }

    /// False if the entity is locked, or someone else's claim is stronger.
    fn claim(&mut self, editor: &mut Editor<'_>, id: Uuid, priority: u8) -> bool {
        if rival(editor.world, editor.edits, id).is_some_and(|held| held > priority)
            || editor.edits.carry(editor.world, id).is_err()
        {
            return false;
        }
        self.released.remove(&id);
        self.owned.insert(
            id,
            Claim {
                priority,
                since: editor.now,
                next_send: editor.now,
            },
        );
        true
    }

    fn is_held(&self, id: Uuid) -> bool {
        self.owned
            .get(&id)
            .is_some_and(|claim| claim.priority == GRAB)
    }

    pub fn held(&self) -> Vec<Uuid> {
        let ids = self.owned.keys().copied();
        ids.filter(|id| self.is_held(*id)).collect()
    }

    pub fn grab(&mut self, editor: &mut Editor<'_>, id: Uuid) {
        self.claim(editor, id, GRAB);
    }

    pub fn hold(&mut self, editor: &mut Editor<'_>, id: Uuid, state: BodyState) {
        if self.publish(editor, id, state) {
            self.commands.push(PhysicsCommand::Hold(id, state.pose));
        }
    }

    pub fn throw(&mut self, editor: &mut Editor<'_>, id: Uuid, state: BodyState) {
        match self.owned.get_mut(&id) {
            Some(claim) if falls(editor.world, id) => {
                claim.priority = POKE;
                self.commands.push(PhysicsCommand::Launch(id, state));
            }
            _ => {
                self.commands.push(PhysicsCommand::Yield(id));
                self.rest(editor, id, state.pose);
            }
        }
    }

    /// Sets a dynamic entity going as its properties say, as after a script's edit.
    pub fn poke(&mut self, editor: &mut Editor<'_>, id: Uuid) {
        let Some((entity, pose)) = editor.world.placed(id) else {
            return;
        };
        let [velocity, spin] =
            [prop::VELOCITY, prop::ANGULAR_VELOCITY].map(|prop| match entity.vec3(prop) {
                rate if rate.is_finite() => rate,
                _ => Vec3::ZERO,
            });
        if falls(editor.world, id) && !self.is_held(id) && self.claim(editor, id, POKE) {
            self.commands.push(PhysicsCommand::Launch(
                id,
                BodyState {
                    pose,
                    velocity,
                    spin,
                },
            ));
        }
    }

    /// Takes a move that the simulation has made. What we have struck becomes ours, unless someone has a claim.
    pub fn moved(&mut self, editor: &mut Editor<'_>, id: Uuid, state: BodyState) {
        if self.is_held(id) {
            return;
        }
        let is_loose = falls(editor.world, id) && rival(editor.world, editor.edits, id).is_none();
        if self.owned.contains_key(&id) || is_loose && self.claim(editor, id, RECRUIT) {
            self.publish(editor, id, state);
        } else {
            self.commands.push(PhysicsCommand::Yield(id));
        }
    }

    pub fn came_to_rest(&mut self, editor: &mut Editor<'_>, id: Uuid, pose: Pose) {
        if !self.is_held(id) {
            self.rest(editor, id, pose);
        }
    }

    /// Lets go of what has been taken from us or no longer falls, and repeats a release that may have been lost.
    pub fn check_claims(&mut self, editor: &mut Editor<'_>) {
        let now = editor.now;
        let is_lost = |id: &Uuid, claim: &mut Claim| {
            editor.world.get(*id).is_none()
                || now > claim.since + BID_TIME && rival(editor.world, editor.edits, *id).is_some()
        };
        for (id, _) in Vec::from_iter(self.owned.extract_if(.., is_lost)) {
            editor.edits.release(editor.world, id);
            self.commands.push(PhysicsCommand::Yield(id));
        }
        for id in Vec::from_iter(self.owned.keys().copied()) {
            if !self.is_held(id) && !falls(editor.world, id) {
                self.commands.push(PhysicsCommand::Yield(id));
                self.rest(editor, id, editor.world.pose(id).unwrap_or_default());
            }
        }
        self.released.retain(|id, (due, tries)| {
            if now < *due {
                return true;
            }
            let owner = editor
                .world
                .get(*id)
                .and_then(|entity| entity.simulation_owner());
            if owner.map(|(owner, _)| owner) != editor.edits.admission().map(|own| own.id) {
                return false;
            }
            let pose = editor.world.pose(*id).unwrap_or_default();
            send(
                editor,
                *id,
                BodyState {
                    pose,
                    ..BodyState::default()
                },
                None,
            );
            *due = now + RELEASE_INTERVAL;
            *tries -= 1;
            *tries > 0
        });
    }

    /// Shows the entity's move here, and now and then tells the server. False if the entity is not ours.
    fn publish(&mut self, editor: &mut Editor<'_>, id: Uuid, state: BodyState) -> bool {
        let interval = SEND_INTERVAL.max(self.owned.len() as Micros * SECOND / SENDS_PER_SECOND);
        let (Some(claim), Some(entity)) = (self.owned.get_mut(&id), editor.world.get(id)) else {
            return false;
        };
        let values = motion_values(editor.world, entity, state);
        let is_shown = editor.edits.preview(editor.world, id, values).is_ok();
        if editor.now >= claim.next_send {
            claim.next_send = editor.now + interval;
            send(editor, id, state, Some(claim.priority));
        }
        is_shown
    }

    fn rest(&mut self, editor: &mut Editor<'_>, id: Uuid, pose: Pose) {
        let still = BodyState {
            pose,
            ..BodyState::default()
        };
        if self.publish(editor, id, still) && send(editor, id, still, None) {
            self.released
                .insert(id, (editor.now + RELEASE_INTERVAL, RELEASE_TRIES));
        }
        if self.owned.remove(&id).is_some() {
            editor.edits.release(editor.world, id);
        }
    }
}

fn falls(world: &World, id: Uuid) -> bool {
    world.get(id).is_some_and(|entity| {
        entity.flag(prop::DYNAMIC) && entity.parent().is_none() && entity.host == Host::Domain
    })
}

/// The priority of someone else's claim.
fn rival(world: &World, edits: &Edits, id: Uuid) -> Option<u8> {
    let (owner, priority) = world.get(id)?.simulation_owner()?;
    (owner != edits.admission()?.id).then_some(priority)
}

/// In the parent's frame.
fn motion_values(world: &World, entity: &Entity, state: BodyState) -> Vec<(Prop, Value)> {
    let to_parent = world.parent_pose(entity).inverse();
    let rates = [
        (prop::VELOCITY, state.velocity),
        (prop::ANGULAR_VELOCITY, state.spin),
    ];
    let rates = rates.map(|(prop, rate)| {
        (
            prop,
            Value::numbers(&(to_parent.rotation.as_quat() * rate).to_array()),
        )
    });
    pose_values(to_parent * state.pose)
        .into_iter()
        .chain(rates)
        .collect()
}

/// With no priority, it gives the entity up. False if there is no server to tell.
fn send(editor: &mut Editor<'_>, id: Uuid, state: BodyState, priority: Option<u8>) -> bool {
    let entity = editor
        .world
        .get(id)
        .filter(|entity| editor.edits.is_shared(entity));
    let (Some(entity), Some(own)) = (entity, editor.edits.admission()) else {
        return false;
    };
    let is_falling =
        priority.is_some_and(|priority| priority < GRAB) && state.velocity.y.abs() > 0.1;
    let acceleration = if is_falling {
        entity.vec3(prop::GRAVITY)
    } else {
        Vec3::ZERO
    };
    let owner = match priority {
        Some(priority) => Value::simulation_owner(own.id, priority),
        None => Value::simulation_owner(Uuid::nil(), 0),
    };
    let mut values = motion_values(editor.world, entity, state);
    values.extend([
        (prop::ACCELERATION, Value::numbers(&acceleration.to_array())),
        (prop::SIMULATION_OWNER, owner),
    ]);
    let edit = Change::Edit(entity.edit(values, 0));
    // `Edits` logs a refusal.
    let _ = editor.edits.submit(editor.world, edit);
    true
}

#[cfg(test)]
mod tests {
    use glam::DVec3;
    use serde_json::json;

    use super::*;
    use crate::{
        entity::{Kind, feed::Admission},
        testing::{entity, id},
    };

    const OWN: Uuid = Uuid::from_u128(9);
    const CUBE: Uuid = Uuid::from_u128(5);

    fn domain_with_a_cube() -> (World, Edits) {
        let mut world = World::default();
        let mut edits = Edits::default();
        edits.admit(Admission {
            id: OWN,
            permissions: 0,
        });
        edits.receive(&mut world, Change::Add(entity(5, json!({"type": "Box"}))));
        (world, edits)
    }

    fn say_owner(editor: &mut Editor<'_>, owner: Uuid, priority: u8) {
        let values = [(
            prop::SIMULATION_OWNER,
            Value::simulation_owner(owner, priority),
        )];
        editor.edits.receive(
            editor.world,
            Change::Edit(Entity::new(CUBE, Kind::Box).edit(values, 0)),
        );
    }

    fn bids(edits: &mut Edits) -> Vec<Option<(Uuid, u8)>> {
        let bid = |change| match change {
            Change::Edit(edit) => Entity::new(CUBE, Kind::Box)
                .with(edit.values)
                .simulation_owner(),
            _ => panic!(),
        };
        std::iter::from_fn(|| edits.take_unsent())
            .map(bid)
            .collect()
    }

    #[test]
    fn a_held_entity_moves_on_every_frame_is_sent_20_times_a_second_and_is_released_until_the_server_agrees()
     {
        let (mut world, mut edits) = domain_with_a_cube();
        let mut ownership = PhysicsOwnership::default();
        let editor = &mut Editor {
            world: &mut world,
            edits: &mut edits,
            now: 0,
        };
        ownership.grab(editor, CUBE);
        for frame in 0..100 {
            editor.now = frame * 10 * MILLISECOND;
            ownership.hold(
                editor,
                CUBE,
                BodyState {
                    pose: Pose::at(DVec3::X * frame as f64),
                    ..BodyState::default()
                },
            );
            assert_eq!(editor.world.pose(CUBE).unwrap().position.x, frame as f64);
        }
        assert_eq!(bids(editor.edits), [Some((OWN, GRAB)); 20]);

        say_owner(editor, OWN, GRAB);
        ownership.throw(editor, CUBE, BodyState::default());
        for owner in [OWN, OWN, Uuid::nil(), Uuid::nil()] {
            say_owner(editor, owner, 0);
            editor.now += RELEASE_INTERVAL;
            ownership.check_claims(editor);
        }
        assert_eq!(bids(editor.edits), [None; 3]);
    }

    #[test]
    fn a_rival_who_keeps_the_claim_takes_a_held_entity_and_a_stronger_one_cannot_be_robbed() {
        let (mut world, mut edits) = domain_with_a_cube();
        let mut ownership = PhysicsOwnership::default();
        let editor = &mut Editor {
            world: &mut world,
            edits: &mut edits,
            now: 0,
        };
        ownership.grab(editor, CUBE);
        ownership.hold(editor, CUBE, BodyState::default());
        say_owner(editor, id(7), GRAB + 1);
        let is_carried = [BID_TIME, BID_TIME + 1].map(|now| {
            editor.now = now;
            ownership.check_claims(editor);
            editor.world.is_carried(CUBE)
        });
        assert_eq!(is_carried, [true, false]);
        assert!(!may_grab(editor.world, editor.edits, CUBE));
    }
}
