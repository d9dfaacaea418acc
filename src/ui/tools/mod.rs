//! The building tools in the world: selecting by pointing, and dragging by the handles or by a grab.

mod handles;
mod markers;

use std::collections::BTreeMap;

use glam::{DAffine3, DQuat, DVec3, Vec3};
use uuid::Uuid;

use self::{
    handles::{HandleDrag, Handles, PointerRay, snapped},
    markers::Markers,
};
use super::{
    beam,
    intent::{Intent, Reshape, WorldView},
    locomotion::is_click,
};
use crate::{
    base::{clock::Micros, pose::Pose},
    entity::prop,
    player::Player,
    stardust::{
        gestures::{Button, Gesture},
        input::Device,
        overlay::{Drawing, Shape},
        panel::{BuildRequest, Tool},
    },
    world::{
        World,
        build::picking::{has_marker, pick, size_of},
    },
};

/// An outline's thickness over its distance.
const OUTLINE_WIDTH: f64 = 0.0025;
/// In metres of the room. A larger entity is moved only by its handles, since a grab also walks and looks round.
const LARGEST_GRABBED: f64 = 5.0;
const BEAM_LENGTH: f32 = 3.0;

#[derive(Clone, Copy)]
pub struct ToolSettings {
    pub tool: Tool,
    /// The grid's step in metres, or 0.
    pub snap: f32,
    pub selected: Option<Uuid>,
}

#[derive(Default)]
pub struct Tools {
    pub markers: Markers,
    drag: Option<Drag>,
    /// Each device as it was when its button went down, which is a moment before that counts as a press.
    presses: BTreeMap<u64, Pose>,
}

struct Drag {
    device: u64,
    entity: Uuid,
    hold: Hold,
    first_ray: PointerRay,
    has_moved: bool,
}

enum Hold {
    Handle(HandleDrag),
    /// With the entity's pose relative to the device.
    Grab(Pose),
    /// A press that has just missed a handle. It must not turn into a teleport.
    Miss,
}

/// The selected entity.
#[derive(Clone, Copy)]
struct Target {
    id: Uuid,
    pose: Pose,
    size: Vec3,
    /// From its position to its middle, as a share of its size.
    offset: Vec3,
    is_locked: bool,
    has_marker: bool,
}

impl Tools {
    pub fn holder(&self) -> Option<u64> {
        self.drag.as_ref().map(|drag| drag.device)
    }

    /// One frame. Takes the buttons that it uses out of the gestures.
    pub fn follow(
        &mut self,
        settings: ToolSettings,
        gestures: &mut [Gesture],
        player: &Player,
        view: &dyn WorldView,
        aids: &mut Drawing,
        now: Micros,
    ) -> Vec<Intent> {
        let (world, to_world) = (view.world(), player.root_to_world());
        let metre = to_world.x_axis.length();
        let head = player
            .tracking()
            .map(|tracking| (tracking.feet * tracking.head).translation);
        let eye = to_world.transform_point3(head.unwrap_or_default().as_dvec3());
        self.markers.update(world, eye, metre, now);
        let target = settings
            .selected
            .and_then(|id| world.placed(id))
            .map(|(entity, pose)| Target {
                id: entity.id,
                pose,
                size: size_of(entity, view.models()),
                offset: entity.centre_offset(),
                is_locked: entity.flag(prop::LOCKED),
                has_marker: has_marker(entity),
            });
        let movable = target.filter(|target| !target.is_locked);
        let handles =
            movable.map(|target| Handles::of(settings.tool, target.pose, target.size, eye, metre));

        let mut intents = Vec::new();
        let is_lost = |drag: &mut Drag| {
            movable.is_none_or(|target| target.id != drag.entity)
                || gestures
                    .iter()
                    .all(|gesture| gesture.input.id != drag.device)
        };
        intents.extend(self.drag.take_if(is_lost).map(|_| Intent::Drag(None)));
        self.presses.retain(|id, _| {
            gestures
                .iter()
                .any(|gesture| gesture.input.id == *id && is_pressing(gesture))
        });
        for gesture in gestures {
            let device = Pose::of(to_world * gesture.ray.as_daffine3());
            let id = gesture.input.id;
            let pressed = match is_pressing(gesture) {
                true => *self.presses.entry(id).or_insert(device),
                false => device,
            };
            if gesture.input.device != Device::Pointer && !matches!(gesture.select, Button::Held(_))
            {
                aids.shapes.push(beam(gesture.ray, BEAM_LENGTH));
            }
            if let (None, Some(target), Some(handles)) = (&self.drag, movable, handles) {
                self.drag = self.begin_drag(gesture, pressed, (target, handles), view, metre);
            }
            let mut selects = self.drag.is_none() && is_click(gesture, view.hits(id));
            // A slow click on a marker is not meant for the floor behind it.
            if self.drag.is_none() && self.markers.pick(pressed.into()).is_some() {
                selects = matches!(gesture.select, Button::Released(_));
                gesture.select = Button::Up;
            }
            if let Some(drag) = self.drag.as_mut().filter(|drag| drag.device == id) {
                let is_pointer = gesture.input.device == Device::Pointer;
                let reshape = drag.follow(device, is_pointer, settings.snap.into(), metre);
                intents.extend(reshape.map(|to| Intent::Drag(Some(to))));
                let button = if matches!(drag.hold, Hold::Grab(_)) {
                    gesture.grab
                } else {
                    gesture.select
                };
                if !matches!(button, Button::Pressed | Button::Held(_)) {
                    selects = matches!(drag.hold, Hold::Miss) && !drag.has_moved;
                    self.drag = None;
                    intents.push(Intent::Drag(None));
                }
                (gesture.select, gesture.grab) = (Button::Up, Button::Up);
            }
            intents.extend(selects.then(|| {
                Intent::Panel(BuildRequest::Select(self.picked(pressed.into(), view)).into())
            }));
        }

        let to_root = to_world.inverse();
        let edges = target
            .into_iter()
            .flat_map(|target| outline(world, target, eye));
        aids.shapes
            .extend(edges.map(|edge| (Shape::Edge, (to_root * edge).as_affine3a())));
        aids.shapes.extend(handles.map(|handles| {
            let placement = handles.pose.to_precise_affine()
                * DAffine3::from_scale(DVec3::splat(handles.length));
            (
                Shape::Handles(handles.tool),
                (to_root * placement).as_affine3a(),
            )
        }));
        intents
    }

