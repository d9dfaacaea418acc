//! Tells a domain who the visitor is and where.

use std::sync::Arc;

use url::Url;

use super::{body::AvatarBody, config::Config, replica::Replica, wearables::BodyJoints};
use crate::{
    assets::Assets,
    base::{
        clock::Micros,
        load::{LoadHandle, Lookup},
        preferences::WornModel,
    },
    entity::{
        feed::DomainCommand,
        people::{AvatarPose, AvatarProfile, Visitor},
    },
    model::{
        figure::SKELETON,
        skeleton::{PlayedClip, Skeleton},
    },
};

const DEFAULT_NAME: &str = "Visitor";

/// How the user wants others to see them.
#[derive(Clone, PartialEq)]
pub struct Outfit {
    pub name: String,
    pub avatar: Option<Url>,
    pub worn: Vec<WornModel>,
}

impl Outfit {
    pub fn of(config: &Config) -> Self {
        let name = config
            .display_name
            .clone()
            .or_else(|| Some(config.account()?.username));
        Self {
            name: name.unwrap_or(DEFAULT_NAME.into()),
            avatar: config.avatar.clone(),
            worn: config.preferences.worn.clone(),
        }
    }
}

pub struct Presence {
    outfit: Outfit,
    body: PresenceBody,
    joints: Option<BodyJoints>,
    told: Option<Visitor>,
    /// For the body, once it has loaded.
    next_animation: Option<Option<PlayedClip>>,
    failure: Option<String>,
}

enum PresenceBody {
    /// The visitor only says where they look from.
    Unseen,
    /// With the load of the avatar, once that has been asked for.
    Loading(Option<LoadHandle>),
    Seen(Box<AvatarBody>),
}

impl Presence {
    pub fn new(outfit: Outfit, is_seen: bool) -> Self {
        Self {
            outfit,
            body: if is_seen {
                PresenceBody::Loading(None)
            } else {
                PresenceBody::Unseen
            },
            joints: None,
            told: None,
            next_animation: None,
            failure: None,
        }
    }

    pub fn outfit(&self) -> &Outfit {
        &self.outfit
    }

    /// `None` until others have been sent a skeleton.
    pub fn joints(&self) -> Option<BodyJoints> {
        self.joints
    }

    pub fn take_failure(&mut self) -> Option<String> {
        self.failure.take()
    }

    pub fn set_outfit(&mut self, outfit: &Outfit) {
        if (&outfit.name, &outfit.avatar) != (&self.outfit.name, &self.outfit.avatar) {
            (self.body, self.told) = (PresenceBody::Loading(None), None);
        }
        self.outfit.clone_from(outfit);
    }

    pub fn animate(&mut self, played: Option<PlayedClip>) {
        self.next_animation = Some(played);
    }

    /// What the domain is to be told on this frame.
    pub fn update(
        &mut self,
        replica: &Replica,
        assets: &Arc<Assets>,
        visitor: &Visitor,
        now: Micros,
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
        if let PresenceBody::Seen(body) = &mut self.body
            && let Some(played) = self.next_animation.take()
        {
            body.animate(played, now);
            self.told = None;
        }
        let is_moving = matches!(&self.body, PresenceBody::Seen(body) if body.is_moving());
        if is_moving || self.told != Some(*visitor) {
            let pose = match &mut self.body {
                PresenceBody::Unseen => AvatarPose::default(),
                PresenceBody::Loading(_) => return commands,
                PresenceBody::Seen(body) => body.pose(visitor, now),
            };
            self.told = Some(*visitor);
            commands.push(DomainCommand::Stand(pose, visitor.head));
        }
        commands
    }

    /// Nothing while the avatar is loading.
    fn appear(&mut self, assets: &Arc<Assets>) -> Option<AvatarProfile> {
        let skeleton = match self
            .outfit
            .avatar
            .as_ref()
            .map(|url| assets.model(url, f32::MAX))
        {
            None => SKELETON.clone(),
            Some(Lookup::Ready(model)) => model.skeleton.clone(),
            // Others may have better luck with it. They see it in its default pose.
            Some(Lookup::Failed(reason)) => {
                self.failure = Some(format!("Your avatar cannot be loaded: {reason}"));
                Arc::new(Skeleton::default())
            }
            Some(Lookup::Pending(load)) => {
                self.body = PresenceBody::Loading(Some(load));
                return None;
            }
        };
        let body = AvatarBody::new(skeleton);
        let profile = AvatarProfile {
            name: self.outfit.name.clone(),
            url: self.outfit.avatar.iter().map(Url::as_str).collect(),
            skeleton: body.named_joints(),
        };
        let find = |name| profile.skeleton.iter().position(|joint| joint.name == name);
        self.joints = Some(["Hips", "Head", "LeftHand", "RightHand"].map(find));
        self.body = PresenceBody::Seen(body.into());
        Some(profile)
    }
}
