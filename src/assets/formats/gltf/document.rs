//! A glTF file's JSON and the bytes that it points into.

use std::{
    cell::{Cell, OnceCell},
    sync::Arc,
};

use anyhow::{Context, Result, bail, ensure};
use serde_json::Value;
use url::Url;

use super::meshopt;
use crate::{
    assets::{
        fetch::decode_data,
        file::{File, ReadFile},
        formats::{
            content::GLB_MAGIC,
            json::{self, Lenient},
            references::resolve_file,
        },
    },
    base::{
        compression::{MAX_FILE_BYTES, over_limit},
        text,
    },
};

const GLB_HEADER_BYTES: usize = 12;
const OLD_VERSION: &str = "it is glTF 1, and only glTF 2 can be read";

pub struct Document<'a> {
    pub json: Value,
    file: &'a File,
    read: ReadFile<'a>,
    /// The binary chunk of a GLB.
    chunk: &'a [u8],
    buffers: Vec<OnceCell<Arc<Vec<u8>>>>,
    unpacked_views: Vec<OnceCell<Vec<u8>>>,
    bytes_made: Cell<u64>,
}

impl<'a> Document<'a> {
    pub fn open(file: &'a File, read: ReadFile<'a>) -> Result<Self> {
        let bytes = file.bytes.as_slice();
        let (text, chunk) = if bytes.starts_with(GLB_MAGIC) {
            split_glb(bytes)?
        } else {
            (bytes, &[][..])
        };
        let json = json::parse(&text::decode(text)?)?;
        ensure!(!json["meshes"].is_object(), OLD_VERSION);
        ensure!(
            json["asset"].is_object() || json["meshes"].is_array(),
            "it is JSON, but not a glTF model"
        );
        Ok(Self {
            buffers: vec![OnceCell::new(); json["buffers"].items().len()],
            unpacked_views: vec![OnceCell::new(); json["bufferViews"].items().len()],
            bytes_made: Cell::new(0),
            json,
            file,
            read,
            chunk,
        })
    }

    pub fn url(&self) -> &Url {
        &self.file.url
    }

    pub fn view(&self, index: &Value) -> Result<&[u8]> {
        let cell = index
            .whole()
            .and_then(|index| self.unpacked_views.get(index));
        let cell = cell.context("it names a buffer view that it does not have")?;
        let view = self.json["bufferViews"].at(index);
        let packings = ["EXT_meshopt_compression", "KHR_meshopt_compression"];
        let Some(packing) = packings
            .iter()
            .find_map(|name| view["extensions"].get(name))
        else {
            return self.slice(view);
        };
        let unpack = || {
            meshopt::unpack(packing, self.slice(packing)?, |length| {
                self.count_bytes(length)
            })
        };
        Ok(get_or_try(cell, unpack)?)
    }

    /// Call this before copying or unpacking, as many views can point at the same few bytes.
    pub fn count_bytes(&self, length: usize) -> Result<()> {
        self.bytes_made
            .set(self.bytes_made.get().saturating_add(length as u64));
        ensure!(
            self.bytes_made.get() <= MAX_FILE_BYTES,
            "once unpacked, {}",
            over_limit(MAX_FILE_BYTES)
        );
        Ok(())
    }

    fn slice(&self, view: &Value) -> Result<&[u8]> {
        let start = view["byteOffset"].whole().unwrap_or(0);
        let range = start..start.saturating_add(view["byteLength"].whole().unwrap_or(0));
        self.buffer(&view["buffer"])?
            .get(range)
            .context("its data is cut short")
    }

    fn buffer(&self, index: &Value) -> Result<&[u8]> {
        let cell = index.whole().and_then(|index| self.buffers.get(index));
        let cell = cell.context("it names a buffer that it does not have")?;
        let Some(uri) = self.json["buffers"].at(index)["uri"].as_str() else {
            return Ok(self.chunk);
        };
        let load = || {
            if let Some(bytes) = data_uri(uri) {
                return bytes.map(Arc::new);
            }
            let url = resolve_file(self.url(), uri).context("it is not a valid URL");
            let file = url
                .and_then(|url| (self.read)(&url))
                .with_context(|| format!("cannot read its buffer {uri}"))?;
            self.count_bytes(file.bytes.len())?;
            Ok(file.bytes)
        };
        Ok(get_or_try(cell, load)?)
    }
}

fn get_or_try<T>(cell: &OnceCell<T>, make: impl FnOnce() -> Result<T>) -> Result<&T> {
    match cell.get() {
        Some(value) => Ok(value),
        None => make().map(|value| cell.get_or_init(|| value)),
    }
}

/// The content of a `data:` URI, or `None` for any other kind.
pub fn data_uri(uri: &str) -> Option<Result<Vec<u8>>> {
    let is_data = uri
        .get(..5)
        .is_some_and(|scheme| scheme.eq_ignore_ascii_case("data:"));
    is_data.then(|| decode_data(uri).context("a data: URI in it cannot be read"))
}

/// The JSON chunk and the binary chunk.
fn split_glb(bytes: &[u8]) -> Result<(&[u8], &[u8])> {
    ensure!(bytes.get(GLB_MAGIC.len()) != Some(&1), OLD_VERSION);
    let mut rest = bytes.get(GLB_HEADER_BYTES..).unwrap_or_default();
    let mut text = None;
    let mut binary = None;
    while let Some((&[a, b, c, d, ref kind @ ..], body)) = rest.split_first_chunk::<8>() {
        let length = u32::from_le_bytes([a, b, c, d]) as usize;
        // What survives of a cut chunk may still hold all that is drawn.
        let (chunk, after) = body.split_at(length.min(body.len()));
        match kind {
            b"JSON" if chunk.len() == length => text = text.or(Some(chunk)),
            b"BIN\0" => binary = binary.or(Some(chunk)),
            _ => {}
        }
        rest = after;
    }
    let Some(text) = text else {
        bail!("its data is cut short")
    };
    Ok((text, binary.unwrap_or_default()))
}
