//! Where an avatar is and how it stands. A section that is absent keeps its earlier value.

use bytes::{Buf, BufMut};
use glam::{DVec3, Quat, Vec3};
use uuid::Uuid;

use super::compact;
use crate::{
    base::pose::{Pose, is_in_range, unit_rotation},
    entity::people::{AvatarJoint, AvatarPose, PseudoJoint, PseudoJoints},
    overte::wire::{Parsed, ReadFields, WriteFields},
};

const LOUDNESS_UNIT: f32 = 1024.0;
/// Eyes that blink and wander, and a mouth that follows the voice.
const LIVELY_FACE: u16 = 0x04f0;
/// A controller's position is in shares of this many metres.
const CONTROLLER_UNIT: f32 = 4.0;
const PLAY_AREA_SCALE_STEPS: f32 = 1024.0;
const FAR_GRABS: [PseudoJoint; 3] = [
    PseudoJoint::LeftFarGrab,
    PseudoJoint::RightFarGrab,
    PseudoJoint::MouseGrab,
];

#[derive(Clone, Debug, Default, PartialEq)]
pub struct AvatarData {
    pub position: Option<Vec3>,
    /// Half its size, and its offset from the position.
    pub bounds: Option<[Vec3; 2]>,
    pub orientation: Option<Quat>,
    pub scale: Option<f32>,
    pub look_at: Option<Vec3>,
    pub loudness: Option<f32>,
    /// The play area's rotation, scale and position.
    pub play_area: Option<(Quat, f32, Vec3)>,
    pub state: Option<u16>,
    /// With its joint.
    pub parent: Option<(Uuid, u16)>,
    /// Left and right, relative to the avatar. One that is not tracked is at its origin.
    pub controllers: Option<[Pose; 2]>,
    /// Left, right and mouse, in the same terms.
    pub far_grabs: Option<[Pose; 3]>,
    /// Here `None` means unchanged.
    pub joints: Option<Vec<AvatarJoint>>,
    /// For each joint, whether its rotation and its translation are the default ones.
    pub defaults: Option<Vec<[bool; 2]>>,
}

impl AvatarData {
    pub fn parse(body: &mut &[u8]) -> Parsed<Self> {
        let flags = body.try_get_u16_le()?;
        let has = |bit: u16| flags >> bit & 1 != 0;
        let play_area = |body: &mut &[u8]| {
            Parsed::Ok((
                compact::quat(body)?,
                f32::from(body.try_get_i16_le()?) / PLAY_AREA_SCALE_STEPS,
                body.vec3()?,
            ))
        };
        let mut data = Self {
            position: has(0).then(|| body.vec3()).transpose()?,
            bounds: has(1)
                .then(|| Parsed::Ok([body.vec3()?, body.vec3()?]))
                .transpose()?,
            orientation: has(2).then(|| compact::quat(body)).transpose()?,
            scale: has(3).then(|| compact::ratio(body)).transpose()?,
            look_at: has(4).then(|| body.vec3()).transpose()?,
            loudness: has(5)
                .then(|| body.try_get_u8())
                .transpose()?
                .map(|byte| compact::gain(byte) * LOUDNESS_UNIT),
            play_area: has(6).then(|| play_area(body)).transpose()?,
            state: has(7).then(|| body.try_get_u16_le()).transpose()?,
            parent: has(8)
                .then(|| Parsed::Ok((body.uuid()?, body.try_get_u16_le()?)))
                .transpose()?,
            ..Self::default()
        };
        // The position relative to the parent and the face are not used.
        body.slice(12 * usize::from(has(9)))?;
        if has(10) {
            data.controllers = Some([parse_controller(body)?, parse_controller(body)?]);
        }
        if has(11) {
            body.slice(16)?;
            let blend_shapes = body.try_get_u8()?;
            body.slice(4 * usize::from(blend_shapes))?;
        }
        data.joints = has(12).then(|| parse_joints(body)).transpose()?;
        if has(12) && has(14) {
            data.far_grabs = Some([
                parse_far_grab(body)?,
                parse_far_grab(body)?,
                parse_far_grab(body)?,
            ]);
        }
        if has(13) {
            let count = body.try_get_u8()?.into();
            let pairs = compact::bits(body, count)?
                .into_iter()
                .zip(compact::bits(body, count)?);
            data.defaults = Some(pairs.map(Into::into).collect());
        }
        Ok(data)
    }

