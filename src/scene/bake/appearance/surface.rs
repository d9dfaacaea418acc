//! Materials reduced to what a compositor without lights can show: one texture times vertex colours.

use std::sync::Arc;

use glam::{Affine2, Affine3A, Vec2, Vec3, Vec3Swizzles, Vec4};

use super::{Absent, AppearanceBuilder, Primitive, clip};
use crate::base::fingerprint::{Fingerprint, fingerprint_fields};
use crate::{
    assets::texture::{MAX_SIDE, Purpose},
    entity::{Prop, prop},
    model::{
        Cull, MapAlpha, Material, Mesh, Sampler, TextureRef, TextureSource, Toon,
        baked::Alpha,
        gloss::{Gloss, SKY_LIGHT_MEAN},
        texture::{Texture, Transparency},
    },
    scene::bake::filter::fading::Fading,
};

/// How far a glow lies above the surface that it belongs to, in metres.
const GLOW_LIFT: f32 = 0.004;
/// What is left of direct light after reflection at the surface.
const MATT_SHARE: f32 = 0.97;
/// A metal shows direct light only as highlights, which depend on the eye. This is their average.
const METAL_SHARE: f32 = 0.35;
/// The share of the key light that a matt surface mirrors, whatever its colour.
const SHEEN: f32 = 0.008;
/// Metal shows no reflection at this roughness, and all of it when it is so much smoother.
const UNPOLISHED: f32 = 0.75;
const POLISH_RANGE: f32 = 0.55;
/// From this share of a colour on, a reflection shows more of a normal map than the texture shows of itself.
const MOSTLY_MIRROR: f32 = 0.2;
/// An albedo this dark shows next to nothing.
const BLACK: f32 = 0.02;

/// Where texture coordinates come from. The transforms start from the entity's frame.
#[derive(Clone, Debug, Default, PartialEq)]
pub enum Mapping {
    #[default]
    Mesh,
    SecondUvs,
    Projected(Arc<Affine3A>),
    /// Along whichever axis a vertex faces most.
    Triplanar(Arc<Affine3A>),
}

impl Mapping {
    /// `transform` is from the mesh to the entity.
    pub(super) fn uv(&self, mesh: &Mesh, transform: Affine3A, vertex: usize) -> Vec2 {
        let project =
            |frame: &Affine3A| (*frame * transform).transform_point3(mesh.positions[vertex]);
        match self {
            Self::Mesh => mesh.uvs.get(vertex).copied().unwrap_or_default(),
            Self::SecondUvs => mesh.second_uv(vertex),
            Self::Projected(frame) => project(frame).xy() + 0.5,
            Self::Triplanar(frame) => {
                let point = project(frame);
                let facing = mesh.normals[vertex].abs().max_position();
                [point.zy(), point.xz(), point.xy()][facing]
            }
        }
    }
}

#[derive(Clone)]
pub struct Surface {
    pub albedo: Vec3,
    pub opacity: f32,
    pub emissive: Vec3,
    pub unlit: bool,
    pub texture: Option<Arc<Texture>>,
    pub alpha: Alpha,
    pub cull: Cull,
    /// Metres along the normal.
    pub lift: f32,
    pub toon: Option<Toon>,
    /// If the surface is solid, this holds its colour, and its albedo only says how strong its light is.
    pub gloss: Option<Arc<Gloss>>,
    /// How much of it is polished metal.
    pub polish: f32,
    pub fading: Option<Fading>,
    /// The display could show no more of a larger texture.
    pub useful_side: u32,
    metallic: f32,
    mapping: Mapping,
    uv_transform: Affine2,
}

/// What a surface shows of each kind of light, before its texture.
pub struct Reflectance {
    direct: Vec3,
    ambient: Vec3,
    sheen: f32,
    /// Of the key light, where a toon surface is not lit by it.
    pub shade: Vec3,
    unlit: Vec3,
    emissive: Vec3,
}

impl Reflectance {
    /// `tint` is the vertex's own colour.
    pub fn reflected(&self, tint: Vec3, lamps: Vec3, key: Vec3, ambient: Vec3) -> Vec3 {
        tint * (self.direct * (lamps + key) + self.ambient * ambient) + self.sheen * key
    }

    /// With what it gives off by itself. It may exceed 1.
    pub fn shown(&self, tint: Vec3, lamps: Vec3, key: Vec3, ambient: Vec3) -> Vec3 {
        self.reflected(tint, lamps, key, ambient) + tint * self.unlit + self.emissive
    }
}

impl Surface {
    /// Unlit, opaque and one-sided.
    pub(super) fn flat(albedo: Vec3, texture: Option<Arc<Texture>>) -> Self {
        Self {
            albedo,
            opacity: 1.0,
            emissive: Vec3::ZERO,
            unlit: true,
            texture,
            alpha: Alpha::Opaque,
            cull: Cull::Back,
            lift: 0.0,
            toon: None,
            gloss: None,
            polish: 0.0,
            fading: None,
            useful_side: MAX_SIDE,
            metallic: 0.0,
            mapping: Mapping::Mesh,
            uv_transform: Affine2::IDENTITY,
        }
    }

