//! `planetfall install` and `planetfall completions`.

use std::{fs, path::PathBuf};

use anyhow::{Context, Result};
use clap_complete::Shell;

use super::print_line;
use crate::{app::output, cli::help, stardust::APP_ID};

const DESKTOP_ENTRY: &str = include_str!("../../assets/desktop/org.stardustxr.Planetfall.desktop");
const METAINFO: &[u8] =
    include_bytes!("../../assets/desktop/org.stardustxr.Planetfall.metainfo.xml");
const ICON: &[u8] = include_bytes!("../../assets/desktop/org.stardustxr.Planetfall.svg");

pub fn completions(shell: Shell) -> Vec<u8> {
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut help::command(), "planetfall", &mut script);
    script
}

/// One for the program and one for each command, each with its path under the prefix.
fn man_pages() -> Result<Vec<(String, Vec<u8>, u32)>> {
    let mut program = help::command().disable_help_subcommand(true);
    program.build();
    let commands = program
        .get_subcommands()
        .filter(|command| !command.is_hide_set());
    let page = |command: &clap::Command| {
        let man = clap_mangen::Man::new(command.clone())
            .source(concat!("Planetfall ", env!("CARGO_PKG_VERSION")));
        let mut text = Vec::new();
        man.render(&mut text)?;
        Ok((
            format!("share/man/man1/{}", man.get_filename()),
            text,
            0o644,
        ))
    };
    [&program].into_iter().chain(commands).map(page).collect()
}

/// As a desktop entry's `Exec` wants it. Its backslashes are unescaped twice.
fn quoted(path: &str) -> String {
    if path
        .chars()
        .all(|letter| letter.is_alphanumeric() || "/._-+".contains(letter))
    {
        return path.into();
    }
    let escaped = path.chars().map(|letter| match letter {
        '\\' => r"\\\\".into(),
        '"' | '`' | '$' => format!(r"\\{letter}"),
        '%' => "%%".into(),
        _ => letter.to_string(),
    });
    format!("\"{}\"", String::from_iter(escaped))
}

pub fn run(prefix: Option<PathBuf>, root: Option<PathBuf>) -> Result<()> {
    let prefix = prefix
        .or_else(|| Some(dirs::home_dir()?.join(".local")))
        .context("there is no home folder; give --prefix")?;
    let prefix = std::path::absolute(prefix)?;
    let program = prefix.join("bin/planetfall");
    // A launcher's PATH need not hold the prefix.
    let exec = format!(
        "Exec={}",
        quoted(
            program
                .to_str()
                .context("the prefix is not valid Unicode")?
        )
    );
    let files = [
        (
            "bin/planetfall".into(),
            fs::read(std::env::current_exe()?)?,
            0o755,
        ),
        (
            format!("share/applications/{APP_ID}.desktop"),
            DESKTOP_ENTRY.replace("Exec=planetfall", &exec).into_bytes(),
            0o644,
        ),
        (
            format!("share/metainfo/{APP_ID}.metainfo.xml"),
            METAINFO.to_vec(),
            0o644,
        ),
        (
            format!("share/icons/hicolor/scalable/apps/{APP_ID}.svg"),
            ICON.to_vec(),
            0o644,
        ),
        (
            "share/bash-completion/completions/planetfall".into(),
            completions(Shell::Bash),
            0o644,
        ),
        (
            "share/zsh/site-functions/_planetfall".into(),
            completions(Shell::Zsh),
            0o644,
        ),
        (
            "share/fish/vendor_completions.d/planetfall.fish".into(),
            completions(Shell::Fish),
            0o644,
        ),
    ];
    let target = root.unwrap_or("/".into()).join(prefix.strip_prefix("/")?);
    for (name, content, mode) in files.into_iter().chain(man_pages()?) {
        let path = target.join(name);
        let folder = path.parent().unwrap_or(&target);
        fs::create_dir_all(folder).with_context(|| format!("cannot make {}", folder.display()))?;
        output::write_as(&path, &content, mode, output::Durability::Buffered)?;
        print_line(path.display())?;
    }
    Ok(())
}
