//! The sound that an entity's `collisionSoundURL` makes when it strikes another.

use crate::{
    assets::sound::Playing,
    entity::{Entity, prop},
    physics::Contact,
};

/// Overte's figures: the joules of a blow at full volume, the least volume that is played, and the
/// size in metres of an entity whose sound keeps its pitch.
const LOUDEST_ENERGY: f32 = 150.0;
const LEAST_VOLUME: f32 = 0.005;
const PLAIN_SIZE: f32 = 0.2;

/// Louder for a harder blow, and deeper for a larger entity. Nothing for a mere touch.
pub fn playing(entity: &Entity, contact: &Contact) -> Option<Playing> {
    let size = entity.dimensions();
    let mass = entity.number(prop::DENSITY) * size.element_product();
    let energy = mass * contact.velocity_change.length_squared() / 2.0;
    let volume = energy / LOUDEST_ENERGY;
    (contact.has_begun && volume >= LEAST_VOLUME).then(|| Playing {
        position: Some(contact.point),
        volume: volume.min(1.0),
        pitch: 1.0 / (1.0 + size.max_element() / PLAIN_SIZE).log2(),
        loops: false,
        start: 0.0,
    })
}

#[cfg(test)]
mod tests {
    use glam::{DVec3, Vec3};
    use serde_json::json;

    use super::*;
    use crate::testing::{entity, id};

    #[test]
    fn a_harder_blow_is_louder_a_larger_entity_deeper_and_a_touch_silent() {
        let strike = |side: f32, speed: f32| {
            let contact = Contact {
                entities: [id(1), id(2)],
                has_begun: true,
                point: DVec3::ZERO,
                penetration: Vec3::ZERO,
                velocity_change: Vec3::Y * speed,
            };
            let cube = entity(1, json!({"type": "Box", "dimensions": [side, side, side]}));
            playing(&cube, &contact)
                .map(|how| [how.volume, how.pitch].map(|share| (share * 100.0).round()))
        };
        assert_eq!(strike(0.2, 3.0), Some([24.0, 100.0]));
        assert_eq!(strike(0.6, 3.0), Some([100.0, 50.0]));
        assert_eq!(strike(0.2, 0.1), None);
    }
}
