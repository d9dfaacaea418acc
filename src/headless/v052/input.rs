//! Fields, and the interfaces that clients offer on them: input handlers, keyboards, posing and derezzing.

use std::sync::{
    Arc, Mutex, Weak,
    atomic::{AtomicBool, Ordering},
};

use gluon_ipc::{Context, Handler, Interface, Ref, RefExt};
use stardust_xr_molecules::{
    derezzable::protocol::Derezzable,
    keyboard_handler::protocol::{KeyEvent, KeyboardHandler, ModifierState},
    transformable::protocol::Poseable,
};
use stardust_xr_protocol::{
    field::{
        CreatedField, Field, FieldHandler, FieldInterfaceHandler, FieldRef, FieldSample,
        RayMarchResult, Shape,
    },
    keymap::Keymap,
    query::{
        QueryInterfaceHandler, QueryableError, QueryableId, QueryableInterface,
        QueryableInterfaceHandler, QueryableObject, QueryableObjectHandler,
    },
    spatial::{Spatial, SpatialRef},
    suis::{
        Chirality, DatamapData, Finger, Hand, InputDataType, InputHandler, InputMethod,
        InputMethodCapture, InputMethodCaptureHandler, InputMethodHandler, Joint, Pointer,
        SemanticData, SpatialData, Thumb, Tip,
    },
    types::{CreateError, Timestamp, Vec3F},
};

use super::{SpaceRef, inert, own_space_of, serve, space_of, to_pose, unsupported};
use crate::{
    base::lock,
    headless::{
        Room,
        input::{self, DEVICES, InputDelivery, Recipient, Routing},
    },
    stardust::{
        input::Device,
        keys::{SHIFT_MASK, SHIFTS},
    },
};

fn no_sample(room: &Room) -> FieldSample {
    unsupported(room);
    FieldSample {
        distance: 0.0,
        gradient: [0.0; 3].into(),
        closest_point: [0.0; 3].into(),
    }
}

#[derive(Handler)]
pub struct Fields(pub Arc<Room>);

impl FieldInterfaceHandler for Fields {
    async fn create_field(
        &self,
        _: Context,
        spatial: Spatial,
        shape: Shape,
    ) -> Result<CreatedField, CreateError> {
        let field = input::InputField {
            space: own_space_of(&spatial).ok_or(CreateError::InvalidRef)?,
            shape: Mutex::new(shape),
        };
        field.space.note_field();
        Ok(CreatedField {
            field: serve(FieldObject(self.0.clone(), Arc::new(field))),
            field_ref: inert(None),
        })
    }

    async fn sample(&self, _: Context, _: FieldRef, _: SpatialRef, _: Vec3F) -> FieldSample {
        no_sample(&self.0)
    }

    async fn ray_march(
        &self,
        _: Context,
        _: FieldRef,
        _: SpatialRef,
        _: Vec3F,
        _: Vec3F,
    ) -> Option<RayMarchResult> {
        unsupported(&self.0);
        None
    }
}

#[derive(Handler)]
struct FieldObject(Arc<Room>, Arc<input::InputField>);

impl FieldHandler for FieldObject {
    async fn field_ref(&self, _: Context) -> FieldRef {
        inert(None)
    }

    async fn set_shape(&self, _: Context, shape: Shape) {
        *lock(&self.1.shape) = shape;
    }

    async fn sample(&self, _: Context, _: SpatialRef, _: Vec3F) -> FieldSample {
        no_sample(&self.0)
    }

    async fn ray_march(
        &self,
        _: Context,
        _: SpatialRef,
        _: Vec3F,
        _: Vec3F,
    ) -> Option<RayMarchResult> {
        unsupported(&self.0);
        None
    }
}

#[derive(Handler)]
pub struct Queries(Arc<Room>, Arc<[InputMethod]>, Known);

/// A client's input handlers.
type Known = Arc<Mutex<Vec<(InputHandler, Weak<input::Handler>)>>>;

impl Queries {
    pub fn new(room: &Arc<Room>) -> Self {
        let known = Known::default();
        let methods =
            (0..DEVICES.len()).map(|id| serve(MethodObject(room.clone(), id, known.clone())));
        Self(room.clone(), methods.collect(), known)
    }
}

impl QueryInterfaceHandler for Queries {
    async fn register_queryable(
        &self,
        _: Context,
        _: Spatial,
        field: Field,
    ) -> Result<QueryableObject, QueryableError> {
        let field = field
            .local_handler::<FieldObject>()
            .ok_or(QueryableError::NotOwnedField)?
            .1
            .clone();
        Ok(serve(Queryable(
            self.0.clone(),
            field,
            self.1.clone(),
            self.2.clone(),
        )))
    }
}

#[derive(Handler)]
struct Queryable(Arc<Room>, Arc<input::InputField>, Arc<[InputMethod]>, Known);

/// The client's handler is found for as long as this lives.
#[derive(Handler)]
struct Offer {
    _handler: Option<Arc<input::Handler>>,
}

impl QueryableInterfaceHandler for Offer {}

impl QueryableObjectHandler for Queryable {
    async fn id(&self, _: Context) -> QueryableId {
        QueryableId {
            id: Arc::as_ptr(&self.1).addr() as u64,
        }
    }

