//! The files that a script names in its strings.

use std::ops::Range;

const FILE_ENDINGS: &str = "js json glb gltf vrm fbx obj fst png jpg jpeg webp gif svg tga bmp ktx ktx2 hdr exr wav mp3 raw ogg arfont html fs vs";
pub const SCHEMES: [&str; 4] = ["http://", "https://", "atp:", "file:/"];

pub struct ScriptUrl<'a> {
    pub text: &'a str,
    /// With its quotes.
    pub span: Range<usize>,
    pub is_absolute: bool,
    /// False if the script may add to it, or uses it as a key.
    pub is_whole: bool,
}

/// Every string that starts as a URL does or ends as a file's name does.
pub fn script_urls(source: &str) -> Vec<ScriptUrl<'_>> {
    let url = |span: Range<usize>| {
        let text = &source[span.start + 1..span.end - 1];
        let path = text.split(['?', '#']).next()?;
        let is_file = path.rsplit_once('.').is_some_and(|(name, ending)| {
            !name.is_empty()
                && FILE_ENDINGS
                    .split(' ')
                    .any(|known| known.eq_ignore_ascii_case(ending))
        });
        let is_absolute = SCHEMES.iter().any(|scheme| text.starts_with(scheme));
        let (before, after) = (
            source[..span.start].trim_end(),
            source[span.end..].trim_start(),
        );
        let is_key = after.starts_with(':') && before.ends_with(['{', ',']);
        // What follows a query's start is no part of the file's name.
        let is_joined = before.ends_with('+') || after.starts_with('+') && path == text;
        let is_whole = is_file && !is_key && !is_joined && !text.contains(['\\', '$', '\n']);
        (is_absolute || is_file && !text.contains([':', '\n'])).then_some(ScriptUrl {
            text,
            span,
            is_absolute,
            is_whole,
        })
    };
    strings(source).into_iter().filter_map(url).collect()
}

/// A quote in a regular expression costs the rest of its line.
fn strings(source: &str) -> Vec<Range<usize>> {
    let bytes = source.as_bytes();
    let past = |from: usize, end: &str| {
        source[from..]
            .find(end)
            .map_or(bytes.len(), |at| from + at + end.len())
    };
    let mut spans = Vec::new();
    let mut at = 0;
    while at < bytes.len() {
        at = match &bytes[at..] {
            [b'/', b'/', ..] => past(at, "\n"),
            [b'/', b'*', ..] => past(at + 2, "*/"),
            [b'\\', ..] => at + 2,
            [quote @ (b'"' | b'\'' | b'`'), ..] => {
                let mut end = at + 1;
                while end < bytes.len()
                    && bytes[end] != *quote
                    && (bytes[end] != b'\n' || *quote == b'`')
                {
                    end += 1 + usize::from(bytes[end] == b'\\');
                }
                spans.extend((bytes.get(end) == Some(quote)).then_some(at..end + 1));
                end + 1
            }
            _ => at + 1,
        };
    }
    spans
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn whole_urls_are_told_from_parts_and_from_comments() {
        let source = r#"// "https://a.example/comment.png" isn't used
            const base = 'https://a.example/é/', sound = base + "ring.wav", model = "https://a.example/m.glb?v=" + now;
            Script.include("lib.js"); data = '{"url": "atp:/inside.png"}'; table = {"atp:/key.png": `${base}x.png`};"#;
        let found = Vec::from_iter(
            script_urls(source)
                .into_iter()
                .map(|url| (url.text, url.is_whole)),
        );
        assert_eq!(
            found,
            [
                ("https://a.example/é/", false),
                ("ring.wav", false),
                ("https://a.example/m.glb?v=", true),
                ("lib.js", true),
                ("atp:/key.png", false),
                ("${base}x.png", false),
            ]
        );
    }
}
