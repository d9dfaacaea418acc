//! Overte's material JSON, as Material entities and FST files use it.

use anyhow::{Result, ensure};
use glam::{Affine2, Vec3};
use serde_json::Value;
use url::Url;
use uuid::Uuid;

use super::{
    content,
    json::{self, Lenient},
    parts::{glow_of_map, linear_color, repaired},
    references,
};
use crate::model::{
    Cull, MapAlpha, Material, MaterialLayer, Reading, Sampler, TextureRef, TextureSource, Toon,
    Wrap,
};

const FALLTHROUGH: &str = "fallthrough";
/// Keys whose effect is not drawn, each with the words for that.
const OMITTED: [(&str, &str); 8] = [
    ("scatteringMap", "its subsurface scattering"),
    ("splatMap", "its blended layers"),
    ("shadeMap", "its toon shade map"),
    ("shadingShiftMap", "its toon shading shift map"),
    ("matcapMap", "its matcap"),
    ("rimMap", "its rim light"),
    ("uvAnimationMaskMap", "its UV animation"),
    ("outlineWidthMode", "its outline"),
];

#[derive(Clone, Debug, PartialEq)]
#[allow(clippy::large_enum_variant, reason = "nearly every entry is a layer")]
pub enum MaterialEntry {
    Layer(MaterialLayer),
    /// Stands for the material of this Material entity.
    Entity(Uuid),
}

/// The materials in the file's order, at least one. Relative map URLs need a `base`.
pub fn parse_materials(json: &str, base: Option<&Url>) -> Result<Vec<MaterialEntry>> {
    if let Some(error) = content::mistaken(json.as_bytes(), "a material") {
        return Err(error);
    }
    let entries = entries(&json::parse(json)?, base);
    ensure!(
        !entries.is_empty(),
        "it has no material under \"materials\""
    );
    Ok(entries)
}

pub fn entries(document: &Value, base: Option<&Url>) -> Vec<MaterialEntry> {
    let listed = &document["materials"];
    let materials = if listed.is_array() {
        listed.items()
    } else {
        std::slice::from_ref(listed)
    };
    let entry = |material: &Value| match material {
        Value::Object(_) => Some(MaterialEntry::Layer(layer(material, base))),
        _ => entity_id(material.text()).map(MaterialEntry::Entity),
    };
    materials.iter().filter_map(entry).collect()
}

