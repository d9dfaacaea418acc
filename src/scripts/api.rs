//! Overte's API, which is JavaScript. It is compiled once, since every script gets a copy of its own.

use std::sync::LazyLock;

use rquickjs::{Context, Ctx, Function, Module, Runtime, module::WriteOptions};

macro_rules! joined {
    ($($name:literal)*) => {
        concat!(
            "export default function (native, evaluate, pause) {",
            $(include_str!(concat!("../../assets/scripts/", $name, ".js")),)*
            "}"
        )
    };
}

/// A file's top level may use only what the files before it declare.
const SOURCE: &str = joined!(
    "core" "modules" "math" "entities" "joints" "actions" "picks" "pointers" "overlays" "selection" "visitor" "avatar" "controller"
    "mappings" "sounds" "caches" "canvas" "http" "window" "tablet" "apps" "libraries" "ignored" "server"
);

static BYTECODE: LazyLock<Vec<u8>> = LazyLock::new(|| {
    let options = WriteOptions {
        strip_source: true,
        strip_debug: true,
        ..WriteOptions::default()
    };
    let compile = || {
        Context::full(&Runtime::new()?)?
            .with(|context| Module::declare(context, "Planetfall", SOURCE)?.write(options))
    };
    compile().expect("the API is valid JavaScript")
});

/// The function that makes the API's globals.
pub fn installer(context: Ctx<'_>) -> rquickjs::Result<Function<'_>> {
    // SAFETY: this same build of QuickJS wrote the bytes, which are never freed.
    let module = unsafe { Module::load(context, &BYTECODE) }?;
    module.eval()?.0.get("default")
}