    fn picked(&self, ray: PointerRay, view: &dyn WorldView) -> Option<Uuid> {
        let surface = pick(
            view.world(),
            view.models(),
            view.cutaway(),
            view.eye(),
            ray.origin,
            ray.direction,
        );
        let hits = self.markers.pick(ray).into_iter().chain(surface);
        hits.min_by(|a, b| a.1.total_cmp(&b.1)).map(|(id, _)| id)
    }

    fn begin_drag(
        &self,
        gesture: &Gesture,
        device: Pose,
        (target, handles): (Target, Handles),
        view: &dyn WorldView,
        metre: f64,
    ) -> Option<Drag> {
        let ray = PointerRay::from(device);
        let is_small =
            f64::from(target.size.max_element()) < LARGEST_GRABBED * metre || target.has_marker;
        let hold = match (gesture.select, gesture.grab) {
            (Button::Pressed, _) => match handles.take_hold(ray) {
                Some(handle) => Hold::Handle(handle),
                None => handles.is_near(ray).then_some(Hold::Miss)?,
            },
            (_, Button::Pressed) if is_small && self.picked(ray, view) == Some(target.id) => {
                Hold::Grab(device.inverse() * target.pose)
            }
            _ => return None,
        };
        Some(Drag {
            device: gesture.input.id,
            entity: target.id,
            hold,
            first_ray: ray,
            has_moved: false,
        })
    }
}

fn is_pressing(gesture: &Gesture) -> bool {
    let buttons = gesture.input.buttons;
    buttons.select || buttons.grab || gesture.select != Button::Up
}

impl Drag {
    /// Nothing until the device has moved, so that a click on a handle does not snap the entity.
    fn follow(&mut self, device: Pose, is_pointer: bool, snap: f64, metre: f64) -> Option<Reshape> {
        let ray = PointerRay::from(device);
        let tip = |ray: PointerRay| ray.origin / metre + ray.direction;
        self.has_moved |= tip(ray).distance(tip(self.first_ray)) > 0.004;
        match &self.hold {
            _ if !self.has_moved => None,
            Hold::Miss => None,
            Hold::Handle(handle) => handle.follow(ray, snap),
            Hold::Grab(grip) => {
                let pose = device * *grip;
                Some(Reshape {
                    position: Some(pose.position.map(|number| snapped(number, snap))),
                    rotation: (!is_pointer && snap == 0.0).then_some(pose.rotation),
                    dimensions: None,
                })
            }
        }
    }
}

/// The twelve edges of the entity's box as it is seen, each as a unit cube's place in the world.
fn outline(world: &World, mut target: Target, eye: DVec3) -> impl Iterator<Item = DAffine3> {
    if let Some((_, pose)) = world.seen_from(target.id, eye) {
        target.pose = pose;
    }
    let size = target.size.as_dvec3();
    (0..12).map(move |edge: usize| {
        let (axis, mut middle) = (edge % 3, DVec3::ZERO);
        middle[(axis + 1) % 3] = (edge / 3 % 2) as f64 - 0.5;
        middle[(axis + 2) % 3] = (edge / 6) as f64 - 0.5;
        let middle = (middle + target.offset.as_dvec3()) * size;
        let mut scale = DVec3::splat(target.pose.transform(middle).distance(eye) * OUTLINE_WIDTH);
        scale[axis] += size[axis];
        target.pose.to_precise_affine()
            * DAffine3::from_scale_rotation_translation(scale, DQuat::IDENTITY, middle)
    })
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::{
        entity::Change,
        testing::{entity, id},
    };

    #[test]
    fn a_billboards_outline_turns_with_it() {
        let mut world = World::default();
        world.apply(Change::Add(entity(
            1,
            json!({"type": "Image", "billboardMode": "yaw"}),
        )));
        let target = Target {
            id: id(1),
            pose: Default::default(),
            size: glam::vec3(2.0, 1.0, 0.0),
            offset: Default::default(),
            is_locked: false,
            has_marker: false,
        };
        let edges = outline(&world, target, DVec3::X * 5.0);
        let reach = edges.fold(DVec3::ZERO, |reach, edge| reach.max(edge.translation));
        assert!(
            reach.abs_diff_eq(DVec3::new(0.0, 0.5, 1.0), 1e-6),
            "{reach}"
        );
    }
}
