//! Poses a skeleton so that its head and hands are the visitor's. Viewers solve nothing for others.

mod animation;
mod gait;
#[cfg(test)]
mod tests;

use std::sync::Arc;

use glam::{Affine3A, DQuat, DVec3, FloatExt, Mat3, Quat, Vec3};

use self::{animation::BodyAnimation, gait::Gait};
use crate::{
    base::{
        clock::Micros,
        pose::{EYE_HEIGHT, Pose},
    },
    entity::people::{AvatarJoint, AvatarPose, NamedJoint, PALM, Stance, Visitor},
    model::skeleton::{PlayedClip, Skeleton},
};

/// Eyes with no joint are this share of the head joint's height above it.
const EYES_ABOVE_HEAD: f32 = 0.06;
/// The head turns this many radians before the body follows.
const NECK_SLACK: f64 = 0.7;
/// In metres at life size. A head that is higher is not standing on these feet.
const TALLEST: f32 = 2.2;
const SCALES: [f32; 2] = [0.2, 5.0];
/// A foot that is nearer to its rest than this share of the leg leaves the leg as it was modelled.
const NOTICED_BEND: f32 = 0.005;
/// The model faces the other way.
const ABOUT: DQuat = DQuat::from_xyzw(0.0, 1.0, 0.0, 0.0);
const ARM: [&str; 3] = ["Arm", "ForeArm", "Hand"];
const LEG: [&str; 3] = ["UpLeg", "Leg", "Foot"];

pub struct AvatarBody {
    skeleton: Arc<Skeleton>,
    rest: Vec<Affine3A>,
    rest_rotations: Vec<Quat>,
    heading: Option<DQuat>,
    /// The highest that the eyes have been at life size, which is taken for standing.
    eye_height: f32,
    gait: Gait,
    animation: Option<BodyAnimation>,
}

/// How far each joint has turned from its rest. One that has not follows its parent.
type Turns = Vec<Option<Quat>>;

impl AvatarBody {
    pub fn new(skeleton: Arc<Skeleton>) -> Self {
        Self {
            rest: skeleton.at_rest(),
            rest_rotations: skeleton.rest_rotations(),
            skeleton,
            heading: None,
            eye_height: 0.0,
            gait: Gait::default(),
            animation: None,
        }
    }

    pub fn named_joints(&self) -> Vec<NamedJoint> {
        let joints = &self.skeleton.joints;
        let hips = self.skeleton.find("Hips");
        let named = |(index, joint): (usize, &crate::model::skeleton::Joint)| NamedJoint {
            name: joint.name.clone(),
            parent: joint.parent,
            is_bone: std::iter::successors(Some(index), |index| {
                joints[*index].parent.filter(|parent| parent < index)
            })
            .any(|index| Some(index) == hips),
            rotation: self.rest_rotations[index],
            translation: joint.rest.translation,
            scale: joint.rest.scale.max_element(),
        };
        joints.iter().enumerate().map(named).collect()
    }

    fn place(&self, joint: usize) -> Vec3 {
        self.rest[joint].translation.into()
    }

    fn chain(&self, side: &str, names: [&str; 3]) -> Option<[usize; 3]> {
        let [upper, lower, end] = names.map(|name| self.skeleton.find(&format!("{side}{name}")));
        Some([upper?, lower?, end?])
    }

    /// Whether the pose goes on changing though the visitor does not.
    pub fn is_moving(&self) -> bool {
        self.gait.is_moving() || self.animation.is_some()
    }

    /// With nothing, the body follows the visitor again.
    pub fn animate(&mut self, played: Option<PlayedClip>, now: Micros) {
        self.animation = played.map(|played| BodyAnimation::new(played, &self.skeleton, now));
    }

    fn eyes_height(&self, head: usize) -> f32 {
        let head = self.place(head).y;
        let eye = self.skeleton.find("LeftEye").map(|eye| self.place(eye).y);
        eye.filter(|eye| (head..1.5 * head).contains(eye))
            .unwrap_or(head * (1.0 + EYES_ABOVE_HEAD))
    }

    /// The scale at which eyes this high in the model are the standing visitor's.
    fn fit(&mut self, visitor: &Visitor, model_eyes: f32) -> f32 {
        if visitor.stance != Stance::Sitting {
            let height = (visitor.head.position.y - visitor.feet.position.y) as f32 / visitor.scale;
            self.eye_height = self.eye_height.max(height).min(TALLEST);
        }
        let standing = if self.eye_height > 0.0 {
            self.eye_height
        } else {
            EYE_HEIGHT as f32
        };
        (standing / model_eyes).clamp(SCALES[0], SCALES[1]) * visitor.scale
    }

