//! Which parts of the client a change to a property matters to.

use super::{Entity, Kind, MOTION, Prop, prop, schema};

bitflags::bitflags! {
    /// What is different about an entity. One that has just come or gone has them all.
    #[derive(Clone, Copy, Debug, Default, PartialEq)]
    pub struct Aspects: u16 {
        /// The entity has come or gone, or has been given its place in the world.
        const EXISTENCE = 1;
        const POSE = 1 << 1;
        const GEOMETRY = 1 << 2;
        const MATERIAL = 1 << 3;
        const JOINTS = 1 << 4;
        const LIGHT = 1 << 5;
        const ZONE = 1 << 6;
        const COLLIDER = 1 << 7;
        const SCRIPT = 1 << 8;
        const SOUND = 1 << 9;
        /// A value that is only read when it is asked for, such as a name.
        const DATA = 1 << 10;
    }
}

impl Aspects {
    pub const APPEARANCE: Self = Self::GEOMETRY.union(Self::MATERIAL);

    pub fn of(kind: Kind, prop: Prop) -> Self {
        let is_common = schema::property(Kind::Empty, prop).is_some();
        let (of_its_box, of_its_type) = match kind {
            Kind::Light => (Self::LIGHT, Self::LIGHT),
            Kind::Zone => (Self::ZONE, Self::ZONE),
            Kind::Sound => (Self::DATA, Self::SOUND),
            Kind::Script | Kind::Empty => (Self::DATA, Self::SCRIPT),
            Kind::Material => (Self::APPEARANCE, Self::MATERIAL),
            _ => (
                Self::GEOMETRY | Self::COLLIDER,
                Self::of_drawn_type(kind, prop),
            ),
        };
        if !is_common {
            return of_its_type;
        }
        match prop {
            // A Material entity projects its texture from where it is.
            prop::POSITION | prop::ROTATION | prop::PARENT_ID if kind == Kind::Material => {
                Self::POSE | Self::MATERIAL
            }
            prop::PARENT_ID => Self::POSE | Self::COLLIDER,
            _ if MOTION.contains(&prop) => Self::POSE,
            prop::DIMENSIONS | prop::REGISTRATION_POINT => of_its_box | Self::GEOMETRY,
            prop::VISIBLE => of_its_box,
            prop::RENDER_WITH_ZONES => of_its_box - Self::COLLIDER,
            prop::BILLBOARD_MODE => Self::GEOMETRY | Self::COLLIDER,
            prop::PRIMITIVE_MODE => Self::GEOMETRY,
            prop::CAN_CAST_SHADOW | prop::MIRROR_MODE | prop::RENDER_LAYER => Self::MATERIAL,
            prop::CLONEABLE
            | prop::COLLISIONLESS
            | prop::COLLISION_MASK
            | prop::DENSITY
            | prop::DYNAMIC
            | prop::FRICTION
            | prop::GRAB_EQUIPPABLE
            | prop::GRAB_GRABBABLE
            | prop::GRAVITY
            | prop::IGNORE_PICK_INTERSECTION
            | prop::LOCKED
            | prop::RESTITUTION => Self::COLLIDER,
            // An entity with a script can be pointed at.
            prop::SCRIPT => Self::SCRIPT | Self::COLLIDER,
            prop::SCRIPT_TIMESTAMP | prop::SERVER_SCRIPTS => Self::SCRIPT,
            prop::COLLISION_SOUND_URL => Self::SOUND,
            _ => Self::DATA,
        }
    }

