//! What is wrong with a world, entity by entity.

use std::collections::{BTreeMap, BTreeSet};

use serde::Serialize;
use url::{Host, Url};

use super::survey::{Survey, asset_of};
use crate::{
    assets::fetch::{Trust, literal_address},
    base::text::printable,
    entity::{Change, Entity, Prop, Received, braced, prop},
    scripts::ScriptStats,
    world::{
        Unplaced, World,
        file::{
            lint::WrittenEntities,
            urls::{UrlUse, urls_of},
        },
    },
};

const HEAVIEST_LISTED: usize = 5;

#[derive(Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Severity {
    Fault,
    Warning,
}

#[derive(Clone, Default, Serialize)]
pub struct Whereabouts {
    pub name: Option<String>,
    pub id: Option<String>,
    /// In the world's file.
    pub line: Option<usize>,
}

#[derive(Serialize)]
pub struct Finding {
    pub severity: Severity,
    /// One of `file`, `property`, `parent`, `asset`, `script`, `size` and `local`.
    pub kind: &'static str,
    pub message: String,
    #[serde(flatten)]
    pub at: Whereabouts,
}

/// With the first entity that uses it.
#[derive(Serialize)]
pub struct HeavyAsset {
    pub url: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub triangles: Option<usize>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub pixels: Option<[u32; 2]>,
    /// Nothing for a texture inside a model.
    pub bytes: Option<usize>,
    #[serde(flatten)]
    pub at: Whereabouts,
}

#[derive(Default, Serialize)]
pub struct Findings {
    pub entities: usize,
    pub findings: Vec<Finding>,
    pub heaviest_models: Vec<HeavyAsset>,
    pub heaviest_textures: Vec<HeavyAsset>,
}

struct Checker<'a> {
    survey: &'a Survey,
    written: Option<WrittenEntities<'a>>,
    findings: Vec<Finding>,
}

/// `oversized` gives an entity's properties that fit no packet.
pub fn check(
    survey: &Survey,
    scripts: &ScriptStats,
    oversized: impl Fn(&Entity) -> Vec<Prop>,
) -> Findings {
    let mut checker = Checker {
        survey,
        written: survey.document.as_ref().map(WrittenEntities::of),
        findings: Vec::new(),
    };
    checker.check_text();
    let mut world = World::default();
    for entity in &survey.entities {
        world.apply(Change::Add(entity.clone()));
    }
    for entity in &survey.entities {
        checker.check_place(&world, entity);
        checker.check_assets(entity);
        checker.check_reach(entity);
        checker.check_script(entity, scripts);
        for prop in oversized(entity) {
            let message = format!(
                "its {} is too large for one packet, which blocks a server's queue",
                prop.name()
            );
            checker.note(Severity::Fault, "size", entity, prop, message);
        }
    }
    let (heaviest_models, heaviest_textures) = checker.heaviest();
    checker.findings.sort_by_key(|finding| finding.at.line);
    Findings {
        entities: survey.entities.len(),
        findings: checker.findings,
        heaviest_models,
        heaviest_textures,
    }
}

