//! Text entities: a background, and lettering in front of it.

use std::sync::Arc;

use glam::{Affine3A, Vec2, Vec3};

use super::{
    Absent, AppearanceBuilder,
    lettering::{Ink, InkShape, Inscription},
    materials::restyle,
};
use crate::{
    entity::prop,
    model::{
        Cull, Material,
        geometry::shapes,
        text::{AtlasFont, Font, MAX_CHARACTERS, OVERTE_FONTS, Paragraph},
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

        let is_recolored = self
            .appearance
            .finish
            .text
            .is_some_and(|text| text.is_recolored);
        let is_plain = !is_recolored
            && !self.has_alpha_pulse()
            && background.opacity >= 1.0
            && background.albedo_map.is_none()
            && background.unlit == unlit
            && background.emissive == Vec3::ZERO;
        let own_font = self.own_font();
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
            font: own_font
                .as_deref()
                .map_or(Font::Named(entity.text(prop::FONT)), Font::Atlas),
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
        let layout = paragraph.layout();
        if layout.lacks_a_glyph {
            self.note_problem("some of its characters are in no font that it can use");
        }
        let top_left =
            ((leading - size.truncate() / 2.0) * Vec2::new(1.0, -1.0)).extend(size.z / 2.0);
        self.add_lettering(&Inscription {
            inks: self.inks(paragraph.line_height / layout.em),
            layout,
            opacity: entity.number(prop::TEXT_ALPHA).min(1.0),
            unlit,
            background: is_plain.then_some(background.albedo),
            transform: Affine3A::from_translation(top_left + size * entity.centre_offset()),
            spacing: size.z / 4.0,
        });
    }

    /// The usual font stands in for one that cannot be had.
    fn own_font(&mut self) -> Option<Arc<AtlasFont>> {
        let name =
            Some(self.entity.text(prop::FONT)).filter(|name| !OVERTE_FONTS.contains(name))?;
        let url = match name.contains(':') {
            true => self.assets.url(name),
            false => Err("Overte has no font of that name".into()),
        };
        let url = url.map_err(Absent::Failed);
        let font = url.and_then(|url| self.take(self.assets.font(&url, self.priority)));
        if let Err(Absent::Failed(reason)) = &font {
            self.note_problem(format!("Roboto stands in for its font: {reason}"));
        }
        font.ok()
    }

    fn inks(&self, ems_per_line: f32) -> Vec<Ink> {
        let entity = self.entity;
        let thickness =
            f32::min(entity.number(prop::TEXT_EFFECT_THICKNESS), 0.5).max(0.01) * EMS_PER_THICKNESS;
        let effect = |shape| Ink {
            color: entity.color(prop::TEXT_EFFECT_COLOR),
            shape,
        };
        let faces = Ink {
            color: entity.color(prop::TEXT_COLOR),
            shape: InkShape::Faces,
        };
        match entity.choice(prop::TEXT_EFFECT) {
            "outline" => vec![effect(InkShape::Edges(thickness))],
            "outline fill" => vec![effect(InkShape::Edges(2.0 * thickness)), faces],
            "shadow" => vec![
                effect(InkShape::Shadow(
                    Vec2::new(1.0, -1.0) * thickness * ems_per_line,
                )),
                faces,
            ],
            _ => vec![faces],
        }
    }
}
