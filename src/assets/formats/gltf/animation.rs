//! The first animation of a glTF file.

use std::ops::Range;

use anyhow::Result;
use glam::{Quat, Vec4, Vec4Swizzles};

use super::{accessor::Accessor, document::Document, nodes::Nodes};
use crate::{
    assets::formats::{check_clip_size, json::Lenient},
    model::skeleton::{Clip, JointPose},
};

/// Seconds. Keys that lie so far apart are taken for frames.
const FRAME_TIMES: Range<f32> = 1.0 / 125.0..1.0 / 11.0;
const USUAL_FRAME_TIME: f32 = 1.0 / 30.0;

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

/// The time from one frame to the next. Keys that an editor wrote for its frames keep that rate, so that an entity's
/// frame numbers mean what they do in Overte.
fn frame_time(channels: &[Channel<'_>]) -> f32 {
    let gaps = channels.iter().flat_map(|channel| {
        (1..channel.times.count).filter_map(|key| Some(channel.time(key)? - channel.time(key - 1)?))
    });
    let gaps = gaps.filter(|gap| FRAME_TIMES.contains(gap));
    gaps.reduce(f32::min)
        .map_or(USUAL_FRAME_TIME, |gap| gap.recip().round().recip())
}

/// Frames are evenly spaced from the first key to the last.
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
    let most_keys = channels.iter().map(|channel| channel.times.count).max();
    let track_count = nodes.order.len().max(channels.len());
    check_clip_size(most_keys.unwrap_or(0), track_count)?;
    let ends = channels.iter().flat_map(|channel| {
        [0, channel.times.count.saturating_sub(1)].map(|key| channel.time(key))
    });
    let ends = ends.flatten().filter(|time| time.is_finite());
    let start = ends.clone().reduce(f32::min).unwrap_or(0.0);
    let duration = ends.fold(start, f32::max) - start;
    // A long animation of few keys gets fewer frames rather than none.
    let steps = ((duration / frame_time(&channels)).round() as usize)
        .min(Clip::MAX_POSES / track_count - 1);
    let frames = steps + 1;
    // A hair late, so that rounding does not put a frame just before its key.
    let times = Vec::from_iter(
        (0..frames).map(|frame| start + duration * (frame as f32 + 1e-3) / steps.max(1) as f32),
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
