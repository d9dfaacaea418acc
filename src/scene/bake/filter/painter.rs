//! Decides whether a node's filter needs a new picture, or the node a new bake, and makes the picture's file.

use std::sync::Arc;

use anyhow::Result;
use glam::{DVec3, Vec3, Vec4};
use image::codecs::png::{CompressionType, FilterType, PngEncoder};
use lru::LruCache;

use super::{
    map::FilterMap,
    picture::{Sight, paint},
};
use crate::{
    assets::cache::Cache,
    base::{color::visible_difference, file::CachedFile, fingerprint::Fingerprint, pose::Pose},
    model::{filter::FILTER_GAIN, update::FilterTag},
    scene::bake::light::{LightInput, levels::LightSource, probe::Probe},
};

/// The change of haze that is worth a picture, as a share of the sRGB range over a surface as dark as the second.
const HAZE_FOR_A_PICTURE: f32 = 0.02;
const DARK_SURFACE: f32 = 0.03;
/// The step that is worth fading textures anew: in metres, or as a share of the node's distance.
const STEP_FOR_A_PICTURE: (f32, f32) = (0.5, 0.15);
/// The change of haze that is worth a bake, as a share of full cover.
const HAZE_FOR_A_BAKE: f32 = 0.08;
/// The visible difference in light that is worth a bake.
const LIGHT_FOR_A_BAKE: f32 = 0.04;
/// A mover is not baked again within this many metres of where it last was.
const NEAREST_RESHADE: f64 = 0.5;
/// The ratios by which a mover's light is changed come in this many steps to a doubling.
const RATIO_STEPS: f32 = 16.0;
/// Pictures are kept up to this size, since a pulse comes round to the same ones.
const RECENT_BYTES: usize = 32 << 20;
/// What a file takes on disk, however small.
const BLOCK_BYTES: usize = 4096;

pub struct Painter {
    cache: Arc<Cache>,
    /// By all that they were painted from, each with its size.
    recent: LruCache<blake3::Hash, (CachedFile, usize)>,
    recent_bytes: usize,
}

#[derive(Clone)]
pub struct Subject {
    pub tag: FilterTag,
    pub map: Arc<FilterMap>,
    /// Where the node was baked, and where it is.
    pub shaded_at: Pose,
    pub pose: Pose,
    pub painted: Option<Arc<Painted>>,
}

/// A picture, and what it was painted for.
pub struct Painted {
    /// Nothing if the node is right as it was baked.
    pub picture: Option<CachedFile>,
    /// One for each of the map's sources.
    levels: Vec<Vec3>,
    sight: Sight,
}

pub struct Verdict {
    /// Nothing if the last one is still good.
    pub painted: Option<Result<Painted>>,
    pub needs_bake: bool,
}

impl Painter {
    pub fn new(cache: Arc<Cache>) -> Self {
        Self {
            cache,
            recent: LruCache::unbounded(),
            recent_bytes: 0,
        }
    }

    pub fn review(&mut self, subject: &Subject, light: &LightInput) -> Verdict {
        let map = &*subject.map;
        let sight = Sight {
            haze: light.haze,
            to_eye: (Pose::at(-light.eye) * subject.pose).to_affine(),
            eye_height: light.eye.y,
        };
        let (ratio, has_other_light) = change_of_place(subject, light);
        let level = |source: LightSource| light.current.of(source) * ratio;
        let levels = Vec::from_iter(map.sources.iter().map(|(source, _)| level(*source)));
        let needs_bake = has_other_light || is_outdated(map, light, &sight);
        let last = subject.painted.as_ref().filter(|last| {
            is_hazed_alike(map, &last.sight, &sight) && is_faded_alike(map, &last.sight, &sight)
        });
        // A head is never quite still, and a new place for it would make every picture a new one.
        let sight = last.map_or(sight, |last| last.sight);
        let needs_picture = map.has_filter() && last.is_none_or(|last| last.levels != levels);
        let painted = needs_picture.then(|| {
            let is_as_baked = map
                .sources
                .iter()
                .map(|(_, baked)| Vec3::from(*baked))
                .eq(levels.iter().copied());
            let is_needed = !is_as_baked || map.carries_light || sight.haze.is_some();
            let picture = is_needed
                .then(|| {
                    self.file((subject.tag, &levels[..], &sight).fingerprint(), || {
                        paint(map, level, &sight)
                    })
                })
                .transpose()?;
            Ok(Painted {
                picture,
                levels,
                sight,
            })
        });
        Verdict {
            painted,
            needs_bake,
        }
    }

