//! One model of the interface that is made again, off the frame, whenever what it shows changes.

use std::{rc::Rc, sync::Arc};

use anyhow::Result;
use futures_util::FutureExt;
use glam::Affine3A;
use image::RgbaImage;
use tokio::task::{JoinHandle, spawn_blocking, spawn_local};

use super::{CallError, Compositor, HIDDEN, ModelNode, loading::load_overlay_model};
use crate::{base::file::CachedFile, model::Mesh};

/// A replaced model stays for this many frames after the compositor has placed the new one, so that there is no gap.
const OVERLAP_FRAMES: u8 = 3;
/// Meanwhile it lies this many metres behind.
const SETBACK: f32 = 0.0005;

/// Makes a short-lived GLB file of an unlit mesh, with its picture if it has one.
pub type ModelStore = Arc<dyn Fn(Mesh, Option<RgbaImage>) -> Result<CachedFile> + Send + Sync>;

pub trait SlotContent: Clone + PartialEq + Send + 'static {
    /// Whether the last model is better than none while the next one loads.
    const SHOWS_OUTDATED: bool;

    fn build(&self) -> (Mesh, Option<RgbaImage>);
}

pub struct ModelSlot<C> {
    compositor: Rc<dyn Compositor>,
    store: ModelStore,
    shown: Option<(C, PlacedNode)>,
    loading: Option<(C, JoinHandle<Result<PlacedNode>>)>,
    /// With the wait for its successor, and the frames that are left after that.
    replaced: Option<(PlacedNode, JoinHandle<()>, u8)>,
    failed: Option<C>,
}

struct PlacedNode {
    node: Box<dyn ModelNode>,
    placement: Affine3A,
    _file: CachedFile,
}

impl PlacedNode {
    fn place(&mut self, placement: Affine3A) {
        if self.placement != placement && self.node.place(placement).is_ok() {
            self.placement = placement;
        }
    }
}

impl<C: SlotContent> ModelSlot<C> {
    pub fn new(compositor: Rc<dyn Compositor>, store: ModelStore) -> Self {
        Self {
            compositor,
            store,
            shown: None,
            loading: None,
            replaced: None,
            failed: None,
        }
    }

    pub fn has_failed(&self) -> bool {
        self.failed.is_some()
    }

    /// One frame. The placement is relative to the client's root.
    pub fn show(&mut self, wanted: Option<(&C, Affine3A)>) {
        let Some((content, placement)) = wanted else {
            return self.clear();
        };
        let outgoing = self.take_loaded();
        let is_current = self
            .shown
            .as_ref()
            .is_some_and(|(shown, _)| shown == content);
        // A load is left to end, or a text that keeps changing would never be seen.
        if !is_current && self.loading.is_none() && self.failed.as_ref() != Some(content) {
            let load = load(self.compositor.clone(), self.store.clone(), content.clone());
            self.loading = Some((content.clone(), spawn_local(load)));
        }
        if let Some((_, model)) = &mut self.shown {
            model.place(if is_current || C::SHOWS_OUTDATED {
                placement
            } else {
                HIDDEN
            });
            if let Some(outgoing) = outgoing.filter(|_| C::SHOWS_OUTDATED) {
                let delivery = model.node.delivery().unwrap_or_else(|| Box::pin(async {}));
                self.replaced = Some((outgoing, spawn_local(delivery), OVERLAP_FRAMES));
            }
        }
        self.replaced.take_if(|(model, delivery, frames)| {
            model.place(placement * Affine3A::from_translation(glam::Vec3::NEG_Z * SETBACK));
            *frames -= u8::from(delivery.is_finished());
            *frames == 0
        });
    }

    /// Gives the model that a new one takes the place of.
    fn take_loaded(&mut self) -> Option<PlacedNode> {
        let outcome = (&mut self.loading.as_mut()?.1).now_or_never()?;
        let (content, _) = self.loading.take()?;
        match outcome.map_err(anyhow::Error::from).flatten() {
            Ok(model) => {
                self.failed = None;
                self.shown.replace((content, model)).map(|(_, model)| model)
            }
            Err(error)
                if matches!(
                    error.downcast_ref(),
                    Some(CallError::Busy | CallError::Gone)
                ) =>
            {
                None
            }
            Err(error) => {
                if self.failed.replace(content).is_none() {
                    tracing::warn!("a part of the panel cannot be drawn: {error:#}");
                }
                self.shown = None;
                None
            }
        }
    }
}

impl<C> ModelSlot<C> {
    fn clear(&mut self) {
        self.loading.take().inspect(|(_, task)| task.abort());
        (self.shown, self.replaced) = (None, None);
    }
}

impl<C> Drop for ModelSlot<C> {
    fn drop(&mut self) {
        self.clear();
    }
}

async fn load<C: SlotContent>(
    compositor: Rc<dyn Compositor>,
    store: ModelStore,
    content: C,
) -> Result<PlacedNode> {
    let write = move || {
        let (mesh, picture) = content.build();
        store(mesh, picture)
    };
    let file = spawn_blocking(write).await??;
    let node = load_overlay_model(compositor, file.clone()).await?.model;
    Ok(PlacedNode {
        node,
        placement: HIDDEN,
        _file: file,
    })
}
