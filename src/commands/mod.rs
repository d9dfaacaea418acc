//! One file for each thing that the command line can ask for.

mod account;
mod check;
mod clear_cache;
mod compositor;
mod convert;
mod demo;
mod doctor;
mod edit;
mod export;
mod inspect;
mod install;
mod pack;
mod places;
mod serve;
mod show;
mod signals;
mod snapshot;

use std::{io::Write, time::Duration};

use anyhow::{Result, bail};

use self::signals::{to_the_end, unless_interrupted};
use crate::{
    app::stored::{LastAddress, Settings, StateFile},
    cli::{Cli, Command},
    entity::tables::Generation,
    headless::isolation::isolate,
    stardust,
};

/// Long enough for idle threads to end, and not so long that a stuck download delays the exit.
const SHUTDOWN_TIMEOUT: Duration = Duration::from_millis(500);

pub fn run(cli: Cli) -> Result<()> {
    let configured = Settings::read().and_then(|settings| {
        cli.options
            .clone()
            .into_config(settings.unwrap_or_default())
    });
    let (config, bad_settings) = match (configured, &cli.command) {
        (Err(error), Some(Command::Doctor { .. })) => {
            (cli.options.into_config(Settings::default())?, Some(error))
        }
        (configured, _) => (configured?, None),
    };
    let config = &config;
    match cli.command {
        Some(Command::Snapshot {
            address,
            output,
            time_limit,
            camera,
        }) => {
            let _runtime_dir = isolate()?;
            block_on(snapshot::run(
                &address, &output, &camera, time_limit, config,
            ))
        }
        Some(Command::Inspect { address }) => block_on(inspect::run(&address, config)),
        Some(Command::Export { address, output }) => {
            block_on(export::run(&address, &output, config))
        }
        Some(Command::Edit { address }) => block_on(edit::run(&address, config)),
        Some(Command::Check { address, json }) => block_on(check::run(&address, json, config)),
        Some(Command::Pack { address, output }) => block_on(pack::run(&address, &output, config)),
        Some(Command::Convert { model, output }) => convert::run(&model, &output),
        Some(Command::Serve {
            world,
            port,
            protocol,
            assets,
            writable,
            save,
        }) => block_on(serve::run(
            &world,
            port,
            protocol.unwrap_or_else(Generation::newest),
            assets.as_deref(),
            match (save, writable) {
                (true, _) => serve::Access::Saved,
                (_, true) => serve::Access::Writable,
                _ => serve::Access::ReadOnly,
            },
            config,
        )),
        Some(Command::Places { search }) => block_on(places::run(search.as_deref(), config)),
        Some(Command::Login { name }) => account::log_in(name, config),
        Some(Command::Logout) => account::log_out(config),
        Some(Command::Doctor {
            address,
            save_packets,
        }) => block_on(doctor::run(
            address.as_ref(),
            save_packets.as_deref(),
            bad_settings,
            config,
        )),
        Some(Command::Install { prefix, root }) => install::run(prefix, root),
        Some(Command::Completions { shell }) => {
            Ok(std::io::stdout().write_all(&install::completions(shell))?)
        }
        Some(Command::Compositor { release }) => block_on(compositor::run(release)),
        None if cli.clear_cache => clear_cache::run(config, cli.older_than, cli.host.as_deref()),
        None => match cli
            .address
            .or_else(|| (!cli.demo).then(LastAddress::recall)?)
        {
            Some(address) => block_on(async {
                let Some(compositor) = stardust::connect(stardust::Bus::IfPresent).await? else {
                    bail!(stardust::no_session_message());
                };
                show::run(compositor, &address, config, show::Remember::Yes).await
            }),
            None => demo::run(config),
        },
    }
}

/// The future runs on this thread, which is the frame thread. Network and disk use the others.
pub fn block_on<T>(future: impl Future<Output = Result<T>>) -> Result<T> {
    let runtime = tokio::runtime::Builder::new_multi_thread()
        .worker_threads(2)
        .enable_all()
        .build()?;
    let outcome = tokio::task::LocalSet::new().block_on(&runtime, future);
    runtime.shutdown_timeout(SHUTDOWN_TIMEOUT);
    outcome
}

/// Unlike `println!`, this does not panic when the reader has gone.
fn print_line(line: impl std::fmt::Display) -> Result<()> {
    Ok(writeln!(std::io::stdout(), "{line}")?)
}
