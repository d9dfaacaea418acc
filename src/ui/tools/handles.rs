//! Where the selected entity's handles are, and what dragging one does. Everything here is in the world's frame.

use glam::{DQuat, DVec3, Vec3};

use crate::{
    base::pose::Pose,
    stardust::{handles::ring_point, panel::Tool},
    ui::intent::Reshape,
};

/// A handle's length over its distance from the eye.
const APPARENT_SIZE: f64 = 0.13;
/// In metres of the room. Handles come this near, so that their own entity does not hide them.
const NEAREST: f64 = 0.8;
/// How close a ray must come, in handle lengths.
const TOLERANCE: f64 = 0.14;
/// From the middle, in handle lengths.
const NEAR_MISS: f64 = 1.5;
const SNAP_DEGREES: f64 = 15.0;
const SMALLEST_SIZE: f64 = 0.01;
/// A ring that is seen more edge on than this cosine is dragged along its tangent.
const EDGE_ON: f64 = 0.25;

#[derive(Clone, Copy)]
pub struct PointerRay {
    pub origin: DVec3,
    /// Of unit length.
    pub direction: DVec3,
}

#[derive(Clone, Copy)]
pub struct Handles {
    pub tool: Tool,
    /// On the line from the eye to the entity.
    pub pose: Pose,
    pub length: f64,
    /// How much farther than the handles the entity is.
    leverage: f64,
    entity: Pose,
    dimensions: Vec3,
}

/// A handle as it was when it was taken hold of.
#[derive(Clone, Copy)]
pub struct HandleDrag {
    handles: Handles,
    /// Nothing for the middle, which scales all three.
    axis: Option<usize>,
    point: DVec3,
    ray: PointerRay,
}

pub fn snapped(number: f64, step: f64) -> f64 {
    if step > 0.0 {
        (number / step).round() * step
    } else {
        number
    }
}

impl From<Pose> for PointerRay {
    fn from(device: Pose) -> Self {
        Self {
            origin: device.position,
            direction: device.rotation * DVec3::NEG_Z,
        }
    }
}

impl PointerRay {
    /// How far along the ray a point is, and how far from it.
    pub fn passes(self, point: DVec3) -> (f64, f64) {
        let along = (point - self.origin).dot(self.direction).max(0.0);
        (along, point.distance(self.origin + self.direction * along))
    }

    /// How far along a line the ray comes nearest to it. Nothing if they are nearly parallel, or part.
    fn along_line(self, start: DVec3, axis: DVec3) -> Option<f64> {
        let across = (self.direction - axis * axis.dot(self.direction)).try_normalize()?;
        Some((self.on_plane(start, across)? - start).dot(axis))
    }

    fn on_plane(self, point: DVec3, normal: DVec3) -> Option<DVec3> {
        let slope = self.direction.dot(normal);
        let distance = (point - self.origin).dot(normal) / slope;
        (slope.abs() > 0.02 && distance > -1.0).then(|| self.origin + self.direction * distance)
    }
}

impl Handles {
    /// `metre` is one metre of the room.
    pub fn of(tool: Tool, entity: Pose, dimensions: Vec3, eye: DVec3, metre: f64) -> Self {
        let distance = entity.position.distance(eye).max(0.05 * metre);
        let clear = (distance - f64::from(dimensions.length()) / 2.0) / (1.0 + APPARENT_SIZE);
        let shown_at = clear.max(NEAREST * metre).min(distance);
        Self {
            tool,
            pose: Pose {
                position: eye.lerp(entity.position, shown_at / distance),
                // Only an entity's own axes can be scaled.
                rotation: if tool == Tool::Scale {
                    entity.rotation
                } else {
                    DQuat::IDENTITY
                },
            },
            length: shown_at * APPARENT_SIZE,
            leverage: distance / shown_at,
            entity,
            dimensions,
        }
    }

    /// Where the handles seem to be. A ray from a hand may be aimed there, and so pass those that are drawn.
    fn at_the_entity(self) -> Self {
        Self {
            pose: Pose {
                position: self.entity.position,
                ..self.pose
            },
            length: self.length * self.leverage,
            leverage: 1.0,
            ..self
        }
    }

    pub fn is_near(self, ray: PointerRay) -> bool {
        [self, self.at_the_entity()]
            .iter()
            .any(|handles| ray.passes(handles.pose.position).1 < NEAR_MISS * handles.length)
    }

    pub fn take_hold(self, ray: PointerRay) -> Option<HandleDrag> {
        self.met_by(ray)
            .or_else(|| self.at_the_entity().met_by(ray))
    }

    fn met_by(self, ray: PointerRay) -> Option<HandleDrag> {
        const SAMPLES: usize = 48;
        let on_axis = |axis: usize| {
            (0..SAMPLES).map(move |sample| {
                let share = sample as f32 / SAMPLES as f32;
                let point = match self.tool {
                    Tool::Turn => ring_point(axis, share),
                    _ => Vec3::AXES[axis] * (0.3 + 0.85 * share),
                };
                (Some(axis), point)
            })
        };
        let middle = (self.tool == Tool::Scale).then_some((None, Vec3::ZERO));
        let misses = (0..3).flat_map(on_axis).chain(middle).map(|(axis, point)| {
            let point = self.pose.transform(point.as_dvec3() * self.length);
            (ray.passes(point).1, axis, point)
        });
        let (miss, axis, point) = misses.min_by(|a, b| a.0.total_cmp(&b.0))?;
        (miss < TOLERANCE * self.length).then_some(HandleDrag {
            handles: self,
            axis,
            point,
            ray,
        })
    }
}