    fn of_drawn_type(kind: Kind, prop: Prop) -> Self {
        match prop {
            prop::MODEL_URL
            | prop::USE_ORIGINAL_PIVOT
            | prop::SHAPE
            | prop::INNER_RADIUS
            | prop::VOXEL_DATA
            | prop::VOXEL_SURFACE_STYLE => Self::GEOMETRY | Self::COLLIDER,
            prop::SHAPE_TYPE | prop::COMPOUND_SHAPE_URL if kind == Kind::Model => Self::COLLIDER,
            prop::BLENDSHAPE_COEFFICIENTS => Self::GEOMETRY,
            prop::ANIMATION_URL => Self::GEOMETRY | Self::JOINTS,
            _ if prop.name().starts_with("animation.") || prop.name().starts_with("joint") => {
                Self::JOINTS
            }
            _ if prop.name().starts_with("pulse.") => Self::MATERIAL,
            prop::ALPHA
            | prop::COLOR
            | prop::EMISSIVE
            | prop::SAMPLER
            | prop::TEXTURES
            | prop::UNLIT => Self::MATERIAL,
            prop::DPI
            | prop::GROUP_CULLED
            | prop::INPUT_MODE
            | prop::LOAD_PRIORITY
            | prop::MAX_FPS
            | prop::RELAY_PARENT_JOINTS
            | prop::SCRIPT_URL
            | prop::SHOW_KEYBOARD_FOCUS_HIGHLIGHT
            | prop::USER_AGENT
            | prop::WANTS_KEYBOARD_FOCUS => Self::DATA,
            _ => Self::GEOMETRY,
        }
    }

    /// What is different between two versions of one entity.
    pub fn between(before: &Entity, after: &Entity) -> Self {
        let identity = |entity: &Entity| {
            (
                entity.kind,
                entity.host,
                entity.received,
                entity.natural_size,
            )
        };
        if identity(before) != identity(after) {
            return Self::all();
        }
        let mut aspects = Self::empty();
        for (one, other) in [(before, after), (after, before)] {
            for (prop, value) in one.values() {
                if other.get(*prop) != Some(value) {
                    aspects |= Self::of(after.kind, *prop);
                }
            }
        }
        // Scripts keep their state in `userData`, so only the two members that are read elsewhere count for more.
        if before.text(prop::USER_DATA) != after.text(prop::USER_DATA) {
            if before.has_shader() != after.has_shader() {
                aspects |= Self::MATERIAL;
            }
            if before.legacy_grabbable() != after.legacy_grabbable() {
                aspects |= Self::COLLIDER;
            }
        }
        aspects
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{Value as Json, json};

    use super::*;
    use crate::testing::entity;

    fn edited(kind: &str, mut values: Json) -> Aspects {
        values["type"] = kind.into();
        let plain = entity(1, json!({"type": kind}));
        let changed = entity(1, values);
        assert_eq!(
            Aspects::between(&plain, &changed),
            Aspects::between(&changed, &plain)
        );
        Aspects::between(&plain, &changed)
    }

    #[test]
    fn a_property_has_the_aspects_that_it_has_in_its_type() {
        for (kind, values, expected) in [
            (
                "Box",
                json!({"description": "a", "tags": ["b"]}),
                Aspects::DATA,
            ),
            ("Box", json!({"color": [1, 2, 3]}), Aspects::MATERIAL),
            ("Light", json!({"color": [1, 2, 3]}), Aspects::LIGHT),
            ("Box", json!({"position": [1, 2, 3]}), Aspects::POSE),
            (
                "Material",
                json!({"position": [1, 2, 3]}),
                Aspects::POSE | Aspects::MATERIAL,
            ),
            (
                "Box",
                json!({"dimensions": [1, 2, 3]}),
                Aspects::GEOMETRY | Aspects::COLLIDER,
            ),
            ("Model", json!({"shapeType": "compound"}), Aspects::COLLIDER),
            ("Zone", json!({"shapeType": "compound"}), Aspects::ZONE),
            ("Model", json!({"animation": {"fps": 3}}), Aspects::JOINTS),
            ("Text", json!({"text": "a"}), Aspects::GEOMETRY),
            ("Sound", json!({"volume": 0.1}), Aspects::SOUND),
            ("Box", json!({"scriptTimestamp": 5}), Aspects::SCRIPT),
        ] {
            assert_eq!(edited(kind, values.clone()), expected, "{kind} {values}");
        }
    }

    #[test]
    fn user_data_is_only_data_unless_it_names_a_shader_or_says_what_can_be_grabbed() {
        let with =
            |data: Json| edited("Box", json!({"userData": data.to_string()})) - Aspects::DATA;
        assert_eq!(with(json!({"score": 3})), Aspects::empty());
        assert_eq!(
            with(json!({"ProceduralEntity": {"shaderUrl": "a.fs"}})),
            Aspects::MATERIAL
        );
        assert_eq!(
            with(json!({"grabbableKey": {"grabbable": false}})),
            Aspects::COLLIDER
        );
    }
}
