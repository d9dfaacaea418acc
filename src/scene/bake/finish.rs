//! What an entity's appearance depends on besides the entity: the display, the distance, and how far the visit has come.

use glam::{Vec3, Vec4};

use super::{
    input::BakeInput,
    light::{
        LightInput,
        haze::premultiplied,
        tone::{Bloom, ToneCurve},
    },
};
use crate::{entity::Kind, model::update::NodeKey, scene::animation::pulses};

/// The visitor strays at most this many metres from the centre of the focus.
const ROAMING: f32 = 62.0;
/// What is within reach may be looked at from this close.
const CLOSEST_VIEW: f32 = 0.4;
/// What cannot come nearer than this counts as far. Each further step is four times as far.
const FIRST_FAR_STEP: f32 = 32.0;
const FAINT_HAZE: f32 = 0.01;

/// What the scene is drawn for.
#[derive(Clone, Copy, Default, PartialEq)]
pub struct Display {
    /// Nothing for an export.
    pub pixels_per_radian: Option<f32>,
    /// The compositor's sky light is ours, or will be.
    pub has_sky_light: bool,
    /// The height in the world above which a miniature is cut away.
    pub cut_at: Option<f64>,
}

#[derive(Clone, Copy, Default, PartialEq)]
pub struct Finish {
    pub maps: MapFinish,
    /// Toward the key light, roughly, in the entity's frame.
    pub toward_light: Vec3,
    pub bloom: Option<Bloom>,
    pub text: Option<TextFinish>,
    /// A plane in the entity's frame. What is on its negative side is cut away.
    pub cut: Option<Vec4>,
}

#[derive(Clone, Copy, Default, PartialEq)]
pub struct MapFinish {
    /// The first light waits only for colours. All other maps come with the shadows.
    pub has_all: bool,
    /// The most that the display can show, from as close as the visitor may come.
    pub texels_per_metre: Option<f32>,
    /// The display's pixels to a radian, if the entity is still.
    pub fades_for: Option<f32>,
    pub reflections: Reflections,
}

#[derive(Clone, Copy, Default, PartialEq)]
pub enum Reflections {
    /// As for all that is far, or that a compositor's material cannot show.
    #[default]
    Painted,
    /// They would be mirrored if there were a sky light.
    Unavailable,
    Mirrored,
}

#[derive(Clone, Copy, PartialEq)]
pub struct TextFinish {
    pub pixels_per_radian: f32,
    /// One to two for each of the display's pixels.
    pub texels_per_metre: f32,
    /// Haze or a tone curve changes its colours, which the bake can do only to those of vertices.
    pub is_recolored: bool,
}

/// Which parts of its finish an appearance was made from.
#[derive(Clone, Copy, Default)]
pub struct FinishUsed {
    pub maps: bool,
    pub toward_light: bool,
    pub bloom: bool,
}

impl Finish {
    pub fn of(member: &BakeInput, node: NodeKey, light: &LightInput, display: Display) -> Self {
        let entity = &member.input.entity;
        let is_still = matches!(node, NodeKey::Region(_));
        let nearest = member.pose.position.distance(light.focus.centre) as f32
            - entity.dimensions().length()
            - ROAMING;
        let is_far = is_still && nearest >= FIRST_FAR_STEP;
        let closest = match is_far {
            true => FIRST_FAR_STEP * (nearest / FIRST_FAR_STEP).log(4.0).floor().exp2().powi(2),
            false => CLOSEST_VIEW,
        };
        let has_all = light.occluders.is_some();
        let density = display.pixels_per_radian;
        let toward_light = light
            .environment
            .key
            .as_ref()
            .map_or(Vec3::Y, |key| key.toward);
        let text = |pixels_per_radian: f32| {
            let distance =
                member.pose.position.distance(light.eye) as f32 - text_margin(entity.dimensions());
            let haze = premultiplied(
                light.haze.as_ref(),
                (member.pose.position - light.eye).as_vec3(),
                light.eye.y,
            );
            TextFinish {
                is_recolored: haze.w > FAINT_HAZE || light.environment.curve != ToneCurve::Srgb,
                pixels_per_radian,
                texels_per_metre: (pixels_per_radian / distance.max(CLOSEST_VIEW))
                    .log2()
                    .ceil()
                    .exp2(),
            }
        };
        Self {
            maps: MapFinish {
                has_all,
                texels_per_metre: density.map(|density| density / closest),
                fades_for: density.filter(|_| is_still && has_all),
                reflections: match display.has_sky_light {
                    _ if is_far || !has_all || density.is_none() || pulses(entity) => {
                        Reflections::Painted
                    }
                    true => Reflections::Mirrored,
                    false => Reflections::Unavailable,
                },
            },
            // Adding zero does away with a negative one.
            toward_light: (member.pose.rotation.as_quat().inverse() * toward_light * 1.5).round()
                + 0.0,
            bloom: light.bloom.filter(|_| has_all && !is_far),
            cut: display
                .cut_at
                .map(|height| (height - member.pose.position.y) as f32)
                .filter(|above| is_still && *above < entity.dimensions().length())
                .map(|above| {
                    (member.pose.rotation.as_quat().inverse() * Vec3::NEG_Y).extend(above)
                }),
            text: density.filter(|_| entity.kind == Kind::Text).map(text),
        }
    }

    pub fn is_like(&self, other: &Self, used: FinishUsed) -> bool {
        (!used.maps || self.maps == other.maps)
            && (!used.toward_light || self.toward_light == other.toward_light)
            && (!used.bloom || self.bloom == other.bloom)
            && self.text == other.text
            && self.cut == other.cut
    }
}

impl TextFinish {
    /// The eye's distances from a sign at which `texels_per_metre` are neither blurred nor too fine.
    pub fn sharp_between(&self, texels_per_metre: f32, dimensions: Vec3) -> [f32; 2] {
        let exact = self.pixels_per_radian / texels_per_metre;
        let near = Some(exact / 1.3).filter(|near| *near > CLOSEST_VIEW);
        let margin = text_margin(dimensions);
        [
            near.map_or(0.0, |near| near + margin),
            (3.2 * exact).max(CLOSEST_VIEW) + margin,
        ]
    }
}

/// How much nearer than its centre a sign's text is taken to be.
fn text_margin(dimensions: Vec3) -> f32 {
    dimensions.truncate().max_element() / 4.0
}
