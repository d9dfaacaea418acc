//! What one entity looks like, in its own frame and before any light.

mod image;
mod materials;
mod model;
mod paint;
mod shape;
mod text;

use std::{
    any::Any,
    panic::{AssertUnwindSafe, catch_unwind},
    sync::Arc,
};

use glam::{Affine3A, Vec3};
use uuid::Uuid;

pub use self::paint::{Alpha, Paint};
use super::item::Item;
use crate::{
    assets::{Assets, Lookup, Ticket, model::Mesh},
    entity::{Entity, Kind},
};

#[derive(Default)]
pub struct Look {
    pub pieces: Vec<Piece>,
    /// The assets that it still lacks.
    pub tickets: Vec<Ticket>,
    /// The entities that its materials name.
    pub borrowed: Vec<Uuid>,
    /// Why it is not drawn as its author meant.
    pub problem: Option<String>,
    /// Its pieces are a finished look, though perhaps the entity's previous one.
    finished: bool,
    /// Keeps the assets that it uses in memory, so that an edit never has to wait for them.
    assets: Vec<Arc<dyn Any + Send + Sync>>,
}

#[derive(Clone)]
pub struct Piece {
    pub mesh: Arc<Mesh>,
    /// From the mesh to the entity's registration point, in metres.
    pub transform: Affine3A,
    pub paint: Paint,
}

/// A look in the making.
struct Draft<'a> {
    item: &'a Item,
    entity: &'a Entity,
    assets: &'a Arc<Assets>,
    priority: f32,
    look: Look,
}

/// Why an asset is not to be had.
enum Absent {
    Pending,
    Failed(Arc<str>),
}

impl Look {
    /// Until everything that a change needs has loaded, the `last` finished look stays on show.
    pub fn of(item: &Item, last: Option<&Self>, assets: &Arc<Assets>, priority: f32) -> Self {
        let mut draft = Draft {
            item,
            entity: &item.entity,
            assets,
            priority,
            look: Self::default(),
        };
        if catch_unwind(AssertUnwindSafe(|| draft.draw())).is_err() {
            return Self {
                problem: Some("Planetfall failed on it; please report this entity".into()),
                ..Self::default()
            };
        }
        let mut look = draft.look;
        look.finished = look.tickets.is_empty() && item.has_all(&look.borrowed);
        if let Some(last) = last.filter(|last| last.finished && !look.finished) {
            (look.pieces, look.finished) = (last.pieces.clone(), true);
        }
        look.pieces.shrink_to_fit();
        look
    }

    pub fn triangles(&self) -> usize {
        self.pieces
            .iter()
            .map(|piece| piece.mesh.indices.len() / 3)
            .sum()
    }
}

impl Draft<'_> {
    fn draw(&mut self) {
        match self.entity.kind {
            Kind::Box | Kind::Sphere | Kind::Shape => self.shape(),
            Kind::Material => self.material_sample(),
            Kind::Model => self.model(),
            Kind::Text => self.text(),
            Kind::Image => self.image(),
            kind => self.look.problem = Some(format!("Planetfall does not draw {kind:?} entities")),
        }
    }

    fn take<T: Any + Send + Sync>(&mut self, lookup: Lookup<T>) -> Result<Arc<T>, Absent> {
        match lookup {
            Lookup::Ready(asset) => {
                self.look.assets.push(asset.clone());
                Ok(asset)
            }
            Lookup::Pending(ticket) => {
                self.look.tickets.push(ticket);
                Err(Absent::Pending)
            }
            Lookup::Failed(reason) => Err(Absent::Failed(reason)),
        }
    }

    /// From a unit box round the origin to a box of `size`, placed by the registration point.
    fn unit_box(&self, size: Vec3) -> Affine3A {
        Affine3A::from_scale(size) * Affine3A::from_translation(self.entity.centre_offset())
    }
}
