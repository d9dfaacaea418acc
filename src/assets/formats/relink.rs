//! Changing the names by which a file refers to others.

use serde_json::Value;
use url::Url;

use super::{
    content::{self, GLB_MAGIC, ModelFormat},
    json,
    references::{resolve, resolve_file, resolve_path},
};
use crate::{assets::file::File, base::text};

/// Is given a name as it is written and the URL that it may mean. Gives the name to write instead.
pub type Linker<'a> = &'a dyn Fn(&str, &Url) -> Option<String>;

/// FBX and OBJ models also find a texture or a material library by its file name alone, beside themselves.
pub fn looks_beside_itself(file: &File) -> bool {
    let format = content::unpack(file).and_then(|file| content::model_format(&file.bytes));
    matches!(format, Ok(ModelFormat::Fbx | ModelFormat::Obj))
}

pub fn is_material_library(file: &File) -> bool {
    content::opening(&file.bytes).contains("newmtl")
}

/// For glTF, FST, MTL, material and texmeta files. Nothing if no name has changed.
pub fn relink(file: &File, link: Linker<'_>) -> Option<Vec<u8>> {
    let file = &content::unpack(file).ok()?;
    let text = || text::decode(&file.bytes).ok();
    let relinked = match content::model_format(&file.bytes) {
        _ if file.bytes.starts_with(GLB_MAGIC) => return glb(file, link),
        Ok(ModelFormat::Gltf) => json_text(&text()?, &file.url, link),
        Ok(ModelFormat::Fst) => fst(&text()?, &file.url, link),
        _ if is_material_library(file) => mtl(&text()?, &file.url, link),
        _ => None,
    };
    relinked.map(String::into_bytes)
}

fn name(text: &str, base: &Url, link: Linker<'_>) -> Option<String> {
    let meanings = [resolve_file, resolve, resolve_path];
    meanings
        .iter()
        .find_map(|meaning| link(text, &meaning(base, text)?))
}

fn json_text(text: &str, base: &Url, link: Linker<'_>) -> Option<String> {
    fn walk(value: &mut Value, base: &Url, link: Linker<'_>) -> bool {
        let mut inner = |any: bool, value: &mut Value| walk(value, base, link) | any;
        match value {
            Value::String(text) if !text.starts_with("data:") && !text.is_empty() => {
                name(text, base, link).map(|new| *text = new).is_some()
            }
            Value::Array(items) => items.iter_mut().fold(false, &mut inner),
            Value::Object(members) => {
                let others = members.iter_mut().filter(|(key, _)| *key != "name");
                others.map(|(_, value)| value).fold(false, &mut inner)
            }
            _ => false,
        }
    }
    let mut json = json::parse(text).ok()?;
    walk(&mut json, base, link).then(|| json.to_string())
}

fn glb(file: &File, link: Linker<'_>) -> Option<Vec<u8>> {
    let (head, rest) = file.bytes.split_first_chunk::<20>()?;
    let length = u32::from_le_bytes(head[12..16].try_into().ok()?) as usize;
    let (chunk, others) = rest.split_at_checked(length)?;
    let mut chunk = json_text(&text::decode(chunk).ok()?, &file.url, link)?.into_bytes();
    chunk.resize(chunk.len().next_multiple_of(4), b' ');
    let [whole, own] = [head.len() + chunk.len() + others.len(), chunk.len()]
        .map(|length| (length as u32).to_le_bytes());
    Some([&head[..8], &whole, &own, &head[16..], &chunk, others].concat())
}

fn each_line(text: &str, change: impl Fn(&str) -> Option<String>) -> Option<String> {
    let line = |line: &str| {
        let content = line.trim_end();
        change(content).map_or_else(|| line.into(), |new| new + &line[content.len()..])
    };
    Some(String::from_iter(
        text.split_inclusive(['\n', '\r']).map(line),
    ))
    .filter(|new| new != text)
}

fn fst(text: &str, url: &Url, link: Linker<'_>) -> Option<String> {
    let mut settings = text
        .split(['\n', '\r'])
        .filter_map(|line| line.split_once('='));
    let own_base = settings.rfind(|(key, _)| key.trim() == "baseURL");
    let base = &own_base
        .and_then(|(_, base)| resolve(url, base))
        .unwrap_or_else(|| url.clone());
    each_line(text, |line| {
        let (key, value) = line.split_once('=')?;
        let new = match (key.trim(), value.trim()) {
            ("baseURL", _) => return Some(String::new()),
            ("filename", value) => name(value, base, link),
            ("texdir", value) => name(&format!("{}/", value.trim_end_matches('/')), base, link),
            ("materialMap", value) => json_text(value, base, link),
            _ => None,
        };
        Some(format!("{key}= {}", new?))
    })
}

/// A map's file comes last on its line, after any options.
fn mtl(text: &str, url: &Url, link: Linker<'_>) -> Option<String> {
    each_line(text, |line| {
        let mut starts = line.match_indices([' ', '\t']).map(|(at, _)| at + 1);
        starts.find_map(|at| {
            Some(format!(
                "{}{}",
                &line[..at],
                name(line[at..].trim(), url, link)?
            ))
        })
    })
}
