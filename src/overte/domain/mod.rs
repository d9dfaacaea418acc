//! Membership of a domain: finding its protocol, checking in, and starting again after silence.

pub mod packets;
pub mod refusal;

use std::{collections::VecDeque, net::SocketAddrV4};

use uuid::Uuid;

use self::packets::{CheckIn, ConnectRequest, Denial, DomainList, NodeType};
use super::{
    credentials::Credentials,
    packet::{PacketType, Seal},
    transport::{Delivery, Transport},
    wire::Socket,
};
use crate::{
    base::{
        clock::{MILLISECOND, Micros, SECOND},
        text::printable,
    },
    entity::tables::Generation,
};

const CHECK_IN_INTERVAL: Micros = SECOND;
/// Copies of each check-in in a row that goes unanswered. After the last, we connect afresh.
const CHECK_IN_COPIES: [usize; 5] = [1, 1, 2, 4, 8];
const ATTEMPTS_REMEMBERED: usize = 32;
/// A denial does not say which request it answers, so a late one can make us skip a generation.
const ROUNDS_OF_GENERATIONS: usize = 3;
const ACCOUNT_DENIALS: usize = 3;
const PAUSE_BETWEEN_ROUNDS: Micros = 250 * MILLISECOND;

#[derive(Clone, Copy, Debug)]
pub struct Session {
    pub generation: &'static Generation,
    pub local_id: u16,
    pub authenticated: bool,
    id: Uuid,
    domain_id: Uuid,
    began: Micros,
}

impl Session {
    pub fn seal(&self, secret: Option<Uuid>) -> Seal {
        Seal {
            generation: self.generation,
            local_id: self.local_id,
            secret: if self.authenticated { secret } else { None },
        }
    }
}

#[derive(Debug, PartialEq)]
pub enum Listed {
    /// Everything known about the old session, if any, is void.
    NewSession,
    SameSession,
    Stale,
}

/// Who asks to join.
#[derive(Clone, Default)]
pub struct Identity {
    pub fingerprint: Uuid,
    /// From ICE. One of a domain's own servers gives here the key of its assignment.
    pub ice_id: Uuid,
    /// Our address as STUN found it.
    pub public: Option<SocketAddrV4>,
    pub credentials: Option<Credentials>,
    /// The servers wanted besides those of entities and assets.
    pub interests: Vec<NodeType>,
}

pub struct Membership {
    domain: SocketAddrV4,
    local: SocketAddrV4,
    identity: Identity,
    /// The domain's newest token, and our signature of it.
    signed: (Uuid, Vec<u8>),
    account_denials: usize,
    generation: &'static Generation,
    session: Option<Session>,
    /// Recent connect requests. A list echoes the time of one, which tells its generation.
    attempts: VecDeque<(Micros, &'static Generation)>,
    mismatches: usize,
    unanswered: usize,
    next_request: Micros,
    previous_uptime: Option<Micros>,
}

impl Membership {
    pub fn new(domain: SocketAddrV4, local: SocketAddrV4, identity: Identity) -> Self {
        Self {
            domain,
            local,
            identity,
            signed: Default::default(),
            account_denials: 0,
            generation: Generation::newest(),
            session: None,
            attempts: VecDeque::new(),
            mismatches: 0,
            unanswered: 0,
            next_request: 0,
            previous_uptime: None,
        }
    }

    pub fn session(&self) -> Option<Session> {
        self.session
    }

    pub fn has_token(&self) -> bool {
        !self.signed.0.is_nil()
    }

    pub fn generation(&self) -> &'static Generation {
        self.generation
    }

    /// Returns true when the session has just been given up for silence.
    pub fn poll(&mut self, now: Micros, transport: &mut Transport) -> bool {
        if now < self.next_request {
            return false;
        }
        self.next_request = now + CHECK_IN_INTERVAL;
        let check_in = CheckIn {
            time: now,
            // With no host, the server fills in the one that it sees.
            public: self.identity.public.map_or(
                Socket {
                    host: None,
                    port: self.local.port(),
                },
                Socket::from,
            ),
            local: self.local.into(),
            interests: [
                &[NodeType::ENTITY_SERVER, NodeType::ASSET_SERVER],
                &self.identity.interests[..],
            ]
            .concat(),
            place_name: String::new(),
        };
        if let (Some(session), Some(copies)) = (self.session, CHECK_IN_COPIES.get(self.unanswered))
        {
            if self.unanswered > 0 {
                tracing::debug!(
                    "the domain has left {} check-ins unanswered",
                    self.unanswered
                );
            }
            self.unanswered += 1;
            for _ in 0..*copies {
                transport.send(
                    self.domain,
                    &session.seal(None),
                    PacketType::LIST_REQUEST,
                    &check_in.encode(),
                    Delivery::Unreliable,
                );
            }
            return false;
        }
        let lost = self
            .session
            .take()
            .inspect(|session| self.previous_uptime = Some(now - session.began));
        self.request_connection(check_in, transport);
        lost.is_some()
    }

