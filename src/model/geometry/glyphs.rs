//! Glyphs as triangles, from the embedded fonts.

use std::{
    collections::HashMap,
    sync::{Arc, LazyLock, Mutex},
};

use glam::{Vec2, vec2};
use lyon_tessellation::{
    BuffersBuilder, FillOptions, FillTessellator, FillVertex, LineJoin, StrokeOptions,
    StrokeTessellator, StrokeVertex, VertexBuffers,
    math::{Transform, point},
    path::{Path, builder::WithSvg, path::BuilderImpl},
};
use ttf_parser::{Face, GlyphId, OutlineBuilder};

use crate::base::lock;

/// How far a curve may be from its triangles, in ems.
const TOLERANCE: f32 = 0.004;
const TAB_SPACES: f32 = 4.0;

/// Measured in ems, from the start of the baseline.
#[derive(Default)]
pub struct Glyph {
    pub advance: f32,
    pub points: Vec<Vec2>,
    /// Counter-clockwise.
    pub triangles: Vec<[u32; 3]>,
    path: Option<Path>,
}

pub struct Font {
    face: Face<'static>,
    glyphs: Mutex<HashMap<GlyphId, Arc<Glyph>>>,
}

static ROBOTO: LazyLock<Font> = LazyLock::new(|| Font::new(damascene_fonts_roboto::ROBOTO_REGULAR));
static MONOSPACE: LazyLock<Font> = LazyLock::new(|| Font::new(dejavu::sans_mono::regular()));
static SERIF: LazyLock<Font> = LazyLock::new(|| Font::new(dejavu::serif::regular()));
static FALLBACK: LazyLock<Font> = LazyLock::new(|| Font::new(dejavu::sans::regular()));

/// A hollow box, for a character that no font has.
static MISSING: LazyLock<Arc<Glyph>> = LazyLock::new(|| {
    let frame = |inset: f32| {
        [
            vec2(0.08 + inset, inset),
            vec2(0.62 - inset, inset),
            vec2(0.62 - inset, 0.72 - inset),
            vec2(0.08 + inset, 0.72 - inset),
        ]
    };
    let triangles = (0..4).flat_map(|side| {
        [
            [side, (side + 1) % 4, side + 4],
            [side + 4, (side + 1) % 4, (side + 1) % 4 + 4],
        ]
    });
    Arc::new(Glyph {
        advance: 0.7,
        points: [frame(0.0), frame(0.07)].concat(),
        triangles: triangles.collect(),
        path: None,
    })
});

impl Font {
    fn new(data: &'static [u8]) -> Self {
        Self {
            face: Face::parse(data, 0).expect("the embedded fonts are valid"),
            glyphs: Mutex::default(),
        }
    }

    /// The nearest that we have to one of Overte's fonts.
    pub fn named(name: &str) -> &'static Self {
        match name {
            "Inconsolata" | "Courier" => &MONOSPACE,
            "Timeless" => &SERIF,
            _ => &ROBOTO,
        }
    }

    /// Ascender plus descender, in ems.
    pub fn height(&self) -> f32 {
        f32::from(self.face.height()) / f32::from(self.face.units_per_em())
    }

    pub fn glyph(&self, character: char) -> Arc<Glyph> {
        match character {
            '\t' => Arc::new(Glyph {
                advance: TAB_SPACES * self.glyph(' ').advance,
                ..Glyph::default()
            }),
            '\u{200b}'..='\u{200f}' | '\u{fe00}'..='\u{fe0f}' | '\u{feff}' => Arc::default(),
            _ if character.is_control() => Arc::default(),
            _ => self
                .own_glyph(character)
                .or_else(|| FALLBACK.own_glyph(character))
                .unwrap_or_else(|| MISSING.clone()),
        }
    }

    fn own_glyph(&self, character: char) -> Option<Arc<Glyph>> {
        let id = self.face.glyph_index(character).filter(|id| id.0 != 0)?;
        let mut glyphs = lock(&self.glyphs);
        Some(
            glyphs
                .entry(id)
                .or_insert_with(|| Arc::new(self.tessellate(id)))
                .clone(),
        )
    }

    fn tessellate(&self, id: GlyphId) -> Glyph {
        let em = f32::from(self.face.units_per_em());
        let mut outline = Outline(Path::svg_builder());
        self.face.outline_glyph(id, &mut outline);
        let path = outline
            .0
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
        Glyph {
            advance: f32::from(self.face.glyph_hor_advance(id).unwrap_or_default()) / em,
            path: Some(path),
            ..Glyph::of(buffers)
        }
    }
}

impl Glyph {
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
        if let Some(path) = &self.path {
            let _ = StrokeTessellator::new().tessellate_path(path, &options, &mut builder);
        }
        Self::of(buffers)
    }
}

struct Outline(WithSvg<BuilderImpl>);

impl OutlineBuilder for Outline {
    fn move_to(&mut self, x: f32, y: f32) {
        self.0.move_to(point(x, y));
    }

    fn line_to(&mut self, x: f32, y: f32) {
        self.0.line_to(point(x, y));
    }

    fn quad_to(&mut self, x1: f32, y1: f32, x: f32, y: f32) {
        self.0.quadratic_bezier_to(point(x1, y1), point(x, y));
    }

    fn curve_to(&mut self, x1: f32, y1: f32, x2: f32, y2: f32, x: f32, y: f32) {
        self.0
            .cubic_bezier_to(point(x1, y1), point(x2, y2), point(x, y));
    }

    fn close(&mut self) {
        self.0.close();
    }
}
