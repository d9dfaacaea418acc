//! The entity stream: asking for a world, repairing losses and knowing when it has all come.

mod blockage;
mod bridge;
pub mod encode;
mod history;
mod intake;
pub mod outgoing;
pub mod query;
mod sequence;
pub mod sync;

use bytes::Buf;
use flate2::{Decompress, FlushDecompress, Status};
use glam::Vec3;

pub use self::sequence::{HISTORY, SequenceTracker};
use self::{blockage::BlockageWatch, intake::Intake, query::Query, sync::SceneSync};
use super::{
    nodes::Channel,
    packet::{PacketType, Unchecked},
    transport::Delivery,
    wire::{Malformed, Parsed, ReadFields},
};
use crate::{
    base::clock::{MILLISECOND, Micros, SECOND},
    entity::{Change, Movement, tables::Generation},
};

pub const STATS_SIZE: usize = 222;
pub const COMPRESSED_FLAG: u8 = 0x40;
/// Real sections fit in one datagram before compression.
const MAX_SECTION_SIZE: usize = 1 << 16;
/// The server drops queries until it has activated our socket, and does not say so.
const FIRST_QUERY_INTERVAL: Micros = 100 * MILLISECOND;
const QUERY_INTERVAL: Micros = 3 * SECOND;
const NACK_INTERVAL: Micros = 200 * MILLISECOND;
const NUMBERS_PER_NACK: usize = 600;
/// With nothing new for this long, the load is taken as finished without the server's word.
const COMPLETION_TIMEOUT: Micros = 10 * SECOND;

/// Newer servers report completion even if their queue is blocked, which shows within this time.
const BLOCKAGE_DELAY: Micros = SECOND;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Loading {
    Waiting,
    Receiving,
    Complete,
    /// The server never confirmed that everything was sent.
    GaveUp,
    /// The server cannot send the rest, whatever it says.
    Blocked,
}

/// One connection to one entity server.
pub struct EntityStream {
    generation: &'static Generation,
    sync: SceneSync,
    sequence: SequenceTracker,
    inflater: Decompress,
    intake: Intake,
    blockage: BlockageWatch,
    warning: Option<String>,
    connection_id: u16,
    loading: Loading,
    /// The stream number that follows the initial results, once the server has named it.
    initial_end: Option<u16>,
    complete_at: Option<Micros>,
    last_progress: Micros,
    last_query: Micros,
    next_nack: Micros,
}

impl EntityStream {
    pub fn new(generation: &'static Generation, connection_id: u16) -> Self {
        Self {
            generation,
            sync: SceneSync::new(generation),
            sequence: SequenceTracker::default(),
            inflater: Decompress::new(true),
            intake: Intake::default(),
            blockage: BlockageWatch::default(),
            warning: None,
            complete_at: None,
            connection_id,
            loading: Loading::Waiting,
            initial_end: None,
            last_progress: 0,
            last_query: 0,
            next_nack: 0,
        }
    }

    pub fn loading(&self) -> Loading {
        self.loading
    }

    pub fn has_changes(&self) -> bool {
        self.sync.has_changes()
    }

    pub fn take_changes(&mut self) -> Vec<Change> {
        self.sync.take_changes()
    }

    pub fn take_movements(&mut self) -> Option<Vec<Movement>> {
        self.sync.take_movements()
    }

    /// Each distinct problem with the records, once.
    pub fn next_warning(&mut self) -> Option<String> {
        self.warning.take().or_else(|| self.sync.next_warning())
    }

    pub fn handle(&mut self, kind: PacketType, mut body: &[u8], now: Micros) -> Parsed<()> {
        let result = match kind {
            PacketType::ENTITY_DATA => self.handle_data(body, now),
            PacketType::ENTITY_ERASE => self.handle_erase(body),
            PacketType::OCTREE_STATS => self.handle_stats(body, now),
            PacketType::INITIAL_RESULTS_COMPLETE => {
                self.initial_end.get_or_insert(body.try_get_u16_le()?);
                Ok(())
            }
            _ => return Ok(()),
        };
        if self.loading == Loading::Waiting {
            self.loading = Loading::Receiving;
            self.last_progress = now;
        }
        result
    }

    fn handle_stats(&mut self, mut body: &[u8], now: Micros) -> Parsed<()> {
        body.slice(STATS_SIZE)?;
        if body.is_empty() {
            return Ok(());
        }
        // A whole packet follows, but its transport word, source and hash are never filled in.
        body.slice(4)?;
        let inner = Unchecked::parse(body)?;
        if inner.kind != PacketType::ENTITY_DATA
            || inner.kind.version(self.generation) != Some(inner.version)
        {
            return Err(Malformed(
                "OctreeStats carries something other than EntityData",
            ));
        }
        self.handle_data(inner.body, now)
    }

    /// Reads the header that data and erases share. Gives the flags and the time of sending, or nothing for a duplicate.
    fn begin_packet(&mut self, body: &mut &[u8]) -> Parsed<Option<(u8, Micros)>> {
        let flags = body.try_get_u8()?;
        let number = body.try_get_u16_le()?;
        let sent_at = body.try_get_u64_le()?;
        self.intake.count_packet();
        Ok(self.sequence.receive(number).then_some((flags, sent_at)))
    }

