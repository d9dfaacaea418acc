//! A domain that speaks the real protocol, with no socket and no clock.
//!
//! It is as awkward as a real one on purpose: each server has its own port and secret, withholds
//! data until its ping is answered, and runs a clock that differs from the client's.

mod asset_server;
mod audio_mixer;
mod avatar_mixer;
mod calls;
pub mod driver;
mod edits;
mod entity_server;
mod messages_mixer;
mod sections;
mod servers;
#[cfg(test)]
mod tests;
mod tree;

use std::{collections::BTreeMap, net::SocketAddrV4};

use uuid::Uuid;

pub use self::{asset_server::DomainAssets, sections::oversized_properties};
use self::{
    audio_mixer::AudioMixer, avatar_mixer::AvatarMixer, calls::CallRelay, entity_server::Stream,
    messages_mixer::MessagesMixer, tree::Tree,
};
use crate::{
    base::clock::{Micros, SECOND},
    entity::{
        Change, Entity,
        feed::{Admission, Paths, named_path},
        tables::Generation,
    },
    overte::{
        domain::packets::{
            CheckIn, ConnectRequest, Denial, DomainList, NodeEntry, NodeType, encode_texts,
        },
        nodes::{Channel, SILENCE_LIMIT},
        packet::{Packet, PacketType, Seal, Unchecked},
        transport::{Delivery, Transmit, Transport, TransportRole},
        wire::{Parsed, ReadFields, Socket},
    },
};

const CLOCK_AHEAD: Micros = 1234 * SECOND;
/// Those of a new Overte domain.
const SETTINGS: &str = r#"{"avatars": {"min_avatar_height": 0.4, "max_avatar_height": 5.2}}"#;
const DEFAULT_VIEWPOINT: &str = "/0,0,0/0,0,0,1";

/// Indexes the domain's sockets.
pub const SERVERS: usize = 7;
const FRONT: usize = 0;
const ENTITIES: usize = 1;
const ASSETS: usize = 2;
const AVATARS: usize = 3;
const AUDIO: usize = 4;
const MESSAGES: usize = 5;
const SCRIPTS: usize = 6;
const NODES: [(NodeType, usize); SERVERS - 1] = [
    (NodeType::ENTITY_SERVER, ENTITIES),
    (NodeType::ASSET_SERVER, ASSETS),
    (NodeType::AVATAR_MIXER, AVATARS),
    (NodeType::AUDIO_MIXER, AUDIO),
    (NodeType::MESSAGES_MIXER, MESSAGES),
    (NodeType::SCRIPT_SERVER, SCRIPTS),
];

/// A packet from a mixer, and the session that it is for.
type Letter = (Uuid, PacketType, Vec<u8>, Delivery);

#[derive(Default)]
pub struct DomainContent {
    pub entities: Vec<Entity>,
    pub paths: Paths,
    /// What visitors may do besides visiting, as bits of `Admission`.
    pub permissions: u32,
    /// Whoever hosts the domain runs its server scripts.
    pub runs_scripts: bool,
}

/// Lets visitors add, edit and erase entities.
pub const WRITABLE: u32 = Admission::ADD | Admission::ADD_TEMPORARY;
/// As in Overte, whatever visitors may do.
const SCRIPT_SERVER_PERMISSIONS: u32 = WRITABLE | Admission::ADJUST_LOCKS;

pub struct LocalDomain {
    generation: &'static Generation,
    servers: [Server; SERVERS],
    tree: Tree,
    paths: Paths,
    permissions: u32,
    assets: DomainAssets,
    avatars: AvatarMixer,
    audio: AudioMixer,
    messages: MessagesMixer,
    calls: CallRelay,
    runs_scripts: bool,
    /// The script server joins as a visitor does, and is known by this.
    script_server_key: Uuid,
    visitors: BTreeMap<SocketAddrV4, Visitor>,
    last_local_id: u16,
}

struct Server {
    id: Uuid,
    port: u16,
    transport: Transport,
}

struct Visitor {
    session_id: Uuid,
    local_id: u16,
    is_script_server: bool,
    last_check_in: Micros,
    links: [Link; SERVERS],
    stream: Option<Stream>,
}

impl Visitor {
    fn permissions(&self, of_visitors: u32) -> u32 {
        match self.is_script_server {
            true => SCRIPT_SERVER_PERMISSIONS,
            false => of_visitors,
        }
    }
}

/// What one server knows of one visitor.
#[derive(Clone, Copy)]
struct Link {
    seal: Seal,
    /// Where the visitor's pings come from. Behind a NAT that differs for each server.
    address: Option<SocketAddrV4>,
    active: bool,
    next_ping: Micros,
    connection_id: u64,
}

