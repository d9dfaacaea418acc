//! What the user is told of the world that they are in.

use crate::{app::active_world::ActiveWorld, world::roles::Role};

/// The table is lower than a flat window's view reaches.
pub const TABLETOP_HINT: &str = "Look down to see the miniature. Teleport onto it to step in";

pub fn state(world: &ActiveWorld) -> String {
    let replica = world.replica();
    let entities = replica.world().len() - replica.world().with_role(Role::Local).count();
    match (replica.admission(), replica.world().people().count()) {
        (None, _) if entities == 1 => "A world file of 1 entity".into(),
        (None, _) => format!("A world file of {entities} entities"),
        (_, 0) => "Connected; nobody else is here".into(),
        (_, 1) => "Connected, with 1 other person".into(),
        (_, others) => format!("Connected, with {others} other people"),
    }
}

pub fn welcome(world: &ActiveWorld) -> String {
    let place = world.name();
    match world.assets().stats().failed.len() {
        0 => format!("Welcome to {place}"),
        failed => format!("Welcome to {place}. {failed} of its assets could not be loaded"),
    }
}

/// The assets, scripts and pages that have failed.
pub fn failures(world: &ActiveWorld) -> Vec<String> {
    let assets = world
        .assets()
        .stats()
        .failed
        .into_iter()
        .map(|(url, reason)| failure(&url, &reason));
    let scripts = world
        .scripting()
        .stats()
        .failed
        .into_iter()
        .map(|failed| failure(&failed.script, &failed.reason));
    let pages = world
        .pages
        .failures()
        .map(|(url, reason)| failure(url, reason));
    assets.chain(scripts).chain(pages).collect()
}

/// What failed comes last in a URL, and there is little room.
fn failure(url: &str, reason: &str) -> String {
    format!(
        "{}: {reason}",
        url.rsplit('/')
            .next()
            .filter(|name| !name.is_empty())
            .unwrap_or(url)
    )
}

/// An error with its first cause. The deeper ones are in the words of libraries.
pub fn error(error: &anyhow::Error) -> String {
    Vec::from_iter(error.chain().take(2).map(ToString::to_string)).join(": ")
}