fn layer(json: &Value, base: Option<&Url>) -> MaterialLayer {
    let albedo = color(&json["albedo"]);
    let opacity = json["opacity"].number();
    let albedo_map = texture(&json["albedoMap"], base);
    let emissive_map = texture(&json["emissiveMap"], base);
    let emissive = match (color(&json["emissive"]), &emissive_map) {
        (color, Some(_)) => Some(glow_of_map(color.unwrap_or_default())),
        (color, None) => color,
    };
    let light_map = texture(&json["lightMap"], base);
    let toon = (json["model"] == "vrm_mtoon").then(|| {
        Toon::new(
            color(&json["shade"]),
            json["shadingShift"].number(),
            json["shadingToony"].number(),
        )
    });
    let metallic = json["metallic"].number();
    let roughness = json["roughness"].number();
    let data = |key: &str, reading| Some(texture(&json[key], base)?.read_as(reading));
    let roughness_map =
        data("roughnessMap", Reading::Red).or_else(|| data("glossMap", Reading::Gloss));
    let metallic_map =
        data("metallicMap", Reading::Red).or_else(|| data("specularMap", Reading::Red));
    let normal_map =
        data("normalMap", Reading::Normal).or_else(|| data("bumpMap", Reading::Height));
    let mut occlusion_map = data("occlusionMap", Reading::Red);
    if let Some(map) = &mut occlusion_map {
        map.image.is_on_second_uvs = json["occlusionMap"]["texCoord"] != 0;
    }
    let is_given = |key: &str| !["", "none", FALLTHROUGH].contains(&url_text(&json[key]));
    let omission = OMITTED
        .iter()
        .find(|(key, _)| is_given(key))
        .map(|(_, words)| *words);
    let scatters = json["scattering"].number().is_some_and(|share| share > 0.0);
    // Overte too takes opacity only from the albedo map.
    let has_own_opacity_map = texture(&json["opacityMap"], base).is_some_and(|map| {
        albedo_map
            .as_ref()
            .is_none_or(|albedo| albedo.source != map.source)
    });
    let omission = omission
        .or(scatters.then_some("its subsurface scattering"))
        .or(has_own_opacity_map.then_some("its opacity map, which must be its albedo map too"));
    let second_uv_transform = uv_transform(&json["texCoordTransform1"]);
    let unlit = json["unlit"].as_bool();
    let map_alpha = map_alpha(json, albedo_map.as_ref(), base);
    let cull = cull(&json["cullFaceMode"]);
    let uv_transform = uv_transform(&json["texCoordTransform0"]);

    let plain = Material::default();
    let own = repaired(Material {
        name: json["name"].text().into(),
        albedo: albedo.unwrap_or(plain.albedo),
        opacity: opacity.unwrap_or(plain.opacity),
        emissive: emissive.unwrap_or(plain.emissive),
        metallic: metallic.unwrap_or(plain.metallic),
        roughness: roughness.unwrap_or(plain.roughness),
        roughness_map,
        metallic_map,
        normal_map,
        occlusion_map,
        unlit: unlit.unwrap_or(plain.unlit),
        albedo_map,
        emissive_map,
        light_map,
        toon,
        repeats: true,
        map_alpha: map_alpha.unwrap_or(plain.map_alpha),
        cull: cull.unwrap_or(plain.cull),
        uv_transform: uv_transform.unwrap_or(plain.uv_transform),
        second_uv_transform: second_uv_transform.unwrap_or(plain.second_uv_transform),
        omission,
    });
    let covers = |key: &str, is_set: bool| {
        is_set || !(json["defaultFallthrough"] == true || url_text(&json[key]) == FALLTHROUGH)
    };
    // A map that shows through keeps its own use of alpha.
    let alpha_key = if covers("albedoMap", false) {
        "opacityMapMode"
    } else {
        "albedoMap"
    };
    MaterialLayer {
        name: own.name,
        albedo: covers("albedo", albedo.is_some()).then_some(own.albedo),
        opacity: covers("opacity", opacity.is_some()).then_some(own.opacity),
        emissive: covers("emissive", emissive.is_some()).then_some(own.emissive),
        metallic: covers("metallic", metallic.is_some()).then_some(own.metallic),
        roughness: covers("roughness", roughness.is_some()).then_some(own.roughness),
        roughness_map: covers("roughnessMap", own.roughness_map.is_some())
            .then_some(own.roughness_map),
        metallic_map: covers("metallicMap", own.metallic_map.is_some()).then_some(own.metallic_map),
        normal_map: covers("normalMap", own.normal_map.is_some()).then_some(own.normal_map),
        occlusion_map: covers("occlusionMap", own.occlusion_map.is_some())
            .then_some(own.occlusion_map),
        unlit: covers("unlit", unlit.is_some()).then_some(own.unlit),
        albedo_map: covers("albedoMap", own.albedo_map.is_some()).then_some(own.albedo_map),
        emissive_map: covers("emissiveMap", own.emissive_map.is_some()).then_some(own.emissive_map),
        light_map: covers("lightMap", own.light_map.is_some()).then_some(own.light_map),
        toon: covers("model", toon.is_some()).then_some(toon),
        repeats: None,
        map_alpha: covers(alpha_key, map_alpha.is_some()).then_some(own.map_alpha),
        cull: covers("cullFaceMode", cull.is_some()).then_some(own.cull),
        uv_transform: covers("texCoordTransform0", uv_transform.is_some())
            .then_some(own.uv_transform),
        second_uv_transform: covers("texCoordTransform1", second_uv_transform.is_some())
            .then_some(own.second_uv_transform),
        omission,
    }
}

