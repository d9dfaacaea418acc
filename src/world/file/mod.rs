//! World files: JSON, gzipped or in a content archive, from any version of Overte or its ancestors.

mod archive;
mod document;
mod entity_text;
mod identity;
mod legacy;
pub mod lint;
mod relative_urls;
#[cfg(test)]
mod tests;
pub mod urls;
pub mod working_copy;

use std::collections::HashSet;

use anyhow::{Result, anyhow, bail, ensure};
use serde::Deserialize;
use serde_json::{Value as Json, json, value::RawValue};
use url::Url;
use uuid::Uuid;

use self::relative_urls::Base;
pub use self::{
    document::{Amendments, WorldDocument},
    relative_urls::relative_to,
};
use crate::{
    base::{clock::Micros, typed_url::MODEL_ENDINGS},
    entity::{
        Entity, MAX_ENTITIES, Value, entity_from_json,
        feed::{Paths, Skipped, named_path},
        prop,
        tables::Generation,
    },
};

const MAX_WARNINGS: usize = 20;

#[derive(Clone, Debug, Default)]
pub struct WorldFile {
    pub entities: Vec<Entity>,
    /// One for each entity.
    origins: Vec<Origin>,
    /// Of Overte's entity format. 0 if the file does not say.
    version: u32,
    pub paths: Paths,
    pub unreadable: Vec<Skipped>,
    pub warnings: Vec<String>,
    /// A content archive's files, by their `atp:` paths.
    pub assets: Vec<(String, Vec<u8>)>,
}

/// Where an entity came from in its file's list.
#[derive(Clone, Copy, Debug)]
struct Origin {
    index: usize,
    /// False if its ID is one that we made.
    has_id: bool,
}

/// Entities stay as text until their turn, so a large world never exists as one JSON tree.
#[derive(Deserialize)]
#[serde(rename_all = "PascalCase", expecting = "an object with \"Entities\"")]
struct Outline<'a> {
    #[serde(borrow, alias = "entities")]
    entities: Option<Vec<&'a RawValue>>,
    #[serde(default)]
    version: Json,
    #[serde(default)]
    paths: Json,
}

/// A zone for a model that is opened by itself. Overte's built-in light would leave three of its sides black.
fn daylight() -> Json {
    json!({
        "type": "Zone", "name": "Daylight", "dimensions": [32000, 32000, 32000],
        "keyLightMode": "enabled", "keyLight": {"intensity": 0.75, "direction": [-0.4, -0.8, -0.45]},
        "ambientLightMode": "enabled", "ambientLight": {"ambientIntensity": 0.4, "ambientColor": [240, 245, 255]},
        "skyboxMode": "enabled", "skybox": {"color": [22, 28, 42]},
    })
}

/// A DOS end-of-file mark or padding may follow the text.
fn without_padding(text: &str) -> &str {
    text.trim_end_matches(['\x1a', '\0', '\n', '\r', ' '])
}

/// Whether the address names a model, which is opened as a world of one entity.
pub fn is_model(url: &Url) -> bool {
    let name = url.path().to_ascii_lowercase();
    MODEL_ENDINGS
        .iter()
        .any(|ending| name.trim_end_matches(".gz").ends_with(ending))
}

impl WorldFile {
    /// `url` is what relative URLs are resolved against. Lifetimes count from `now`, since a
    /// saved world's own creation times are long past.
    pub fn parse(bytes: Vec<u8>, url: &Url, now: Micros) -> Result<Self> {
        Ok(WorldDocument::parse(bytes, url, now)?.world)
    }

