//! A Model entity's joints: where its animation and its overrides put them.

use std::sync::Arc;

use glam::{Affine3A, Quat, Vec3};

use super::retarget::Retarget;
use crate::{
    base::pose::{Pose, unit_rotation},
    entity::{
        Entity, Kind, Prop, Value,
        people::{AvatarJoint, NamedJoint},
        prop,
    },
    model::{
        Model,
        figure::SKELETON,
        skeleton::{Clip, JointPose, Skeleton},
    },
    world::{people::BODY_SIZE, shape::fit},
};

pub struct Rig {
    skeleton: Arc<Skeleton>,
    /// From the model to the entity. It scales and shifts, and turns an avatar about.
    pub fit: Affine3A,
    /// With the track for each joint.
    clip: Option<(Arc<Clip>, Vec<Option<usize>>)>,
    /// For an avatar.
    retarget: Option<Retarget>,
}

fn flags(entity: &Entity, prop: Prop) -> impl Iterator<Item = usize> {
    let flags = match entity.get(prop) {
        Some(Value::Bools(flags)) => &flags[..],
        _ => &[],
    };
    (0..flags.len()).filter(|index| flags[*index])
}

pub fn is_overridden(entity: &Entity) -> bool {
    flags(entity, prop::JOINT_ROTATIONS_SET)
        .chain(flags(entity, prop::JOINT_TRANSLATIONS_SET))
        .next()
        .is_some()
}

pub fn is_running(entity: &Entity) -> bool {
    entity.kind == Kind::Model
        && entity.flag(prop::ANIMATION_RUNNING)
        && !entity.text(prop::ANIMATION_URL).is_empty()
}

/// The frame to show and the one after it, before wrapping at the clip's length, and the share of the latter.
fn frames_at(entity: &Entity, frames_run: f64) -> (usize, usize, f32) {
    let number = |prop| {
        Some(f64::from(entity.number(prop)))
            .filter(|frame| *frame > 0.0)
            .map_or(0.0, |frame| frame.min(1e9))
    };
    let first = number(prop::ANIMATION_FIRST_FRAME).floor();
    let last = number(prop::ANIMATION_LAST_FRAME).floor().max(first);
    let within = |frame: f64| match entity.flag(prop::ANIMATION_LOOP) {
        true => first + (frame - first).rem_euclid(last - first + 1.0),
        false => frame.clamp(first, last),
    };
    let frame = within(number(prop::ANIMATION_CURRENT_FRAME).max(first) + frames_run);
    let share = if entity.flag(prop::ANIMATION_SMOOTH_FRAMES) {
        frame.fract()
    } else {
        0.0
    };
    (
        frame as usize,
        within(frame.floor() + 1.0) as usize,
        share as f32,
    )
}

impl Rig {
    pub fn of_model(entity: &Entity, model: &Model, clip: Option<Arc<Clip>>) -> Self {
        Self::new(model.skeleton.clone(), fit(entity, model), clip)
    }

    /// The hips are at the entity's origin. Without a model of their own, a person is the built-in figure.
    pub fn of_avatar(entity: &Entity, model: Option<&Model>, sent_skeleton: &[NamedJoint]) -> Self {
        let skeleton = model.map_or(&*SKELETON, |model| &model.skeleton);
        let hips = skeleton.find("Hips").map_or(Vec3::ZERO, |hips| {
            skeleton.at_rest()[hips].translation.into()
        });
        let fit = Affine3A::from_rotation_y(std::f32::consts::PI)
            * Affine3A::from_scale(Vec3::splat(entity.dimensions().y / BODY_SIZE.y))
            * Affine3A::from_translation(-hips);
        Self {
            retarget: Some(Retarget::new(
                skeleton.clone(),
                sent_skeleton,
                // Overte's default avatar may come with no names, and has the figure's joints.
                model.is_some() || sent_skeleton.is_empty(),
            )),
            ..Self::new(skeleton.clone(), fit, None)
        }
    }

    pub fn skeleton(&self) -> &Skeleton {
        &self.skeleton
    }

    pub fn joint_count(&self) -> usize {
        self.skeleton.joints.len()
    }