fn color(json: &Value) -> Option<Vec3> {
    let channel = |keys: [&str; 3]| keys.iter().find_map(|key| json[key].number());
    let channels = json.numbers().or_else(|| {
        Some([
            channel(["x", "r", "red"])?,
            channel(["y", "g", "green"])?,
            channel(["z", "b", "blue"])?,
        ])
    })?;
    let is_linear = json[3] == false;
    Some(if is_linear {
        channels.into()
    } else {
        linear_color(channels.into())
    })
}

fn cull(json: &Value) -> Option<Cull> {
    match json.text() {
        "CULL_BACK" => Some(Cull::Back),
        "CULL_FRONT" => Some(Cull::Front),
        "CULL_NONE" => Some(Cull::None),
        _ => None,
    }
}

fn map_alpha(
    json: &Value,
    albedo_map: Option<&TextureRef>,
    base: Option<&Url>,
) -> Option<MapAlpha> {
    let cutoff = json["opacityCutoff"]
        .number()
        .unwrap_or(0.5)
        .clamp(0.0, 1.0);
    match json["opacityMapMode"].text() {
        "OPACITY_MAP_OPAQUE" => Some(MapAlpha::Ignored),
        "OPACITY_MAP_MASK" => Some(MapAlpha::Mask(cutoff)),
        "OPACITY_MAP_BLEND" => Some(MapAlpha::Blend),
        FALLTHROUGH => None,
        _ => {
            let albedo_source = &albedo_map?.source;
            let is_shared =
                texture(&json["opacityMap"], base).is_some_and(|map| map.source == *albedo_source);
            Some(if is_shared {
                MapAlpha::Automatic
            } else {
                MapAlpha::Ignored
            })
        }
    }
}

/// A 4 × 4 matrix whose keys name the row and the column.
fn uv_transform(json: &Value) -> Option<Affine2> {
    let [a, b, c, d, x, y] =
        ["r0c0", "r1c0", "r0c1", "r1c1", "r0c3", "r1c3"].map(|key| json[key].number());
    Some(Affine2::from_cols_array(&[a?, b?, c?, d?, x?, y?]))
}

fn url_text(map: &Value) -> &str {
    map.as_str().unwrap_or(map["url"].text()).trim()
}

fn texture(map: &Value, base: Option<&Url>) -> Option<TextureRef> {
    let text = Some(url_text(map)).filter(|text| !["", FALLTHROUGH].contains(text))?;
    let source = match (entity_id(text), base) {
        (Some(id), _) => TextureSource::Entity(id),
        (None, Some(base)) => TextureSource::Files(vec![references::resolve(base, text)?]),
        (None, None) => TextureSource::Files(vec![Url::parse(text).ok()?]),
    };
    let sampler = &map["sampler"];
    let wrap = ["wrapS", "wrapT"].map(|key| {
        match sampler[key].as_str().unwrap_or(sampler["wrap"].text()) {
            "clamp" | "border" => Wrap::Clamp,
            "mirror" | "mirrorOnce" => Wrap::Mirror,
            _ => Wrap::Repeat,
        }
    });
    let filter = sampler["filter"]
        .as_str()
        .unwrap_or(sampler["magFilter"].text());
    Some(TextureRef {
        name: String::new(),
        source,
        sampler: Sampler {
            wrap,
            is_nearest: filter == "point",
        },
        is_on_second_uvs: map["texCoord"] == 1,
    })
}

fn entity_id(text: &str) -> Option<Uuid> {
    // Without its hyphens it is more likely a file that is named by a hash.
    Uuid::parse_str(text)
        .ok()
        .filter(|id| !id.is_nil() && text.contains('-'))
}

#[cfg(test)]
mod tests {
    use glam::vec2;
    use serde_json::json;

    use super::*;

    const ID: &str = "{8f0c1c3e-58a2-4c0e-9d55-0a1b2c3d4e5f}";

    fn parsed(material: Value) -> MaterialLayer {
        let base = "atp:/looks/m.json".parse().unwrap();
        match parse_materials(&json!({"materials": material}).to_string(), Some(&base))
            .unwrap()
            .remove(0)
        {
            MaterialEntry::Layer(layer) => layer,
            other => panic!("{other:?}"),
        }
    }

