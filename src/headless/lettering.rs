//! A client's text: white, wrapped and centred on its origin, as a real compositor has it.

use std::sync::{Arc, Mutex};

use super::{space::Space, strict::LoadedPrimitive};
use crate::{base::lock, stardust::Label};

pub struct Lettering {
    pub space: Arc<Space>,
    pub text: Mutex<String>,
    pub character_height: f32,
}

impl Lettering {
    pub fn primitive(&self) -> LoadedPrimitive {
        let mesh = Label::glyphs(&lock(&self.text), self.character_height);
        LoadedPrimitive::plain(mesh.positions, mesh.colors, mesh.indices)
    }
}
