//! Reading, upgrading and writing a versioned JSON file.

use std::{fs, io, path::PathBuf};

use anyhow::{Context, Result, ensure};
use serde::{Serialize, de::DeserializeOwned};
use serde_json::{Map, Value as Json};

use crate::{
    app::output::{self, Durability},
    base::text,
};

const FIRST_VERSION: u64 = 1;

/// Turns a file's fields into those of the next version.
pub type Migration = fn(&mut Map<String, Json>) -> Result<()>;

pub trait StateFile: DeserializeOwned {
    const NAME: &str;
    /// From version 1 to 2, from 2 to 3, and so on. Adding one raises this format's version, and no other's.
    const MIGRATIONS: &[Migration];
    const VERSION: u64 = FIRST_VERSION + Self::MIGRATIONS.len() as u64;

    fn folder() -> Option<PathBuf> {
        dirs::state_dir()
    }

    fn path() -> Result<PathBuf> {
        Ok(Self::folder()
            .context("there is no home folder")?
            .join("planetfall")
            .join(Self::NAME))
    }

    /// Nothing if there is no such file, or an empty one. An earlier version is upgraded in memory only.
    fn read() -> Result<Option<Self>> {
        let Ok(path) = Self::path() else {
            return Ok(None);
        };
        let parse = || {
            let bytes = match fs::read(&path) {
                Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(None),
                other => other?,
            };
            // An editor or `touch` leaves a file with nothing in it.
            match text::decode(&bytes)?.trim().is_empty() {
                true => Ok(None),
                false => from_bytes(&bytes).map(Some),
            }
        };
        parse().with_context(|| format!("cannot read {}", path.display()))
    }

    /// A file that cannot be read costs a warning.
    fn read_or_warn() -> Option<Self> {
        Self::read()
            .inspect_err(|error| tracing::warn!("{error:#}"))
            .ok()?
    }

    /// Writes a file that only its owner can read. A file that cannot be read is left as it is.
    fn write(&self) -> Result<()>
    where
        Self: Serialize,
    {
        Self::read()?;
        let path = Self::path()?;
        path.parent().map(fs::create_dir_all).transpose()?;
        output::write_as(&path, &to_bytes(self)?, 0o600, Durability::Synced)
    }

    /// One process at a time.
    fn update(change: impl FnOnce(&mut Self)) -> Result<Self>
    where
        Self: Serialize + Default,
    {
        let path = Self::path()?;
        let lock = || {
            let folder = path.parent().unwrap_or(&path);
            let folder = fs::create_dir_all(folder).and_then(|()| fs::File::open(folder))?;
            folder.lock().map(|()| folder)
        };
        let _lock = lock().with_context(|| format!("cannot write {}", path.display()))?;
        let mut stored = Self::read()?.unwrap_or_default();
        change(&mut stored);
        stored.write().map(|()| stored)
    }
}

/// Reads a file of any version up to the current one.
pub(super) fn from_bytes<T: StateFile>(bytes: &[u8]) -> Result<T> {
    let text = text::decode(bytes)?;
    let mut json: Json = serde_json::from_str(&text)?;
    // Settings that people write often name no version.
    let version = json["version"]
        .as_u64()
        .unwrap_or(FIRST_VERSION)
        .max(FIRST_VERSION);
    ensure!(
        version <= T::VERSION,
        "it is of version {version}, from a later Planetfall"
    );
    if version == T::VERSION {
        // From the text, so that an error names its line.
        return Ok(serde_json::from_str(&text)?);
    }
    let fields = json.as_object_mut().context("it is not a JSON object")?;
    for from in version..T::VERSION {
        let migrate = T::MIGRATIONS[(from - FIRST_VERSION) as usize];
        migrate(fields).with_context(|| format!("cannot upgrade it from version {from}"))?;
    }
    Ok(serde_json::from_value(json)?)
}

pub(super) fn to_bytes<T: StateFile + Serialize>(state: &T) -> Result<Vec<u8>> {
    let mut json = serde_json::to_value(state)?;
    json["version"] = T::VERSION.into();
    Ok(serde_json::to_vec(&json)?)
}
