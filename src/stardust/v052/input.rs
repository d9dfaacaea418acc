//! Input in 0.52, where a client offers interfaces on a field and others find them there.

use std::{any::Any, cell::RefCell, collections::BTreeMap, hash::BuildHasher};

use glam::{Affine3A, Mat4, Vec2, Vec3};
use gluon_ipc::{Context, Handler, Interface, RefExt};
use stardust_xr_asteroids::components::TransformableInner;
use stardust_xr_fusion::{
    Error,
    fields::{Field, FieldExt, FieldRef, Shape},
    query::{QueryableExt, QueryableObject},
    spatial::{Spatial, SpatialExt, SpatialRef, Transform},
    suis::{
        Chirality, DatamapData, InputDataType, InputHandler, InputHandlerHandler, InputMethod,
        SemanticData, SpatialData,
    },
    types::{Posef, Timestamp},
};
use stardust_xr_molecules::{
    derezzable::protocol::{Derezzable, DerezzableHandler},
    keyboard_handler::protocol::KeyboardHandler,
};
use tokio::task::JoinHandle;

use super::{
    Connection, SharedInbox, affine, insist, panel_field,
    toolkit::{Projection, Toolkit},
    transform,
    typing::Typist,
};
use crate::{
    base::lock,
    stardust::{
        input::{BACKDROP_DISTANCE, Device, Input, InputSource, Region, Signal},
        panel::PanelView,
    },
};

/// From the head.
const RING_HEIGHTS: [f32; 4] = [-1.2, -0.6, 0.0, 0.6];
const RING_RADII: [f32; 2] = [0.3, 0.9];
const BACKDROP_RADIUS: f32 = 380.0;
/// The field for presses lies this many metres before that of asteroids, since a pointer is for the first that it meets.
const PRESS_FIELD_LIFT: f32 = 0.004;

pub struct InputHandlers052 {
    panel: Fixture,
    handles: PanelHandles,
    world: Fixture,
    _world_keys: Box<dyn Any>,
    inbox: SharedInbox,
    /// Each holds its capture until it is aborted.
    captures: RefCell<BTreeMap<u64, JoinHandle<()>>>,
}

/// What lets others move the panel, type into it and close it.
enum PanelHandles {
    Projected(Box<Projection>),
    Plain {
        mover: TransformableInner,
        _offers: Box<dyn Any>,
    },
}

struct Fixture {
    spatial: Spatial,
    field: Field,
    handler: InputHandler,
    queryable: QueryableObject,
    _offer: Box<dyn Any>,
}

impl Fixture {
    async fn new(
        client: &Connection,
        region: Region,
        shape: Shape,
        inbox: &SharedInbox,
    ) -> Result<Self, Error> {
        let (spatial, _) = Spatial::new(client, client.root(), Transform::IDENTITY).await?;
        let (field, field_ref) = Field::new(client, &spatial, shape).await?;
        let (node, handler) = InputHandler::new_node(Receiver {
            region,
            root: client.root().clone(),
            field: field_ref,
            inbox: inbox.clone(),
        })?;
        let queryable = QueryableObject::new(client, spatial.clone(), field.clone()).await?;
        let offer = queryable
            .add_interface(&handler, InputHandler::QUERY_INTERFACE)
            .await??;
        Ok(Self {
            spatial,
            field,
            handler: handler.into_proxy(),
            queryable,
            _offer: Box::new((node, offer)),
        })
    }
}

