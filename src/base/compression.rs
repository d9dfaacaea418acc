//! Reading streams whose real size is unknown until they end, and gzip.

use std::io::{Read, Write};

use anyhow::{Context, Result, ensure};
use flate2::{Compression, read::MultiGzDecoder, write::GzEncoder};

/// The most that one download, or one file after unpacking, may hold.
pub const MAX_FILE_BYTES: u64 = 512_000_000;

pub fn read_at_most(source: impl Read, limit: u64) -> Result<Vec<u8>> {
    let mut bytes = Vec::new();
    source.take(limit + 1).read_to_end(&mut bytes)?;
    ensure!(bytes.len() as u64 <= limit, "{}", over_limit(limit));
    Ok(bytes)
}

pub fn over_limit(limit: u64) -> String {
    format!("it is larger than the limit of {} MB", limit / 1_000_000)
}

pub fn gzip(bytes: &[u8]) -> Result<Vec<u8>> {
    let mut encoder = GzEncoder::new(Vec::new(), Compression::default());
    encoder.write_all(bytes)?;
    Ok(encoder.finish()?)
}

/// Unpacks gzip data, and passes anything else through.
pub fn gunzip_if_packed(bytes: Vec<u8>) -> Result<Vec<u8>> {
    if !bytes.starts_with(&[0x1f, 0x8b]) {
        return Ok(bytes);
    }
    read_at_most(MultiGzDecoder::new(&bytes[..]), MAX_FILE_BYTES)
        .context("cannot unpack its gzip data")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_endless_stream_stops_at_the_limit() {
        let error = read_at_most(std::io::repeat(0), 2_000_000).unwrap_err();
        assert_eq!(error.to_string(), "it is larger than the limit of 2 MB");
        assert_eq!(read_at_most(&[1, 2][..], 2).unwrap(), [1, 2]);
    }
}
