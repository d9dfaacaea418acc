//! Materials as model files and Material entities describe them.

use std::sync::Arc;

use glam::{Affine2, Vec3};
use url::Url;

use crate::base::fingerprint::{Fingerprint, fingerprint_fields, fingerprint_variants};

/// Colours are linear.
#[derive(Clone, Debug, PartialEq)]
pub struct Material {
    pub name: String,
    pub albedo: Vec3,
    pub opacity: f32,
    /// May exceed 1. Multiplies the emissive map, if there is one.
    pub emissive: Vec3,
    pub metallic: f32,
    pub roughness: f32,
    pub unlit: bool,
    pub albedo_map: Option<TextureRef>,
    pub emissive_map: Option<TextureRef>,
    /// As in Overte, these two replace their numbers.
    pub roughness_map: Option<DataMap>,
    pub metallic_map: Option<DataMap>,
    pub normal_map: Option<DataMap>,
    pub occlusion_map: Option<DataMap>,
    /// The light that the builder has baked, which stands for all other light. It lies on the second UVs.
    pub light_map: Option<TextureRef>,
    pub toon: Option<Toon>,
    /// If not, nothing is drawn where the texture coordinates leave 0 to 1.
    pub repeats: bool,
    pub map_alpha: MapAlpha,
    pub cull: Cull,
    pub uv_transform: Affine2,
    pub second_uv_transform: Affine2,
    /// What the builder gave it that cannot be drawn, in words for the user.
    pub omission: Option<&'static str>,
}

impl Default for Material {
    fn default() -> Self {
        Self {
            name: String::new(),
            albedo: Vec3::ONE,
            opacity: 1.0,
            emissive: Vec3::ZERO,
            metallic: 0.0,
            roughness: 1.0,
            unlit: false,
            albedo_map: None,
            emissive_map: None,
            roughness_map: None,
            metallic_map: None,
            normal_map: None,
            occlusion_map: None,
            light_map: None,
            toon: None,
            repeats: true,
            map_alpha: MapAlpha::Ignored,
            cull: Cull::Back,
            uv_transform: Affine2::IDENTITY,
            second_uv_transform: Affine2::IDENTITY,
            omission: None,
        }
    }
}

impl Material {
    /// Every image that it names.
    pub fn maps(&self) -> impl Iterator<Item = &TextureRef> {
        let data = self.data_maps().map(|map| &map.image);
        [&self.albedo_map, &self.emissive_map, &self.light_map]
            .into_iter()
            .flatten()
            .chain(data)
    }

    pub fn data_maps(&self) -> impl Iterator<Item = &DataMap> {
        [
            &self.roughness_map,
            &self.metallic_map,
            &self.normal_map,
            &self.occlusion_map,
        ]
        .into_iter()
        .flatten()
    }

    pub fn maps_mut(&mut self) -> impl Iterator<Item = &mut TextureRef> {
        let colors = [
            &mut self.albedo_map,
            &mut self.emissive_map,
            &mut self.light_map,
        ];
        let data = [
            &mut self.roughness_map,
            &mut self.metallic_map,
            &mut self.normal_map,
            &mut self.occlusion_map,
        ];
        let data = data.into_iter().flatten().map(|map| &mut map.image);
        colors.into_iter().flatten().chain(data)
    }
}

/// The roughness that Overte gives a Phong shininess.
pub fn roughness_of_shininess(shininess: f32) -> f32 {
    1.0 - shininess / 100.0
}

/// A material that lies over another. Where it has `None`, the one below shows through.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct MaterialLayer {
    pub name: String,
    pub albedo: Option<Vec3>,
    pub opacity: Option<f32>,
    pub emissive: Option<Vec3>,
    pub metallic: Option<f32>,
    pub roughness: Option<f32>,
    pub unlit: Option<bool>,
    pub albedo_map: Option<Option<TextureRef>>,
    pub emissive_map: Option<Option<TextureRef>>,
    pub roughness_map: Option<Option<DataMap>>,
    pub metallic_map: Option<Option<DataMap>>,
    pub normal_map: Option<Option<DataMap>>,
    pub occlusion_map: Option<Option<DataMap>>,
    pub light_map: Option<Option<TextureRef>>,
    pub toon: Option<Option<Toon>>,
    pub repeats: Option<bool>,
    pub map_alpha: Option<MapAlpha>,
    pub cull: Option<Cull>,
    pub uv_transform: Option<Affine2>,
    pub second_uv_transform: Option<Affine2>,
    pub omission: Option<&'static str>,
}

