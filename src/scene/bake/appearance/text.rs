//! Text entities: a background, and glyphs as flat meshes in front of it.

use std::sync::Arc;

use glam::{Affine3A, Vec2, Vec3};

use super::{AppearanceBuilder, materials::restyle, surface::Mapping};
use crate::{
    entity::prop,
    model::{
        Cull, Material,
        geometry::{
            shapes,
            typeset::{MAX_CHARACTERS, Paragraph},
        },
    },
};

/// Overte measures an effect in its font atlas's distance field, which spans about this much.
const EMS_PER_THICKNESS: f32 = 0.2;

impl AppearanceBuilder<'_> {
    pub(super) fn text(&mut self) {
        let entity = self.entity;
        let size = entity.dimensions();
        let unlit = entity.flag(prop::UNLIT);
        let background = Material {
            albedo: entity.color(prop::BACKGROUND_COLOR),
            opacity: entity.number(prop::BACKGROUND_ALPHA),
            unlit,
            cull: Cull::None,
            ..Material::default()
        };
        let (background, mapping) = restyle(background, &[], 0, &self.restyles());
        self.add(&shapes::CARD, self.unit_box(size), &background, mapping);

        let margins =
            |horizontal, vertical| Vec2::new(entity.number(horizontal), entity.number(vertical));
        let leading = margins(prop::LEFT_MARGIN, prop::TOP_MARGIN);
        let share = |alignment| match alignment {
            "center" => 0.5,
            "right" | "bottom" => 1.0,
            _ => 0.0,
        };
        let paragraph = Paragraph {
            text: entity.text(prop::TEXT),
            font: entity.text(prop::FONT),
            line_height: entity.number(prop::LINE_HEIGHT),
            area: size.truncate() - leading - margins(prop::RIGHT_MARGIN, prop::BOTTOM_MARGIN),
            alignment: Vec2::new(
                share(entity.choice(prop::ALIGNMENT)),
                share(entity.choice(prop::VERTICAL_ALIGNMENT)),
            ),
        };
        if paragraph.text.chars().nth(MAX_CHARACTERS).is_some() {
            self.appearance.problem =
                Some(format!("its text is cut after {MAX_CHARACTERS} characters"));
        }
        let top_left =
            ((leading - size.truncate() / 2.0) * Vec2::new(1.0, -1.0)).extend(size.z / 2.0);
        let transform = Affine3A::from_translation(top_left + size * entity.centre_offset());
        let mut write = |color, outline, offset: Vec3| {
            let ink = Material {
                albedo: entity.color(color),
                opacity: entity.number(prop::TEXT_ALPHA),
                unlit,
                ..Material::default()
            };
            self.add(
                &Arc::new(paragraph.mesh(outline)),
                Affine3A::from_translation(offset) * transform,
                &ink,
                Mapping::Mesh,
            );
        };
        let thickness =
            f32::min(entity.number(prop::TEXT_EFFECT_THICKNESS), 0.5).max(0.01) * EMS_PER_THICKNESS;
        let behind = Vec3::NEG_Z * size.z / 4.0;
        match entity.choice(prop::TEXT_EFFECT) {
            "outline" => return write(prop::TEXT_EFFECT_COLOR, Some(thickness), Vec3::ZERO),
            "outline fill" => write(prop::TEXT_EFFECT_COLOR, Some(2.0 * thickness), behind),
            "shadow" => write(
                prop::TEXT_EFFECT_COLOR,
                None,
                behind + Vec3::new(1.0, -1.0, 0.0) * thickness * paragraph.line_height,
            ),
            _ => {}
        }
        write(prop::TEXT_COLOR, None, Vec3::ZERO);
    }
}
