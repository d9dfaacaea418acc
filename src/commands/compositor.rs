//! The built-in compositor as a process of its own, so that tests can watch a live client.
//!
//! Each line of input is answered with one line of status JSON, after doing what it says:
//! `head X Y Z YAW_DEGREES`, `draw FILE.png`, or nothing.

use anyhow::Result;
use glam::{Affine3A, Quat, Vec3};

use super::print_line;
use crate::local::compositor::{Generation, Lens, LocalCompositor};

const LENS: Lens = Lens {
    size: [320, 180],
    vertical_fov_degrees: 70.0,
};

pub async fn run(generation: Generation) -> Result<()> {
    let instance = std::env::var("STARDUST_INSTANCE").unwrap_or_else(|_| "stardust-0".into());
    let compositor = LocalCompositor::start(generation, &instance).await?;
    let room = &compositor.room;
    // Blocking here is harmless: the compositor runs on the other threads.
    for line in std::io::stdin().lines() {
        match line?.split_once(' ') {
            Some(("draw", file)) => room.draw(LENS).save(file)?,
            Some((what @ ("head" | "floor"), pose)) => {
                if let [x, y, z, yaw] = pose
                    .split(' ')
                    .map(str::parse)
                    .collect::<Result<Vec<f32>, _>>()?[..]
                {
                    room.place(
                        if what == "head" {
                            &room.head
                        } else {
                            &room.floor
                        },
                        Affine3A::from_rotation_translation(
                            Quat::from_rotation_y(yaw.to_radians()),
                            Vec3::new(x, y, z),
                        ),
                    );
                }
            }
            _ => {}
        }
        print_line(serde_json::to_string(&room.status())?)?;
    }
    Ok(())
}
