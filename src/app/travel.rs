//! What takes a visitor from one place to another: redirects and portals.

use std::collections::BTreeMap;

use anyhow::Error;
use glam::{DVec3, Vec3};
use uuid::Uuid;

use super::{config::Config, stored::StateFile};
use crate::{
    assets::fetch::Trust,
    base::pose::Pose,
    entity::{Kind, prop},
    overte::{
        address::Address,
        domain::{packets::Denial, refusal::Refusal},
    },
    world::{Role, World, approach::Approach},
};

/// A flat portal counts as this deep, so that a step cannot pass over it.
const LEAST_DEPTH: f32 = 0.5;

#[derive(Clone)]
pub struct TravelRequest {
    pub address: Address,
    /// The trust of whoever gave the address. The user's own is `Trust::Disk`.
    pub origin: Trust,
    /// Where to stand in place of the spawn point.
    pub arrival: Option<Pose>,
    pub cause: Cause,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Cause {
    User,
    Portal,
    /// Going back adds nothing to the way back.
    Return,
}

/// What ends a stay or a trip before its time.
pub enum Diversion {
    Go(TravelRequest),
    Leave,
}

impl TravelRequest {
    pub fn to(address: Address) -> Self {
        Self {
            address,
            origin: Trust::Disk,
            arrival: None,
            cause: Cause::User,
        }
    }

    /// Where a link in the place that this trip led to goes.
    pub fn follow(&self, link: &str) -> anyhow::Result<Self> {
        Ok(Self {
            address: self.address.follow(link)?,
            origin: self.origin,
            arrival: None,
            cause: Cause::Portal,
        })
    }
}

fn denial(error: &Error) -> Option<&Denial> {
    match error.downcast_ref()? {
        Refusal::Denied(denial) => Some(denial),
        _ => None,
    }
}

/// Where a full domain sends its visitors.
pub fn redirect(error: &Error) -> Option<&str> {
    denial(error)
        .filter(|denial| denial.code == Denial::FULL && !denial.extra.trim().is_empty())
        .map(|denial| &*denial.extra)
}

/// True if the domain refused the account, and the directory has taken its key anew.
pub async fn mend_account(error: &Error, config: &Config) -> bool {
    let refused = denial(error).filter(|denial| denial.is_about_account());
    let Some(mut account) = refused.and_then(|_| config.account()) else {
        return false;
    };
    let mend = async {
        let restored = config.directory()?.restore_key(&mut account).await;
        // The tokens may be new even if the key was not taken.
        account.write().and(restored)
    };
    mend.await
        .inspect_err(|error| tracing::warn!("cannot renew the login: {error:#}"))
        .is_ok()
}

/// Notices the head entering an entity that has an `href`.
#[derive(Default)]
pub struct Portals {
    looked_from: Option<DVec3>,
    inside: Option<Uuid>,
    approaches: BTreeMap<Uuid, Approach>,
}

impl Portals {
    /// Gives the link of a portal that has just been entered, and whether the visitor walked into it.
    pub fn entered(
        &mut self,
        world: &World,
        head: DVec3,
        was_carried: bool,
    ) -> Option<(String, bool)> {
        if !was_carried
            && self
                .looked_from
                .is_some_and(|looked_from| looked_from.distance(head) < 0.05)
        {
            return None;
        }
        self.approaches.retain(|id, _| world.get(*id).is_some());
        let approached = Vec::from_iter(
            world
                .with_role(Role::Portal)
                .map(|portal| portal.id)
                .filter(|id| {
                    self.approaches
                        .entry(*id)
                        .or_default()
                        .follow(world, *id, head, was_carried)
                }),
        );
        let portal = world.with_role(Role::Portal).find(|entity| {
            let half = entity.dimensions().max(Vec3::splat(LEAST_DEPTH)) / 2.0;
            let centre = entity.centre_offset() * entity.dimensions();
            let holds = |pose: Pose| {
                (pose.inverse().transform(head).as_vec3() - centre)
                    .abs()
                    .cmple(half)
                    .all()
            };
            entity.kind != Kind::Zone && world.pose(entity.id).is_ok_and(holds)
        });
        let before = std::mem::replace(&mut self.inside, portal.map(|portal| portal.id));
        // Arriving inside a portal does not send the visitor on.
        self.looked_from.replace(head)?;
        portal
            .filter(|portal| Some(portal.id) != before)
            .map(|portal| {
                (
                    portal.text(prop::HREF).into(),
                    approached.contains(&portal.id),
                )
            })
    }
}
