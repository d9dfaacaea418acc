//! A Model entity's joints: where its animation and its overrides put them.

use std::sync::Arc;

use glam::{Affine3A, Mat3A, Quat, Vec3};

use super::posture::Retarget;
use crate::{
    base::pose::{Pose, unit_rotation},
    entity::{Entity, Kind, Prop, Value, prop},
    model::{
        Mesh,
        skeleton::{Bone, Clip, JointPose, Skeleton, Weights},
    },
};

/// What one skin may have in a Stardust compositor.
pub const MAX_BONES: usize = 256;
/// A compositor hides a node that is smaller than this, and leaves it where it was.
const SMALLEST_BONE: f32 = 0.004;

/// Properties that move joints and need no new file, while the compositor moves the joints.
pub const PLAYED: [Prop; 13] = [
    prop::ANIMATION_ALLOW_TRANSLATION,
    prop::ANIMATION_CURRENT_FRAME,
    prop::ANIMATION_FIRST_FRAME,
    prop::ANIMATION_FPS,
    prop::ANIMATION_HOLD,
    prop::ANIMATION_LAST_FRAME,
    prop::ANIMATION_LOOP,
    prop::ANIMATION_RUNNING,
    prop::ANIMATION_SMOOTH_FRAMES,
    prop::JOINT_ROTATIONS,
    prop::JOINT_ROTATIONS_SET,
    prop::JOINT_TRANSLATIONS,
    prop::JOINT_TRANSLATIONS_SET,
];

pub struct Rig {
    skeleton: Arc<Skeleton>,
    /// From the model to the entity. It scales and shifts, and turns an avatar about.
    fit: Affine3A,
    /// With the track for each joint.
    clip: Option<(Arc<Clip>, Vec<Option<usize>>)>,
    /// What the pieces' weights refer to, each bound to the model. Empty if the pieces are posed already.
    pub bones: Vec<Bone>,
    /// For an avatar.
    pub retarget: Option<Retarget>,
}

/// How far an animation has run since its `currentFrame` was last set.
#[derive(Default)]
pub struct Playhead {
    set_to: f32,
    frames_run: f64,
    last_time: Option<f64>,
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

impl Playhead {
    /// `time` is in seconds.
    pub fn advance(&mut self, entity: &Entity, time: f64) -> f64 {
        let elapsed = time - self.last_time.replace(time).unwrap_or(time);
        let set_to = entity.number(prop::ANIMATION_CURRENT_FRAME);
        if std::mem::replace(&mut self.set_to, set_to).to_bits() != set_to.to_bits() {
            self.frames_run = 0.0;
        }
        let rate = f64::from(entity.number(prop::ANIMATION_FPS));
        if is_running(entity) && !entity.flag(prop::ANIMATION_HOLD) && rate.is_finite() {
            self.frames_run += elapsed * rate;
        }
        self.frames_run
    }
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
    pub fn new(skeleton: Arc<Skeleton>, fit: Affine3A, clip: Option<Arc<Clip>>) -> Self {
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
                    _ => by_name
                        .get(joint.name.as_str())
                        .copied()
                        .filter(|_| !joint.name.is_empty()),
                }
            });
            (clip.clone(), tracks.collect())
        });
        Self {
            skeleton,
            fit,
            clip,
            bones: Vec::new(),
            retarget: None,
        }
    }

    pub fn has_clip(&self) -> bool {
        self.clip.is_some()
    }

    /// The uneven part of the fit, which the model's node takes. The whole could be small enough to hide it.
    pub fn scale(&self) -> Vec3 {
        let scale = (self.fit.matrix3 * Vec3::ONE).abs();
        scale / scale.max_element()
    }

    /// From each joint to the model.
    pub fn joints(&self, entity: &Entity, frames_run: f64) -> Vec<Affine3A> {
        if let Some(retarget) = &self.retarget {
            return retarget.joints(&retarget.still);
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

    /// What each bone does in the entity's frame, before that is scaled. A compositor's joints cannot shear.
    pub fn bone_placements(&self, joints: &[Affine3A]) -> impl Iterator<Item = Affine3A> {
        let even_fit = Affine3A::from_scale(self.scale().recip()) * self.fit;
        let unfit = even_fit.inverse();
        self.bones.iter().map(move |bone| {
            let placement = even_fit * joints[bone.joint] * bone.bind * unfit;
            match placement.matrix3.determinant() > SMALLEST_BONE.powi(3) {
                true => placement,
                false => Affine3A {
                    matrix3: Mat3A::IDENTITY * SMALLEST_BONE,
                    ..placement
                },
            }
        })
    }

    /// A part's mesh with its weights referring to the rig's own bones, which it adds to.
    pub fn adopt(&mut self, mesh: &Mesh, transform: Affine3A, bones: &[Bone]) -> Mesh {
        let (from_model, mut numbers) = (transform.inverse(), vec![None; bones.len()]);
        let mut number = |bone: usize| {
            let Bone { joint, bind } = *bones.get(bone)?;
            Some(*numbers[bone].get_or_insert_with(|| {
                let bind = bind * from_model;
                let is_same =
                    |known: &Bone| known.joint == joint && known.bind.abs_diff_eq(bind, 1e-3);
                self.bones
                    .iter()
                    .take(MAX_BONES)
                    .position(is_same)
                    .unwrap_or_else(|| {
                        self.bones.push(Bone { joint, bind });
                        self.bones.len() - 1
                    })
            }))
        };
        let weights = (0..mesh.positions.len()).map(|vertex| {
            let pairs = mesh.weights_of(vertex).pairs();
            Weights::of(pairs.filter_map(|(bone, share)| Some((number(bone)?, share))))
                .unwrap_or(Weights::only(0))
        });
        Mesh {
            weights: weights.collect(),
            ..mesh.clone()
        }
    }
}

/// A part's mesh in the model's frame, as the joints hold it.
pub fn posed(mesh: &Mesh, bones: &[Bone], joints: &[Affine3A]) -> Mesh {
    let bones = Vec::from_iter(bones.iter().map(|bone| joints[bone.joint] * bone.bind));
    let mut posed = Mesh {
        weights: Vec::new(),
        ..mesh.clone()
    };
    for (vertex, (position, normal)) in posed
        .positions
        .iter_mut()
        .zip(&mut posed.normals)
        .enumerate()
    {
        let blend = mesh.weights_of(vertex).blend(&bones);
        *position = Some(blend.transform_point3(*position))
            .filter(|moved| moved.is_finite())
            .unwrap_or_default();
        *normal = blend.transform_vector3(*normal).normalize_or(Vec3::Y);
    }
    if mesh.weights_of(0).blend(&bones).matrix3.determinant() < 0.0 {
        posed
            .indices
            .chunks_exact_mut(3)
            .for_each(|corners| corners.swap(1, 2));
    }
    posed
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::skeleton::{Joint, JointPose};

    #[test]
    fn joints_with_no_name_or_the_same_one_keep_their_own_tracks() {
        let (names, rest) = (
            ["", "", "a", "a"],
            JointPose::new(Vec3::ONE, Default::default(), Vec3::ZERO),
        );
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