    /// Leaves out the sections that Planetfall has nothing to say in.
    pub fn encode(&self) -> Vec<u8> {
        let mut flags = 0_u16;
        let mut out = vec![0; 2];
        let mut note = |bit: u16| flags |= 1 << bit;
        if let Some(position) = self.position.inspect(|_| note(0)) {
            out.put_floats::<3>(position);
        }
        if let Some(bounds) = self.bounds.inspect(|_| note(1)) {
            for vector in bounds {
                out.put_floats::<3>(vector);
            }
        }
        if let Some(orientation) = self.orientation.inspect(|_| note(2)) {
            compact::put_quat(&mut out, orientation);
        }
        if let Some(scale) = self.scale.inspect(|_| note(3)) {
            compact::put_ratio(&mut out, scale);
        }
        if let Some(loudness) = self.loudness.inspect(|_| note(5)) {
            out.put_u8(compact::gain_byte(loudness / LOUDNESS_UNIT));
        }
        if let Some((rotation, scale, position)) = self.play_area.inspect(|_| note(6)) {
            compact::put_quat(&mut out, rotation);
            out.put_i16_le((scale * PLAY_AREA_SCALE_STEPS) as i16);
            out.put_floats::<3>(position);
        }
        if let Some(state) = self.state.inspect(|_| note(7)) {
            out.put_u16_le(state);
        }
        for controller in self.controllers.inspect(|_| note(10)).iter().flatten() {
            compact::put_quat(&mut out, controller.rotation.as_quat());
            compact::put_fixed(&mut out, controller.position.as_vec3(), CONTROLLER_UNIT);
        }
        // Far grabs are read only after joints.
        if self.joints.is_some() || self.far_grabs.is_some() {
            note(12);
            put_joints(&mut out, self.joints.as_deref().unwrap_or_default());
        }
        for far_grab in self.far_grabs.inspect(|_| note(14)).iter().flatten() {
            let [x, y, z, w] = far_grab.rotation.as_quat().to_array();
            out.put_floats::<3>(far_grab.position.as_vec3());
            out.put_floats([w, x, y, z]);
        }
        if let Some(defaults) = self.defaults.as_ref().inspect(|_| note(13)) {
            out.put_u8(defaults.len() as u8);
            for part in 0..2 {
                compact::put_bits(&mut out, defaults.iter().map(|is_default| is_default[part]));
            }
        }
        out[..2].copy_from_slice(&flags.to_le_bytes());
        out
    }

    /// A complete update. Of a large skeleton it holds the joints that fit in `room` bytes, from `first` on.
    pub fn of(avatar_pose: &AvatarPose, loudness: f32, first: usize, room: usize) -> Self {
        let joints = Some(&avatar_pose.joints[..])
            .filter(|joints| (1..=usize::from(u8::MAX)).contains(&joints.len()));
        let fitting = |joints: &[AvatarJoint]| {
            let mut kept = joints.to_vec();
            let mut used = 0;
            for index in (0..kept.len()).map(|step| (first + step) % joints.len()) {
                used += 6
                    * (usize::from(kept[index].rotation.is_some())
                        + usize::from(kept[index].translation.is_some()));
                if used > room {
                    kept[index] = AvatarJoint::default();
                }
            }
            kept
        };
        let is_default =
            |joint: &AvatarJoint| [joint.rotation.is_none(), joint.translation.is_none()];
        let play_area = avatar_pose
            .pseudo_joints
            .get(&PseudoJoint::PlayArea)
            .map(|area| avatar_pose.pose * *area);
        Self {
            play_area: play_area.map(|area| {
                (
                    area.rotation.as_quat(),
                    avatar_pose.scale,
                    area.position.as_vec3(),
                )
            }),
            controllers: section(&avatar_pose.pseudo_joints, PseudoJoint::HANDS),
            far_grabs: section(&avatar_pose.pseudo_joints, FAR_GRABS),
            position: Some(avatar_pose.pose.position.as_vec3()),
            bounds: Some([Vec3::new(0.2, 0.7, 0.2) * avatar_pose.scale, Vec3::ZERO]),
            orientation: Some(avatar_pose.pose.rotation.as_quat()),
            scale: Some(avatar_pose.scale),
            loudness: Some(loudness),
            state: Some(LIVELY_FACE),
            joints: joints.map(fitting),
            defaults: joints.map(|joints| joints.iter().map(is_default).collect()),
            ..Self::default()
        }
    }

