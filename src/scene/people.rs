//! Whose joints the compositor moves, and how often. The nearest people get the most.

use std::collections::BTreeMap;

use uuid::Uuid;

use super::{Scene, moving::move_joints, slots::Instance};
use crate::{
    base::clock::{Micros, SECOND},
    world::World,
};

const CASTING_INTERVAL: Micros = SECOND / 2;
/// Enough for fingers, and enough for limbs.
const ALL_BONES: usize = 72;
const MAIN_BONES: usize = 22;
/// Within this many metres the two nearest have their fingers moved.
const CLOSE: f64 = 3.0;
/// Within each distance, the frames from one update of the joints to the next. Beyond the last they are still.
const RATES: [(f64, u64); 3] = [(6.0, 1), (14.0, 3), (30.0, 9)];
/// Those who are cast count as this much nearer, since each change costs a file and a load.
const LOYALTY: f64 = 0.75;

#[derive(Default)]
pub struct Cast {
    parts: BTreeMap<Uuid, Part>,
    next_casting: Micros,
    frame: u64,
}

#[derive(Clone, Copy)]
struct Part {
    most_bones: usize,
    frames_between: u64,
}

impl Cast {
    pub fn most_bones(&self, id: Uuid) -> Option<usize> {
        self.parts.get(&id).map(|part| part.most_bones)
    }
}

impl Scene {
    pub(super) fn pose_people(&mut self, world: &mut World) {
        if self.moment.now >= self.cast.next_casting && self.settings.write_files {
            self.cast.next_casting = self.moment.now + CASTING_INTERVAL;
            self.recast(world);
        }
        self.cast.frame += 1;
        for (turn, (id, part)) in (self.cast.frame..).zip(&self.cast.parts) {
            let rig = self
                .slots
                .get(id)
                .and_then(Instance::rig)
                .filter(|_| turn % part.frames_between == 0);
            if let Some((rig, retarget)) = rig.and_then(|rig| Some((rig, rig.retarget.as_ref()?))) {
                let joints = retarget.joints(&world.posture(*id));
                self.updates.extend(move_joints(world, *id, rig, &joints));
            }
        }
    }

    fn recast(&mut self, world: &mut World) {
        let before = std::mem::take(&mut self.cast.parts);
        let mut people = Vec::from_iter(world.people().filter_map(|(id, _)| {
            let distance = world.pose(id).ok()?.position.distance(self.moment.visitor);
            Some((distance * before.get(&id).map_or(1.0, |_| LOYALTY), id))
        }));
        people.sort_by(|a, b| a.0.total_cmp(&b.0));
        let mut bones_left = self.settings.moving_nodes;
        for (rank, (distance, id)) in people.into_iter().enumerate() {
            let was_close = before
                .get(&id)
                .is_some_and(|part| part.most_bones == ALL_BONES);
            let is_close = rank < 2 && distance * if was_close { LOYALTY } else { 1.0 } < CLOSE;
            let most_bones = if is_close && bones_left >= 2 * ALL_BONES {
                ALL_BONES
            } else {
                MAIN_BONES
            };
            let rate = RATES.into_iter().find(|(within, _)| distance < *within);
            if let Some(((_, frames_between), left)) = rate.zip(bones_left.checked_sub(most_bones))
            {
                bones_left = left;
                self.cast.parts.insert(
                    id,
                    Part {
                        most_bones,
                        frames_between,
                    },
                );
            }
        }
        for id in Vec::from_iter(before.keys().chain(self.cast.parts.keys()).copied()) {
            if self.cast.most_bones(id).is_none() {
                world.freeze(id);
            }
            if before.get(&id).map(|part| part.most_bones) != self.cast.most_bones(id) {
                self.refresh(world, id);
            }
        }
    }
}