    fn parse_json(text: &str, base: Base<'_>, now: Micros) -> Result<Self> {
        let text = without_padding(text);
        let outline = match text.trim_start().chars().next() {
            None => bail!("it is empty"),
            Some('<') => bail!(
                "it is a web page, not a world; if the world is on a website, use its raw file's address"
            ),
            Some('[') => serde_json::from_str(text).map(|entities| Outline {
                entities,
                version: Json::Null,
                paths: Json::Null,
            }),
            Some(_) => serde_json::from_str(text),
        };
        let outline: Outline<'_> =
            outline.map_err(|error| anyhow!("it is not valid world JSON: {error}"))?;
        ensure!(
            outline.entities.is_some(),
            "it has no \"Entities\" list, so it is not an Overte world"
        );

        let mut world = Self::default();
        world.add_paths(&outline.paths);
        let version = outline
            .version
            .as_f64()
            .or_else(|| outline.version.as_str()?.parse().ok());
        world.version = version.unwrap_or_default() as u32;
        let mut ids = HashSet::new();
        for (index, raw) in outline.entities.into_iter().flatten().enumerate() {
            if index == MAX_ENTITIES {
                world.warnings.push(format!(
                    "the world has more than {MAX_ENTITIES} entities; the rest are left out"
                ));
                break;
            }
            let mut json = serde_json::from_str(raw.get()).unwrap_or_default();
            legacy::upgrade(&mut json, world.version);
            let Some(mut entity) = world.read_entity(&json, index + 1) else {
                continue;
            };
            let has_id = !entity.id.is_nil() && ids.insert(entity.id);
            if !has_id && !entity.id.is_nil() {
                world.warn(format!(
                    "entity {} repeats the ID {}; it gets a new one",
                    index + 1,
                    entity.id.braced()
                ));
            }
            world.origins.push(Origin { index, has_id });
            if entity.expiry().is_some() {
                entity.set(prop::CREATED, Value::Integer(now));
            }
            relative_urls::resolve(&mut entity, base);
            world.entities.push(entity);
        }
        for (entity, origin) in world.entities.iter_mut().zip(&world.origins) {
            if !origin.has_id {
                // The same each time the file is read. A save may have written it for another entity.
                let name = format!("entity number {}", origin.index);
                entity.id = Uuid::new_v5(&Uuid::NAMESPACE_OID, name.as_bytes());
                while !ids.insert(entity.id) {
                    entity.id = Uuid::new_v5(&entity.id, name.as_bytes());
                }
            }
        }
        Ok(world)
    }

    fn read_entity(&mut self, json: &Json, number: usize) -> Option<Entity> {
        let mut complaints = Vec::new();
        let entity = entity_from_json(json, &mut complaints).inspect_err(|error| {
            complaints.push(format!("{error}, so it is left out"));
            let field = |key: &str| json[key].as_str().unwrap_or_default().to_owned();
            self.unreadable.push(Skipped {
                id: field("id"),
                kind: field("type"),
                reason: error.to_string(),
            });
        });
        let name = json["name"]
            .as_str()
            .map(|name| format!(" (\"{name}\")"))
            .unwrap_or_default();
        for complaint in complaints {
            self.warn(format!("entity {number}{name}: {complaint}"));
        }
        entity.ok()
    }

    fn warn(&mut self, warning: String) {
        match self.warnings.len() {
            ..MAX_WARNINGS => self.warnings.push(warning),
            MAX_WARNINGS => self
                .warnings
                .push("the world file has more problems than are worth listing".into()),
            _ => {}
        }
    }

    /// Takes a world's `Paths`, or a domain's settings, where each is an object with a `viewpoint`.
    pub fn add_paths(&mut self, paths: &Json) {
        let known = self.paths.clone();
        for (name, path) in paths.as_object().into_iter().flatten() {
            if let Some(viewpoint) = path.as_str().or_else(|| path["viewpoint"].as_str())
                && named_path(&known, name).is_none()
            {
                self.paths.insert(name.clone(), viewpoint.into());
            }
        }
    }
}

/// Entities as a world file that Overte can import.
pub fn write<'a>(
    out: impl std::io::Write,
    entities: impl Iterator<Item = &'a Entity>,
    paths: &Paths,
) -> serde_json::Result<()> {
    #[derive(serde::Serialize)]
    #[serde(rename_all = "PascalCase")]
    struct Written<'a> {
        version: u32,
        paths: &'a Paths,
        #[serde(serialize_with = "one_at_a_time")]
        entities: Vec<&'a Entity>,
    }
    fn one_at_a_time<S: serde::Serializer>(
        entities: &[&Entity],
        serializer: S,
    ) -> Result<S::Ok, S::Error> {
        serializer.collect_seq(entities.iter().copied().map(crate::entity::entity_to_json))
    }

    let mut entities = Vec::from_iter(entities);
    entities.sort_by_key(|entity| entity.id);
    let version = Generation::newest().entity_version;
    serde_json::to_writer_pretty(
        out,
        &Written {
            version,
            paths,
            entities,
        },
    )
}
