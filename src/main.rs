//! Planetfall shows Overte worlds in the Stardust XR compositor. docs/architecture.md has the map.

mod app;
mod assets;
mod audio;
mod basics;
mod cli;
mod commands;
mod directory;
mod entity;
mod local;
mod overte;
mod physics;
mod scene;
mod scripts;
mod stardust;
#[cfg(test)]
mod testing;
mod world;

use std::process::ExitCode;

/// The system's allocator spends a third of a load in page faults.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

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