/// Both bytes differ, so that reading one in the wrong order shows.
fn server_local_id(server: usize) -> u16 {
    0x7a10 + server as u16
}

impl LocalDomain {
    pub fn new(
        generation: &'static Generation,
        ports: [u16; SERVERS],
        assets: DomainAssets,
        seed: u64,
    ) -> Self {
        let server = |port: u16| Server {
            id: Uuid::new_v4(),
            port,
            transport: Transport::new(TransportRole::Server, seed ^ u64::from(port)),
        };
        Self {
            generation,
            servers: ports.map(server),
            tree: Tree::new(generation),
            paths: BTreeMap::new(),
            permissions: 0,
            assets,
            avatars: AvatarMixer::default(),
            audio: AudioMixer::default(),
            messages: MessagesMixer::default(),
            calls: CallRelay::default(),
            runs_scripts: false,
            script_server_key: Uuid::new_v4(),
            visitors: BTreeMap::new(),
            last_local_id: 0x1200,
        }
    }

    /// Replaces the world. Visitors are sent the differences, as live edits.
    pub fn set_content(&mut self, content: DomainContent, now: Micros) {
        self.paths = content.paths;
        self.permissions = content.permissions;
        self.runs_scripts = content.runs_scripts;
        let changed = self.tree.replace(content.entities, now + CLOCK_AHEAD);
        self.announce(&changed);
    }

    /// Changes some of the world, and leaves the rest as visitors have made it.
    pub fn amend(&mut self, changes: Vec<Change>, paths: Paths, now: Micros) {
        self.paths = paths;
        let changed = Vec::from_iter(changes.iter().map(Change::id));
        for change in changes {
            self.tree.amend(change, now + CLOCK_AHEAD);
        }
        self.announce(&changed);
    }

    /// What visitors have changed since the last call, of what is meant to last.
    pub fn take_lasting_changes(&mut self) -> Vec<Change> {
        self.tree.take_journal()
    }

    /// Whether the world has ever had a server script to run.
    fn offers_scripts(&self) -> bool {
        self.runs_scripts && self.tree.has_had_server_script
    }

    /// Whether the world has ever had a script for it to run, or a sound for it to play.
    fn needs_script_server(&self) -> bool {
        self.offers_scripts() || self.tree.has_had_sound
    }

    fn announce(&mut self, changed: &[Uuid]) {
        for stream in self
            .visitors
            .values_mut()
            .filter_map(|visitor| visitor.stream.as_mut())
        {
            stream.note_changed(changed, &self.tree);
        }
    }

