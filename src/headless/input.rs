//! Scripted pointers, controllers and hands, given to handlers by the rules of a real compositor.

use std::{
    collections::BTreeMap,
    sync::{Arc, Mutex, Weak},
};

use glam::{Affine3A, Vec2, Vec3};
use stardust_xr_protocol::field::Shape;

use super::space::Space;
use crate::{base::lock, stardust::input::Device};

const MARCH_STEPS: usize = 1000;
const SHORTEST_STEP: f32 = 0.001;
const LONGEST_RAY: f32 = 1000.0;
/// The devices by name. Their places here are their IDs.
pub const DEVICES: [(&str, Device); 5] = [
    ("mouse", Device::Pointer),
    ("left", Device::Controller),
    ("right", Device::Controller),
    ("left-hand", Device::Hand),
    ("right-hand", Device::Hand),
];

#[derive(Clone, Copy)]
pub enum Routing {
    /// As in 0.51: a pointer goes to the nearest field that it hits, and the others to their ten nearest.
    Nearest,
    /// As in 0.52: a pointer goes to every field that it hits, and the others to those within half a metre.
    AllInReach,
}

impl Routing {
    fn admits(self, device: Device, rank: usize, distance: f32) -> bool {
        match (self, device) {
            (Self::Nearest, Device::Pointer) => rank == 0,
            (Self::Nearest, _) => rank < 10,
            (Self::AllInReach, _) => device == Device::Pointer || distance < 0.5,
        }
    }
}

pub struct InputField {
    pub space: Arc<Space>,
    pub shape: Mutex<Shape>,
}

/// A client's input handler, which lives as long as the client's object does.
pub struct Handler {
    pub field: Arc<InputField>,
    pub recipient: Recipient,
}

pub enum Recipient {
    /// With the frame that the handler wants poses in. `None` says that the input has left.
    Input(
        Arc<Space>,
        Routing,
        Box<dyn Fn(usize, Option<InputDelivery>) -> bool + Send + Sync>,
    ),
    /// Takes Linux's key code, and whether it is down. False if it must be tried again.
    Keys(Box<dyn Fn(u32, bool) -> bool + Send + Sync>),
    Derez(Box<dyn Fn() + Send + Sync>),
    /// Takes a pose in the room.
    Pose(Box<dyn Fn(Affine3A) + Send + Sync>),
}