    fn handle_data(&mut self, mut body: &[u8], now: Micros) -> Parsed<()> {
        let Some((flags, sent_at)) = self.begin_packet(&mut body)? else {
            return Ok(());
        };
        if body.is_empty() {
            return Ok(());
        }
        if flags & COMPRESSED_FLAG == 0 {
            self.read_section(body, sent_at, now);
            return Ok(());
        }
        let mut result = Ok(());
        while !body.is_empty() {
            let length = body.try_get_u16_le()?;
            let packed = body.slice(length.into())?;
            if !packed.is_empty() {
                // Sections stand alone, so a bad one does not cost the next.
                result = result.and(
                    inflate(&mut self.inflater, packed)
                        .map(|section| self.read_section(&section, sent_at, now)),
                );
            }
        }
        result
    }

    fn read_section(&mut self, section: &[u8], sent_at: Micros, now: Micros) {
        let parts = self.sync.parts_received();
        self.sync.read_section(section, sent_at);
        let is_progress = self.sync.parts_received() > parts;
        self.blockage.note_section(section, is_progress);
        if is_progress {
            self.last_progress = now;
        }
    }

    fn handle_erase(&mut self, mut body: &[u8]) -> Parsed<()> {
        if let Some((_, sent_at)) = self.begin_packet(&mut body)? {
            for _ in 0..body.try_get_u16_le()? {
                self.sync.erase(body.uuid()?, sent_at);
            }
        }
        Ok(())
    }

    /// The server sends first what looks largest from `viewer`.
    pub fn poll(&mut self, now: Micros, viewer: Vec3, server: &mut Channel<'_>) {
        let interval = if self.loading == Loading::Waiting {
            FIRST_QUERY_INTERVAL
        } else {
            QUERY_INTERVAL
        };
        if self.intake.review(self.sync.backlog(), now) || now >= self.last_query + interval {
            self.last_query = now;
            let query = Query::nearest_first(
                self.connection_id,
                viewer,
                self.intake.rate as i32,
                self.initial_end.is_none(),
            );
            server.send(
                PacketType::ENTITY_QUERY,
                &query.encode(),
                Delivery::Unreliable,
            );
        }

        // The completion packet is reliable, so with no gap before it the transport has done its
        // part, and whatever is still missing was sent unreliably.
        let initial_end = if server.transport.has_gaps(server.to) {
            None
        } else {
            self.initial_end
        };
        if !self.sequence.has_gaps()
            && let Some(warning) = self.blockage.poll(|| self.sync.last_shortfall(), now)
        {
            self.warning = Some(warning);
            if self.loading != Loading::Complete {
                self.finish_loading(Loading::Blocked);
            }
        }
        if let Some(end) = initial_end {
            self.initial_results_end(end, now);
        }
        if self.loading == Loading::Receiving && now > self.last_progress + COMPLETION_TIMEOUT {
            self.finish_loading(Loading::GaveUp);
        }
        if initial_end.is_some() || matches!(self.loading, Loading::GaveUp | Loading::Blocked) {
            self.request_missing(now, server);
        }
    }

    fn initial_results_end(&mut self, end: u16, now: Micros) {
        if matches!(self.loading, Loading::Complete | Loading::Blocked)
            || !self.sequence.has_all_before(end)
        {
            return;
        }
        let delay = || self.sync.last_shortfall().map_or(0, |_| BLOCKAGE_DELAY);
        if now >= *self.complete_at.get_or_insert_with(|| now + delay()) {
            self.finish_loading(Loading::Complete);
        }
    }

    fn finish_loading(&mut self, outcome: Loading) {
        self.loading = outcome;
        self.sync.release_partial_entities();
    }

    fn request_missing(&mut self, now: Micros, server: &mut Channel<'_>) {
        if now < self.next_nack {
            return;
        }
        for numbers in self.sequence.recoverable().chunks(NUMBERS_PER_NACK) {
            let body = Vec::from_iter(numbers.iter().flat_map(|number| number.to_le_bytes()));
            server.send(PacketType::OCTREE_NACK, &body, Delivery::Unreliable);
            self.next_nack = now + NACK_INTERVAL;
        }
    }
}

/// Qt's framing: a big-endian size, which is only a claim, then a zlib stream.
pub(super) fn inflate(inflater: &mut Decompress, mut packed: &[u8]) -> Parsed<Vec<u8>> {
    let size = packed.try_get_u32()? as usize;
    if size > MAX_SECTION_SIZE {
        return Err(Malformed("a section claims an impossible size"));
    }
    let mut section = Vec::with_capacity(size + 1);
    inflater.reset(true);
    match inflater.decompress_vec(packed, &mut section, FlushDecompress::Finish) {
        Ok(Status::StreamEnd) if section.len() == size => Ok(section),
        _ => Err(Malformed("a section does not inflate to its stated size")),
    }
}
