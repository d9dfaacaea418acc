//! An animation that a script has given the visitor's body.

use glam::{Quat, Vec3};

use crate::{
    base::clock::{Micros, seconds},
    model::skeleton::{PlayedClip, Skeleton, plain_name},
};

pub struct BodyAnimation {
    played: PlayedClip,
    began: Micros,
    /// For each joint of the body.
    tracks: Vec<Option<usize>>,
}

impl BodyAnimation {
    pub fn new(played: PlayedClip, skeleton: &Skeleton, now: Micros) -> Self {
        let tracks = skeleton
            .joints
            .iter()
            .map(|joint| track_named(&played, plain_name(&joint.name)));
        Self {
            tracks: tracks.collect(),
            played,
            began: now,
        }
    }

    /// Each joint's rotation in the model's frame. As in Overte, the body is taken to have the animation's axes.
    pub fn rotations(&self, skeleton: &Skeleton, hips: usize, now: Micros) -> Vec<Quat> {
        let mut rotations = Vec::with_capacity(self.tracks.len());
        for (index, (joint, track)) in skeleton.joints.iter().zip(&self.tracks).enumerate() {
            let played = track.map(|track| self.played.pose(track, self.time(now)).rotation);
            rotations.push(match played {
                Some(rotation) if index == hips => rotation,
                _ => {
                    skeleton.rotation_above(joint, &rotations)
                        * played.unwrap_or(joint.rest.rotation)
                }
            });
        }
        rotations
    }

    /// Where the hips are above the floor, in lengths of the animation's leg.
    pub fn hips(&self, now: Micros) -> Option<Vec3> {
        let offset = |name| {
            Some(
                self.played
                    .pose(track_named(&self.played, name)?, self.time(now))
                    .translation,
            )
        };
        let leg = offset("LeftLeg")?.length() + offset("LeftFoot")?.length();
        Some(offset("Hips")? / leg).filter(|place| place.is_finite())
    }

    fn time(&self, now: Micros) -> f32 {
        seconds(now.saturating_sub(self.began)) as f32
    }
}

fn track_named(played: &PlayedClip, name: &str) -> Option<usize> {
    played
        .clip
        .tracks
        .iter()
        .position(|(own, _)| plain_name(own) == name)
}
