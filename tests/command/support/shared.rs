use std::{env, fmt::Display, io::Write, path::PathBuf};

/// The folder of recordings and real worlds, which belong to others and are not in the repository.
pub fn shared() -> Option<PathBuf> {
    let beside_checkout = || PathBuf::from(env!("CARGO_MANIFEST_DIR")).join("../shared");
    let folder = env::var_os("PLANETFALL_SHARED").map_or_else(beside_checkout, PathBuf::from);
    if !folder.join("overte/captures").is_dir() {
        skip(folder.display());
        return None;
    }
    folder.canonicalize().ok()
}

/// Says what a test lacks. In CI, where nothing may be skipped, that fails the test.
pub fn skip(lacking: impl Display) {
    let note = format!(
        "{} needs {lacking}",
        std::thread::current().name().unwrap_or("a test")
    );
    assert!(env::var_os("PLANETFALL_SKIP_NOTHING").is_none(), "{note}");
    // Written directly, because the test runner hides what a passing test prints.
    let line = format!("skipped: {note}\n");
    std::io::stderr().write_all(line.as_bytes()).unwrap();
}
