//! Planetfall shows Overte worlds in the Stardust XR compositor. docs/architecture.md has the map.
//!
//! The product is the command. This library exists for its benchmarks and tests, and promises nothing.

#![doc(hidden)]

mod app;
mod assets;
mod audio;
mod base;
mod cli;
mod commands;
mod directory;
mod entity;
mod headless;
mod model;
mod overte;
mod physics;
mod player;
mod scene;
mod scripts;
mod server;
mod stardust;
#[cfg(test)]
mod testing;
mod ui;
mod web;
mod world;

use std::process::ExitCode;

/// What the benchmarks and the tests of the command use. The modules stay private, so that unused code is still reported.
pub mod internal {
    pub use crate::{
        app::{
            body::AvatarBody,
            config::Config,
            report::FrameCosts,
            source::{WantedServers, open},
        },
        assets::{Assets, fetch::Trust},
        base::{
            clock::{SECOND, now, seconds},
            pose::Pose,
        },
        commands::block_on,
        entity::{
            Change, Entity, Movement, entity_from_json,
            feed::DomainCommand,
            people::{AvatarProfile, PseudoJoint, Stance, Visitor},
            tables::Generation,
        },
        model::figure::SKELETON,
        overte::{
            address::Address, domain::packets::NodeType, entities::EntityStream, packet::PacketType,
        },
        scene::{FrameContext, Scene, SceneSettings},
        stardust::{Bus, Parent, connect, moving_nodes, presenter::Presenter},
        world::{
            World,
            motion::{Playback, link::LINKS},
        },
    };
}

pub fn main() -> ExitCode {
    let cli = cli::Cli::read();
    // The findings of `check` say all that the warnings would.
    let is_check = matches!(cli.command, Some(cli::Command::Check { .. }));
    app::terminal::install(if is_check { "error" } else { "warn" });
    match commands::run(cli) {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            app::terminal::print_error(&error);
            ExitCode::FAILURE
        }
    }
}