    fn leg_length(&self) -> Option<f32> {
        let [hip, _, foot] = self.chain("Left", LEG)?;
        Some(self.place(hip).distance(self.place(foot)))
    }

    pub fn pose(&mut self, visitor: &Visitor, now: Micros) -> AvatarPose {
        let facing = visitor.feet.rotation;
        let Some((hips, head)) = self
            .skeleton
            .find("Hips")
            .zip(self.skeleton.find("Head"))
            .filter(|(_, head)| self.place(*head).y > 0.0)
        else {
            let pose = Pose {
                position: visitor.hips(),
                rotation: facing,
            };
            return AvatarPose {
                pose,
                pseudo_joints: visitor.pseudo_joints(pose),
                scale: visitor.scale,
                ..AvatarPose::default()
            };
        };
        let model_eyes = self.eyes_height(head);
        let scale = self.fit(visitor, model_eyes);
        let hips_height = self.place(hips).y.max(0.0);
        let leg = self.leg_length().unwrap_or(hips_height);
        let velocity = (facing * ABOUT).inverse().as_quat() * visitor.velocity;
        self.gait
            .advance(visitor.stance, velocity / (leg * scale), now);

        let slack = NECK_SLACK * f64::from(1.0 - self.gait.squareness());
        let heading = self
            .heading
            .map_or(facing, |heading| facing.rotate_towards(heading, slack));
        self.heading = Some(heading);
        let standing = visitor.feet.position + DVec3::Y * f64::from(hips_height * scale);
        let pose = Pose {
            position: standing.lerp(visitor.hips(), self.gait.sitting.into()),
            rotation: heading,
        };

        let height = (visitor.head.position.y - visitor.feet.position.y) as f32;
        let crouch = (model_eyes - height / scale)
            .clamp(0.0, 0.7 * hips_height)
            .lerp(0.0, self.gait.sitting);
        let sunk = Vec3::NEG_Y * (crouch + self.gait.dip() * leg);
        // The trunk leans about the head, which stays the visitor's.
        let lean = Quat::from_rotation_x(self.gait.lean);
        let trunk = Affine3A::from_rotation_translation(
            lean,
            sunk + self.place(head) - lean * self.place(head),
        );
        let to_model = (pose
            * Pose {
                position: DVec3::ZERO,
                rotation: ABOUT,
            })
        .inverse();
        let hands = visitor.hands.map(|hand| {
            let hand = to_model * hand?;
            let place = hand.position.as_vec3() / scale + self.place(hips);
            Some((
                trunk.inverse().transform_point3(place),
                lean.inverse() * hand.rotation.as_quat(),
            ))
        });
        let mut turns = self.limbs(hands, trunk, leg, visitor.scale / scale);
        for turn in turns.iter_mut().flatten() {
            *turn = lean * *turn;
        }
        turns[hips] = (self.gait.lean != 0.0).then_some(lean);
        turns[head] = Some((to_model.rotation * visitor.head.rotation * ABOUT).as_quat());
        let is_tracked = visitor.hands.iter().any(Option::is_some);
        let trunk = self
            .play(&mut turns, hips, leg, is_tracked, now)
            .unwrap_or(trunk);
        AvatarPose {
            pose,
            pseudo_joints: visitor.pseudo_joints(pose),
            scale,
            joints: self.joints(turns, hips, trunk).into(),
            ..AvatarPose::default()
        }
    }

    /// Puts the animation in place of the turns, but for a tracked head and arms. Gives how it moves the trunk.
    fn play(
        &self,
        turns: &mut Turns,
        hips: usize,
        leg: f32,
        is_tracked: bool,
        now: Micros,
    ) -> Option<Affine3A> {
        let animation = self.animation.as_ref()?;
        for (index, rotation) in animation
            .rotations(&self.skeleton, hips, now)
            .into_iter()
            .enumerate()
        {
            let name = &self.skeleton.joints[index].name;
            if !(is_tracked
                && ["Head", "Arm", "Hand"]
                    .iter()
                    .any(|part| name.contains(part)))
            {
                turns[index] = Some(rotation * self.rest_rotations[index].inverse());
            }
        }
        Some(Affine3A::from_translation(
            animation.hips(now)? * leg - self.place(hips),
        ))
    }

