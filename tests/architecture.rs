//! The rules of docs/architecture.md that the compiler cannot check.

use std::{
    collections::{BTreeMap, BTreeSet},
    fs,
    path::Path,
};

/// Each folder, and the others that it may import. `base` is open to all.
const ALLOWED: &[(&str, &[&str])] = &[
    ("base", &[]),
    ("entity", &[]),
    ("model", &[]),
    ("overte", &["entity"]),
    ("assets", &["model"]),
    ("world", &["entity", "model"]),
    ("scene", &["entity", "model", "assets", "world"]),
    ("physics", &["entity", "model", "assets", "world"]),
    ("scripts", &["entity", "model", "assets", "world"]),
    ("audio", &["assets", "overte"]),
    ("directory", &["assets", "overte"]),
    ("web", &["assets"]),
    ("stardust", &["model"]),
    ("server", &["entity", "overte", "audio"]),
    ("headless", &["model", "stardust"]),
    ("player", &["entity", "world", "stardust"]),
    (
        "ui",
        &[
            "entity", "world", "physics", "scripts", "stardust", "player",
        ],
    ),
    (
        "app",
        &[
            "entity",
            "model",
            "overte",
            "assets",
            "world",
            "scene",
            "physics",
            "scripts",
            "audio",
            "directory",
            "web",
            "stardust",
            "player",
            "ui",
        ],
    ),
];
/// The modules that may import anything.
const TOP: &[&str] = &["cli", "commands", "lib", "main"];
/// The crates that only some folders may name.
const CONFINED: &[(&str, &[&str])] = &[
    ("clap", &["cli", "commands"]),
    ("stardust_xr", &["stardust", "headless"]),
    ("rquickjs", &["scripts"]),
];

struct SourceFile {
    /// From `src`.
    path: String,
    /// Without its comments and its tests.
    code: String,
}

impl SourceFile {
    fn new(path: &str, text: &str) -> Self {
        let product = text.split("#[cfg(test)]\nmod tests {").next().unwrap();
        let lines = product
            .lines()
            .filter(|line| !line.trim_start().starts_with("//"));
        Self {
            path: path.into(),
            code: Vec::from_iter(lines).join("\n"),
        }
    }

    fn folder(&self) -> &str {
        first_word(&self.path)
    }

    /// The top-level modules that it names through `crate::`, or through as many `super::` as lead there.
    fn imports(&self) -> BTreeSet<&str> {
        let depth = self.path.trim_end_matches("/mod.rs").split('/').count();
        let mut imports = BTreeSet::new();
        for root in ["crate::".into(), "super::".repeat(depth)] {
            for (at, _) in self.code.match_indices(&root) {
                imports.extend(first_segments(&self.code[at + root.len()..]));
            }
        }
        imports
    }

    fn faults(&self) -> Vec<String> {
        let folder = self.folder();
        let mut faults = Vec::new();
        match ALLOWED.iter().find(|(name, _)| *name == folder) {
            Some((_, allowed)) => {
                let forbidden = self
                    .imports()
                    .into_iter()
                    .filter(|name| ![folder, "base"].contains(name) && !allowed.contains(name));
                faults.extend(forbidden.map(|name| format!("imports {name}")));
            }
            None if TOP.contains(&folder) => {}
            None => faults.push("is in a folder that has no rule".into()),
        }
        for (name, folders) in CONFINED {
            if !folders.contains(&folder) && words(&self.code).any(|word| word.starts_with(name)) {
                faults.push(format!("names {name}"));
            }
        }
        let has_word = |name| words(&self.code).any(|word| word == name);
        if self.path.starts_with("scene/bake/") && has_word("World") {
            faults.push("sees the world from a worker".into());
        }
        if ["scene", "ui", "player"].contains(&folder) && self.code.contains("&mut World") {
            faults.push("writes the world".into());
        }
        faults
            .into_iter()
            .map(|fault| format!("{} {fault}", self.path))
            .collect()
    }
}

fn words(text: &str) -> impl Iterator<Item = &str> {
    text.split(|letter: char| !letter.is_alphanumeric() && letter != '_')
}

fn first_word(text: &str) -> &str {
    words(text.trim_start()).next().unwrap()
}

/// The first name of a path, or of each path in a pair of braces.
fn first_segments(paths: &str) -> Vec<&str> {
    if !paths.starts_with('{') {
        return vec![first_word(paths)];
    }
    let mut names = Vec::new();
    let mut depth = 0;
    for (at, letter) in paths.char_indices() {
        match letter {
            '{' => depth += 1,
            '}' if depth == 1 => break,
            '}' => depth -= 1,
            _ => {}
        }
        if depth == 1 && matches!(letter, '{' | ',') {
            names.push(first_word(&paths[at + 1..]));
        }
    }
    names.retain(|name| !name.is_empty());
    names
}

/// The source that is part of the product.
fn source_files() -> Vec<SourceFile> {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("src");
    let mut files = Vec::new();
    let mut unread = vec![root.clone()];
    while let Some(path) = unread.pop() {
        let name = path.file_stem().unwrap().to_str().unwrap();
        if ["tests", "testing", "captures", "fuzz"].contains(&name) {
            continue;
        }
        if path.is_dir() {
            unread.extend(
                fs::read_dir(&path)
                    .unwrap()
                    .map(|entry| entry.unwrap().path()),
            );
        } else {
            files.push(SourceFile::new(
                path.strip_prefix(&root).unwrap().to_str().unwrap(),
                &fs::read_to_string(&path).unwrap(),
            ));
        }
    }
    assert!(files.len() > 100);
    files
}

#[test]
fn each_folder_imports_only_what_it_may() {
    assert_eq!(
        Vec::from_iter(source_files().iter().flat_map(SourceFile::faults)),
        [""; 0]
    );
}

#[test]
fn a_forbidden_import_is_found_however_it_is_written() {
    for (path, code, fault) in [
        (
            "world/a.rs",
            "use crate::{\n    base::{a, b},\n    scene::Scene,\n};",
            "imports scene",
        ),
        (
            "world/a.rs",
            "fn f() { crate::assets::f() }",
            "imports assets",
        ),
        ("world/a.rs", "use super::super::app;", "imports app"),
        ("world/mod.rs", "use super::{entity, app};", "imports app"),
        ("app/a.rs", "#[derive(clap::Args)]", "names clap"),
        (
            "scene/bake/a.rs",
            "fn f(world: &World) {}",
            "sees the world from a worker",
        ),
        (
            "scene/a.rs",
            "fn f(world: &mut World) {}",
            "writes the world",
        ),
        ("new/a.rs", "", "is in a folder that has no rule"),
    ] {
        assert_eq!(
            SourceFile::new(path, code).faults(),
            [format!("{path} {fault}")]
        );
    }
}

#[test]
fn no_two_public_types_share_a_name() {
    let mut places = BTreeMap::<String, Vec<String>>::new();
    for file in source_files() {
        for line in file
            .code
            .lines()
            .map(str::trim_start)
            .filter(|line| line.starts_with("pub"))
        {
            if let [_, "struct" | "enum" | "trait" | "type", rest, ..] =
                Vec::from_iter(line.split(' '))[..]
            {
                places
                    .entry(first_word(rest).into())
                    .or_default()
                    .push(file.path.clone());
            }
        }
    }
    assert!(places.contains_key("World"));
    places.retain(|_, files| files.len() > 1);
    assert_eq!(places, BTreeMap::new());
}
