//! The other people. Each is a Model entity, so that it moves, is lit and carries children like any other.

use std::{
    collections::{BTreeMap, VecDeque},
    sync::Arc,
};

use glam::{FloatExt, Vec3};
use uuid::Uuid;

use super::{World, joints::speech::Speech};
use crate::{
    base::{pose::Pose, text::printable},
    entity::{
        Aspects, Change, Entity, Host, Kind, Movement, Value,
        people::{AvatarJoint, AvatarPose, AvatarUpdate, NamedJoint, PseudoJoints},
        pose_values, prop, values_from_json,
    },
};

/// The dimensions of an avatar's entity, at scale 1.
pub const BODY_SIZE: Vec3 = Vec3::new(0.6, 1.8, 0.4);
/// What a worn entity names as its parent to mean whoever wears it.
const WEARER: Uuid = Uuid::from_u128(1);
const POSTURES_KEPT: usize = 32;
const MAX_NAME_LENGTH: usize = 32;
const TAG_HEIGHT: f32 = 1.0;

#[derive(Default)]
pub struct Person {
    pub name: String,
    /// Empty if the person has not said what their joints are called.
    pub skeleton: Arc<[NamedJoint]>,
    url: String,
    /// Oldest first.
    postures: VecDeque<Posture>,
    speech: Speech,
    worn: Vec<Uuid>,
    /// What the person has put on, as it is at scale 1.
    unscaled: BTreeMap<Uuid, Entity>,
}

impl Person {
    /// The joints as they were last sent.
    pub fn latest_posture(&self) -> Arc<[AvatarJoint]> {
        self.postures
            .back()
            .map(|posture| posture.joints.clone())
            .unwrap_or_default()
    }
}

struct Posture {
    /// On the clock of the entity's track.
    stamp: f64,
    joints: Arc<[AvatarJoint]>,
    pseudo_joints: PseudoJoints,
    mouth_opening: f32,
}

impl World {
    pub fn people(&self) -> impl Iterator<Item = (Uuid, &Person)> {
        self.people
            .iter()
            .filter(|(id, _)| self.get(**id).is_some())
            .map(|(id, person)| (*id, person))
    }

    pub fn person(&self, id: Uuid) -> Option<&Person> {
        self.people.get(&id)
    }

    pub fn update_person(&mut self, id: Uuid, update: AvatarUpdate) {
        if self.get(id).is_some_and(|held| held.host != Host::Person) {
            return;
        }
        let person = self.people.entry(id).or_default();
        match update {
            AvatarUpdate::Moved(avatar_pose) => self.move_person(id, avatar_pose),
            AvatarUpdate::Named(name) => {
                person.name = printable(&name).chars().take(MAX_NAME_LENGTH).collect();
                self.tag(id);
            }
            AvatarUpdate::Dressed(url) => {
                person.url = url.clone();
                if let Some(entity) = self.get(id) {
                    self.apply(Change::Edit(
                        entity.edit([(prop::MODEL_URL, Value::Text(url.into()))], 0),
                    ));
                }
            }
            AvatarUpdate::Skeleton(skeleton) => {
                person.skeleton = skeleton;
                self.note_new_rig(id);
            }
            AvatarUpdate::PutOn(entity) => {
                person.unscaled.insert(entity.id, entity.clone());
                self.put_on_scaled(id, entity);
            }
            AvatarUpdate::TookOff(worn) => {
                person.worn.retain(|other| *other != worn);
                person.unscaled.remove(&worn);
                self.take_off(id, worn);
            }
            AvatarUpdate::Grabbed(grab_id, grab) => self.set_grab(id, grab_id, grab),
            AvatarUpdate::Left => {
                for worn in std::mem::take(&mut person.worn) {
                    self.take_off(id, worn);
                }
                self.end_grabs(id);
                self.people.remove(&id);
                self.apply(Change::Erase(id));
            }
        }
    }

