//! Tints and moves the parts of models, within a budget of calls for each frame.

use std::collections::BTreeMap;

use glam::{Affine3A, Quat, Vec3, Vec4};

use crate::{
    model::update::{HIDDEN_SCALE, NodeKey, PartPose},
    stardust::PartNode,
};

const CALLS_PER_FRAME: usize = 512;
/// A compositor makes a material for each colour that it is given, so there must be few.
const TINT_LEVELS: f32 = 31.0;

/// A part, and what it was last told.
pub struct PartState {
    part: Box<dyn PartNode>,
    placement: Option<Affine3A>,
    tint: Vec4,
}

#[derive(Default)]
pub struct PartUpdater {
    pub wanted: BTreeMap<NodeKey, Vec<PartPose>>,
    /// Where in the list of parts the last frame's budget ran out.
    turn: usize,
}

/// A compositor may abort on a transform that it cannot take apart.
pub fn sound_or_hidden(placement: Affine3A) -> Affine3A {
    let volume = placement.matrix3.determinant();
    let (scale, rotation, _) =
        match placement.is_finite() && volume.is_finite() && volume > HIDDEN_SCALE.powi(3) {
            true => placement.to_scale_rotation_translation(),
            false => (Vec3::NAN, Quat::NAN, Vec3::NAN),
        };
    match scale.is_finite() && scale.min_element() > 0.0 && rotation.is_finite() {
        true => placement,
        false => Affine3A::from_scale(Vec3::splat(HIDDEN_SCALE)),
    }
}

impl PartState {
    pub fn new(part: Box<dyn PartNode>) -> Self {
        Self {
            part,
            placement: None,
            tint: Vec4::ONE,
        }
    }

    /// Gives the number of calls made. What the compositor is too busy for is tried again later.
    fn follow(&mut self, pose: &PartPose) -> usize {
        let placement = pose.placement.map(sound_or_hidden);
        // In even steps to the eye.
        let tint = pose.tint.map(|channel| {
            if channel > 0.0 {
                ((channel.min(1.0).sqrt() * TINT_LEVELS).round() / TINT_LEVELS).powi(2)
            } else {
                0.0
            }
        });
        let tinted = tint != self.tint && self.part.tint(tint).is_ok();
        let moved = placement != self.placement
            && placement.is_some_and(|placement| self.part.place(placement).is_ok());
        self.tint = if tinted { tint } else { self.tint };
        self.placement = if moved { placement } else { self.placement };
        usize::from(tinted) + usize::from(moved)
    }
}

impl PartUpdater {
    /// Gives the number of calls made.
    pub fn advance<'a>(
        &mut self,
        models: impl Iterator<Item = (&'a NodeKey, &'a mut Vec<PartState>)>,
    ) -> usize {
        let mut queue = Vec::new();
        for (poses, parts) in models.filter_map(|(key, parts)| Some((self.wanted.get(key)?, parts)))
        {
            queue.extend(
                parts
                    .iter_mut()
                    .zip(poses.iter().chain(poses.last().into_iter().cycle())),
            );
        }
        let mut calls = 0;
        let count = queue.len();
        for _ in 0..count {
            self.turn = (self.turn + 1) % count;
            let (part, pose) = &mut queue[self.turn];
            calls += part.follow(pose);
            if calls + 2 > CALLS_PER_FRAME {
                return calls;
            }
        }
        // A compositor that takes only a few tints a frame must not always get the same ones.
        self.turn += 7;
        calls
    }
}
