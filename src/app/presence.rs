//! Tells a domain who the visitor is and where.

use std::sync::Arc;

use super::{body::AvatarBody, config::Config, replica::Replica};
use crate::{
    assets::Assets,
    base::load::{LoadHandle, Lookup},
    entity::{
        feed::DomainCommand,
        people::{AvatarPose, AvatarProfile, Visitor},
    },
    model::{figure, skeleton::Skeleton},
};

const DEFAULT_NAME: &str = "Visitor";

#[derive(Default)]
pub struct Presence {
    pub name: String,
    body: Option<AvatarBody>,
    awaited: Option<LoadHandle>,
    told: Option<Visitor>,
}

impl Presence {
    pub fn new(config: &Config) -> Self {
        let name = config
            .display_name
            .clone()
            .or_else(|| Some(config.account()?.username));
        Self {
            name: name.unwrap_or(DEFAULT_NAME.into()),
            ..Self::default()
        }
    }

    /// One who is not `seen` only says where they look from.
    pub fn advance(
        &mut self,
        session: &Replica,
        assets: &Arc<Assets>,
        config: &Config,
        visitor: Visitor,
        is_seen: bool,
    ) {
        if session.commands.is_none() {
            return;
        }
        if is_seen && self.body.is_none() && self.awaited.as_ref().is_none_or(LoadHandle::is_done) {
            let skeleton = match config
                .avatar
                .as_ref()
                .map(|url| assets.model(url, f32::MAX))
            {
                None => figure::SKELETON.clone(),
                Some(Lookup::Ready(model)) => model.skeleton.clone(),
                // Others may have better luck with it. They see it in its default pose.
                Some(Lookup::Failed(_)) => Arc::new(Skeleton::default()),
                Some(Lookup::Pending(load)) => return self.awaited = Some(load),
            };
            let (skeleton, url) = (
                self.body.insert(AvatarBody::new(skeleton)).named_joints(),
                config.avatar.iter().map(url::Url::as_str).collect(),
            );
            session.order(DomainCommand::Appear(AvatarProfile {
                name: self.name.clone(),
                url,
                skeleton,
            }));
        }
        if self.body.is_some() == is_seen && self.told.replace(visitor) != Some(visitor) {
            session.order(DomainCommand::Stand(
                self.body
                    .as_mut()
                    .map_or_else(AvatarPose::default, |body| body.stance(&visitor)),
                visitor.head,
            ));
        }
    }
}
