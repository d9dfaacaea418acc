//! Rows of cells, turned into rectangles, shapes and labels. Lengths are in metres.

use glam::{Affine3A, Vec2, Vec3};

use super::{Hotspot, Press};
use crate::stardust::{
    CHARACTER_ASPECT, LABEL_CHARACTER_HEIGHT, Label,
    overlay::{Drawing, Shape},
};

const WIDTH: f32 = 0.44;
const BUTTON_HEIGHT: f32 = 0.034;
const LINE_HEIGHT: f32 = 0.021;
const GAP: f32 = 0.004;
const CHARACTER_HEIGHT: f32 = 0.015;
const CHARACTER_WIDTH: f32 = CHARACTER_ASPECT * CHARACTER_HEIGHT;
const LAYER: f32 = 0.001;
pub const LINE_LENGTH: usize = ((WIDTH - 2.0 * GAP) / CHARACTER_WIDTH) as usize;

pub struct Cell {
    pub text: String,
    pub press: Option<Press>,
    pub shape: Option<Shape>,
    /// The cell's share of the row's width.
    pub weight: f32,
}

#[derive(Default)]
pub struct PanelLayout {
    /// Each with its centre and size.
    cells: Vec<(Cell, Vec2, Vec2)>,
    top: f32,
    /// Differs from every other layout's.
    pub serial: u64,
}

const BOTTOM: f32 = -BUTTON_HEIGHT / 2.0 - GAP;

impl PanelLayout {
    /// The last row lies on the origin, and the others above it.
    pub fn of(rows: Vec<Vec<Cell>>) -> Self {
        let mut layout = Self {
            cells: Vec::new(),
            top: BOTTOM + GAP,
            serial: fastrand::u64(..),
        };
        for row in rows.into_iter().rev().filter(|row| !row.is_empty()) {
            let height = if row.iter().any(|cell| cell.press.is_some()) {
                BUTTON_HEIGHT
            } else {
                LINE_HEIGHT
            };
            let unit = (WIDTH - GAP * (row.len() + 1) as f32)
                / row.iter().map(|cell| cell.weight).sum::<f32>();
            let mut left = GAP - WIDTH / 2.0;
            for mut cell in row {
                let size = Vec2::new(cell.weight * unit, height);
                cell.text = shortened(
                    &cell.text,
                    (size.x / CHARACTER_WIDTH) as usize,
                    cell.shape == Some(Shape::Field),
                );
                layout
                    .cells
                    .push((cell, Vec2::new(left, layout.top) + size / 2.0, size));
                left += size.x + GAP;
            }
            layout.top += height + GAP;
        }
        layout
    }

    pub fn is_empty(&self) -> bool {
        self.cells.is_empty()
    }

    /// The layout's centre and size.
    pub fn bounds(&self) -> (Vec2, Vec2) {
        (
            Vec2::Y * self.top.midpoint(BOTTOM),
            Vec2::new(WIDTH, self.top - BOTTOM),
        )
    }

    pub fn holds(&self, point: Vec2) -> bool {
        is_inside(point, self.bounds())
    }

    pub fn button_at(&self, point: Vec2) -> Option<usize> {
        self.cells.iter().position(|(cell, centre, size)| {
            cell.press.is_some() && is_inside(point, (*centre, *size))
        })
    }

    pub fn press(&self, index: usize) -> Option<Press> {
        self.cells.get(index)?.0.press.clone()
    }

    pub fn hotspots(&self) -> Vec<Hotspot> {
        let hotspot = |(cell, centre, size): &(Cell, Vec2, Vec2)| {
            Some(Hotspot {
                press: cell.press.clone()?,
                centre: *centre,
                size: *size,
            })
        };
        self.cells.iter().filter_map(hotspot).collect()
    }

    pub fn draw(&self, hovered: Option<usize>) -> Drawing {
        let at =
            |centre: Vec2, layer: f32| Affine3A::from_translation(centre.extend(layer * LAYER));
        let rectangle = |(centre, size): (Vec2, Vec2), layer| {
            at(centre, layer) * Affine3A::from_scale(size.extend(LAYER))
        };
        let mut drawing = Drawing {
            labels: Vec::new(),
            shapes: vec![(Shape::Backing, rectangle(self.bounds(), -3.0))],
        };
        for (index, (cell, centre, size)) in self.cells.iter().enumerate() {
            drawing.shapes.extend(
                cell.shape
                    .map(|shape| (shape, rectangle((*centre, *size), -1.0))),
            );
            if hovered == Some(index) {
                drawing
                    .shapes
                    .push((Shape::Beam, rectangle((*centre, *size + GAP), -2.0)));
            }
            if !cell.text.trim().is_empty() {
                let scale =
                    Affine3A::from_scale(Vec3::splat(CHARACTER_HEIGHT / LABEL_CHARACTER_HEIGHT));
                drawing.labels.push(Label {
                    text: cell.text.clone(),
                    placement: at(*centre, 1.0) * scale,
                });
            }
        }
        drawing
    }
}

fn is_inside(point: Vec2, (centre, size): (Vec2, Vec2)) -> bool {
    (point - centre).abs().cmple(size / 2.0).all()
}

fn shortened(text: &str, most: usize, keeps_end: bool) -> String {
    let count = text.chars().count();
    let kept = most.saturating_sub(1);
    match keeps_end {
        _ if count <= most => text.into(),
        true => ['…']
            .into_iter()
            .chain(text.chars().skip(count - kept))
            .collect(),
        false => text.chars().take(kept).chain(['…']).collect(),
    }
}