/// A hand or a controller finds only the fields within half a metre of it, so thin rings round the user
/// bring the world that near. Rays miss them, which leaves other clients their clicks and keys.
fn backdrop() -> Shape {
    let torus = |[major_radius, minor_radius]: [f32; 2]| Shape::Torus {
        major_radius,
        minor_radius,
    };
    let rings = RING_HEIGHTS.into_iter().flat_map(|height| {
        RING_RADII.map(|radius| Shape::Transform {
            shape: Box::new(torus([radius, 0.0])),
            transform: Mat4::from_translation(Vec3::Y * height).into(),
        })
    });
    // A thick ring round the head, and a ball in each end of its hole.
    let middle = BACKDROP_DISTANCE + BACKDROP_RADIUS;
    let balls = [middle, -middle].map(|height| Shape::Transform {
        shape: Box::new(Shape::Sphere {
            radius: BACKDROP_RADIUS,
        }),
        transform: Mat4::from_translation(Vec3::Y * height).into(),
    });
    Shape::Union {
        shapes: rings
            .chain(balls)
            .chain([torus([middle, BACKDROP_RADIUS])])
            .collect(),
    }
}

impl PanelHandles {
    async fn plain(
        client: &Connection,
        fixture: &Fixture,
        inbox: &SharedInbox,
    ) -> Result<Self, Error> {
        let keys = KeyboardHandler::new_node(Typist::new(Region::Panel, inbox.clone()))?;
        let closer = Derezzable::new_node(Closer(inbox.clone()))?;
        let Fixture {
            spatial, queryable, ..
        } = fixture;
        let offers = [
            queryable
                .add_interface(&keys.1, KeyboardHandler::ID)
                .await??,
            queryable.add_interface(&closer.1, Derezzable::ID).await??,
        ];
        let mut mover = TransformableInner::new(client, spatial.clone(), client.root().clone());
        mover.poseable(queryable).await?;
        Ok(Self::Plain {
            mover,
            _offers: Box::new((keys, closer, offers)),
        })
    }
}

impl InputHandlers052 {
    pub async fn new(client: &Connection, toolkit: Option<&Toolkit>) -> Result<Self, Error> {
        let inbox = SharedInbox::default();
        let panel = Fixture::new(
            client,
            Region::Panel,
            Shape::Sphere { radius: 0.001 },
            &inbox,
        )
        .await?;
        let world = Fixture::new(client, Region::World, backdrop(), &inbox).await?;
        let keys = KeyboardHandler::new_node(Typist::new(Region::World, inbox.clone()))?;
        let offer = world
            .queryable
            .add_interface(&keys.1, KeyboardHandler::ID)
            .await??;
        Ok(Self {
            handles: match toolkit {
                Some(toolkit) => PanelHandles::Projected(toolkit.project(&inbox).into()),
                None => PanelHandles::plain(client, &panel, &inbox).await?,
            },
            panel,
            world,
            _world_keys: Box::new((keys, offer)),
            inbox,
            captures: RefCell::default(),
        })
    }

    fn fixture(&self, region: Region) -> &Fixture {
        match region {
            Region::Panel => &self.panel,
            Region::World => &self.world,
        }
    }
}

impl InputSource for InputHandlers052 {
    fn run_toolkit(&self) {
        if let PanelHandles::Projected(projection) = &self.handles {
            projection.frame();
        }
    }

    fn take(&self) -> (Vec<Input>, Vec<Signal>) {
        let mut inbox = lock(&self.inbox);
        if let PanelHandles::Plain { mover, .. } = &self.handles
            && let Some(moved) = mover.take_pending()
        {
            inbox.signal(Signal::PanelMoved(affine(moved)));
        }
        inbox.take()
    }

    fn has_toolkit(&self) -> bool {
        matches!(self.handles, PanelHandles::Projected(_))
    }

    fn place_panel(&self, view: &PanelView) -> bool {
        if let PanelHandles::Projected(projection) = &self.handles {
            projection.show(view);
        }
        self.panel
            .spatial
            .set_local_transform(transform(view.placement))
            .and(
                self.panel
                    .field
                    .set_shape(panel_field(view, PRESS_FIELD_LIFT)),
            )
            .is_ok()
    }

    fn place_backdrop(&self, centre: Affine3A) -> bool {
        self.world
            .spatial
            .set_local_transform(transform(centre))
            .is_ok()
    }

