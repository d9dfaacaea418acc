//! The small languages in which an entity says what to change in a model.

use super::json::{self, Lenient};

/// Whether a `parentMaterialName`, or a key of an FST's material map, picks this part.
pub fn selects_part(selector: &str, index: usize, material_name: &str) -> bool {
    let picks = |item: &str| match item.strip_prefix("mat::") {
        Some(name) => name == material_name,
        // As in Overte, text that is not a number means the first part.
        None => !item.is_empty() && item.trim().parse::<u32>().unwrap_or(0) as usize == index,
    };
    match selector
        .strip_prefix('[')
        .and_then(|rest| rest.strip_suffix(']'))
    {
        Some(list) if !list.is_empty() => list.split(',').any(picks),
        _ => selector == "all" || picks(selector),
    }
}

/// A Model's `textures` property, as pairs of a texture's name and the text of its new URL.
pub fn parse_texture_overrides(text: &str) -> Vec<(String, String)> {
    let text = text.trim();
    if !text.starts_with('{') {
        return text.lines().filter_map(legacy_override).collect();
    }
    let parsed = json::parse(text).unwrap_or_default();
    let entries = parsed
        .as_object()
        .into_iter()
        .flatten()
        .filter(|(_, url)| url.is_string());
    entries
        .map(|(name, url)| (name.clone(), url.text().into()))
        .collect()
}

/// `name:"url",`
fn legacy_override(line: &str) -> Option<(String, String)> {
    let item = line.trim().trim_end_matches(',').strip_suffix('"')?;
    let (name, url) = item.rsplit_once('"')?;
    Some((
        name.trim_end()
            .strip_suffix(':')?
            .trim()
            .trim_matches('"')
            .into(),
        url.into(),
    ))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn selectors() {
        let names = ["stone", "wood", "glass", "wood"];
        for (selector, expected) in [
            ("0", &[0][..]),
            ("2", &[2]),
            ("all", &[0, 1, 2, 3]),
            ("mat::wood", &[1, 3]),
            ("mat::Wood", &[]),
            ("[2,mat::wood]", &[1, 2, 3]),
            ("[1, 2,]", &[1, 2]),
            ("wood", &[0]),
            ("[]", &[0]),
            ("", &[]),
        ] {
            let picked: Vec<_> = (0..4)
                .filter(|&part| selects_part(selector, part, names[part]))
                .collect();
            assert_eq!(picked, expected, "{selector}");
        }
    }

    #[test]
    fn texture_overrides_in_both_forms() {
        let expected = [("file1", "atp:/a.png"), ("tex.b", "http://h.test/b,c.png")];
        for text in [
            r#" {"file1": "atp:/a.png", "tex.b": "http://h.test/b,c.png", "odd": 1}"#,
            "file1:\"atp:/a.png\",\r\ntex.b: \"http://h.test/b,c.png\"",
        ] {
            assert_eq!(
                parse_texture_overrides(text),
                expected.map(|(name, url)| (name.into(), url.into()))
            );
        }
        for text in ["", "{broken", "atp:/a.png"] {
            assert!(parse_texture_overrides(text).is_empty());
        }
    }
}
