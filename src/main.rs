//! Planetfall shows Overte worlds in the Stardust XR compositor. docs/architecture.md has the map.

mod app;
mod assets;
mod basics;
mod cli;
mod commands;
mod directory;
mod entity;
mod local;
mod overte;
mod scene;
mod stardust;
#[cfg(test)]
mod testing;
mod world;

use std::process::ExitCode;

fn main() -> ExitCode {
    let cli = cli::Cli::read();
    app::terminal::install();
    match commands::run(cli) {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            app::terminal::print_error(&error);
            ExitCode::FAILURE
        }
    }
}
