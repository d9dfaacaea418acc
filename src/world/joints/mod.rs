//! Where the joints of models and avatars are, and so where the entities that hang on them are.

mod anchors;
mod grabs;
mod retarget;
pub mod rig;
pub(super) mod speech;
#[cfg(test)]
mod tests;

use std::{
    collections::{BTreeMap, BTreeSet, HashMap},
    sync::Arc,
};

use anyhow::Result;
use glam::Affine3A;
use uuid::Uuid;

pub use self::anchors::Anchors;
use self::{
    grabs::Grabs,
    rig::{Rig, is_running},
};
use super::World;
use crate::{
    base::{clock::Micros, load::LoadHandle, pose::Pose},
    entity::{Aspects, Entity, Kind, SELF_ID, people::PseudoJoints, prop},
    model::ModelSource,
};

/// A model is loaded for its joints only while an entity hangs on one of them, or its person holds one.
#[derive(Default)]
pub struct Joints {
    /// Seconds that animations have been running.
    time: f64,
    playheads: HashMap<Uuid, Playhead>,
    /// Parents that an entity has named a joint of.
    wanted: BTreeSet<Uuid>,
    rigs: HashMap<Uuid, Rig>,
    /// Rigs that are to be made: since when, and the load that each waits for.
    unmade: BTreeMap<Uuid, (Option<Micros>, Option<LoadHandle>)>,
    /// Rigs whose joints may have moved.
    unposed: BTreeSet<Uuid>,
    anchors: HashMap<Uuid, Arc<Anchors>>,
    /// Relative to the visitor's stand-in, which has no rig.
    visitor: PseudoJoints,
    grabs: Grabs,
}

/// How far an animation has run since its `currentFrame` was last set.
struct Playhead {
    current_frame: f32,
    /// The animation had run `frames_run` frames at this time.
    since: f64,
    frames_run: f64,
    frames_per_second: f64,
}

impl Playhead {
    fn frames_run_at(&self, time: f64) -> f64 {
        self.frames_run + (time - self.since) * self.frames_per_second
    }
}

impl Joints {
    pub(super) fn note(&mut self, entity: &Entity, aspects: Aspects) {
        if aspects.contains(Aspects::JOINTS) {
            self.update_playhead(entity);
            if self.rigs.contains_key(&entity.id) {
                self.unposed.insert(entity.id);
            }
        }
        if aspects.contains(Aspects::GEOMETRY) && self.wanted.contains(&entity.id) {
            self.unmade.insert(entity.id, (None, None));
        }
        if aspects.contains(Aspects::POSE)
            && let (Some(parent), Some(_)) = (entity.parent(), entity.parent_joint())
        {
            self.want(parent);
        }
    }

    fn want(&mut self, id: Uuid) {
        if self.wanted.insert(id) {
            self.unmade.insert(id, (None, None));
        }
    }

    pub(super) fn place_visitor(&mut self, joints: PseudoJoints) {
        self.visitor = joints;
        self.unposed.extend(self.wanted.get(&SELF_ID));
    }

    fn update_playhead(&mut self, entity: &Entity) {
        let before = self.playheads.remove(&entity.id);
        if !is_running(entity) {
            return;
        }
        let current_frame = entity.number(prop::ANIMATION_CURRENT_FRAME);
        let rate = f64::from(entity.number(prop::ANIMATION_FPS));
        let is_held = entity.flag(prop::ANIMATION_HOLD) || !rate.is_finite();
        let frames_run = match before {
            Some(before) if before.current_frame.to_bits() == current_frame.to_bits() => {
                before.frames_run_at(self.time)
            }
            _ => 0.0,
        };
        let playhead = Playhead {
            current_frame,
            since: self.time,
            frames_run,
            frames_per_second: if is_held { 0.0 } else { rate },
        };
        self.playheads.insert(entity.id, playhead);
    }

    pub(super) fn forget(&mut self, id: Uuid) {
        self.playheads.remove(&id);
        self.rigs.remove(&id);
        self.anchors.remove(&id);
        if self.wanted.contains(&id) {
            self.unmade.insert(id, (None, None));
        }
    }

    pub(super) fn anchor(&self, id: Uuid, joint: usize) -> Option<Pose> {
        self.anchors.get(&id)?.get(joint)
    }

    pub(super) fn anchors(&self, id: Uuid) -> Option<&Arc<Anchors>> {
        self.anchors.get(&id)
    }

    pub(super) fn waiting_since(&self) -> Option<Micros> {
        self.unmade.values().filter_map(|(since, _)| *since).min()
    }
}

impl World {
    /// For a copy of the world, which poses joints only when it is asked for one.
    pub fn set_animation_time(&mut self, time: f64) {
        self.joints.time = time;
    }

