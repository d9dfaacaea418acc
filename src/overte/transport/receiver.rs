//! The receiving half of a reliable channel: duplicates, gaps and message reassembly.

use std::collections::{BTreeMap, HashMap, HashSet};

use super::header::{MessagePart, SEQUENCE_MASK, sequence_distance};
use crate::overte::packet::Packet;

/// A sender's largest window. Anything further ahead is not from an honest peer.
const MAX_WINDOW: i32 = 25_600;
/// Caps what a peer can make us hold by starting messages that it never ends.
const MAX_BUFFERED_BYTES: usize = 64 << 20;
const PART_OVERHEAD: usize = 128;

pub struct Receiver {
    first: u32,
    /// The last sequence number with no gap before it.
    contiguous: u32,
    ahead: HashSet<u32>,
    messages: HashMap<u32, Message>,
    buffered_bytes: usize,
}

#[derive(Default)]
struct Message {
    parts: BTreeMap<u32, Vec<u8>>,
    last_index: Option<u32>,
}

impl Receiver {
    pub fn new(first: u32) -> Self {
        Self {
            first,
            contiguous: first.wrapping_sub(1) & SEQUENCE_MASK,
            ahead: HashSet::new(),
            messages: HashMap::new(),
            buffered_bytes: 0,
        }
    }

    pub fn first(&self) -> u32 {
        self.first
    }

    pub fn acknowledgement(&self) -> u32 {
        self.contiguous
    }

    pub fn has_gaps(&self) -> bool {
        !self.ahead.is_empty()
    }

    /// Gives a single packet at once, a message when its last part arrives, and a duplicate never.
    pub fn receive(
        &mut self,
        sequence: u32,
        part: Option<MessagePart>,
        packet: Packet,
    ) -> Option<Packet> {
        let in_window = (1..=MAX_WINDOW).contains(&sequence_distance(self.contiguous, sequence));
        if !in_window || !self.ahead.insert(sequence) {
            return None;
        }
        while self.ahead.remove(&((self.contiguous + 1) & SEQUENCE_MASK)) {
            self.contiguous = (self.contiguous + 1) & SEQUENCE_MASK;
        }
        match part {
            Some(part) => self.assemble(part, packet),
            None => Some(packet),
        }
    }

    fn assemble(&mut self, part: MessagePart, mut packet: Packet) -> Option<Packet> {
        if self.buffered_bytes > MAX_BUFFERED_BYTES {
            tracing::warn!(
                "a server sent over {} MiB of unfinished messages; they were dropped",
                MAX_BUFFERED_BYTES >> 20
            );
            self.messages.clear();
            self.buffered_bytes = 0;
        }
        self.buffered_bytes += packet.body.len() + PART_OVERHEAD;
        let message = self.messages.entry(part.message).or_default();
        message
            .parts
            .insert(part.index, std::mem::take(&mut packet.body));
        if part.last {
            message.last_index = Some(part.index);
        }
        let last_index = message.last_index?;
        let ends_there = message.parts.keys().next_back() == Some(&last_index);
        if !ends_there || message.parts.len() <= last_index as usize {
            return None;
        }
        for body in self.messages.remove(&part.message)?.parts.into_values() {
            self.buffered_bytes -= body.len() + PART_OVERHEAD;
            packet.body.extend(body);
        }
        Some(packet)
    }
}
