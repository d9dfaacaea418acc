//! `planetfall snapshot`: the whole client against the built-in compositor, ending in a picture.

use std::{path::Path, time::Duration};

use anyhow::{Context, Result, bail};
use glam::{Affine3A, DQuat, DVec3};
use image::{
    ImageFormat, RgbImage,
    codecs::{jpeg::JpegEncoder, png::PngEncoder},
};

use super::to_the_end;
use crate::{
    app::{batch::BatchRun, config::Config, output, sink::CompositorSink},
    assets::Assets,
    base::pose::{EYE_HEIGHT, Pose},
    cli::Camera,
    headless::{Blending, Lens, LocalCompositor, Room, StardustVersion, isolation::INSTANCE},
    overte::address::{Address, Place},
    stardust::{self, Bus, presenter::Presenter},
    world::file::is_model,
};

const DELIVERY_TIMEOUT: Duration = Duration::from_secs(10);

pub async fn run(
    address: &Address,
    file: &Path,
    camera: &Camera,
    time_limit: Option<Duration>,
    config: &Config,
) -> Result<()> {
    output::check_for(address, file)?;
    let half_height = (camera.fov.to_radians() / 2.0).tan();
    let config = &Config {
        pixels_per_degree: (f64::from(camera.size[1]) / 2.0 / half_height).to_radians() as f32,
        ..config.clone()
    };
    let local = LocalCompositor::start(StardustVersion::V052, INSTANCE)
        .await
        .context("cannot start the built-in compositor")?;
    let compositor = stardust::connect(Bus::Never)
        .await?
        .context("the built-in compositor is not listening")?;
    // It loads a model's textures with the model, so they need no grace.
    let mut visit = BatchRun::new(
        config,
        CompositorSink::new(Presenter::new(compositor, 0), config),
        camera.eye,
    );
    let outcome = to_the_end(async {
        let loading = tokio::time::timeout(time_limit.unwrap_or(Duration::MAX), visit.run(address));
        let loaded = loading
            .await
            .ok()
            .map(|loaded| loaded.map(drop))
            .transpose()?;
        let in_time = loaded.context("the time limit has passed");
        let Some(world) = visit.world() else {
            return in_time.context("the world could not be joined");
        };
        let in_time = in_time.with_context(|| match &world.assets().loading()[..] {
            [] => "the picture is unfinished".into(),
            [only] => format!("the picture lacks {only}"),
            [first, others @ ..] => format!("the picture lacks {first} and {} more", others.len()),
        });
        let bad_model = failure_of_lone_model(address, world.assets());
        if in_time.is_err() {
            visit.stop_waiting().await?;
        }
        if let Some(cause) = bad_model.or_else(|| visit.world()?.scene().total_failure()) {
            bail!("nothing could be drawn: {cause}");
        }
        visit.finish_presenting().await?;
        wait_for_delivery(&local.room, visit.usage().triangles).await?;
        let turn = head_rotation(visit.feet(), camera.look_at);
        local
            .room
            .place(&local.room.head, Affine3A::from_quat(turn.as_quat()));
        let lens = Lens {
            size: camera.size,
            vertical_fov_degrees: camera.fov,
        };
        output::write(
            file,
            &encoded(&local.room.draw(lens, Blending::Exact), file)?,
        )
        .and(in_time)
    });
    let outcome = outcome.await;
    visit.end(outcome).await
}

fn encoded(picture: &RgbImage, file: &Path) -> Result<Vec<u8>> {
    const JPEG_QUALITY: u8 = 92;
    let mut bytes = Vec::new();
    match ImageFormat::from_path(file) {
        Ok(ImageFormat::Jpeg) => {
            picture.write_with_encoder(JpegEncoder::new_with_quality(&mut bytes, JPEG_QUALITY))?
        }
        _ => picture.write_with_encoder(PngEncoder::new(&mut bytes))?,
    }
    Ok(bytes)
}

/// In a world, a box stands in for a bad model. By itself, that box would show nothing.
fn failure_of_lone_model(address: &Address, assets: &Assets) -> Option<String> {
    let url = match &address.place {
        Place::WorldFile(url) if is_model(url) => url,
        _ => return None,
    };
    let mut failed = assets.stats().failed.into_iter();
    let (_, reason) = failed.find(|(failed, _)| failed == url.as_str())?;
    Some(reason.to_string())
}

/// Calls travel on sockets of their own, so the last ones may still be on their way.
async fn wait_for_delivery(room: &Room, triangles: usize) -> Result<()> {
    let mut frames = room.frames.subscribe();
    let delivered =
        async { while frames.changed().await.is_ok() && room.status().triangles != triangles {} };
    let in_time = tokio::time::timeout(DELIVERY_TIMEOUT, delivered)
        .await
        .is_ok();
    match room.status().faults.first() {
        Some(fault) => bail!(
            "a real compositor could not show this world, which is a fault in Planetfall: {fault}"
        ),
        None if !in_time => bail!("the built-in compositor does not hold what was sent to it"),
        None => Ok(()),
    }
}

/// Relative to the way the visitor faced on arrival.
fn head_rotation(arrival: Pose, target: Option<DVec3>) -> DQuat {
    let toward = target.and_then(|target| {
        (arrival.inverse().transform(target) - DVec3::Y * EYE_HEIGHT).try_normalize()
    });
    let toward = toward.unwrap_or(DVec3::NEG_Z);
    let heading = if toward.y.abs() > 1.0 - 1e-12 {
        0.0
    } else {
        f64::atan2(-toward.x, -toward.z)
    };
    DQuat::from_rotation_y(heading) * DQuat::from_rotation_x(toward.y.clamp(-1.0, 1.0).asin())
}
