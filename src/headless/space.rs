//! Coordinate frames.

use std::sync::{
    Arc, Mutex,
    atomic::{AtomicBool, Ordering},
};

use glam::Affine3A;

use crate::base::lock;

/// A real server hides a node whose three scale factors are all below this.
const SMALLEST_VISIBLE_SCALE: f32 = 0.0032;

/// As in a real server, a space keeps its parent alive.
pub struct Space {
    parent: Mutex<Option<Arc<Space>>>,
    pub(super) transform: Mutex<Affine3A>,
    has_field: AtomicBool,
}

impl Space {
    pub fn new(parent: Option<Arc<Self>>, transform: Affine3A) -> Arc<Self> {
        Arc::new(Self {
            parent: Mutex::new(parent),
            transform: Mutex::new(transform),
            has_field: AtomicBool::new(false),
        })
    }

    pub fn local(&self) -> Affine3A {
        *lock(&self.transform)
    }

    fn ancestors(&self) -> impl Iterator<Item = Arc<Self>> + use<> {
        std::iter::successors(lock(&self.parent).clone(), |space| {
            lock(&space.parent).clone()
        })
    }

    /// False if the space would become its own ancestor.
    pub(super) fn set_parent(self: &Arc<Self>, parent: Arc<Self>) -> bool {
        let is_loop = parent
            .ancestors()
            .chain([parent.clone()])
            .any(|space| Arc::ptr_eq(&space, self));
        if !is_loop {
            *lock(&self.parent) = Some(parent);
        }
        !is_loop
    }

    pub fn global(&self) -> Affine3A {
        self.ancestors()
            .fold(self.local(), |below, space| space.local() * below)
    }

    pub fn relative_to(&self, other: &Self) -> Affine3A {
        other.global().inverse() * self.global()
    }

    pub(super) fn note_field(&self) {
        self.has_field.store(true, Ordering::Relaxed);
    }

    /// A panel's parts hang from the root, or from the panel's field.
    pub(super) fn is_in_a_world(&self) -> bool {
        self.ancestors().count() > 1
            && self
                .ancestors()
                .all(|space| !space.has_field.load(Ordering::Relaxed))
    }

    pub(super) fn is_visible(&self) -> bool {
        let mut transforms = self
            .ancestors()
            .map(|space| space.local())
            .chain([self.local()]);
        transforms.all(|local| {
            (0..3).any(|axis| local.matrix3.col(axis).length() > SMALLEST_VISIBLE_SCALE)
        })
    }
}
