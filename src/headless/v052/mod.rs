//! The part of Stardust 0.52's protocol that shows models, text and lines and tracks a head.

mod drawables;
mod input;
mod sky;

use std::sync::Arc;

use anyhow::{Context as _, Result};
use glam::Affine3A;
use gluon_ipc::{Context, FdVec, Handler, Node, Ref, RefExt, RefFsBinding, SendError, UCred};
use stardust_xr_protocol::{
    audio::AudioInterface,
    client::{Client, FrameInfo},
    dir::server_file_path,
    dmatex::DmatexInterface,
    field::FieldInterface,
    lines::LinesInterface,
    model::ModelInterface,
    query::QueryInterface,
    server::{Server, ServerHandler, ServerInterface, ServerInterfaceHandler},
    sky::SkyInterface,
    spatial::{
        BoundingBox, CreatedSpatial, PartialTransform, Spatial, SpatialHandler, SpatialInterface,
        SpatialInterfaceHandler, SpatialRef, SpatialRefHandler, SpatialRefOpError, Transform,
    },
    spatial_query::SpatialQueryInterface,
    text::TextInterface,
    tracked::{Tracked, TrackedGuard, TrackedHandler, TrackedStateReceiver},
    types::{CreateError, Posef, Timestamp},
};

use super::{FRAME_INTERVAL, room::Room, space::Space, updated};

const OUT_OF_DESCRIPTORS: &str = "the built-in compositor has run out of file descriptors";

pub fn listen(room: &Arc<Room>, instance: &str) -> Result<[RefFsBinding; 3]> {
    let path = |service| {
        server_file_path(service, instance)
            .context("XDG_RUNTIME_DIR is not set, or cannot be written")
    };
    let tracked = |space: &Arc<Space>| Tracked::new_service(TrackedObject(space.clone()));
    Ok([
        tracked(&room.head)?.proxy().bind(path("stardust-hmd")?)?,
        tracked(&room.floor)?
            .proxy()
            .bind(path("stardust-stage")?)?,
        ServerInterface::new_service(Entrance(room.clone()))?
            .proxy()
            .bind(path("stardust-server")?)?,
    ])
}

/// As in a real server, an object that cannot be made ends the call for good.
fn serve<I: RefExt + gluon_ipc::HandledBy<H>, H: Handler>(handler: H) -> I {
    I::new_service(handler)
        .expect(OUT_OF_DESCRIPTORS)
        .into_proxy()
}

/// An object that only has to exist. Any call on it is a fault.
struct Inert(Option<Arc<Room>>);

impl Handler for Inert {
    async fn handle(&self, _: &mut [u8], _: FdVec, _: Option<UCred>) {
        if let Some(room) = &self.0 {
            unsupported(room);
        }
    }
}

fn inert<I: RefExt>(room: Option<&Arc<Room>>) -> I {
    let (node, reference): (_, Ref) = Node::new(Inert(room.cloned())).expect(OUT_OF_DESCRIPTORS);
    node.to_service();
    I::from_ref(reference)
}

fn unsupported(room: &Room) {
    room.fault("a call that the built-in compositor does not support");
}

fn space_of(reference: &SpatialRef) -> Option<Arc<Space>> {
    reference
        .local_handler::<SpaceRef>()
        .map(|handler| handler.0.clone())
}

fn own_space_of(spatial: &Spatial) -> Option<Arc<Space>> {
    spatial
        .local_handler::<SpaceObject>()
        .map(|handler| handler.1.clone())
}

fn to_transform(affine: Affine3A) -> Transform {
    let (scale, rotation, translation) = affine.to_scale_rotation_translation();
    Transform::from_translation_rotation_scale(translation, rotation, scale)
}

fn to_pose(affine: Affine3A) -> Posef {
    let (_, rotation, translation) = affine.to_scale_rotation_translation();
    Posef {
        position: translation.into(),
        orientation: rotation.into(),
    }
}

#[derive(Handler)]
struct Entrance(Arc<Room>);

impl ServerInterfaceHandler for Entrance {
    async fn connect(
        &self,
        _: Context,
        client: Client,
        token: Option<String>,
        _: Vec<String>,
    ) -> (Server, SpatialRef) {
        self.0.note_token(token);
        let mut frames = self.0.frames.subscribe();
        tokio::spawn(async move {
            let info = || FrameInfo {
                delta: FRAME_INTERVAL.as_secs_f32(),
                predicted_display_time: Timestamp::now(),
            };
            while frames.changed().await.is_ok()
                && !matches!(client.frame(info()), Err(SendError::Closed))
            {}
        });
        (
            serve(Interfaces(self.0.clone())),
            serve(SpaceRef(self.0.root.clone())),
        )
    }

    async fn startup_spatial(&self, _: Context, _: String) -> Option<SpatialRef> {
        None
    }
}

#[derive(Handler)]
struct Interfaces(Arc<Room>);

impl ServerHandler for Interfaces {
    async fn spatial_interface(&self, _: Context) -> SpatialInterface {
        serve(Spatials(self.0.clone()))
    }

    async fn model_interface(&self, _: Context) -> ModelInterface {
        serve(drawables::Models(self.0.clone()))
    }

