//! URLs that a world file gives relative to itself.

use std::collections::HashSet;

use percent_encoding::percent_decode_str;
use serde_json::Value as Json;
use url::Url;

use crate::entity::{Entity, Prop, Value, prop};

pub const URL_PROPERTIES: [Prop; 18] = [
    prop::MODEL_URL,
    prop::ANIMATION_URL,
    prop::TEXTURES,
    prop::IMAGE_URL,
    prop::SOURCE_URL,
    prop::SCRIPT_URL,
    prop::AMBIENT_LIGHT_AMBIENT_URL,
    prop::SKYBOX_URL,
    prop::MATERIAL_URL,
    prop::HREF,
    prop::SCRIPT,
    prop::SERVER_SCRIPTS,
    prop::COLLISION_SOUND_URL,
    prop::COMPOUND_SHAPE_URL,
    prop::SOUND_URL,
    prop::X_TEXTURE_URL,
    prop::Y_TEXTURE_URL,
    prop::Z_TEXTURE_URL,
];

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
    for prop in URL_PROPERTIES {
        // A link cannot lead into an archive.
        let base = Base {
            archive: base.archive.filter(|_| prop != prop::HREF),
            ..base
        };
        let text = entity.text(prop);
        let resolved = match serde_json::from_str(text) {
            Ok(Json::Object(mut textures)) if prop == prop::TEXTURES => {
                let mut changed = false;
                for texture in textures.values_mut() {
                    if let Some(url) = texture.as_str().and_then(|text| absolute(text, base, true))
                    {
                        *texture = url.into();
                        changed = true;
                    }
                }
                changed.then(|| Json::Object(textures).to_string())
            }
            // As in Overte, any text that starts so means the entity's own material.
            _ if prop == prop::MATERIAL_URL && text.starts_with("materialData") => None,
            // These may hold a place name or source code, which a bare file name could be taken for.
            _ => absolute(
                text,
                base,
                ![prop::HREF, prop::SCRIPT, prop::SERVER_SCRIPTS].contains(&prop),
            ),
        };
        if let Some(resolved) = resolved {
            entity.set(prop, Value::Text(resolved.into()));
        }
    }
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
    use crate::testing::entity;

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
