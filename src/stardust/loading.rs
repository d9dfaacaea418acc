//! Loads a model from files that stay in place until the compositor has had time to read them.

use std::{rc::Rc, time::Duration};

use tokio::{sync::oneshot, task::spawn_local, time::sleep};

use super::{CallError, Compositor, Loaded, Parent};
use crate::{base::file::CachedFile, model::update::Drawable};

/// A load that is given up may still be in the compositor's queue, so its files are kept for this long.
const KEPT_AFTER_CANCELLING: Duration = Duration::from_secs(30);

pub async fn load_world_model(
    compositor: Rc<dyn Compositor>,
    drawable: Drawable,
) -> Result<Loaded, CallError> {
    let textures = drawable
        .textures
        .into_iter()
        .map(|(file, _)| file)
        .collect();
    load(
        compositor,
        drawable.file,
        textures,
        &drawable.parts,
        Parent::World,
    )
    .await
}

pub async fn load_overlay_model(
    compositor: Rc<dyn Compositor>,
    file: CachedFile,
) -> Result<Loaded, CallError> {
    load(compositor, file, Vec::new(), &[], Parent::Root).await
}

async fn load(
    compositor: Rc<dyn Compositor>,
    file: CachedFile,
    textures: Vec<CachedFile>,
    parts: &[String],
    parent: Parent,
) -> Result<Loaded, CallError> {
    let (answered, answer) = oneshot::channel();
    let files = (file.clone(), textures);
    spawn_local(async move {
        if answer.await.is_err() {
            sleep(KEPT_AFTER_CANCELLING).await;
        }
        drop(files);
    });
    let outcome = compositor.load(file.path(), parts, parent).await;
    let _ = answered.send(());
    outcome
}