impl HandleDrag {
    /// `snap` is the grid's step, or 0. Nothing while the ray points where the handle cannot go.
    pub fn follow(&self, ray: PointerRay, snap: f64) -> Option<Reshape> {
        let Handles {
            tool,
            pose,
            length,
            leverage,
            entity,
            dimensions,
        } = self.handles;
        let slid = |along: DVec3| {
            Some(ray.along_line(self.point, along)? - self.ray.along_line(self.point, along)?)
        };
        let mut reshape = Reshape::default();
        let Some(index) = self.axis else {
            let up =
                (DVec3::Y - self.ray.direction * self.ray.direction.y).normalize_or(DVec3::NEG_Z);
            let longest = f64::from(dimensions.max_element());
            let wanted = longest * (slid(up)? / length).clamp(-8.0, 8.0).exp2();
            reshape.dimensions = Some(
                dimensions * (snapped(wanted, snap).max(snap).max(SMALLEST_SIZE) / longest) as f32,
            );
            return Some(reshape);
        };
        let axis = pose.rotation * DVec3::AXES[index];
        match tool {
            Tool::Move => {
                let position = reshape.position.insert(entity.position);
                position[index] = snapped(position[index] + slid(axis)? * leverage, snap);
            }
            Tool::Scale => {
                let size = reshape.dimensions.insert(dimensions);
                let wanted = f64::from(size[index])
                    * (1.0 + slid(axis)? / self.point.distance(pose.position));
                size[index] = snapped(wanted, snap).max(snap).max(SMALLEST_SIZE) as f32;
            }
            Tool::Turn => {
                let angle = if self.ray.direction.dot(axis).abs() > EDGE_ON {
                    let from = self.ray.on_plane(pose.position, axis)? - pose.position;
                    let to = ray.on_plane(pose.position, axis)? - pose.position;
                    f64::atan2(from.cross(to).dot(axis), from.dot(to))
                } else {
                    slid(self.ray.direction.cross(axis).normalize())? / length
                };
                let step = if snap > 0.0 {
                    SNAP_DEGREES.to_radians()
                } else {
                    0.0
                };
                reshape.rotation =
                    Some(DQuat::from_axis_angle(axis, snapped(angle, step)) * entity.rotation);
            }
        }
        Some(reshape)
    }
}

#[cfg(test)]
mod tests {
    use glam::{dvec3, vec3};

    use super::*;

    const EYE: DVec3 = DVec3::new(0.0, 0.0, 5.0);

    /// Drags from one point to another, both in handle lengths from the entity, as a mouse at the eye would.
    fn drag(tool: Tool, from: DVec3, to: DVec3, snap: f64) -> Option<Reshape> {
        let handles = Handles::of(tool, Pose::default(), vec3(1.0, 2.0, 1.0), EYE, 1.0);
        let ray = |point: DVec3| PointerRay {
            origin: EYE,
            direction: (handles.pose.position + point * handles.length - EYE).normalize(),
        };
        handles.take_hold(ray(from))?.follow(ray(to), snap)
    }

    #[test]
    fn an_entity_follows_the_pointer_along_its_handle_and_snaps() {
        let moved = |snap| {
            drag(Tool::Move, DVec3::X, dvec3(2.0, 0.0, 0.0), snap)
                .unwrap()
                .position
                .unwrap()
        };
        assert!(moved(0.0).abs_diff_eq(DVec3::X * 5.0 * APPARENT_SIZE, 1e-9));
        assert_eq!(moved(0.5), DVec3::X * 0.5);
        assert_eq!(drag(Tool::Move, dvec3(0.7, 0.7, 0.0), DVec3::X, 0.0), None);

        let scaled = |from, to| {
            drag(Tool::Scale, from, to, 0.1)
                .unwrap()
                .dimensions
                .unwrap()
        };
        assert_eq!(scaled(DVec3::Y, DVec3::Y * 1.5), vec3(1.0, 3.0, 1.0));
        assert_eq!(scaled(DVec3::Y, DVec3::NEG_Y), vec3(1.0, 0.1, 1.0));
    }

    #[test]
    fn a_hand_below_the_eye_takes_a_handle_where_it_is_drawn_or_where_it_seems_to_be() {
        let handles = Handles::of(Tool::Move, Pose::default(), Vec3::splat(2.0), EYE, 1.0);
        let origin = EYE + dvec3(0.3, -0.5, -0.2);
        for shown in [handles, handles.at_the_entity()] {
            let direction = (shown.pose.position + DVec3::X * shown.length - origin).normalize();
            assert_eq!(
                handles
                    .take_hold(PointerRay { origin, direction })
                    .unwrap()
                    .axis,
                Some(0)
            );
        }
    }

    #[test]
    fn a_ring_turns_the_way_that_it_is_pulled_even_edge_on() {
        let turned = |from, to| drag(Tool::Turn, from, to, 0.1).unwrap().rotation.unwrap();
        let face_on = turned(dvec3(0.7, 0.7, 0.0), dvec3(-0.7, 0.72, 0.0));
        assert!(face_on.abs_diff_eq(DQuat::from_rotation_z(90_f64.to_radians()), 1e-9));
        let edge_on = turned(dvec3(0.4, 0.0, 0.0), dvec3(0.93, 0.0, 0.0));
        assert!(
            edge_on.abs_diff_eq(DQuat::from_rotation_y(30_f64.to_radians()), 1e-9),
            "{edge_on}"
        );
    }
}
