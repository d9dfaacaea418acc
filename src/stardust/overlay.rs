//! What is drawn besides the world: texts, and a few plain shapes that are loaded once and moved about.

use std::{collections::BTreeMap, rc::Rc, sync::Arc};

use anyhow::{Result, ensure};
use futures_util::FutureExt;
use glam::{Affine3A, DVec3, Vec3, Vec4};
use tokio::task::{JoinHandle, spawn_local};

use super::{
    CallError, Compositor, Label, Loaded, Node, loading::load_overlay_model,
    opaque_labels::OpaqueLabels,
};
use crate::{
    base::file::CachedFile,
    model::{
        Mesh,
        baked::{Baked, Batch},
        geometry::shapes,
        glb::{self, Textures},
        update::{HIDDEN_SCALE, PartLayout},
    },
};

/// Each fills the unit box round the origin.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Shape {
    Backing,
    Button,
    Highlight,
    Field,
    Warning,
    Beam,
    /// Where a teleport would land.
    Marker,
}

pub type ShapeFiles = BTreeMap<Shape, CachedFile>;
/// Makes a short-lived file of a GLB.
pub type FileStore = Arc<dyn Fn(&[u8]) -> Result<CachedFile> + Send + Sync>;

#[derive(Clone, Default, PartialEq)]
pub struct Drawing {
    pub labels: Vec<Label>,
    pub shapes: Vec<(Shape, Affine3A)>,
}

impl Drawing {
    pub fn add(&mut self, other: &Self, placement: Affine3A) {
        self.labels.extend(other.labels.iter().map(|label| Label {
            text: label.text.clone(),
            placement: placement * label.placement,
        }));
        self.shapes.extend(
            other
                .shapes
                .iter()
                .map(|(shape, local)| (*shape, placement * *local)),
        );
    }
}

pub struct Overlay {
    compositor: Rc<dyn Compositor>,
    labels: Vec<Label>,
    opaque_labels: Option<OpaqueLabels>,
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
        Self::Backing,
        Self::Button,
        Self::Highlight,
        Self::Field,
        Self::Warning,
        Self::Beam,
        Self::Marker,
    ];

    fn glb(self) -> Result<Vec<u8>> {
        let (name, color) = match self {
            Self::Backing => ("Cube", [0.008, 0.01, 0.02]),
            Self::Button => ("Cube", [0.03, 0.045, 0.09]),
            Self::Highlight => ("Cube", [0.03, 0.14, 0.4]),
            Self::Field => ("Cube", [0.0, 0.0, 0.0]),
            Self::Warning => ("Cube", [0.4, 0.02, 0.015]),
            Self::Beam => ("Cube", [0.2, 0.6, 1.0]),
            Self::Marker => ("Cylinder", [0.1, 0.9, 0.5]),
        };
        let mut mesh = Mesh::clone(&shapes::named(name, 0.0).unwrap_or_default());
        mesh.colors = vec![Vec4::from((Vec3::from(color), 1.0)); mesh.positions.len()];
        plain_glb(mesh)
    }
}

pub(super) fn plain_glb(mesh: Mesh) -> Result<Vec<u8>> {
    ensure!(!mesh.indices.is_empty(), "it has nothing to draw");
    let baked = Baked {
        batches: vec![Batch {
            mesh,
            ..Batch::default()
        }],
        ..Baked::default()
    };
    glb::write(&baked, PartLayout::Merged, Textures::Beside, DVec3::ZERO)
}

/// `store` keeps a GLB as a file. A shape whose file cannot be made costs a warning, and is not drawn.
pub fn shape_files(store: impl Fn(&[u8]) -> Result<CachedFile>) -> ShapeFiles {
    let mut files = ShapeFiles::new();
    for shape in Shape::ALL {
        match shape.glb().and_then(|bytes| store(&bytes)) {
            Ok(file) => _ = files.insert(shape, file),
            Err(error) => warn_of(&error),
        }
    }
    files
}

impl Overlay {
    pub fn new(compositor: Rc<dyn Compositor>, files: ShapeFiles, store: FileStore) -> Self {
        let pool = |file| Pool {
            file,
            nodes: Vec::new(),
            loading: None,
            has_failed: false,
        };
        Self {
            opaque_labels: compositor
                .translucent_layers()
                .map(|_| OpaqueLabels::new(compositor.clone(), store)),
            compositor,
            labels: Vec::new(),
            pools: files
                .into_iter()
                .map(|(shape, file)| (shape, pool(file)))
                .collect(),
            settled: None,
        }
    }

    /// The drawing is relative to the client's root. Makes only the calls that the change needs.
    pub fn show(&mut self, Drawing { labels, shapes }: &Drawing) {
        let stand_ins = self
            .opaque_labels
            .as_mut()
            .map(|opaque| opaque.show(labels));
        let labels = stand_ins.as_ref().unwrap_or(labels);
        if self.labels != *labels {
            self.labels.clone_from(labels);
            self.compositor.show_labels(labels);
        }
        if self.settled.as_ref() == Some(shapes) {
            return;
        }
        let hidden = Affine3A::from_scale(Vec3::splat(HIDDEN_SCALE));
        let mut is_settled = true;
        for (shape, pool) in &mut self.pools {
            let mut wanted = shapes
                .iter()
                .filter(|(each, _)| each == shape)
                .map(|(_, placement)| *placement);
            for (node, placed) in &mut pool.nodes {
                let placement = wanted.next().unwrap_or(hidden);
                if placement != *placed && node.place(placement).is_ok() {
                    *placed = placement;
                }
                is_settled &= placement == *placed;
            }
            if wanted.next().is_some() && !pool.has_failed {
                is_settled = false;
                if let Err(error) = pool.grow(&self.compositor, hidden) {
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
    fn grow(&mut self, compositor: &Rc<dyn Compositor>, hidden: Affine3A) -> Result<()> {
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
                loaded => self.nodes.push((loaded?.model, hidden)),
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
        self.compositor.show_labels(&[]);
    }
}