    /// Translucent, and seen from both sides.
    pub(super) fn blended(self) -> Self {
        Self {
            alpha: Alpha::Blend,
            cull: Cull::None,
            ..self
        }
    }

    pub fn is_solid(&self) -> bool {
        self.alpha == Alpha::Opaque
    }

    pub fn has_no_holes(&self) -> bool {
        matches!(self.alpha, Alpha::Opaque | Alpha::Mask(0))
    }

    /// `matt_gain` is that of the ambient light.
    pub fn reflectance(&self, matt_gain: f32, exposure: f32) -> Reflectance {
        let lit = if self.unlit { 0.0 } else { exposure };
        let mix = |matt: f32, metal: f32| lit * (matt + (metal - matt) * self.metallic);
        Reflectance {
            direct: self.albedo * mix(MATT_SHARE, METAL_SHARE),
            ambient: self.albedo * mix(matt_gain, 1.0),
            // A texture would colour the sheen.
            sheen: if self.mean_texel().is_some() {
                0.0
            } else {
                mix(SHEEN, 0.0)
            },
            shade: self.toon.map_or(Vec3::ZERO, |toon| toon.shade * lit),
            unlit: self.albedo * (exposure - lit),
            emissive: self.emissive * exposure,
        }
    }

    pub fn opacity_with(&self, tint: Vec4) -> f32 {
        if self.is_solid() {
            1.0
        } else {
            (self.opacity * tint.w).clamp(0.0, 1.0)
        }
    }

    /// What the vertex colours are multiplied by, on the whole. Nothing if they are all there is.
    pub fn mean_texel(&self) -> Option<Vec3> {
        match self.gloss.as_ref().filter(|_| self.is_solid()) {
            Some(gloss) => Some(self.gloss_colors(gloss).iter().sum()),
            None => self
                .texture
                .as_ref()
                .map(|texture| texture.info.mean.into()),
        }
    }

    /// The means of what is matt and of what is mirrored.
    fn gloss_colors(&self, gloss: &Gloss) -> [Vec3; 2] {
        let mean =
            |map: &Option<Arc<Texture>>| map.as_ref().map_or(Vec3::ONE, |map| map.info.mean.into());
        [
            gloss.matt * mean(&self.texture),
            gloss.mirror * mean(&gloss.mirror_map) * SKY_LIGHT_MEAN,
        ]
    }

    /// The texture that most of what varies on the surface comes from.
    pub(super) fn finest_detail(&self) -> Option<&Arc<Texture>> {
        let is_mostly_mirror = |gloss: &&Arc<Gloss>| {
            let mirrored = self.gloss_colors(gloss)[1].max_element();
            mirrored > MOSTLY_MIRROR * self.mean_texel().unwrap_or(Vec3::ONE).max_element()
        };
        let normals = self
            .gloss
            .as_ref()
            .filter(is_mostly_mirror)
            .and_then(|gloss| gloss.normal_map.as_ref());
        normals.or(self.texture.as_ref())
    }

    pub fn textures(&self) -> impl Iterator<Item = &Arc<Texture>> {
        let of_gloss = self
            .gloss
            .iter()
            .flat_map(|gloss| [&gloss.mirror_map, &gloss.normal_map]);
        self.texture.iter().chain(of_gloss.flatten())
    }

    pub(super) fn set_metal(&mut self, metallic: f32, roughness: f32) {
        self.metallic = metallic.clamp(0.0, 1.0);
        self.polish = self.metallic * ((UNPOLISHED - roughness) / POLISH_RANGE).clamp(0.0, 1.0);
    }

    pub fn uv(&self, primitive: &Primitive, vertex: usize) -> Vec2 {
        self.uv_transform.transform_point2(self.mapping.uv(
            &primitive.mesh,
            primitive.transform,
            vertex,
        ))
    }
}

