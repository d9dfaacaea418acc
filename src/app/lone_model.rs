//! Where to stand to see a model that is opened by itself.

use std::f64::consts::FRAC_PI_2;

use glam::{DQuat, DVec3, Vec3, Vec3Swizzles};
use url::Url;

use crate::{
    assets::{fetch::Fetcher, formats::decode_model},
    base::pose::{EYE_HEIGHT, Pose},
    entity::{Value, prop},
    overte::address::format_viewpoint,
    world::file::WorldFile,
};

/// A little under half of the flat window's 45°.
const HALF_ANGLE_DEGREES: f32 = 21.0;
/// The eye is off the model's axis by these shares of its depth, so that a floor or a wall is not seen edge on.
const OFF_AXIS: Vec3 = Vec3::new(0.15, 0.3, 0.0);
const NEAREST: f32 = 0.15;
/// A model that is this many times as deep as it is wide is seen from the side.
const SIDE_ON: f32 = 4.0;
/// Beyond this from the origin, the model or its viewer would be outside the world.
const FARTHEST: f32 = 4000.0;
const SHRUNK_SIZE: f32 = 2.0;

/// Sets the arrival point. Does nothing if the model cannot be had, which is reported when it is drawn.
pub async fn bring_into_view(world: &mut WorldFile, url: &Url, fetcher: Fetcher) {
    let Some((mut min, mut max)) = bounds(url, fetcher).await else {
        return;
    };
    let reach = min.abs().max(max.abs()).max_element();
    if reach > FARTHEST
        && let Some(model) = world.entities.iter_mut().find(|entity| entity.natural_size)
    {
        let size = (max - min) * (SHRUNK_SIZE / (max - min).max_element().max(SHRUNK_SIZE));
        (min, max) = (-size / 2.0, size / 2.0);
        model.natural_size = false;
        model.set(prop::DIMENSIONS, Value::numbers(&size.to_array()));
        model.set(prop::USE_ORIGINAL_PIVOT, Value::Bool(false));
        world.warnings.push(format!(
            "the model reaches {reach:.0} m from its origin, so it is shown centred and at most {SHRUNK_SIZE} m long"
        ));
    }
    world
        .paths
        .insert("/".into(), format_viewpoint(viewpoint(min, max)));
}

async fn bounds(url: &Url, fetcher: Fetcher) -> Option<(Vec3, Vec3)> {
    let file = fetcher.get(url, 0.0).await.ok()?;
    let runtime = tokio::runtime::Handle::current();
    let decode = move || decode_model(&file, &|url| runtime.block_on(fetcher.get(url, 0.0)));
    let model = tokio::task::spawn_blocking(decode).await.ok()?.ok()?;
    Some((model.min, model.max))
}

fn viewpoint(min: Vec3, max: Vec3) -> Pose {
    let size = max - min;
    let (size, rotation) = if size.z > SIDE_ON * size.x {
        (size.zyx(), DQuat::from_rotation_y(FRAC_PI_2))
    } else {
        (size, DQuat::IDENTITY)
    };
    let offset = OFF_AXIS * size.z;
    let reach = (size / 2.0 + offset).truncate().max_element();
    let distance = (reach / HALF_ANGLE_DEGREES.to_radians().tan()).max(NEAREST);
    let eye =
        min.midpoint(max).as_dvec3() + rotation * offset.with_z(size.z / 2.0 + distance).as_dvec3();
    Pose {
        position: eye - DVec3::Y * EYE_HEIGHT,
        rotation,
    }
}
