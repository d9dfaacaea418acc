//! How large an SVG is once each reference is replaced by what it names, which is what parsing it costs.

use anyhow::{Result, ensure};
use resvg::usvg::roxmltree::{Document, Node, NodeId, ParsingOptions};
use rustc_hash::FxHashMap;

use crate::{assets::fetch::decode_data, base::compression::gunzip_if_packed};

const MOST_BYTES: f64 = 100e6;
const DEEPEST: usize = 1024;
const ELEMENT_BYTES: f64 = 200.0;
/// Each letter becomes an outline.
const LETTER_BYTES: f64 = 200.0;
/// The least text that a path needs for a point.
const POINT_BYTES: f64 = 3.0;

struct Expansion<'a> {
    by_id: FxHashMap<&'a str, Node<'a, 'a>>,
    /// Zero while a node is being measured, since the parser follows no circle either.
    sizes: FxHashMap<NodeId, f64>,
}

pub fn parse(text: &str) -> Result<Document<'_>> {
    let with_entities = ParsingOptions {
        allow_dtd: true,
        ..ParsingOptions::default()
    };
    Ok(Document::parse_with_options(
        text.trim_start(),
        with_entities,
    )?)
}

pub fn check(document: &Document<'_>) -> Result<()> {
    size_of_document(document, 0).map(drop)
}

fn size_of_document(document: &Document<'_>, depth: usize) -> Result<f64> {
    // Of elements with one ID, the parser takes the first.
    let named = document
        .descendants()
        .rev()
        .filter_map(|node| Some((node.attribute("id")?, node)));
    let mut expansion = Expansion {
        by_id: named.collect(),
        sizes: FxHashMap::default(),
    };
    let mut size = expansion.size(document.root(), depth)?;
    let points = size / POINT_BYTES;
    for sheet in document
        .descendants()
        .filter(|node| node.has_tag_name("style"))
    {
        size += expansion.size_of_urls("", sheet.text().unwrap_or_default(), points, depth)?;
    }
    within_limit(size)
}

/// An `image` may hold another drawing.
fn size_of_data(url: &str, depth: usize) -> Result<f64> {
    let bytes = gunzip_if_packed(decode_data(url).unwrap_or_default())?;
    let text = str::from_utf8(&bytes).unwrap_or_default();
    parse(text).map_or(Ok(0.0), |inner| size_of_document(&inner, depth + 1))
}

fn within_limit(size: f64) -> Result<f64> {
    ensure!(
        size <= MOST_BYTES,
        "it expands to more than {} MB; save it as a PNG",
        MOST_BYTES / 1e6
    );
    Ok(size)
}

impl<'a> Expansion<'a> {
    fn size(&mut self, node: Node<'a, 'a>, depth: usize) -> Result<f64> {
        if let Some(known) = self.sizes.get(&node.id()) {
            return Ok(*known);
        }
        ensure!(
            depth < DEEPEST,
            "its elements nest more than {DEEPEST} deep"
        );
        self.sizes.insert(node.id(), 0.0);
        let mut size = ELEMENT_BYTES;
        if ["text", "tspan", "textPath"].contains(&node.tag_name().name()) {
            let texts = node
                .children()
                .filter(Node::is_text)
                .filter_map(|child| child.text());
            size += texts.map(|text| text.trim().len() as f64).sum::<f64>() * LETTER_BYTES;
        }
        for child in node.children().filter(Node::is_element) {
            size += self.size(child, depth + 1)?;
        }
        size += node
            .attributes()
            .map(|attribute| attribute.value().len() as f64)
            .sum::<f64>();
        let points = size / POINT_BYTES;
        for attribute in node.attributes() {
            let value = attribute.value().trim();
            size += match (
                attribute.name(),
                value.strip_prefix('#').and_then(|id| self.by_id.get(id)),
            ) {
                ("href", Some(target)) => self.size(*target, depth + 1)?,
                ("href", None) => size_of_data(value, depth)?,
                (name, _) => self.size_of_urls(name, value, points, depth)?,
            };
        }
        self.sizes.insert(node.id(), size);
        within_limit(size)
    }

    /// Of all that an attribute or a style sheet names by `url()`. A marker is copied to each of `points`.
    fn size_of_urls(&mut self, name: &str, text: &str, points: f64, depth: usize) -> Result<f64> {
        let mut size = 0.0;
        for (before, rest) in text.split("url(").zip(text.split("url(").skip(1)) {
            let id = rest
                .split(')')
                .next()
                .unwrap_or_default()
                .trim_matches(['#', '\'', '"', ' ']);
            let Some(target) = self.by_id.get(id).copied() else {
                continue;
            };
            let property = if before.is_empty() {
                name
            } else {
                before.trim_end_matches([':', ' '])
            };
            let is_at_an_end = property.ends_with("-start") || property.ends_with("-end");
            let copies = if target.has_tag_name("marker") && !is_at_an_end {
                points
            } else {
                1.0
            };
            size += copies * self.size(target, depth + 1)?;
        }
        Ok(size)
    }
}
