//! Motion: a jitter buffer for streams of poses, and Overte's own stepping where no packets come.

mod buffer;
pub mod link;

pub mod physics;
#[cfg(test)]
mod tests;
pub mod track;

use std::collections::{BTreeMap, BTreeSet};

use uuid::Uuid;

use self::{physics::Body, track::Track};
use super::World;
use crate::{
    base::{
        clock::{Micros, seconds},
        pose::{Pose, is_in_range},
    },
    entity::{Aspects, Entity, Movement},
};

#[derive(Clone, Copy, Default, PartialEq)]
pub enum Playback {
    /// Entities stand as they were sent, so that a picture does not depend on how long loading took.
    #[default]
    Paused,
    /// Each update is shown the moment it comes.
    Raw,
    Buffered,
}

#[derive(Default)]
pub struct Motion {
    pub playback: Playback,
    pub round_trip: Micros,
    /// Each with the parent and joint that it is relative to.
    tracks: BTreeMap<Uuid, (Anchor, Track)>,
    /// Entities that our physics or our hands move.
    carried: BTreeSet<Uuid>,
    now: Micros,
}

impl Motion {
    pub(super) fn forget(&mut self, id: Uuid) {
        self.tracks.remove(&id);
        self.carried.remove(&id);
    }
}

type Anchor = Option<(Uuid, Option<usize>)>;

fn anchor(entity: &Entity) -> Anchor {
    entity
        .parent()
        .map(|parent| (parent, entity.parent_joint()))
}

impl World {
    /// Takes one sample of a stream. The change that it belongs to follows it.
    pub fn follow(&mut self, movement: &Movement) {
        let Movement {
            state,
            stamp,
            is_latest,
        } = movement;

        let body = Body::of(state);
        let server_now = seconds(self.server_time);
        let stamp = stamp.map(seconds);
        let entry = self.entities.get(&state.id);
        let buffered = entry.filter(|entry| {
            self.motion.playback == Playback::Buffered
                && anchor(&entry.entity) == anchor(state)
                && is_in_range(entry.local_pose().position)
        });
        if let Some(entry) = buffered {
            let (_, track) = self.motion.tracks.entry(state.id).or_insert_with(|| {
                let resting = Body {
                    pose: entry.local_pose(),
                    ..Body::default()
                };
                (anchor(state), Track::new(resting, server_now, server_now))
            });
            track.receive(body, stamp, *is_latest, seconds(self.motion.now));
        } else if *is_latest && is_in_range(body.pose.position) {
            let track = Track::new(body, stamp.unwrap_or(server_now), server_now);
            self.motion.tracks.insert(state.id, (anchor(state), track));
        }
    }

    /// Makes an entity's track agree with its latest values. True if the track accounts for them already.
    pub(super) fn reconcile(&mut self, entity: &Entity) -> bool {
        let body = Body::of(entity);
        let agrees = |(own, track): &(Anchor, Track)| {
            *own == anchor(entity) && (track.newest() == body || !is_in_range(body.pose.position))
        };
        if self.motion.tracks.get(&entity.id).is_some_and(agrees) {
            return true;
        }
        self.motion.tracks.remove(&entity.id);
        if body.is_moving() && is_in_range(body.pose.position) && !self.is_carried(entity.id) {
            let now = seconds(self.server_time);
            self.motion
                .tracks
                .insert(entity.id, (anchor(entity), Track::new(body, now, now)));
        }
        false
    }

    /// Whether motion will show an edited entity rightly from where it is, so that it need not be put anywhere.
    pub(super) fn is_played(&mut self, entity: &Entity, shown: Pose, keeps_course: bool) -> bool {
        if keeps_course && !self.motion.tracks.contains_key(&entity.id) {
            // Either its own rates have brought it here, or a sample was lost.
            let body = Body::of(entity);
            return body.is_moving() || body.pose == shown || !is_in_range(body.pose.position);
        }
        self.reconcile(entity) && (keeps_course || self.motion.playback != Playback::Paused)
    }

    /// The stamp of an entity's newest sample and the time that is being played, in seconds.
    pub(super) fn playhead(&self, id: Uuid) -> Option<(f64, f64)> {
        if self.motion.playback != Playback::Buffered {
            return None;
        }
        let (_, track) = self.motion.tracks.get(&id)?;
        Some((track.newest_stamp(), track.clock.time))
    }

    /// While an entity is carried, it goes only where our own edits put it.
    pub(super) fn set_carried(&mut self, id: Uuid, is_carried: bool) {
        self.motion.forget(id);
        if is_carried {
            self.motion.carried.insert(id);
        }
    }

    pub fn is_carried(&self, id: Uuid) -> bool {
        self.motion.carried.contains(&id)
    }

    /// One frame's motion. `now` is on our own clock, which does not jump when the skew is corrected.
    pub fn advance_motion(&mut self, now: Micros) {
        let elapsed = seconds(now.saturating_sub(std::mem::replace(&mut self.motion.now, now)));
        if self.motion.playback == Playback::Paused {
            return;
        }
        let mut tracks = std::mem::take(&mut self.motion.tracks);
        tracks.retain(|id, (anchor, track)| {
            if anchor.is_some()
                && track.newest().acceleration != glam::DVec3::ZERO
                && let Some((entry, pose)) = self.entities.get(id).zip(self.pose(*id).ok())
            {
                track.parent_rotation = pose.rotation * entry.local_pose().rotation.inverse();
            }
            track.advance(elapsed, seconds(self.motion.round_trip));
            let pose = track.pose();
            if let Some(entry) = self.entities.get_mut(id)
                && entry.local_pose() != pose
            {
                entry.moved_to = Some(pose);
                self.note_with_descendants(*id, Aspects::POSE);
            }
            !track.is_over(seconds(now))
        });
        self.motion.tracks = tracks;
    }

    /// Whether an entity, or anything that carries it, has a speed of its own.
    pub fn is_moving(&self, id: Uuid) -> bool {
        let parent = |id: &Uuid| self.get(*id)?.parent();
        !self.motion.tracks.is_empty()
            && std::iter::successors(Some(id), parent)
                .take(super::MAX_PARENT_CHAIN + 1)
                .any(|id| {
                    self.motion
                        .tracks
                        .get(&id)
                        .is_some_and(|(_, track)| track.is_flying())
                })
    }
}
