//! Where to stand to see a model that is opened by itself.

use glam::{DVec3, Vec3};
use url::Url;

use crate::{
    assets::{fetch::Fetcher, formats::decode_model},
    base::pose::{EYE_HEIGHT, Pose},
};

/// A little under half of the flat window's 45°.
const HALF_ANGLE_DEGREES: f32 = 21.0;
/// The eye is off the model's axis by these shares of its depth, so that a floor or a wall is not seen edge on.
const OFF_AXIS: Vec3 = Vec3::new(0.15, 0.3, 0.0);
const NEAREST: f32 = 0.15;

/// Nothing if the model cannot be had, which is reported when it is drawn.
pub async fn viewpoint(url: &Url, fetcher: Fetcher) -> Option<Pose> {
    let file = fetcher.get(url, 0.0).await.ok()?;
    let runtime = tokio::runtime::Handle::current();
    let decode = move || decode_model(&file, &|url| runtime.block_on(fetcher.get(url, 0.0)));
    let model = tokio::task::spawn_blocking(decode).await.ok()?.ok()?;
    Some(in_front_of(model.min, model.max))
}

fn in_front_of(min: Vec3, max: Vec3) -> Pose {
    let size = max - min;
    let offset = OFF_AXIS * size.z;
    let reach = (size / 2.0 + offset).truncate().max_element();
    let distance = (reach / HALF_ANGLE_DEGREES.to_radians().tan()).max(NEAREST);
    let eye = (min.midpoint(max) + offset).with_z(max.z + distance);
    Pose::at(eye.as_dvec3() - DVec3::Y * EYE_HEIGHT)
}
