//! The client against the built-in domain, over a bad network, in simulated time.

mod calls;
mod connection;
mod edits;
mod oversized_values;

use std::{collections::HashMap, net::Ipv4Addr};

use serde_json::json;

use super::*;
use crate::{
    base::clock::MILLISECOND,
    entity::{
        Change, Received, Value,
        feed::{DomainCommand, Event},
        prop,
    },
    overte::{
        atp::{
            library::AssetLibrary,
            packets::{AssetReply, AssetRequest},
        },
        client::{Client, ClientConfig},
        domain::Identity,
    },
    testing::{entity, id},
    world::{World, edits::Edits},
};

const PORTS: [u16; SERVERS] = [40102, 50001, 50002, 50003, 50004, 50005, 50006];
const CLIENT_PORT: u16 = 60000;

fn at(port: u16) -> SocketAddrV4 {
    SocketAddrV4::new(Ipv4Addr::LOCALHOST, port)
}

struct Pair {
    client: Client,
    domain: LocalDomain,
    world: World,
    edits: Edits,
    now: Micros,
    random: fastrand::Rng,
    loss: f64,
    /// Ports that nothing reaches or leaves.
    blocked: Vec<u16>,
    /// (arrival, from, to, datagram)
    in_the_air: Vec<(Micros, u16, u16, Vec<u8>)>,
    log: Vec<String>,
    skew: i64,
    /// How far the domain's time has run on while the client slept.
    slept: Micros,
}

fn boxes(numbers: std::ops::Range<u128>, red: u8) -> DomainContent {
    let make = |n: u128| {
        entity(
            n,
            json!({"type": "Box", "position": [n as u32, 0, 0], "color": [red, 0, 0], "userData": "u".repeat(n as usize * 37 % 1200)}),
        )
    };
    DomainContent {
        entities: numbers.map(make).collect(),
        paths: [("/lobby".into(), "/1,2,3".into())].into(),
        permissions: WRITABLE,
        runs_scripts: false,
    }
}

impl Pair {
    fn new(generation: &str, path: &str, loss: f64, seed: u64) -> Self {
        Self::with_identity(generation, path, loss, seed, |_| Identity::default())
    }

    fn with_identity(
        generation: &str,
        path: &str,
        loss: f64,
        seed: u64,
        identity: impl Fn(&LocalDomain) -> Identity,
    ) -> Self {
        let now = 1_700_000_000 * SECOND;
        let library = AssetLibrary::new([("/big".to_owned(), vec![7; 300_000])]);
        let mut domain = LocalDomain::new(
            Generation::named(generation).unwrap(),
            PORTS,
            library.into(),
            seed,
        );
        domain.set_content(boxes(1..101, 1), now);
        let config = ClientConfig {
            domain: at(PORTS[0]),
            local: at(CLIENT_PORT),
            path: path.into(),
            identity: identity(&domain),
            packets_to_record: 0,
            timeout: 15 * SECOND,
            seed,
        };
        let client = Client::new(config, now);
        let random = fastrand::Rng::with_seed(seed);
        Self {
            client,
            domain,
            world: World::default(),
            edits: Edits::default(),
            now,
            random,
            loss,
            blocked: vec![],
            in_the_air: vec![],
            log: vec![],
            skew: 0,
            slept: 0,
        }
    }

    fn transmit(&mut self, from: u16, (to, datagram): Transmit) {
        assert!(datagram.len() <= self.domain.generation.max_udp_payload);
        let blocked = self.blocked.contains(&from) || self.blocked.contains(&to.port());
        let copies = if blocked || self.random.f64() < self.loss {
            0
        } else {
            1 + usize::from(self.random.f64() < self.loss / 3.0)
        };
        for _ in 0..copies {
            let jitter = if self.loss > 0.0 {
                self.random.u64(..30)
            } else {
                0
            };
            self.in_the_air.push((
                self.now + (20 + jitter) * MILLISECOND,
                from,
                to.port(),
                datagram.clone(),
            ));
        }
    }

