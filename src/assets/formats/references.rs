//! Turning the names inside a file into URLs.

use percent_encoding::{AsciiSet, CONTROLS, percent_decode_str, utf8_percent_encode};
use url::{Position, Url};

use crate::model::{TextureRef, TextureSource};

/// Ordinary in a file name, but special in a URL.
const SPECIAL: &AsciiSet = &CONTROLS.add(b'#').add(b'%').add(b'?').add(b' ');

/// Resolves text that is meant as a URL.
pub fn resolve(base: &Url, reference: &str) -> Option<Url> {
    let reference = reference.trim().replace('\\', "/");
    if base.cannot_be_a_base() {
        // An asset named by its hash is in no folder, so its neighbours are sought at the root.
        return Url::parse(&format!("{}:/", base.scheme()))
            .ok()?
            .join(&reference)
            .ok();
    }
    base.join(&reference).ok()
}

/// Resolves text that is meant as a relative path on a disk.
pub fn resolve_path(base: &Url, path: &str) -> Option<Url> {
    resolve(base, &format!("./{}", utf8_percent_encode(path, SPECIAL)))
}

/// Resolves text that should be a URL, but that people also write as a plain file name.
pub fn resolve_file(base: &Url, reference: &str) -> Option<Url> {
    // A model or an image has no use for a fragment, so this is part of its name.
    resolve(base, &reference.replace('#', "%23"))
}

pub fn file_name(path: &str) -> &str {
    path.rsplit(['/', '\\']).next().unwrap_or(path)
}

pub fn is_relative(path: &str) -> bool {
    !path.starts_with(['/', '\\']) && !path.contains(':')
}

/// The URL of something inside the model at `model`.
pub fn inside(model: &Url, label: &str) -> Url {
    let mut url = model.clone();
    url.set_fragment(Some(label));
    url
}

/// Old worlds name a texture embedded in a model as `model.fbx/texture.png`.
pub fn inside_fbx(url: &Url) -> Option<(Url, String)> {
    let text = &url[..Position::AfterPath];
    let (model, name) = text.split_at(text.to_ascii_lowercase().find(".fbx/")? + ".fbx".len());
    Some((
        model.parse().ok()?,
        percent_decode_str(&name[1..])
            .decode_utf8_lossy()
            .into_owned(),
    ))
}

/// A texture that is at the first of `paths` to exist, in `folder` or else beside the model.
pub fn external_texture(
    name: &str,
    paths: &[&str],
    model: &Url,
    folder: Option<&Url>,
) -> Option<TextureRef> {
    let mut urls = Vec::new();
    for path in paths.iter().filter(|path| !file_name(path).is_empty()) {
        for base in folder.into_iter().chain([model]) {
            // Overte reads the name as a URL, which matters when it holds escapes.
            let has_escapes = percent_decode_str(path)
                .decode_utf8()
                .is_ok_and(|plain| plain != *path);
            let is_url = ["http://", "https://", "atp:"]
                .iter()
                .any(|start| path.starts_with(start));
            let as_url =
                (is_url || has_escapes && is_relative(path)).then(|| resolve_file(base, path));
            let as_path = is_relative(path).then(|| resolve_path(base, path));
            for url in [as_url, as_path].into_iter().flatten().flatten() {
                if !urls.contains(&url) {
                    urls.push(url);
                }
            }
        }
    }
    (!urls.is_empty()).then(|| TextureRef {
        name: name.into(),
        ..TextureRef::new(TextureSource::Files(urls), Default::default())
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn awkward_names_stay_file_names() {
        for (base, path, expected) in [
            (
                "https://h.test/a/m.fbx?v=2",
                "wood #1 [50%].png",
                "https://h.test/a/wood%20%231%20[50%25].png",
            ),
            ("atp:/a/b/m.fbx", "..\\maps\\t.png", "atp:/a/maps/t.png"),
            ("atp:0123abcd.fbx", "t.png", "atp:/t.png"),
        ] {
            assert_eq!(
                resolve_path(&base.parse().unwrap(), path).unwrap().as_str(),
                expected
            );
        }
    }

    #[test]
    fn candidates_come_in_order_without_repeats_or_drive_paths() {
        let model = "atp:/m.fbx".parse().unwrap();
        let folder = "atp:/maps/".parse().unwrap();
        let paths = ["a%20b.png", "C:\\art\\a.png", "a b.png"];
        let texture = external_texture("", &paths, &model, Some(&folder)).unwrap();
        let expected = [
            "atp:/maps/a%20b.png",
            "atp:/maps/a%2520b.png",
            "atp:/a%20b.png",
            "atp:/a%2520b.png",
        ];
        assert_eq!(
            texture.source,
            TextureSource::Files(expected.map(|url| url.parse().unwrap()).into())
        );
        assert_eq!(external_texture("", &[""], &model, None), None);
    }
}