    /// One frame of the joints. `time` is the seconds that animations have been running.
    pub fn advance_joints(&mut self, time: f64, models: &dyn ModelSource) {
        self.joints.time = time;
        let due = self.joints.unmade.extract_if(.., |_, (_, load)| {
            load.as_ref().is_none_or(LoadHandle::is_done)
        });
        for (id, (since, _)) in Vec::from_iter(due) {
            match self.make_rig(id, models) {
                Err(load) => {
                    self.joints
                        .unmade
                        .insert(id, (since.or(Some(self.server_time)), Some(load)));
                    // Controllers need no model.
                    if self.people.contains_key(&id) {
                        self.joints.unposed.insert(id);
                    }
                }
                Ok(rig) => {
                    self.joints.rigs.remove(&id);
                    self.joints.rigs.extend(rig.map(|rig| (id, rig)));
                    self.joints.unposed.insert(id);
                }
            }
        }
        for id in std::mem::take(&mut self.joints.unposed) {
            let anchors = self.anchors_now(id).map(Arc::new);
            if anchors.is_some()
                && (self.joints.playheads.contains_key(&id) || self.people.contains_key(&id))
            {
                self.joints.unposed.insert(id);
            }
            self.set_anchors(id, anchors);
        }
        self.follow_grabs();
    }

    fn anchors_now(&self, id: Uuid) -> Option<Anchors> {
        self.joints.wanted.get(&id)?;
        let rig = self.joints.rigs.get(&id);
        let mut anchors = Anchors {
            joints: rig.map_or_else(Vec::new, |rig| rig.anchors(&self.joint_transforms(id, rig))),
            pseudo_joints: PseudoJoints::new(),
        };
        if self.people.contains_key(&id) {
            anchors.pseudo_joints = self.tracked_joints(id);
            if let Some(rig) = rig {
                anchors.fall_back_on(rig.skeleton());
            }
        } else if id == SELF_ID && rig.is_none() {
            anchors = Anchors::of_visitor(self.joints.visitor.clone());
        } else {
            rig?;
        }
        Some(anchors)
    }

    /// Drops a parent's rig, and with it the model, once no entity hangs on its joints.
    pub(super) fn release_unused_joints(&mut self, id: Uuid) {
        if self.children_on_joints(id).next().is_none()
            && self.joints.grabs.ids_of(id).next().is_none()
        {
            self.joints.wanted.remove(&id);
            self.joints.unmade.remove(&id);
            self.joints.rigs.remove(&id);
            self.joints.anchors.remove(&id);
        }
    }

    /// The error is for a model or an animation that is still loading.
    fn make_rig(&self, id: Uuid, models: &dyn ModelSource) -> Result<Option<Rig>, LoadHandle> {
        let Some(entity) = self.get(id).filter(|entity| entity.kind == Kind::Model) else {
            return Ok(None);
        };
        let model = match entity.text(prop::MODEL_URL).trim() {
            "" => None,
            url => models.model_at(url).finished()?,
        };
        if let Some(person) = self.people.get(&id) {
            return Ok(Some(Rig::of_avatar(
                entity,
                model.as_deref(),
                &person.skeleton,
            )));
        }
        let clip = match entity.text(prop::ANIMATION_URL).trim() {
            "" => None,
            url => models.clip_at(url).finished()?,
        };
        Ok(model.map(|model| Rig::of_model(entity, &model, clip)))
    }

    /// From each of an entity's joints to its model, on this frame. What is drawn and what hangs on it both follow this.
    pub fn joint_transforms(&self, id: Uuid, rig: &Rig) -> Vec<Affine3A> {
        let frames_run = self
            .joints
            .playheads
            .get(&id)
            .map_or(0.0, |playhead| playhead.frames_run_at(self.joints.time));
        self.get(id).map_or_else(Vec::new, |entity| {
            rig.joints(entity, frames_run, &self.posture(id))
        })
    }

    pub(super) fn set_anchors(&mut self, id: Uuid, anchors: Option<Arc<Anchors>>) {
        if self.joints.anchors.get(&id) == anchors.as_ref() {
            return;
        }
        // Being put on a joint for the first time is part of arriving, and no movement.
        let aspects = match self.joints.anchors.remove(&id) {
            Some(_) => Aspects::POSE,
            None => Aspects::POSE | Aspects::EXISTENCE,
        };
        self.joints
            .anchors
            .extend(anchors.map(|anchors| (id, anchors)));
        for child in Vec::from_iter(self.children_on_joints(id)) {
            self.note_with_descendants(child, aspects);
        }
    }

    fn children_on_joints(&self, id: Uuid) -> impl Iterator<Item = Uuid> {
        self.children(id).filter(|child| {
            self.entities
                .get(child)
                .is_some_and(|child| child.entity.parent_joint().is_some())
        })
    }
}
