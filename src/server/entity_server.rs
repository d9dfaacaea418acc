//! The built-in domain's entity server: a stream of the tree for each visitor.

use std::collections::{BTreeSet, VecDeque};

use bytes::{Buf, BufMut};
use uuid::Uuid;

use super::{
    sections::{Record, empty_section, next_section},
    tree::Tree,
};
use crate::{
    base::clock::{Micros, SECOND},
    entity::{Entity, prop},
    overte::{
        entities::{
            HISTORY, STATS_SIZE, SequenceTracker,
            query::{Cone, Query},
        },
        nodes::Channel,
        packet::{PacketType, Seal},
        transport::Delivery,
        wire::Parsed,
    },
};

const TICK: Micros = SECOND / 90;
const MAX_PACKETS_PER_TICK: i32 = 10;
/// Colour, which nothing uses, and compression.
const DATA_FLAGS: u8 = 0xc0;
const HEADER_SIZE: usize = 24;
const STREAM_HEADER_SIZE: usize = 11;
const IDS_PER_ERASE: usize = 80;
const NUMBERS_PER_NACK: usize = 600;
const SMALLEST_APPARENT_SIZE: f32 = 0.0075;

/// Whether a query's cones take in an entity. Children are always sent.
fn is_wanted(query: &Query, entity: &Entity) -> bool {
    let radius = entity.dimensions().length() / 2.0;
    query.cones.is_empty()
        || entity.parent().is_some()
        || query.cones.iter().any(|cone| {
            let offset = entity.vec3(prop::POSITION) - cone.apex;
            let distance = offset.length();
            let in_cone = distance - radius < cone.far()
                && offset.angle_between(cone.direction)
                    < cone.half_angle() + (radius / distance).atan();
            (distance < cone.radius + radius || in_cone)
                && radius / distance > SMALLEST_APPARENT_SIZE * 2_f32.powi(query.lod_adjust)
        })
}

/// Coarse, so that an entity that moves a little does not wait in the queue twice.
fn rank(query: &Query, entity: &Entity) -> u32 {
    let smallness = |cone: &Cone| {
        entity.vec3(prop::POSITION).distance(cone.apex) / entity.dimensions().length()
    };
    query.cones.first().map_or(0, |cone| {
        (smallness(cone) as u32).checked_ilog2().unwrap_or(0)
    })
}

pub struct Stream {
    query: Query,
    /// By rank, so that what looks largest from a cone goes first.
    unsent: BTreeSet<(u32, Uuid)>,
    /// Entities with a value that fits no packet. As in Overte, what ranks after one waits until it changes.
    blocking: BTreeSet<(u32, Uuid)>,
    remainder: Option<Record>,
    /// Made, but too large for the packet that it was meant for.
    spare_section: Option<Vec<u8>>,
    erased: Vec<Uuid>,
    sequence: u16,
    history: VecDeque<(u16, PacketType, Vec<u8>)>,
    requested_again: BTreeSet<u16>,
    /// Reliable until the initial results have been reported complete.
    delivery: Delivery,
    next_tick: Micros,
    last_stats: Micros,
    /// The numbers of the visitor's edits.
    edits: SequenceTracker,
    next_edit_nack: Micros,
}

impl Stream {
    pub fn handle(
        stream: &mut Option<Self>,
        kind: PacketType,
        mut body: &[u8],
        tree: &Tree,
        now: Micros,
    ) -> Parsed<()> {
        match (kind, stream.as_mut()) {
            (PacketType::ENTITY_QUERY, held) => match (Query::parse(body)?, held) {
                (query, Some(held)) if held.query.connection_id == query.connection_id => {
                    held.query = query
                }
                (query, _) => *stream = Some(Self::new(query, tree, now)),
            },
            (PacketType::OCTREE_NACK, Some(held)) => held
                .requested_again
                .extend(std::iter::from_fn(|| body.try_get_u16_le().ok())),
            _ => {}
        }
        Ok(())
    }

    fn new(query: Query, tree: &Tree, now: Micros) -> Self {
        Self {
            unsent: tree
                .entities
                .values()
                .map(|entity| (rank(&query, entity), entity.id))
                .collect(),
            query,
            blocking: BTreeSet::new(),
            remainder: None,
            spare_section: None,
            erased: Vec::new(),
            sequence: 0,
            history: VecDeque::new(),
            requested_again: BTreeSet::new(),
            delivery: Delivery::Reliable,
            next_tick: now,
            last_stats: now,
            edits: SequenceTracker::default(),
            next_edit_nack: now,
        }
    }

    pub fn note_edit(&mut self, mut body: &[u8]) -> Parsed<()> {
        self.edits.receive(body.try_get_u16_le()?);
        Ok(())
    }

    pub fn note_changed(&mut self, ids: &[Uuid], tree: &Tree) {
        self.blocking.retain(|(_, id)| !ids.contains(id));
        let changed = ids.iter().filter_map(|id| tree.entities.get(id));
        self.unsent
            .extend(changed.map(|entity| (rank(&self.query, entity), entity.id)));
        self.erased
            .extend(ids.iter().filter(|id| !tree.entities.contains_key(id)));
    }

