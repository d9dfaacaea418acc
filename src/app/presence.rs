//! Tells a domain who the visitor is and where.

use std::sync::Arc;

use super::{body::Body, chosen, session::Session};
use crate::{
    assets::{Assets, Lookup, Ticket, figure, skeleton::Skeleton},
    cli::Options,
    entity::{
        feed::Order,
        people::{Appearance, Stance, Visitor},
    },
};

const DEFAULT_NAME: &str = "Visitor";

#[derive(Default)]
pub struct Presence {
    pub name: String,
    body: Option<Body>,
    awaited: Option<Ticket>,
    told: Option<Visitor>,
}

impl Presence {
    pub fn new(options: &Options) -> Self {
        let name = options
            .display_name
            .clone()
            .or_else(|| Some(chosen::account(options)?.username));
        Self {
            name: name.unwrap_or(DEFAULT_NAME.into()),
            ..Self::default()
        }
    }

    /// One who is not `seen` only says where they look from.
    pub fn advance(
        &mut self,
        session: &Session,
        assets: &Arc<Assets>,
        options: &Options,
        visitor: Visitor,
        is_seen: bool,
    ) {
        if session.orders.is_none() {
            return;
        }
        if is_seen && self.body.is_none() && self.awaited.as_ref().is_none_or(Ticket::is_due) {
            let skeleton = match options
                .avatar
                .as_ref()
                .map(|url| assets.model(url, f32::MAX))
            {
                None => figure::SKELETON.clone(),
                Some(Lookup::Ready(model)) => model.skeleton.clone(),
                // Others may have better luck with it. They see it in its default pose.
                Some(Lookup::Failed(_)) => Arc::new(Skeleton::default()),
                Some(Lookup::Pending(ticket)) => return self.awaited = Some(ticket),
            };
            let (skeleton, url) = (
                self.body.insert(Body::new(skeleton)).named_joints(),
                options.avatar.iter().map(url::Url::as_str).collect(),
            );
            session.order(Order::Appear(Appearance {
                name: self.name.clone(),
                url,
                skeleton,
            }));
        }
        if self.body.is_some() == is_seen && self.told.replace(visitor) != Some(visitor) {
            session.order(Order::Stand(
                self.body
                    .as_mut()
                    .map_or_else(Stance::default, |body| body.stance(&visitor)),
                visitor.head,
            ));
        }
    }
}
