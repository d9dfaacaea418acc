//! The `planetfall` command, run as a user runs it.

mod assets;
mod corpus;
mod directory;
mod kinds;
mod light;
mod live;
mod motion;
mod pictures;
mod replay;
mod setup;
mod support;
mod usage;
mod zones;
