//! The client against the built-in domain, over a bad network, in simulated time.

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
        atp::packets::{AssetReply, AssetRequest},
        client::{Client, ClientConfig},
    },
    testing::{entity, id},
    world::{World, edits::Edits},
};

const PORTS: [u16; SERVERS] = [40102, 50001, 50002, 50003, 50004, 50005];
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
        is_writable: true,
    }
}

impl Pair {
    fn new(generation: &str, path: &str, loss: f64, seed: u64) -> Self {
        let now = 1_700_000_000 * SECOND;
        let config = ClientConfig {
            domain: at(PORTS[0]),
            local: at(CLIENT_PORT),
            path: path.into(),
            identity: Default::default(),
            packets_to_record: 0,
            timeout: 15 * SECOND,
            seed,
        };
        let library = AssetLibrary::new([("/big".to_owned(), vec![7; 300_000])]);
        let mut domain =
            LocalDomain::new(Generation::named(generation).unwrap(), PORTS, library, seed);
        domain.set_content(boxes(1..101, 1), now);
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

#[test]
fn each_generation_is_found_and_loaded_with_its_spawn_point_and_clock() {
    for generation in ["v154", "v147", "v133"] {
        let mut pair = Pair::new(generation, "/Lobby", 0.0, 1);
        pair.run(2);
        assert_eq!(
            pair.log,
            [
                &format!("Connected({generation:?})"),
                "spawn [1, 2, 3]",
                "loaded 100"
            ]
        );
        assert!(pair.skew.abs_diff(CLOCK_AHEAD as i64) <= 5 * MILLISECOND);
        pair.assert_holds(boxes(1..101, 1));
    }
}

#[test]
fn loading_edits_and_erases_survive_loss_reordering_and_duplicates() {
    for seed in 0..12 {
        let mut pair = Pair::new(["v154", "v147", "v133"][seed as usize % 3], "/", 0.3, seed);
        pair.run(40);
        pair.assert_holds(boxes(1..101, 1));
        pair.domain.set_content(boxes(30..141, 2), pair.now);
        pair.run(20);
        pair.assert_holds(boxes(30..141, 2));
    }
}

#[test]
fn after_an_outage_the_world_catches_up_with_what_was_deleted_meanwhile() {
    for (blocked, reconnects) in [(CLIENT_PORT, true), (PORTS[ENTITIES], false)] {
        let mut pair = Pair::new("v147", "/", 0.0, 1);
        pair.run(2);
        pair.blocked.push(blocked);
        pair.domain.set_content(boxes(50..111, 2), pair.now);
        pair.run(30);
        pair.assert_holds(boxes(1..101, 1));
        pair.blocked.clear();
        pair.run(5);
        pair.assert_holds(boxes(50..111, 2));
        assert_eq!(pair.log.contains(&"Reconnecting".into()), reconnects);
    }
}

#[test]
fn a_domain_that_restarts_in_another_generation_is_joined_again() {
    let mut pair = Pair::new("v133", "/", 0.0, 1);
    pair.run(2);
    pair.domain = LocalDomain::new(Generation::newest(), PORTS, AssetLibrary::default(), 9);
    pair.domain.set_content(boxes(5..9, 3), pair.now);
    pair.run(10);
    pair.assert_holds(boxes(5..9, 3));
}

#[test]
fn an_unknown_path_falls_back_to_the_usual_arrival_point() {
    let mut pair = Pair::new("v154", "/attic", 0.0, 1);
    pair.run(5);
    assert!(
        pair.log[2].contains("no path \\\"/attic\\\""),
        "{:?}",
        pair.log
    );
    assert_eq!(pair.log[3], "spawn [0, 0, 0]");
}

#[test]
fn silence_is_blamed_on_the_right_server() {
    for (blocked, words) in [
        (PORTS[FRONT], "no answer from the domain at 127.0.0.1:40102"),
        (PORTS[ENTITIES], "entity server"),
    ] {
        let mut pair = Pair::new("v154", "/", 0.0, 1);
        pair.blocked.push(blocked);
        pair.run(16);
        assert!(pair.log.last().unwrap().contains(words), "{:?}", pair.log);
    }
}

#[test]
fn leaving_frees_the_session_at_once() {
    let mut pair = Pair::new("v154", "/", 0.0, 1);
    pair.run(1);
    pair.client.leave();
    let (_, goodbye) = pair.client.next_transmit().unwrap();
    assert!(goodbye.len() == 8 && pair.domain.has_visitors());
    pair.domain
        .handle_datagram(FRONT, at(CLIENT_PORT), &goodbye, pair.now);
    assert!(!pair.domain.has_visitors());
}

#[test]
fn an_asset_arrives_through_loss_and_a_restart_of_its_server() {
    use sha2::Digest;
    for restarts in [false, true] {
        let mut pair = Pair::new("v154", "/", 0.1, 4);
        let hash = sha2::Sha256::digest(vec![7; 300_000]).into();
        let request = pair.client.assets.begin(
            AssetRequest::Bytes {
                hash,
                from: 0,
                to: 0,
            },
            pair.now,
        );
        pair.run(1);
        assert!(pair.client.assets.next_answer().is_none());
        if restarts {
            pair.restart(ASSETS);
        }
        pair.run(15);
        assert!(
            pair.client.assets.next_answer()
                == Some((request, Some(AssetReply::Bytes(vec![7; 300_000]))))
        );
    }
}

#[test]
fn after_the_entity_server_restarts_the_world_is_the_servers_again() {
    let mut pair = Pair::new("v154", "/", 0.0, 1);
    pair.run(2);
    pair.restart(ENTITIES);
    pair.domain.set_content(boxes(50..111, 2), pair.now);
    pair.run(4);
    pair.assert_holds(boxes(50..111, 2));
}

#[test]
fn after_an_hour_asleep_the_visitor_is_back_with_the_clock_put_right() {
    let mut pair = Pair::new("v154", "/", 0.0, 1);
    pair.run(2);
    pair.slept = 3600 * SECOND;
    pair.domain.poll(pair.now + pair.slept);
    pair.domain
        .set_content(boxes(50..111, 2), pair.now + pair.slept);
    pair.run(10);
    pair.assert_holds(boxes(50..111, 2));
    assert!(pair.skew.abs_diff((CLOCK_AHEAD + pair.slept) as i64) <= 5 * MILLISECOND);
}

#[test]
fn one_who_is_kicked_is_told_why() {
    let mut pair = Pair::new("v154", "/", 0.0, 1);
    pair.run(2);
    pair.blocked.push(CLIENT_PORT);
    pair.run(7);
    let denial = Denial {
        code: 3,
        reason: "You lack the required permissions".into(),
        extra: String::new(),
    };
    pair.domain.front(at(CLIENT_PORT)).send(
        PacketType::DENIED,
        &denial.encode(),
        Delivery::Unreliable,
    );
    let (_, (_, datagram)) = pair.domain.next_transmit().unwrap();
    pair.client
        .handle_datagram(at(PORTS[FRONT]), &datagram, pair.now);
    pair.run(1);
    assert!(
        pair.log
            .last()
            .unwrap()
            .contains("You lack the required permissions"),
        "{:?}",
        pair.log
    );
}

#[test]
fn only_the_owner_moves_an_entity_until_a_stronger_claim_or_their_leaving() {
    let mut pair = Pair::new("v154", "/", 0.0, 1);
    pair.run(2);
    let id = crate::testing::id(1);
    let own = pair.domain.visitors.values().next().unwrap().session_id;
    let owned = pair.domain.tree.entities[&id].clone().with([(
        prop::SIMULATION_OWNER,
        Value::simulation_owner(Uuid::max(), 127),
    )]);
    pair.domain.tree.put(owned.clone());
    for (priority, x, owner) in [(3, 1.0, Uuid::max()), (128, 9.0, own)] {
        let values = [
            (prop::POSITION, Value::numbers(&[9.0, 0.0, 0.0])),
            (
                prop::SIMULATION_OWNER,
                Value::simulation_owner(own, priority),
            ),
        ];
        pair.client.command(
            DomainCommand::Change(Change::Edit(owned.edit(values, pair.now + CLOCK_AHEAD))),
            pair.now,
        );
        pair.run(1);
        let seen = pair.world.get(id).unwrap();
        assert_eq!(
            (
                seen.vec3(prop::POSITION).x,
                seen.simulation_owner().unwrap().0
            ),
            (x, owner)
        );
    }
    pair.domain.evict(at(CLIENT_PORT));
    assert_eq!(pair.domain.tree.entities[&id].simulation_owner(), None);
}

#[test]
fn a_server_that_dies_in_the_middle_of_a_load_ends_the_wait() {
    for (blocked, words) in [
        (CLIENT_PORT, "no answer"),
        (PORTS[ENTITIES], "entity server"),
    ] {
        let mut pair = Pair::new("v154", "/", 0.0, 1);
        pair.domain.set_content(boxes(1..4000, 1), pair.now);
        pair.run(1);
        assert!((1..3999).contains(&pair.world.len()));
        pair.blocked.push(blocked);
        pair.run(30);
        assert!(pair.log.last().unwrap().contains(words), "{:?}", pair.log);
    }
}

#[test]
fn an_edit_or_an_erase_does_not_overtake_its_add() {
    let mut pair = Pair::new("v154", "/", 0.0, 1);
    pair.run(2);
    let [kept, erased] = [500, 501].map(|number| entity(number, json!({"type": "Box"})));
    let edit = kept.edit(
        [(prop::NAME, Value::Text("edited".into()))],
        pair.now + CLOCK_AHEAD,
    );
    let ids = [kept.id, erased.id];
    for change in [
        Change::Add(kept),
        Change::Edit(edit),
        Change::Add(erased),
        Change::Erase(ids[1]),
    ] {
        pair.client.command(DomainCommand::Change(change), pair.now);
    }
    pair.run(2);
    let names = ids.map(|id| Some(pair.domain.tree.entities.get(&id)?.text(prop::NAME)));
    assert_eq!(names, [Some("edited"), None]);
}

#[test]
fn a_refused_edit_and_a_refused_add_are_undone_by_the_servers_answer_long_before_any_timeout() {
    let mut pair = Pair::new("v154", "/", 0.0, 1);
    pair.run(2);
    pair.domain.is_writable = false;
    pair.edits.admit(Admission {
        permissions: Admission::ADD,
        ..Admission::default()
    });
    pair.world.advance(pair.now + CLOCK_AHEAD);
    let renamed = pair
        .world
        .get(id(5))
        .unwrap()
        .edit([(prop::NAME, Value::Text("edited".into()))], 0);
    for change in [
        Change::Edit(renamed),
        Change::Add(entity(500, json!({"type": "Box"}))),
    ] {
        pair.edits.submit(&mut pair.world, change).unwrap();
        pair.client.command(
            DomainCommand::Change(pair.edits.take_unsent().unwrap()),
            pair.now,
        );
    }
    let seen = |world: &World| {
        (
            world.get(id(5)).unwrap().text(prop::NAME).to_owned(),
            world.get(id(500)).is_some(),
        )
    };
    assert_eq!(seen(&pair.world), ("edited".into(), true));
    pair.run(1);
    assert_eq!(seen(&pair.world), (String::new(), false));
}

#[test]
fn refusing_an_edit_does_not_start_an_entitys_motion_again() {
    let mut pair = Pair::new("v154", "/", 0.0, 1);
    let moving = pair.domain.tree.entities[&id(5)]
        .clone()
        .with([(prop::VELOCITY, Value::numbers(&[1.0, 0.0, 0.0]))]);
    pair.domain.tree.put(moving);
    pair.run(2);
    pair.domain.is_writable = false;
    let before = pair.world.get(id(5)).unwrap().clone();
    let renamed = before.edit(
        [(prop::NAME, Value::Text("edited".into()))],
        pair.now + CLOCK_AHEAD,
    );
    pair.client
        .command(DomainCommand::Change(Change::Edit(renamed)), pair.now);
    pair.run(1);
    assert_eq!(pair.world.get(id(5)), Some(&before));
}

#[test]
fn an_edit_from_a_wrong_clock_keeps_its_time_on_the_server_and_freezes_nothing() {
    let mut pair = Pair::new("v154", "/", 0.0, 1);
    pair.run(2);
    for (name, ahead) in [("future", 60), ("present", 0), ("past", -60)] {
        let stamp = (pair.now + CLOCK_AHEAD).saturating_add_signed(ahead * SECOND as i64);
        pair.edit(5, json!({"name": name}), ahead);
        pair.run(1);
        assert_eq!(pair.domain.tree.entities[&id(5)].last_edited, stamp);
        assert_eq!(pair.world.get(id(5)).unwrap().text(prop::NAME), name);
    }
}

#[test]
fn a_lost_edit_is_sent_again_without_the_values_that_later_ones_have_replaced() {
    let mut pair = Pair::new("v154", "/", 0.0, 1);
    pair.run(2);
    for (values, is_lost) in [
        (json!({"name": "first"}), false),
        (json!({"name": "lost", "position": [1, 0, 0]}), true),
        (json!({"position": [2, 0, 0]}), true),
        (json!({"position": [3, 0, 0]}), false),
    ] {
        pair.blocked = Vec::from_iter(is_lost.then_some(PORTS[ENTITIES]));
        pair.edit(5, values, 0);
        pair.run(1);
    }
    pair.run(2);
    for entity in [
        &pair.domain.tree.entities[&id(5)],
        pair.world.get(id(5)).unwrap(),
    ] {
        assert_eq!(
            (entity.text(prop::NAME), entity.vec3(prop::POSITION).x),
            ("lost", 3.0)
        );
    }
}

fn with_oversized_value() -> DomainContent {
    let mut content = boxes(1..101, 1);
    content.entities[4] = entity(
        5,
        json!({"type": "Box", "name": "fat", "position": [5, 0, 0], "userData": "u".repeat(2000)}),
    );
    content
}

#[test]
fn a_blocked_queue_ends_the_load_is_named_and_erases_nothing_that_waits_behind_it() {
    for is_rejoin in [false, true] {
        let mut pair = Pair::new("v154", "/", 0.0, 1);
        if is_rejoin {
            pair.run(2);
            pair.restart(ENTITIES);
        }
        pair.domain.set_content(with_oversized_value(), pair.now);
        pair.run(4);
        let [.., warning, end] = &pair.log[..] else {
            panic!()
        };
        assert!(
            warning.contains("userData") && warning.contains("fat"),
            "{:?}",
            pair.log
        );
        assert_eq!(end, "Loaded { confirmed: false }");
        assert_eq!(pair.world.pose(id(5)).unwrap().position.x, 5.0);
        assert_eq!(pair.world.len() == 100, is_rejoin);

        pair.edit(5, json!({"userData": ""}), 0);
        pair.run(2);
        assert_eq!(
            (pair.world.len(), pair.world.get(id(5)).unwrap().received),
            (100, Received::Whole)
        );
    }
}

#[test]
fn a_queue_that_blocks_during_a_visit_is_named_once() {
    let mut pair = Pair::new("v154", "/", 0.0, 1);
    pair.run(2);
    pair.domain.set_content(with_oversized_value(), pair.now);
    pair.run(5);
    assert_eq!(
        pair.log
            .iter()
            .filter(|line| line.contains("userData"))
            .count(),
        1
    );
}