impl MaterialLayer {
    pub fn over(&self, below: Material) -> Material {
        Material {
            name: below.name,
            albedo: self.albedo.unwrap_or(below.albedo),
            opacity: self.opacity.unwrap_or(below.opacity),
            emissive: self.emissive.unwrap_or(below.emissive),
            metallic: self.metallic.unwrap_or(below.metallic),
            roughness: self.roughness.unwrap_or(below.roughness),
            unlit: self.unlit.unwrap_or(below.unlit),
            albedo_map: self.albedo_map.clone().unwrap_or(below.albedo_map),
            emissive_map: self.emissive_map.clone().unwrap_or(below.emissive_map),
            roughness_map: self.roughness_map.clone().unwrap_or(below.roughness_map),
            metallic_map: self.metallic_map.clone().unwrap_or(below.metallic_map),
            normal_map: self.normal_map.clone().unwrap_or(below.normal_map),
            occlusion_map: self.occlusion_map.clone().unwrap_or(below.occlusion_map),
            light_map: self.light_map.clone().unwrap_or(below.light_map),
            toon: self.toon.unwrap_or(below.toon),
            repeats: self.repeats.unwrap_or(below.repeats),
            map_alpha: self.map_alpha.unwrap_or(below.map_alpha),
            cull: self.cull.unwrap_or(below.cull),
            uv_transform: self.uv_transform.unwrap_or(below.uv_transform),
            second_uv_transform: self
                .second_uv_transform
                .unwrap_or(below.second_uv_transform),
            omission: self.omission.or(below.omission),
        }
    }
}

/// VRM's MToon shading: the key light shows the albedo on one side, and the shade colour on the other.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Toon {
    pub shade: Vec3,
    /// Moves the border toward the shaded side.
    shift: f32,
    /// 1 makes the border sharp.
    sharpness: f32,
}

impl Toon {
    /// What a file leaves out is as VRM has it.
    pub fn new(shade: Option<Vec3>, shift: Option<f32>, sharpness: Option<f32>) -> Self {
        Self {
            shade: shade.unwrap_or_default().max(Vec3::ZERO).min(Vec3::ONE),
            shift: shift.unwrap_or(0.0).clamp(-2.0, 2.0),
            sharpness: sharpness.unwrap_or(0.9).clamp(0.0, 0.99),
        }
    }

    /// `facing` is the cosine between the normal and the way to the light.
    pub fn lit_share(&self, facing: f32) -> f32 {
        (0.5 + 0.5 * (facing + self.shift) / (1.0 - self.sharpness)).clamp(0.0, 1.0)
    }
}

/// What the alpha of the albedo map and of the vertex colours does.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum MapAlpha {
    Ignored,
    /// Cuts out or blends, as the image's own alpha suggests.
    Automatic,
    /// Cuts out below this value.
    Mask(f32),
    Blend,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Cull {
    Back,
    Front,
    None,
}

#[derive(Clone, Debug, PartialEq)]
pub struct TextureRef {
    /// What an entity's `textures` property calls the texture. Empty if it cannot be replaced.
    pub name: String,
    pub source: TextureSource,
    pub sampler: Sampler,
    pub is_on_second_uvs: bool,
}

impl TextureRef {
    /// With no name, on the first UVs.
    pub fn new(source: TextureSource, sampler: Sampler) -> Self {
        Self {
            name: String::new(),
            source,
            sampler,
            is_on_second_uvs: false,
        }
    }

    pub fn read_as(self, reading: Reading) -> DataMap {
        DataMap {
            image: self,
            reading,
        }
    }
}

/// An image that holds numbers, not colours.
#[derive(Clone, Debug, PartialEq)]
pub struct DataMap {
    pub image: TextureRef,
    pub reading: Reading,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Reading {
    Red,
    Green,
    Blue,
    /// Roughness, as 1 less the red channel.
    Gloss,
    /// The same, of the alpha channel.
    GlossInAlpha,
    /// X to the right and Y to the top of the image, in red and green.
    Normal,
    /// A bump map, whose slopes give the normal.
    Height,
}

impl Reading {
    /// From 0 to 1.
    pub fn of(self, [red, green, blue, alpha]: [u8; 4]) -> f32 {
        let byte = match self {
            Self::Red | Self::Normal | Self::Height => red,
            Self::Green => green,
            Self::Blue => blue,
            Self::Gloss => u8::MAX - red,
            Self::GlossInAlpha => u8::MAX - alpha,
        };
        f32::from(byte) / 255.0
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Sampler {
    /// Along u and v.
    pub wrap: [Wrap; 2],
    /// Texels show as hard squares.
    pub is_nearest: bool,
}

impl Sampler {
    pub const CLAMPED: Self = Self::smooth([Wrap::Clamp; 2]);

    pub const fn smooth(wrap: [Wrap; 2]) -> Self {
        Self {
            wrap,
            is_nearest: false,
        }
    }
}

/// A smooth one is its wrap modes alone, as in the keys that released caches hold.
impl Fingerprint for Sampler {
    fn write_to(&self, hasher: &mut blake3::Hasher) {
        self.wrap[..].write_to(hasher);
        if self.is_nearest {
            "nearest".write_to(hasher);
        }
    }
}

#[derive(Clone, Debug, PartialEq)]
pub enum TextureSource {
    /// The places to look, most likely first. Never empty.
    Files(Vec<Url>),
    /// An image inside a model. Its URL is the model's, with a fragment that tells it from the others.
    Embedded(Url, Arc<Vec<u8>>),
    /// The picture of an Image entity.
    Entity(uuid::Uuid),
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Wrap {
    #[default]
    Repeat,
    Clamp,
    Mirror,
}

fingerprint_fields!(Toon: shade, shift, sharpness);
fingerprint_variants!(Cull);
fingerprint_variants!(Reading);
fingerprint_variants!(Wrap);
