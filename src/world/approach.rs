//! Tells a visitor who walks into an entity from an entity that comes to the visitor.

use glam::{DVec3, Vec3};
use uuid::Uuid;

use super::World;

/// More than a head sways.
const LEAST_GAP: f32 = 0.3;

#[derive(Default)]
pub struct Approach {
    /// Where the visitor last stood clear of the entity, if no script has moved them since.
    from: Option<DVec3>,
}

impl Approach {
    /// True if the visitor has come by their own steps from well outside its box, as that is now.
    pub fn follow(&mut self, world: &World, id: Uuid, place: DVec3, was_carried: bool) -> bool {
        let is_clear = |point: &DVec3| {
            world
                .get(id)
                .zip(world.pose(id).ok())
                .is_some_and(|(entity, pose)| {
                    let size = entity.dimensions();
                    let offset =
                        pose.inverse().transform(*point).as_vec3() - entity.centre_offset() * size;
                    (offset.abs() - size / 2.0).max(Vec3::ZERO).length() >= LEAST_GAP
                })
        };
        let before = self.from.filter(|from| !was_carried && is_clear(from));
        self.from = Some(place).filter(is_clear).or(before);
        before.is_some()
    }
}
