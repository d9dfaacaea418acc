//! Labels as opaque models, for a compositor that runs out of translucent layers.
//!
//! Its own text is translucent and drawn last, so smoke or panes behind the panel would erase it. That text shows only
//! until a label's model has loaded.

use std::rc::Rc;

use anyhow::Result;
use futures_util::FutureExt;
use glam::Affine3A;
use tokio::task::{JoinHandle, spawn_blocking, spawn_local};

use super::{
    Compositor, HIDDEN, LABEL_CHARACTER_HEIGHT, Label, ModelNode,
    loading::load_overlay_model,
    overlay::{FileStore, plain_glb},
};
use crate::base::file::CachedFile;

pub struct OpaqueLabels {
    compositor: Rc<dyn Compositor>,
    store: FileStore,
    entries: Vec<LabelEntry>,
}

struct LabelEntry {
    label: Label,
    /// While another is loading, this has the text that the label had before.
    model: Option<LabelModel>,
    loading: Option<JoinHandle<Result<LabelModel>>>,
}

struct LabelModel {
    node: Box<dyn ModelNode>,
    placement: Affine3A,
    _file: CachedFile,
}

impl OpaqueLabels {
    pub fn new(compositor: Rc<dyn Compositor>, store: FileStore) -> Self {
        Self {
            compositor,
            store,
            entries: Vec::new(),
        }
    }

    /// Gives the labels for the compositor's own text, in which those that have a model are hidden.
    pub fn show(&mut self, labels: &[Label]) -> Vec<Label> {
        if !self.entries.iter().map(|entry| &entry.label).eq(labels) {
            self.match_entries(labels);
        }
        self.entries.iter_mut().map(LabelEntry::advance).collect()
    }

    fn match_entries(&mut self, labels: &[Label]) {
        let mut old = std::mem::take(&mut self.entries);
        let mut take = |is_wanted: &dyn Fn(&Label) -> bool| {
            let index = old.iter().position(|entry| is_wanted(&entry.label))?;
            Some(old.remove(index))
        };
        let unchanged = Vec::from_iter(
            labels
                .iter()
                .map(|label| take(&|old| old.text == label.text)),
        );
        for (label, unchanged) in labels.iter().zip(unchanged) {
            let mut entry = unchanged.unwrap_or_else(|| LabelEntry {
                label: label.clone(),
                // So that a field does not change its font with each key.
                model: take(&|old| old.placement == label.placement)
                    .and_then(|mut old| old.model.take()),
                loading: Some(spawn_local(load(
                    self.compositor.clone(),
                    self.store.clone(),
                    label.text.clone(),
                ))),
            });
            entry.label.placement = label.placement;
            self.entries.push(entry);
        }
    }
}

async fn load(
    compositor: Rc<dyn Compositor>,
    store: FileStore,
    text: String,
) -> Result<LabelModel> {
    let write = move || store(&plain_glb(Label::glyphs(&text, LABEL_CHARACTER_HEIGHT))?);
    let file = spawn_blocking(write).await??;
    let node = load_overlay_model(compositor, file.clone()).await?.model;
    Ok(LabelModel {
        node,
        placement: HIDDEN,
        _file: file,
    })
}

impl LabelEntry {
    fn advance(&mut self) -> Label {
        if let Some(outcome) = self.loading.as_mut().and_then(FutureExt::now_or_never) {
            self.loading = None;
            self.model = outcome
                .map_err(Into::into)
                .flatten()
                .inspect_err(|error| tracing::debug!("a label stays translucent: {error:#}"))
                .ok();
        }
        let mut label = self.label.clone();
        if let Some(model) = &mut self.model {
            if model.placement != label.placement && model.node.place(label.placement).is_ok() {
                model.placement = label.placement;
            }
            label.placement.matrix3 = HIDDEN.matrix3;
        }
        label
    }
}

impl Drop for LabelEntry {
    fn drop(&mut self) {
        if let Some(task) = &self.loading {
            task.abort();
        }
    }
}
