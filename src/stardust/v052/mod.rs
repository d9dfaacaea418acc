//! The back end for Stardust 0.52, where every object is a socket of its own.

mod label;

use std::{panic::AssertUnwindSafe, path::Path, sync::Arc};

use anyhow::Result;
use futures_util::{FutureExt, future::LocalBoxFuture};
use glam::{Affine3A, Vec3};
use gluon_ipc::{Liveness, SendError};
use stardust_xr_fusion::{
    Error,
    client::{Client, DefaultHandler, FrameInfo},
    drawable::{Model, ModelExt},
    spatial::{Spatial, SpatialExt, SpatialRef, Transform},
    tracked::{Tracked, TrackedExt},
    types::Resource,
};
use tokio::sync::{
    Mutex, OnceCell,
    broadcast::{Receiver, error::RecvError},
    watch,
};

use super::{Bus, CallError, Compositor, HIDDEN_SCALE, Label, Node};

pub const SERVICE: &str = "stardust-server";

type Connection = Arc<Client<DefaultHandler>>;

pub struct Backend {
    client: Connection,
    frames: Mutex<Receiver<FrameInfo>>,
    world: Object,
    world_ref: SpatialRef,
    head: OnceCell<SpatialRef>,
    floor: OnceCell<SpatialRef>,
    label: watch::Sender<Option<Label>>,
}

struct Object {
    spatial: Spatial,
    _model: Option<Model>,
}

impl Backend {
    pub async fn connect(bus: Bus) -> Result<Self> {
        let (label, labels) = watch::channel(None);
        let client = label::connect_and_show(labels, bus).await?;
        let (spatial, world_ref) =
            call(Spatial::new(&client, client.root(), Transform::IDENTITY)).await?;
        Ok(Self {
            frames: Mutex::new(client.frame_receiver()),
            client,
            world: Object {
                spatial,
                _model: None,
            },
            world_ref,
            head: OnceCell::new(),
            floor: OnceCell::new(),
            label,
        })
    }

    /// The full transform, because a launcher may have scaled the root as well as turned it.
    async fn locate(
        &self,
        known: &OnceCell<SpatialRef>,
        find: impl Future<Output = Result<SpatialRef, Error>>,
    ) -> Option<Affine3A> {
        let spatial = known.get_or_try_init(|| call(find)).await.ok()?.clone();
        let asked = self
            .client
            .spatial_interface()
            .get_relative_transform(self.client.root().clone(), spatial);
        let Transform {
            translation,
            rotation,
            scale,
        } = call(asked).await.ok()?.ok()?;
        Some(Affine3A::from_scale_rotation_translation(
            scale.into(),
            rotation.into(),
            translation.into(),
        ))
    }
}

impl Compositor for Backend {
    fn frame(&self) -> LocalBoxFuture<'_, Result<(), CallError>> {
        Box::pin(async {
            let mut frames = self.frames.lock().await;
            tokio::select! {
                () = self.client.server().death_notification() => Err(CallError::Gone),
                frame = frames.recv() => {
                    *frames = frames.resubscribe();
                    if matches!(frame, Err(RecvError::Closed)) { Err(CallError::Gone) } else { Ok(()) }
                }
            }
        })
    }

    fn world(&self) -> &dyn Node {
        &self.world
    }

    fn load<'a>(&'a self, file: &'a Path) -> LocalBoxFuture<'a, Result<Box<dyn Node>, CallError>> {
        Box::pin(async {
            let path = file
                .to_str()
                .ok_or_else(|| CallError::Refused("the cache folder's name is not UTF-8".into()))?
                .into();
            let hidden = Transform::from_scale(Vec3::splat(HIDDEN_SCALE));
            let (spatial, _) = call(Spatial::new(&self.client, &self.world_ref, hidden)).await?;
            let model = call(Model::new(
                &self.client,
                &spatial,
                Resource::Direct { path },
            ))
            .await?;
            Ok(Box::new(Object {
                spatial,
                _model: Some(model),
            }) as _)
        })
    }

    fn head(&self) -> LocalBoxFuture<'_, Option<Affine3A>> {
        Box::pin(self.locate(&self.head, Tracked::hmd_spatial()))
    }

    fn floor(&self) -> LocalBoxFuture<'_, Option<Affine3A>> {
        Box::pin(self.locate(&self.floor, Tracked::stage_spatial()))
    }

    fn show_label(&self, label: Option<Label>) {
        self.label.send_replace(label);
    }

    /// Closing the sockets is all that it takes.
    fn leave(&self) -> LocalBoxFuture<'_, ()> {
        Box::pin(async {})
    }
}

impl Node for Object {
    fn place(&self, placement: Affine3A) -> Result<(), CallError> {
        self.spatial
            .set_local_transform(transform(placement))
            .map_err(|error| classify(error.into()))
    }
}

fn transform(placement: Affine3A) -> Transform {
    let (scale, rotation, translation) = placement.to_scale_rotation_translation();
    Transform::from_translation_rotation_scale(translation, rotation, scale)
}

/// The library panics when a reply can no longer come.
async fn call<T>(call: impl Future<Output = Result<T, impl Into<Error>>>) -> Result<T, CallError> {
    let outcome = AssertUnwindSafe(call)
        .catch_unwind()
        .await
        .map_err(|_| CallError::Gone)?;
    outcome.map_err(|error| classify(error.into()))
}

fn classify(error: Error) -> CallError {
    match error {
        Error::GluonSend(SendError::Full) => CallError::Busy,
        Error::GluonSend(SendError::Closed) => CallError::Gone,
        other => CallError::Refused(other.to_string()),
    }
}
