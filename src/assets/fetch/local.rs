//! Content that needs no network: files on disk and `data:` URLs.

use std::{
    fs,
    io::{self, ErrorKind, Read},
    path::{Path, PathBuf},
};

use anyhow::{Context, Result, anyhow, ensure};
use base64::{Engine, engine::general_purpose::STANDARD_NO_PAD};
use percent_encoding::percent_decode_str;
use url::Url;

use crate::base::{
    compression::{MAX_FILE_BYTES, over_limit},
    text::printable,
};

pub const PART_OF_OVERTE: &str =
    "it is part of Overte's own client; if you have those files, name their folder with --map";

pub fn path_of(url: &Url) -> Result<PathBuf> {
    let path = url.to_file_path().map_err(|()| {
        anyhow!("it names a file on another computer; use --map to say where it is")
    })?;
    ensure!(!path.starts_with("/~"), PART_OF_OVERTE);
    Ok(path)
}

pub fn read(path: &Path) -> Result<Vec<u8>> {
    let explain = |error: io::Error| match error.kind() {
        ErrorKind::NotFound => anyhow!("there is no such file"),
        kind => anyhow!("cannot open it: {kind}"),
    };
    // Checked before opening, which would wait for ever on a pipe.
    let metadata = fs::metadata(path).map_err(explain)?;
    ensure!(metadata.is_file(), "it is not a regular file");
    ensure!(metadata.len() <= MAX_FILE_BYTES, over_limit(MAX_FILE_BYTES));
    let mut bytes = Vec::with_capacity(metadata.len() as usize + 1);
    let file = fs::File::open(path).map_err(explain)?;
    file.take(MAX_FILE_BYTES)
        .read_to_end(&mut bytes)
        .map_err(explain)?;
    Ok(bytes)
}

pub fn read_mapped(path: &Path) -> Result<Vec<u8>> {
    read(path).with_context(|| format!("--map leads to {}", printable(&path.to_string_lossy())))
}

/// More lenient than the `data-url` crate, which refuses wrong padding, and cuts an SVG inside a glTF
/// at its first `#`.
pub fn decode_data(url: &str) -> Result<Vec<u8>> {
    let (kind, content) = url
        .split_once(',')
        .context("a data: address needs a comma before its content")?;
    let mut bytes: Vec<u8> = percent_decode_str(content).collect();
    if !kind.trim_end().to_ascii_lowercase().ends_with(";base64") {
        return Ok(bytes);
    }
    bytes.retain(|&byte| byte != b'=' && !byte.is_ascii_whitespace());
    let decoded = STANDARD_NO_PAD.decode(bytes).ok();
    decoded.context("its content is not valid base64")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn wrong_padding_and_a_bare_hash_sign_are_accepted() {
        assert_eq!(decode_data("data:;base64,aGk==").unwrap(), b"hi");
        assert_eq!(decode_data("data:,fill='#f00'").unwrap(), b"fill='#f00'");
    }
}
