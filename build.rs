//! Builds SceneSync and gives every property in the protocol tables a constant.

use std::{collections::BTreeSet, env, fmt::Write, fs, path::PathBuf};

use serde_json::Value;

const TABLES: &str = "assets/protocols.json";
const BRIDGE: &str = "src/overte/entities/bridge.rs";

fn main() {
    for input in [TABLES, BRIDGE, "cpp"] {
        println!("cargo::rerun-if-changed={input}");
    }
    let mut build = cxx_build::bridge(BRIDGE);
    println!("cargo::rerun-if-env-changed=PLANETFALL_SANITIZE");
    if env::var_os("PLANETFALL_SANITIZE").is_some() {
        build.flags([
            "-fsanitize=address,undefined",
            "-fno-sanitize-recover=all",
            "-D_GLIBCXX_ASSERTIONS",
        ]);
        println!("cargo::rustc-link-lib=asan\ncargo::rustc-link-lib=ubsan");
    }
    build
        .files(["cpp/record.cc", "cpp/scene_sync.cc", "cpp/values.cc"])
        .std("c++17")
        .compile("scene_sync");

    let out = PathBuf::from(env::var_os("OUT_DIR").expect("cargo sets OUT_DIR"));
    fs::write(out.join("properties.rs"), property_constants()).expect("OUT_DIR is writable");
}

fn property_constants() -> String {
    let text = fs::read_to_string(TABLES).expect("the protocol tables are readable");
    let tables: Value = serde_json::from_str(&text).expect("the protocol tables are JSON");
    let mut names = BTreeSet::new();
    for generation in tables["generations"].as_array().into_iter().flatten() {
        let by_type = generation["type_properties"]
            .as_object()
            .into_iter()
            .flatten();
        let lists = by_type
            .map(|(_, list)| list)
            .chain([&generation["base_properties"]]);
        let properties = lists.filter_map(Value::as_array).flatten();
        names.extend(properties.filter_map(|property| property["name"].as_str()));
    }

    let names = Vec::from_iter(names);
    let mut code = format!("pub(super) const NAMES: &[&str] = &{names:?};\n");
    for (index, name) in names.iter().enumerate() {
        let _ = writeln!(
            code,
            "pub const {}: Prop = Prop({index});",
            constant_name(name)
        );
    }
    code
}

/// `keyLight.castShadows` becomes `KEY_LIGHT_CAST_SHADOWS`.
fn constant_name(property: &str) -> String {
    let mut name = String::new();
    let mut after_lowercase = false;
    for letter in property.replace('.', "_").chars() {
        if letter.is_uppercase() && after_lowercase {
            name.push('_');
        }
        after_lowercase = letter.is_lowercase();
        name.push(letter.to_ascii_uppercase());
    }
    name
}
