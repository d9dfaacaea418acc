//! glTF materials and the images that they name.

use std::sync::Arc;

use glam::{Affine2, Vec2, Vec3, Vec4};
use percent_encoding::percent_decode_str;
use rustc_hash::FxHashMap;
use serde_json::Value;

use super::document::{Document, data_uri};
use crate::{
    assets::formats::{
        json::Lenient,
        references::{file_name, inside, resolve_file},
    },
    model::{Cull, MapAlpha, Material, Sampler, TextureRef, TextureSource, Toon, Wrap},
};

const NEAREST: usize = 9728;
const CLAMP_TO_EDGE: usize = 33071;
const MIRRORED_REPEAT: usize = 33648;

pub struct GltfMaterials<'a> {
    document: &'a Document<'a>,
    images: FxHashMap<usize, Option<TextureRef>>,
}

impl<'a> GltfMaterials<'a> {
    pub fn new(document: &'a Document<'a>) -> Self {
        Self {
            document,
            images: FxHashMap::default(),
        }
    }

    /// The material, and the number of the UV set that its maps use.
    pub fn convert(&mut self, index: &Value) -> (Material, usize) {
        let json = self.document.json["materials"].at(index);
        let physical = &json["pbrMetallicRoughness"];
        let glossy = json["extensions"].get("KHR_materials_pbrSpecularGlossiness");
        let (color, albedo_slot) = match glossy {
            Some(glossy) => (&glossy["diffuseFactor"], &glossy["diffuseTexture"]),
            None => (&physical["baseColorFactor"], &physical["baseColorTexture"]),
        };
        let color = color.numbers().map_or(Vec4::ONE, Vec4::from_array);
        let map_alpha = match json["alphaMode"].text() {
            "MASK" => MapAlpha::Mask(json["alphaCutoff"].number().unwrap_or(0.5).clamp(0.0, 1.0)),
            "BLEND" => MapAlpha::Blend,
            _ => MapAlpha::Ignored,
        };
        // Beside a map the factor is only a ceiling, and most mapped surfaces are not metal.
        let factor_is_metallic = physical.is_object()
            && glossy.is_none()
            && physical["metallicRoughnessTexture"].is_null();
        let leading_slot = if albedo_slot.is_object() {
            albedo_slot
        } else {
            &json["emissiveTexture"]
        };
        let placement = &leading_slot["extensions"]["KHR_texture_transform"];
        let toon = json["extensions"].get("VRMC_materials_mtoon").map(|toon| {
            Toon::new(
                toon["shadeColorFactor"].numbers().map(Vec3::from_array),
                toon["shadingShiftFactor"].number(),
                toon["shadingToonyFactor"].number(),
            )
        });
        let mut material = Material {
            name: json["name"].text().into(),
            albedo: color.truncate(),
            // Overte heeds this even in an opaque material.
            opacity: color.w,
            emissive: json["emissiveFactor"]
                .numbers()
                .map_or(Vec3::ZERO, Vec3::from_array),
            metallic: if factor_is_metallic {
                physical["metallicFactor"].number().unwrap_or(1.0)
            } else {
                0.0
            },
            // VRM marks a toon material unlit, for viewers that lack its shading.
            unlit: toon.is_none() && json["extensions"].get("KHR_materials_unlit").is_some(),
            toon,
            albedo_map: self.texture(albedo_slot),
            emissive_map: self.texture(&json["emissiveTexture"]),
            map_alpha,
            cull: if json["doubleSided"] == true {
                Cull::None
            } else {
                Cull::Back
            },
            uv_transform: Affine2::from_scale_angle_translation(
                placement["scale"]
                    .numbers()
                    .map_or(Vec2::ONE, Vec2::from_array),
                -placement["rotation"].number().unwrap_or(0.0),
                placement["offset"]
                    .numbers()
                    .map_or(Vec2::ZERO, Vec2::from_array),
            ),
            ..Material::default()
        };
        // A mesh keeps one set of UVs, and no glow is better than one in the wrong place.
        let glow = &json["emissiveTexture"];
        if glow.is_object()
            && (uv_set(glow) != uv_set(leading_slot)
                || glow["extensions"]["KHR_texture_transform"] != *placement)
        {
            material.emissive = Vec3::ZERO;
            material.emissive_map = None;
        }
        (material, uv_set(leading_slot))
    }

    fn texture(&mut self, slot: &Value) -> Option<TextureRef> {
        let document = self.document;
        let texture = document.json["textures"].at(&slot["index"]);
        // Basis images cannot be decoded, but naming one lets the user hear why a map is missing.
        let extension = |name: &str| &texture["extensions"][name]["source"];
        let sources = [
            extension("EXT_texture_webp"),
            &texture["source"],
            extension("KHR_texture_basisu"),
        ];
        let image = sources
            .into_iter()
            .filter_map(Value::whole)
            .find_map(|index| {
                self.images
                    .entry(index)
                    .or_insert_with(|| image(document, index))
                    .clone()
            })?;
        let sampler = document.json["samplers"].at(&texture["sampler"]);
        let wrap = ["wrapS", "wrapT"].map(|key| match sampler[key].whole() {
            Some(CLAMP_TO_EDGE) => Wrap::Clamp,
            Some(MIRRORED_REPEAT) => Wrap::Mirror,
            _ => Wrap::Repeat,
        });
        let is_nearest = sampler["magFilter"].whole() == Some(NEAREST);
        Some(TextureRef {
            sampler: Sampler { wrap, is_nearest },
            ..image
        })
    }
}

fn uv_set(slot: &Value) -> usize {
    let replaced = &slot["extensions"]["KHR_texture_transform"]["texCoord"];
    replaced.whole().or(slot["texCoord"].whole()).unwrap_or(0)
}

fn image(document: &Document, index: usize) -> Option<TextureRef> {
    let json = &document.json["images"][index];
    let embedded = |bytes| {
        let url = inside(document.url(), &format!("image{index}"));
        (String::new(), TextureSource::Embedded(url, Arc::new(bytes)))
    };
    let uri = json["uri"].text();
    let (name, source) = if uri.is_empty() {
        let bytes = document.view(&json["bufferView"]).ok()?;
        document.count_bytes(bytes.len()).ok()?;
        embedded(bytes.to_vec())
    } else if let Some(bytes) = data_uri(uri) {
        embedded(bytes.ok()?)
    } else {
        let url = resolve_file(document.url(), uri)?;
        let name = percent_decode_str(file_name(url.path()))
            .decode_utf8_lossy()
            .into_owned();
        (name, TextureSource::Files(vec![url]))
    };
    Some(TextureRef {
        name,
        source,
        sampler: Default::default(),
    })
}
