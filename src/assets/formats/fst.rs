//! FST files: `key = value` lines that wrap a model, to move it or change its materials and joints.

use anyhow::{Context, Result, ensure};
use glam::{Affine3A, EulerRot, Quat, Vec3};
use percent_encoding::percent_decode_str;
use rustc_hash::FxHashMap;
use serde_json::Value;
use url::Url;

use super::{
    Wrappers, content, decode_parts, fst_joints,
    json::{self, Lenient},
    materials::{self, MaterialEntry},
    parts::PartList,
    references::{resolve, resolve_file},
    selects_part,
};
use crate::{
    assets::file::{File, ReadFile},
    base::text,
    model::{MaterialLayer, Part},
};

const DEEPEST_NESTING: usize = 8;
/// Real files give a part one or two. Past this the lowest are dropped.
const MOST_LAYERS: usize = 16;

type Settings<'a> = FxHashMap<&'a str, &'a str>;

/// Every line's key and value.
pub struct Lines<'a>(Vec<(&'a str, &'a str)>);

impl<'a> Lines<'a> {
    /// The two sides of each `key = name = value` line.
    pub fn pairs(&self, wanted: &str) -> impl Iterator<Item = (&'a str, &'a str)> {
        let values = self.0.iter().filter(move |(key, _)| *key == wanted);
        values.filter_map(|(_, value)| split(value))
    }
}

fn split(line: &str) -> Option<(&str, &str)> {
    let (key, value) = line.split_once('=')?;
    Some((key.trim(), value.trim())).filter(|(_, value)| !value.is_empty())
}

/// From lines such as `bs = JawOpen = mouth_Open = 0.7`.
fn mouth_shapes(lines: &Lines<'_>) -> impl Iterator<Item = (String, f32)> {
    let shapes = lines.pairs("bs").filter(|(name, _)| *name == "JawOpen");
    shapes.map(|(_, shape)| {
        let (name, weight) = split(shape).unwrap_or((shape, ""));
        (name.into(), weight.parse().unwrap_or(1.0))
    })
}

pub fn decode(file: &File, outer: &Wrappers, read: ReadFile<'_>) -> Result<PartList> {
    ensure!(
        !outer.urls.contains(&file.url),
        "its FST files name each other in a circle"
    );
    ensure!(
        outer.urls.len() < DEEPEST_NESTING,
        "its FST files nest more than {DEEPEST_NESTING} deep"
    );
    let text = text::decode(&file.bytes)?;
    let lines = Lines(text.split(['\n', '\r']).filter_map(split).collect());
    let settings: Settings = lines.0.iter().copied().collect();

    let base = settings
        .get("baseURL")
        .and_then(|base| resolve(&file.url, base));
    let base = base.as_ref().unwrap_or(&file.url);
    let name = settings
        .get("filename")
        .context("it is an FST file with no \"filename\" line")?;
    let url = resolve_file(base, name)
        .with_context(|| format!("its filename \"{name}\" is not a valid URL"))?;
    let folder = |path: &&str| resolve_file(base, &format!("{}/", path.trim_end_matches('/')));
    let wrappers = Wrappers {
        urls: outer.urls.iter().chain([&file.url]).cloned().collect(),
        texture_folder: settings
            .get("texdir")
            .and_then(folder)
            .or_else(|| outer.texture_folder.clone()),
        mouth: outer.mouth.or_named(mouth_shapes(&lines)),
    };
    let mut parts = read(&url)
        .and_then(|model| decode_parts(&model, &wrappers, read))
        .with_context(|| format!("cannot use its model {name}"))?;

    fst_joints::apply(&lines, &mut parts);
    let offset = offset(&settings);
    parts.skeleton.root = offset * parts.skeleton.root;
    for part in &mut parts.parts {
        part.transform = offset * part.transform;
    }
    if let Some(map) = settings.get("materialMap") {
        match json::parse(map) {
            Ok(map) => {
                parts
                    .omissions
                    .extend(apply_material_map(&map, base, &mut parts.parts, read))
            }
            Err(error) => parts
                .omissions
                .push(bad_material_map(&file.url, &text, map, &error)),
        }
    }
    Ok(parts)
}

