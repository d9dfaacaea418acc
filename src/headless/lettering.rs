//! A client's text: white, wrapped and centred on its origin, as a real compositor has it.

use std::sync::{Arc, Mutex};

use glam::{Vec2, Vec4};

use super::{space::Space, strict::LoadedPrimitive};
use crate::{base::lock, model::geometry::typeset::Paragraph};

const AREA: Vec2 = Vec2::new(1.2, 0.5);
const LINE_HEIGHT_IN_EMS: f32 = 1.17;

pub struct Lettering {
    pub space: Arc<Space>,
    pub text: Mutex<String>,
    pub character_height: f32,
}

impl Lettering {
    pub fn primitive(&self) -> LoadedPrimitive {
        let line_height = self.character_height * LINE_HEIGHT_IN_EMS;
        let mesh = Paragraph {
            text: &lock(&self.text),
            font: "",
            line_height,
            area: AREA,
            alignment: Vec2::splat(0.5),
        }
        .mesh(None);
        let corner = (AREA * Vec2::new(-0.5, 0.5)).extend(0.0);
        LoadedPrimitive::plain(
            mesh.positions
                .iter()
                .map(|position| position + corner)
                .collect(),
            vec![Vec4::ONE; mesh.positions.len()],
            mesh.indices,
        )
    }
}
