//! `planetfall doctor`: what is wrong, and what to do about it.

use std::path::Path;

use anyhow::{Context, Result, bail, ensure};
use serde_json::{Value as Json, json};
use tokio::sync::mpsc;

use super::print_line;
use crate::{
    app::{
        account,
        config::Config,
        output, source,
        stored::{Domains, LastAddress, Places, StateFile},
    },
    assets::{Assets, fetch::Trust},
    base::text::printable,
    directory::account::Account,
    entity::{Change, feed::Event},
    overte::{
        address::{Address, Place},
        driver::Channels,
    },
    stardust::{self, Bus},
    web::{Browser, BrowserSettings, find_browser},
};

const PACKETS_SAVED: usize = 500;
const ENOUGH_DESCRIPTORS: u64 = 1024;

/// With `bad_settings`, the other checks use the defaults.
pub async fn run(
    address: Option<&Address>,
    packets_file: Option<&Path>,
    bad_settings: Option<anyhow::Error>,
    config: &Config,
) -> Result<()> {
    packets_file.map(output::check).transpose()?;
    let mut problems = 0;
    let mut tell = |what: &str, finding: Result<String>| {
        problems += usize::from(finding.is_err());
        print_line(printable(&match finding {
            Ok(finding) => format!("ok       {what}: {finding}"),
            Err(error) => format!("PROBLEM  {what}: {error:#}"),
        }))
    };
    if let Some(error) = bad_settings {
        tell("settings", Err(error))?;
    }
    let unreadable = [
        Places::read().err(),
        Domains::read().err(),
        LastAddress::read().err(),
    ];
    for error in unreadable.into_iter().flatten() {
        tell("stored file", Err(error))?;
    }
    tell("compositor", compositor().await)?;
    tell("descriptors", descriptors())?;
    tell("cache", cache(config))?;
    tell("directory", directory(config).await)?;
    tell("browser", browser(config).await)?;
    if let Some(address) = address {
        tell("world", world(address, packets_file, config).await)?;
    }
    ensure!(problems == 0, "{problems} of the checks found a problem");
    Ok(())
}

async fn compositor() -> Result<String> {
    let compositor = stardust::connect(Bus::Never)
        .await?
        .with_context(stardust::no_session_message)?;
    let time_limit = std::time::Duration::from_secs(5);
    let frame = tokio::time::timeout(time_limit, compositor.frame()).await;
    frame.context("it sends no frames; wake the headset, or restart the compositor")??;
    let head = tokio::time::timeout(time_limit, compositor.head())
        .await
        .ok()
        .flatten();
    compositor.leave().await;
    let tracking = match head {
        Some(_) => "it tells where the head is",
        None => {
            "it does not tell where the head is, so zones will not follow you; check the D-Bus session bus"
        }
    };
    Ok(format!("Stardust {}; {tracking}", compositor.release()))
}

fn descriptors() -> Result<String> {
    let limit = stardust::descriptor_limit();
    ensure!(
        limit >= ENOUGH_DESCRIPTORS,
        "the hard limit of {limit} is too low for a large world; raise `ulimit -Hn` to 8192"
    );
    Ok(format!(
        "the hard limit of {limit} lets {} things move at once",
        stardust::moving_nodes()
    ))
}

fn cache(config: &Config) -> Result<String> {
    let folder = config.cache_dir.clone();
    let check = || {
        std::fs::create_dir_all(&folder)?;
        tempfile::tempfile_in(&folder)?;
        let disk = rustix::fs::statvfs(&folder)?;
        anyhow::Ok(bytesize::ByteSize(disk.f_bavail * disk.f_frsize))
    };
    let free = check().with_context(|| {
        format!(
            "cannot write in {}; name another folder with --cache-dir",
            folder.display()
        )
    })?;
    ensure!(
        free >= bytesize::ByteSize::mb(100),
        "only {free} is free for {}; make room, or use --cache-dir",
        folder.display()
    );
    Ok(format!(
        "{}, limited to {}, with {} free",
        folder.display(),
        config.cache_size.display().si(),
        free.display().si()
    ))
}

/// Web pages are off until they are asked for, so only then is the browser started, or its lack a problem.
async fn browser(config: &Config) -> Result<String> {
    if !config.web {
        return Ok(match find_browser(None) {
            Ok(program) => format!("{}; add --web to try starting it", program.display()),
            Err(error) => format!("none, so Web entities stay cards: {error}"),
        });
    }
    let cache = config.open_cache()?;
    let assets = Assets::new(source::fetcher(config, &cache, Trust::Public, None), cache);
    let runtime = tokio::runtime::Handle::current();
    let browser = Browser::new(runtime, assets, BrowserSettings::default());
    Ok(format!("{} starts", browser.version().await?))
}

async fn directory(config: &Config) -> Result<String> {
    if config.offline {
        return Ok("not asked, because of --offline".into());
    }
    let directory = config.directory()?;
    let places = directory.places(None).await?.open.len();
    Account::read()?;
    let account = match account::renewed(config).await {
        Some(account) => {
            let user = directory.user_of(&account.access_token).await;
            format!(
                "logged in as {}",
                user.with_context(|| format!(
                    "it does not take the token of {}",
                    account.username
                ))?
            )
        }
        None => "not logged in".into(),
    };
    Ok(format!(
        "{} lists {places} places online; {account}",
        directory.url
    ))
}

async fn world(address: &Address, packets_file: Option<&Path>, config: &Config) -> Result<String> {
    if let Place::WorldFile(url) = &address.place {
        ensure!(
            packets_file.is_none(),
            "a world file sends no packets to save"
        );
        let (document, _) =
            source::read_world(url, Trust::Disk, config, &config.open_cache()?).await?;
        return Ok(format!(
            "a world file of {} entities",
            document.world.entities.len()
        ));
    }
    let connection =
        source::connect(address, Trust::Disk, config, PACKETS_SAVED, Vec::new()).await?;
    let (sender, mut events) = mpsc::channel(16);
    let (_calls, asset_calls) = mpsc::unbounded_channel();
    let task = tokio::spawn(connection.run(Channels {
        events: sender,
        calls: asset_calls,
        commands: mpsc::channel(1).1,
        audio_sink: None,
    }));
    let mut protocol = "unknown";
    let mut entities = 0;
    let mut problems = Vec::new();
    let mut packets = Vec::<Json>::new();
    while let Some(event) = events.recv().await {
        match event {
            Event::Connected(generation) => protocol = generation,
            Event::Changes(changes) => {
                entities += changes
                    .iter()
                    .filter(|change| matches!(change, Change::Add(_)))
                    .count()
            }
            Event::Recorded(kind, body) => {
                packets.push(json!({"type": kind, "body_hex": hex::encode(body)}))
            }
            Event::Warning(warning) => problems.push(warning),
            Event::Loaded { confirmed: true } => break,
            Event::Loaded { confirmed: false } | Event::Reconnecting => {
                problems.push("it stopped before it had sent everything".into());
                break;
            }
            Event::Failed(error) => {
                problems.push(format!("{error:#}"));
                break;
            }
            _ => {}
        }
    }
    drop(events);
    task.await?;
    if let Some(file) = packets_file {
        let saved = json!({"version": 1, "planetfall": env!("CARGO_PKG_VERSION"), "protocol": protocol, "problems": problems, "packets": packets});
        output::write(file, &serde_json::to_vec_pretty(&saved)?)?;
    }
    if !problems.is_empty() {
        bail!("{}", problems.join("; "));
    }
    Ok(format!(
        "a {protocol} domain, which sent {entities} entities"
    ))
}
