//! The sending half of a reliable channel: handshake, window and resends.

use std::collections::VecDeque;

use super::header::{Control, Header, MessagePart, SEQUENCE_MASK, sequence_distance};
use crate::base::clock::{MILLISECOND, Micros, SECOND};

const HANDSHAKE_INTERVAL: Micros = 100 * MILLISECOND;
const FIRST_TIMEOUT: Micros = 250 * MILLISECOND;
const MIN_TIMEOUT: Micros = 10 * MILLISECOND;
const MAX_TIMEOUT: Micros = 5 * SECOND;
const MIN_WINDOW: usize = 2;
/// A window of full packets must fit a receiver's default socket buffer.
const MAX_WINDOW: usize = 64;
const DUPLICATE_ACKS_BEFORE_RESEND: u32 = 3;
const MAX_INTERLEAVED: usize = 16;

/// One packet, or the parts of one message, not yet sent.
pub type Parcel = VecDeque<(Option<MessagePart>, Vec<u8>)>;

pub struct Sender {
    obfuscate_resends: bool,
    /// Of the oldest packet in flight, or else of the next to be sent.
    base_sequence: u32,
    /// When to send the next handshake; `None` once it has been answered.
    handshake_due: Option<Micros>,
    waiting: VecDeque<Parcel>,
    in_flight: VecDeque<InFlight>,
    window: usize,
    duplicate_acks: u32,
    /// Packets that were in flight when a loss was noticed, and are still unacknowledged.
    recovering: usize,
    /// Smoothed round trip and its deviation.
    round_trip: Option<(Micros, Micros)>,
    timeouts_in_a_row: u32,
}

struct InFlight {
    part: Option<MessagePart>,
    packet: Vec<u8>,
    sent_at: Micros,
    sends: u32,
}

impl Sender {
    pub fn new(first_sequence: u32, obfuscate_resends: bool) -> Self {
        Self {
            obfuscate_resends,
            base_sequence: first_sequence,
            handshake_due: Some(0),
            waiting: VecDeque::new(),
            in_flight: VecDeque::new(),
            window: MIN_WINDOW,
            duplicate_acks: 0,
            recovering: 0,
            round_trip: None,
            timeouts_in_a_row: 0,
        }
    }

    pub fn queue(&mut self, parcel: Parcel) {
        self.waiting.push_back(parcel);
    }

    pub fn is_idle(&self) -> bool {
        self.waiting.is_empty() && self.in_flight.is_empty()
    }

    pub fn handle_control(&mut self, control: Control, now: Micros, out: &mut impl FnMut(Vec<u8>)) {
        match (control, self.handshake_due) {
            (Control::HandshakeAck(sequence), Some(_)) if sequence == self.base_sequence => {
                self.handshake_due = None
            }
            // The peer has forgotten us. Unlike Overte we keep the data, and start again from it.
            (Control::HandshakeRequest, None) => self.handshake_due = Some(now),
            (Control::Ack(sequence), None) => self.handle_ack(sequence, now, out),
            _ => {}
        }
    }

    fn handle_ack(&mut self, sequence: u32, now: Micros, out: &mut impl FnMut(Vec<u8>)) {
        let Ok(count) = usize::try_from(sequence_distance(self.base_sequence, sequence) + 1) else {
            return;
        };
        if count > self.in_flight.len() || self.in_flight.is_empty() {
            return;
        }
        if count == 0 {
            self.duplicate_acks += 1;
            if self.duplicate_acks == DUPLICATE_ACKS_BEFORE_RESEND && self.recovering == 0 {
                self.recovering = self.in_flight.len();
                self.window = (self.window * 7 / 8).max(MIN_WINDOW);
                self.transmit(0, now, out);
            }
            return;
        }

        // An acknowledgement that waited for a resend says nothing about the round trip.
        if count == 1 && self.in_flight[0].sends == 1 {
            self.note_round_trip(now.saturating_sub(self.in_flight[0].sent_at));
        }
        self.in_flight.drain(..count);
        self.base_sequence = (sequence + 1) & SEQUENCE_MASK;
        self.window = (self.window + count).min(MAX_WINDOW);
        self.duplicate_acks = 0;
        self.timeouts_in_a_row = 0;
        self.recovering = self.recovering.saturating_sub(count);
        if self.recovering > 0 {
            self.transmit(0, now, out);
        }
    }

    fn note_round_trip(&mut self, sample: Micros) {
        let (mean, deviation) = self.round_trip.unwrap_or((sample, sample / 2));
        self.round_trip = Some((
            (mean * 7 + sample) / 8,
            (deviation * 3 + mean.abs_diff(sample)) / 4,
        ));
    }

    /// When `poll` next has something to do that no acknowledgement prompted.
    pub fn deadline(&self) -> Option<Micros> {
        if self.is_idle() {
            return None;
        }
        let timeout = self
            .round_trip
            .map_or(FIRST_TIMEOUT, |(mean, deviation)| mean + 4 * deviation);
        let timeout =
            (timeout.max(MIN_TIMEOUT) << (self.timeouts_in_a_row / 2).min(3)).min(MAX_TIMEOUT);
        self.handshake_due.or(self
            .in_flight
            .front()
            .map(|oldest| oldest.sent_at + timeout))
    }

    pub fn poll(&mut self, now: Micros, out: &mut impl FnMut(Vec<u8>)) {
        let due = self.deadline().is_some_and(|deadline| deadline <= now);
        if self.handshake_due.is_some() {
            if due {
                self.handshake_due = Some(now + HANDSHAKE_INTERVAL);
                out(Control::Handshake(self.base_sequence).encode());
            }
            return;
        }
        if due {
            self.timeouts_in_a_row += 1;
            self.window = (self.window / 2).max(MIN_WINDOW);
            self.duplicate_acks = 0;
            self.recovering = 0;
            for index in 0..self.in_flight.len() {
                self.transmit(index, now, out);
            }
        }
        while self.in_flight.len() < self.window
            && let Some(mut parcel) = self.waiting.pop_front()
        {
            if let Some((part, packet)) = parcel.pop_front() {
                self.in_flight.push_back(InFlight {
                    part,
                    packet,
                    sent_at: now,
                    sends: 0,
                });
                self.transmit(self.in_flight.len() - 1, now, out);
            }
            if !parcel.is_empty() {
                self.waiting
                    .insert(self.waiting.len().min(MAX_INTERLEAVED - 1), parcel);
            }
        }
    }

    fn transmit(&mut self, index: usize, now: Micros, out: &mut impl FnMut(Vec<u8>)) {
        let packet = &mut self.in_flight[index];
        let level = if self.obfuscate_resends {
            packet.sends.saturating_sub(2) % 4
        } else {
            0
        };
        let sequence = self.base_sequence + index as u32;
        out(Header {
            reliable: true,
            obfuscation: level as u8,
            sequence,
            part: packet.part,
        }
        .encode(&packet.packet));
        packet.sent_at = now;
        packet.sends += 1;
    }
}
