//! Input in 0.51. The keyboard and the request to close come over the session bus.

use std::{
    cell::RefCell,
    collections::BTreeMap,
    sync::{Arc, Mutex},
};

use glam::{Affine3A, Vec2};
use stardust_xr_fusion_051::{
    ClientHandle,
    fields::{Field, FieldAspect, Shape, TorusShape},
    input::{
        InputData, InputDataType, InputHandler, InputHandlerAspect, InputHandlerEvent,
        InputMethodRef, InputMethodRefAspect,
    },
    items::panel::get_keymap,
    node::{NodeError, NodeType},
    objects::{FieldObject, SpatialObject, connect_client},
    spatial::{SpatialAspect, Transform},
};
use tokio::task::JoinHandle;

use super::transform;
use crate::{
    base::lock,
    stardust::{
        input::{BACKDROP_DISTANCE, Device, Inbox, Input, InputSource, Region, Signal},
        keys::{Keyboard, XKB_OFFSET},
        panel::PanelView,
    },
};

/// A torus is the one hollow field of 0.51. This one is thicker than it is wide, so its middle is a
/// funnel, and the head is in that. Only rays within 18° of straight up miss it.
const BACKDROP_RADII: [f32; 2] = [2000.0, 2010.0];
/// By region.
const OBJECT_PATHS: [&str; 2] = [
    "/org/stardustxr/Planetfall/Panel",
    "/org/stardustxr/Planetfall/World",
];

type Shared = Arc<Mutex<Inbox<InputMethodRef>>>;

pub struct InputHandlers051 {
    /// By region.
    regions: [(Field, InputHandler); 2],
    inbox: Shared,
    /// By region.
    keyboards: [Arc<Mutex<Keyboard>>; 2],
    captured: RefCell<BTreeMap<u64, (Region, InputMethodRef)>>,
    bus: JoinHandle<()>,
}

impl InputHandlers051 {
    pub fn new(client: &Arc<ClientHandle>) -> Result<Self, NodeError> {
        let region = |shape| {
            let field = Field::create(client.get_root(), Transform::identity(), shape)?;
            InputHandler::create(client.get_root(), Transform::identity(), &field)
                .map(|handler| (field, handler))
        };
        let [radius_a, radius_b] = BACKDROP_RADII;
        let regions = [
            region(Shape::Sphere(0.001))?,
            region(Shape::Torus(TorusShape { radius_a, radius_b }))?,
        ];
        let inbox = Shared::new(Inbox::with_copies().into());
        let keyboards = <[Arc<Mutex<Keyboard>>; 2]>::default();
        let fields = regions.each_ref().map(|(field, _)| field.clone());
        let offering = offer_on_the_bus(fields, inbox.clone(), keyboards.clone());
        let bus = tokio::task::spawn_local(async {
            if let Err(error) = offering.await {
                tracing::info!("the panel takes no keyboard, for want of a session bus: {error:#}");
            }
        });
        Ok(Self {
            regions,
            inbox,
            keyboards,
            captured: RefCell::default(),
            bus,
        })
    }
}

impl Drop for InputHandlers051 {
    fn drop(&mut self) {
        self.bus.abort();
    }
}

impl InputSource for InputHandlers051 {
    fn take(&self) -> (Vec<Input>, Vec<Signal>) {
        let mut inbox = lock(&self.inbox);
        for (region, (_, handler)) in [Region::Panel, Region::World]
            .into_iter()
            .zip(&self.regions)
        {
            while let Some(event) = handler.recv_input_handler_event() {
                match event {
                    InputHandlerEvent::InputSent { method, data } => {
                        inbox.gain(region, data.id, method);
                        update(&mut inbox, region, &data);
                    }
                    InputHandlerEvent::InputUpdated { data } => update(&mut inbox, region, &data),
                    InputHandlerEvent::InputLeft { method } => {
                        // Keys go where the pointer is, so we will not hear them come up.
                        for stroke in lock(&self.keyboards[region as usize]).release_all() {
                            inbox.signal(Signal::Key(region, stroke));
                        }
                        inbox.lose(region, method);
                    }
                }
            }
        }
        inbox.take()
    }

    fn has_toolkit(&self) -> bool {
        false
    }

    fn place_panel(&self, view: &PanelView) -> bool {
        let centre = view.placement * Affine3A::from_translation(view.centre);
        let (field, _) = &self.regions[Region::Panel as usize];
        field
            .set_local_transform(transform(centre))
            .and(field.set_shape(Shape::Box(view.size.into())))
            .is_ok()
    }