    async fn add_interface(
        &self,
        _: Context,
        interface: Ref,
        name: String,
    ) -> Result<QueryableInterface, QueryableError> {
        let known = interface.clone();
        let recipient = match name.as_str() {
            InputHandler::QUERY_INTERFACE => {
                let handler = InputHandler::from_ref(interface);
                let space = handler
                    .get_spatial()
                    .await
                    .ok()
                    .as_ref()
                    .and_then(space_of)
                    .ok_or(QueryableError::NotOwnedSpatial)?;
                let methods = self.2.clone();
                Some(Recipient::Input(
                    space,
                    Routing::AllInReach,
                    Box::new(move |id, delivery| send(&handler, &methods[id], id, delivery)),
                ))
            }
            KeyboardHandler::ID => {
                let (handler, keymap): (_, Keymap) =
                    (KeyboardHandler::from_ref(interface), inert(None));
                let is_shifted = AtomicBool::new(false);
                Some(Recipient::Keys(Box::new(move |keycode, pressed| {
                    if SHIFTS.contains(&keycode) {
                        is_shifted.store(pressed, Ordering::Relaxed);
                    }
                    let modifiers = ModifierState {
                        depressed: SHIFT_MASK * u32::from(is_shifted.load(Ordering::Relaxed)),
                        latched: 0,
                        locked: 0,
                        layout_group: 0,
                    };
                    handler
                        .key(
                            KeyEvent {
                                keycode,
                                pressed,
                                modifiers,
                                keymap: keymap.clone(),
                            },
                            None,
                        )
                        .is_ok()
                })))
            }
            Derezzable::ID => {
                let handler = Derezzable::from_ref(interface);
                Some(Recipient::Derez(Box::new(move || _ = handler.derez())))
            }
            Poseable::ID => {
                let (handler, root): (_, SpatialRef) = (
                    Poseable::from_ref(interface),
                    serve(SpaceRef(self.0.root.clone())),
                );
                Some(Recipient::Pose(Box::new(move |pose| {
                    _ = handler.set_relative_pose(root.clone(), to_pose(pose))
                })))
            }
            _ => None,
        };
        let handler =
            recipient.map(|recipient| lock(&self.0.inputs).add(self.1.clone(), recipient));
        lock(&self.3).retain(|(_, handler)| handler.strong_count() > 0);
        lock(&self.3).extend(handler.iter().map(|handler| {
            (
                InputHandler::from_ref(known.clone()),
                Arc::downgrade(handler),
            )
        }));
        Ok(serve(Offer { _handler: handler }))
    }
}

fn send(
    handler: &InputHandler,
    method: &InputMethod,
    id: usize,
    delivery: Option<InputDelivery>,
) -> bool {
    let method = method.clone();
    let time = Timestamp::now();
    let Some(delivery) = delivery else {
        return handler.input_left(method, time).is_ok();
    };
    let InputDelivery { pose, distance, .. } = delivery;
    let pose = to_pose(pose);
    let (name, device) = DEVICES[id];
    let chirality = if name.starts_with("left") {
        Chirality::Left
    } else {
        Chirality::Right
    };
    let joint = Joint {
        pose,
        radius: 0.01,
        distance,
    };
    let finger = Finger {
        tip: joint,
        distal: joint,
        intermediate: joint,
        proximal: joint,
        metacarpal: joint,
    };
    let thumb = Thumb {
        tip: joint,
        distal: joint,
        proximal: joint,
        metacarpal: joint,
    };
    let input = match device {
        Device::Pointer => InputDataType::Pointer {
            data: Pointer {
                pose,
                deepest_point: 0.0,
            },
        },
        Device::Controller => InputDataType::Tip {
            data: Tip {
                pose,
                chirality: Some(chirality),
                grip_pose: None,
                grip_surface_pose: None,
                simulated_hand: None,
            },
        },
        Device::Hand => InputDataType::Hand {
            data: Hand {
                chirality,
                thumb,
                index: finger,
                middle: finger,
                ring: finger,
                little: finger,
                palm: joint,
                wrist: joint,
                elbow: None,
            },
        },
    };
    let levels = delivery
        .levels
        .into_iter()
        .map(|(name, value)| (name.into(), DatamapData::Float { value }));
    let stick = (
        delivery.stick.0.into(),
        DatamapData::Vec2 {
            value: delivery.stick.1.into(),
        },
    );
    let semantic = SemanticData {
        datamap: levels.chain([stick]).collect(),
        order: delivery.order,
        captured: delivery.is_captured,
    };
    let spatial = SpatialData { input, distance };
    match delivery.is_first {
        true => handler
            .input_gained(method, time, spatial, semantic)
            .is_ok(),
        false => handler
            .input_updated(method, time, spatial, semantic)
            .is_ok(),
    }
}

#[derive(Handler)]
struct MethodObject(Arc<Room>, usize, Known);

impl InputMethodHandler for MethodObject {
    async fn request_capture(
        &self,
        _: Context,
        handler: InputHandler,
    ) -> Option<InputMethodCapture> {
        let captor = lock(&self.2)
            .iter()
            .find(|(known, _)| *known == handler)?
            .1
            .clone();
        lock(&self.0.inputs)
            .methods
            .get_mut(&self.1)?
            .set_captor(&captor, true);
        Some(serve(Capture(self.0.clone(), self.1, captor)))
    }

    async fn get_spatial_data(
        &self,
        _: Context,
        _: InputHandler,
        _: Timestamp,
    ) -> Option<SpatialData> {
        unsupported(&self.0);
        None
    }
}

#[derive(Handler)]
struct Capture(Arc<Room>, usize, Weak<input::Handler>);

impl InputMethodCaptureHandler for Capture {}

impl Drop for Capture {
    fn drop(&mut self) {
        lock(&self.0.inputs)
            .methods
            .entry(self.1)
            .and_modify(|method| method.set_captor(&self.2, false));
    }
}