    #[test]
    fn unset_properties_cover_unless_they_fall_through() {
        let below = Material {
            albedo: Vec3::X,
            opacity: 0.5,
            unlit: true,
            ..Material::default()
        };
        assert_eq!(parsed(json!({})).over(below.clone()), Material::default());
        assert_eq!(
            parsed(json!({"defaultFallthrough": true})),
            MaterialLayer::default()
        );
        let some = parsed(json!({"albedo": "fallthrough", "albedoMap": "fallthrough"}));
        assert_eq!(
            (some.albedo, some.albedo_map, some.map_alpha),
            (None, None, None)
        );
        assert_eq!((some.opacity, some.emissive_map), (Some(1.0), Some(None)));
    }

    #[test]
    fn colours_are_srgb_unless_marked() {
        let layer = parsed(
            json!({"albedo": {"red": 1, "green": 0.5, "blue": 0}, "emissive": [3, 0.5, 0, false]}),
        );
        assert!(
            layer
                .albedo
                .unwrap()
                .abs_diff_eq(Vec3::new(1.0, 0.214, 0.0), 1e-3)
        );
        assert_eq!(layer.emissive, Some(Vec3::new(3.0, 0.5, 0.0)));
        let wild = parsed(json!({"albedo": [255, -1, 0], "emissive": [1e30, 0, 0], "opacity": 7}));
        assert_eq!((wild.albedo, wild.opacity), (Some(Vec3::X), Some(1.0)));
        assert!(wild.emissive.unwrap().is_finite());
    }

    #[test]
    fn maps() {
        let layer = parsed(json!({
            "albedoMap": {"url": "a b.png", "sampler": {"wrap": "clamp", "wrapT": "mirror"}},
            "opacityMap": "./a b.png",
            "emissiveMap": ID,
            "texCoordTransform0": {"r0c0": 2, "r1c0": 0, "r0c1": 0, "r1c1": 3, "r0c3": 0.5, "r1c3": 0},
            "defaultFallthrough": true,
        }));
        let map = layer.albedo_map.unwrap().unwrap();
        assert_eq!(
            map.source,
            TextureSource::Files(vec!["atp:/looks/a%20b.png".parse().unwrap()])
        );
        assert_eq!(map.sampler.wrap, [Wrap::Clamp, Wrap::Mirror]);
        assert_eq!(layer.map_alpha, Some(MapAlpha::Automatic));
        assert_eq!(
            layer.emissive_map.unwrap().unwrap().source,
            TextureSource::Entity(ID.parse().unwrap())
        );
        assert_eq!(layer.emissive, Some(Vec3::ONE));
        assert_eq!(
            layer.uv_transform.unwrap().transform_point2(vec2(1.0, 1.0)),
            vec2(2.5, 3.0)
        );
        let masked = parsed(json!({"opacityMapMode": "OPACITY_MAP_MASK", "opacityCutoff": 0.25}));
        assert_eq!(masked.map_alpha, Some(MapAlpha::Mask(0.25)));
    }

    #[test]
    fn what_is_not_drawn_is_named() {
        for (material, words) in [
            (json!({"scattering": 0.8}), "scattering"),
            (json!({"opacityMap": "a.png"}), "opacity map"),
        ] {
            assert!(parsed(material).omission.unwrap().contains(words));
        }
        assert_eq!(
            parsed(json!({"scattering": 0, "opacityMap": "a.png", "albedoMap": "a.png"})).omission,
            None
        );
    }

    #[test]
    fn lists_references_and_mistakes() {
        let entries = parse_materials(
            &json!({"materials": [ID, null, {"name": "b"}]}).to_string(),
            None,
        )
        .unwrap();
        assert_eq!(entries[0], MaterialEntry::Entity(ID.parse().unwrap()));
        assert!(matches!(&entries[1..], [MaterialEntry::Layer(layer)] if layer.name == "b"));
        for (text, words) in [
            ("", "empty"),
            ("<html>", "HTML"),
            ("{\n,", "line 2"),
            ("{}", "no material"),
        ] {
            let error = format!("{:#}", parse_materials(text, None).unwrap_err());
            assert!(error.contains(words), "{error}");
        }
    }
}
