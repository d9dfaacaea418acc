//! What is drawn for things that a compositor of glTF files cannot show.

use std::{
    f32::consts::{FRAC_PI_2, TAU},
    sync::Arc,
};

use glam::{Affine3A, Quat, Vec2, Vec3, vec2, vec3};

use super::{
    Absent, AppearanceBuilder, Primitive,
    surface::{Mapping, Surface},
};
use crate::{
    assets::texture::Purpose,
    base::text::excerpt,
    entity::{Kind, prop},
    model::{
        Cull, Material, Mesh,
        geometry::{add_sheet, shapes},
        text::{Font, Paragraph},
    },
    scene::animation::particles::still_sprite,
};

const PLACEHOLDER_OPACITY: f32 = 0.08;
const FALLBACK_OPACITY: f32 = 0.35;
const STAND_IN_GREY: Vec3 = Vec3::splat(0.45);
const PAGE: Vec3 = vec3(0.8, 0.82, 0.85);
const PAGE_INK: Vec3 = vec3(0.01, 0.03, 0.12);
const LONGEST_ADDRESS: usize = 120;

/// The largest at which so many characters fit an area, in as many lines as suit its proportions.
fn fitting_line_height(characters: usize, area: Vec2) -> f32 {
    const NARROWEST: f32 = 16.0;
    let heights = (1..=8).map(|lines| {
        let width = (characters as f32 / lines as f32).max(NARROWEST);
        // Lines that end at a word are shorter, so several may need one more.
        let rows = if lines > 1 { lines + 1 } else { 1 };
        (1.6 * area.x / width).min(0.9 * area.y / rows as f32)
    });
    heights.fold(0.0, f32::max)
}

impl AppearanceBuilder<'_> {
    /// A faint box while an asset loads, and a plainer one once it has failed. Neither shows from inside.
    pub(super) fn stand_in(&mut self, absent: Absent, what: &str, size: Vec3) {
        let opacity = match absent {
            Absent::Pending => PLACEHOLDER_OPACITY,
            Absent::Failed(reason) => {
                self.appearance.problem = Some(format!("a box stands in for its {what}: {reason}"));
                FALLBACK_OPACITY
            }
        };
        let material = Material {
            albedo: STAND_IN_GREY * self.entity.color(prop::COLOR),
            opacity,
            ..Material::default()
        };
        self.add(&shapes::CUBE, self.unit_box(size), &material, Mapping::Mesh);
    }

    /// A card with the page's address, and under it the reason that the page is not shown.
    pub(super) fn web(&mut self, reason: Option<&str>) {
        let entity = self.entity;
        let size = self.entity.dimensions();
        let sheet = |albedo, cull| Material {
            albedo,
            opacity: entity.number(prop::ALPHA),
            unlit: true,
            cull,
            ..Material::default()
        };
        self.add(
            &shapes::CARD,
            self.unit_box(size),
            &sheet(PAGE * entity.color(prop::COLOR), Cull::None),
            Mapping::Mesh,
        );

        let area = size.truncate() * 0.9;
        let top_left = (area * vec2(-0.5, 0.5)).extend(0.002) + size * entity.centre_offset();
        // In the band between two shares of the card's height.
        let mut write = |text: &str, [top, bottom]: [f32; 2]| {
            let band = area * vec2(1.0, bottom - top);
            let paragraph = Paragraph {
                text,
                font: Font::Interface,
                line_height: fitting_line_height(text.chars().count(), band),
                area: band,
                alignment: Vec2::splat(0.5),
            };
            self.add(
                &Arc::new(paragraph.layout().mesh(None)),
                Affine3A::from_translation(top_left - Vec3::Y * area.y * top),
                &sheet(PAGE_INK, Cull::Back),
                Mapping::Mesh,
            );
        };
        write(
            &excerpt(entity.text(prop::SOURCE_URL), LONGEST_ADDRESS),
            [0.3, 0.7],
        );
        let mut problem = String::from("a card with its address stands in for the page");
        if let Some(reason) = reason {
            write(reason, [0.7, 1.0]);
            problem = format!("{problem}: {reason}");
        }
        self.appearance.problem = Some(problem);
    }

    /// White, as it is in Overte until a script paints it.
    pub(super) fn canvas(&mut self) {
        let material = Material {
            unlit: self.entity.flag(prop::UNLIT),
            cull: Cull::None,
            ..Material::default()
        };
        self.add(
            &shapes::CARD,
            self.unit_box(self.entity.dimensions()),
            &material,
            Mapping::Mesh,
        );
    }

    /// One particle, a metre wide: its picture, or a soft dot if that cannot be had.
    pub(super) fn sprite(&mut self) {
        let map = self.picture_at(prop::TEXTURES);
        let (mesh, texture) = match self.texture(map.as_ref(), Purpose::Glow) {
            Some(texture) => (shapes::CARD.clone(), Some(texture)),
            None if self.appearance.loads.is_empty() => {
                let mut dot = Mesh::default();
                add_sheet(&mut dot, [12, 2], |uv| {
                    (
                        (Vec2::from_angle(uv.x * TAU) * uv.y / 2.0).extend(0.0),
                        Vec3::Z,
                    )
                });
                dot.colors = dot
                    .uvs
                    .iter()
                    .map(|uv| Vec3::ONE.extend((1.0 - uv.y).powi(2)))
                    .collect();
                (Arc::new(dot), None)
            }
            None => return,
        };
        let mut surface = Surface::flat(Vec3::ONE, texture).blended();
        let mut transforms = vec![Affine3A::IDENTITY];
        // An effect that has no sprites to move is two crossed ones that stay still.
        if self.input.max_parts.is_none() {
            let (place, side, tint) = still_sprite(self.entity);
            (surface.albedo, surface.opacity) = (tint.truncate(), tint.w);
            let turned = |angle| {
                Affine3A::from_scale_rotation_translation(
                    Vec3::splat(side),
                    Quat::from_rotation_y(angle),
                    place,
                )
            };
            transforms = vec![turned(0.0), turned(FRAC_PI_2)];
        }
        let placed = |transform| Primitive {
            mesh: mesh.clone(),
            transform,
            surface: surface.clone(),
        };
        self.appearance.primitives.extend(
            transforms
                .into_iter()
                .filter(Affine3A::is_finite)
                .map(placed),
        );
    }

    pub(super) fn shader_particles(&mut self) {
        self.stand_in(
            Absent::Failed("they are made by a custom shader".into()),
            "particles",
            self.entity.dimensions(),
        );
    }

    /// Features of an entity that is drawn without them.
    pub(super) fn note_omissions(&mut self) {
        let entity = self.entity;
        let mut materials = self
            .input
            .materials
            .iter()
            .map(|material| material.text(prop::MATERIAL_DATA));
        let shaded = entity.kind != Kind::Model && entity.has_shader();
        let omission = match entity.choice(prop::MIRROR_MODE) {
            "mirror" | "portal" => "its own material stands in for the view in it",
            _ if shaded || materials.any(|data| data.contains("hifi_shader_simple")) => {
                "a plain colour stands in for its custom shader"
            }
            _ if self.has_painted_metal => {
                "it mirrors nothing, since the session's sky light is not in use"
            }
            _ => return,
        };
        self.note_problem(omission);
    }
}
