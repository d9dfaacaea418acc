//! Tells a domain who the visitor is and where.

use std::sync::Arc;

use url::Url;

use super::{body::AvatarBody, config::Config, replica::Replica};
use crate::{
    assets::Assets,
    base::load::{LoadHandle, Lookup},
    entity::{
        feed::DomainCommand,
        people::{AvatarPose, AvatarProfile, Visitor},
    },
    model::{figure::SKELETON, skeleton::Skeleton},
};

const DEFAULT_NAME: &str = "Visitor";

pub struct Presence {
    name: String,
    avatar: Option<Url>,
    body: PresenceBody,
    told: Option<Visitor>,
}

enum PresenceBody {
    /// The visitor only says where they look from.
    Unseen,
    /// With the load of the avatar, once that has been asked for.
    Loading(Option<LoadHandle>),
    Seen(AvatarBody),
}

impl Presence {
    pub fn new(config: &Config, is_seen: bool) -> Self {
        let name = config
            .display_name
            .clone()
            .or_else(|| Some(config.account()?.username));
        Self {
            name: name.unwrap_or(DEFAULT_NAME.into()),
            avatar: config.avatar.clone(),
            body: if is_seen {
                PresenceBody::Loading(None)
            } else {
                PresenceBody::Unseen
            },
            told: None,
        }
    }

    pub fn name(&self) -> &str {
        &self.name
    }

    /// What the domain is to be told on this frame.
    pub fn update(
        &mut self,
        replica: &Replica,
        assets: &Arc<Assets>,
        visitor: &Visitor,
    ) -> Vec<DomainCommand> {
        let mut commands = Vec::new();
        if replica.commands().is_none() {
            return commands;
        }
        if let PresenceBody::Loading(load) = &self.body
            && load.as_ref().is_none_or(LoadHandle::is_done)
        {
            commands.extend(self.appear(assets).map(DomainCommand::Appear));
        }
        if self.told != Some(*visitor) {
            let pose = match &mut self.body {
                PresenceBody::Unseen => AvatarPose::default(),
                PresenceBody::Loading(_) => return commands,
                PresenceBody::Seen(body) => body.pose(visitor),
            };
            self.told = Some(*visitor);
            commands.push(DomainCommand::Stand(pose, visitor.head));
        }
        commands
    }

    /// Nothing while the avatar is loading.
    fn appear(&mut self, assets: &Arc<Assets>) -> Option<AvatarProfile> {
        let skeleton = match self.avatar.as_ref().map(|url| assets.model(url, f32::MAX)) {
            None => SKELETON.clone(),
            Some(Lookup::Ready(model)) => model.skeleton.clone(),
            // Others may have better luck with it. They see it in its default pose.
            Some(Lookup::Failed(_)) => Arc::new(Skeleton::default()),
            Some(Lookup::Pending(load)) => {
                self.body = PresenceBody::Loading(Some(load));
                return None;
            }
        };
        let body = AvatarBody::new(skeleton);
        let profile = AvatarProfile {
            name: self.name.clone(),
            url: self.avatar.iter().map(Url::as_str).collect(),
            skeleton: body.named_joints(),
        };
        self.body = PresenceBody::Seen(body);
        Some(profile)
    }
}