    /// Lays a later update over this one.
    pub fn merge(&mut self, later: Self) {
        // These come with every update while they are tracked, but not with the rest of one that was split.
        if later.position.is_some() || later.controllers.is_some() {
            self.controllers = later.controllers;
        }
        if later.defaults.is_some() || later.far_grabs.is_some() {
            self.far_grabs = later.far_grabs;
        }
        self.loudness = later.loudness.or(self.loudness);
        self.play_area = later.play_area.or(self.play_area);
        self.position = later.position.or(self.position);
        self.orientation = later.orientation.or(self.orientation);
        self.scale = later.scale.or(self.scale);
        self.parent = later.parent.or(self.parent);
        self.defaults = later.defaults.or(self.defaults.take());
        if let Some(changes) = later.joints {
            let joints = self.joints.get_or_insert_default();
            joints.resize(changes.len(), AvatarJoint::default());
            for (joint, change) in joints.iter_mut().zip(changes) {
                joint.rotation = change.rotation.or(joint.rotation);
                joint.translation = change
                    .translation
                    .filter(|to| to.is_finite())
                    .or(joint.translation);
            }
        }
    }

    /// Nothing until the position is known.
    pub fn pose(&self) -> Option<AvatarPose> {
        let defaults = self
            .defaults
            .iter()
            .flatten()
            .chain(std::iter::repeat(&[false; 2]));
        let joints = self
            .joints
            .iter()
            .flatten()
            .zip(defaults)
            .map(|(joint, is_default)| AvatarJoint {
                rotation: if is_default[0] { None } else { joint.rotation },
                translation: if is_default[1] {
                    None
                } else {
                    joint.translation
                },
            });
        let pose = Pose {
            position: self.position?.into(),
            rotation: self.orientation.unwrap_or_default().as_dquat(),
        };
        let play_area = self.play_area.map(|(rotation, _, position)| {
            let area = Pose {
                position: position.into(),
                rotation: rotation.as_dquat(),
            };
            (PseudoJoint::PlayArea, pose.inverse() * area)
        });
        let pseudo_joints = PseudoJoint::HANDS
            .into_iter()
            .zip(self.controllers.into_iter().flatten())
            .chain(
                FAR_GRABS
                    .into_iter()
                    .zip(self.far_grabs.into_iter().flatten()),
            )
            .filter(|(_, joint)| joint.position != DVec3::ZERO)
            .chain(play_area)
            .filter(|(_, joint)| is_in_range(joint.position));
        Some(AvatarPose {
            pose,
            pseudo_joints: pseudo_joints.collect(),
            loudness: self.loudness.unwrap_or_default(),
            parent: self.parent.map(|(id, _)| id).filter(|id| !id.is_nil()),
            scale: self.scale.unwrap_or(1.0),
            joints: joints.collect(),
        })
    }
}

/// Nothing if none of the section's joints is tracked.
fn section<const N: usize>(tracked: &PseudoJoints, joints: [PseudoJoint; N]) -> Option<[Pose; N]> {
    joints
        .iter()
        .any(|joint| tracked.contains_key(joint))
        .then(|| joints.map(|joint| tracked.get(&joint).copied().unwrap_or_default()))
}

fn parse_controller(body: &mut &[u8]) -> Parsed<Pose> {
    Ok(Pose {
        rotation: compact::quat(body)?.as_dquat(),
        position: compact::fixed(body, CONTROLLER_UNIT)?.into(),
    })
}

fn parse_far_grab(body: &mut &[u8]) -> Parsed<Pose> {
    let position = body.vec3()?.into();
    let [w, x, y, z] = body.floats()?.map(f64::from);
    Ok(Pose {
        position,
        rotation: unit_rotation([x, y, z, w]),
    })
}

fn parse_joints(body: &mut &[u8]) -> Parsed<Vec<AvatarJoint>> {
    let count = body.try_get_u8()?.into();
    let mut joints = vec![AvatarJoint::default(); count];
    for (joint, is_sent) in joints.iter_mut().zip(compact::bits(body, count)?) {
        joint.rotation = is_sent.then(|| compact::quat(body)).transpose()?;
    }
    let sent = compact::bits(body, count)?;
    let largest = body.try_get_f32_le()?;
    for (joint, is_sent) in joints.iter_mut().zip(sent) {
        joint.translation = is_sent.then(|| compact::fixed(body, largest)).transpose()?;
    }
    Ok(joints)
}

fn put_joints(out: &mut Vec<u8>, joints: &[AvatarJoint]) {
    out.put_u8(joints.len() as u8);
    compact::put_bits(out, joints.iter().map(|joint| joint.rotation.is_some()));
    for rotation in joints.iter().filter_map(|joint| joint.rotation) {
        compact::put_quat(out, rotation);
    }
    compact::put_bits(out, joints.iter().map(|joint| joint.translation.is_some()));
    let translations = joints.iter().filter_map(|joint| joint.translation);
    let largest = translations.clone().fold(0.001, |largest, translation| {
        translation.abs().max_element().max(largest)
    });
    out.put_f32_le(largest);
    for translation in translations {
        compact::put_fixed(out, translation, largest);
    }
}