    fn request_connection(&mut self, mut check_in: CheckIn, transport: &mut Transport) {
        // Two attempts must never share a time.
        check_in.time = check_in
            .time
            .max(self.attempts.front().map_or(0, |(time, _)| time + 1));
        self.attempts.push_front((check_in.time, self.generation));
        self.attempts.truncate(ATTEMPTS_REMEMBERED);
        tracing::debug!(
            protocol = self.generation.id,
            has_account = self.identity.credentials.is_some(),
            is_signed = self.has_token(),
            "asking to join"
        );
        let request = ConnectRequest {
            signature: self.generation.signature().to_vec(),
            ice_id: self.identity.ice_id,
            fingerprint: self.identity.fingerprint,
            username: self
                .identity
                .credentials
                .iter()
                .map(|own| own.username.as_str())
                .collect(),
            token_signature: self.signed.1.clone(),
            after_silence: self.previous_uptime.is_some(),
            previous_uptime: self.previous_uptime.unwrap_or_default(),
            check_in,
        };
        let seal = Seal {
            generation: self.generation,
            local_id: 0,
            secret: None,
        };
        transport.send(
            self.domain,
            &seal,
            PacketType::CONNECT_REQUEST,
            &request.encode(),
            Delivery::Unreliable,
        );
    }

    pub fn handle_list(&mut self, list: &DomainList, now: Micros) -> Listed {
        let attempt = self
            .attempts
            .iter()
            .position(|(time, _)| *time == list.echoed_time);
        let attempt = if list.new_connection { attempt } else { None };
        match self.session {
            Some(session)
                if session.domain_id != list.domain_id || list.echoed_time < session.began =>
            {
                return Listed::Stale;
            }
            // Each accepted connect request makes a new session, even if its IDs are the old ones.
            Some(session)
                if attempt.is_none()
                    && (session.id, session.local_id) == (list.session_id, list.local_id) =>
            {
                self.unanswered = 0;
                self.session = Some(Session {
                    authenticated: list.authenticated,
                    ..session
                });
                return Listed::SameSession;
            }
            _ => {}
        }
        if let Some(attempt) = attempt {
            self.generation = self.attempts[attempt].1;
            self.attempts.truncate(attempt);
        }
        self.unanswered = 0;
        self.mismatches = 0;
        self.account_denials = 0;
        // A token serves once.
        self.signed = Default::default();
        self.session = Some(Session {
            generation: self.generation,
            local_id: list.local_id,
            authenticated: list.authenticated,
            id: list.session_id,
            domain_id: list.domain_id,
            began: list.echoed_time.min(now),
        });
        Listed::NewSession
    }

    pub fn handle_token(&mut self, token: Uuid, now: Micros) {
        let is_new = self.session.is_none() && token != self.signed.0;
        if is_new
            && let Some(own) = &self.identity.credentials
            && let Ok(signature) = own.sign(token)
        {
            self.signed = (token, signature);
            self.next_request = self.next_request.min(now + PAUSE_BETWEEN_ROUNDS);
        }
    }

    /// Gives the denial back if it is final.
    pub fn handle_denial(&mut self, denial: Denial, now: Micros) -> Option<Denial> {
        if self.session.is_some() {
            return None;
        }
        tracing::info!(
            protocol = self.generation.id,
            code = denial.code,
            "refused: {}",
            printable(&denial.reason)
        );
        if denial.is_about_account() && self.identity.credentials.is_some() {
            // The domain may hold an older key, and fetches the new one after a denial.
            self.account_denials += 1;
            return (self.account_denials >= ACCOUNT_DENIALS).then_some(denial);
        }
        self.mismatches += 1;
        let generations = Generation::newest_first();
        if denial.code != Denial::PROTOCOL_MISMATCH
            || self.mismatches >= ROUNDS_OF_GENERATIONS * generations.clone().count()
        {
            return Some(denial);
        }
        let older = generations
            .skip_while(|generation| generation.id != self.generation.id)
            .nth(1);
        self.generation = older.unwrap_or_else(Generation::newest);
        self.next_request = if older.is_some() {
            now
        } else {
            now + PAUSE_BETWEEN_ROUNDS
        };
        None
    }

    pub fn leave(&mut self, transport: &mut Transport) {
        if let Some(session) = self.session.take() {
            transport.send(
                self.domain,
                &session.seal(None),
                PacketType::DISCONNECT,
                &[],
                Delivery::Unreliable,
            );
        }
    }
}
