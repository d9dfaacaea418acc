//! What scripts know of people's avatars, and may do to the visitor's.

use std::sync::Arc;

use glam::DVec3;
use serde_json::{Value as Json, json};
use uuid::Uuid;

use super::{
    Effect, VisitorRequest,
    calls::Context,
    properties::{Vector, pose_json, vector_json},
    quota::Rate,
};
use crate::{
    base::pose::{EYE_HEIGHT, Pose, is_in_range},
    entity::{
        Entity, braced,
        feed::Admission,
        people::{AvatarJoint, HIPS_HEIGHT, NamedJoint, Stance},
        prop,
    },
    world::people::BODY_SIZE,
};

/// Stands for the user's home, whose address is no script's business.
pub const HOME_LINK: &str = "about:home";

/// Someone else in the world.
#[derive(Clone, PartialEq)]
pub struct PersonState {
    pub entity: Arc<Entity>,
    pub name: String,
    pub pose: Pose,
    pub skeleton: Arc<[NamedJoint]>,
    pub posture: Arc<[AvatarJoint]>,
}

/// What is known of the avatar besides its pose.
#[derive(Clone, Default, PartialEq)]
pub struct AvatarState {
    pub name: String,
    pub url: String,
    pub gravity: f32,
    pub has_collisions: bool,
    /// The least and the most.
    pub scales: [f32; 2],
    pub has_home: bool,
}

/// Overte's numbers for what the user's steering does.
#[derive(Clone, Copy)]
pub enum Action {
    TranslateX = 0,
    TranslateY = 1,
    TranslateZ = 2,
    Up = 50,
}

fn pose(position: Vector, rotation: Vector) -> Option<Pose> {
    let pose = Pose {
        position: position.point(),
        rotation: rotation.rotation(),
    };
    is_in_range(pose.position).then(|| pose.upright())
}

/// Each change is made here at once too, so that the script can read it back.
impl Context {
    /// One thing at a time, since scripts ask on every update.
    pub(super) fn visitor(&self, field: &str) -> Json {
        let (visitor, avatar) = (&self.visit.visitor, &self.visit.avatar);
        match field {
            "id" => braced(self.own_id()).into(),
            "name" => json!(avatar.name),
            "avatar" => json!(avatar.url),
            "body" => pose_json(Pose {
                position: visitor.hips(),
                ..visitor.feet
            }),
            "head" => pose_json(visitor.head),
            "hands" => json!(visitor.hands.map(|hand| hand.map(pose_json))),
            "velocity" => vector_json(visitor.velocity.into()),
            "stance" => json!(visitor.stance),
            "scale" => json!(visitor.scale),
            "scales" => json!(avatar.scales),
            "gravity" => json!(avatar.gravity),
            "hasCollisions" => json!(avatar.has_collisions),
            "home" => json!(if avatar.has_home { HOME_LINK } else { "" }),
            "href" => json!(self.setup.href),
            "hostname" => json!(self.setup.hostname),
            "isServerless" => json!(self.visit.admission.is_none()),
            "mayWear" => json!(self.allows(Admission::WEAR)),
            "mayAdd" => json!(self.allows(Admission::ADD)),
            "mayAddTemporary" => json!(self.allows(Admission::ADD_TEMPORARY)),
            "mayUnlock" => json!(self.allows(Admission::ADJUST_LOCKS)),
            _ => Json::Null,
        }
    }

    pub(super) fn people(&self) -> Json {
        let describe = |PersonState {
                            entity, name, pose, ..
                        }: &PersonState| {
            let pose = pose_json(*pose);
            json!({
                "sessionUUID": braced(entity.id), "displayName": name, "sessionDisplayName": name, "position": pose["position"], "orientation": pose["rotation"],
                "scale": entity.dimensions().y / BODY_SIZE.y, "skeletonModelURL": entity.text(prop::MODEL_URL),
            })
        };
        self.visit.people.iter().map(describe).collect()
    }

    /// False if the script asks too often.
    fn request(&mut self, script: Uuid, rate: Rate, request: VisitorRequest) -> bool {
        let is_allowed = self.spend(script, rate);
        self.effects
            .extend(is_allowed.then_some(Effect::Visitor(request)));
        is_allowed
    }

    fn move_feet(&mut self, to: Pose) {
        let visitor = &mut self.visit.visitor;
        let shift = to * visitor.feet.inverse();
        visitor.feet = to;
        visitor.head = shift * visitor.head;
        visitor.hands = visitor.hands.map(|hand| Some(shift * hand?));
        self.visit.was_carried = true;
    }

    pub(super) fn teleport(&mut self, script: Uuid, feet: Vector, heading: Vector) {
        if let Some(feet) = pose(feet, heading)
            && self.request(script, Rate::Moves, VisitorRequest::Teleport(feet))
        {
            self.move_feet(feet);
        }
    }

    pub(super) fn sit(&mut self, script: Uuid, hips: Vector, heading: Vector) {
        if let Some(hips) = pose(hips, heading)
            && self.request(script, Rate::Moves, VisitorRequest::Sit(hips))
        {
            let up = DVec3::Y * f64::from(self.visit.visitor.scale);
            let feet = hips * Pose::at(up * -HIPS_HEIGHT);
            self.move_feet(feet);
            self.visit.visitor.head.position = feet.position + up * EYE_HEIGHT;
            self.visit.visitor.stance = Stance::Sitting;
        }
    }

    pub(super) fn stand_up(&mut self, script: Uuid, feet: Vector, heading: Vector) {
        if self.visit.visitor.stance == Stance::Sitting
            && let Some(feet) = pose(feet, heading)
            && self.request(script, Rate::Moves, VisitorRequest::StandUp(feet))
        {
            self.move_feet(feet);
            self.visit.visitor.stance = Stance::Standing;
        }
    }

    pub(super) fn push(&mut self, script: Uuid, velocity: Vector) {
        let velocity = velocity.point().as_vec3();
        if velocity.length().is_finite()
            && self.request(script, Rate::Pushes, VisitorRequest::Push(velocity))
        {
            self.visit.visitor.velocity = velocity;
        }
    }

    pub(super) fn resize(&mut self, script: Uuid, scale: f32) {
        let [least, most] = self.visit.avatar.scales;
        let scale = scale.max(least).min(most);
        if self.request(script, Rate::Pushes, VisitorRequest::Resize(scale)) {
            let visitor = &mut self.visit.visitor;
            let factor = f64::from(scale / std::mem::replace(&mut visitor.scale, scale));
            visitor.head.position = visitor.feet.position.lerp(visitor.head.position, factor);
        }
    }

    pub(super) fn set_gravity(&mut self, script: Uuid, gravity: f32) {
        if self.request(script, Rate::Pushes, VisitorRequest::Gravity(gravity)) {
            self.visit.avatar.gravity = gravity;
        }
    }

    pub(super) fn set_collisions(&mut self, script: Uuid, are_on: bool) {
        if self.request(script, Rate::Pushes, VisitorRequest::Collisions(are_on)) {
            self.visit.avatar.has_collisions = are_on;
        }
    }

    /// Nothing changes until the user says yes.
    pub(super) fn offer_avatar(&mut self, script: Uuid, url: String) {
        self.request(script, Rate::Moves, VisitorRequest::OfferAvatar(url));
    }
}
