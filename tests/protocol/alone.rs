//! The protocol and its tests by themselves, so that they build quickly when SceneSync is compiled with sanitizers.

// Most of what the rest of the client calls goes unused.
#![allow(dead_code, unused_imports)]

#[path = "../../src/basics/mod.rs"]
mod basics;
#[path = "../../src/entity/mod.rs"]
mod entity;
#[path = "../../src/overte/mod.rs"]
mod overte;
#[cfg(test)]
#[path = "../../src/testing/mod.rs"]
mod testing;
