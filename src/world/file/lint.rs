//! What is wrong with how a world file is written, and on which line.

use std::collections::{HashMap, HashSet};

use serde_json::Value as Json;
use uuid::Uuid;

use super::{WorldDocument, legacy, without_padding};
use crate::{
    base::{
        json_text::{JsonSlice, offset, slices},
        text::closest_word,
    },
    entity::{
        Entity, Kind, Prop, entity_from_json, prop, schema,
        tables::{Generation, Wire},
    },
};

/// Keys that Overte or its ancestors write, or read under another name, though no entity keeps them.
const OTHER_KEYS: &str = "id type lastEdited age ageAsText collidesWith clientOnly avatarEntity localEntity \
    entityHostType owningAvatarID isFacingAvatar faceCamera backgroundMode naturalDimensions naturalPosition \
    originalTextures boundingBox renderInfo localVelocity localAngularVelocity localDimensions sittingPoints \
    isVisibleInSecondaryCamera animationSettings animationFPS animationFrameIndex animationIsPlaying \
    animation.startAutomatically animation.frameIndex stage atmosphere lineWidth visibleInSecondaryCamera";

pub struct Lint {
    /// Of the entity in the file's list.
    pub index: usize,
    pub line: usize,
    /// False for what may be meant, such as a key of the builder's own.
    pub is_fault: bool,
    pub message: String,
}

/// A document's entities as they are written.
pub struct WrittenEntities<'a> {
    document: &'a WorldDocument,
    texts: Vec<&'a str>,
    indices: HashMap<Uuid, usize>,
    line_ends: Vec<usize>,
}

fn hint(word: Option<&str>) -> String {
    word.map(|word| format!("; did you mean \"{word}\"?"))
        .unwrap_or_default()
}

impl<'a> WrittenEntities<'a> {
    pub fn of(document: &'a WorldDocument) -> Self {
        let text = without_padding(&document.text);
        let mut parts = slices(text).unwrap_or_default();
        if let Some(list) = parts
            .iter()
            .find(|part| part.name().eq_ignore_ascii_case("entities"))
        {
            parts = slices(list.value).unwrap_or_default();
        }
        let world = &document.world;
        Self {
            document,
            texts: parts.iter().map(|part| part.value).collect(),
            indices: world
                .entities
                .iter()
                .zip(&world.origins)
                .map(|(entity, origin)| (entity.id, origin.index))
                .collect(),
            line_ends: text.match_indices('\n').map(|(at, _)| at).collect(),
        }
    }

    pub fn index_of(&self, id: Uuid) -> Option<usize> {
        self.indices.get(&id).copied()
    }

    /// Its name and its ID, as far as it has them.
    pub fn labels(&self, index: usize) -> [Option<String>; 2] {
        let json = self.json(index);
        ["name", "id"].map(|key| json[key].as_str().map(String::from))
    }

    pub fn text_of(&self, index: usize, prop: Prop) -> Option<String> {
        self.json(index)[prop.name()].as_str().map(String::from)
    }

    /// With its URLs as they are written.
    pub fn unresolved(&self, index: usize) -> Option<Entity> {
        let mut json = self.json(index);
        legacy::upgrade(&mut json, self.document.world.version);
        entity_from_json(&json, &mut Vec::new()).ok()
    }

    fn json(&self, index: usize) -> Json {
        serde_json::from_str(self.texts[index]).unwrap_or_default()
    }

    /// Of a key such as `keyLight.color`, or else of what holds it.
    pub fn line(&self, index: usize, path: &str) -> usize {
        let inner = |outer: JsonSlice<'a>, key: &str| {
            let member = slices(outer.value)
                .and_then(|members| members.into_iter().rfind(|member| member.name() == key));
            member.unwrap_or(outer)
        };
        let whole = JsonSlice {
            key: self.texts[index],
            value: self.texts[index],
        };
        let start = offset(&self.document.text, path.split('.').fold(whole, inner).key);
        self.line_ends.partition_point(|end| *end < start) + 1
    }

    pub fn lints(&self) -> Vec<Lint> {
        let mut lints = Vec::new();
        let mut ids = HashSet::new();
        for index in 0..self.texts.len() {
            let json = self.json(index);
            let mut note = |path: &str, is_fault: bool, message: String| {
                lints.push(Lint {
                    index,
                    line: self.line(index, path),
                    is_fault,
                    message,
                });
            };
            let mut complaints = Vec::new();
            let entity = match entity_from_json(&json, &mut complaints) {
                Ok(entity) => entity,
                Err(error) => {
                    note("type", true, format!("{error}{}", type_hint(&json)));
                    continue;
                }
            };
            if !entity.id.is_nil() && !ids.insert(entity.id) {
                note("id", true, "an earlier entity has the same ID".into());
            }
            for complaint in complaints {
                let name = complaint.split(' ').next().unwrap_or_default();
                note(
                    name,
                    true,
                    format!("{complaint}{}", choice_hint(entity.kind, name, &json)),
                );
            }
            for name in unknown_keys(&json) {
                let words = schema::properties(entity.kind)
                    .flat_map(|(prop, _)| [prop.name(), group_of(prop.name())]);
                let word = closest_word(&name, words.chain(["id", "type"]));
                note(
                    &name,
                    word.is_some(),
                    format!("\"{name}\" is no property{}", hint(word)),
                );
            }
            for (path, is_fault, message) in doubtful_values(&entity, &json) {
                note(path, is_fault, message);
            }
        }
        lints
    }
}

