//! A wall 3 m ahead of the visitor, and the light that is seen on it.

use glam::{Vec2, Vec3};
use image::{Rgba, RgbaImage};
use serde_json::{Value as Json, json};

use crate::support::*;

/// The pixels that are checked, two on each half of the wall, and all above the panel.
const COLUMNS: [u32; 4] = [30, 80, 120, 170];
const ROW: u32 = 90;
const GREY: u8 = 137;

#[derive(Clone, Copy, PartialEq)]
pub enum Wall {
    Plain,
    /// White on the left and grey on the right.
    Textured,
    BlackTextured,
    /// White on the left and clear on the right.
    CutOut,
}

/// A checked point of the wall.
pub struct Spot {
    /// From the eye, if that is one metre from the wall.
    pub distance: f32,
    pub albedo: f32,
}

impl Wall {
    /// Writes the files that it needs in the folder that `Served` serves.
    pub fn entity(self, home: &Home) -> Json {
        if self == Self::Plain {
            return plain_wall();
        }
        let texture = RgbaImage::from_fn(64, 64, |x, _| Rgba(self.color(x >= 32)));
        let alpha_mode = if self == Self::CutOut {
            "MASK"
        } else {
            "OPAQUE"
        };
        let model = home.write("assets/wall.glb", sheet("wall.png", alpha_mode));
        texture.save(home.path("assets/wall.png")).unwrap();
        json!({"id": id(1), "type": "Model", "modelURL": format!("file://{model}"), "position": [0, 1.6, -3], "dimensions": [30, 30, 0]})
    }

    fn color(self, is_right: bool) -> [u8; 4] {
        match (self, is_right) {
            (Self::BlackTextured, _) => [0, 0, 0, 255],
            (Self::Textured, true) => [GREY, GREY, GREY, 255],
            (Self::CutOut, true) => [255, 255, 255, 0],
            _ => [255; 4],
        }
    }

    /// Waits until every spot shows this linear light, within a twentieth of it and `margin`.
    #[track_caller]
    pub fn wait_within(self, session: &mut Session, margin: f32, light: impl Fn(Spot) -> Vec3) {
        let expected = COLUMNS.map(|column| {
            let [level, .., alpha] = self.color(column >= 100);
            let offset = (Vec2::new(column as f32, ROW as f32) - 99.5) / 100.0;
            let spot = Spot {
                distance: offset.extend(1.0).length(),
                albedo: linear([level; 3])[0],
            };
            if alpha == 0 { Vec3::ZERO } else { light(spot) }
        });
        let mut last = None;
        eventually(&format!("the wall shows {expected:.3?}"), || {
            let view = session.view();
            let seen = COLUMNS.map(|column| Vec3::from(linear(view[(column, ROW)].0)));
            if last.replace(seen) != Some(seen) {
                // The test runner shows this only after a failure.
                println!("the wall shows {seen:.3?}");
            }
            let is_close = |(seen, expected): (&Vec3, Vec3)| {
                (seen - expected)
                    .abs()
                    .cmple(expected * 0.05 + margin)
                    .all()
            };
            seen.iter().zip(expected).all(is_close).then_some(())
        });
    }

    #[track_caller]
    pub fn wait_for(self, session: &mut Session, light: impl Fn(Spot) -> Vec3) {
        self.wait_within(session, 0.01, light);
    }
}

impl Spot {
    /// Under `sunlight`, for each unit of its intensity.
    pub fn in_sun(&self) -> f32 {
        self.albedo * DIFFUSE + SHEEN
    }

    /// Under `lamplight`, for each unit of its intensity.
    pub fn in_lamplight(&self) -> f32 {
        self.albedo * DIFFUSE / (1.0 + 3.0 * self.distance).powi(2) / self.distance
    }
}

/// A visit to a domain, whose world is edited by writing the session's world file again.
pub struct Served {
    pub client: Client,
    _domain: Running,
}

impl Served {
    pub fn visit(session: &Session, entities: Json) -> Self {
        let assets = session.home.path("assets");
        std::fs::create_dir_all(&assets).unwrap();
        let world = session.home.world(entities);
        let (domain, address) = session
            .home
            .serve(&world, &["--assets", assets.to_str().unwrap()]);
        Self {
            client: session.visit(&[&address]),
            _domain: domain,
        }
    }
}
