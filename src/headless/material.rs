//! The materials that take no diffuse light from the sky, which any client may change. Any other is a fault.

use std::{path::Path, sync::Arc};

use anyhow::{Context, Result, ensure};
use glam::{Vec3, Vec4};
use gltf::material::AlphaMode;

use super::images::{DecodedTexture, Images};

const SPECULAR: &str = "KHR_materials_specular";
const TRANSMISSION: &str = "KHR_materials_transmission";
pub const EXTENSIONS: [&str; 4] = [
    "KHR_materials_unlit",
    "KHR_materials_emissive_strength",
    SPECULAR,
    TRANSMISSION,
];
/// An albedo above this would show the compositor's light.
const NEARLY_BLACK: f32 = 0.004;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Shading {
    Unlit,
    /// A texture that glows, on a base that is nearly black.
    NeverBlack,
    /// Clear glass that glows: it multiplies the opaque picture behind it, and adds to it.
    Filter,
    /// A metal that glows, and that its occlusion map keeps all diffuse light from.
    Glossy,
}

#[derive(Clone)]
pub struct LoadedMaterial {
    pub shading: Shading,
    pub color: Vec4,
    pub diffuse: Option<Arc<DecodedTexture>>,
    pub emission: Option<Arc<DecodedTexture>>,
    pub emission_color: Vec3,
    pub normals: Option<Arc<DecodedTexture>>,
    pub roughness: f32,
    pub alpha_mode: AlphaMode,
    pub alpha_cutoff: f32,
    pub double_sided: bool,
}

/// The parameters that a client has set.
#[derive(Clone, Default)]
pub struct MaterialChanges {
    pub color: Option<Vec4>,
    pub diffuse: Option<Arc<DecodedTexture>>,
    pub emission: Option<Arc<DecodedTexture>>,
}

impl LoadedMaterial {
    /// Opaque and untextured, with two sides.
    pub fn plain() -> Self {
        Self {
            shading: Shading::Unlit,
            color: Vec4::ONE,
            diffuse: None,
            emission: None,
            emission_color: Vec3::ZERO,
            normals: None,
            roughness: 1.0,
            alpha_mode: AlphaMode::Opaque,
            alpha_cutoff: 0.0,
            double_sided: true,
        }
    }

    pub fn read(
        material: &gltf::Material<'_>,
        model: &Path,
        binary: &[u8],
        images: &Images,
    ) -> Result<Self> {
        let shading = shading_of(material)
            .context("a material is lit, so its look would depend on the user's sky")?;
        let base = material.pbr_metallic_roughness();
        let color = Vec4::from(base.base_color_factor());
        ensure!(
            shading != Shading::Unlit || color == Vec4::ONE,
            "a material has a colour, which a compositor may round"
        );
        let read = |texture: Option<gltf::Texture<'_>>| {
            texture
                .map(|texture| images.of_model(model, binary, &texture))
                .transpose()
        };
        let occlusion = read(material.occlusion_texture().map(|map| map.texture()))?;
        ensure!(
            occlusion.is_none_or(|map| map.is_black()),
            "a material is lit where its occlusion map is not black, so its look would depend on the user's sky"
        );
        Ok(Self {
            shading,
            color,
            diffuse: read(base.base_color_texture().map(|map| map.texture()))?,
            emission: read(material.emissive_texture().map(|map| map.texture()))?,
            emission_color: Vec3::from(material.emissive_factor())
                * material.emissive_strength().unwrap_or(1.0),
            normals: read(material.normal_texture().map(|map| map.texture()))?,
            roughness: base.roughness_factor(),
            alpha_mode: material.alpha_mode(),
            alpha_cutoff: material.alpha_cutoff().unwrap_or(0.5),
            double_sided: material.double_sided(),
        })
    }

    pub fn with(&self, changes: MaterialChanges) -> Self {
        Self {
            color: changes.color.unwrap_or(self.color),
            diffuse: changes.diffuse.or_else(|| self.diffuse.clone()),
            emission: changes.emission.or_else(|| self.emission.clone()),
            normals: self.normals.clone(),
            ..*self
        }
    }

    pub fn is_loaded(&self, frame: u64) -> bool {
        let mut textures = self.diffuse.iter().chain(&self.emission);
        textures.all(|texture| texture.is_loaded(frame))
    }
}

fn shading_of(material: &gltf::Material<'_>) -> Option<Shading> {
    if material.unlit() {
        return Some(Shading::Unlit);
    }
    let base = material.pbr_metallic_roughness();
    if base.metallic_factor() == 1.0 && material.occlusion_texture().is_some() {
        return base
            .metallic_roughness_texture()
            .is_none()
            .then_some(Shading::Glossy);
    }
    let factor = |extension, name| material.extension_value(extension)?.get(name)?.as_f64();
    let only_glows = factor(SPECULAR, "specularFactor") == Some(0.0)
        && base.metallic_factor() == 0.0
        && base.base_color_texture().is_none()
        && material.emissive_factor() == [1.0; 3]
        && material.alpha_mode() == AlphaMode::Opaque;
    let is_dark = Vec4::from(base.base_color_factor())
        .truncate()
        .max_element()
        <= NEARLY_BLACK;
    let emission_set = material.emissive_texture()?.tex_coord();
    match (factor(TRANSMISSION, "transmissionFactor"), emission_set) {
        _ if !only_glows => None,
        (Some(1.0), 1) if base.roughness_factor() == 0.0 => Some(Shading::Filter),
        (None, 0) if is_dark => Some(Shading::NeverBlack),
        _ => None,
    }
}
