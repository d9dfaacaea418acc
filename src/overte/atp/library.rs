//! Files that answer as an asset server does: a content archive's, or the built-in domain's.

use std::collections::HashMap;

use percent_encoding::percent_decode_str;
use sha2::{Digest, Sha256};

use super::packets::{AssetHash, AssetReply, AssetRequest, INVALID_RANGE, NOT_ALLOWED, NOT_FOUND};

#[derive(Default)]
pub struct AssetLibrary {
    mappings: HashMap<String, AssetHash>,
    files: HashMap<AssetHash, Vec<u8>>,
}

impl AssetLibrary {
    pub fn new(files: impl IntoIterator<Item = (String, Vec<u8>)>) -> Self {
        let mut library = Self::default();
        for (path, content) in files {
            library.set(&path, Some(content));
        }
        library
    }

    /// With no content, the path goes.
    pub fn set(&mut self, path: &str, content: Option<Vec<u8>>) {
        if let Some(old) = self.mappings.remove(path)
            && !self.mappings.values().any(|hash| *hash == old)
        {
            self.files.remove(&old);
        }
        if let Some(content) = content {
            let hash = Sha256::digest(&content).into();
            self.mappings.insert(path.into(), hash);
            self.files.insert(hash, content);
        }
    }

    /// The path that a request for a mapping means.
    pub fn path_in(url: &str) -> String {
        let path = url.split(['?', '#']).next().unwrap_or_default();
        percent_decode_str(path).decode_utf8_lossy().into()
    }

    pub fn answer(&self, request: &AssetRequest) -> AssetReply {
        let reply = match request {
            AssetRequest::Mapping { path } => self.map(path),
            AssetRequest::Size { hash } => self
                .files
                .get(hash)
                .map(|file| AssetReply::Size(file.len() as u64)),
            AssetRequest::Bytes { hash, from, to } => self.files.get(hash).map(|file| {
                range(file, *from, *to).map_or(AssetReply::Error(INVALID_RANGE), |bytes| {
                    AssetReply::Bytes(bytes.to_vec())
                })
            }),
            AssetRequest::Upload { .. } | AssetRequest::SetMapping { .. } => {
                Some(AssetReply::Error(NOT_ALLOWED))
            }
        };
        reply.unwrap_or(AssetReply::Error(NOT_FOUND))
    }

    /// A file with a baked form under `/.baked/<its hash>/` is redirected there.
    fn map(&self, url: &str) -> Option<AssetReply> {
        let path = Self::path_in(url);
        let hash = *self.mappings.get(&*path)?;
        let (stem, _) = path
            .rsplit('/')
            .next()?
            .rsplit_once('.')
            .unwrap_or_default();
        let baked = [
            format!("{stem}.baked.fst"),
            format!("{stem}.texmeta.json"),
            "asset.fbx".into(),
            "texture.ktx".into(),
        ]
        .into_iter()
        .find_map(|name| {
            self.mappings
                .get_key_value(&format!("/.baked/{}/{name}", hex::encode(hash)))
        });
        Some(AssetReply::Mapping {
            hash: baked.map_or(hash, |(_, hash)| *hash),
            redirect: baked.map(|(path, _)| path.clone()),
        })
    }
}

fn range(file: &[u8], from: i64, to: i64) -> Option<&[u8]> {
    match (from, to) {
        (..0, 0) => Some(&file[file.len().saturating_sub(from.unsigned_abs() as usize)..]),
        // An open-ended or empty range gives the whole file, not its tail.
        (0.., _) if to == 0 || to == from => Some(file),
        _ => file.get(usize::try_from(from).ok()?..usize::try_from(to).ok()?),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn ranges_follow_the_real_servers_rules() {
        let whole = Some(&b"abcd"[..]);
        for (from, to, expected) in [
            (0, 0, whole),
            (1, 3, Some(&b"bc"[..])),
            (-1, 0, Some(&b"d"[..])),
            (-9, 0, whole),
            (2, 0, whole),
            (2, 2, whole),
            (1, 5, None),
            (3, 2, None),
            (-1, 2, None),
        ] {
            assert_eq!(range(b"abcd", from, to), expected, "{from}..{to}");
        }
    }
}
