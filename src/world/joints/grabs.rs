//! What other people hold. A grab causes few edits, so each viewer moves the thing itself.

use std::collections::BTreeMap;

use uuid::Uuid;

use crate::{
    base::{
        clock::{Micros, SECOND},
        pose::{Pose, is_in_range},
    },
    entity::{
        Aspects, Host,
        people::{Grab, MAX_GRABS, PseudoJoint},
        prop,
    },
    world::World,
};

/// The end of a grab can overtake the edit that says where the thing was left.
const WAIT_FOR_SERVER: Micros = SECOND / 2;

#[derive(Default)]
pub(super) struct Grabs {
    /// By the person and the grab's own ID.
    active: BTreeMap<(Uuid, Uuid), Grab>,
    /// What grabs have moved: when last, and to what pose relative to its parent.
    moved: BTreeMap<Uuid, (Micros, Pose)>,
}

impl Grabs {
    pub(super) fn ids_of(&self, person: Uuid) -> impl Iterator<Item = Uuid> {
        self.active
            .range((person, Uuid::nil())..=(person, Uuid::max()))
            .map(|((_, id), _)| *id)
    }
}

impl World {
    pub(in crate::world) fn set_grab(&mut self, person: Uuid, id: Uuid, grab: Option<Grab>) {
        let grabs = &mut self.joints.grabs;
        grabs.active.remove(&(person, id));
        match grab.filter(|_| grabs.ids_of(person).count() < MAX_GRABS) {
            Some(grab) => {
                grabs.active.insert((person, id), grab);
                self.joints.want(person);
            }
            None => self.release_unused_joints(person),
        }
    }

    pub(in crate::world) fn end_grabs(&mut self, person: Uuid) {
        for id in Vec::from_iter(self.joints.grabs.ids_of(person)) {
            self.set_grab(person, id, None);
        }
    }

    /// Nothing if the grab may not move its target, or cannot place it yet.
    fn grabbed_pose(&self, person: Uuid, grab: &Grab) -> Option<Pose> {
        let target = self.get(grab.target)?;
        let may_move = [Host::Domain, Host::Wearer(person)].contains(&target.host)
            && !target.flag(prop::LOCKED)
            && (target.flag(prop::GRAB_GRABBABLE) || target.legacy_grabbable() == Some(true))
            && !self.is_carried(target.id);
        let joint = match PseudoJoint::numbered(grab.joint) {
            // A thing that is held from afar must not jump to the hand before its joint has come.
            Some(far @ (PseudoJoint::LeftFarGrab | PseudoJoint::RightFarGrab)) => {
                self.tracked_joints(person).remove(&far)
            }
            _ => self.joints.anchor(person, grab.joint),
        };
        let pose = self.pose(person).ok()? * joint? * grab.offset;
        (may_move && is_in_range(pose.position)).then(|| self.parent_pose(target).inverse() * pose)
    }

    pub(super) fn follow_grabs(&mut self) {
        let mut held = BTreeMap::<Uuid, (f64, Pose)>::new();
        for ((person, _), grab) in &self.joints.grabs.active {
            // As in Overte, a thing in several hands is at their mean.
            if let Some(pose) = self.grabbed_pose(*person, grab) {
                let (count, mean) = held.entry(grab.target).or_insert((0.0, pose));
                *count += 1.0;
                mean.position = mean.position.lerp(pose.position, 1.0 / *count);
                mean.rotation = mean.rotation.lerp(pose.rotation, 1.0 / *count);
            }
        }
        let now = self.server_time;
        for (id, (_, pose)) in held {
            self.motion.forget(id);
            self.joints.grabs.moved.insert(id, (now, pose));
            self.show_at(id, Some(pose));
        }
        let overdue = self
            .joints
            .grabs
            .moved
            .extract_if(.., |_, (when, _)| now.abs_diff(*when) >= WAIT_FOR_SERVER);
        for (id, (_, pose)) in Vec::from_iter(overdue) {
            if let Some(entry) = self.entities.get(&id)
                && entry.moved_to == Some(pose)
                && !self.is_carried(id)
            {
                self.reconcile(&entry.entity.clone());
                self.show_at(id, None);
            }
        }
    }

    /// `None` is where the server has it.
    fn show_at(&mut self, id: Uuid, pose: Option<Pose>) {
        if let Some(entry) = self.entities.get_mut(&id)
            && std::mem::replace(&mut entry.moved_to, pose) != pose
        {
            self.note_with_descendants(id, Aspects::POSE);
        }
    }
}