    fn move_person(
        &mut self,
        id: Uuid,
        AvatarPose {
            mut pose,
            parent,
            scale,
            joints,
            pseudo_joints,
            loudness,
        }: AvatarPose,
    ) {
        if let Some(carrier) = parent.and_then(|parent| self.pose(parent).ok()) {
            pose.rotation = carrier.rotation * pose.rotation;
        }
        let size = BODY_SIZE * scale.clamp(0.005, 1000.0);
        let is_resized = self.get(id).is_none_or(|held| held.dimensions() != size);
        let mut entity = Entity::new(id, Kind::Model).with(pose_values(pose)).with([
            (
                prop::MODEL_URL,
                Value::Text(self.people[&id].url.as_str().into()),
            ),
            (prop::DIMENSIONS, Value::numbers(&size.to_array())),
            (prop::CAN_CAST_SHADOW, Value::Bool(false)),
        ]);
        entity.host = Host::Person;
        if self.get(id).is_some() {
            self.follow(&Movement {
                state: entity.clone(),
                stamp: None,
                is_latest: true,
            });
        }
        self.apply(Change::Add(entity));
        if is_resized {
            self.tag(id);
            for entity in self.people[&id].unscaled.clone().into_values() {
                self.put_on_scaled(id, entity);
            }
        }

        let stamp = self.playhead(id).map_or(0.0, |(newest, _)| newest);
        let person = self.people.entry(id).or_default();
        let is_first = person.postures.back().map_or(0, |last| last.joints.len()) != joints.len();
        person.postures.retain(|earlier| earlier.stamp < stamp);
        person.postures.push_back(Posture {
            stamp,
            joints,
            pseudo_joints,
            mouth_opening: person.speech.hear(loudness),
        });
        if person.postures.len() > POSTURES_KEPT {
            person.postures.pop_front();
        }
        if is_first {
            self.note_new_rig(id);
        }
    }

    fn note_new_rig(&mut self, id: Uuid) {
        if let Some(entry) = self.entities.get(&id) {
            self.joints.note(&entry.entity, Aspects::GEOMETRY);
            self.note(id, Aspects::GEOMETRY);
        }
    }

    /// The postures before and after the moment that the person's motion is being played at, and the share of the latter.
    fn postures_now(&self, id: Uuid) -> Option<(&Posture, &Posture, f32)> {
        let postures = &self.people.get(&id)?.postures;
        let time = self.playhead(id).map_or(f64::MAX, |(_, time)| time);
        let next = postures.partition_point(|posture| posture.stamp <= time);
        let from = postures.get(next.saturating_sub(1))?;
        let to = postures.get(next).unwrap_or(from);
        if from.stamp == to.stamp || from.joints.len() != to.joints.len() {
            return Some((to, to, 0.0));
        }
        Some((
            from,
            to,
            ((time - from.stamp) / (to.stamp - from.stamp)) as f32,
        ))
    }

    /// From 0 to 1, at the moment being played.
    pub fn mouth_opening(&self, id: Uuid) -> f32 {
        self.postures_now(id).map_or(0.0, |(from, to, share)| {
            from.mouth_opening.lerp(to.mouth_opening, share)
        })
    }

    /// Those that the person tracks, at the moment being played.
    pub(super) fn tracked_joints(&self, id: Uuid) -> PseudoJoints {
        let Some((from, to, share)) = self.postures_now(id) else {
            return PseudoJoints::new();
        };
        let mut joints = to.pseudo_joints.clone();
        for (joint, to) in &mut joints {
            let from = from.pseudo_joints.get(joint).unwrap_or(to);
            *to = Pose {
                position: from.position.lerp(to.position, share.into()),
                rotation: from.rotation.lerp(to.rotation, share.into()),
            };
        }
        joints
    }

