//! The first animation of a glTF file.

use anyhow::Result;
use glam::{Quat, Vec4, Vec4Swizzles};

use super::{accessor::Accessor, document::Document, nodes::Nodes};
use crate::{
    assets::formats::{check_clip_size, json::Lenient},
    model::skeleton::{Clip, JointPose},
};

struct Channel<'a> {
    node: usize,
    path: &'a str,
    times: Accessor<'a>,
    values: Accessor<'a>,
    interpolation: &'a str,
}

impl Channel<'_> {
    fn time(&self, key: usize) -> Option<f32> {
        (key < self.times.count).then(|| Some(self.times.vector(key)?.x))?
    }

    fn value(&self, key: usize) -> Option<Vec4> {
        // A spline stores a tangent on either side of each value.
        self.values.vector(if self.interpolation == "CUBICSPLINE" {
            3 * key + 1
        } else {
            key
        })
    }

    /// `key` remembers how far an earlier time got.
    fn value_at(&self, time: f32, key: &mut usize) -> Option<Vec4> {
        while self.time(*key + 1).is_some_and(|next| next <= time) {
            *key += 1;
        }
        let from = self.value(*key)?;
        let since = self.time(*key)?;
        let next = self.time(*key + 1).zip(self.value(*key + 1));
        Some(match next {
            Some((until, to)) if time > since && self.interpolation != "STEP" => {
                let is_flipped = self.path == "rotation" && from.dot(to) < 0.0;
                from.lerp(
                    if is_flipped { -to } else { to },
                    (time - since) / (until - since),
                )
            }
            _ => from,
        })
    }
}

/// The channel with the most keys gives the frames.
pub fn clip(document: &Document) -> Result<Clip> {
    let json = &document.json;
    let nodes = Nodes::arrange(json["nodes"].items())?;
    let animation = &json["animations"][0];
    let channels = animation["channels"].items().iter().filter_map(|channel| {
        let sampler = animation["samplers"].at(&channel["sampler"]);
        let path = channel["target"]["path"].as_str()?;
        let values = Accessor::open(document, &sampler["output"]).ok()?;
        Some(Channel {
            node: channel["target"]["node"].whole()?,
            path,
            times: Accessor::open(document, &sampler["input"]).ok()?,
            values: if path == "rotation" {
                values.into_normalized()
            } else {
                values
            },
            interpolation: sampler["interpolation"].as_str().unwrap_or_default(),
        })
    });
    let channels = Vec::from_iter(
        channels.filter(|channel| matches!(channel.path, "rotation" | "translation")),
    );
    let longest = channels.iter().max_by_key(|channel| channel.times.count);
    let frames = longest.map_or(0, |channel| channel.times.count);
    check_clip_size(frames, nodes.order.len().max(channels.len()))?;
    let times = Vec::from_iter(
        (0..frames).map(|key| longest.and_then(|channel| channel.time(key)).unwrap_or(0.0)),
    );

    let joints = nodes.skeleton(json["nodes"].items()).joints;
    let mut tracks = Vec::from_iter(
        joints
            .into_iter()
            .map(|joint| (joint.name, vec![joint.rest; frames])),
    );
    for channel in &channels {
        let Some(joint) = nodes.joint_of.get(channel.node) else {
            continue;
        };
        let mut key = 0;
        for (time, pose) in times.iter().zip(&mut tracks[*joint].1) {
            *pose = match (channel.value_at(*time, &mut key), channel.path) {
                (Some(value), "rotation") => {
                    JointPose::new(pose.scale, Quat::from_vec4(value), pose.translation)
                }
                (Some(value), _) => JointPose::new(pose.scale, pose.rotation, value.xyz()),
                (None, _) => *pose,
            };
        }
    }
    Ok(Clip { tracks })
}
