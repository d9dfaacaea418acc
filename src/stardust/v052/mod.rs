//! The back end for Stardust 0.52 and later, where every object is a socket of its own.

mod calls;
mod input;
mod labels;
mod locator;
mod model;
mod projector;
mod toolkit;
mod typing;

use std::{path::Path, rc::Rc, sync::Arc};

use anyhow::Result;
use futures_util::future::LocalBoxFuture;
use glam::{Affine3A, Mat4};
use gluon_ipc::Liveness;
use stardust_xr_fusion::{
    Error,
    client::{Client, DefaultHandler, FrameInfo},
    fields::Shape,
    spatial::{Spatial, SpatialExt, SpatialRef, Transform},
    suis::InputMethod,
    tracked::{Tracked, TrackedExt},
    types::Resource,
};
use stardust_xr_protocol::dir::find_ref_file;
use tokio::sync::{
    Mutex, OnceCell,
    broadcast::{Receiver, error::RecvError},
    watch,
};

use self::{
    calls::{call, classify, insist},
    locator::Locator,
    model::Turns,
    toolkit::Toolkit,
};
use super::{
    Bus, CallError, Compositor, Label, Loaded, Node, Parent, SkyLightGuard,
    input::{Inbox, InputSource},
    panel::PanelView,
    path_text,
};

pub const SERVICE: &str = "stardust-server";

type Connection = Arc<Client<DefaultHandler>>;
type SharedInbox = Arc<std::sync::Mutex<Inbox<InputMethod>>>;

pub struct Backend052 {
    client: Connection,
    frames: Mutex<Receiver<FrameInfo>>,
    world: [Object; 2],
    world_ref: SpatialRef,
    head: OnceCell<SpatialRef>,
    floor: OnceCell<SpatialRef>,
    locator: Locator,
    labels: watch::Sender<Vec<Label>>,
    toolkit: Option<Toolkit>,
    turns: Rc<Turns>,
}

struct Object(Spatial);

impl Backend052 {
    pub async fn connect(bus: Bus) -> Result<Self> {
        let started = match bus {
            Bus::IfPresent => Toolkit::start().await,
            Bus::Never => None,
        };
        let (client, toolkit) = match started {
            Some((client, toolkit)) => (client, Some(toolkit)),
            None => (Arc::new(insist(|| Client::connect(&[])).await?.0), None),
        };
        let (labels, shown) = watch::channel(Vec::new());
        tokio::task::spawn_local(labels::show(client.clone(), shown));
        let (outer, outer_ref) =
            insist(|| Spatial::new(&client, client.root(), Transform::IDENTITY)).await?;
        let (inner, world_ref) =
            insist(|| Spatial::new(&client, &outer_ref, Transform::IDENTITY)).await?;
        Ok(Self {
            frames: Mutex::new(client.frame_receiver()),
            client,
            world: [outer, inner].map(Object),
            world_ref,
            head: OnceCell::new(),
            floor: OnceCell::new(),
            locator: Locator::default(),
            labels,
            toolkit,
            turns: Rc::default(),
        })
    }

    async fn locate(
        &self,
        known: &OnceCell<SpatialRef>,
        find: impl Future<Output = Result<SpatialRef, Error>>,
    ) -> Option<Affine3A> {
        let spatial = known.get_or_try_init(|| call(find)).await.ok()?;
        // The full transform, because a launcher may have scaled the root as well as turned it.
        let asked = self.locator.locate(&self.client, spatial);
        Some(affine(call(asked).await.ok()?.ok()?))
    }
}

impl Compositor for Backend052 {
    /// No call gives the version. The two releases differ only in what they name the sockets of the hands.
    fn release(&self) -> &'static str {
        let offers = |service| find_ref_file(service).is_some();
        match ["stardust-hand/palm/left", "stardust-hand/left"].map(offers) {
            [true, _] => "0.53 or later",
            [false, true] => "0.52",
            [false, false] => "0.52 or later",
        }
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
        let parent = match parent {
            Parent::World => &self.world_ref,
            Parent::Root => self.client.root(),
        };
        Box::pin(model::load(&self.client, &self.turns, file, parts, parent))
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

    fn set_sky_light<'a>(
        &'a self,
        file: &'a Path,
    ) -> LocalBoxFuture<'a, Result<Option<SkyLightGuard>, CallError>> {
        Box::pin(async {
            let path = path_text(file)?;
            let set = || {
                self.client
                    .sky_interface()
                    .set_sky_light(Resource::Direct { path: path.into() })
            };
            Ok(insist(set).await?.map(|guard| Box::new(guard) as _))
        })
    }

    fn take_input(&self) -> LocalBoxFuture<'_, Result<Box<dyn InputSource>, CallError>> {
        Box::pin(async move {
            let make = || input::InputHandlers052::new(&self.client, self.toolkit.as_ref());
            Ok(Box::new(insist(make).await?) as _)
        })
    }

    /// Closing the sockets is all that it takes.
    fn leave(&self) -> LocalBoxFuture<'_, ()> {
        Box::pin(async {})
    }
}

impl Node for Object {
    fn place(&self, placement: Affine3A) -> Result<(), CallError> {
        self.0
            .set_local_transform(transform(placement))
            .map_err(|error| classify(error.into()))
    }
}

/// Relative to the panel's placement, and so many metres before it.
fn panel_field(view: &PanelView, lift: f32) -> Shape {
    Shape::Transform {
        shape: Box::new(Shape::Box {
            size: view.size.into(),
        }),
        transform: Mat4::from_translation(view.centre.with_z(lift)).into(),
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