/// `map` is a slice of `text`.
fn bad_material_map(file: &Url, text: &str, map: &str, error: &anyhow::Error) -> String {
    let before = text[..map.as_ptr().addr() - text.as_ptr().addr()].replace("\r\n", "\n");
    let line = before.split(['\n', '\r']).count();
    // The parser's own line number would count from the map.
    let cause = format!("{error:#}").replace(" at line 1 column ", " at its character ");
    format!("the materialMap at line {line} of {file} is left out: {cause}")
}

fn offset(settings: &Settings) -> Affine3A {
    let number = |key: &str| {
        settings
            .get(key)?
            .parse::<f32>()
            .ok()
            .filter(|number| number.is_finite())
    };
    let [x, y, z] = ["rx", "ry", "rz"].map(|key| number(key).unwrap_or(0.0).to_radians());
    Affine3A::from_scale_rotation_translation(
        Vec3::splat(number("scale").filter(|scale| *scale != 0.0).unwrap_or(1.0)),
        Quat::from_euler(EulerRot::ZYX, z, y, x),
        ["tx", "ty", "tz"]
            .map(|key| number(key).unwrap_or(0.0))
            .into(),
    )
}

/// Gives a message for each material file that does not parse.
fn apply_material_map(
    map: &Value,
    base: &Url,
    parts: &mut [Part],
    read: ReadFile<'_>,
) -> Vec<String> {
    let mut files = MaterialFiles {
        read,
        known: FxHashMap::default(),
        omissions: Vec::new(),
    };
    let groups = if map.is_array() {
        map.items()
    } else {
        std::slice::from_ref(map)
    };
    for group in groups.iter().filter_map(Value::as_object) {
        // Overte takes an object's keys in sorted order, which decides their priorities.
        let mut rules: Vec<_> = group.iter().collect();
        rules.sort_by_key(|(selector, _)| *selector);
        for (selector, material) in rules {
            let picks =
                |index: &usize| selects_part(selector, *index, &parts[*index].material.name);
            let picked: Vec<usize> = (0..parts.len()).filter(picks).collect();
            let layer = match material.as_str() {
                _ if picked.is_empty() => None,
                Some(reference) => resolve(base, reference).and_then(|url| files.layer(url)),
                None => choose(&materials::entries(material, Some(base)), None),
            };
            let Some(layer) = layer else { continue };
            for index in picked {
                let layers = &mut parts[index].layers;
                if layers.len() == MOST_LAYERS {
                    layers.remove(0);
                }
                layers.push(layer.clone());
            }
        }
    }
    files.omissions
}

/// Reads each file once, however many of its materials are used.
struct MaterialFiles<'a> {
    read: ReadFile<'a>,
    known: FxHashMap<Url, Vec<MaterialEntry>>,
    omissions: Vec<String>,
}

impl MaterialFiles<'_> {
    fn layer(&mut self, mut url: Url) -> Option<MaterialLayer> {
        let name = url
            .fragment()
            .map(|name| percent_decode_str(name).decode_utf8_lossy().into_owned());
        url.set_fragment(None);
        let parse = |file: &File| {
            materials::parse_materials(
                &text::decode(&content::unpack(file)?.bytes)?,
                Some(&file.url),
            )
        };
        // A file that cannot be had is reported by whoever fetches it.
        let mut load = |url: &Url| {
            let note = |error: &anyhow::Error| {
                self.omissions
                    .push(format!("the materials in {url} are left out: {error:#}"))
            };
            parse(&(self.read)(url).ok()?).inspect_err(note).ok()
        };
        choose(
            self.known
                .entry(url)
                .or_insert_with_key(|url| load(url).unwrap_or_default()),
            name.as_deref(),
        )
    }
}

/// The last material with this name, or else the first of all.
fn choose(entries: &[MaterialEntry], name: Option<&str>) -> Option<MaterialLayer> {
    let mut layers = entries.iter().filter_map(|entry| match entry {
        MaterialEntry::Layer(layer) => Some(layer),
        MaterialEntry::Entity(_) => None,
    });
    layers
        .clone()
        .rfind(|layer| Some(layer.name.as_str()) == name)
        .or(layers.next())
        .cloned()
}

