//! The back end for Stardust 0.52, where every object is a socket of its own.

mod input;
mod labels;
mod toolkit;
mod typing;

use std::{panic::AssertUnwindSafe, path::Path, sync::Arc};

use anyhow::Result;
use futures_util::{FutureExt, future::LocalBoxFuture};
use glam::{Affine3A, Mat4, Vec3, Vec4};
use gluon_ipc::{Liveness, SendError};
use stardust_xr_fusion::{
    Error,
    client::{Client, DefaultHandler, FrameInfo},
    drawable::{MaterialParameter, Model, ModelExt, ModelPart},
    fields::Shape,
    spatial::{Spatial, SpatialExt, SpatialRef, Transform},
    suis::InputMethod,
    tracked::{Tracked, TrackedExt},
    types::{Resource, rgba_linear},
};
use tokio::sync::{
    Mutex, OnceCell, Semaphore,
    broadcast::{Receiver, error::RecvError},
    watch,
};

use self::toolkit::Toolkit;
use super::{
    Bus, CallError, Compositor, Label, Loaded, Node, Parent, PartNode,
    input::{Inbox, InputSource},
    overlay::ShapeFiles,
    panel::PanelView,
};
use crate::model::update::HIDDEN_SCALE;

pub const SERVICE: &str = "stardust-server";

/// Each tint holds file descriptors until it is answered. An object's outbox takes eight calls.
const TINTS_IN_FLIGHT: usize = 8;

type Connection = Arc<Client<DefaultHandler>>;
type SharedInbox = Arc<std::sync::Mutex<Inbox<InputMethod>>>;

pub struct Backend052 {
    client: Connection,
    frames: Mutex<Receiver<FrameInfo>>,
    world: [Object; 2],
    world_ref: SpatialRef,
    head: OnceCell<SpatialRef>,
    floor: OnceCell<SpatialRef>,
    labels: watch::Sender<Vec<Label>>,
    toolkit: Option<Toolkit>,
    tints: Arc<Semaphore>,
}

struct BoundPart {
    object: Object,
    part: ModelPart,
    tints: Arc<Semaphore>,
}

struct Object {
    spatial: Spatial,
    _model: Option<Model>,
}

impl Backend052 {
    pub async fn connect(bus: Bus) -> Result<Self> {
        let started = match bus {
            Bus::IfPresent => Toolkit::start().await,
            Bus::Never => None,
        };
        let (client, toolkit) = match started {
            Some((client, toolkit)) => (client, Some(toolkit)),
            None => (Arc::new(call(Client::connect(&[])).await?.0), None),
        };
        let (labels, shown) = watch::channel(Vec::new());
        tokio::task::spawn_local(labels::show(client.clone(), shown));
        let (outer, outer_ref) =
            call(Spatial::new(&client, client.root(), Transform::IDENTITY)).await?;
        let (inner, world_ref) =
            call(Spatial::new(&client, &outer_ref, Transform::IDENTITY)).await?;
        Ok(Self {
            frames: Mutex::new(client.frame_receiver()),
            client,
            world: [outer, inner].map(|spatial| Object {
                spatial,
                _model: None,
            }),
            world_ref,
            head: OnceCell::new(),
            floor: OnceCell::new(),
            labels,
            toolkit,
            tints: Arc::new(Semaphore::new(TINTS_IN_FLIGHT)),
        })
    }

    async fn locate(
        &self,
        known: &OnceCell<SpatialRef>,
        find: impl Future<Output = Result<SpatialRef, Error>>,
    ) -> Option<Affine3A> {
        let spatial = known.get_or_try_init(|| call(find)).await.ok()?.clone();
        // The full transform, because a launcher may have scaled the root as well as turned it.
        let asked = self
            .client
            .spatial_interface()
            .get_relative_transform(self.client.root().clone(), spatial);
        Some(affine(call(asked).await.ok()?.ok()?))
    }
}

impl Compositor for Backend052 {
    fn release(&self) -> &'static str {
        "0.52"
    }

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

    fn world(&self) -> [&dyn Node; 2] {
        [&self.world[0], &self.world[1]]
    }

    fn load<'a>(
        &'a self,
        file: &'a Path,
        parts: &'a [String],
        parent: Parent,
    ) -> LocalBoxFuture<'a, Result<Loaded, CallError>> {
        Box::pin(async move {
            let path = file
                .to_str()
                .ok_or_else(|| CallError::Refused("the cache folder's name is not UTF-8".into()))?
                .into();
            let hidden = Transform::from_scale(Vec3::splat(HIDDEN_SCALE));
            let parent = if parent == Parent::World {
                &self.world_ref
            } else {
                self.client.root()
            };
            let (spatial, _) = call(Spatial::new(&self.client, parent, hidden)).await?;
            let model = call(Model::new(
                &self.client,
                &spatial,
                Resource::Direct { path },
            ))
            .await?;
            let mut bound = Vec::new();
            for name in parts {
                let part = call(model.get_part(name.clone()))
                    .await?
                    .ok_or_else(|| CallError::Refused(format!("it has no {name}")))?;
                let object = Object {
                    spatial: call(part.get_spatial()).await?,
                    _model: None,
                };
                bound.push(Box::new(BoundPart {
                    object,
                    part,
                    tints: self.tints.clone(),
                }) as _);
            }
            Ok(Loaded {
                model: Box::new(Object {
                    spatial,
                    _model: Some(model),
                }),
                parts: bound,
            })
        })
    }

    fn head(&self) -> LocalBoxFuture<'_, Option<Affine3A>> {
        Box::pin(self.locate(&self.head, Tracked::hmd_spatial()))
    }

    fn floor(&self) -> LocalBoxFuture<'_, Option<Affine3A>> {
        Box::pin(self.locate(&self.floor, Tracked::stage_spatial()))
    }

    fn show_labels(&self, labels: &[Label]) {
        self.labels.send_replace(labels.into());
    }

    fn take_input(
        &self,
        files: ShapeFiles,
    ) -> LocalBoxFuture<'_, Result<Box<dyn InputSource>, CallError>> {
        Box::pin(async {
            Ok(Box::new(
                call(input::InputHandlers052::new(
                    &self.client,
                    self.toolkit.as_ref(),
                    files,
                ))
                .await?,
            ) as _)
        })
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

impl Node for BoundPart {
    fn place(&self, placement: Affine3A) -> Result<(), CallError> {
        self.object.place(placement)
    }
}

impl PartNode for BoundPart {
    fn tint(&self, color: Vec4) -> Result<(), CallError> {
        let turn = self
            .tints
            .clone()
            .try_acquire_owned()
            .map_err(|_| CallError::Busy)?;
        let part = self.part.clone();
        let value = rgba_linear!(color.x, color.y, color.z, color.w);
        tokio::task::spawn_local(async move {
            // A tint that fails is soon outdated by the next.
            let _ = call(part.set_material_parameter("color", MaterialParameter::Color { value }))
                .await;
            drop(turn);
        });
        Ok(())
    }
}

/// Relative to the panel's placement.
fn panel_field(view: &PanelView) -> Shape {
    Shape::Transform {
        shape: Box::new(Shape::Box {
            size: view.size.into(),
        }),
        transform: Mat4::from_translation(view.centre).into(),
    }
}

fn affine(
    Transform {
        translation,
        rotation,
        scale,
    }: Transform,
) -> Affine3A {
    Affine3A::from_scale_rotation_translation(scale.into(), rotation.into(), translation.into())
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
