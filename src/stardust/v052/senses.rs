//! Input in 0.52, where a client offers interfaces on a field and others find them there.

use std::{
    any::Any,
    cell::RefCell,
    collections::BTreeMap,
    fs::File,
    hash::BuildHasher,
    os::unix::fs::FileExt,
    sync::{Arc, Mutex},
};

use glam::{Affine3A, Mat4, Vec2, Vec3};
use gluon_ipc::{Context, Handler, Interface, RefExt};
use stardust_xr_fusion::{
    Error,
    fields::{Field, FieldExt, FieldRef, Shape},
    keymap::{Keymap, KeymapStore, KeymapStoreExt},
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
    keyboard_handler::protocol::{KeyEvent, KeyboardHandler, KeyboardHandlerHandler},
    transformable::protocol::{Poseable, PoseableHandler},
};
use tokio::task::JoinHandle;

use super::{Connection, call, relative_to_root, transform};
use crate::{
    basics::lock,
    stardust::{
        input::{BACKDROP_RADII, Device, Inbox, Input, Region, Senses, Signal},
        keys::Keyboard,
    },
};

const MAX_KEYMAP_BYTES: u32 = 1 << 20;
/// From the head.
const RING_HEIGHTS: [f32; 4] = [-1.2, -0.6, 0.0, 0.6];
const RING_RADII: [f32; 2] = [0.3, 0.9];

type Shared = Arc<Mutex<Inbox<InputMethod>>>;

pub struct Handlers {
    /// By region.
    regions: [Fixture; 2],
    inbox: Shared,
    panel_centre: Arc<Mutex<Affine3A>>,
    /// Each holds its capture until it is aborted.
    captures: RefCell<BTreeMap<u64, JoinHandle<()>>>,
    _offers: Box<dyn Any>,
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
        inbox: &Shared,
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
    Shape::Union {
        shapes: rings.chain([torus(BACKDROP_RADII)]).collect(),
    }
}

impl Handlers {
    pub async fn new(client: Connection) -> Result<Self, Error> {
        let (inbox, panel_centre) = (Shared::default(), Arc::<Mutex<_>>::default());
        let panel = Fixture::new(
            &client,
            Region::Panel,
            Shape::Sphere { radius: 0.001 },
            &inbox,
        )
        .await?;
        let world = Fixture::new(&client, Region::World, backdrop(), &inbox).await?;
        let keys = KeyboardHandler::new_node(Keys {
            inbox: inbox.clone(),
            keymap: Default::default(),
            keyboard: Mutex::default(),
        })?;
        let closer = Derezzable::new_node(Closer(inbox.clone()))?;
        let mover = Poseable::new_node(Mover {
            client,
            inbox: inbox.clone(),
            centre: panel_centre.clone(),
        })?;
        let offers = [
            panel
                .queryable
                .add_interface(&keys.1, KeyboardHandler::ID)
                .await??,
            panel
                .queryable
                .add_interface(&closer.1, Derezzable::ID)
                .await??,
            panel
                .queryable
                .add_interface(&mover.1, Poseable::ID)
                .await??,
        ];
        Ok(Self {
            regions: [panel, world],
            inbox,
            panel_centre,
            captures: RefCell::default(),
            _offers: Box::new((keys, closer, mover, offers)),
        })
    }
}

impl Senses for Handlers {
    fn take(&self) -> (Vec<Input>, Vec<Signal>) {
        lock(&self.inbox).take()
    }

    fn place_panel(&self, centre: Affine3A, size: Vec3) -> bool {
        let Fixture { spatial, field, .. } = &self.regions[Region::Panel as usize];
        *lock(&self.panel_centre) = centre;
        spatial
            .set_local_transform(transform(centre))
            .and(field.set_shape(Shape::Box { size: size.into() }))
            .is_ok()
    }

    fn place_backdrop(&self, centre: Affine3A) -> bool {
        self.regions[Region::World as usize]
            .spatial
            .set_local_transform(transform(centre))
            .is_ok()
    }