#[cfg(test)]
mod tests {
    use glam::vec3;

    use super::super::tests::{candidates, decode_first, message};
    use super::*;

    const OBJ: &str =
        "mtllib m.mtl\nv 0 0 0\nv 1 0 0\nv 0 1 0\nusemtl a\nf 1 2 3\nusemtl b\nf 1 2 3";

    #[test]
    fn the_offset_and_the_folders_apply() {
        let fst = "# filename = no\nbaseURL = ../art/\nfilename = m #1.obj\ntexdir = maps\nscale = 2\nry = 90\ntx = 5";
        let files = [
            ("w/a.fst", fst),
            ("art/m%20%231.obj", OBJ),
            ("art/m.mtl", "newmtl a\nmap_Kd t.png"),
        ];
        let model = decode_first(&files).unwrap();
        assert!(
            model.min.abs_diff_eq(vec3(5.0, 0.0, -2.0), 1e-5),
            "{}",
            model.min
        );
        assert!(
            model.max.abs_diff_eq(vec3(5.0, 2.0, 0.0), 1e-5),
            "{}",
            model.max
        );
        assert_eq!(
            candidates(&model.parts[0].material.albedo_map),
            ["atp:/art/maps/t.png", "atp:/art/t.png"]
        );
    }

    #[test]
    fn material_maps_stack_in_order_and_survive_a_missing_file() {
        let map = r#"[{"mat::b": "l/m.json#two words", "all": {"materials": {"name": "inline"}}},
            {"0": "gone.json"}, {"0": "l/m.json?v=1#unknown"}]"#;
        let fst = format!("filename = m.obj\nmaterialMap = {}", map.replace('\n', ""));
        let json =
            r#"{"materials": [{"name": "one"}, {"name": "two words", "albedoMap": "t.png"}]}"#;
        let model = decode_first(&[("a.fst", &*fst), ("m.obj", OBJ), ("l/m.json", json)]).unwrap();
        let names = |part: &Part| {
            part.layers
                .iter()
                .map(|layer| layer.name.clone())
                .collect::<Vec<_>>()
        };
        assert_eq!(names(&model.parts[0]), ["inline", "one"]);
        assert_eq!(names(&model.parts[1]), ["inline", "two words"]);
        assert_eq!(
            candidates(model.parts[1].layers[1].albedo_map.as_ref().unwrap()),
            ["atp:/l/t.png"]
        );
    }

    #[test]
    fn a_material_map_or_file_that_does_not_parse_is_named_with_its_line() {
        let omissions = |map: &str| {
            let fst = format!("name = a\r\nfilename = m.obj\r\nmaterialMap = {map}");
            let files = [
                ("a.fst", &*fst),
                ("m.obj", OBJ),
                ("m.json", "{\n\"materials\": {},\n}"),
            ];
            decode_first(&files).unwrap().omissions
        };
        assert_eq!(
            omissions(r#"{"all": "m.json",}"#),
            [
                "the materialMap at line 3 of atp:/a.fst is left out: it is not valid JSON: trailing comma at its character 18"
            ]
        );
        assert_eq!(
            omissions(r#"{"0": "m.json", "1": "m.json"}"#),
            [
                "the materials in atp:/m.json are left out: it is not valid JSON: trailing comma at line 3 column 1"
            ]
        );
    }

    #[test]
    fn nesting_ends() {
        let chain = |length: usize| {
            let mut files: Vec<_> = (0..length)
                .map(|n| (n.to_string(), format!("filename = {}", n + 1)))
                .collect();
            files.push((length.to_string(), OBJ.into()));
            decode_first(&files)
        };
        assert!(chain(8).is_ok());
        assert!(message(chain(9)).ends_with("nest more than 8 deep"));
        assert!(
            message(decode_first(&[
                ("a", "filename = b"),
                ("b", "filename = a")
            ]))
            .ends_with("in a circle")
        );
        assert!(message(decode_first(&[("a", "name = a")])).contains("no \"filename\""));
        assert!(
            message(decode_first(&[("a", "filename = b")])).starts_with("cannot use its model b")
        );
    }
}