    fn new(skeleton: Arc<Skeleton>, fit: Affine3A, clip: Option<Arc<Clip>>) -> Self {
        let clip = clip.map(|clip| {
            let by_name = std::collections::HashMap::<&str, usize>::from_iter(
                clip.tracks
                    .iter()
                    .enumerate()
                    .map(|(index, (name, _))| (name.as_str(), index)),
            );
            // In glTF a name may be missing or shared, so a file's own clip is matched by place.
            let tracks = skeleton.joints.iter().enumerate().map(|(index, joint)| {
                match clip.tracks.get(index) {
                    Some((name, _)) if *name == joint.name => Some(index),
                    _ if joint.name.is_empty() => None,
                    _ => by_name.get(joint.name.as_str()).copied(),
                }
            });
            (clip.clone(), tracks.collect())
        });
        Self {
            skeleton,
            fit,
            clip,

            retarget: None,
        }
    }

    pub fn has_clip(&self) -> bool {
        self.clip.is_some()
    }

    /// From each joint to the model. A model follows its entity and `frames_run`, and an avatar its `posture`.
    pub fn joints(
        &self,
        entity: &Entity,
        frames_run: f64,
        posture: &[AvatarJoint],
    ) -> Vec<Affine3A> {
        if let Some(retarget) = &self.retarget {
            return retarget.joints(posture);
        }
        let mut poses = Vec::from_iter(self.skeleton.joints.iter().map(|joint| joint.rest));
        if let Some((clip, tracks)) = &self.clip {
            let (frame, next, share) = frames_at(entity, frames_run);
            let translates = entity.flag(prop::ANIMATION_ALLOW_TRANSLATION);
            for (pose, track) in poses.iter_mut().zip(tracks) {
                let Some(track) = track else { continue };
                let [from, to] =
                    [frame, next].map(|frame| clip.tracks[*track].1[frame % clip.frames()]);
                pose.rotation = from.rotation.slerp(to.rotation, share);
                if translates {
                    pose.translation = from.translation.lerp(to.translation, share);
                }
            }
        }
        let rotations = entity.numbers(prop::JOINT_ROTATIONS).as_chunks::<4>().0;
        for index in flags(entity, prop::JOINT_ROTATIONS_SET) {
            if let Some((pose, rotation)) = poses.get_mut(index).zip(rotations.get(index)) {
                *pose = JointPose::new(pose.scale, Quat::from_array(*rotation), pose.translation);
            }
        }
        let translations = entity.numbers(prop::JOINT_TRANSLATIONS).as_chunks::<3>().0;
        for index in flags(entity, prop::JOINT_TRANSLATIONS_SET) {
            if let Some((pose, translation)) = poses.get_mut(index).zip(translations.get(index)) {
                *pose = JointPose::new(pose.scale, pose.rotation, (*translation).into());
            }
        }
        self.skeleton.to_model(poses.into_iter())
    }

    /// Where children hang, relative to the entity.
    pub fn anchors(&self, joints: &[Affine3A]) -> Vec<Pose> {
        let turn = JointPose::of(self.fit).rotation;
        let anchor = |joint: &Affine3A| Pose {
            position: self.fit.transform_point3(joint.translation.into()).into(),
            rotation: unit_rotation(
                (turn * JointPose::of(*joint).rotation)
                    .as_dquat()
                    .to_array(),
            ),
        };
        joints.iter().map(anchor).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::skeleton::{Joint, JointPose};

    #[test]
    fn joints_with_no_name_or_the_same_one_keep_their_own_tracks() {
        let names = ["", "", "a", "a"];
        let rest = JointPose::new(Vec3::ONE, Default::default(), Vec3::ZERO);
        let joints = names.map(|name| Joint {
            name: name.into(),
            parent: None,
            rest,
        });
        let skeleton = Skeleton {
            joints: joints.into(),
            root: Affine3A::IDENTITY,
        };
        let clip = Clip {
            tracks: names.map(|name| (name.into(), vec![rest])).into(),
        };
        let rig = Rig::new(skeleton.into(), Affine3A::IDENTITY, Some(clip.into()));
        assert_eq!(rig.clip.unwrap().1, [0, 1, 2, 3].map(Some));
    }
}