    fn capture(&self, id: u64, is_wanted: bool) {
        self.captures
            .borrow_mut()
            .remove(&id)
            .inspect(JoinHandle::abort);
        if let Some((region, method)) = lock(&self.inbox).handle(id).filter(|_| is_wanted) {
            let (method, handler) = (
                method.clone(),
                self.regions[region as usize].handler.clone(),
            );
            let hold = tokio::task::spawn_local(async move {
                let _capture = call(method.request_capture(handler)).await;
                std::future::pending().await
            });
            self.captures.borrow_mut().insert(id, hold);
        }
    }
}

fn id_of(method: &InputMethod) -> u64 {
    rustc_hash::FxBuildHasher.hash_one(method)
}

fn affine(pose: Posef) -> Affine3A {
    Affine3A::from_rotation_translation(pose.orientation.into(), pose.position.into())
}

#[derive(Handler)]
struct Receiver {
    region: Region,
    root: SpatialRef,
    field: FieldRef,
    inbox: Shared,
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
            pose: affine(pose),
            tip: tip.position.into(),
            buttons: Default::default(),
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
struct Keys {
    inbox: Shared,
    keymap: Mutex<Option<Keymap>>,
    keyboard: Mutex<Keyboard>,
}

async fn keymap_text(keymap: Keymap) -> Option<String> {
    let store = call(<KeymapStore as KeymapStoreExt>::connect())
        .await
        .ok()?;
    let shared = call(store.get(keymap)).await.ok()??;
    let mut text = vec![0; shared.size.min(MAX_KEYMAP_BYTES) as usize];
    File::from(shared.fd).read_exact_at(&mut text, 0).ok()?;
    String::from_utf8(text).ok()
}

impl KeyboardHandlerHandler for Keys {
    async fn key(&self, _: Context, event: KeyEvent, _: Option<Timestamp>) {
        let is_new =
            lock(&self.keymap).replace(event.keymap.clone()).as_ref() != Some(&event.keymap);
        if is_new && let Ok(Some(text)) = tokio::spawn(keymap_text(event.keymap)).await {
            lock(&self.keyboard).set_layout(&text);
        }
        let (mut keyboard, held) = (lock(&self.keyboard), event.modifiers);
        keyboard.set_modifiers(
            [held.depressed, held.latched, held.locked],
            held.layout_group,
        );
        if let Some(key) = keyboard.key(event.keycode, event.pressed) {
            lock(&self.inbox).signal(Signal::Key(key));
        }
    }
}

#[derive(Handler)]
struct Closer(Shared);

impl DerezzableHandler for Closer {
    async fn derez(&self, _: Context) {
        lock(&self.0).signal(Signal::Dismissed);
    }
}

#[derive(Handler)]
struct Mover {
    client: Connection,
    inbox: Shared,
    centre: Arc<Mutex<Affine3A>>,
}

impl Mover {
    /// `place` is given the panel's centre relative to `reference`, and gives the new one.
    async fn put(&self, reference: SpatialRef, place: impl FnOnce(Affine3A) -> Affine3A) {
        let client = self.client.clone();
        if let Ok(Some(frame)) =
            tokio::spawn(async move { relative_to_root(&client, reference).await }).await
        {
            let centre = frame * place(frame.inverse() * *lock(&self.centre));
            lock(&self.inbox).signal(Signal::PanelMoved(centre));
        }
    }
}

impl PoseableHandler for Mover {
    async fn offset_relative_pse(&self, _: Context, reference: SpatialRef, offset: Posef) {
        self.put(reference, |centre| centre * affine(offset)).await;
    }

    async fn set_relative_pose(&self, _: Context, reference: SpatialRef, pose: Posef) {
        self.put(reference, |_| affine(pose)).await;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_world_is_near_enough_to_everything_within_reach_and_holds_none_of_it() {
        let (shape, mut random) = (backdrop(), fastrand::Rng::with_seed(1));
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
