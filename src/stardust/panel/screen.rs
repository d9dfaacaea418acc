//! Draws the panel, its highlight and the floating notice. However full a page is, that takes a handful of models.

use std::rc::Rc;

use glam::{Affine3A, Vec2, Vec3, Vec4};
use image::RgbaImage;

use super::Highlight;
use crate::{
    base::color::bytes_to_linear,
    model::Mesh,
    stardust::{
        Compositor, HIDDEN, Label,
        sheet::{ACCENT, CORNER, INK, Rect, Sheet, to_metres},
        slot::{ModelSlot, ModelStore, SlotContent},
    },
};

/// The display's pixels to a degree at which a sheet gets one texel to a point. More would shimmer, with no mipmaps.
const DENSITY_OF_A_POINT: f32 = 14.0;
const SCALES: [f32; 2] = [1.0, 2.5];

/// With its texels to a point.
#[derive(Clone, PartialEq)]
struct ScaledSheet(Sheet, f32);

pub struct Screen {
    compositor: Rc<dyn Compositor>,
    scale: f32,
    panel: ModelSlot<ScaledSheet>,
    notice: ModelSlot<ScaledSheet>,
    /// For hovering and for pressing. Both are loaded as a button is reached, so that a press shows at once.
    outlines: [ModelSlot<Highlight>; 2],
    /// The sheets of the panel and of the notice, and the placements that the labels were made for.
    sheets: [ScaledSheet; 2],
    labelled: Option<([Option<Affine3A>; 2], [bool; 2])>,
}

impl SlotContent for ScaledSheet {
    const SHOWS_OUTDATED: bool = true;

    fn build(&self) -> (Mesh, Option<RgbaImage>) {
        let (mesh, picture) = self.0.paint(self.1);
        (mesh, Some(picture))
    }
}

impl SlotContent for Highlight {
    const SHOWS_OUTDATED: bool = false;

    fn build(&self) -> (Mesh, Option<RgbaImage>) {
        let half = self.width() / 2.0;
        let [inner, outer] =
            [half, -half].map(|inset| self.rect.inset(inset, inset).outline(CORNER - inset));
        let positions = Vec::from_iter(
            inner
                .zip(outer)
                .flat_map(|(inner, outer)| [inner, outer])
                .map(|point| point.extend(Self::LIFT)),
        );
        let count = positions.len() as u32;
        let quads = (0..count)
            .step_by(2)
            .flat_map(|first| [0, 1, 3, 0, 3, 2].map(|corner| (first + corner) % count));
        let color = Vec4::from((
            bytes_to_linear(if self.is_pressed { ACCENT } else { INK }),
            1.0,
        ));
        let mesh = Mesh {
            normals: vec![Vec3::Z; positions.len()],
            colors: vec![color; positions.len()],
            indices: quads.collect(),
            positions,
            ..Mesh::default()
        };
        (mesh, None)
    }
}

impl Screen {
    pub fn new(compositor: Rc<dyn Compositor>, store: &ModelStore, pixels_per_degree: f32) -> Self {
        let scale = (pixels_per_degree / DENSITY_OF_A_POINT).clamp(SCALES[0], SCALES[1]);
        Self {
            panel: ModelSlot::new(compositor.clone(), store.clone()),
            notice: ModelSlot::new(compositor.clone(), store.clone()),
            outlines: [(); 2].map(|()| ModelSlot::new(compositor.clone(), store.clone())),
            sheets: [(); 2].map(|()| ScaledSheet(Sheet::default(), scale)),
            labelled: None,
            scale,
            compositor,
        }
    }

    /// One frame. Placements are relative to the client's root.
    pub fn show(
        &mut self,
        panel: &Sheet,
        placement: Affine3A,
        highlight: Option<Highlight>,
        notice: Option<&Label>,
    ) {
        let floating = notice
            .map(|notice| Sheet::notice(&notice.text))
            .unwrap_or_default();
        for (own, wanted) in self.sheets.iter_mut().zip([panel, &floating]) {
            if own.0 != *wanted {
                (*own, self.labelled) = (ScaledSheet(wanted.clone(), self.scale), None);
            }
        }
        let placements = [
            (!panel.backings.is_empty()).then_some(placement),
            notice.map(|notice| notice.placement),
        ];
        let slots = [&mut self.panel, &mut self.notice]
            .into_iter()
            .zip(&self.sheets)
            .zip(placements);
        for ((slot, sheet), placement) in slots {
            slot.show(placement.map(|placement| (sheet, placement)));
        }
        self.show_labels(placements);

        for (slot, is_pressed) in self.outlines.iter_mut().zip([false, true]) {
            // Buttons of one size share a model.
            let shape = highlight.map(|highlight| Highlight {
                rect: Rect::around(Vec2::ZERO, highlight.rect.size),
                is_pressed,
            });
            let shown = highlight.filter(|highlight| highlight.is_pressed == is_pressed);
            let at = shown.map_or(HIDDEN, |shown| {
                placement * Affine3A::from_translation(to_metres(shown.rect.centre()).extend(0.0))
            });
            slot.show(shape.as_ref().map(|shape| (shape, at)));
        }
    }

    fn show_labels(&mut self, placements: [Option<Affine3A>; 2]) {
        let have_failed = [self.panel.has_failed(), self.notice.has_failed()];
        if self.labelled.replace((placements, have_failed)) != Some((placements, have_failed)) {
            let sheets = self.sheets.iter().zip(placements).zip(have_failed);
            let labels = sheets.flat_map(|((sheet, placement), has_failed)| {
                sheet.0.labels(placement.unwrap_or_default(), has_failed)
            });
            self.compositor.show_labels(&Vec::from_iter(labels));
        }
    }
}

impl Drop for Screen {
    fn drop(&mut self) {
        self.compositor.show_labels(&[]);
    }
}
