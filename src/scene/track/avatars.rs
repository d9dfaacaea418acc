//! How many of each person's joints are worth moving, and how often, at their distance.

use std::collections::BTreeMap;

use glam::DVec3;
use uuid::Uuid;

use crate::{
    base::clock::{Micros, SECOND},
    world::World,
};

const UPDATE_INTERVAL: Micros = SECOND / 2;
/// Enough for fingers, and enough for limbs.
const ALL_BONES: usize = 72;
const MAIN_BONES: usize = 22;
/// Within this many metres the two nearest have their fingers moved.
const CLOSE: f64 = 3.0;
/// Within each distance, the frames from one update of the joints to the next. Beyond the last they are still.
const RATES: [(f64, u64); 3] = [(6.0, 1), (14.0, 3), (30.0, 9)];
/// The mouths of this many move, among those whose joints move on every frame.
const MOUTHS: usize = 6;
/// People who have a level count as this much nearer, since each change costs a file and a load.
const HYSTERESIS: f64 = 0.75;

pub struct AvatarLod {
    has_room_for_fingers: bool,
    levels: BTreeMap<Uuid, AvatarLevel>,
    next_update: Micros,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct AvatarLevel {
    pub bones: usize,
    pub frames_between: u64,
    pub moves_mouth: bool,
}

impl AvatarLod {
    /// `max_bones` is for all avatars together.
    pub fn new(max_bones: usize) -> Self {
        Self {
            has_room_for_fingers: max_bones >= 2 * ALL_BONES,
            levels: BTreeMap::new(),
            next_update: 0,
        }
    }

    pub fn level(&self, id: Uuid) -> Option<AvatarLevel> {
        self.levels.get(&id).copied()
    }

    /// Gives the people whose number of bones has changed.
    pub fn update(&mut self, world: &World, eye: DVec3, now: Micros) -> Vec<Uuid> {
        if now < self.next_update {
            return Vec::new();
        }
        self.next_update = now + UPDATE_INTERVAL;
        let before = std::mem::take(&mut self.levels);
        let mut people = Vec::from_iter(world.people().filter_map(|(id, _)| {
            let distance = world.pose(id).ok()?.position.distance(eye);
            Some((distance * before.get(&id).map_or(1.0, |_| HYSTERESIS), id))
        }));
        people.sort_by(|a, b| a.0.total_cmp(&b.0));

        let mut changed = Vec::new();
        for (rank, (distance, id)) in people.into_iter().enumerate() {
            let bones_before = before.get(&id).map(|level| level.bones);
            let factor = if bones_before == Some(ALL_BONES) {
                HYSTERESIS
            } else {
                1.0
            };
            let has_fingers = self.has_room_for_fingers && rank < 2 && distance * factor < CLOSE;
            let bones = if has_fingers { ALL_BONES } else { MAIN_BONES };
            let rate = RATES.into_iter().find(|(within, _)| distance < *within);
            if let Some((_, frames_between)) = rate {
                self.levels.insert(
                    id,
                    AvatarLevel {
                        bones,
                        frames_between,
                        moves_mouth: rank < MOUTHS && frames_between == 1,
                    },
                );
            }
            if rate.map(|_| bones) != bones_before {
                changed.push(id);
            }
        }
        changed
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{
        entity::people::{AvatarPose, AvatarUpdate},
        testing::id,
    };

    #[test]
    fn only_the_nearest_few_move_their_mouths() {
        let moving = |spacing: f64| {
            let mut world = World::default();
            for number in 10..20_u8 {
                let pose = AvatarPose {
                    pose: crate::base::pose::Pose::at(DVec3::X * spacing * f64::from(number - 9)),
                    scale: 1.0,
                    ..AvatarPose::default()
                };
                world.update_person(id(number.into()), AvatarUpdate::Moved(pose));
            }
            let mut lod = AvatarLod::new(512);
            lod.update(&world, DVec3::ZERO, 0);
            Vec::from_iter((10..20).filter(|number| lod.level(id(*number)).unwrap().moves_mouth))
        };
        assert_eq!(
            (moving(0.3), moving(2.5)),
            (Vec::from_iter(10..16), vec![10, 11])
        );
    }

    #[test]
    fn a_person_loses_fingers_then_frames_then_all_joints_with_distance_but_not_at_once() {
        let mut world = World::default();
        let mut lod = AvatarLod::new(512);
        world.update_person(
            id(1),
            AvatarUpdate::Moved(AvatarPose {
                scale: 1.0,
                ..AvatarPose::default()
            }),
        );
        let mut now = 0;
        let levels = [2.0, 4.0, 7.0, 12.0, 35.0, 45.0, 35.0].map(|distance| {
            now += UPDATE_INTERVAL;
            let is_changed = lod.update(&world, DVec3::X * distance, now) == [id(1)];
            (
                lod.level(id(1))
                    .map(|level| (level.bones, level.frames_between)),
                is_changed,
            )
        });
        let expected = [
            (Some((72, 1)), true),
            (Some((72, 1)), false),
            (Some((22, 1)), true),
            (Some((22, 3)), false),
            (Some((22, 9)), false),
            (None, true),
            (None, false),
        ];
        assert_eq!(levels, expected);
    }
}
