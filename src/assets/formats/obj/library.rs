//! MTL files, which hold an OBJ model's materials.

use glam::Vec3;
use rustc_hash::FxHashMap;
use url::Url;

use super::{numbers, statements};
use crate::{
    assets::{
        file::ReadFile,
        formats::{
            ModelFeature, ModelFeatures, content,
            parts::{glow_of_map, linear_color},
            references::{external_texture, file_name, is_relative, resolve_path},
        },
    },
    base::text,
    model::{MapAlpha, Material, Reading, roughness_of_shininess},
};

const DEFAULT_DIFFUSE: Vec3 = Vec3::splat(0.9);
/// The values of `illum` that describe glass, which Overte never makes metallic.
const GLASS_MODELS: [&str; 3] = ["6", "7", "9"];
const OTHER_MAPS: [&str; 9] = [
    "bump", "map_bump", "norm", "disp", "map_ka", "map_ks", "map_ns", "map_pr", "map_pm",
];

pub struct Library<'a> {
    model: &'a Url,
    texture_folder: Option<&'a Url>,
    /// For each material, the rest of the line that starts with each keyword.
    definitions: FxHashMap<String, FxHashMap<String, String>>,
}

impl<'a> Library<'a> {
    pub fn new(model: &'a Url, texture_folder: Option<&'a Url>) -> Self {
        Self {
            model,
            texture_folder,
            definitions: FxHashMap::default(),
        }
    }

    /// A file that cannot be had leaves its materials plain.
    pub fn load(&mut self, path: &str, read: ReadFile<'_>) {
        // Overte looks only beside the model.
        let in_folder = (is_relative(path) && path != file_name(path)).then_some(path);
        let Some(text) = [file_name(path)]
            .into_iter()
            .chain(in_folder)
            .find_map(|path| {
                let file = read(&resolve_path(self.model, path)?).ok()?;
                text::decode(&content::unpack(&file).ok()?.bytes).ok()
            })
        else {
            return;
        };
        let mut definition = None;
        for (keyword, rest) in statements(&text) {
            if keyword == "newmtl" {
                definition = Some(self.definitions.entry(rest.into()).or_default());
            } else if let Some(definition) = &mut definition {
                definition.insert(keyword.to_ascii_lowercase(), rest.into());
            }
        }
    }

    pub fn note_features(&self, name: &str, features: &mut ModelFeatures) {
        for keyword in self
            .definitions
            .get(name)
            .into_iter()
            .flat_map(FxHashMap::keys)
        {
            features.note(ModelFeature::Roughness, keyword == "ns" || keyword == "pr");
            features.note(
                ModelFeature::OtherMaps,
                OTHER_MAPS.contains(&keyword.as_str()),
            );
        }
    }

    pub fn material(&self, name: &str) -> Material {
        let line = |keyword: &str| Some(self.definitions.get(name)?.get(keyword)?.as_str());
        let number = |keyword| numbers::<1>(line(keyword)?)[0];
        let color = |keyword| {
            let [red, green, blue] = numbers(line(keyword)?);
            Some(Vec3::new(red?, green.or(red)?, blue.or(red)?))
        };
        let path = |keyword| line(keyword).map(without_options);
        let map = |keyword| {
            let path = path(keyword)?;
            external_texture(
                "",
                &[path, file_name(path)],
                self.model,
                self.texture_folder,
            )
        };
        let emissive = linear_color(color("ke").unwrap_or_default());
        let emissive_map = map("map_ke");
        let is_glass = line("illum").is_some_and(|model| GLASS_MODELS.contains(&model));
        let uses_alpha = path("map_d").is_some() && path("map_d") == path("map_kd");
        let data = |keyword, reading| Some(map(keyword)?.read_as(reading));
        let roughness_map = data("map_pr", Reading::Red).or_else(|| data("map_ns", Reading::Gloss));
        let metallic_map = data("map_pm", Reading::Red).or_else(|| data("map_ks", Reading::Red));
        let bump_map =
            || data("map_bump", Reading::Height).or_else(|| data("bump", Reading::Height));
        Material {
            name: name.into(),
            albedo: linear_color(color("kd").unwrap_or(DEFAULT_DIFFUSE)),
            opacity: number("d")
                .or(number("tr").map(|clearness| 1.0 - clearness))
                .unwrap_or(1.0),
            emissive: if emissive_map.is_some() {
                glow_of_map(emissive)
            } else {
                emissive
            },
            metallic: if is_glass {
                0.0
            } else {
                number("pm")
                    .or(color("ks").map(Vec3::length))
                    .unwrap_or(0.0)
            },
            roughness: number("pr")
                .or(number("ns").map(roughness_of_shininess))
                .unwrap_or(1.0),
            roughness_map,
            metallic_map,
            normal_map: data("norm", Reading::Normal).or_else(bump_map),
            omission: line("disp").map(|_| "its displacement map"),
            albedo_map: map("map_kd"),
            emissive_map,
            map_alpha: if uses_alpha {
                MapAlpha::Automatic
            } else {
                MapAlpha::Ignored
            },
            ..Material::default()
        }
    }
}

/// The file name in a map's line, which may hold spaces and follows options such as `-s 2 2`.
fn without_options(mut line: &str) -> &str {
    let mut previous = "";
    while let Some((word, rest)) = line.split_once([' ', '\t']) {
        let is_value =
            previous.starts_with('-') || !previous.is_empty() && word.parse::<f32>().is_ok();
        if !word.starts_with('-') && !is_value {
            break;
        }
        // A negative number is a value, not an option that awaits one.
        previous = if word.parse::<f32>().is_ok() {
            "0"
        } else {
            word
        };
        line = rest.trim_start();
    }
    line
}