    pub fn handle_datagram(
        &mut self,
        server: usize,
        from: SocketAddrV4,
        datagram: &[u8],
        now: Micros,
    ) {
        let now = now + CLOCK_AHEAD;
        let known = self.visitors.iter().any(|(address, visitor)| {
            *address == from || visitor.links[server].address == Some(from)
        });
        let check = |packet: &Unchecked<'_>| match packet.source {
            None if server == FRONT => packet.check(self.generation, None),
            None => None,
            // The domain-server shares no secret with anyone.
            Some(_) if server == FRONT && packet.hash.is_some() => None,
            Some(source) => packet.check(
                self.generation,
                self.visitors
                    .values()
                    .find(|visitor| visitor.local_id == source)?
                    .links[server]
                    .seal
                    .secret,
            ),
        };
        let Some(packet) = self.servers[server]
            .transport
            .receive(from, known, datagram, now, check)
        else {
            return;
        };
        let handled = if server == FRONT {
            self.handle_front(&packet, from, now)
        } else {
            self.handle_node(server, &packet, from, now)
        };
        if let Err(fault) = handled {
            tracing::debug!("from {from}, type {}: {fault}", packet.kind.0);
        }
    }

    fn front(&mut self, to: SocketAddrV4) -> Channel<'_> {
        let seal = Seal {
            generation: self.generation,
            local_id: server_local_id(FRONT),
            secret: None,
        };
        Channel {
            transport: &mut self.servers[FRONT].transport,
            to,
            seal,
        }
    }

    fn handle_front(&mut self, packet: &Packet, from: SocketAddrV4, now: Micros) -> Parsed<()> {
        let mut body = &packet.body[..];
        match packet.kind {
            PacketType::CONNECT_REQUEST => self.admit(ConnectRequest::parse(body)?, from, now),
            PacketType::LIST_REQUEST => {
                self.send_list(&CheckIn::parse(&mut body)?, false, from, now)
            }
            PacketType::DISCONNECT => self.evict(from),
            PacketType::SETTINGS_REQUEST => {
                self.front(from)
                    .send(PacketType::SETTINGS, SETTINGS.as_bytes(), Delivery::Message)
            }
            PacketType::PATH_QUERY => {
                let path = body.short_text()?;
                let viewpoint = named_path(&self.paths, &path)
                    .map(|(_, viewpoint)| viewpoint.as_str())
                    .or((path == "/").then_some(DEFAULT_VIEWPOINT));
                if let Some(response) = viewpoint.map(|viewpoint| encode_texts(&[&path, viewpoint]))
                {
                    self.front(from)
                        .send(PacketType::PATH_RESPONSE, &response, Delivery::Reliable);
                }
            }
            _ => {}
        }
        Ok(())
    }

    fn admit(&mut self, request: ConnectRequest, from: SocketAddrV4, now: Micros) {
        if request.signature != self.generation.signature() {
            let reason = format!(
                "Protocol version mismatch - Domain version: planetfall {}",
                self.generation.id
            );
            let denial = Denial {
                code: Denial::PROTOCOL_MISMATCH,
                reason,
                extra: String::new(),
            };
            return self.front(from).send(
                PacketType::DENIED,
                &denial.encode(),
                Delivery::Unreliable,
            );
        }
        self.evict(from);
        self.last_local_id = self.last_local_id.wrapping_add(1);
        let links = std::array::from_fn(|server| Link {
            seal: Seal {
                generation: self.generation,
                local_id: server_local_id(server),
                secret: Some(Uuid::new_v4()),
            },
            address: None,
            active: false,
            next_ping: now,
            connection_id: 0,
        });
        let visitor = Visitor {
            session_id: Uuid::new_v4(),
            local_id: self.last_local_id,
            is_script_server: request.ice_id == self.script_server_key,
            last_check_in: now,
            links,
            stream: None,
        };
        self.visitors.insert(from, visitor);
        self.send_list(&request.check_in, true, from, now);
    }

    fn evict(&mut self, address: SocketAddrV4) {
        let Some(visitor) = self.visitors.remove(&address) else {
            return;
        };
        for (server, link) in self.servers.iter_mut().zip(visitor.links) {
            server.transport.forget(link.address.unwrap_or(address));
        }
        for server in [AVATARS, AUDIO, MESSAGES] {
            self.forget(server, visitor.session_id);
        }
        let abandoned = self.tree.disown(visitor.session_id);
        self.announce(&abandoned);
    }

    fn send_list(
        &mut self,
        check_in: &CheckIn,
        new_connection: bool,
        to: SocketAddrV4,
        now: Micros,
    ) {
        let offers_scripts = self.offers_scripts();
        let Some(visitor) = self.visitors.get_mut(&to) else {
            return;
        };
        visitor.last_check_in = now;
        let entry = |(kind, server): (NodeType, usize)| NodeEntry {
            kind,
            id: self.servers[server].id,
            public: Socket {
                host: None,
                port: self.servers[server].port,
            },
            local: Socket {
                host: Some(std::net::Ipv4Addr::LOCALHOST),
                port: self.servers[server].port,
            },
            permissions: 0,
            replicated: false,
            local_id: server_local_id(server),
            secret: visitor.links[server].seal.secret.unwrap_or_default(),
        };
        let list = DomainList {
            domain_id: self.servers[FRONT].id,
            domain_local_id: server_local_id(FRONT),
            session_id: visitor.session_id,
            local_id: visitor.local_id,
            permissions: Admission::CONNECT
                | Admission::WEAR
                | visitor.permissions(self.permissions),
            authenticated: true,
            echoed_time: check_in.time,
            server_time: now,
            processing_time: 0,
            new_connection,
            nodes: NODES
                .into_iter()
                .filter(|(kind, _)| check_in.interests.contains(kind))
                .filter(|(_, server)| *server != SCRIPTS || offers_scripts)
                .map(entry)
                .collect(),
        };
        self.front(to).send(
            PacketType::DOMAIN_LIST,
            &list.encode(),
            Delivery::Unreliable,
        );
    }

    pub fn poll(&mut self, now: Micros) {
        let now = now + CLOCK_AHEAD;
        let silent = self
            .visitors
            .iter()
            .filter(|(_, visitor)| now > visitor.last_check_in + SILENCE_LIMIT);
        for address in Vec::from_iter(silent.map(|(address, _)| *address)) {
            self.evict(address);
        }
        let expired = self.tree.expire(now);
        self.announce(&expired);

        self.poll_servers(now);
        for server in &mut self.servers {
            server.transport.poll(now);
        }
    }

    pub fn next_transmit(&mut self) -> Option<(usize, Transmit)> {
        self.servers
            .iter_mut()
            .enumerate()
            .find_map(|(index, server)| Some((index, server.transport.next_transmit()?)))
    }

    /// The script server does not count.
    fn has_visitors(&self) -> bool {
        self.visitors
            .values()
            .any(|visitor| !visitor.is_script_server)
    }
}
