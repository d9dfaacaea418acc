//! The `planetfall` command, run as a user runs it.

mod assets;
mod corpus;
mod live;
mod pictures;
mod replay;
mod support;
mod usage;
