//! Where the builder is at the time of a request: which spot new things go to, and what typed names mean.

use std::{path::PathBuf, sync::Arc};

use anyhow::{Context, Result};
use glam::{DQuat, DVec3, Vec3};
use url::Url;

use crate::{
    app::{
        active_world::ActiveWorld,
        config::Config,
        source::{local_path, paths_beside},
    },
    assets::Assets,
    base::{
        pose::{EYE_HEIGHT, Pose},
        typed_url,
    },
    entity::{Change, Entity, Kind, Prop, feed::Admission, prop},
    player::Player,
    world::{
        build::{
            operations::{position_value, rounded_value},
            picking::has_marker,
        },
        file::urls::{UrlUse, replace_urls_in_change, url_use},
    },
};

/// From the user to the near side of a new thing, in metres.
const CLEARANCE: f64 = 2.0;
/// A small thing is put this far below the eye.
const BELOW_THE_EYE: f64 = 0.3;
const NEARBY: f64 = 20.0;

pub struct Site {
    pub assets: Arc<Assets>,
    pub config: Config,
    /// Nothing in a domain.
    pub world_url: Option<Url>,
    pub admission: Option<Admission>,
    /// The user's feet, or the middle of the miniature.
    pose: Pose,
    is_tabletop: bool,
    /// The positions of the entities nearby.
    occupied: Vec<DVec3>,
}

/// What a light or a zone takes up is not in anybody's way.
fn bulk(entity: &Entity, size: Vec3) -> DVec3 {
    if has_marker(entity) {
        DVec3::splat(0.5)
    } else {
        size.as_dvec3()
    }
}

impl Site {
    /// Whether the `paths.json` beside the world's file has this path. Edits never change that file.
    pub fn has_path_beside(&self, name: &str) -> bool {
        let world = self.world_url.as_ref().and_then(local_path);
        world
            .and_then(|world| paths_beside(&world))
            .is_some_and(|beside| beside["Paths"].get(name).is_some())
    }

    pub fn of(world: &ActiveWorld, player: &Player, config: &Config) -> Self {
        Self {
            assets: world.assets().clone(),
            config: config.clone(),
            world_url: world.request().address.world_url().cloned(),
            admission: world.replica().admission(),
            pose: Pose {
                position: player.focus(),
                rotation: player.heading(),
            }
            .upright(),
            is_tabletop: player.tabletop().is_some(),
            occupied: world
                .replica()
                .world()
                .near(player.focus(), NEARBY)
                .map(|(entity, _)| entity.local_pose().position)
                .collect(),
        }
    }

    /// The world's folder, if it is on this computer.
    pub fn folder(&self) -> Option<PathBuf> {
        local_path(&self.world_url.as_ref()?.join(".").ok()?)
    }

    /// Where the middle of a new thing of this size goes: in view, and not below the feet.
    pub fn spot(&self, size: DVec3) -> DVec3 {
        let ahead = if self.is_tabletop {
            0.0
        } else {
            CLEARANCE + size.x.max(size.z) / 2.0
        };
        let height = if size.max_element() > 1.0 || self.is_tabletop {
            0.0
        } else {
            EYE_HEIGHT - BELOW_THE_EYE
        };
        let spot = (self.pose.transform(DVec3::NEG_Z * ahead) * 10.0).round() / 10.0;
        spot.with_y(self.pose.position.y + height.max(size.y / 2.0))
    }

    pub fn placed(&self, entity: Entity) -> Entity {
        let size = entity.dimensions();
        let mut spot = self.spot(bulk(&entity, size));
        // Things that are added one after another stand in a row.
        while self.occupied.iter().any(|other| other.distance(spot) < 0.2) {
            spot += self.beside(&entity, size);
        }
        let position = position_value(spot);
        let facing = matches!(entity.kind, Kind::Text | Kind::Image).then(|| {
            let (yaw, ..) = self.pose.rotation.to_euler(glam::EulerRot::YXZ);
            let yaw = (yaw.to_degrees() / 15.0).round() * 15.0;
            (
                prop::ROTATION,
                rounded_value(&DQuat::from_rotation_y(yaw.to_radians()).to_array()),
            )
        });
        entity.with([position].into_iter().chain(facing))
    }

    /// From an entity to its copy: along the world's axis that is most to the user's right.
    pub fn beside(&self, entity: &Entity, size: Vec3) -> DVec3 {
        let right = self.pose.rotation * DVec3::X;
        let axis = right.abs().max_position();
        DVec3::AXES[axis] * right[axis].signum() * (bulk(entity, size)[axis] + 0.1)
    }

    /// Where to stand, facing as now, to see an entity.
    pub fn facing(&self, entity: &Entity, position: DVec3, size: Vec3) -> Pose {
        let size = bulk(entity, size);
        let back = self.pose.rotation * DVec3::Z * (CLEARANCE + size.max_element().min(20.0));
        let feet = (position + back).with_y(position.y - (size.y / 2.0).min(EYE_HEIGHT) + 0.25);
        Pose {
            position: feet,
            ..self.pose
        }
    }

    /// A path counts from the world's folder, or in a domain from the working one.
    pub fn url_of(&self, typed: &str) -> Result<Url> {
        let text = typed_url::unwrapped(typed);
        if let Ok(url) = Url::parse(text) {
            return Ok(url);
        }
        let path = match text.strip_prefix("~/").zip(dirs::home_dir()) {
            Some((rest, home)) => home.join(rest),
            None => std::path::absolute(self.folder().unwrap_or_default().join(text))?,
        };
        let has_host = text
            .split_once('/')
            .is_some_and(|(host, _)| host.trim_matches('.').contains('.'));
        let web = typed_url::parse(text).filter(|_| has_host && !path.exists());
        // Parsing takes out any `..`.
        let local = || Url::from_file_path(&path).ok()?.as_str().parse().ok();
        web.or_else(local)
            .with_context(|| format!("\"{text}\" is neither a URL nor a file"))
    }

    /// A typed value, with a file's name made into its URL.
    pub fn completed(&self, entity: &Entity, prop: Prop, typed: String) -> Result<String> {
        let names_a_file =
            url_use(entity.kind, prop).is_some_and(|purpose| purpose != UrlUse::Link);
        match names_a_file && typed.contains('.') && !typed.contains(['{', ';']) {
            true => self.url_of(&typed).map(String::from),
            false => Ok(typed),
        }
    }

    /// The files on this computer that a change names, which nobody else in a domain could fetch.
    pub fn local_files(&self, change: &Change) -> Vec<(UrlUse, String)> {
        let mut files = Vec::new();
        replace_urls_in_change(&mut change.clone(), &mut |purpose, url| {
            let is_local = url.starts_with("file:")
                && !url.starts_with("file:///~")
                && purpose != UrlUse::Link;
            files.extend((is_local && self.admission.is_some()).then(|| (purpose, url.into())));
            None
        });
        files
    }
}
