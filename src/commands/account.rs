//! `planetfall login` and `planetfall logout`.

use std::io::{self, IsTerminal};

use anyhow::{Context, Result, ensure};

use super::{block_on, print_line};
use crate::{
    app::{source, stored::Stored},
    assets::fetch::{self, Trust},
    basics::text::printable,
    cli::Options,
    directory::account::Account,
};

/// Without a terminal, each answer is a line of standard input.
fn ask(what: &str, is_secret: bool) -> Result<String> {
    let mut answer = String::new();
    if io::stdin().is_terminal() && is_secret {
        answer = rpassword::prompt_password(format!("Your {what}: "))?;
    } else {
        if io::stdin().is_terminal() {
            eprint!("Your {what}: ");
        }
        io::stdin().read_line(&mut answer)?;
    }
    let answer = answer.trim_end_matches(['\r', '\n']);
    ensure!(!answer.is_empty(), "no {what} was given");
    Ok(answer.into())
}

pub fn log_in(name: Option<String>, options: &Options) -> Result<()> {
    let url = source::directory_url(options)?;
    let is_nearby = url.host_str() == Some("localhost")
        || fetch::literal_address(&url).is_some_and(|ip| Trust::of_address(ip) != Trust::Public);
    ensure!(
        url.scheme() == "https" || is_nearby,
        "{url} is not https, so the password would cross the internet in the clear"
    );
    let name = name.map_or_else(|| ask("user name", false), Ok)?;
    let password = ask("password", true)?;
    let account = block_on(async {
        source::directory(options)?
            .log_in(name.trim(), &password)
            .await
    })
    .context("cannot log in")?;
    account.write()?;
    print_line(format!("Logged in as {}", printable(&account.username)))
}

pub fn log_out() -> Result<()> {
    let path = Account::path()?;
    match std::fs::remove_file(&path) {
        Ok(()) => print_line("Logged out"),
        Err(error) if error.kind() == io::ErrorKind::NotFound => print_line("Nobody was logged in"),
        Err(error) => Err(error).with_context(|| format!("cannot remove {}", path.display())),
    }
}
