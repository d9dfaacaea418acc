//! The four materials of a baked file. Only the glossy one depends on the compositor's sky light.

use std::{io::Cursor, sync::Arc};

use anyhow::{Context, Result};
use gltf::json::{
    self, Index,
    material::{
        AlphaCutoff, AlphaMode, EmissiveFactor, NormalTexture, OcclusionTexture,
        PbrBaseColorFactor, PbrMetallicRoughness, StrengthFactor,
    },
    texture::Info,
    validation::Checked::Valid,
};
use image::{ImageFormat, RgbImage};
use serde_json::json;

use super::{
    Textures,
    writer::{GlbWriter, ImageSource},
};
use crate::{
    base::{file::CachedFile, fingerprint::Fingerprint},
    model::{Sampler, baked::Alpha, gloss::Gloss, texture::Texture},
};

/// Stardust 0.51 replaces a material by any other that looks alike, ignoring whether it is lit.
/// A roughness that nobody else uses keeps ours apart; unlit materials do not show it.
pub const SIGNATURE_ROUGHNESS: f32 = 0.9137;
/// An albedo that the compositor's light turns into a few 255ths, whatever the sky.
const NEARLY_BLACK: f32 = 0.002;

/// Shows its texture times the vertex colours.
pub fn unlit(writer: &mut GlbWriter, alpha: Alpha, texture: Option<Info>) -> Index<json::Material> {
    let mut material = matt([1.0; 4], SIGNATURE_ROUGHNESS);
    match alpha {
        Alpha::Opaque => {}
        Alpha::Mask(cutoff) => {
            material.alpha_mode = Valid(AlphaMode::Mask);
            material.alpha_cutoff = Some(AlphaCutoff(f32::from(cutoff) / 255.0));
        }
        Alpha::Blend => material.alpha_mode = Valid(AlphaMode::Blend),
    }
    material.pbr_metallic_roughness.base_color_texture = texture;
    writer.unlit_material(material)
}

/// Shows its texture as it is, but for black, which is a little lighter.
pub fn never_black(writer: &mut GlbWriter, texture: Info) -> Index<json::Material> {
    let albedo = [NEARLY_BLACK, NEARLY_BLACK, NEARLY_BLACK, 1.0];
    writer.material(glowing(matt(albedo, SIGNATURE_ROUGHNESS), texture))
}

/// A metal, since its colour then says freely what it mirrors. A black occlusion map keeps diffuse light off it.
pub fn glossy(
    writer: &mut GlbWriter,
    gloss: &Gloss,
    matt_map: Option<Info>,
    textures: Textures,
) -> Result<Index<json::Material>> {
    // Stardust merges materials without regard to normal maps or emissive strength, but tells any two roughnesses apart.
    let [low, high, ..] = *gloss.fingerprint().as_bytes();
    let signature = f32::from(u16::from_le_bytes([low, high])) * 1e-7;
    let mut material = matt(
        gloss.mirror.extend(gloss.opacity).into(),
        gloss.roughness + signature,
    );
    let mut own = |map: &Option<Arc<Texture>>| {
        map.as_deref()
            .map(|map| texture(writer, map, textures))
            .transpose()
    };
    material.pbr_metallic_roughness.metallic_factor = StrengthFactor(1.0);
    material.pbr_metallic_roughness.base_color_texture = own(&gloss.mirror_map)?;
    material.normal_texture = own(&gloss.normal_map)?.map(|map| NormalTexture {
        index: map.index,
        scale: 1.0,
        tex_coord: 0,
        extensions: None,
        extras: Default::default(),
    });
    material.occlusion_texture = Some(OcclusionTexture {
        index: writer
            .texture("black", Sampler::CLAMPED, black_image)?
            .index,
        strength: StrengthFactor(1.0),
        tex_coord: 0,
        extensions: None,
        extras: Default::default(),
    });
    material.emissive_texture = matt_map;
    material.emissive_factor = EmissiveFactor(gloss.matt.into());
    if gloss.opacity < 1.0 {
        material.alpha_mode = Valid(AlphaMode::Blend);
        // Bevy multiplies emission by the opacity once before it blends.
        extend(
            &mut material,
            "KHR_materials_emissive_strength",
            json!({"emissiveStrength": gloss.opacity.recip()}),
        );
    }
    Ok(writer.material(material))
}

fn black_image() -> Result<ImageSource> {
    let mut png = Cursor::new(Vec::new());
    RgbImage::new(1, 1).write_to(&mut png, ImageFormat::Png)?;
    Ok(ImageSource::Embedded(png.into_inner()))
}

/// Black until it is given its gain. Stardust compares colours only up to 1, so it would not tell that from white.
pub fn filter(writer: &mut GlbWriter, placeholder: &CachedFile) -> Result<Index<json::Material>> {
    let image = || Ok(ImageSource::Uri(placeholder.name().into()));
    let added = Info {
        tex_coord: 1,
        ..writer.texture(placeholder.name(), Sampler::CLAMPED, image)?
    };
    // Any roughness would blur what is seen through it.
    let mut material = glowing(matt([0.0, 0.0, 0.0, 1.0], 0.0), added);
    extend(
        &mut material,
        "KHR_materials_transmission",
        json!({"transmissionFactor": 1}),
    );
    Ok(writer.material(material))
}

pub fn texture(writer: &mut GlbWriter, texture: &Texture, textures: Textures) -> Result<Info> {
    let Texture { file, sampler, .. } = texture;
    writer.texture(file.name(), *sampler, || match textures {
        Textures::Beside if file.is_shared() => Ok(ImageSource::Uri(file.name().into())),
        _ => std::fs::read(file.path())
            .map(ImageSource::Embedded)
            .context("cannot read a converted texture"),
    })
}

fn matt(albedo: [f32; 4], roughness: f32) -> json::Material {
    json::Material {
        pbr_metallic_roughness: PbrMetallicRoughness {
            base_color_factor: PbrBaseColorFactor(albedo),
            metallic_factor: StrengthFactor(0.0),
            roughness_factor: StrengthFactor(roughness),
            ..PbrMetallicRoughness::default()
        },
        ..json::Material::default()
    }
}

/// Adds a texture, and mirrors nothing.
fn glowing(mut material: json::Material, texture: Info) -> json::Material {
    material.emissive_texture = Some(texture);
    material.emissive_factor = EmissiveFactor([1.0; 3]);
    extend(
        &mut material,
        "KHR_materials_specular",
        json!({"specularFactor": 0}),
    );
    material
}

fn extend(material: &mut json::Material, extension: &str, value: serde_json::Value) {
    let extensions = material.extensions.get_or_insert_default();
    extensions.others.insert(extension.into(), value);
}