    /// The joints at the moment being played.
    pub fn posture(&self, id: Uuid) -> Vec<AvatarJoint> {
        let Some((from, to, share)) = self.postures_now(id) else {
            return Vec::new();
        };
        let between = |(from, to): (&AvatarJoint, &AvatarJoint)| AvatarJoint {
            rotation: to
                .rotation
                .map(|to| from.rotation.unwrap_or(to).lerp(to, share)),
            translation: to
                .translation
                .map(|to| from.translation.unwrap_or(to).lerp(to, share)),
        };
        from.joints
            .iter()
            .zip(to.joints.iter())
            .map(between)
            .collect()
    }

    fn tag(&mut self, id: Uuid) {
        let Some((entity, name)) = self
            .get(id)
            .zip(self.people.get(&id).map(|person| &person.name))
        else {
            return;
        };
        let tag = serde_json::json!({
            "text": name, "visible": !name.is_empty(), "parentID": WEARER,
            "position": [0.0, TAG_HEIGHT * entity.dimensions().y / BODY_SIZE.y, 0.0],
            "dimensions": [0.08 + 0.055 * name.chars().count() as f32, 0.12, 0.004],
            "lineHeight": 0.09, "alignment": "center", "topMargin": 0.015,
            "unlit": true, "billboardMode": "yaw", "canCastShadow": false,
        });
        let values = tag
            .as_object()
            .map(|tag| values_from_json(Kind::Text, tag, &mut Vec::new()));
        self.put_on(
            id,
            Entity::new(Uuid::new_v5(&id, b"name tag"), Kind::Text)
                .with(values.unwrap_or_default()),
        );
    }

    /// What hangs from an avatar grows with it.
    fn put_on_scaled(&mut self, wearer: Uuid, mut entity: Entity) {
        if let Some(body) = self.get(wearer)
            && entity
                .parent()
                .is_some_and(|parent| [WEARER, wearer].contains(&parent))
        {
            let scale = body.dimensions().y / BODY_SIZE.y;
            for prop in [prop::POSITION, prop::DIMENSIONS] {
                entity.set(
                    prop,
                    Value::numbers(&(entity.vec3(prop) * scale).to_array()),
                );
            }
        }
        self.put_on(wearer, entity);
    }

    /// As in Overte, what others wear runs no script. Nor may it be a zone or a portal, or replace another entity.
    fn put_on(&mut self, wearer: Uuid, mut entity: Entity) {
        if entity.kind == Kind::Zone
            || self
                .get(entity.id)
                .is_some_and(|held| held.host != Host::Wearer(wearer))
        {
            return;
        }
        entity.host = Host::Wearer(wearer);
        for harmless in [prop::SCRIPT, prop::HREF] {
            entity.set(harmless, Value::Text("".into()));
        }
        if entity.parent() == Some(WEARER) {
            entity.set(prop::PARENT_ID, Value::Id(wearer));
        }
        let worn = &mut self.people.entry(wearer).or_default().worn;
        if !worn.contains(&entity.id) {
            worn.push(entity.id);
        }
        self.apply(Change::Add(entity));
    }

    fn take_off(&mut self, wearer: Uuid, id: Uuid) {
        if self
            .entities
            .get(&id)
            .is_some_and(|held| held.entity.host == Host::Wearer(wearer))
        {
            self.apply(Change::Erase(id));
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::testing::{entity, id};

    #[test]
    fn what_a_person_wears_grows_with_them() {
        let mut world = World::default();
        let hat = entity(
            8,
            json!({"type": "Box", "parentID": WEARER, "position": [0, 1, 0], "dimensions": [1, 1, 1]}),
        );
        world.update_person(id(7), AvatarUpdate::PutOn(hat));
        for scale in [2.0, 0.5] {
            world.update_person(
                id(7),
                AvatarUpdate::Moved(AvatarPose {
                    scale,
                    ..AvatarPose::default()
                }),
            );
            let hat = world.get(id(8)).unwrap();
            assert_eq!(
                (hat.vec3(prop::POSITION).y, hat.dimensions().x),
                (scale, scale)
            );
        }
    }
}
