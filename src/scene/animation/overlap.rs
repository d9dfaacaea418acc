//! Thins sprites where they overlap in the visitor's view, for a compositor that keeps only a few translucent layers.
//!
//! Past its limit a compositor drops a sprite's pixels, which shows the square edges of the others. Here whole sprites
//! are left out, and those that remain are made denser.

use std::collections::HashMap;

use glam::{Affine3A, DVec3, Vec3};
use uuid::Uuid;

use crate::{
    base::{
        clock::{Micros, seconds},
        pose::Pose,
    },
    model::update::PartPose,
};

/// The layers that are left for panes, text and the difference between the two eyes.
const SPARE_LAYERS: usize = 2;
/// The layers that are kept for sprites that are fading out.
const FADING_LAYERS: usize = 1;
const FADE_SECONDS: f32 = 0.3;
const DENSEST: f32 = 6.0;
/// A sprite that is fainter than this would take a layer and show nothing.
const FAINTEST: f32 = 0.002;
/// How many points of a sprite's rim are looked at.
const RIM_POINTS: usize = 8;

pub struct Sprites {
    pub effect: Uuid,
    pub pose: Pose,
    pub parts: Vec<PartPose>,
}

pub struct OverlapLimit {
    layers: usize,
    /// For each sprite on show: how many times its own density it has.
    densities: HashMap<(Uuid, usize), f32>,
    last_frame: Option<Micros>,
}

/// The cone from the eye that holds a sprite.
#[derive(Clone, Copy)]
struct Cone {
    axis: Vec3,
    /// The cosine and the sine of its half-angle.
    cosine: f32,
    sine: f32,
}

struct Candidate<'a> {
    key: (Uuid, usize),
    part: &'a mut PartPose,
    cone: Cone,
    density: f32,
}

impl Cone {
    /// `placement` is from a unit square that faces the eye to the eye.
    fn round(placement: Affine3A) -> Self {
        let radius = (placement.x_axis + placement.y_axis).length() / 2.0;
        let (sine, cosine) = radius.atan2(placement.translation.length()).sin_cos();
        Self {
            axis: Vec3::from(placement.translation).normalize_or(Vec3::Z),
            cosine,
            sine,
        }
    }

    fn holds(&self, direction: Vec3) -> bool {
        self.axis.dot(direction) >= self.cosine
    }

    fn meets(&self, other: &Self) -> bool {
        self.axis.dot(other.axis) >= self.cosine * other.cosine - self.sine * other.sine
    }

    /// Whether `layers` of the others overlap anywhere in this one.
    fn is_full(&self, others: &[Self], layers: usize) -> bool {
        let near = Vec::from_iter(others.iter().filter(|other| self.meets(other)));
        let mut points = near
            .iter()
            .copied()
            .chain([self])
            .flat_map(Self::points)
            .filter(|point| self.holds(*point));
        near.len() >= layers
            && points.any(|point| near.iter().filter(|cone| cone.holds(point)).count() >= layers)
    }

    /// The axis, and directions just inside the rim. Where cones overlap, some of their rims or axes lie in the overlap.
    fn points(&self) -> impl Iterator<Item = Vec3> {
        let (right, up) = self.axis.any_orthonormal_pair();
        let rim = (0..RIM_POINTS).map(move |step| {
            let (y, x) = (std::f32::consts::TAU * step as f32 / RIM_POINTS as f32).sin_cos();
            (self.axis * self.cosine + (right * x + up * y) * self.sine * 0.95).normalize()
        });
        [self.axis].into_iter().chain(rim)
    }
}

impl OverlapLimit {
    pub fn new(translucent_layers: usize) -> Self {
        Self {
            layers: translucent_layers - SPARE_LAYERS,
            densities: HashMap::new(),
            last_frame: None,
        }
    }