pub struct InputDelivery {
    pub is_first: bool,
    pub pose: Affine3A,
    /// From the field; for a pointer, where it comes nearest. Negative inside.
    pub distance: f32,
    pub order: u32,
    pub is_captured: bool,
    /// Named as a real compositor names them for the device.
    pub levels: Vec<(&'static str, f32)>,
    pub stick: (&'static str, Vec2),
}

#[derive(Default)]
pub struct Method {
    pub pose: Affine3A,
    pub select: f32,
    pub grab: f32,
    pub middle: f32,
    pub context: f32,
    pub stick: Vec2,
    /// Some other client has captured the device.
    pub is_taken: bool,
    /// The device reports in only every other frame, since real ones keep their own time.
    pub is_slow: bool,
    /// The handlers that have asked to capture the device. The first has it.
    captors: Vec<Weak<Handler>>,
    reached: Vec<Weak<Handler>>,
}

#[derive(Default)]
pub struct Inputs {
    pub methods: BTreeMap<usize, Method>,
    handlers: Vec<Weak<Handler>>,
}

impl InputField {
    fn distance(&self, point: Vec3) -> f32 {
        let point = self.space.global().inverse().transform_point3(point);
        lock(&self.shape).sample(point).distance
    }

    /// Lengths along the ray, each with the distance from there.
    fn march(&self, ray: Affine3A) -> impl Iterator<Item = (f32, f32)> {
        let at = move |length: f32| {
            (
                length,
                self.distance(ray.transform_point3(Vec3::NEG_Z * length)),
            )
        };
        std::iter::successors(Some(at(0.0)), move |(length, distance)| {
            Some(at(length + distance.max(SHORTEST_STEP)))
        })
        .take(MARCH_STEPS)
        .take_while(|(length, _)| *length < LONGEST_RAY)
    }

    /// How far along the ray the field begins.
    fn entry(&self, ray: Affine3A) -> Option<f32> {
        self.march(ray)
            .find_map(|(length, distance)| (distance < 0.0).then_some(length))
    }

    fn distance_from(&self, device: Device, pose: Affine3A) -> f32 {
        if device != Device::Pointer {
            return self.distance(pose.translation.into());
        }
        let mut least = f32::MAX;
        for (_, distance) in self.march(pose) {
            least = least.min(distance);
            if least < 0.0 {
                break;
            }
        }
        least
    }
}

impl Method {
    pub fn set_captor(&mut self, handler: &Weak<Handler>, is_wanted: bool) {
        self.captors
            .retain(|captor| captor.strong_count() > 0 && !captor.ptr_eq(handler));
        self.captors.extend(is_wanted.then(|| handler.clone()));
    }

    fn captor(&self) -> Option<Arc<Handler>> {
        self.captors.iter().find_map(Weak::upgrade)
    }
}

impl Inputs {
    pub fn add(&mut self, field: Arc<InputField>, recipient: Recipient) -> Arc<Handler> {
        let handler = Arc::new(Handler { field, recipient });
        self.handlers.retain(|handler| handler.strong_count() > 0);
        self.handlers.push(Arc::downgrade(&handler));
        handler
    }

    pub fn handlers(&self) -> Vec<Arc<Handler>> {
        self.handlers.iter().filter_map(Weak::upgrade).collect()
    }

    pub fn captures(&self) -> usize {
        self.methods
            .values()
            .filter(|method| method.captor().is_some())
            .count()
    }

    pub fn deliver(&mut self, frame: u64) {
        let mut handlers = self.handlers();
        handlers.retain(|handler| matches!(handler.recipient, Recipient::Input(..)));
        for (id, method) in &mut self.methods {
            if method.is_slow && frame % 2 == 1 {
                continue;
            }
            let device = DEVICES[*id].1;
            let captor = method.captor();
            let distance = |handler: &Arc<Handler>| match (&captor, device) {
                _ if method.is_taken => None,
                (Some(captor), _) => Arc::ptr_eq(captor, handler).then_some(0.0),
                (None, Device::Pointer) => handler.field.entry(method.pose),
                (None, _) => Some(handler.field.distance(method.pose.translation.into()).abs()),
            };
            let mut order = Vec::from_iter(
                handlers
                    .iter()
                    .filter_map(|handler| Some((distance(handler)?, handler))),
            );
            order.sort_by(|a, b| a.0.total_cmp(&b.0));
            let before = std::mem::take(&mut method.reached);
            for handler in &handlers {
                let Recipient::Input(space, routing, send) = &handler.recipient else {
                    continue;
                };
                let was_reached = before
                    .iter()
                    .any(|reached| reached.as_ptr() == Arc::as_ptr(handler));
                let rank = order
                    .iter()
                    .position(|(_, ranked)| Arc::ptr_eq(ranked, handler))
                    .filter(|rank| routing.admits(device, *rank, order[*rank].0));
                let delivery = rank.map(|rank| InputDelivery {
                    is_first: !was_reached,
                    pose: space.global().inverse() * method.pose,
                    distance: handler.field.distance_from(device, method.pose),
                    order: rank as u32,
                    is_captured: captor.is_some(),
                    levels: match device {
                        Device::Hand => vec![
                            ("pinch_strength", method.select),
                            ("grab_strength", method.grab),
                        ],
                        // A mouse's right button is both.
                        Device::Pointer => vec![
                            ("select", method.select),
                            ("grab", method.grab),
                            ("middle", method.middle),
                            ("context", method.grab),
                        ],
                        Device::Controller => vec![
                            ("select", method.select),
                            ("grab", method.grab),
                            ("middle", method.middle),
                            ("context", method.context),
                        ],
                    },
                    stick: (
                        if device == Device::Pointer {
                            "scroll_discrete"
                        } else {
                            "scroll"
                        },
                        method.stick,
                    ),
                });
                let is_sent = (was_reached || rank.is_some()) && send(*id, delivery);
                if if is_sent { rank.is_some() } else { was_reached } {
                    method.reached.push(Arc::downgrade(handler));
                }
            }
        }
    }
}
