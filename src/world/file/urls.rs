//! The URLs in an entity's properties, those inside its textures and material data included.

use serde_json::Value as Json;

use crate::entity::{Change, Entity, Kind, Prop, Value, prop};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum UrlUse {
    Model,
    Animation,
    Image,
    Materials,
    Script,
    Sound,
    Font,
    Page,
    /// To another place.
    Link,
}

const URL_PROPERTIES: [(Prop, UrlUse); 22] = [
    (prop::MODEL_URL, UrlUse::Model),
    (prop::COMPOUND_SHAPE_URL, UrlUse::Model),
    (prop::GRAB_EQUIPPABLE_INDICATOR_URL, UrlUse::Model),
    (prop::ANIMATION_URL, UrlUse::Animation),
    (prop::TEXTURES, UrlUse::Image),
    (prop::MATERIAL_DATA, UrlUse::Image),
    (prop::IMAGE_URL, UrlUse::Image),
    (prop::AMBIENT_LIGHT_AMBIENT_URL, UrlUse::Image),
    (prop::SKYBOX_URL, UrlUse::Image),
    (prop::X_TEXTURE_URL, UrlUse::Image),
    (prop::Y_TEXTURE_URL, UrlUse::Image),
    (prop::Z_TEXTURE_URL, UrlUse::Image),
    (prop::MATERIAL_URL, UrlUse::Materials),
    (prop::SCRIPT, UrlUse::Script),
    (prop::SERVER_SCRIPTS, UrlUse::Script),
    (prop::SCRIPT_URL, UrlUse::Script),
    (prop::FILTER_URL, UrlUse::Script),
    (prop::COLLISION_SOUND_URL, UrlUse::Sound),
    (prop::SOUND_URL, UrlUse::Sound),
    (prop::FONT, UrlUse::Font),
    (prop::SOURCE_URL, UrlUse::Page),
    (prop::HREF, UrlUse::Link),
];

/// Is given each text that may be a URL, and gives what is to take its place.
pub type Replacer<'a> = &'a mut dyn FnMut(UrlUse, &str) -> Option<String>;

/// Nothing if the property holds no URL that is replaced.
pub fn replaced_urls(prop: Prop, text: &str, replace: Replacer<'_>) -> Option<String> {
    let (_, purpose) = URL_PROPERTIES.iter().find(|(known, _)| *known == prop)?;
    let mut replace = |text: &str| match text.trim() {
        "" | "fallthrough" => None,
        // An ID in braces names an entity.
        text if text.starts_with('{') => None,
        text => replace(*purpose, text),
    };
    match prop {
        prop::TEXTURES | prop::MATERIAL_DATA if text.trim_start().starts_with('{') => {
            let mut json = serde_json::from_str(text).ok()?;
            let has_changed = match (prop, &mut json) {
                (prop::TEXTURES, Json::Object(textures)) => {
                    textures.values_mut().fold(false, |any, url| {
                        replace_in_json(url, true, &mut replace) | any
                    })
                }
                (_, json) => replace_in_json(json, false, &mut replace),
            };
            has_changed.then(|| json.to_string())
        }
        prop::MATERIAL_DATA => None,
        // Old worlds have a line of `name:"url"` for each texture.
        prop::TEXTURES if text.contains('"') => {
            let mut line = |line: &str| {
                let (head, tail) = line.rsplit_once('"')?;
                let (name, url) = head.rsplit_once('"')?;
                Some(format!("{name}\"{}\"{tail}", replace(url)?))
            };
            let lines = text.split_inclusive('\n');
            let new = String::from_iter(lines.map(|old| line(old).unwrap_or_else(|| old.into())));
            (new != text).then_some(new)
        }
        // As in Overte, any text that starts so means the entity's own material.
        prop::MATERIAL_URL if text.starts_with("materialData") => None,
        _ => replace(text),
    }
}

