//! How translucent fragments become a pixel's colour.

use glam::{Vec3, Vec4, Vec4Swizzles};

/// How many fragments Stardust 0.51 keeps for a pixel.
const KEPT_LAYERS: u8 = 8;
/// Stardust 0.52 tells depths apart by this many bins between these distances, in metres.
const BINS: usize = 32;
const BINNED_DISTANCES: [f32; 2] = [0.05, 50.0];
/// A fainter fragment does not count as a pixel's front.
const FAINTEST_FRONT: f32 = 0.15;

#[derive(Clone, Copy, PartialEq)]
pub enum Blending {
    /// Any number of layers, in their true order.
    Exact,
    /// As in Stardust 0.51: the first eight that are drawn, clear and hidden ones included, in their true order.
    FirstLayers,
    /// As in Stardust 0.52, but with a histogram for each pixel and not for each tile.
    Weighted,
}

/// The translucent fragments of some pixels.
pub struct Fragments {
    blending: Blending,
    /// For each pixel, how many it has had, if they are limited.
    counts: Vec<u8>,
    kept: Vec<Fragment>,
}

struct Fragment {
    pixel: usize,
    /// One over the distance ahead.
    nearness: f32,
    color: Vec4,
}

impl Fragments {
    pub fn new(blending: Blending, pixels: usize) -> Self {
        let counted = if blending == Blending::FirstLayers {
            pixels
        } else {
            0
        };
        Self {
            blending,
            counts: vec![0; counted],
            kept: Vec::new(),
        }
    }

    /// To be asked for every fragment, before the depth test. False if its pixel has no room left.
    pub fn take_slot(&mut self, pixel: usize) -> bool {
        self.counts.get_mut(pixel).is_none_or(|count| {
            *count = count.saturating_add(1);
            *count <= KEPT_LAYERS
        })
    }

    pub fn push(&mut self, pixel: usize, nearness: f32, color: Vec4) {
        self.kept.push(Fragment {
            pixel,
            nearness,
            color,
        });
    }

    pub fn blend_over(mut self, colors: &mut [Vec3]) {
        self.kept.sort_by(|a, b| {
            a.pixel
                .cmp(&b.pixel)
                .then(a.nearness.total_cmp(&b.nearness))
        });
        for layers in self.kept.chunk_by(|a, b| a.pixel == b.pixel) {
            let color = &mut colors[layers[0].pixel];
            let over = |behind: Vec3, layer: Vec4| behind.lerp(layer.xyz(), layer.w);
            *color = match self.blending {
                Blending::Weighted => over(*color, weighted(layers)),
                _ => layers.iter().map(|layer| layer.color).fold(*color, over),
            };
        }
    }
}

impl Fragment {
    /// From 0 to the number of bins.
    fn bin(&self) -> f32 {
        let [near, far] = BINNED_DISTANCES;
        (self.nearness * near)
            .recip()
            .log(far / near)
            .clamp(0.0, 1.0)
            * BINS as f32
    }

    fn optical_depth(&self) -> f32 {
        -(1.0 - self.color.w).max(1e-6).ln()
    }
}

/// The one layer that these come to. Each counts by how much the histogram says that there is in front of it.
fn weighted(layers: &[Fragment]) -> Vec4 {
    let mut histogram = [0.0; BINS];
    for layer in layers {
        let place = (layer.bin() - 0.5).clamp(0.0, (BINS - 1) as f32);
        histogram[place.floor() as usize] += layer.optical_depth() * (1.0 - place.fract());
        histogram[place.ceil() as usize] += layer.optical_depth() * place.fract();
    }
    let depth_before = |bin: f32| -> f32 {
        let shares = histogram.iter().enumerate();
        shares
            .map(|(index, depth)| depth * (bin - index as f32).clamp(0.0, 1.0))
            .sum()
    };
    let front = layers.iter().rfind(|layer| layer.color.w >= FAINTEST_FRONT);
    let front = depth_before(front.map_or(BINS as f32, Fragment::bin));
    let weighed = layers.iter().map(|layer| {
        let weight = (front - depth_before(layer.bin()))
            .exp()
            .clamp(2.0_f32.powi(-16), 1.0);
        layer.color.xyz().extend(1.0) * layer.color.w * weight
    });
    let sum: Vec4 = weighed.sum();
    (sum.xyz() / sum.w.max(1e-7)).extend(1.0 - (-depth_before(BINS as f32)).exp())
}

#[cfg(test)]
mod tests {
    use super::*;

    const RED: Vec4 = Vec4::new(1.0, 0.0, 0.0, 0.9);
    const GREEN: Vec4 = Vec4::new(0.0, 1.0, 0.0, 0.9);

    /// The layers are distances and colours, in the order in which they are drawn over black.
    fn blended(blending: Blending, layers: &[(f32, Vec4)]) -> Vec3 {
        let mut fragments = Fragments::new(blending, 1);
        for (distance, color) in layers {
            if fragments.take_slot(0) {
                fragments.push(0, distance.recip(), *color);
            }
        }
        let mut colors = [Vec3::ZERO];
        fragments.blend_over(&mut colors);
        colors[0]
    }

    #[test]
    fn a_pane_outlasts_seven_clear_layers_but_not_eight() {
        let red = |blending, clear| {
            blended(
                blending,
                &[vec![(5.0, Vec4::ZERO); clear], vec![(1.0, RED)]].concat(),
            )
            .x
        };
        assert_eq!(
            [
                red(Blending::FirstLayers, 7),
                red(Blending::FirstLayers, 8),
                red(Blending::Exact, 8)
            ],
            [0.9, 0.0, 0.9]
        );
    }

    #[test]
    fn weights_order_near_layers_that_are_far_apart_and_mix_those_past_50_m() {
        let seen = |near: f32, far: f32| blended(Blending::Weighted, &[(near, RED), (far, GREEN)]);
        assert!(seen(1.0, 4.0).x > 4.0 * seen(1.0, 4.0).y);
        assert!(seen(60.0, 240.0).abs_diff_eq(Vec3::new(0.495, 0.495, 0.0), 0.001));
    }
}