    fn run(&mut self, seconds: u64) {
        for _ in 0..seconds * 200 {
            self.now += 5 * MILLISECOND;
            for (_, from, to, datagram) in self
                .in_the_air
                .extract_if(.., |(arrival, ..)| *arrival <= self.now)
            {
                match PORTS.iter().position(|port| *port == to) {
                    Some(server) => self.domain.handle_datagram(
                        server,
                        at(from),
                        &datagram,
                        self.now + self.slept,
                    ),
                    None => self.client.handle_datagram(at(from), &datagram, self.now),
                }
            }
            self.client.poll(self.now);
            self.domain.poll(self.now + self.slept);
            while let Some(transmit) = self.client.next_transmit() {
                self.transmit(CLIENT_PORT, transmit);
            }
            while let Some((server, transmit)) = self.domain.next_transmit() {
                self.transmit(PORTS[server], transmit);
            }
            while let Some(event) = self.client.next_event() {
                self.apply(event);
            }
        }
    }

    /// As after a crash: a new identity and secret, and no memory of any visitor.
    fn restart(&mut self, server: usize) {
        self.domain.servers[server] = Server {
            id: Uuid::new_v4(),
            port: PORTS[server],
            transport: Transport::new(TransportRole::Server, 77),
        };
        for visitor in self.domain.visitors.values_mut() {
            let seal = Seal {
                secret: Some(Uuid::new_v4()),
                ..visitor.links[server].seal
            };
            visitor.links[server] = Link {
                seal,
                address: None,
                active: false,
                next_ping: 0,
                connection_id: 0,
            };
            visitor.stream.take_if(|_| server == ENTITIES);
        }
    }

    fn apply(&mut self, event: Event) {
        match event {
            Event::Changes(changes) => {
                for change in changes {
                    self.edits.receive(&mut self.world, change);
                }
            }
            Event::Loading => self.world.begin_load(),
            Event::Loaded { confirmed: true } => {
                assert!(
                    self.world
                        .domain_entities()
                        .all(|entity| entity.received == Received::Whole)
                );
                self.world.finish_load();
                self.log
                    .push(format!("loaded {}", self.world.domain_entities().count()));
            }
            Event::Admitted(_) => {}
            Event::Heights(heights) => assert_eq!(heights, [0.4, 5.2]),
            Event::ClockSkew(skew) => self.skew = skew,
            Event::RoundTrip(time) => assert!(time >= 40_000),
            Event::Spawn(pose) => self.log.push(format!("spawn {}", pose.position)),
            Event::Failed(error) => self.log.push(error.to_string()),
            other => self.log.push(format!("{other:?}")),
        }
    }

    /// Sends an edit whose time is this many seconds ahead of the server's.
    fn edit(&mut self, number: u128, values: serde_json::Value, ahead: i64) {
        let values = crate::entity::values_from_json(
            crate::entity::Kind::Box,
            values.as_object().unwrap(),
            &mut Vec::new(),
        );
        let stamp = (self.now + CLOCK_AHEAD).saturating_add_signed(ahead * SECOND as i64);
        let edit = entity(number, json!({"type": "Box"})).edit(values, stamp);
        self.client
            .command(DomainCommand::Change(Change::Edit(edit)), self.now);
    }

    fn assert_holds(&self, content: DomainContent) {
        let summary = |entity: &Entity| {
            (
                entity.id,
                (
                    entity.color(prop::COLOR),
                    entity.vec3(prop::POSITION),
                    entity.text(prop::USER_DATA).len(),
                ),
            )
        };
        let held = HashMap::<_, _>::from_iter(self.world.domain_entities().map(summary));
        assert!(
            held == content.entities.iter().map(summary).collect(),
            "{} entities; {:?}",
            held.len(),
            self.log
        );
    }
}