impl Checker<'_> {
    fn whereabouts(&self, entity: &Entity, prop: Prop) -> Whereabouts {
        let place = self
            .written
            .as_ref()
            .and_then(|written| Some((written, written.index_of(entity.id)?)));
        Whereabouts {
            name: Some(entity.text(prop::NAME).to_owned()).filter(|name| !name.is_empty()),
            id: match place {
                Some((written, index)) => written.labels(index)[1].take(),
                None => Some(braced(entity.id)),
            },
            line: place.map(|(written, index)| written.line(index, prop.name())),
        }
    }

    fn note(
        &mut self,
        severity: Severity,
        kind: &'static str,
        entity: &Entity,
        prop: Prop,
        message: String,
    ) {
        let at = self.whereabouts(entity, prop);
        self.findings.push(Finding {
            severity,
            kind,
            message,
            at,
        });
    }

    fn check_text(&mut self) {
        let Some(written) = &self.written else { return };
        let mut mentioned = BTreeSet::new();
        // A key of the builder's own may be on every entity.
        for lint in written
            .lints()
            .into_iter()
            .filter(|lint| lint.is_fault || mentioned.insert(lint.message.clone()))
        {
            let [name, id] = written.labels(lint.index);
            self.findings.push(Finding {
                severity: if lint.is_fault {
                    Severity::Fault
                } else {
                    Severity::Warning
                },
                kind: "property",
                message: lint.message,
                at: Whereabouts {
                    name,
                    id,
                    line: Some(lint.line),
                },
            });
        }
    }

    fn check_place(&mut self, world: &World, entity: &Entity) {
        let (kind, prop, message) = match world.pose(entity.id) {
            _ if entity.received != Received::Whole => (
                "size",
                prop::NAME,
                "the server sent only part of it; one of its values may be too large for a packet"
                    .into(),
            ),
            // The entity that lacks the parent is named, and not all that hang from it.
            Err(Unplaced::NoParent(parent)) if entity.parent() != Some(parent) => return,
            Err(Unplaced::NoParent(parent)) => {
                let written = self.written.as_ref().and_then(|written| {
                    written.text_of(written.index_of(entity.id)?, prop::PARENT_ID)
                });
                (
                    "parent",
                    prop::PARENT_ID,
                    format!(
                        "its parent {} is not in the world",
                        written.unwrap_or_else(|| braced(parent))
                    ),
                )
            }
            Err(fault @ Unplaced::EndlessChain) => ("parent", prop::PARENT_ID, fault.to_string()),
            Err(fault @ Unplaced::Nowhere) => ("property", prop::POSITION, fault.to_string()),
            _ => return,
        };
        self.note(Severity::Fault, kind, entity, prop, message);
    }

    fn check_assets(&mut self, entity: &Entity) {
        let survey = self.survey;
        for (prop, purpose, text) in urls_of(entity) {
            let Some(root) = asset_of(purpose, &text) else {
                if !matches!(purpose, UrlUse::Link | UrlUse::Page | UrlUse::Script) {
                    self.note(
                        Severity::Fault,
                        "asset",
                        entity,
                        prop,
                        format!("its {} is no URL: {text}", prop.name()),
                    );
                }
                continue;
            };
            for (url, reason) in survey
                .crawl
                .get(&root)
                .into_iter()
                .flat_map(|asset| &asset.faults)
            {
                let (severity, message) = match purpose {
                    _ if *url == root.0 => {
                        (Severity::Fault, format!("cannot load {url}: {reason}"))
                    }
                    // The script may never use it.
                    UrlUse::Script => (
                        Severity::Warning,
                        format!("cannot load {url}, which its script names: {reason}"),
                    ),
                    _ => (
                        Severity::Fault,
                        format!(
                            "cannot load {url}, which its {} needs: {reason}",
                            prop.name()
                        ),
                    ),
                };
                self.note(severity, "asset", entity, prop, message);
            }
        }
    }

    /// A relative URL goes wherever its world does.
    fn check_reach(&mut self, entity: &Entity) {
        let written = self
            .written
            .as_ref()
            .and_then(|written| written.unresolved(written.index_of(entity.id)?));
        for (prop, _, text) in urls_of(written.as_ref().unwrap_or(entity)) {
            let (severity, reach) = match Url::parse(&text) {
                _ if text.starts_with("file:///~") => continue,
                // A Windows path has a drive for its scheme.
                Ok(url)
                    if url.scheme() == "file" || url.scheme().len() == 1 || is_loopback(&url) =>
                {
                    (Severity::Fault, "this computer")
                }
                Err(_) if text.starts_with('/') && prop != prop::HREF && self.is_on_disk() => {
                    (Severity::Fault, "this computer")
                }
                Ok(url)
                    if literal_address(&url).map(Trust::of_address)
                        == Some(Trust::PrivateNetwork) =>
                {
                    (Severity::Warning, "this network")
                }
                _ => continue,
            };
            self.note(
                severity,
                "local",
                entity,
                prop,
                format!("its {} works only on {reach}: {text}", prop.name()),
            );
        }
    }

    fn is_on_disk(&self) -> bool {
        self.survey
            .document
            .as_ref()
            .is_some_and(|document| document.url.scheme() == "file")
    }

    fn check_script(&mut self, entity: &Entity, scripts: &ScriptStats) {
        let text = entity.text(prop::SCRIPT).trim();
        let root = asset_of(UrlUse::Script, text);
        let is_missing = root.is_some_and(|root| {
            self.survey
                .crawl
                .get(&root)
                .is_some_and(|asset| asset.faults.contains_key(&root.0))
        });
        if text.is_empty() || is_missing {
            return;
        }
        let names = [
            printable(Url::parse(text).as_ref().map_or(text, Url::as_str)),
            format!("of {}", braced(entity.id)),
        ];
        for (failures, verb) in [(&scripts.failed, "has failed:"), (&scripts.errors, "threw")] {
            for failure in failures
                .iter()
                .filter(|failure| names.contains(&failure.script))
            {
                self.note(
                    Severity::Fault,
                    "script",
                    entity,
                    prop::SCRIPT,
                    format!("its script {verb} {}", failure.reason),
                );
            }
        }
    }

    fn heaviest(&self) -> (Vec<HeavyAsset>, Vec<HeavyAsset>) {
        let (mut models, mut textures) = (BTreeMap::new(), BTreeMap::new());
        for entity in &self.survey.entities {
            for (prop, purpose, text) in urls_of(entity) {
                let Some(((url, _), asset)) = asset_of(purpose, &text)
                    .and_then(|root| self.survey.crawl.get_key_value(&root))
                else {
                    continue;
                };
                let heavy = |url: &Url, triangles, pixels, bytes| HeavyAsset {
                    url: url.as_str().chars().take(300).collect(),
                    triangles,
                    pixels,
                    bytes,
                    at: self.whereabouts(entity, prop),
                };
                if purpose == UrlUse::Model && asset.triangles > 0 {
                    let bytes = asset.files.values().map(|file| file.bytes.len()).sum();
                    models
                        .entry(url)
                        .or_insert_with(|| heavy(url, Some(asset.triangles), None, Some(bytes)));
                }
                for (url, size) in &asset.images {
                    let bytes = asset.files.get(url).map(|file| file.bytes.len());
                    textures
                        .entry(url)
                        .or_insert_with(|| heavy(url, None, Some(*size), bytes));
                }
            }
        }
        let ranked = |assets: BTreeMap<&Url, HeavyAsset>| {
            let mut assets = Vec::from_iter(assets.into_values());
            let pixels = |asset: &HeavyAsset| {
                asset
                    .pixels
                    .map(|[width, height]| u64::from(width) * u64::from(height))
            };
            assets.sort_by_key(|asset| {
                std::cmp::Reverse((asset.triangles, pixels(asset), asset.bytes))
            });
            assets.truncate(HEAVIEST_LISTED);
            assets
        };
        (ranked(models), ranked(textures))
    }
}

fn is_loopback(url: &Url) -> bool {
    let is_named = matches!(url.host(), Some(Host::Domain(name)) if name == "localhost" || name.ends_with(".localhost"));
    is_named
        || literal_address(url)
            .is_some_and(|address| address.is_loopback() || address.is_unspecified())
}
