//! URLs that a world file gives relative to itself.

use std::collections::HashSet;

use percent_encoding::percent_decode_str;
use url::Url;

use super::urls::{UrlUse, replace_urls};
use crate::entity::Entity;

/// What relative URLs count from.
#[derive(Clone, Copy)]
pub struct Base<'a> {
    pub file: &'a Url,
    /// For a world in a zip file: its URL in there, and the paths of the other files. What is not in there lies beside it.
    pub archive: Option<(&'a Url, &'a HashSet<&'a str>)>,
}

impl Base<'_> {
    fn join(self, text: &str) -> Option<Url> {
        self.in_archive(text)
            .or_else(|| self.file.join(&text.replace('\\', "/")).ok())
    }

    fn in_archive(self, text: &str) -> Option<Url> {
        let (world, paths) = self.archive?;
        let url = world.join(&text.replace('\\', "/")).ok()?;
        paths
            .contains(&*percent_decode_str(url.path()).decode_utf8_lossy())
            .then_some(url)
    }
}

pub fn resolve(entity: &mut Entity, base: Base<'_>) {
    replace_urls(entity, &mut |purpose, text| match purpose {
        // A link cannot lead into an archive, and a bare name may be a place's.
        UrlUse::Link => absolute(
            text,
            Base {
                archive: None,
                ..base
            },
            false,
        ),
        // Source code could be taken for a bare name.
        UrlUse::Script => absolute(text, base, is_script_name(text)),
        _ => absolute(text, base, true),
    });
}

fn is_script_name(text: &str) -> bool {
    let name = text.trim().split('?').next().unwrap_or_default();
    name.to_ascii_lowercase().ends_with(".js") && !name.contains(['\n', ';', '='])
}

/// How a world file on this computer is to name a file there, so that their folder can be moved.
pub fn relative_to(world: &Url, text: &str) -> Option<String> {
    let url = Url::parse(text).ok()?;
    let is_local = url.scheme() == "file" && !url.path().starts_with("/~");
    let relative = world
        .join(".")
        .ok()?
        .make_relative(&url)
        .filter(|_| is_local)?;
    Some(match relative.starts_with("../") {
        true => relative,
        false => format!("./{relative}"),
    })
}

/// Overte resolves only `./` and `../`. A bare `chair.glb` can mean nothing else, so it counts too.
fn absolute(text: &str, base: Base<'_>, allow_bare: bool) -> Option<String> {
    let text = text.trim();
    let bare = allow_bare && text.contains('.') && !text.contains([':', '{']);
    let dotted = ["./", "../", ".\\", "..\\"]
        .iter()
        .any(|start| text.starts_with(start));
    let url = if bare || dotted {
        base.join(text)
    } else {
        base.in_archive(text).filter(|_| !text.contains(':'))
    };
    url.map(String::from)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::{entity::prop, testing::entity};

    #[test]
    fn an_inline_material_with_a_dot_in_its_name_is_no_file() {
        for (given, meant) in [
            ("materialData#Wood.001", "materialData#Wood.001"),
            ("wood.json", "file:///w/wood.json"),
        ] {
            let mut material = entity(1, json!({"type": "Material", "materialURL": given}));
            let file = &"file:///w/world.json".parse().unwrap();
            resolve(
                &mut material,
                Base {
                    file,
                    archive: None,
                },
            );
            assert_eq!(material.text(prop::MATERIAL_URL), meant);
        }
    }
}
