//! The joints of models and of other people, and the frames of animations.

use glam::Affine3A;
use serde_json::{Value as Json, json};
use uuid::Uuid;

use super::{Effect, calls::Context, properties::pose_json, quota::Rate};
use crate::{
    base::{load::Lookup, pose::Pose},
    entity::{Entity, Kind, Prop, prop},
    model::{
        ModelSource,
        skeleton::{JointPose, PlayedClip, plain_name},
    },
    world::joints::rig::Rig,
};

fn joint_json(pose: JointPose) -> Json {
    pose_json(Pose {
        position: pose.translation.into(),
        // Of the two ways to write a rotation, scripts expect the one with the shorter angle.
        rotation: pose.rotation.as_dquat() * f64::from(pose.rotation.w.signum()),
    })
}

impl Context {
    /// With where each joint is in its model. Nothing until the model has loaded.
    fn rig(&self, id: Uuid) -> Option<(Rig, Vec<Affine3A>)> {
        let assets = &self.setup.assets;
        let url = |entity: &Entity, prop: Prop| {
            Some(entity.text(prop).trim().to_owned()).filter(|url| !url.is_empty())
        };
        let model = |entity| {
            assets
                .model_at(&url(entity, prop::MODEL_URL)?)
                .finished()
                .ok()?
        };
        if let Some(person) = self
            .visit
            .people
            .iter()
            .find(|person| person.entity.id == id)
        {
            let rig = Rig::of_avatar(
                &person.entity,
                model(&person.entity).as_deref(),
                &person.skeleton,
            );
            let joints = rig.joints(&person.entity, 0.0, &person.posture);
            return Some((rig, joints));
        }
        let entity = self
            .world
            .get(id)
            .filter(|entity| entity.kind == Kind::Model)?;
        let clip = url(entity, prop::ANIMATION_URL)
            .and_then(|url| assets.clip_at(&url).finished().ok()?);
        let rig = Rig::of_model(entity, &*model(entity)?, clip);
        let joints = self.world.joint_transforms(id, &rig);
        Some((rig, joints))
    }

    pub fn joint_names(&self, id: Uuid) -> Vec<String> {
        self.rig(id).map_or_else(Vec::new, |(rig, _)| {
            let joints = rig.skeleton().joints.iter();
            joints.map(|joint| plain_name(&joint.name).into()).collect()
        })
    }

    /// Relative to its parent joint, and to its entity or person.
    pub fn joint(&self, id: Uuid, index: usize) -> Option<Json> {
        let (rig, joints) = self.rig(id)?;
        let skeleton = rig.skeleton();
        let parent = skeleton.joints.get(index)?.parent;
        let above = parent
            .and_then(|parent| joints.get(parent))
            .unwrap_or(&skeleton.root);
        let anchor = |joint: Option<&Affine3A>| {
            rig.anchors(joint.map_or(&[], std::slice::from_ref))
                .pop()
                .unwrap_or_default()
        };
        Some(json!({
            "parent": parent, "local": joint_json(JointPose::of(above.inverse() * *joints.get(index)?)),
            "absolute": pose_json(anchor(joints.get(index))), "above": pose_json(anchor(Some(above))),
            "unit": JointPose::of(rig.fit * *above).scale.to_array(),
        }))
    }

    /// For a clip that has loaded.
    pub fn animate(
        &mut self,
        script: Uuid,
        (address, frames_per_second, loops, frames): (String, f32, bool, [f32; 2]),
    ) {
        if let Some((url, assets)) = self.asset_url(script, address)
            && let Lookup::Ready(clip) = assets.clip(&url, 0.0)
            && self.spend(script, Rate::Pushes)
        {
            self.animator = Some(script);
            self.effects.push(Effect::Animate(Some(PlayedClip {
                clip,
                frames_per_second,
                loops,
                frames,
            })));
        }
    }

    pub fn end_animation(&mut self) {
        self.effects
            .extend(self.animator.take().map(|_| Effect::Animate(None)));
    }

    /// One frame of an animation, or with none its joints and its length.
    pub fn clip(&mut self, script: Uuid, address: String, frame: Option<usize>) -> Option<Json> {
        let (url, assets) = self.asset_url(script, address)?;
        let clip = match assets.clip(&url, 0.0) {
            Lookup::Ready(clip) => clip,
            Lookup::Pending(_) => return Some("pending".into()),
            Lookup::Failed(_) => return None,
        };
        let tracks = clip.tracks.iter();
        match frame {
            None => Some(
                json!({"names": Vec::from_iter(tracks.map(|(name, _)| plain_name(name))), "length": clip.frames()}),
            ),
            Some(frame) => tracks
                .map(|(_, poses)| poses.get(frame).copied().map(joint_json))
                .collect(),
        }
    }
}