    fn place_backdrop(&self, head: Affine3A) -> bool {
        let [wide, thick] = BACKDROP_RADII;
        let depth = ((thick + BACKDROP_DISTANCE).powi(2) - wide.powi(2)).sqrt();
        let centre = head * Affine3A::from_translation(glam::Vec3::NEG_Y * depth);
        self.regions[Region::World as usize]
            .0
            .set_local_transform(transform(centre))
            .is_ok()
    }

    fn capture(&self, id: u64, is_wanted: bool) {
        // A call fails only when the compositor has gone, which the next frame reports.
        if let Some((region, method)) = self.captured.borrow_mut().remove(&id) {
            let _ = method.release(&self.regions[region as usize].1);
        }
        if is_wanted && let Some((region, method)) = lock(&self.inbox).handle(id) {
            let _ = method.try_capture(&self.regions[region as usize].1);
            self.captured
                .borrow_mut()
                .insert(id, (region, method.clone()));
        }
    }
}

fn update(inbox: &mut Inbox<InputMethodRef>, region: Region, data: &InputData) {
    let (device, is_left, rotation, position, tip) = match &data.input {
        InputDataType::Pointer(pointer) => (
            Device::Pointer,
            None,
            pointer.orientation,
            pointer.origin,
            pointer.origin,
        ),
        InputDataType::Tip(tip) => (
            Device::Controller,
            None,
            tip.orientation,
            tip.origin,
            tip.origin,
        ),
        InputDataType::Hand(hand) => (
            Device::Hand,
            Some(!hand.right),
            hand.palm.rotation,
            hand.palm.position,
            hand.index.tip.position,
        ),
    };
    let pose = Affine3A::from_rotation_translation(rotation.into(), position.into());
    let read = |name: &str| {
        data.datamap.with_data(|map| match map.index(name) {
            Ok(value) if value.flexbuffer_type().is_vector() => {
                Vec2::from([0, 1].map(|axis| value.as_vector().idx(axis).as_f32()))
            }
            Ok(value) => Vec2::X * value.as_f32(),
            Err(_) => Vec2::ZERO,
        })
    };
    // Only this release counts a wheel's turn toward the user as positive.
    let value = |name: &str| {
        read(name)
            * if name == "scroll_discrete" {
                Vec2::new(1.0, -1.0)
            } else {
                Vec2::ONE
            }
    };
    inbox.update(
        region,
        Input {
            id: data.id,
            device,
            is_left,
            pose,
            tip: tip.into(),
            buttons: Default::default(),
            tilt: Vec2::ZERO,
        },
        data.order > 0 && !data.captured,
        value,
    );
}

/// Runs until dropped.
async fn offer_on_the_bus(
    fields: [Field; 2],
    inbox: Shared,
    keyboards: [Arc<Mutex<Keyboard>>; 2],
) -> anyhow::Result<()> {
    let bus = connect_client().await?;
    let objects = bus.object_server();
    for region in [Region::Panel, Region::World] {
        let (path, field) = (
            OBJECT_PATHS[region as usize],
            fields[region as usize].clone(),
        );
        let keys = Keys {
            region,
            client: field.client().clone(),
            keymap: None,
            keyboard: keyboards[region as usize].clone(),
            inbox: inbox.clone(),
        };
        objects
            .at(path, SpatialObject::new(field.clone().as_spatial()).await?)
            .await?;
        objects.at(path, FieldObject::new(field).await?).await?;
        objects.at(path, keys).await?;
    }
    objects
        .at(OBJECT_PATHS[Region::Panel as usize], Derezzable(inbox))
        .await?;
    std::future::pending().await
}

struct Keys {
    region: Region,
    client: Arc<ClientHandle>,
    keymap: Option<u64>,
    keyboard: Arc<Mutex<Keyboard>>,
    inbox: Shared,
}

#[zbus::interface(name = "org.stardustxr.XKBv1", spawn = false)]
impl Keys {
    async fn keymap(&mut self, id: u64) {
        if self.keymap.replace(id) != Some(id)
            && let Ok(keymap) = get_keymap(&self.client, id).await
        {
            lock(&self.keyboard).set_layout(&keymap);
        }
    }

    fn key_state(&self, key: u32, is_down: bool) {
        let stroke = lock(&self.keyboard).stroke(key.saturating_sub(XKB_OFFSET), is_down);
        lock(&self.inbox).signal(Signal::Key(self.region, stroke));
    }

    fn reset(&self) {
        let strokes = lock(&self.keyboard).release_all();
        for stroke in strokes {
            lock(&self.inbox).signal(Signal::Key(self.region, stroke));
        }
    }
}

struct Derezzable(Shared);

#[zbus::interface(name = "org.stardustxr.Derezzable")]
impl Derezzable {
    fn derez(&self) {
        lock(&self.0).signal(Signal::Dismissed);
    }
}
