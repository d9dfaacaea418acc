//! What drawing an SVG would take, judged from its tree, since drawing cannot be stopped once it has begun.

use anyhow::{Result, ensure};
use resvg::usvg::{
    ClipPath, Group, Image, ImageKind, Mask, Node, NonZeroRect, Paint, Path, Rect, Transform, Tree,
    filter::Filter, filtra_types::Primitive,
};

/// Work is counted in pixels of a plain fill. This is 500 layers of the largest picture, or a few seconds.
const MOST_WORK: f64 = 500.0 * 2048.0 * 2048.0;
const MOST_BYTES: f64 = 400e6;
const BYTES_PER_PIXEL: f64 = 4.0;
/// For a pixel of a gradient, a picture or a layer.
const SHADING_WORK: f64 = 4.0;
const FILTER_WORK: f64 = 10.0;
/// For each row of pixels that an edge crosses, and for each node or dash.
const EDGE_WORK: f64 = 20.0;
const NODE_WORK: f64 = 1000.0;
/// A filter's layer may be this many times as wide and high as the picture.
const FILTER_REACH: f64 = 5.0;

/// What a node is drawn onto.
#[derive(Clone, Copy)]
struct Target {
    transform: Transform,
    size: [f64; 2],
    /// Of this layer and all that wait under it.
    bytes: f64,
}

struct Estimate {
    work: f64,
    picture: [f64; 2],
}

pub fn check(tree: &Tree, transform: Transform, size: [f32; 2]) -> Result<()> {
    let size = size.map(f64::from);
    let mut estimate = Estimate {
        work: 0.0,
        picture: size,
    };
    estimate.group(
        tree.root(),
        Target {
            transform,
            size,
            bytes: 0.0,
        },
    )
}

impl Target {
    fn within(self, transform: Transform) -> Self {
        Self {
            transform: self.transform.pre_concat(transform),
            ..self
        }
    }

    fn pixels(self, bounds: Rect, most: [f64; 2]) -> [f64; 2] {
        bounds.transform(self.transform).map_or(most, |bounds| {
            [
                f64::from(bounds.width()).min(most[0]),
                f64::from(bounds.height()).min(most[1]),
            ]
        })
    }
}

impl Estimate {
    fn spend(&mut self, work: f64) -> Result<()> {
        self.work += work;
        ensure!(
            self.work <= MOST_WORK,
            "it would take too long to draw; save it as a PNG"
        );
        Ok(())
    }

    fn layer(&mut self, under: Target, size: [f64; 2]) -> Result<Target> {
        let bytes = under.bytes + size[0] * size[1] * BYTES_PER_PIXEL;
        ensure!(
            bytes <= MOST_BYTES,
            "drawing it would take more than {} MB; save it as a PNG",
            MOST_BYTES / 1e6
        );
        self.spend(size[0] * size[1] * SHADING_WORK)?;
        Ok(Target {
            size,
            bytes,
            ..under
        })
    }

    fn group(&mut self, group: &Group, target: Target) -> Result<()> {
        let mut target = target.within(group.transform());
        if group.should_isolate() {
            let most = match group.filters() {
                [] => target.size,
                _ => self.picture.map(|side| side * FILTER_REACH),
            };
            let bounds = group
                .layer_bounding_box()
                .as_ref()
                .map(NonZeroRect::to_rect);
            target = self.layer(
                target,
                bounds.map_or([0.0; 2], |bounds| target.pixels(bounds, most)),
            )?;
        }
        for filter in group.filters() {
            self.filter(filter, target)?;
        }
        group
            .clip_path()
            .map_or(Ok(()), |clip| self.clip(clip, target))?;
        group
            .mask()
            .map_or(Ok(()), |mask| self.mask(mask, target))?;
        group.children().iter().try_for_each(|node| {
            self.spend(NODE_WORK)?;
            match node {
                Node::Group(group) => self.group(group, target),
                Node::Text(text) => self.group(text.flattened(), target),
                Node::Path(path) => self.path(path, target),
                Node::Image(image) => self.image(image, target),
            }
        })
    }

    fn clip(&mut self, clip: &ClipPath, target: Target) -> Result<()> {
        let layer = self.layer(target, target.size)?;
        self.group(clip.root(), layer.within(clip.transform()))?;
        clip.clip_path()
            .map_or(Ok(()), |outer| self.clip(outer, layer))
    }

    fn mask(&mut self, mask: &Mask, target: Target) -> Result<()> {
        let layer = self.layer(target, target.size)?;
        self.group(mask.root(), layer)?;
        mask.mask().map_or(Ok(()), |outer| self.mask(outer, layer))
    }

    /// Every step's result may be kept for a later one.
    fn filter(&mut self, filter: &Filter, mut target: Target) -> Result<()> {
        for step in filter.nodes() {
            target = self.layer(target, target.size)?;
            let passes = match &step.primitive {
                Primitive::ConvolveMatrix(matrix) => matrix.kernel.len() as f64,
                Primitive::Turbulence(noise) => 4.0 * f64::from(noise.num_octaves.max(1)),
                Primitive::Morphology(window) => {
                    let (scale, _) = target.transform.get_scale();
                    f64::from((window.radius_x + window.radius_y) * scale)
                        .min(target.size[0] + target.size[1])
                        + 1.0
                }
                Primitive::Image(root) => self.group(root, target).map(|()| 1.0)?,
                _ => step.inputs.len().max(1) as f64,
            };
            self.spend(target.size[0] * target.size[1] * passes * FILTER_WORK)?;
        }
        Ok(())
    }

    fn path(&mut self, path: &Path, target: Target) -> Result<()> {
        let [width, height] = path
            .stroke_bounding_box()
            .map_or([0.0; 2], |bounds| target.pixels(bounds, target.size));
        let (scale, _) = target.transform.get_scale();
        let steps = path
            .data()
            .points()
            .windows(2)
            .map(|ends| f64::from(ends[0].distance(ends[1])));
        let rows: f64 = steps
            .clone()
            .map(|step| (step * f64::from(scale)).min(height) + 1.0)
            .sum();
        self.spend(rows * EDGE_WORK)?;
        if let Some(dashes) = path.stroke().and_then(|stroke| stroke.dasharray()) {
            let period = f64::from(dashes.iter().sum::<f32>());
            self.spend(steps.sum::<f64>() / period * dashes.len() as f64 * NODE_WORK)?;
        }
        // A stroke covers its length times its width, which may be far less than its box.
        let stroke = path.stroke().map(|stroke| {
            let area = rows * f64::from(stroke.width().get() * scale);
            (stroke.paint(), area.min(width * height))
        });
        for (paint, area) in path
            .fill()
            .map(|fill| (fill.paint(), width * height))
            .into_iter()
            .chain(stroke)
        {
            self.spend(
                area * if matches!(paint, Paint::Color(_)) {
                    1.0
                } else {
                    SHADING_WORK
                },
            )?;
            if let Paint::Pattern(pattern) = paint {
                let target = target.within(pattern.transform());
                let tile = self.layer(
                    target,
                    target.pixels(pattern.rect().to_rect(), [f64::MAX; 2]),
                )?;
                self.group(pattern.root(), tile)?;
            }
        }
        Ok(())
    }

    fn image(&mut self, image: &Image, target: Target) -> Result<()> {
        let layer = self.layer(target, target.pixels(image.bounding_box(), target.size))?;
        match image.kind() {
            ImageKind::SVG(tree) => self.group(tree.root(), layer),
            _ => self
                .layer(
                    layer,
                    [image.size().width(), image.size().height()].map(f64::from),
                )
                .map(drop),
        }
    }
}
