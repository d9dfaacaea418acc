//! Text that strangers wrote.

use std::io::{BufRead, Read};

use anyhow::{Result, bail};
use encoding_rs::{Encoding, UTF_8, UTF_16BE, UTF_16LE, WINDOWS_1252};

const LONGEST_MESSAGE: usize = 600;
const LONGEST_LINE_BYTES: u64 = 64 << 10;
/// The least likeness, from 0 to 1, at which a word is taken for a misspelling of another.
const LIKELY: f64 = 0.72;

/// Text that is safe on a terminal: one line of bounded length, with no control characters.
pub fn printable(text: &str) -> String {
    excerpt(text, LONGEST_MESSAGE)
}

/// As `printable`, with an ellipsis after so many characters.
pub fn excerpt(text: &str, longest: usize) -> String {
    let reorders = |c: char| matches!(c, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
    let safe = |c: char| {
        if matches!(c, '\n' | '\r' | '\t') {
            ' '
        } else if c.is_control() || reorders(c) {
            char::REPLACEMENT_CHARACTER
        } else {
            c
        }
    };
    let mut characters = text.chars().map(safe);
    let mut line: String = characters.by_ref().take(longest).collect();
    if characters.next().is_some() {
        line.push('…');
    }
    line
}

/// For searching: in lower case and without spaces. A place's name has hyphens or underscores instead of those.
pub fn folded(text: &str) -> String {
    text.to_lowercase().replace(
        |letter: char| letter.is_whitespace() || "-_".contains(letter),
        "",
    )
}

/// In any case. The endings are given in lower case.
pub fn ends_with_any(name: &str, endings: &[&str]) -> bool {
    let name = name.to_ascii_lowercase();
    endings.iter().any(|ending| name.ends_with(ending))
}

/// The known word that this one may be a misspelling of.
pub fn closest_word<'a>(word: &str, known: impl Iterator<Item = &'a str>) -> Option<&'a str> {
    let lower = word.to_lowercase();
    let likeness = |other: &str| {
        let other = other.to_lowercase();
        let share = strsim::normalized_damerau_levenshtein(&lower, &other);
        // A slip or two in a short word are a large share of it.
        let is_close = strsim::damerau_levenshtein(&lower, &other) <= (lower.len() / 3).min(2);
        if is_close { share.max(LIKELY) } else { share }
    };
    let scored = known
        .filter(|other| lower.len() <= 2 * other.len())
        .map(|other| (likeness(other), other));
    scored
        .max_by(|a, b| a.0.total_cmp(&b.0))
        .filter(|(score, _)| *score >= LIKELY)
        .map(|(_, other)| other)
}

/// Decodes a text file as editors save it: UTF-8 or UTF-16, marked or not, or Windows-1252.
///
/// A statistical detector such as `chardetng` does not fit: it knows no unmarked UTF-16, and takes
/// file names with one or two accents for another code page.
pub fn decode(bytes: &[u8]) -> Result<String> {
    // These formats start with ASCII, which UTF-16 pads with a zero. A byte order mark overrides this.
    let unmarked = match bytes {
        [1..=255, 0, ..] => UTF_16LE,
        [0, 1..=255, ..] => UTF_16BE,
        _ => UTF_8,
    };
    match unmarked.decode(bytes) {
        (text, _, false) => Ok(text.into_owned()),
        _ if unmarked == UTF_8 && Encoding::for_bom(bytes).is_none() => Ok(decode_mixed(bytes)),
        (_, encoding, _) => bail!("it is not valid {} text", encoding.name()),
    }
}

/// Lines without their endings, whatever bytes they hold. The end of an overlong one is dropped.
pub fn lines(mut input: impl BufRead) -> impl Iterator<Item = String> {
    std::iter::from_fn(move || {
        let mut line = Vec::new();
        input
            .by_ref()
            .take(LONGEST_LINE_BYTES)
            .read_until(b'\n', &mut line)
            .ok()?;
        if line.len() as u64 == LONGEST_LINE_BYTES && !line.ends_with(b"\n") {
            input.skip_until(b'\n').ok()?;
        }
        let text = decode_mixed(&line);
        (!line.is_empty()).then(|| {
            text.trim_start_matches('\u{feff}')
                .trim_end_matches(['\r', '\n'])
                .into()
        })
    })
}

/// UTF-8 where it is valid and Windows-1252 elsewhere, so that one stray byte spoils nothing else.
fn decode_mixed(bytes: &[u8]) -> String {
    let mut text = String::with_capacity(bytes.len());
    for chunk in bytes.utf8_chunks() {
        text += chunk.valid();
        text += &WINDOWS_1252.decode_without_bom_handling(chunk.invalid()).0;
    }
    text
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn escapes_never_reach_the_terminal() {
        assert_eq!(printable("a\x1b[2J\n\u{9b}é"), "a�[2J �é");
        assert_eq!([excerpt("né\n", 3), excerpt("né\n", 2)], ["né ", "né…"]);
        assert_eq!(
            printable(&"x".repeat(9000)).chars().count(),
            LONGEST_MESSAGE + 1
        );
    }

    #[test]
    fn bad_bytes_and_overlong_lines_do_not_end_the_input() {
        let input = [&b"caf\xe9\r\n"[..], &[b'x'; 100_000], b"\nlast"].concat();
        assert_eq!(
            Vec::from_iter(lines(&input[..])),
            ["café", &"x".repeat(64 << 10), "last"]
        );
    }

    #[test]
    fn every_common_encoding_gives_the_same_text() {
        let text = "{\"café\"}";
        let little: Vec<u8> = text.encode_utf16().flat_map(u16::to_le_bytes).collect();
        let big: Vec<u8> = text.encode_utf16().flat_map(u16::to_be_bytes).collect();
        for bytes in [
            [b"\xef\xbb\xbf", text.as_bytes()].concat(),
            [b"\xff\xfe", &little[..]].concat(),
            [b"\xfe\xff", &big[..]].concat(),
            little,
            big,
            b"{\"caf\xe9\"}".to_vec(),
        ] {
            assert_eq!(decode(&bytes).unwrap(), text);
        }
    }

    #[test]
    fn a_few_windows_1252_bytes_spoil_no_file_name() {
        assert_eq!(
            decode(b"map_Kd fen\xeatre.png").unwrap(),
            "map_Kd fenêtre.png"
        );
        assert_eq!(
            decode(b"# \xa9\nmap_Kd caf\xc3\xa9.png").unwrap(),
            "# ©\nmap_Kd café.png"
        );
    }

    #[test]
    fn damage_to_marked_text_is_named() {
        let error = decode(b"\xff\xfea\0b").unwrap_err();
        assert_eq!(error.to_string(), "it is not valid UTF-16LE text");
    }
}