    async fn text_interface(&self, _: Context) -> TextInterface {
        serve(drawables::Texts(self.0.clone()))
    }

    async fn field_interface(&self, _: Context) -> FieldInterface {
        serve(input::Fields(self.0.clone()))
    }

    async fn dmatex_interface(&self, _: Context) -> DmatexInterface {
        inert(Some(&self.0))
    }

    async fn lines_interface(&self, _: Context) -> LinesInterface {
        serve(drawables::LineSets(self.0.clone()))
    }

    async fn sky_interface(&self, _: Context) -> SkyInterface {
        serve(sky::Skies(self.0.clone()))
    }

    async fn audio_interface(&self, _: Context) -> AudioInterface {
        inert(Some(&self.0))
    }

    async fn query_interface(&self, _: Context) -> QueryInterface {
        serve(input::Queries::new(&self.0))
    }

    async fn spatial_query_interface(&self, _: Context) -> SpatialQueryInterface {
        inert(Some(&self.0))
    }

    async fn generate_startup_token(
        &self,
        _: Context,
        _: SpatialRef,
    ) -> Result<String, CreateError> {
        unsupported(&self.0);
        Err(CreateError::InvalidRef)
    }
}

#[derive(Handler)]
struct Spatials(Arc<Room>);

impl SpatialInterfaceHandler for Spatials {
    async fn create_spatial(
        &self,
        _: Context,
        parent: SpatialRef,
        transform: Transform,
    ) -> Result<CreatedSpatial, CreateError> {
        let space = Space::new(
            Some(space_of(&parent).ok_or(CreateError::InvalidRef)?),
            Affine3A::IDENTITY,
        );
        let object = SpaceObject(self.0.clone(), space.clone());
        object.update(transform.into());
        Ok(CreatedSpatial {
            spatial: serve(object),
            spatial_ref: serve(SpaceRef(space)),
        })
    }

    async fn get_relative_bounding_box(
        &self,
        _: Context,
        _: SpatialRef,
        _: SpatialRef,
    ) -> Result<BoundingBox, SpatialRefOpError> {
        unsupported(&self.0);
        Err(SpatialRefOpError::SpatialRefInvalid)
    }

    async fn get_relative_transform(
        &self,
        _: Context,
        relative_to: SpatialRef,
        spatial: SpatialRef,
    ) -> Result<Transform, SpatialRefOpError> {
        let relative_to = space_of(&relative_to).ok_or(SpatialRefOpError::RelativeToInvalid)?;
        Ok(to_transform(
            space_of(&spatial)
                .ok_or(SpatialRefOpError::SpatialRefInvalid)?
                .relative_to(&relative_to),
        ))
    }
}

#[derive(Handler)]
struct SpaceRef(Arc<Space>);

impl SpatialRefHandler for SpaceRef {}

#[derive(Handler)]
struct SpaceObject(Arc<Room>, Arc<Space>);

impl SpaceObject {
    fn update(&self, transform: PartialTransform) {
        self.0.place(
            &self.1,
            updated(
                self.1.local(),
                transform.translation,
                transform.rotation,
                transform.scale,
            ),
        );
    }
}

impl SpatialHandler for SpaceObject {
    async fn spatial_ref(&self, _: Context) -> SpatialRef {
        serve(SpaceRef(self.1.clone()))
    }

    async fn set_local_transform(&self, _: Context, transform: PartialTransform) {
        self.update(transform);
    }

    async fn get_relative_transform(
        &self,
        _: Context,
        relative_to: SpatialRef,
    ) -> Result<Transform, CreateError> {
        Ok(to_transform(self.1.relative_to(
            &*space_of(&relative_to).ok_or(CreateError::InvalidRef)?,
        )))
    }

    async fn get_local_bounding_box(&self, _: Context) -> BoundingBox {
        unsupported(&self.0);
        BoundingBox {
            center: [0.0; 3].into(),
            extents: [0.0; 3].into(),
        }
    }

    async fn get_relative_bounding_box(
        &self,
        context: Context,
        _: SpatialRef,
    ) -> Result<BoundingBox, CreateError> {
        Ok(self.get_local_bounding_box(context).await)
    }

    async fn set_parent(&self, _: Context, parent: SpatialRef) {
        if !space_of(&parent).is_some_and(|parent| self.1.set_parent(parent)) {
            self.0.fault("a new parent is unknown, or is a descendant");
        }
    }

    async fn set_parent_in_place(&self, _: Context, _: SpatialRef) {
        unsupported(&self.0);
    }

    async fn set_relative_transform(&self, _: Context, _: SpatialRef, _: PartialTransform) {
        unsupported(&self.0);
    }
}

#[derive(Handler)]
struct TrackedObject(Arc<Space>);

impl TrackedHandler for TrackedObject {
    async fn get(&self, _: Context, _: TrackedStateReceiver) -> (SpatialRef, TrackedGuard, bool) {
        (serve(SpaceRef(self.0.clone())), inert(None), true)
    }

    async fn get_pose(
        &self,
        _: Context,
        _: Timestamp,
        relative_to: SpatialRef,
    ) -> (Option<Posef>, bool) {
        (
            space_of(&relative_to).map(|other| to_pose(self.0.relative_to(&other))),
            true,
        )
    }
}