    fn capture(&self, id: u64, is_wanted: bool) {
        self.captures
            .borrow_mut()
            .remove(&id)
            .inspect(JoinHandle::abort);
        if is_wanted && let Some((region, method)) = lock(&self.inbox).handle(id) {
            let method = method.clone();
            let handler = self.fixture(region).handler.clone();
            let hold = tokio::task::spawn_local(async move {
                let _capture = insist(|| method.request_capture(handler.clone())).await;
                std::future::pending().await
            });
            self.captures.borrow_mut().insert(id, hold);
        }
    }
}

fn id_of(method: &InputMethod) -> u64 {
    rustc_hash::FxBuildHasher.hash_one(method)
}

fn rigid(pose: Posef) -> Affine3A {
    Affine3A::from_rotation_translation(pose.orientation.into(), pose.position.into())
}

#[derive(Handler)]
struct Receiver {
    region: Region,
    root: SpatialRef,
    field: FieldRef,
    inbox: SharedInbox,
}

impl InputHandlerHandler for Receiver {
    async fn get_spatial(&self, _: Context) -> SpatialRef {
        self.root.clone()
    }

    async fn get_field(&self, _: Context) -> FieldRef {
        self.field.clone()
    }

    async fn input_gained(
        &self,
        context: Context,
        method: InputMethod,
        time: Timestamp,
        spatial: SpatialData,
        semantic: SemanticData,
    ) {
        self.input_updated(context, method, time, spatial, semantic)
            .await;
    }

    async fn input_updated(
        &self,
        _: Context,
        method: InputMethod,
        _: Timestamp,
        spatial: SpatialData,
        semantic: SemanticData,
    ) {
        let (device, side, pose, tip) = match spatial.input {
            InputDataType::Pointer { data } => (Device::Pointer, None, data.pose, data.pose),
            InputDataType::Tip { data } => {
                (Device::Controller, data.chirality, data.pose, data.pose)
            }
            InputDataType::Hand { data } => (
                Device::Hand,
                Some(data.chirality),
                data.palm.pose,
                data.index.tip.pose,
            ),
        };
        let value = |name: &str| match semantic.datamap.get(name) {
            Some(DatamapData::Float { value }) => Vec2::X * *value,
            Some(DatamapData::Bool { value: true }) => Vec2::X,
            Some(DatamapData::Vec2 { value }) => (*value).into(),
            _ => Vec2::ZERO,
        };
        let is_left = side.map(|side| matches!(side, Chirality::Left));
        let input = Input {
            id: id_of(&method),
            device,
            is_left,
            pose: rigid(pose),
            tip: tip.position.into(),
            buttons: Default::default(),
            tilt: Vec2::ZERO,
        };
        let mut inbox = lock(&self.inbox);
        inbox.gain(self.region, input.id, method);
        inbox.update(
            self.region,
            input,
            semantic.order > 0 && !semantic.captured,
            value,
        );
    }

    async fn input_left(&self, _: Context, method: InputMethod, _: Timestamp) {
        lock(&self.inbox).lose(self.region, id_of(&method));
    }
}

#[derive(Handler)]
struct Closer(SharedInbox);

impl DerezzableHandler for Closer {
    async fn derez(&self, _: Context) {
        lock(&self.0).signal(Signal::Dismissed);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_world_is_near_enough_to_everything_within_reach_and_holds_none_of_it() {
        let shape = backdrop();
        let mut random = fastrand::Rng::with_seed(1);
        let points =
            std::iter::repeat_with(|| Vec3::from([(); 3].map(|()| random.f32() * 2.4 - 1.2)));
        for point in points
            .filter(|point| point.with_y(0.0).length() < 1.2)
            .take(5000)
        {
            let distance = shape.sample(point - Vec3::Y * 0.3).distance;
            assert!(
                distance > 0.0 && distance < 0.5,
                "{point} is {distance} m away"
            );
        }
    }
}
