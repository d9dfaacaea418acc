//! `planetfall login` and `planetfall logout`.

use std::io::{self, IsTerminal};

use anyhow::{Result, ensure};

use super::{block_on, print_line};
use crate::{
    app::{account, config::Config},
    base::text,
};

/// Without a terminal, each answer is a line of standard input.
fn ask(what: &str, is_secret: bool) -> Result<String> {
    let answer = if io::stdin().is_terminal() && is_secret {
        rpassword::prompt_password(format!("Your {what}: "))?
    } else {
        if io::stdin().is_terminal() {
            eprint!("Your {what}: ");
        }
        text::lines(io::stdin().lock()).next().unwrap_or_default()
    };
    ensure!(!answer.is_empty(), "no {what} was given");
    Ok(answer)
}

pub fn log_in(name: Option<String>, config: &Config) -> Result<()> {
    let directory = account::directory(config)?;
    let name = name.map_or_else(|| ask("user name", false), Ok)?;
    print_line(block_on(account::log_in(
        directory,
        name,
        ask("password", true)?,
    ))?)
}

pub fn log_out(config: &Config) -> Result<()> {
    print_line(block_on(account::log_out(config.offline))?)
}
