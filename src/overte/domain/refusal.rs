//! Why a visit cannot go on, in words that say what to do.

use std::{fmt, net::SocketAddrV4};

use super::packets::Denial;
use crate::{base::text::printable, entity::tables::Generation};

#[derive(Clone, Debug, PartialEq)]
pub enum Refusal {
    NoAnswer(SocketAddrV4),
    Denied(Denial),
    /// A domain that cannot get the account's key from its directory says nothing.
    Unverified,
    NoEntityServer,
    NoEntities,
}

impl fmt::Display for Refusal {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::NoAnswer(domain) => write!(
                out,
                "no answer from the domain at {domain}. Check the address and port, that the domain is \
                 running and that UDP gets through, or wait longer with --timeout"
            ),
            Self::Denied(denial) => write!(out, "{} (it said: \"{}\")", advice(denial), printable(&denial.reason)),
            Self::Unverified => out.write_str(
                "the domain cannot check your account; it may be offline or use another directory. After \
                 `planetfall logout` it may admit you anonymously",
            ),
            Self::NoEntityServer => out.write_str(
                "the domain let us in but lists no entity server. Try again shortly, or ask its owner \
                 whether its assignment clients are running",
            ),
            Self::NoEntities => out.write_str(
                "the domain let us in but its entity server does not answer. It has a UDP port of its \
                 own, which a firewall may be blocking; --timeout waits longer",
            ),
        }
    }
}

impl std::error::Error for Refusal {}

fn advice(denial: &Denial) -> String {
    match denial.code {
        Denial::PROTOCOL_MISMATCH => format!(
            "the domain speaks none of the protocols that Planetfall knows ({}). Update Planetfall, or \
             report the domain's version",
            Generation::names()
        ),
        2 | 3 => "the domain does not admit anonymous visitors, or this account. Log in with `planetfall login`, \
                  or ask its owner for access"
            .into(),
        6 | 7 => "the domain wants a login of its own, which Planetfall cannot give. Ask its owner to admit \
                  directory accounts or anonymous visitors"
            .into(),
        Denial::FULL if denial.extra.is_empty() => "the domain is full. Try again later".into(),
        Denial::FULL => format!(
            "the domain is full. Try again later, or go to {}",
            printable(&denial.extra)
        ),
        code => format!(
            "the domain refused the connection with code {code}. Try again, or ask its owner"
        ),
    }
}
