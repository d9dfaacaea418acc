//! The fonts that come with Planetfall, those of the system, and shaping with them.

use std::{
    cell::{OnceCell, RefCell},
    num::NonZero,
    sync::{Arc, LazyLock},
};

use cosmic_text::{
    Attrs, AttrsList, BufferLine, CacheKey, CacheKeyFlags, Ellipsize, EllipsizeHeightLimit, Family,
    FeatureTag, FontFeatures, FontSystem, Hinting, LayoutLine, LineEnding, Shaping, SwashCache,
    SwashContent, SwashImage, Weight, Wrap,
    fontdb::{Database, ID, Source},
};
use glam::Vec2;
use lru::LruCache;
use unicode_segmentation::UnicodeSegmentation;

use super::glyphs::GlyphShape;

const TAB_SPACES: u16 = 4;
const EMOJI_FAMILY: &str = "Noto Color Emoji";
const SHAPES_REMEMBERED: NonZero<usize> = NonZero::new(2048).unwrap();

static BUNDLED: LazyLock<Database> = LazyLock::new(|| {
    let mut fonts = Database::new();
    for data in [
        damascene_fonts_roboto::ROBOTO_REGULAR,
        dejavu::sans_mono::regular(),
        dejavu::serif::regular(),
        dejavu::sans::regular(),
        lucide_icons::LUCIDE_FONT_BYTES,
    ] {
        fonts.load_font_source(Source::Binary(Arc::new(data)));
    }
    fonts
});

static INSTALLED: LazyLock<Database> = LazyLock::new(|| {
    let mut fonts = BUNDLED.clone();
    fonts.load_system_fonts();
    fonts
});

thread_local! {
    /// Each thread has its own, so that a long text on a worker never holds up the panel.
    static SHAPERS: [OnceCell<RefCell<Shaper>>; 2] = Default::default();
}

/// The system's fonts are read only for text that needs them.
#[derive(Clone, Copy, PartialEq)]
pub enum FontSet {
    Bundled,
    Installed,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct GlyphId {
    pub font: ID,
    pub index: u16,
}

pub struct Shaper {
    fonts: FontSystem,
    scaler: SwashCache,
    shapes: LruCache<GlyphId, Option<Arc<GlyphShape>>>,
}

pub const OVERTE_FONTS: [&str; 5] = ["", "Roboto", "Inconsolata", "Courier", "Timeless"];

/// The nearest that we have to one of Overte's fonts, and its ascender plus its descender, in ems.
pub fn family(name: &str) -> (&'static str, f32) {
    match name {
        "Inconsolata" | "Courier" => ("DejaVu Sans Mono", 2384.0 / 2048.0),
        "Timeless" => ("DejaVu Serif", 2384.0 / 2048.0),
        _ => ("Roboto", 2400.0 / 2048.0),
    }
}

/// Or the selector that makes one of the character before it.
pub fn is_emoji(character: char) -> bool {
    matches!(character, '\u{1f000}'..='\u{1faff}' | '\u{fe0f}')
}

impl FontSet {
    pub fn with<T>(self, work: impl FnOnce(&mut Shaper) -> T) -> T {
        let new = || {
            let fonts: &Database = if self == Self::Bundled {
                &BUNDLED
            } else {
                &INSTALLED
            };
            RefCell::new(Shaper {
                fonts: FontSystem::new_with_locale_and_db("en-US".into(), fonts.clone()),
                scaler: SwashCache::new(),
                shapes: LruCache::new(SHAPES_REMEMBERED),
            })
        };
        SHAPERS.with(|shapers| work(&mut shapers[self as usize].get_or_init(new).borrow_mut()))
    }
}

impl Shaper {
    /// Wraps text that has no line break. All is in ems.
    ///
    /// With `most` lines, long words are broken and the last line ends in an ellipsis. Overte does neither.
    pub fn lines(
        &mut self,
        text: &str,
        family: &str,
        width: f32,
        most: Option<usize>,
    ) -> Vec<LayoutLine> {
        // Overte has neither, and a sign must wrap where its builder saw it wrap.
        let mut features = FontFeatures::new();
        features
            .disable(FeatureTag::KERNING)
            .disable(FeatureTag::STANDARD_LIGATURES);
        let mut spans = AttrsList::new(
            &Attrs::new()
                .family(Family::Name(family))
                .font_features(features),
        );
        // Other fonts have some emoji too, but not in colour.
        for (start, cluster) in text
            .grapheme_indices(true)
            .filter(|(_, cluster)| cluster.chars().any(is_emoji))
        {
            spans.add_span(
                start..start + cluster.len(),
                &Attrs::new().family(Family::Name(EMOJI_FAMILY)),
            );
        }
        BufferLine::new(text, LineEnding::None, spans, Shaping::Advanced)
            .layout(
                &mut self.fonts,
                1.0,
                Some(width),
                most.map_or(Wrap::Word, |_| Wrap::WordOrGlyph),
                most.map_or(Ellipsize::None, |most| {
                    Ellipsize::End(EllipsizeHeightLimit::Lines(most))
                }),
                None,
                TAB_SPACES,
                Hinting::Disabled,
            )
            .into()
    }

    /// Nothing for a glyph that has colours of its own.
    pub fn shape(&mut self, glyph: GlyphId) -> Option<Arc<GlyphShape>> {
        const EM: f32 = 32.0;
        if let Some(known) = self.shapes.get(&glyph) {
            return known.clone();
        }
        let (key, ..) = glyph.key(EM, Vec2::ZERO);
        let is_colored = self
            .image(key)
            .is_some_and(|image| image.content == SwashContent::Color);
        let shape = (!is_colored).then(|| {
            let outline = self
                .scaler
                .get_outline_commands_uncached(&mut self.fonts, key);
            Arc::new(GlyphShape::filled(&outline.unwrap_or_default(), EM))
        });
        self.shapes.put(glyph, shape.clone());
        shape
    }

    pub fn image(&mut self, key: CacheKey) -> Option<SwashImage> {
        self.scaler.get_image_uncached(&mut self.fonts, key)
    }
}

impl GlyphId {
    /// What names its image at this size and place, and the whole pixels of that place. Y runs up.
    pub fn key(self, pixels_per_em: f32, at: Vec2) -> (CacheKey, i32, i32) {
        CacheKey::new(
            self.font,
            self.index,
            pixels_per_em,
            at.into(),
            Weight::NORMAL,
            CacheKeyFlags::DISABLE_HINTING,
        )
    }
}