/// Values that are read without complaint, though not as they were meant. Each with its key, and whether it is a fault.
fn doubtful_values(entity: &Entity, json: &Json) -> Vec<(&'static str, bool, String)> {
    const PARTS: [&str; 7] = ["x", "y", "z", "w", "red", "green", "blue"];
    let mut doubts = Vec::new();
    for prop in Prop::all() {
        let name = prop.name();
        let written = name.split('.').fold(json, |group, key| &group[key]);
        let mut note = |is_fault: bool, message: String| doubts.push((name, is_fault, message));
        let Some(property) = schema::property(entity.kind, prop) else {
            // Overte writes empty values for types that do not keep them.
            if written
                .as_str()
                .is_some_and(|text| name.ends_with("URL") && !text.is_empty())
            {
                note(
                    false,
                    format!("a {:?} has no {name}, so that does nothing", entity.kind),
                );
            }
            continue;
        };
        let is_vector = matches!(
            property.wire,
            Wire::Vec2 | Wire::Vec3 | Wire::Quat | Wire::Rgb
        );
        for key in written
            .as_object()
            .into_iter()
            .flat_map(|parts| parts.keys())
        {
            if is_vector && !PARTS.contains(&key.as_str()) {
                note(
                    true,
                    format!(
                        "\"{key}\" is no part of {name}{}",
                        hint(closest_word(key, PARTS.into_iter()))
                    ),
                );
            }
        }
        let text = entity.text(prop).trim();
        match prop {
            _ if property.wire == Wire::Quat
                && entity.numbers(prop).iter().any(|part| part.abs() > 1.5) =>
            {
                note(
                    true,
                    format!(
                        "its {name} looks like degrees, but a file takes a quaternion: x, y, z and w from -1 to 1"
                    ),
                )
            }
            prop::DIMENSIONS if entity.vec3(prop).min_element() < 0.0 => {
                note(true, "its dimensions cannot be negative".into())
            }
            prop::MODEL_URL if text.is_empty() => {
                note(false, "it has no modelURL, so it shows nothing".into())
            }
            prop::MATERIAL_DATA if entity.text(prop::MATERIAL_URL).starts_with("materialData") => {
                if let Err(error) = serde_json::from_str::<Json>(text) {
                    note(true, format!("its materialData is not valid JSON: {error}"));
                }
            }
            _ => {}
        }
    }
    doubts
}

fn group_of(name: &str) -> &str {
    name.split('.').next().unwrap_or(name)
}

fn type_hint(json: &Json) -> String {
    let kinds = Generation::newest().entity_types.iter();
    let names = Vec::from_iter(kinds.map(|known| format!("{:?}", known.kind)));
    match json["type"].as_str() {
        Some(word) => hint(closest_word(word, names.iter().map(String::as_str))),
        None => {
            let keys = json
                .as_object()
                .into_iter()
                .flat_map(|object| object.keys());
            let key = closest_word("type", keys.map(String::as_str));
            key.map(|key| format!("; is \"{key}\" meant to be that?"))
                .unwrap_or_default()
        }
    }
}

fn choice_hint(kind: Kind, name: &str, json: &Json) -> String {
    let word = || {
        let written = name
            .split('.')
            .fold(json, |group, key| &group[key])
            .as_str()?;
        closest_word(
            written,
            schema::property(kind, Prop::named(name)?)?
                .choices
                .iter()
                .map(String::as_str),
        )
    };
    hint(word())
}

/// Those that no type of entity has.
fn unknown_keys(json: &Json) -> Vec<String> {
    let is_known = |name: &str| {
        Prop::named(name).is_some()
            || OTHER_KEYS
                .split(' ')
                .chain(legacy::RENAMED.map(|(old, _)| old))
                .any(|known| known == name)
    };
    let is_group = |name: &str| Prop::all().any(|known| group_of(known.name()) == name);
    let mut unknown = Vec::new();
    for (key, value) in json
        .as_object()
        .into_iter()
        .flatten()
        .filter(|(key, _)| !is_known(key))
    {
        match value.as_object().filter(|_| is_group(key)) {
            Some(group) => unknown.extend(
                group
                    .keys()
                    .map(|member| format!("{key}.{member}"))
                    .filter(|name| !is_known(name)),
            ),
            None => unknown.push(key.clone()),
        }
    }
    unknown
}
