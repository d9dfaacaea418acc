//! Glyphs as triangles.

use cosmic_text::Command;
use glam::Vec2;
use lyon_tessellation::{
    BuffersBuilder, FillOptions, FillTessellator, FillVertex, LineJoin, StrokeOptions,
    StrokeTessellator, StrokeVertex, VertexBuffers,
    math::{Transform, point},
    path::Path,
};

/// How far a curve may be from its triangles, in ems.
const TOLERANCE: f32 = 0.004;

/// Measured in ems, from the start of the baseline.
#[derive(Default)]
pub struct GlyphShape {
    pub points: Vec<Vec2>,
    /// Counter-clockwise.
    pub triangles: Vec<[u32; 3]>,
    path: Path,
}

impl GlyphShape {
    /// `em` is the size that the outline has.
    pub fn filled(outline: &[Command], em: f32) -> Self {
        let mut path = Path::svg_builder();
        for command in outline {
            match *command {
                Command::MoveTo(to) => _ = path.move_to(point(to.x, to.y)),
                Command::LineTo(to) => _ = path.line_to(point(to.x, to.y)),
                Command::QuadTo(pull, to) => {
                    _ = path.quadratic_bezier_to(point(pull.x, pull.y), point(to.x, to.y))
                }
                Command::CurveTo(first, second, to) => {
                    _ = path.cubic_bezier_to(
                        point(first.x, first.y),
                        point(second.x, second.y),
                        point(to.x, to.y),
                    )
                }
                Command::Close => path.close(),
            }
        }
        let path = path
            .build()
            .transformed(&Transform::scale(em.recip(), em.recip()));
        let mut buffers = VertexBuffers::new();
        let mut builder = BuffersBuilder::new(&mut buffers, |vertex: FillVertex<'_>| {
            Vec2::from(vertex.position().to_array())
        });
        // A glyph that cannot be filled is left blank.
        let _ = FillTessellator::new().tessellate_path(
            &path,
            &FillOptions::non_zero().with_tolerance(TOLERANCE),
            &mut builder,
        );
        Self {
            path,
            ..Self::of(buffers)
        }
    }

    fn of(buffers: VertexBuffers<Vec2, u32>) -> Self {
        let points = buffers.vertices;
        let counter_clockwise = |triangle: &[u32]| {
            let [a, b, c] = [0, 1, 2].map(|corner| points[triangle[corner] as usize]);
            let order = if (b - a).perp_dot(c - a) > 0.0 {
                [0, 1, 2]
            } else {
                [0, 2, 1]
            };
            order.map(|corner| triangle[corner])
        };
        Self {
            triangles: buffers
                .indices
                .chunks_exact(3)
                .map(counter_clockwise)
                .collect(),
            points,
            ..Self::default()
        }
    }

    /// A band along the glyph's edge, `width` ems wide.
    pub fn outline(&self, width: f32) -> Self {
        let mut buffers = VertexBuffers::new();
        let mut builder = BuffersBuilder::new(&mut buffers, |vertex: StrokeVertex<'_, '_>| {
            Vec2::from(vertex.position().to_array())
        });
        let options = StrokeOptions::tolerance(TOLERANCE)
            .with_line_width(width)
            .with_line_join(LineJoin::Bevel);
        let _ = StrokeTessellator::new().tessellate_path(&self.path, &options, &mut builder);
        Self::of(buffers)
    }
}