    pub fn poll(&mut self, tree: &Tree, client: &mut Channel<'_>, now: Micros) {
        if now < self.next_tick {
            return;
        }
        self.next_tick = (self.next_tick + TICK).max(now - TICK);
        for ids in std::mem::take(&mut self.erased).chunks(IDS_PER_ERASE) {
            let body = Vec::from_iter(
                (ids.len() as u16)
                    .to_le_bytes()
                    .into_iter()
                    .chain(ids.iter().flat_map(|id| id.into_bytes())),
            );
            client.send(
                PacketType::ENTITY_ERASE,
                &self.numbered(PacketType::ENTITY_ERASE, &body, now),
                Delivery::Unreliable,
            );
        }
        for _ in 0..(self.query.packets_per_second / 90).clamp(1, MAX_PACKETS_PER_TICK) {
            match self.requested_again.pop_first() {
                Some(number) => {
                    for (_, kind, body) in self.history.iter().filter(|sent| sent.0 == number) {
                        client.send(*kind, body, Delivery::Unreliable);
                    }
                }
                None => self.send_data(tree, client, now),
            }
        }
        if !self.has_data() && !self.blocking.is_empty() {
            self.spare_section = Some(empty_section());
            self.send_data(tree, client, now);
        }
        if now >= self.next_edit_nack {
            self.next_edit_nack = now + SECOND;
            for numbers in self.edits.recoverable().chunks(NUMBERS_PER_NACK) {
                let body = Vec::from_iter(numbers.iter().flat_map(|number| number.to_le_bytes()));
                client.send(PacketType::EDIT_NACK, &body, Delivery::Unreliable);
            }
        }
        if !self.has_data() && std::mem::take(&mut self.query.report_completion) {
            client.send(
                PacketType::INITIAL_RESULTS_COMPLETE,
                &self.sequence.to_le_bytes(),
                Delivery::Reliable,
            );
            self.delivery = Delivery::Unreliable;
        }
    }

    fn has_data(&self) -> bool {
        self.next_unsent().is_some() || self.remainder.is_some() || self.spare_section.is_some()
    }

    fn next_unsent(&self) -> Option<(u32, Uuid)> {
        let is_free =
            |key: &&(u32, Uuid)| self.blocking.first().is_none_or(|blocking| *key < blocking);
        self.unsent.first().filter(is_free).copied()
    }

    fn next_record(&mut self, tree: &Tree) -> Option<Record> {
        loop {
            let key = self.next_unsent()?;
            self.unsent.remove(&key);
            let entity = tree
                .entities
                .get(&key.1)
                .filter(|entity| is_wanted(&self.query, entity));
            if let Some(mut record) = entity.and_then(|entity| Record::of(entity, tree.generation))
            {
                if !record.drop_oversized(tree.generation).is_empty() {
                    self.blocking.insert(key);
                }
                return Some(record);
            }
        }
    }

    fn section(&mut self, tree: &Tree) -> Option<Vec<u8>> {
        self.spare_section.take().or_else(|| {
            let mut remainder = self.remainder.take();
            let section = next_section(tree.generation, &mut remainder, || self.next_record(tree));
            self.remainder = remainder;
            section
        })
    }

    /// The last packet of a pass travels inside statistics, as does an empty one each idle second.
    fn send_data(&mut self, tree: &Tree, client: &mut Channel<'_>, now: Micros) {
        let room = tree.generation.max_udp_payload - HEADER_SIZE - STREAM_HEADER_SIZE;
        let mut sections = self.section(tree).unwrap_or_default();
        match self.section(tree) {
            Some(second) if sections.len() + second.len() <= room => sections.extend(second),
            second => self.spare_section = second,
        }
        if sections.is_empty() && now < self.last_stats + SECOND {
            return;
        }
        let payload = self.numbered(PacketType::ENTITY_DATA, &sections, now);
        if self.has_data() || STATS_SIZE + HEADER_SIZE + sections.len() > room {
            return client.send(PacketType::ENTITY_DATA, &payload, self.delivery);
        }
        // The inner packet's transport word, source and hash are never filled in.
        let inner = Seal {
            local_id: 0,
            secret: None,
            ..client.seal
        }
        .wrap(PacketType::ENTITY_DATA, &payload);
        client.send(
            PacketType::OCTREE_STATS,
            &[vec![0; STATS_SIZE + 4], inner].concat(),
            self.delivery,
        );
        self.last_stats = now;
    }

    fn numbered(&mut self, kind: PacketType, body: &[u8], now: Micros) -> Vec<u8> {
        let mut payload = vec![if kind == PacketType::ENTITY_DATA {
            DATA_FLAGS
        } else {
            0
        }];
        payload.put_u16_le(self.sequence);
        payload.put_u64_le(now);
        payload.put_slice(body);
        self.history
            .push_front((self.sequence, kind, payload.clone()));
        self.history.truncate(HISTORY);
        self.sequence = self.sequence.wrapping_add(1);
        payload
    }
}
