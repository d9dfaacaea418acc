//! Overte's protocol, as state machines given bytes and time, and a thin tokio driver around them.

pub mod address;
pub mod atp;
pub mod client;
pub mod credentials;
pub mod domain;
pub mod driver;
pub mod entities;
pub mod ice;
pub mod nodes;
pub mod packet;
pub mod people;
pub mod stun;
pub mod transport;
pub mod wire;

#[cfg(test)]
mod captures;
#[cfg(test)]
mod fuzz;
