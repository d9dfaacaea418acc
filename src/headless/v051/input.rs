//! Fields and input handlers.

use std::sync::{Arc, Mutex};

use anyhow::{Result, bail};
use stardust_xr_fusion_051::{
    fields::Shape,
    input::{Finger, Hand, InputData, InputDataType, Joint, Pointer, Tip},
    values::Datamap,
};
use stardust_xr_protocol::field::Shape as NewerShape;
use stardust_xr_wire::messenger::MessageSenderHandle;

use super::{Client, Content, decode, encode, id_of};
use crate::{
    base::lock,
    headless::input::{DEVICES, InputDelivery, InputField, Recipient, Routing},
    stardust::input::Device,
};

/// The node of the first input method.
const FIRST_METHOD: u64 = 1 << 40;
/// Each handler has a range of nodes of its own for the methods, as in the real server.
const METHODS: u64 = DEVICES.len() as u64;
const MEMBERS: [&str; 7] = [
    "create_field",
    "set_shape",
    "create_input_handler",
    "try_capture",
    "release",
    "export_field",
    "export_spatial",
];

fn newer(shape: Shape) -> Result<NewerShape> {
    Ok(match shape {
        Shape::Box(size) => NewerShape::Box { size },
        Shape::Sphere(radius) => NewerShape::Sphere { radius },
        Shape::Torus(torus) => NewerShape::Torus {
            major_radius: torus.radius_a,
            minor_radius: torus.radius_b,
        },
        _ => bail!("a field's shape that the built-in compositor does not support"),
    })
}

impl Client {
    fn field(&self, id: u64) -> Result<Arc<InputField>> {
        let Content::Field(field) = self.node(id)?.content else {
            bail!("node {id} is not a field")
        };
        Ok(field)
    }

    pub(super) fn input_call(&self, node: u64, member: u64, data: &[u8]) -> Result<Vec<u8>> {
        match MEMBERS
            .into_iter()
            .find(|name| id_of(name) == member)
            .unwrap_or_default()
        {
            "create_field" => {
                let (id, parent, transform, shape) = decode(data)?;
                let shape = Mutex::new(newer(shape)?);
                self.create(id, parent, transform, |space| {
                    Ok(Content::Field(Arc::new(InputField {
                        space: space.clone(),
                        shape,
                    })))
                })?;
            }
            "set_shape" => *lock(&self.field(node)?.shape) = newer(decode(data)?)?,
            "create_input_handler" => {
                let (id, parent, transform, field) = decode(data)?;
                let field = self.field(field)?;
                let outbox = self.outbox.clone();
                let send =
                    Box::new(move |method, delivery| send(&outbox, id, method, delivery).is_ok());
                self.create(id, parent, transform, |space| {
                    Ok(Content::Handler(lock(&self.room.inputs).add(
                        field,
                        Recipient::Input(space.clone(), Routing::Nearest, send),
                    )))
                })?;
            }
            name @ ("try_capture" | "release") => {
                let Content::Handler(handler) = self.node(decode(data)?)?.content else {
                    bail!("only an input handler can capture")
                };
                lock(&self.room.inputs)
                    .methods
                    .entry((node.wrapping_sub(FIRST_METHOD) % METHODS) as usize)
                    .and_modify(|method| {
                        method.set_captor(&Arc::downgrade(&handler), name == "try_capture")
                    });
            }
            "export_field" | "export_spatial" => return encode(node),
            _ => bail!("a call that the built-in compositor does not support"),
        }
        Ok(Vec::new())
    }
}

fn send(
    outbox: &MessageSenderHandle,
    handler: u64,
    method: usize,
    delivery: Option<InputDelivery>,
) -> Result<()> {
    let id = FIRST_METHOD + handler % (1 << 20) * METHODS + method as u64;
    let (member, body) = match delivery {
        None => ("input_left", encode(id)?),
        Some(delivery) if delivery.is_first => (
            "input_sent",
            encode((id, input_data(id, method, &delivery)?))?,
        ),
        Some(delivery) => ("input_updated", encode(input_data(id, method, &delivery)?)?),
    };
    Ok(outbox.signal(
        handler,
        id_of("InputHandler"),
        id_of(member),
        &body,
        Vec::new(),
    )?)
}

fn input_data(id: u64, method: usize, delivery: &InputDelivery) -> Result<InputData> {
    let (name, device) = DEVICES[method];
    let (_, rotation, position) = delivery.pose.to_scale_rotation_translation();
    let origin = position.into();
    let orientation = rotation.into();
    let joint = Joint {
        position: origin,
        rotation: orientation,
        ..Joint::default()
    };
    let mut datamap = serde_json::Value::from_iter(delivery.levels.iter().copied());
    // This release counts a wheel's turn toward the user as positive.
    let (stick, [right, forward]) = (delivery.stick.0, delivery.stick.1.to_array());
    datamap[stick] = [
        right,
        if device == Device::Pointer {
            -forward
        } else {
            forward
        },
    ]
    .into();
    Ok(InputData {
        id,
        input: match device {
            Device::Pointer => InputDataType::Pointer(Pointer {
                origin,
                orientation,
                deepest_point: origin,
            }),
            Device::Controller => InputDataType::Tip(Tip {
                origin,
                orientation,
            }),
            Device::Hand => InputDataType::Hand(Hand {
                right: name.starts_with("right"),
                palm: joint.clone(),
                index: Finger {
                    tip: joint,
                    ..Finger::default()
                },
                ..Hand::default()
            }),
        },
        distance: delivery.distance,
        datamap: Datamap::from_typed(datamap)?,
        order: delivery.order,
        captured: delivery.is_captured,
    })
}