/// A material names its images under keys such as `albedoMap`, or under `url` inside those.
fn replace_in_json(
    json: &mut Json,
    is_url: bool,
    replace: &mut dyn FnMut(&str) -> Option<String>,
) -> bool {
    let mut has_changed = false;
    match json {
        Json::String(text) if is_url => {
            has_changed = replace(text).map(|new| *text = new).is_some()
        }
        Json::Array(items) => {
            for item in items {
                has_changed |= replace_in_json(item, false, replace);
            }
        }
        Json::Object(members) => {
            for (key, value) in members {
                let is_url = key.ends_with("Map") || is_url && key == "url";
                has_changed |= replace_in_json(value, is_url, replace);
            }
        }
        _ => {}
    }
    has_changed
}

pub fn replace_urls(entity: &mut Entity, replace: Replacer<'_>) {
    let texts = entity
        .values()
        .iter()
        .filter_map(|(prop, value)| match value {
            Value::Text(text) => Some((*prop, replaced_urls(*prop, text, replace)?)),
            _ => None,
        });
    for (prop, text) in Vec::from_iter(texts) {
        entity.set(prop, Value::Text(text.into()));
    }
}

pub fn replace_urls_in_change(change: &mut Change, replace: Replacer<'_>) {
    match change {
        Change::Add(entity) => replace_urls(entity, replace),
        Change::Edit(edit) => {
            for (prop, value) in &mut edit.values {
                if let Value::Text(text) = value
                    && let Some(new) = replaced_urls(*prop, text, replace)
                {
                    *text = new.into();
                }
            }
        }
        Change::Erase(_) => {}
    }
}

/// Leaves out what is no URL on purpose: a script's own code, and the name of a built-in font.
pub fn urls_of(entity: &Entity) -> Vec<(Prop, UrlUse, String)> {
    let mut urls = Vec::new();
    for (prop, purpose) in URL_PROPERTIES {
        let text = entity.text(prop);
        let is_other = match purpose {
            UrlUse::Script => {
                text.contains("function") && text.contains('{') || text.starts_with("javascript:")
            }
            UrlUse::Font => entity.kind != Kind::Text || !text.contains(['.', ':']),
            _ => false,
        };
        if !is_other {
            replaced_urls(prop, text, &mut |purpose, url| {
                urls.push((prop, purpose, url.into()));
                None
            });
        }
    }
    urls
}

/// Whether the whole of this property is one file's URL, and what for.
pub fn url_use(kind: Kind, prop: Prop) -> Option<UrlUse> {
    let is_list = prop == prop::MATERIAL_DATA || prop == prop::TEXTURES && kind == Kind::Model;
    let known = URL_PROPERTIES.iter().find(|(known, _)| *known == prop);
    known.map(|(_, purpose)| *purpose).filter(|_| !is_list)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::testing::entity;

    #[test]
    fn urls_are_found_and_replaced_wherever_a_property_keeps_them() {
        let data = json!({"materials": [{"name": "a.png", "albedoMap": "b.png", "opacityMap": "fallthrough",
            "normalMap": {"url": "c.png", "sampler": {"wrap": "clamp"}}}]});
        for (json, expected) in [
            (
                json!({"type": "Material", "materialURL": "materialData", "materialData": data}),
                &["b.png", "c.png"][..],
            ),
            (
                json!({"type": "Model", "textures": "old:\"a.png\",\nnew:\"b.png\"", "script": "(function () {})"}),
                &["a.png", "b.png"],
            ),
            (
                json!({"type": "Model", "textures": {"url": "a.png", "tex": "b.png"}, "script": "c.js"}),
                &["a.png", "b.png", "c.js"],
            ),
            (json!({"type": "Text", "font": "Courier"}), &[]),
        ] {
            let mut entity = entity(1, json);
            replace_urls(&mut entity, &mut |_, url| {
                url.contains('.').then(|| format!("/{url}"))
            });
            let found = urls_of(&entity)
                .into_iter()
                .map(|(.., url)| url[1..].to_owned());
            assert_eq!(Vec::from_iter(found), expected);
        }
    }
}