    /// Works in the trunk's frame, in which shoulders and hips are at rest. A `metre` is the visitor's, in the model.
    fn limbs(
        &self,
        hands: [Option<(Vec3, Quat)>; 2],
        trunk: Affine3A,
        leg_length: f32,
        metre: f32,
    ) -> Turns {
        let mut turns: Turns = vec![None; self.rest.len()];
        // Feet on the ground stay there as the trunk moves, and feet in the air go with it.
        let to_trunk = trunk.inverse();
        for (index, (side, outward)) in [("Left", 1.0), ("Right", -1.0)].into_iter().enumerate() {
            let limbs = self.gait.limbs(index);
            let mirror = Vec3::new(outward, 1.0, 1.0);
            if let Some(arm @ [shoulder, _, wrist]) = self.chain(side, ARM) {
                let length = self.place(shoulder).distance(self.place(wrist));
                let target = hands[index].map_or(
                    self.place(shoulder) + limbs.hand * mirror * length,
                    |(palm, rotation)| palm + rotation * Vec3::Z * PALM as f32 * metre,
                );
                self.reach(
                    arm,
                    target,
                    hands[index].map(|(_, rotation)| rotation),
                    outward,
                    &mut turns,
                );
            }
            if let Some(leg @ [.., foot]) = self.chain(side, LEG) {
                let free = self.place(foot) + limbs.foot * mirror * leg_length;
                let target = to_trunk.transform_point3(free).lerp(free, self.gait.flying);
                if target.distance(self.place(foot)) > NOTICED_BEND * leg_length {
                    self.bend(leg, target, Vec3::new(0.0, 0.3, 1.0), &mut turns);
                    let level = self.gait.lean * (self.gait.flying - 1.0);
                    turns[foot] = Some(Quat::from_rotation_x(limbs.foot_pitch + level));
                }
            }
        }
        turns
    }

    fn joints(&self, mut turns: Turns, hips: usize, trunk: Affine3A) -> Vec<AvatarJoint> {
        let mut joints = vec![AvatarJoint::default(); turns.len()];
        for (index, joint) in self.skeleton.joints.iter().enumerate() {
            turns[index] = turns[index].or_else(|| *turns.get(joint.parent?)?);
            joints[index].rotation = turns[index]
                .map(|turn| (turn * self.rest_rotations[index]).normalize())
                .filter(|rotation| rotation.is_finite());
        }
        let above = self.skeleton.joints[hips]
            .parent
            .map_or(self.skeleton.root, |parent| self.rest[parent]);
        joints[hips].translation =
            Some((above.inverse() * trunk).transform_point3(self.place(hips)))
                .filter(|place| place.is_finite());
        joints
    }

    /// A hand with no rotation of its own goes on from the forearm.
    fn reach(
        &self,
        arm @ [_, elbow, wrist]: [usize; 3],
        target: Vec3,
        rotation: Option<Quat>,
        outward: f32,
        turns: &mut Turns,
    ) {
        self.bend(arm, target, Vec3::new(0.5 * outward, -1.0, -1.0), turns);
        // At rest the fingers go on from the forearm, with the back of the hand up.
        let back = (self.place(elbow) - self.place(wrist)).normalize_or(Vec3::NEG_X * outward);
        let right = Vec3::Y.cross(back).normalize_or(Vec3::Z);
        let at_rest = Quat::from_mat3(&Mat3::from_cols(right, back.cross(right), back));
        turns[wrist] = rotation.map(|rotation| rotation * at_rest.inverse());
    }

    /// Brings a limb's end as near to the target as it goes, with its middle joint toward `pole`.
    fn bend(
        &self,
        joints @ [upper, lower, _]: [usize; 3],
        target: Vec3,
        pole: Vec3,
        turns: &mut Turns,
    ) {
        let [root, middle, end] = joints.map(|joint| self.place(joint));
        let first = root.distance(middle);
        let second = middle.distance(end);
        let toward = (target - root).normalize_or(Vec3::NEG_Y);
        let span = root
            .distance(target)
            .min(first + second)
            .max((first - second).abs())
            .max(1e-4);
        let along = (first * first - second * second + span * span) / (2.0 * span);
        let bent = toward * along
            + pole.reject_from_normalized(toward).normalize_or_zero()
                * (first * first - along * along).max(0.0).sqrt();
        let arc = |from: Vec3, to: Vec3| {
            Quat::from_rotation_arc(from.normalize_or(Vec3::Y), to.normalize_or(Vec3::Y))
        };
        let turn = arc(middle - root, bent);
        turns[upper] = Some(turn);
        turns[lower] = Some(arc(turn * (end - middle), toward * span - bent) * turn);
    }
}
