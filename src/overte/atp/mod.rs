//! Requests to a domain's asset server, kept until they are answered.

pub mod library;
pub mod packets;

use std::collections::{BTreeMap, VecDeque};

use self::packets::{AssetReply, AssetRequest};
use super::{nodes::Channel, packet::PacketType, wire::Parsed};
use crate::base::clock::{Micros, SECOND};

/// A server that has not activated our socket loses its reply, and the protocol has no timeout.
const RETRY_AFTER_QUIET: Micros = 2 * SECOND;
const GIVE_UP_AFTER_QUIET: Micros = 20 * SECOND;

#[derive(Default)]
pub struct AssetRequests {
    /// Each with whether it has been sent.
    open: BTreeMap<u32, (AssetRequest, bool)>,
    /// No reply means that the server never answered.
    answered: VecDeque<(u32, Option<AssetReply>)>,
    last_id: u32,
    quiet_since: Micros,
    last_retry: Micros,
}

impl AssetRequests {
    pub fn begin(&mut self, request: AssetRequest, now: Micros) -> u32 {
        if self.open.is_empty() {
            self.quiet_since = now;
        }
        self.last_id = self.last_id.wrapping_add(1);
        self.open.insert(self.last_id, (request, false));
        self.last_id
    }

    pub fn next_answer(&mut self) -> Option<(u32, Option<AssetReply>)> {
        self.answered.pop_front()
    }

    /// Part of a reply has arrived.
    pub fn note_progress(&mut self, now: Micros) {
        self.quiet_since = now;
    }

    pub fn handle(&mut self, kind: PacketType, body: &[u8]) -> Parsed<()> {
        let (id, reply) = AssetReply::parse(kind, body)?;
        if self.open.remove(&id).is_some() {
            self.answered.push_back((id, Some(reply)));
        }
        Ok(())
    }

    /// Whatever was sent is lost with the server that it was sent to.
    pub fn send_again(&mut self) {
        for (_, sent) in self.open.values_mut() {
            *sent = false;
        }
    }

    pub fn poll(&mut self, now: Micros, server: Option<Channel<'_>>) {
        // An upload has no reply until all of it has gone. A server that falls silent meanwhile is dropped.
        let is_uploading = || {
            self.open
                .values()
                .any(|(request, _)| matches!(request, AssetRequest::Upload { .. }))
        };
        if server
            .as_ref()
            .is_some_and(|server| !server.transport.is_idle(server.to))
            && is_uploading()
        {
            self.quiet_since = now;
        }
        if now > self.quiet_since + GIVE_UP_AFTER_QUIET {
            self.answered.extend(
                std::mem::take(&mut self.open)
                    .into_keys()
                    .map(|id| (id, None)),
            );
        }
        let Some(mut server) = server else { return };
        if now > self.quiet_since.max(self.last_retry) + RETRY_AFTER_QUIET
            && server.transport.is_idle(server.to)
        {
            self.last_retry = now;
            self.send_again();
        }
        for (id, (request, sent)) in self.open.iter_mut().filter(|(_, (_, sent))| !sent) {
            let (kind, body, delivery) = request.encode(*id);
            server.send(kind, &body, delivery);
            *sent = true;
        }
    }
}
