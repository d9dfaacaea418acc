//! A world file with its text, so that it can be written again with nothing changed but what was edited.

use std::{
    collections::{BTreeMap, HashSet},
    sync::Arc,
};

use anyhow::{Context, Result};
use indexmap::IndexMap;
use serde_json::json;
use url::Url;
use uuid::Uuid;

use super::{
    WorldFile, archive, daylight, entity_text::EntityWriter, is_model, relative_urls::Base,
    without_padding,
};
use crate::{
    base::{
        clock::Micros,
        compression::{gunzip_if_packed, gzip},
        json_text::JsonContainer,
        text,
    },
    entity::Entity,
};

const BYTE_ORDER_MARK: &str = "\u{feff}";

#[derive(Clone)]
pub struct WorldDocument {
    pub world: WorldFile,
    pub url: Url,
    pub(super) text: String,
    packing: Packing,
}

#[derive(Clone, Copy, PartialEq)]
enum Packing {
    Plain {
        has_byte_order_mark: bool,
    },
    Gzip,
    Archive,
    /// The text is ours, and only names the model.
    Model,
}

/// What is to differ from a document. `None` takes an entity or a path out.
#[derive(Clone, Default)]
pub struct Amendments {
    /// New entities are written in this order.
    pub entities: IndexMap<Uuid, Option<Arc<Entity>>>,
    pub paths: BTreeMap<String, Option<String>>,
}

impl WorldDocument {
    /// As `WorldFile::parse`.
    pub fn parse(bytes: Vec<u8>, url: &Url, now: Micros) -> Result<Self> {
        let read = |text: String, packing: Packing, archive: Option<(&Url, &HashSet<&str>)>| {
            anyhow::Ok(Self {
                world: WorldFile::parse_json(&text, Base { file: url, archive }, now)?,
                url: url.clone(),
                text,
                packing,
            })
        };
        if is_model(url) {
            let model =
                json!({"type": "Model", "modelURL": url.as_str(), "useOriginalPivot": true});
            return read(json!([model, daylight()]).to_string(), Packing::Model, None);
        }
        if !archive::is_zip(&bytes) {
            let packing = match bytes.starts_with(&[0x1f, 0x8b]) {
                true => Packing::Gzip,
                false => Packing::Plain {
                    has_byte_order_mark: bytes.starts_with(BYTE_ORDER_MARK.as_bytes()),
                },
            };
            return read(text::decode(&gunzip_if_packed(bytes)?)?, packing, None);
        }
        let archive = archive::read(&bytes)?;
        let paths = HashSet::from_iter(archive.assets.iter().map(|(path, _)| path.as_str()));
        let text = text::decode(&gunzip_if_packed(archive.world)?)?;
        let mut document = read(text, Packing::Archive, Some((&archive.world_url, &paths)))?;
        document.world.add_paths(&archive.settings["paths"]);
        document.world.assets = archive.assets;
        Ok(document)
    }

    /// Why this kind of file cannot take edits, if it cannot.
    pub fn obstacle_to_saving(&self) -> Option<&'static str> {
        match self.packing {
            Packing::Archive => Some("it is a zip file; unzip it, and open the world file inside"),
            Packing::Model => Some("it is a model; name a world file, and add the model to that"),
            Packing::Plain { .. } | Packing::Gzip => None,
        }
    }

    /// The text with these changes, as UTF-8.
    pub fn amended(&self, amendments: &Amendments) -> Result<String> {
        let body = without_padding(&self.text);
        let parse = |text: &str| JsonContainer::parse(text).context("it is not valid JSON");
        let mut root = parse(body)?;
        if root.is_array() && !amendments.paths.is_empty() {
            root = parse(&format!("{{\"Entities\": {}}}", body.trim_start()))?;
        }
        let amend_list = |list: &mut JsonContainer| self.amend_entities(list, amendments);
        match root.get("entities") {
            _ if root.is_array() => amend_list(&mut root),
            Some(_) => root.edit("entities", &json!([]), amend_list),
            None => root.edit("Entities", &json!([]), amend_list),
        }
        if !amendments.paths.is_empty() {
            root.edit("Paths", &json!({}), |paths| amend_paths(paths, amendments));
        }
        Ok(format!("{root}{}", &self.text[body.len()..]))
    }

    fn amend_entities(&self, list: &mut JsonContainer, amendments: &Amendments) {
        let writer = EntityWriter {
            home: &self.url,
            version: self.world.version,
        };
        let amended = amendments.entities.values().flatten();
        let named = HashSet::<Uuid>::from_iter(amended.flat_map(|entity| entity.named_ids()));
        let mut added = amendments.entities.clone();
        let mut erased = HashSet::new();
        for (original, origin) in self.world.entities.iter().zip(&self.world.origins) {
            let needs_id = !origin.has_id && named.contains(&original.id);
            let wanted = match added.get_mut(&original.id).map(Option::take) {
                Some(None) => {
                    erased.insert(origin.index);
                    continue;
                }
                None if !needs_id => continue,
                wanted => wanted.flatten(),
            };
            let text = &mut list.parts[origin.index].value;
            *text = writer.amended(
                text,
                original,
                wanted.as_deref().unwrap_or(original),
                needs_id,
            );
        }
        // Before any go, so that there is a neighbour to be written like.
        for entity in added.values().flatten() {
            list.push("", &writer.whole(entity));
        }
        let mut indices = 0..;
        list.parts
            .retain(|_| indices.next().is_some_and(|index| !erased.contains(&index)));
    }

    /// The amended text, packed as the file was.
    pub fn to_bytes(&self, amendments: &Amendments) -> Result<Vec<u8>> {
        let text = self.amended(amendments)?;
        Ok(match self.packing {
            Packing::Gzip => gzip(text.as_bytes())?,
            Packing::Plain {
                has_byte_order_mark: true,
            } => [BYTE_ORDER_MARK, &text].concat().into(),
            _ => text.into(),
        })
    }
}

fn amend_paths(paths: &mut JsonContainer, amendments: &Amendments) {
    for (name, viewpoint) in &amendments.paths {
        match viewpoint {
            None => paths.remove(name),
            // As a domain's settings have it.
            Some(viewpoint) if paths.get(name).is_some_and(|old| old.starts_with('{')) => paths
                .edit(name, &json!({}), |path| {
                    path.set("viewpoint", &json!(viewpoint))
                }),
            Some(viewpoint) => paths.set(name, &json!(viewpoint)),
        }
    }
}
