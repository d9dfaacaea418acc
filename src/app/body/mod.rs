//! Poses a skeleton so that its head and hands are the visitor's. Viewers solve nothing for others.

use std::{f64::consts::PI, sync::Arc};

use glam::{Affine3A, DQuat, DVec3, Mat3, Quat, Vec3};

use crate::{
    base::pose::Pose,
    entity::people::{AvatarJoint, AvatarPose, NamedJoint, Visitor},
    model::skeleton::Skeleton,
};

/// The eyes are this share of the head joint's height above it.
const EYES_ABOVE_HEAD: f32 = 0.06;
/// The head turns this many radians before the body follows.
const NECK_SLACK: f64 = 0.7;
const SCALES: [f32; 2] = [0.2, 5.0];
/// A hand's pose is its palm's, this many metres beyond the wrist.
const PALM: f32 = 0.06;

pub struct AvatarBody {
    skeleton: Arc<Skeleton>,
    rest: Vec<Affine3A>,
    rest_rotations: Vec<Quat>,
    heading: Option<DQuat>,
    /// The highest that the eyes have been, which is taken for standing.
    eye_height: f32,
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

    pub fn pose(&mut self, visitor: &Visitor) -> AvatarPose {
        let facing = visitor.feet.rotation;
        let heading = self
            .heading
            .map_or(facing, |heading| facing.rotate_towards(heading, NECK_SLACK));
        self.heading = Some(heading);
        let Some((hips, head)) = self
            .skeleton
            .find("Hips")
            .zip(self.skeleton.find("Head"))
            .filter(|(_, head)| self.place(*head).y > 0.0)
        else {
            let pose = Pose {
                position: visitor.hips(),
                rotation: heading,
            };
            return AvatarPose {
                pose,
                pseudo_joints: visitor.pseudo_joints(pose),
                scale: 1.0,
                ..AvatarPose::default()
            };
        };
        let height = (visitor.head.position.y - visitor.feet.position.y) as f32;
        self.eye_height = self.eye_height.max(height);
        let model_eyes = self.place(head).y * (1.0 + EYES_ABOVE_HEAD);
        let scale = (self.eye_height / model_eyes).clamp(SCALES[0], SCALES[1]);
        let pose = Pose {
            position: visitor.feet.position + DVec3::Y * f64::from(self.place(hips).y * scale),
            rotation: heading,
        };

        // The model faces the other way.
        let about = DQuat::from_rotation_y(PI);
        let to_model = (pose
            * Pose {
                position: DVec3::ZERO,
                rotation: about,
            })
        .inverse();
        let crouch =
            Vec3::Y * (height / scale - model_eyes).clamp(-0.7 * self.place(hips).y.max(0.0), 0.0);
        let mut turns: Turns = vec![None; self.rest.len()];
        turns[head] = Some((to_model.rotation * visitor.head.rotation * about).as_quat());
        for ((side, outward), hand) in [("Left", 1.0), ("Right", -1.0)]
            .into_iter()
            .zip(visitor.hands)
        {
            if let Some(arm) = self.chain(side, ["Arm", "ForeArm", "Hand"]) {
                let hand = hand.map(|hand| to_model * hand).map(|hand| {
                    (
                        hand.position.as_vec3() / scale + self.place(hips) - crouch,
                        hand.rotation.as_quat(),
                    )
                });
                self.reach(arm, hand, outward, &mut turns);
            }
            if crouch.y < -0.02
                && let Some(leg @ [.., foot]) = self.chain(side, ["UpLeg", "Leg", "Foot"])
            {
                self.bend(leg, self.place(foot) - crouch, Vec3::Z, &mut turns);
                turns[foot] = Some(Quat::IDENTITY);
            }
        }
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
            Some(above.inverse().transform_point3(self.place(hips) + crouch))
                .filter(|place| place.is_finite());
        AvatarPose {
            pose,
            parent: None,
            pseudo_joints: visitor.pseudo_joints(pose),
            scale,
            joints: joints.into(),
        }
    }

    /// With no hand to follow, the arm hangs.
    fn reach(
        &self,
        arm @ [shoulder, elbow, wrist]: [usize; 3],
        hand: Option<(Vec3, Quat)>,
        outward: f32,
        turns: &mut Turns,
    ) {
        let length = self.place(shoulder).distance(self.place(wrist));
        let hanging = self.place(shoulder) + length * Vec3::new(0.2 * outward, -0.95, 0.1);
        let target = hand.map_or(hanging, |(palm, rotation)| palm + rotation * Vec3::Z * PALM);
        self.bend(arm, target, Vec3::new(0.5 * outward, -1.0, -1.0), turns);
        // At rest the fingers go on from the forearm, with the back of the hand up.
        let back = (self.place(elbow) - self.place(wrist)).normalize_or(Vec3::NEG_X * outward);
        let right = Vec3::Y.cross(back).normalize_or(Vec3::Z);
        let at_rest = Quat::from_mat3(&Mat3::from_cols(right, back.cross(right), back));
        turns[wrist] = hand.map(|(_, rotation)| rotation * at_rest.inverse());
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
