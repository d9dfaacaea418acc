//! Lists of the few entities that have a special part to play, so that nobody searches for them.

use std::collections::BTreeSet;

use uuid::Uuid;

use super::billboard::follows_visitor;
use crate::entity::{Entity, Host, prop};

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Role {
    Portal,
    Scripted,
    ServerScripted,
    Dynamic,
    /// A Web entity with an address.
    Page,
    /// The entity is drawn only while the visitor is in certain zones.
    ZoneLimited,
    /// Its pose depends on the eye.
    Billboard,
    /// Only this client has it.
    Local,
}

#[derive(Default)]
pub struct Roles(BTreeSet<(Role, Uuid)>);

fn roles_of(entity: &Entity) -> impl Iterator<Item = Role> {
    let is_set = |prop| !entity.text(prop).trim().is_empty();
    let roles = [
        (Role::Portal, is_set(prop::HREF)),
        (Role::Scripted, is_set(prop::SCRIPT)),
        (Role::ServerScripted, is_set(prop::SERVER_SCRIPTS)),
        (Role::Page, is_set(prop::SOURCE_URL)),
        (Role::Dynamic, entity.flag(prop::DYNAMIC)),
        (Role::ZoneLimited, !entity.render_zones().is_empty()),
        (Role::Billboard, follows_visitor(entity)),
        (Role::Local, entity.host == Host::Local),
    ];
    roles
        .into_iter()
        .filter_map(|(role, has)| has.then_some(role))
}

impl Roles {
    pub fn insert(&mut self, entity: &Entity) {
        self.0
            .extend(roles_of(entity).map(|role| (role, entity.id)));
    }

    pub fn remove(&mut self, entity: &Entity) {
        for role in roles_of(entity) {
            self.0.remove(&(role, entity.id));
        }
    }

    pub fn with(&self, role: Role) -> impl Iterator<Item = Uuid> {
        self.0
            .range((role, Uuid::nil())..=(role, Uuid::max()))
            .map(|(_, id)| *id)
    }
}
