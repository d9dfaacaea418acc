//! What is drawn besides the world: a few plain shapes that are loaded once and moved about.

use std::{collections::BTreeMap, rc::Rc};

use anyhow::Result;
use futures_util::FutureExt;
use glam::{Affine3A, Vec3, Vec4};
use tokio::task::{JoinHandle, spawn_local};

use super::{
    CallError, Compositor, HIDDEN, Loaded, Node, handles::handle_mesh, loading::load_overlay_model,
    panel::Tool,
};
use crate::{
    base::file::CachedFile,
    model::{Mesh, geometry::shapes},
};

/// All but the handles fill the unit box round the origin.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Shape {
    /// How loud the microphone is.
    Meter,
    Beam,
    /// Where a teleport would land.
    Marker,
    /// Of the box round the selected entity.
    Edge,
    Handles(Tool),
}

pub type ShapeFiles = BTreeMap<Shape, CachedFile>;

#[derive(Clone, Default, PartialEq)]
pub struct Drawing {
    pub shapes: Vec<(Shape, Affine3A)>,
}

pub struct Overlay {
    compositor: Rc<dyn Compositor>,

    pools: BTreeMap<Shape, Pool>,
    /// Every shape is where it should be.
    settled: Option<Vec<(Shape, Affine3A)>>,
}

struct Pool {
    file: CachedFile,
    /// Each with what it was last told.
    nodes: Vec<(Box<dyn Node>, Affine3A)>,
    loading: Option<JoinHandle<Result<Loaded, CallError>>>,
    has_failed: bool,
}

impl Shape {
    const ALL: [Self; 7] = [
        Self::Meter,
        Self::Beam,
        Self::Marker,
        Self::Edge,
        Self::Handles(Tool::Move),
        Self::Handles(Tool::Turn),
        Self::Handles(Tool::Scale),
    ];

    fn mesh(self) -> Mesh {
        let (name, color) = match self {
            Self::Meter => ("Cube", [0.0, 0.76, 0.51]),
            Self::Beam => ("Cube", [0.2, 0.6, 1.0]),
            Self::Marker => ("Cylinder", [0.1, 0.9, 0.5]),
            Self::Edge => ("Cube", [1.0, 0.45, 0.0]),
            Self::Handles(tool) => return handle_mesh(tool),
        };
        let mut mesh = Mesh::clone(&shapes::named(name, 0.0).unwrap_or_default());
        mesh.colors = vec![Vec4::from((Vec3::from(color), 1.0)); mesh.positions.len()];
        mesh
    }
}

/// `store` keeps a mesh as a GLB file. A shape whose file cannot be made costs a warning, and is not drawn.
pub fn shape_files(store: impl Fn(Mesh) -> Result<CachedFile>) -> ShapeFiles {
    let mut files = ShapeFiles::new();
    for shape in Shape::ALL {
        match store(shape.mesh()) {
            Ok(file) => _ = files.insert(shape, file),
            Err(error) => warn_of(&error),
        }
    }
    files
}

impl Overlay {
    pub fn new(compositor: Rc<dyn Compositor>, files: ShapeFiles) -> Self {
        let pool = |file| Pool {
            file,
            nodes: Vec::new(),
            loading: None,
            has_failed: false,
        };
        Self {
            compositor,
            pools: files
                .into_iter()
                .map(|(shape, file)| (shape, pool(file)))
                .collect(),
            settled: None,
        }
    }

    /// The drawing is relative to the client's root. Makes only the calls that the change needs.
    pub fn show(&mut self, Drawing { shapes }: &Drawing) {
        if self.settled.as_ref() == Some(shapes) {
            return;
        }

        let mut is_settled = true;
        for (shape, pool) in &mut self.pools {
            let mut wanted = shapes
                .iter()
                .filter(|(each, _)| each == shape)
                .map(|(_, placement)| *placement);
            for (node, placed) in &mut pool.nodes {
                let placement = wanted.next().unwrap_or(HIDDEN);
                if placement != *placed && node.place(placement).is_ok() {
                    *placed = placement;
                }
                is_settled &= placement == *placed;
            }
            if wanted.next().is_some() && !pool.has_failed {
                is_settled = false;
                if let Err(error) = pool.grow(&self.compositor) {
                    warn_of(&error);
                    pool.has_failed = true;
                }
            }
        }
        self.settled = is_settled.then(|| shapes.clone());
    }
}

fn warn_of(error: &anyhow::Error) {
    tracing::warn!("a part of the panel cannot be drawn: {error:#}");
}

impl Pool {
    fn grow(&mut self, compositor: &Rc<dyn Compositor>) -> Result<()> {
        let Some(task) = &mut self.loading else {
            self.loading = Some(spawn_local(load_overlay_model(
                compositor.clone(),
                self.file.clone(),
            )));
            return Ok(());
        };
        if let Some(outcome) = task.now_or_never() {
            self.loading = None;
            match outcome? {
                Err(CallError::Busy | CallError::Gone) => {}
                loaded => self.nodes.push((loaded?.model, HIDDEN)),
            }
        }
        Ok(())
    }
}

impl Drop for Overlay {
    fn drop(&mut self) {
        for task in self.pools.values().flat_map(|pool| &pool.loading) {
            task.abort();
        }
    }
}
