//! A whole client of one domain, with no socket and no clock.
//!
//! Feed it with `handle_datagram`, call `poll` after each and at `deadline`, then drain
//! `next_transmit` and, as fast as they can be used, `next_event`.

use std::{
    collections::{BTreeMap, HashMap, VecDeque},
    net::SocketAddrV4,
};

use glam::Vec3;
use uuid::Uuid;

use super::{
    address::parse_viewpoint,
    atp::AssetRequests,
    domain::{
        Identity, Listed, Membership, Session,
        packets::{self, Denial, DomainList, NodeEntry, NodeType},
        refusal::Refusal,
    },
    entities::{EntityStream, Loading, outgoing::Outgoing},
    nodes::{Ping, SILENCE_LIMIT, ServerNode},
    packet::{Packet, PacketType, Unchecked},
    people::People,
    transport::{Delivery, Transmit, Transport, TransportRole},
    wire::{Malformed, Parsed, ReadFields},
};
use crate::{
    base::clock::{MILLISECOND, Micros, SECOND},
    entity::feed::{Admission, DomainCommand, Event},
};

/// Every timer but the transport's is this coarse or coarser.
const TICK: Micros = 20 * MILLISECOND;
/// A domain answers a path that it does not know with silence.
const PATH_TIMEOUT: Micros = 3 * SECOND;
const ROUND_TRIP_TOLERANCE: Micros = SECOND / 50;
const SKEW_TOLERANCE: u64 = 2 * MILLISECOND;

pub struct ClientConfig {
    pub domain: SocketAddrV4,
    /// Our address on the local network. Two clients that claim the same one evict each other.
    pub local: SocketAddrV4,
    pub path: String,
    pub identity: Identity,
    /// How many of the entity server's first packets to pass on as they came, for a bug report.
    pub packets_to_record: usize,
    /// How long to wait for the domain, and then for its entity server.
    pub timeout: Micros,
    pub seed: u64,
}

pub struct Client {
    config: ClientConfig,
    transport: Transport,
    membership: Membership,
    nodes: BTreeMap<NodeType, ServerNode>,
    connection_ids: HashMap<Uuid, u64>,
    entities: Option<EntityStream>,
    outgoing: Outgoing,
    pub assets: AssetRequests,
    pub people: People,
    admission: Admission,
    events: VecDeque<Event>,
    /// When we stop waiting for the world to come, or to go on coming.
    give_up_at: Option<Micros>,
    /// From then on a silence is waited out.
    has_arrived: bool,
    refusal: Option<Refusal>,
    admitted: bool,
    /// When the path was asked for; `None` once the arrival point is known.
    path_asked_at: Option<Micros>,
    /// A path that was asked for after arriving, and when.
    later_path: Option<(String, Micros)>,
    reported_loading: Loading,
    reported_skew: i64,
    reported_round_trip: Micros,
    viewer: Vec3,
    malformed: Vec<Malformed>,
}

impl Client {
    pub fn new(config: ClientConfig, now: Micros) -> Self {
        let viewpoint = parse_viewpoint(&config.path);
        Self {
            transport: Transport::new(TransportRole::Client, config.seed),
            membership: Membership::new(config.domain, config.local, config.identity.clone()),
            nodes: BTreeMap::new(),
            connection_ids: HashMap::new(),
            entities: None,
            outgoing: Outgoing::default(),
            assets: AssetRequests::default(),
            people: People::default(),
            admission: Admission::default(),
            events: viewpoint.map(Event::Spawn).into_iter().collect(),
            give_up_at: Some(now.saturating_add(config.timeout)),
            has_arrived: false,
            refusal: None,
            admitted: false,
            path_asked_at: viewpoint.is_none().then_some(now),
            later_path: None,
            reported_loading: Loading::Waiting,
            reported_skew: 0,
            reported_round_trip: 0,
            viewer: Vec3::ZERO,
            malformed: Vec::new(),
            config,
        }
    }

