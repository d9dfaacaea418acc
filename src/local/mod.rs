//! A domain and a compositor of our own, for the demo, snapshots and tests. The client needs neither.

pub mod compositor;
pub mod domain;
