//! The built-in compositor as a process of its own, so that tests can watch and steer a live client.
//!
//! Each line of input is answered with one line of status JSON, after doing what it says:
//!
//! - `head X Y Z YAW [PITCH]` and `floor X Y Z YAW`, in degrees
//! - `draw FILE.png`, `picture FILE.png` for a large one, and `square FILE.png` for a right angle of view
//! - `window FILE.png`, as Stardust 0.51's flat window
//! - `wait FRAMES`
//! - `DEVICE aim X Y Z X Y Z`, from one point at another; `DEVICE find WORDS`, at the text that starts so
//! - `DEVICE select LEVEL`, `DEVICE grab LEVEL`, `DEVICE stick X Y`, and `DEVICE taken 1` for another client's capture
//! - `DEVICE middle LEVEL` for a mouse's middle button or a click of the stick, and `DEVICE context LEVEL` for a face button
//! - `DEVICE slow 1`, to report in only every other frame
//! - only in 0.52: `type TEXT`, which ends with Enter; `key CODE LEVEL`, by Linux's code;
//!   `put X Y Z`, for what is poseable; and `derez`

use std::time::Duration;

use anyhow::{Context, Result, bail};
use glam::{Affine3A, EulerRot, Quat, Vec3};

use super::print_line;
use crate::{
    base::{lock, text},
    headless::{
        Lens, LocalCompositor, Room, StardustVersion,
        input::{DEVICES, Recipient},
    },
    stardust::keys::{ENTER, SHIFTS, US_LAYOUT},
};

const KEY_RETRIES: usize = 1000;

pub async fn run(release: StardustVersion) -> Result<()> {
    let instance = std::env::var("STARDUST_INSTANCE").unwrap_or_else(|_| "stardust-0".into());
    let compositor = LocalCompositor::start(release, &instance).await?;
    let room = &compositor.room;
    // Blocking here is harmless: the compositor runs on the other threads.
    for line in text::lines(std::io::stdin().lock()) {
        let (verb, rest) = line.split_once(' ').unwrap_or((&line, ""));
        let draw = |size, vertical_fov_degrees| {
            room.draw(
                Lens {
                    size,
                    vertical_fov_degrees,
                },
                release.blending(),
            )
            .save(rest)
        };
        match (verb, &numbers(rest)[..]) {
            ("", _) => {}
            ("draw", _) => draw([320, 180], 70.0)?,
            ("picture", _) => draw([1600, 900], 70.0)?,
            ("window", _) => draw([1280, 720], 45.0)?,
            ("square", _) => draw([200, 200], 90.0)?,
            ("wait", [count]) => wait_frames(room, *count as u32).await?,
            ("head" | "floor", [x, y, z, yaw, pitch @ ..]) => {
                let rotation = Quat::from_euler(
                    EulerRot::YXZ,
                    yaw.to_radians(),
                    pitch.first().unwrap_or(&0.0).to_radians(),
                    0.0,
                );
                let space = if verb == "head" {
                    &room.head
                } else {
                    &room.floor
                };
                room.place(
                    space,
                    Affine3A::from_rotation_translation(rotation, Vec3::new(*x, *y, *z)),
                );
            }
            ("type" | "key" | "put" | "derez", place) => {
                let handlers = lock(&room.inputs).handlers();
                for handler in handlers.iter() {
                    match (&handler.recipient, verb, place) {
                        (Recipient::Keys(send), "type", _) => type_line(rest, send),
                        (Recipient::Keys(send), "key", [code, level]) => {
                            send_key(send, *code as u32, *level > 0.0)
                        }
                        (Recipient::Pose(put), "put", [x, y, z]) => {
                            put(Affine3A::from_translation(Vec3::new(*x, *y, *z)))
                        }
                        (Recipient::Derez(derez), "derez", _) => derez(),
                        _ => {}
                    }
                }
            }
            _ => steer(room, verb, rest).await?,
        }
        print_line(serde_json::to_string(&room.status())?)?;
    }
    Ok(())
}

fn numbers(text: &str) -> Vec<f32> {
    text.split(' ')
        .map_while(|word| word.parse().ok())
        .collect()
}

async fn steer(room: &Room, device: &str, line: &str) -> Result<()> {
    let id = DEVICES
        .iter()
        .position(|(name, _)| *name == device)
        .with_context(|| format!("\"{device}\" is no command or device"))?;
    let (verb, rest) = line.split_once(' ').unwrap_or_default();
    let label = if verb == "find" {
        room.find_label(rest)
    } else {
        None
    };
    let aim = |from: Vec3, to: Vec3| {
        glam::camera::rh::view::look_at_affine3a(
            from,
            to,
            if (to - from).with_y(0.0) == Vec3::ZERO {
                Vec3::Z
            } else {
                Vec3::Y
            },
        )
        .inverse()
    };
    {
        let mut inputs = lock(&room.inputs);
        let method = inputs.methods.entry(id).or_default();
        match (verb, &numbers(rest)[..]) {
            ("aim", ends @ [_, _, _, _, _, _]) => {
                method.pose = aim(Vec3::from_slice(ends), Vec3::from_slice(&ends[3..]))
            }
            ("find", _) => {
                method.pose = label.map_or(method.pose, |label| {
                    aim(
                        room.head.global().translation.into(),
                        label.translation.into(),
                    )
                })
            }
            ("select", [level]) => method.select = *level,
            ("grab", [level]) => method.grab = *level,
            ("middle", [level]) => method.middle = *level,
            ("context", [level]) => method.context = *level,
            ("stick", [x, y]) => method.stick = [*x, *y].into(),
            ("slow", [level]) => method.is_slow = *level > 0.0,
            ("taken", [level]) => method.is_taken = *level > 0.0,
            _ => bail!("\"{line}\" is not understood"),
        }
    }
    // So that each state is delivered before the next replaces it.
    wait_frames(room, 3).await
}

async fn wait_frames(room: &Room, count: u32) -> Result<()> {
    let mut frames = room.frames.subscribe();
    for _ in 0..count {
        frames.changed().await?;
    }
    Ok(())
}

fn type_line(text: &str, send: &dyn Fn(u32, bool) -> bool) {
    let keys_for = |character: char| {
        let in_row = |(first, rows): &(u32, [&str; 2])| {
            let place =
                |shifted: usize| Some((shifted, first + rows[shifted].find(character)? as u32));
            place(0).or(place(1))
        };
        US_LAYOUT.iter().find_map(in_row)
    };
    for (shifted, code) in text.chars().filter_map(keys_for).chain([(0, ENTER)]) {
        for (code, is_down) in [(SHIFTS[0], shifted == 1), (code, true), (code, false)] {
            send_key(send, code, is_down);
        }
    }
}

fn send_key(send: &dyn Fn(u32, bool) -> bool, code: u32, is_down: bool) {
    for _ in (0..KEY_RETRIES).take_while(|_| !send(code, is_down)) {
        std::thread::sleep(Duration::from_millis(5));
    }
}
