//! The back end for Stardust 0.51, where everything goes through one socket.

mod input;

use std::{cell::RefCell, mem::ManuallyDrop, path::Path, sync::Arc, time::Duration};

use anyhow::Result;
use futures_util::future::LocalBoxFuture;
use glam::{Affine3A, Vec4};
use stardust_xr_fusion_051::{
    Client, ClientHandle,
    drawable::{
        MaterialParameter, Model, ModelPart, ModelPartAspect, Text, TextBounds, TextFit, TextStyle,
        XAlign, YAlign, set_sky_light,
    },
    node::{NodeError, NodeType},
    objects,
    root::{RootAspect, RootEvent},
    spatial::{Spatial, SpatialAspect, SpatialRef, SpatialRefAspect, Transform},
    values::{ResourceID, color::rgba_linear},
};
use tokio::{
    sync::{Mutex, OnceCell, watch},
    time::timeout,
};

use super::{
    CallError, Compositor, HIDDEN, LABEL_BOUNDS, LABEL_CHARACTER_HEIGHT, Label, Loaded,
    MaterialPart, ModelNode, Node, Parameter, Parent, PartNode, SkyLightGuard, input::InputSource,
    path_text,
};

/// The server can miss the end of a load that coincides with the question, so it is asked again.
const ASK_AGAIN_AFTER: Duration = Duration::from_secs(1);
/// Disconnecting while the server still has work queued for us can abort it.
const FRAMES_BEFORE_LEAVING: usize = 4;
const LEAVING_TIMEOUT: Duration = Duration::from_secs(3);

pub struct Backend051 {
    client: Arc<ClientHandle>,
    frames: Mutex<watch::Receiver<()>>,
    /// The world's nodes go with the connection. To destroy them would be one more change just before leaving.
    world: ManuallyDrop<[Object<Spatial>; 2]>,
    head: OnceCell<Option<SpatialRef>>,
    floor: OnceCell<Option<SpatialRef>>,
    labels: RefCell<Vec<(Label, Object<Text>)>>,
}

struct Object<T>(T);

/// The server would keep our sky light after we have left.
struct OwnSkyLight(Arc<ClientHandle>);

impl Drop for OwnSkyLight {
    fn drop(&mut self) {
        // The only error is that the server has gone.
        let _ = set_sky_light(&self.0, None);
    }
}

impl Backend051 {
    /// Nothing if no server is listening.
    pub async fn connect() -> Result<Option<Self>> {
        let Ok(mut connection) = Client::connect().await else {
            return Ok(None);
        };
        let client = connection.handle();
        let (frame, frames) = watch::channel(());
        // The library's other loop, the asynchronous one, loses the connection under bursts.
        tokio::spawn(async move {
            let answer_events = |client: &Arc<ClientHandle>, _: &mut _| {
                while let Some(event) = client.get_root().recv_root_event() {
                    match event {
                        RootEvent::Frame { .. } => frame.send_replace(()),
                        RootEvent::Ping { response } => response.send_ok(()),
                        // To answer would have the server store our command line and environment.
                        RootEvent::SaveState { .. } => {}
                    }
                }
            };
            connection.sync_event_loop(answer_events).await
        });
        let outer = Spatial::create(client.get_root(), Transform::identity())?;
        let inner = Spatial::create(&outer, Transform::identity())?;
        let world = [outer, inner].map(Object);
        Ok(Some(Self {
            client,
            frames: Mutex::new(frames),
            world: ManuallyDrop::new(world),
            head: OnceCell::new(),
            floor: OnceCell::new(),
            labels: RefCell::default(),
        }))
    }

    async fn locate(&self, spatial: &SpatialRef) -> Option<Affine3A> {
        let Transform {
            translation,
            rotation,
            scale,
        } = spatial.get_transform(self.client.get_root()).await.ok()?;
        Some(Affine3A::from_scale_rotation_translation(
            scale?.into(),
            rotation?.into(),
            translation?.into(),
        ))
    }

    fn update_label(
        &self,
        label: &Label,
        shown: Option<(Label, Object<Text>)>,
    ) -> Result<Object<Text>, NodeError> {
        if let Some((before, shown)) = shown {
            if before.placement != label.placement {
                shown.0.set_local_transform(transform(label.placement))?;
            }
            return Ok(shown);
        }
        let style = TextStyle {
            character_height: LABEL_CHARACTER_HEIGHT,
            text_align_x: XAlign::Center,
            text_align_y: YAlign::Center,
            bounds: Some(TextBounds {
                bounds: LABEL_BOUNDS.into(),
                fit: TextFit::Wrap,
                anchor_align_x: XAlign::Center,
                anchor_align_y: YAlign::Center,
            }),
            ..TextStyle::default()
        };
        Text::create(
            self.client.get_root(),
            transform(label.placement),
            &label.text,
            style,
        )
        .map(Object)
    }
}