    pub fn handle_datagram(&mut self, from: SocketAddrV4, datagram: &[u8], now: Micros) {
        let from_domain = from == self.config.domain;
        let known = from_domain
            || self
                .nodes
                .values()
                .flat_map(ServerNode::addresses)
                .any(|address| address == from);
        let check = |packet: &Unchecked<'_>| {
            let Some(source) = packet.source else {
                // Nothing but its address vouches for a packet with no source.
                if !from_domain {
                    return None;
                }
                return packet.check(self.membership.generation(), None);
            };
            let node = self
                .nodes
                .values_mut()
                .find(|node| node.entry.local_id == source)?;
            let seal = node.seal(&self.membership.session()?);
            let packet = packet.check(seal.generation, seal.secret)?;
            node.last_heard = now;
            if packet.kind == PacketType::ASSET_GET_REPLY {
                self.assets.note_progress(now);
            }
            Some(packet)
        };
        let Some(packet) = self.transport.receive(from, known, datagram, now, check) else {
            return;
        };
        let handled = match self.membership.session() {
            Some(session) if packet.source.is_some() => {
                self.handle_node_packet(&packet, from, &session, now)
            }
            _ => self.handle_domain_packet(&packet, now),
        };
        if let Err(fault) = handled
            && !self.malformed.contains(&fault)
        {
            self.malformed.push(fault);
            self.events.push_back(Event::Warning(format!(
                "{fault} (type {}, from {from})",
                packet.kind.0
            )));
        }
    }

    fn handle_domain_packet(&mut self, packet: &Packet, now: Micros) -> Parsed<()> {
        let mut body = &packet.body[..];
        match packet.kind {
            PacketType::DOMAIN_LIST => self.handle_list(DomainList::parse(body)?, now),
            PacketType::DENIED => {
                if let Some(denial) = self.membership.handle_denial(Denial::parse(body)?, now) {
                    self.refusal = Some(Refusal::Denied(denial));
                }
            }
            PacketType::CONNECTION_TOKEN => self.membership.handle_token(body.uuid()?, now),
            PacketType::ADDED_NODE => self.add_node(NodeEntry::parse(&mut body)?, now),
            PacketType::REMOVED_NODE => {
                let id = body.uuid()?;
                self.remove_nodes(|node| node.entry.id == id);
                self.connection_ids.remove(&id);
            }
            PacketType::SETTINGS => self
                .events
                .push_back(Event::Heights(packets::parse_heights(body)?)),
            PacketType::PATH_RESPONSE if self.path_asked_at.is_some() => {
                let (_, viewpoint) = packets::parse_path_response(body)?;
                self.path_asked_at = None;
                self.events.push_back(Event::Spawn(
                    parse_viewpoint(&viewpoint).unwrap_or_default(),
                ));
            }
            PacketType::PATH_RESPONSE => {
                let (answered, viewpoint) = packets::parse_path_response(body)?;
                if let Some((path, _)) = self
                    .later_path
                    .take_if(|(path, _)| path.eq_ignore_ascii_case(&answered))
                {
                    self.events
                        .push_back(Event::PathFound(path, parse_viewpoint(&viewpoint)));
                }
            }
            _ => {}
        }
        Ok(())
    }

    fn handle_list(&mut self, list: DomainList, now: Micros) {
        match self.membership.handle_list(&list, now) {
            Listed::Stale => return,
            Listed::SameSession => {}
            Listed::NewSession => {
                self.forget_session();
                if !std::mem::replace(&mut self.admitted, true) {
                    self.give_up_at = Some(now.saturating_add(self.config.timeout));
                }
                self.events
                    .push_back(Event::Connected(&self.membership.generation().id));
                self.ask_domain(PacketType::SETTINGS_REQUEST, &packets::SETTINGS_REQUEST);
                if self.path_asked_at.is_some() {
                    self.ask_for_path(now);
                }
            }
        }
        let admission = Admission {
            id: list.session_id,
            permissions: list.permissions,
        };
        if std::mem::replace(&mut self.admission, admission) != admission {
            self.people.admit(admission);
            self.events.push_back(Event::Admitted(admission));
        }
        for entry in list.nodes {
            self.add_node(entry, now);
        }
    }

    fn forget_session(&mut self) {
        self.remove_nodes(|_| true);
        self.connection_ids.clear();
        self.transport.forget(self.config.domain);
    }

    fn ask_for_path(&mut self, now: Micros) {
        self.path_asked_at = Some(now);
        self.ask_domain(
            PacketType::PATH_QUERY,
            &packets::encode_texts(&[&self.config.path]),
        );
    }

    fn ask_domain(&mut self, kind: PacketType, body: &[u8]) {
        if let Some(session) = self.membership.session() {
            self.transport.send(
                self.config.domain,
                &session.seal(None),
                kind,
                body,
                Delivery::Reliable,
            );
        }
    }

    fn add_node(&mut self, entry: NodeEntry, now: Micros) {
        let Some(session) = self.membership.session() else {
            return;
        };
        if self
            .nodes
            .get(&entry.kind)
            .is_some_and(|node| node.is_listed_as(&entry))
        {
            return;
        }
        self.remove_nodes(|node| node.entry.kind == entry.kind);
        if entry.kind == NodeType::ENTITY_SERVER {
            // A server that still remembers us starts over only for a new connection ID.
            let connection_id = fastrand::Rng::with_seed(self.config.seed ^ now).u16(..);
            self.entities = Some(EntityStream::new(session.generation, connection_id));
            self.reported_loading = Loading::Waiting;
            self.events.push_back(Event::Loading);
        }
        let connection_id = self
            .connection_ids
            .get(&entry.id)
            .copied()
            .unwrap_or_default();
        self.nodes.insert(
            entry.kind,
            ServerNode::new(entry, *self.config.domain.ip(), connection_id, now),
        );
    }

    /// The next list brings back any that are still there, and the raised connection ID then tells
    /// them to drop their state too.
    fn remove_nodes(&mut self, doomed: impl Fn(&ServerNode) -> bool) {
        let kinds = Vec::from_iter(
            self.nodes
                .values()
                .filter(|node| doomed(node))
                .map(|node| node.entry.kind),
        );
        for node in kinds.iter().filter_map(|kind| self.nodes.remove(kind)) {
            for address in node.addresses() {
                self.transport.forget(address);
            }
            tracing::info!("lost the {}", node.entry.kind.name());
            self.connection_ids
                .insert(node.entry.id, node.connection_id.wrapping_add(1));
            match node.entry.kind {
                NodeType::ENTITY_SERVER => (self.entities, self.outgoing) = Default::default(),
                NodeType::ASSET_SERVER => self.assets.send_again(),
                other => self.people.forget(other),
            }
        }
    }

    fn handle_node_packet(
        &mut self,
        packet: &Packet,
        from: SocketAddrV4,
        session: &Session,
        now: Micros,
    ) -> Parsed<()> {
        let sender = self
            .nodes
            .values_mut()
            .find(|node| Some(node.entry.local_id) == packet.source);
        let Some(node) = sender else { return Ok(()) };
        match (packet.kind, node.entry.kind, &mut self.entities) {
            (PacketType::PING, ..) => {
                let ping = Ping::parse(&packet.body)?;
                let id = node.entry.id;
                if ping.tail as i64 > node.connection_id as i64 {
                    // It has dropped its state for us.
                    self.remove_nodes(|node| node.entry.id == id);
                    self.connection_ids.insert(id, ping.tail);
                } else {
                    node.handle_ping(ping, from, now, session, &mut self.transport);
                }
            }
            (PacketType::PING_REPLY, kind, _) => {
                node.handle_reply(Ping::parse(&packet.body)?, from, now);
                if kind == NodeType::ENTITY_SERVER
                    && node.clock_skew().abs_diff(self.reported_skew) > SKEW_TOLERANCE
                {
                    self.reported_skew = node.clock_skew();
                    self.events.push_back(Event::ClockSkew(self.reported_skew));
                }
                if kind == NodeType::ENTITY_SERVER
                    && node.round_trip.abs_diff(self.reported_round_trip) > ROUND_TRIP_TOLERANCE
                {
                    self.reported_round_trip = node.round_trip;
                    self.events.push_back(Event::RoundTrip(node.round_trip));
                }
            }
            (PacketType::EDIT_NACK, NodeType::ENTITY_SERVER, _) => {
                self.outgoing.handle_nack(&packet.body)
            }
            (kind, NodeType::ENTITY_SERVER, Some(entities)) => {
                if let Some(left) = self.config.packets_to_record.checked_sub(1) {
                    self.config.packets_to_record = left;
                    self.events
                        .push_back(Event::Recorded(kind.0, packet.body.clone()));
                }
                entities.handle(kind, &packet.body, now)?
            }
            (kind, NodeType::ASSET_SERVER, _) => {
                self.assets.note_progress(now);
                self.assets.handle(kind, &packet.body)?;
            }
            (_, server, _) => self
                .people
                .handle(server, packet, session.generation, now)?,
        }
        Ok(())
    }

    pub fn poll(&mut self, now: Micros) {
        if self.membership.poll(now, &mut self.transport) {
            self.forget_session();
            self.events.push_back(Event::Reconnecting);
        }
        self.remove_nodes(|node| now > node.last_heard + SILENCE_LIMIT);
        let session = self.membership.session();
        if let Some(session) = &session {
            for node in self.nodes.values_mut() {
                node.poll(now, session, &mut self.transport);
            }
            self.poll_servers(session, now);
            self.poll_path(now);
        }
        let server = self
            .nodes
            .get(&NodeType::ASSET_SERVER)
            .zip(session.as_ref());
        self.assets.poll(
            now,
            server.and_then(|(node, session)| node.channel(session, &mut self.transport)),
        );
        self.poll_timeout(now);
        self.transport.poll(now);
    }

    fn poll_servers(&mut self, session: &Session, now: Micros) {
        let viewer = self
            .people
            .head()
            .map_or(self.viewer, |head| head.position.as_vec3());
        for (kind, node) in &self.nodes {
            let Some(mut server) = node.channel(session, &mut self.transport) else {
                continue;
            };
            match (*kind, &mut self.entities) {
                (NodeType::ENTITY_SERVER, Some(entities)) => {
                    entities.poll(now, viewer, &mut server);
                    for name in self
                        .outgoing
                        .poll(now.saturating_add_signed(self.reported_skew), &mut server)
                    {
                        tracing::info!(
                            "an edit's {name} is too large for a packet and is not sent"
                        );
                    }
                }
                _ => self.people.poll(*kind, now, &mut server),
            }
        }
    }

    pub fn command(&mut self, command: DomainCommand, now: Micros) {
        match command {
            DomainCommand::Change(change) => self.outgoing.push(change),
            DomainCommand::FindPath(path) => {
                self.ask_domain(PacketType::PATH_QUERY, &packets::encode_texts(&[&path]));
                self.later_path = Some((path, now));
            }
            other => self.people.command(other, now),
        }
    }

    fn poll_path(&mut self, now: Micros) {
        if let Some((path, _)) = self
            .later_path
            .take_if(|(_, asked_at)| now >= *asked_at + PATH_TIMEOUT)
        {
            self.events.push_back(Event::PathFound(path, None));
        }
        let Some(asked_at) = self.path_asked_at else {
            return;
        };
        // Until the query is acknowledged, the silence is the network's and not the domain's.
        let timeout = if self.transport.is_idle(self.config.domain) {
            PATH_TIMEOUT
        } else {
            3 * PATH_TIMEOUT
        };
        if now < asked_at + timeout {
            return;
        }
        if self.config.path == "/" {
            self.path_asked_at = None;
            self.events.push_back(Event::Warning(
                "the domain named no arrival point; using the origin".into(),
            ));
            self.events.push_back(Event::Spawn(Default::default()));
        } else {
            let path = std::mem::replace(&mut self.config.path, "/".into());
            self.events.push_back(Event::Warning(format!(
                "the domain has no path \"{path}\"; using its usual arrival point"
            )));
            self.ask_for_path(now);
        }
    }

    fn poll_timeout(&mut self, now: Micros) {
        let loading = self
            .entities
            .as_ref()
            .map_or(Loading::Waiting, EntityStream::loading);
        self.has_arrived |= matches!(
            loading,
            Loading::Complete | Loading::GaveUp | Loading::Blocked
        ) && self.path_asked_at.is_none();
        if self.has_arrived || loading != Loading::Waiting {
            self.give_up_at = None;
        } else {
            self.give_up_at
                .get_or_insert(now.saturating_add(self.config.timeout));
        }
        if self
            .give_up_at
            .take_if(|give_up_at| now >= *give_up_at)
            .is_some()
        {
            self.refusal = Some(match (self.membership.session(), &self.entities) {
                (None, _) if !self.admitted && self.membership.has_token() => Refusal::Unverified,
                (None, _) => Refusal::NoAnswer(self.config.domain),
                (_, None) => Refusal::NoEntityServer,
                _ => Refusal::NoEntities,
            });
        }
    }

    pub fn path(&self) -> &str {
        &self.config.path
    }

    pub fn deadline(&self, now: Micros) -> Micros {
        self.transport
            .deadline()
            .unwrap_or(Micros::MAX)
            .min(self.people.deadline(now).unwrap_or(Micros::MAX))
            .min(now + TICK)
    }

    pub fn next_transmit(&mut self) -> Option<Transmit> {
        self.transport.next_transmit()
    }

    /// Changes that are not taken keep merging, so a slow reader costs no memory.
    pub fn next_event(&mut self) -> Option<Event> {
        if let Some(event) = self.events.pop_front() {
            if let Event::Spawn(pose) = &event {
                self.viewer = pose.position.as_vec3();
            }
            return Some(event);
        }
        if let Some(refusal) = self.refusal.take() {
            return Some(Event::Failed(refusal.into()));
        }
        self.next_entity_event()
            .or_else(|| self.people.next_event())
    }

    fn next_entity_event(&mut self) -> Option<Event> {
        let entities = self.entities.as_mut()?;
        if let Some(warning) = entities.next_warning() {
            return Some(Event::Warning(warning));
        }
        if let Some(movements) = entities.take_movements() {
            return Some(Event::Movements(movements));
        }
        if entities.has_changes() {
            return Some(Event::Changes(entities.take_changes()));
        }
        match (
            std::mem::replace(&mut self.reported_loading, entities.loading()),
            entities.loading(),
        ) {
            (before, after) if before == after => None,
            (_, Loading::Complete) => Some(Event::Loaded { confirmed: true }),
            (_, Loading::GaveUp | Loading::Blocked) => Some(Event::Loaded { confirmed: false }),
            _ => None,
        }
    }

    pub fn leave(&mut self) {
        self.membership.leave(&mut self.transport);
    }
}
