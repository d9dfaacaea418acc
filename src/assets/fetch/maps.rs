//! `--map`: URL prefixes that stand for folders.

use std::{cmp::Reverse, ffi::OsStr, os::unix::ffi::OsStrExt, path::PathBuf};

use anyhow::{Result, ensure};
use percent_encoding::percent_decode_str;
use url::{Position, Url};

use super::atp;

/// Longest prefix first.
pub struct Maps(Vec<(Vec<u8>, PathBuf)>);

impl Maps {
    pub fn new(maps: Vec<(String, PathBuf)>) -> Self {
        let normalise = |(prefix, folder): (String, PathBuf)| match Url::parse(&prefix) {
            Ok(url) => (comparable(&url), folder),
            Err(_) => (prefix.into_bytes(), folder),
        };
        let mut maps: Vec<_> = maps.into_iter().map(normalise).collect();
        maps.sort_by_key(|(prefix, _)| Reverse(prefix.len()));
        Self(maps)
    }

    pub fn path_of(&self, url: &Url) -> Result<Option<PathBuf>> {
        let url = comparable(url);
        let mut maps = self.0.iter();
        let Some((rest, folder)) =
            maps.find_map(|(prefix, folder)| Some((url.strip_prefix(&prefix[..])?, folder)))
        else {
            return Ok(None);
        };
        let mut path = folder.clone();
        for segment in rest.split(|&byte| byte == b'/') {
            ensure!(
                segment != b"..",
                "it leads out of the folder given with --map"
            );
            if !segment.is_empty() {
                path.push(OsStr::from_bytes(segment));
            }
        }
        Ok(Some(path))
    }
}

/// One spelling of a URL: percent-decoded, with no query or fragment.
fn comparable(url: &Url) -> Vec<u8> {
    let text = match url.scheme() {
        "atp" => &format!("atp:/{}", atp::name_of(url).trim_start_matches('/')),
        _ => &url[..Position::AfterPath],
    };
    percent_decode_str(text).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn mapped(url: &str) -> Result<Option<PathBuf>> {
        let maps = [
            ("https://a.example", "/short"),
            ("HTTPS://A.example:443/my wörld/", "/long"),
            ("https://a.example/one.glb", "/other.glb"),
            ("atp:///", "/atp"),
        ];
        let maps = maps.map(|(prefix, folder)| (prefix.into(), folder.into()));
        Maps::new(maps.into()).path_of(&url.parse().unwrap())
    }

    #[test]
    fn the_longest_prefix_wins_however_it_is_spelt() {
        let hash = "ab".repeat(32);
        for (url, path) in [
            ("https://a.example/b%20c.glb?v=1#x", "/short/b c.glb"),
            ("https://a.example/my%20w%c3%b6rld/d/e", "/long/d/e"),
            ("https://a.example//etc/x", "/short/etc/x"),
            ("https://a.example/one.glb", "/other.glb"),
            ("atp:/sky.png?skybox", "/atp/sky.png"),
            ("atp:///d/e.fbx", "/atp/d/e.fbx"),
            ("atp://dropped/e.fbx", "/atp/e.fbx"),
            (&format!("atp://{hash}.fbx"), &format!("/atp/{hash}.fbx")),
        ] {
            assert_eq!(mapped(url).unwrap().unwrap().as_os_str(), path);
        }
        assert_eq!(mapped("https://a.example.test/b").unwrap(), None);
    }

    #[test]
    fn encoded_dots_do_not_leave_the_folder() {
        for url in [
            "https://a.example/..%2Fx",
            "atp:/a%2f%2e%2e%2f%2e%2e%2fx",
            "atp:../x",
        ] {
            let error = mapped(url).unwrap_err().to_string();
            assert_eq!(error, "it leads out of the folder given with --map");
        }
    }
}