impl Compositor for Backend051 {
    fn release(&self) -> &'static str {
        "0.51"
    }

    fn translucent_layers(&self) -> Option<usize> {
        Some(8)
    }

    fn frame(&self) -> LocalBoxFuture<'_, Result<(), CallError>> {
        Box::pin(async {
            self.frames
                .lock()
                .await
                .changed()
                .await
                .map_err(|_| CallError::Gone)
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
            path_text(file)?;
            let hidden = transform(HIDDEN);
            let file = ResourceID::Direct(file.into());
            let model = match parent {
                Parent::World => Model::create(&self.world[1].0, hidden, &file),
                Parent::Root => Model::create(self.client.get_root(), hidden, &file),
            };
            let model = model.map_err(classify)?;
            // Creating never reports failure. The bounding box is the only sign that a model is ready.
            loop {
                if let Ok(answer) = timeout(ASK_AGAIN_AFTER, model.get_local_bounding_box()).await {
                    break answer.map(drop).map_err(classify)?;
                }
            }
            // Only now: parts bound before the load has ended can vanish.
            let parts = parts
                .iter()
                .map(|path| Ok(Box::new(Object(model.part(path).map_err(classify)?)) as _));
            Ok(Loaded {
                parts: parts.collect::<Result<_, _>>()?,
                model: Box::new(Object(model)),
            })
        })
    }

    fn head(&self) -> LocalBoxFuture<'_, Option<Affine3A>> {
        Box::pin(async {
            self.locate(
                self.head
                    .get_or_init(|| objects::hmd(&self.client))
                    .await
                    .as_ref()?,
            )
            .await
        })
    }

    fn floor(&self) -> LocalBoxFuture<'_, Option<Affine3A>> {
        Box::pin(async {
            let find = || async { Some(objects::play_space(&self.client).await?.spatial) };
            self.locate(self.floor.get_or_init(find).await.as_ref()?)
                .await
        })
    }

    fn show_labels(&self, labels: &[Label]) {
        // The server logs an error whenever a text is changed, so one is made anew instead.
        let mut shown = self.labels.take();
        let update = |label: &Label| {
            let same = shown
                .iter()
                .position(|(before, _)| before.text == label.text);
            Some((
                label.clone(),
                self.update_label(label, same.map(|index| shown.remove(index)))
                    .ok()?,
            ))
        };
        self.labels
            .replace(labels.iter().filter_map(update).collect());
    }

    fn set_sky_light<'a>(
        &'a self,
        file: &'a Path,
    ) -> LocalBoxFuture<'a, Result<Option<SkyLightGuard>, CallError>> {
        Box::pin(async {
            let file = ResourceID::Direct(path_text(file)?.into());
            set_sky_light(&self.client, Some(&file)).map_err(classify)?;
            Ok(Some(Box::new(OwnSkyLight(self.client.clone())) as _))
        })
    }

    fn take_input(&self) -> LocalBoxFuture<'_, Result<Box<dyn InputSource>, CallError>> {
        Box::pin(async {
            Ok(Box::new(input::InputHandlers051::new(&self.client).map_err(classify)?) as _)
        })
    }

    fn leave(&self) -> LocalBoxFuture<'_, ()> {
        Box::pin(async {
            let frames = async {
                // Loads that were cancelled drop their models on their next turn.
                tokio::task::yield_now().await;
                // Only frames that begin after the server has read our last change count.
                let root = self.client.get_root();
                self.world[0]
                    .0
                    .get_transform(root)
                    .await
                    .map_err(classify)?;
                self.frames.lock().await.mark_unchanged();
                for _ in 0..FRAMES_BEFORE_LEAVING {
                    self.frame().await?;
                }
                Ok::<_, CallError>(())
            };
            // A server that has hung or gone needs no such courtesy.
            let _ = timeout(LEAVING_TIMEOUT, frames).await;
        })
    }
}

impl<T: SpatialAspect> Node for Object<T> {
    fn place(&self, placement: Affine3A) -> Result<(), CallError> {
        self.0
            .set_local_transform(transform(placement))
            .map_err(classify)
    }
}

impl ModelNode for Object<Model> {
    fn bind(
        &self,
        path: &'static str,
    ) -> LocalBoxFuture<'static, Result<Box<dyn MaterialPart>, CallError>> {
        let part = self.0.part(path).map_err(classify);
        Box::pin(async { Ok(Box::new(Object(part?)) as _) })
    }

    fn delivery(&self) -> Option<LocalBoxFuture<'static, ()>> {
        None
    }
}

impl Object<ModelPart> {
    fn send(&self, parameter: Parameter<'_>) -> Result<(), CallError> {
        let value = match parameter {
            Parameter::Color(color) => {
                MaterialParameter::Color(rgba_linear!(color.x, color.y, color.z, color.w))
            }
            Parameter::Diffuse(file) | Parameter::Emission(file) => {
                MaterialParameter::Texture(ResourceID::Direct(path_text(file)?.into()))
            }
        };
        self.0
            .set_material_parameter(parameter.name(), value)
            .map_err(classify)
    }
}

impl PartNode for Object<ModelPart> {
    fn tint(&self, color: Vec4) -> Result<(), CallError> {
        self.send(Parameter::Color(color))
    }
}

impl MaterialPart for Object<ModelPart> {
    fn set<'a>(
        &'a self,
        parameters: &'a [Parameter<'a>],
    ) -> LocalBoxFuture<'a, Result<(), CallError>> {
        Box::pin(async { parameters.iter().try_for_each(|each| self.send(*each)) })
    }

    fn place(&self, placement: Affine3A) -> LocalBoxFuture<'_, Result<(), CallError>> {
        Box::pin(async move { Node::place(self, placement) })
    }

    /// The socket keeps the order, so any answer will do.
    fn delivery(&self) -> LocalBoxFuture<'_, Result<(), CallError>> {
        Box::pin(async {
            let root = self.0.client().get_root();
            root.get_transform(root).await.map(drop).map_err(classify)
        })
    }
}

/// Always whole: after a partial one the server may keep a broken part of the last.
fn transform(placement: Affine3A) -> Transform {
    let (scale, rotation, translation) = placement.to_scale_rotation_translation();
    Transform::from_translation_rotation_scale(translation, rotation, scale)
}

fn classify(error: NodeError) -> CallError {
    match error {
        NodeError::ClientDropped | NodeError::MessengerError { .. } => CallError::Gone,
        other => CallError::Refused(other.to_string()),
    }
}