    fn file(
        &mut self,
        key: blake3::Hash,
        paint: impl FnOnce() -> image::RgbImage,
    ) -> Result<CachedFile> {
        if let Some((file, _)) = self.recent.get(&key) {
            return Ok(file.clone());
        }
        let mut bytes = Vec::new();
        paint().write_with_encoder(PngEncoder::new_with_quality(
            &mut bytes,
            CompressionType::Level(2),
            FilterType::Paeth,
        ))?;
        let file = self.cache.store_short_lived(&bytes, "png")?;
        let size = bytes.len().next_multiple_of(BLOCK_BYTES);
        self.recent.put(key, (file.clone(), size));
        self.recent_bytes += size;
        while self.recent_bytes > RECENT_BYTES
            && let Some((_, (_, size))) = self.recent.pop_lru()
        {
            self.recent_bytes -= size;
        }
        Ok(file)
    }
}

/// What turns the light that a mover was baked in into that of where it is, and whether that is too rough.
fn change_of_place(
    Subject {
        map,
        shaded_at,
        pose,
        ..
    }: &Subject,
    light: &LightInput,
) -> (Vec3, bool) {
    let strayed = shaded_at.position.distance(pose.position);
    if strayed == 0.0 || !map.takes_light {
        return (Vec3::ONE, false);
    }
    let [least, most] = map.bounds.map(Vec3::from);
    let probe = |pose: &Pose| {
        Probe::at(
            pose.transform(DVec3::from(least.midpoint(most))),
            least.distance(most) / 2.0,
            light,
        )
    };
    let (here, there) = (probe(pose), probe(shaded_at));
    let in_steps = |ratio: f32| {
        ((ratio.log2() * RATIO_STEPS).round() / RATIO_STEPS)
            .exp2()
            .min(FILTER_GAIN)
    };
    (
        here.ratio_to(&there).map(in_steps),
        strayed > NEAREST_RESHADE && here.differs_from(&there),
    )
}

fn is_hazed_alike(map: &FilterMap, before: &Sight, now: &Sight) -> bool {
    if before.haze.is_none() || now.haze.is_none() {
        return before.haze == now.haze;
    }
    let nearest = map.nearest_to(now.eye());
    let is_alike = |place: Vec3| {
        let [before, now] =
            [before, now].map(|sight| (sight.haze_at(place) + DARK_SURFACE).map(f32::sqrt));
        before.abs_diff_eq(now, HAZE_FOR_A_PICTURE)
    };
    map.some_places().chain([nearest]).all(is_alike)
}

fn is_faded_alike(map: &FilterMap, before: &Sight, now: &Sight) -> bool {
    let (metres, share) = STEP_FOR_A_PICTURE;
    let eye = now.eye();
    eye.distance(before.eye()) < metres.max(share * map.nearest_to(eye).distance(eye))
        || !map.is_fading()
}

fn is_outdated(map: &FilterMap, light: &LightInput, sight: &Sight) -> bool {
    map.fixed.lights.iter().any(|fixed| {
        let [then, now] = [fixed.level.into(), light.current.of(fixed.source)]
            .map(|level: Vec3| level * fixed.most_share);
        visible_difference(then, now) > LIGHT_FOR_A_BAKE * then.max_element().sqrt().max(1.0)
    }) || map.fixed.hazes.iter().any(|fixed| {
        !sight
            .haze_at(fixed.point.into())
            .abs_diff_eq(Vec4::from(fixed.haze), HAZE_FOR_A_BAKE)
    }) || map.fixed.texts.iter().any(|text| {
        let [near, far] = text.sharp_between;
        !(near..=far).contains(&sight.to_eye.transform_point3(text.point.into()).length())
    })
}
