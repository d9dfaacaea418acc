//! The `planetfall` command, run as a user runs it.

mod assets;
mod convert;
mod corpus;
mod directory;
mod faults;
mod fetch_log;
mod kinds;
mod light;
mod limits;
mod live;
mod motion;
mod panel;
mod people;
mod pictures;
mod replay;
mod scripts;
mod setup;
mod sound;
mod stored;
mod support;
mod touch;
mod usage;
mod zones;