impl AppearanceBuilder<'_> {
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
        if !material.repeats && !matches!(mapping, Mapping::Triplanar(_)) {
            let uv = |vertex| {
                material
                    .uv_transform
                    .transform_point2(mapping.uv(mesh, transform, vertex))
            };
            let clipped = Arc::new(clip::to_one_tile(mesh, uv));
            let material = Material {
                repeats: true,
                uv_transform: Affine2::IDENTITY,
                ..material.clone()
            };
            return self.add(&clipped, transform, &material, Mapping::Mesh);
        }
        if let Some(omission) = material.omission {
            self.note_problem(format!("drawn without {omission}"));
        }
        if self.add_light_mapped(mesh, transform, material, &mapping)
            || self.add_occluded(mesh, transform, material, &mapping)
        {
            return;
        }
        let texture = self.texture(material.albedo_map.as_ref(), Purpose::Surface);
        let transparency = texture
            .as_ref()
            .map_or(Transparency::None, |texture| texture.info.transparency);
        let clear_somewhere =
            || transparency != Transparency::None || mesh.colors.iter().any(|color| color.w < 1.0);
        let alpha = match (material.map_alpha, transparency) {
            _ if opacity < 1.0 || self.has_alpha_pulse() => Alpha::Blend,
            (MapAlpha::Automatic, Transparency::Blended) => Alpha::Blend,
            (MapAlpha::Automatic, Transparency::CutOut) => Alpha::Mask(128),
            (MapAlpha::Blend, _) if clear_somewhere() => Alpha::Blend,
            (MapAlpha::Mask(cutoff), _) if clear_somewhere() => Alpha::Mask((cutoff * 255.0) as u8),
            _ => Alpha::Opaque,
        };
        let mut surface = Surface {
            opacity,
            emissive: if material.unlit {
                Vec3::ZERO
            } else {
                material.emissive
            },
            unlit: material.unlit,
            alpha,
            cull: material.cull,
            toon: material.toon.filter(|_| !material.unlit),
            mapping,
            uv_transform: material.uv_transform,
            ..Surface::flat(material.albedo, texture)
        };
        surface.set_metal(material.metallic, material.roughness);
        let placed = |surface: Surface| Primitive {
            mesh: mesh.clone(),
            transform,
            surface,
        };

        // Emission through the albedo's own map is just more brightness. Any other map is laid on top.
        let same_map = |map: &&TextureRef| {
            !map.is_on_second_uvs
                && material
                    .albedo_map
                    .as_ref()
                    .is_some_and(|albedo| albedo.source == map.source)
        };
        let glow_map = material
            .emissive_map
            .as_ref()
            .filter(|map| !same_map(map) && surface.emissive != Vec3::ZERO);
        let mut glowing = surface.clone();
        if glow_map.is_some_and(|map| map.is_on_second_uvs) {
            (glowing.mapping, glowing.uv_transform) =
                (Mapping::SecondUvs, material.second_uv_transform);
        }
        // A screen: the glow is all that there is to see.
        if surface.albedo.max_element() < BLACK
            && let Some(screen) = self.texture(glow_map, Purpose::Surface)
        {
            glowing.texture = Some(screen);
            return self.appearance.primitives.push(placed(glowing));
        }
        if glow_map.is_some() {
            surface.emissive = Vec3::ZERO;
        }
        let mut primitive = placed(surface);
        self.apply_maps(&mut primitive, material);
        self.appearance.primitives.push(primitive);
        if let texture @ Some(_) = self.texture(glow_map, Purpose::Glow) {
            self.appearance.primitives.push(placed(Surface {
                albedo: Vec3::ZERO,
                unlit: true,
                texture,
                alpha: Alpha::Blend,
                lift: GLOW_LIFT,
                toon: None,
                ..glowing
            }));
        }
    }

    /// The repeating picture that one of the entity's properties names.
    pub(super) fn picture_at(&self, prop: Prop) -> Option<TextureRef> {
        let url = self
            .assets
            .url(Some(self.entity.text(prop)).filter(|url| !url.is_empty())?)
            .ok()?;
        Some(TextureRef::new(
            TextureSource::Files(vec![url]),
            Sampler {
                is_nearest: self.entity.has_nearest_sampler(),
                ..Sampler::default()
            },
        ))
    }

    /// A texture that is missing, or not here yet, leaves the surface its plain colour.
    pub(super) fn texture(
        &mut self,
        map: Option<&TextureRef>,
        purpose: Purpose,
    ) -> Option<Arc<Texture>> {
        self.texture_within(map?, purpose, self.appearance.detail.texture_side)
    }

    pub(super) fn texture_within(
        &mut self,
        map: &TextureRef,
        purpose: Purpose,
        longest_side: Option<u32>,
    ) -> Option<Arc<Texture>> {
        let mut map = map.clone();
        if let TextureSource::Entity(id) = map.source {
            let url = self
                .dependency(id)
                .map(|image| image.text(prop::IMAGE_URL))
                .filter(|url| !url.is_empty())?;
            map.source = TextureSource::Files(vec![self.assets.url(url).ok()?]);
        }
        let texture = self.take(
            self.assets
                .texture(&map, purpose, longest_side, self.priority),
        );
        if let Err(Absent::Failed(reason)) = &texture {
            self.note_problem(format!("drawn without a texture: {reason}"));
        }
        texture.ok()
    }
}

fingerprint_fields!(Surface: albedo, opacity, emissive, unlit, texture, alpha, cull, lift, toon, gloss, polish, fading, useful_side, metallic, mapping, uv_transform);

impl Fingerprint for Mapping {
    fn write_to(&self, hasher: &mut blake3::Hasher) {
        match self {
            Self::Mesh => 0_u8.write_to(hasher),
            Self::SecondUvs => 3_u8.write_to(hasher),
            Self::Projected(frame) => (1_u8, frame).write_to(hasher),
            Self::Triplanar(frame) => (2_u8, frame).write_to(hasher),
        }
    }
}
