//! Finding the browser, and saying why it would not start.

use std::{
    env,
    ffi::OsStr,
    os::unix::fs::PermissionsExt,
    path::{self, Path, PathBuf},
};

use anyhow::{Context, Result};

const VARIABLE: &str = "PLANETFALL_BROWSER";
const NAMES: [&str; 5] = [
    "chromium",
    "chromium-browser",
    "google-chrome",
    "google-chrome-stable",
    "chrome",
];

pub fn find_browser(named: Option<&Path>) -> Result<PathBuf> {
    let variable = env::var_os(VARIABLE).filter(|name| !name.is_empty());
    let named = named.or(variable.as_deref().map(Path::new));
    find_browser_in(named, &env::var_os("PATH").unwrap_or_default())
}

fn find_browser_in(named: Option<&Path>, search_path: &OsStr) -> Result<PathBuf> {
    let Some(named) = named else {
        let mut names = NAMES.iter();
        let found = names.find_map(|name| find_program(name.as_ref(), search_path));
        return found.with_context(|| {
            format!(
                "web pages need a browser; install Chromium or Chrome, or name one in {VARIABLE}"
            )
        });
    };
    find_program(named, search_path).with_context(|| {
        let named = named.display();
        format!("{VARIABLE} names {named}, which is no program; name Chromium or Chrome there")
    })
}

/// As a shell would.
pub fn find_program(name: &Path, search_path: &OsStr) -> Option<PathBuf> {
    let places = match name.components().count() {
        1 => Vec::from_iter(env::split_paths(search_path).map(|folder| folder.join(name))),
        _ => vec![name.to_owned()],
    };
    let found = places.into_iter().find(|path| {
        path.metadata()
            .is_ok_and(|file| file.is_file() && file.permissions().mode() & 0o111 != 0)
    });
    path::absolute(found?).ok()
}

/// `output` is the end of what the browser wrote to its standard error.
pub fn explain_failed_start(program: &Path, output: &str) -> String {
    if output.contains("Running as root") {
        return "the browser's sandbox cannot run as root; run Planetfall as an ordinary user"
            .into();
    }
    if output.contains("No usable sandbox") || output.contains("SUID sandbox helper") {
        return "the browser's sandbox cannot run here; allow user namespaces, or install the \
                package chromium-sandbox"
            .into();
    }
    let lines = || output.lines().rev().filter(|line| !line.trim().is_empty());
    let cause = lines().find(|line| line.contains("FATAL"));
    let cause = cause.or(lines().next());
    format!(
        "the browser {} did not start: {}",
        program.display(),
        cause.unwrap_or("it gave no reason; check that it is Chromium or Chrome")
    )
}

#[cfg(test)]
mod tests {
    use std::fs;

    use super::*;

    #[test]
    fn a_browser_is_found_by_any_usual_name_or_the_error_says_what_to_install() {
        let folder = tempfile::tempdir().unwrap();
        let find = |named: Option<&str>| {
            find_browser_in(named.map(Path::new), folder.path().as_os_str())
                .map_err(|error| error.to_string())
        };
        fs::write(folder.path().join("chromium"), "not executable").unwrap();
        assert!(
            find(None)
                .unwrap_err()
                .contains("install Chromium or Chrome")
        );

        let [chrome, other] = ["chrome", "other"].map(|name| folder.path().join(name));
        for program in [&chrome, &other] {
            std::os::unix::fs::symlink("/bin/sh", program).unwrap();
        }
        assert_eq!(find(None), Ok(chrome));
        assert_eq!(find(Some("other")), Ok(other.clone()));
        assert_eq!(find(other.to_str()), Ok(other));
        let error = find(Some("absent")).unwrap_err();
        assert!(error.starts_with("PLANETFALL_BROWSER names absent"));
    }
}