    pub fn thin(&mut self, effects: &mut [Sprites], eye: DVec3, now: Micros) {
        let step = self.last_frame.replace(now).map_or(1.0, |last| {
            (seconds(now - last) as f32 / FADE_SECONDS).min(1.0)
        });
        let mut candidates = self.candidates(effects, eye);
        // Those on show keep their places, so that the choice does not flicker.
        candidates.sort_by(|a, b| b.density.total_cmp(&a.density));

        let mut shown = Vec::new();
        let are_wanted = Vec::from_iter(candidates.iter().map(|candidate| {
            let is_wanted = !candidate.cone.is_full(&shown, self.layers - FADING_LAYERS);
            shown.extend(is_wanted.then_some(candidate.cone));
            is_wanted
        }));
        let (all, wanted) = (
            Vec::from_iter(candidates.iter().map(|candidate| candidate.cone)),
            shown.clone(),
        );
        for (
            Candidate {
                key,
                part,
                cone,
                density,
            },
            is_wanted,
        ) in candidates.into_iter().zip(are_wanted)
        {
            let count = |cones: &[Cone]| {
                cones
                    .iter()
                    .filter(|other| other.holds(cone.axis))
                    .count()
                    .max(1) as f32
            };
            let density = if is_wanted {
                density + step * ((count(&all) / count(&wanted)).min(DENSEST) - density)
            } else if density > 0.0 && !cone.is_full(&shown, self.layers) {
                shown.push(cone);
                density - step * density.max(1.0)
            } else {
                0.0
            };
            if density > 0.0 {
                part.tint.w = 1.0 - (1.0 - part.tint.w).powf(density);
                self.densities.insert(key, density);
            } else {
                part.placement = Some(Affine3A::ZERO);
            }
        }
    }

    /// Hides the sprites that show nothing, and gives the others.
    fn candidates<'a>(&mut self, effects: &'a mut [Sprites], eye: DVec3) -> Vec<Candidate<'a>> {
        let densities = std::mem::take(&mut self.densities);
        let mut candidates = Vec::new();
        for Sprites {
            effect,
            pose,
            parts,
        } in effects
        {
            let to_eye = (Pose::at(-eye) * *pose).to_affine();
            for (index, part) in parts.iter_mut().enumerate() {
                let key = (*effect, index);
                match part.placement.filter(|_| part.tint.w > FAINTEST) {
                    Some(placement) => candidates.push(Candidate {
                        key,
                        part,
                        cone: Cone::round(to_eye * placement),
                        density: densities.get(&key).copied().unwrap_or_default(),
                    }),
                    None => part.placement = Some(Affine3A::ZERO),
                }
            }
        }
        candidates
    }
}

#[cfg(test)]
mod tests {
    use glam::Vec4;

    use super::*;
    use crate::{base::clock::SECOND, testing::id};

    /// Unit squares 5 m ahead, each this far to the side. Gives the opacity of those that are shown.
    fn shown(limit: &mut OverlapLimit, sides: &[f32], now: Micros) -> Vec<Option<f32>> {
        let sprite = |side: &f32| PartPose {
            placement: Some(Affine3A::from_translation(Vec3::new(*side, 0.0, -5.0))),
            tint: Vec4::new(1.0, 1.0, 1.0, 0.1),
        };
        let mut effects = [Sprites {
            effect: id(1),
            pose: Pose::default(),
            parts: sides.iter().map(sprite).collect(),
        }];
        limit.thin(&mut effects, DVec3::ZERO, now);
        let opacity =
            |part: &PartPose| (part.placement != Some(Affine3A::ZERO)).then_some(part.tint.w);
        effects[0].parts.iter().map(opacity).collect()
    }

    #[test]
    fn a_stack_is_thinned_to_five_that_hide_as_much_and_a_sprite_beside_it_is_left_alone() {
        let shown = shown(
            &mut OverlapLimit::new(8),
            &[&[0.0; 20][..], &[3.0]].concat(),
            0,
        );
        let stack = Vec::from_iter(shown[..20].iter().flatten());
        let clear: f32 = stack.iter().map(|opacity| 1.0 - *opacity).product();
        assert!(
            stack.len() == 5 && (clear - 0.9_f32.powi(20)).abs() < 1e-4,
            "{stack:?}"
        );
        assert!((shown[20].unwrap() - 0.1).abs() < 1e-6);
    }

    #[test]
    fn a_sprite_that_drifts_into_a_full_stack_fades_out_while_there_is_a_layer_for_it() {
        let mut limit = OverlapLimit::new(8);
        shown(&mut limit, &[0.0, 0.0, 0.0, 0.0, 0.0, 3.0, -3.0], 0);
        let latecomers = [1, 2, 5]
            .map(|tenths| shown(&mut limit, &[0.0; 7], tenths * SECOND / 10)[5..].to_vec());
        let percent = latecomers.map(|pair| {
            Vec::from_iter(
                pair.iter()
                    .map(|opacity| opacity.map(|opacity| (opacity * 100.0).round())),
            )
        });
        assert_eq!(
            percent,
            [[Some(7.0), None], [Some(3.0), None], [None, None]]
        );
    }
}
