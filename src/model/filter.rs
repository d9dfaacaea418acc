//! A node's filter: a second copy of its solid surfaces, through which the first is seen.
//!
//! The filter multiplies what lies under it by the top half of a small picture, and adds the bottom half. Another
//! picture so changes the light and the haze without touching geometry. Its material is clear glass, which
//! takes no translucent layer and, having no diffuse or mirrored part, does not depend on the compositor's sky.

use crate::base::file::CachedFile;

pub const FILTER_NAME: &str = "filter";
/// A part that shows nothing. It gets each picture first, because a part is not drawn while its picture loads.
pub const PRELOAD_NAME: &str = "preload";
/// The filter's colour factor, and so the most that it can brighten. The sRGB byte 137 times this is 1.
pub const FILTER_GAIN: f32 = 3.9975;
/// The compositor adds nothing to a pixel that is quite black, so what must take an addition is at least this bright.
pub const DARKEST: f32 = 0.0004;

/// What a file needs to have a filter.
#[derive(Clone)]
pub struct FilterLayout {
    /// Any image. The material must name one to say which texture coordinates the added picture takes.
    pub placeholder: CachedFile,
    /// Textured and glossy surfaces leave their light to the filter. The filter must then always be on.
    pub carries_light: bool,
}
