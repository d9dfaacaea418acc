//! The names by which visitors and the world's file know the same assets.

use std::path::Path;

use url::Url;

use crate::{
    entity::{Change, Entity, Prop, Value, prop},
    world::file::urls::{replace_urls, replace_urls_in_change, replaced_urls, urls_of},
};

/// A domain may not name local files, so those inside the assets folder get their `atp:` names.
pub struct AssetNames {
    folder: Option<Url>,
    /// The file has `atp:` names of its own, so new ones are saved as they are.
    file_uses_atp: bool,
    server_reads_disk: bool,
    has_warned: bool,
}

impl AssetNames {
    pub fn new(folder: Option<&Path>, entities: &[Entity], server_reads_disk: bool) -> Self {
        // Parsing takes out any `..`.
        let url_of = |folder: &Path| {
            Url::from_directory_path(std::path::absolute(folder).ok()?)
                .ok()?
                .as_str()
                .parse()
                .ok()
        };
        Self {
            folder: folder.and_then(url_of),
            file_uses_atp: entities
                .iter()
                .flat_map(urls_of)
                .any(|(.., url)| url.starts_with("atp:")),
            server_reads_disk,
            has_warned: false,
        }
    }

    pub fn rename_entity_for_visitors(&mut self, entity: &mut Entity) {
        replace_urls(entity, &mut |_, url| self.for_visitors(url));
        self.warn_of_local_files(entity.values());
    }

    pub fn rename_for_visitors(&mut self, change: &mut Change) {
        replace_urls_in_change(change, &mut |_, url| self.for_visitors(url));
        match change {
            Change::Add(entity) => self.warn_of_local_files(entity.values()),
            Change::Edit(edit) => self.warn_of_local_files(&edit.values),
            Change::Erase(_) => {}
        }
    }

    pub fn rename_for_the_file(&self, change: &mut Change) {
        replace_urls_in_change(change, &mut |_, url| self.for_the_file(url));
    }

    fn warn_of_local_files(&mut self, values: &[(Prop, Value)]) {
        let is_local_only = values.contains(&(prop::LOCAL_ONLY, Value::Bool(true)));
        for (prop, value) in values {
            let Value::Text(text) = value else { continue };
            let is_for_server =
                *prop == prop::SERVER_SCRIPTS || *prop == prop::SOUND_URL && !is_local_only;
            let reader = match is_for_server {
                true if self.server_reads_disk => continue,
                true => "a domain that takes edits does not read",
                false => "visitors will refuse",
            };
            replaced_urls(*prop, text, &mut |_, url| {
                let is_local = url.starts_with("file:") && !url.starts_with("file:///~");
                if is_local && !std::mem::replace(&mut self.has_warned, true) {
                    tracing::warn!(
                        "the world names local files, which {reader}; serve their folder with --assets"
                    );
                }
                None
            });
        }
    }

    fn for_visitors(&self, url: &str) -> Option<String> {
        let inside = url.strip_prefix(self.folder.as_ref()?.as_str())?;
        Some(format!("atp:/{inside}"))
    }

    fn for_the_file(&self, url: &str) -> Option<String> {
        let folder = self.folder.as_ref().filter(|_| !self.file_uses_atp)?;
        let file = folder
            .join(&format!("./{}", url.strip_prefix("atp:/")?))
            .ok()?;
        file.as_str()
            .starts_with(folder.as_str())
            .then(|| file.into())
    }
}
