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
    model::{Cull, MapAlpha, Material, Reading, Sampler, TextureRef, TextureSource, Toon, Wrap},
};

const NEAREST: usize = 9728;
const CLAMP_TO_EDGE: usize = 33071;
const MIRRORED_REPEAT: usize = 33648;

/// Extensions whose effect is not drawn, each with the words for that.
const OMITTED: [(&str, &str); 5] = [
    ("KHR_materials_transmission", "its transmission"),
    ("KHR_materials_clearcoat", "its clear coat"),
    ("KHR_materials_sheen", "its sheen"),
    ("KHR_materials_iridescence", "its iridescence"),
    ("KHR_materials_anisotropy", "its anisotropy"),
];

/// How a map lies on its mesh.
#[derive(Clone, Copy, PartialEq)]
struct MapPlacement {
    uv_set: usize,
    transform: Affine2,
}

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

    /// The material, and the numbers of the UV sets that are to be its first and its second.
    pub fn convert(&mut self, index: &Value) -> (Material, [usize; 2]) {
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
        let (packed, normals) = (
            &physical["metallicRoughnessTexture"],
            &json["normalTexture"],
        );
        let (glow, occlusion) = (&json["emissiveTexture"], &json["occlusionTexture"]);
        let placements = |slots: &[&Value]| {
            Vec::from_iter(
                slots
                    .iter()
                    .filter(|slot| slot.is_object())
                    .map(|slot| MapPlacement::of(slot)),
            )
        };
        let first = placements(&[albedo_slot, glow, normals, packed, occlusion])
            .first()
            .copied()
            .unwrap_or(MapPlacement::plain(0));
        let second = placements(&[glow, occlusion])
            .into_iter()
            .find(|placement| *placement != first)
            .unwrap_or(MapPlacement::plain(1));
        let is_used = |(name, _): &&(&str, _)| json["extensions"].get(name).is_some();
        let mut omission = OMITTED.iter().find(is_used).map(|(_, words)| *words);
        let mut map = |slot: &Value, may_be_second: bool| {
            let image = self.texture(slot)?;
            let placement = MapPlacement::of(slot);
            let is_on_second_uvs = placement != first;
            if is_on_second_uvs && !(may_be_second && placement == second) {
                // No map is better than one in the wrong place.
                omission = Some("a map that lies on UVs of its own");
                return None;
            }
            Some(TextureRef {
                is_on_second_uvs,
                ..image
            })
        };
        let (albedo_map, emissive_map) = (map(albedo_slot, false), map(glow, true));
        let normal_map = map(normals, false).map(|image| image.read_as(Reading::Normal));
        let occlusion_map = map(occlusion, true).map(|image| image.read_as(Reading::Red));
        let (metallic, roughness, metallic_map, roughness_map) = match glossy {
            Some(glossy) => {
                let image = map(&glossy["specularGlossinessTexture"], false);
                let gloss = glossy["glossinessFactor"].number().unwrap_or(1.0);

                (
                    0.0,
                    1.0 - gloss,
                    None,
                    image.map(|image| image.read_as(Reading::GlossInAlpha)),
                )
            }
            None => {
                let image = map(packed, false);
                let factor = |name: &str| physical[name].number().unwrap_or(1.0);
                // Beside a map the factor is only a ceiling, and most mapped surfaces are not metal.
                let is_known = physical.is_object() && packed.is_null();
                (
                    if is_known {
                        factor("metallicFactor")
                    } else {
                        0.0
                    },
                    factor("roughnessFactor"),
                    image.clone().map(|image| image.read_as(Reading::Blue)),
                    image.map(|image| image.read_as(Reading::Green)),
                )
            }
        };
        let toon = json["extensions"].get("VRMC_materials_mtoon").map(|toon| {
            Toon::new(
                toon["shadeColorFactor"].numbers().map(Vec3::from_array),
                toon["shadingShiftFactor"].number(),
                toon["shadingToonyFactor"].number(),
            )
        });
        let material = Material {
            name: json["name"].text().into(),
            albedo: color.truncate(),
            // Overte heeds this even in an opaque material.
            opacity: color.w,
            emissive: json["emissiveFactor"]
                .numbers()
                .filter(|_| emissive_map.is_some() || !glow.is_object())
                .map_or(Vec3::ZERO, Vec3::from_array),
            metallic,
            roughness,
            // VRM marks a toon material unlit, for viewers that lack its shading.
            unlit: toon.is_none() && json["extensions"].get("KHR_materials_unlit").is_some(),
            toon,
            albedo_map,
            emissive_map,
            roughness_map,
            metallic_map,
            normal_map,
            occlusion_map,
            map_alpha,
            cull: if json["doubleSided"] == true {
                Cull::None
            } else {
                Cull::Back
            },
            uv_transform: first.transform,
            second_uv_transform: second.transform,
            omission,
            ..Material::default()
        };
        (material, [first.uv_set, second.uv_set])
    }

    fn texture(&mut self, slot: &Value) -> Option<TextureRef> {
        let document = self.document;
        let texture = document.json["textures"].at(&slot["index"]);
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

impl MapPlacement {
    fn plain(uv_set: usize) -> Self {
        Self {
            uv_set,
            transform: Affine2::IDENTITY,
        }
    }

    fn of(slot: &Value) -> Self {
        let json = &slot["extensions"]["KHR_texture_transform"];
        Self {
            uv_set: json["texCoord"]
                .whole()
                .or(slot["texCoord"].whole())
                .unwrap_or(0),
            transform: Affine2::from_scale_angle_translation(
                json["scale"].numbers().map_or(Vec2::ONE, Vec2::from_array),
                -json["rotation"].number().unwrap_or(0.0),
                json["offset"]
                    .numbers()
                    .map_or(Vec2::ZERO, Vec2::from_array),
            ),
        }
    }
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
        ..TextureRef::new(source, Sampler::default())
    })
}
