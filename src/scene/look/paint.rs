//! Materials reduced to what an unlit compositor can show: one texture times vertex colours.

use std::sync::Arc;

use glam::{Affine2, Affine3A, Vec2, Vec3, Vec3Swizzles, Vec4};

use super::{Draft, Piece};
use crate::{
    assets::{
        model::{Cull, MapAlpha, Material, Mesh, TextureRef, TextureSource},
        texture::{Purpose, Texture, Transparency},
    },
    entity::prop,
};

/// How far a glow lies above the surface that it belongs to, in metres.
const GLOW_LIFT: f32 = 0.001;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Alpha {
    Opaque,
    /// Cuts out below this many 255ths.
    Mask(u8),
    Blend,
}

/// Where texture coordinates come from. The transforms start from the entity's frame.
#[derive(Clone, Debug, Default, PartialEq)]
pub enum Mapping {
    #[default]
    Mesh,
    Projected(Arc<Affine3A>),
    /// Along whichever axis a vertex faces most.
    Triplanar(Arc<Affine3A>),
}

#[derive(Clone)]
pub struct Paint {
    pub albedo: Vec3,
    pub opacity: f32,
    pub emissive: Vec3,
    pub unlit: bool,
    pub texture: Option<Arc<Texture>>,
    pub alpha: Alpha,
    pub cull: Cull,
    /// Metres along the normal.
    pub lift: f32,
    mapping: Mapping,
    uv_transform: Affine2,
}

impl Paint {
    pub fn shade(&self, vertex_color: Option<Vec4>, light: Vec3) -> Vec4 {
        let tint = vertex_color.unwrap_or(Vec4::ONE);
        let color = self.albedo * tint.truncate() * if self.unlit { Vec3::ONE } else { light }
            + self.emissive;
        let opacity = if self.alpha == Alpha::Opaque {
            1.0
        } else {
            self.opacity * tint.w
        };
        // In this order, NaN becomes 0.
        Vec4::from(
            color
                .extend(opacity)
                .to_array()
                .map(|channel| f32::min(f32::max(channel, 0.0), 1.0)),
        )
    }

    pub fn uv(&self, piece: &Piece, vertex: usize) -> Vec2 {
        let mesh = &piece.mesh;
        let project =
            |frame: &Affine3A| (*frame * piece.transform).transform_point3(mesh.positions[vertex]);
        self.uv_transform.transform_point2(match &self.mapping {
            Mapping::Mesh => mesh.uvs.get(vertex).copied().unwrap_or_default(),
            Mapping::Projected(frame) => project(frame).xy() + 0.5,
            Mapping::Triplanar(frame) => {
                let (point, facing) = (project(frame), mesh.normals[vertex].abs().max_position());
                [point.zy(), point.xz(), point.xy()][facing]
            }
        })
    }
}

impl Draft<'_> {
    pub(super) fn add(
        &mut self,
        mesh: &Arc<Mesh>,
        transform: Affine3A,
        material: &Material,
        mapping: Mapping,
    ) {
        let opacity = material.opacity.min(1.0);
        if opacity <= 0.0 || opacity.is_nan() || mesh.indices.is_empty() {
            return;
        }
        let texture = self.texture(material.albedo_map.as_ref(), Purpose::Surface);
        let transparency = texture
            .as_ref()
            .map_or(Transparency::None, |texture| texture.facts.transparency);
        let clear_somewhere =
            || transparency != Transparency::None || mesh.colors.iter().any(|color| color.w < 1.0);
        let alpha = match (material.map_alpha, transparency) {
            _ if opacity < 1.0 => Alpha::Blend,
            (MapAlpha::Automatic, Transparency::Blended) => Alpha::Blend,
            (MapAlpha::Automatic, Transparency::CutOut) => Alpha::Mask(128),
            (MapAlpha::Blend, _) if clear_somewhere() => Alpha::Blend,
            (MapAlpha::Mask(cutoff), _) if clear_somewhere() => Alpha::Mask((cutoff * 255.0) as u8),
            _ => Alpha::Opaque,
        };
        let mut paint = Paint {
            albedo: material.albedo,
            opacity,
            emissive: if material.unlit {
                Vec3::ZERO
            } else {
                material.emissive
            },
            unlit: material.unlit,
            texture,
            alpha,
            cull: material.cull,
            lift: 0.0,
            mapping,
            uv_transform: material.uv_transform,
        };

        // Emission through the albedo's own map is just more brightness. Any other map is laid on top.
        let same_map = |map: &&TextureRef| {
            material
                .albedo_map
                .as_ref()
                .is_some_and(|albedo| albedo.source == map.source)
        };
        let glow_map = material
            .emissive_map
            .as_ref()
            .filter(|map| !same_map(map) && paint.emissive != Vec3::ZERO);
        let glow = glow_map.map(|map| {
            (
                std::mem::take(&mut paint.emissive),
                self.texture(Some(map), Purpose::Glow),
            )
        });
        self.look.pieces.push(Piece {
            mesh: mesh.clone(),
            transform,
            paint: paint.clone(),
        });
        if let Some((emissive, texture @ Some(_))) = glow {
            let paint = Paint {
                albedo: Vec3::ZERO,
                emissive,
                unlit: true,
                texture,
                alpha: Alpha::Blend,
                lift: GLOW_LIFT,
                ..paint
            };
            self.look.pieces.push(Piece {
                mesh: mesh.clone(),
                transform,
                paint,
            });
        }
    }

    /// A texture that is missing, or not here yet, leaves the surface its plain colour.
    fn texture(&mut self, map: Option<&TextureRef>, purpose: Purpose) -> Option<Arc<Texture>> {
        let mut map = map?.clone();
        if let TextureSource::Entity(id) = map.source {
            let url = self
                .borrow(id)
                .map(|image| image.text(prop::IMAGE_URL))
                .filter(|url| !url.is_empty())?;
            map.source = TextureSource::Files(vec![self.assets.url(url).ok()?]);
        }
        self.take(self.assets.texture(&map, purpose, self.priority))
            .ok()
    }
}
