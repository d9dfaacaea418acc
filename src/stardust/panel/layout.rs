//! Rows of cells, turned into a sheet and the rectangles that can be pressed. Lengths are in points.

use glam::Vec2;
use lucide_icons::Icon;

use super::{
    Press,
    cells::{BUTTON_HEIGHT, Cell, Look, SMALL_SIZE},
};
use crate::stardust::sheet::{Caption, DIM_INK, Mark, Rect, Sheet, WELL};

pub const GAP: f32 = 6.0;
/// Of a row that has a whole page to itself.
pub const ROW_WIDTH: f32 = 496.0;
const SCROLL_BAR_WIDTH: f32 = 36.0;

pub struct Row {
    pub cells: Vec<Cell>,
    pub height: f32,
}

/// The list scrolls, between rows that stay.
#[derive(Default)]
pub struct PageRows {
    pub above: Vec<Row>,
    pub list: Vec<Row>,
    pub below: Vec<Row>,
}

#[derive(Default)]
pub struct PanelLayout {
    pub sheet: Sheet,
    /// What takes input.
    pub bounds: Rect,
    /// Of the list.
    pub first_row: usize,
    pub picture_urls: Vec<String>,
    /// Where the microphone's level is shown.
    pub meter: Option<Rect>,
    buttons: Vec<(Rect, Press)>,
}

impl Row {
    pub fn of(cells: impl IntoIterator<Item = Cell>) -> Self {
        Self {
            cells: cells.into_iter().collect(),
            height: BUTTON_HEIGHT,
        }
    }

    pub fn high(self, height: f32) -> Self {
        Self { height, ..self }
    }

    pub fn paragraph(caption: Caption, most_lines: usize) -> Self {
        let height = caption.height(ROW_WIDTH - SCROLL_BAR_WIDTH, most_lines);
        Self::of([Cell::text(caption)]).high(height)
    }

    /// A heading or a hint.
    pub fn note(text: &str) -> Self {
        Self::paragraph(Caption::new(text, SMALL_SIZE, DIM_INK), 4)
    }
}

impl PageRows {
    pub fn of(list: Vec<Row>) -> Self {
        Self {
            list,
            ..Self::default()
        }
    }
}

/// How many of the rows fit in this height.
pub fn fitting<'a>(rows: impl Iterator<Item = &'a Row>, height: f32) -> usize {
    let mut left = height + GAP;
    rows.take_while(|row| {
        left -= row.height + GAP;
        left >= 0.0
    })
    .count()
}

impl PanelLayout {
    pub fn button_at(&self, point: Vec2) -> Option<&(Rect, Press)> {
        // The gaps count too, so that a click between two keys is not lost.
        self.buttons
            .iter()
            .find(|(rect, _)| rect.inset(-GAP / 2.0, -GAP / 2.0).holds(point))
    }

    pub fn add(&mut self, cell: &Cell, rect: Rect) {
        cell.draw(rect, &mut self.sheet);
        self.buttons
            .extend(cell.press.clone().map(|press| (rect, press)));
        if let Look::Place(place) = &cell.look {
            self.picture_urls.extend(place.picture_url.clone());
        }
    }

    /// Gives each cell's rectangle.
    pub fn add_row(&mut self, cells: &[Cell], mut rect: Rect) -> Vec<Rect> {
        let taken = cells
            .iter()
            .map(|cell| cell.width.unwrap_or(0.0) + GAP)
            .sum::<f32>()
            - GAP;
        let share =
            (rect.size.x - taken) / cells.iter().filter(|cell| cell.width.is_none()).count() as f32;
        let place = |cell: &Cell| {
            let own = rect.take_left(cell.width.unwrap_or(share));
            rect.take_left(GAP);
            self.add(cell, own);
            own
        };
        cells.iter().map(place).collect()
    }

    /// From the top of the area, which is left with the rest.
    pub fn add_rows(&mut self, rows: &[Row], area: &mut Rect) {
        for row in &rows[..fitting(rows.iter(), area.size.y)] {
            self.add_row(&row.cells, area.take_top(row.height));
            area.take_top(GAP);
        }
    }

    pub fn add_page(&mut self, rows: &PageRows, mut area: Rect, scroll: usize) {
        self.add_rows(&rows.above, &mut area);
        let below = &rows.below[rows.below.len() - fitting(rows.below.iter().rev(), area.size.y)..];
        let mut foot = area.take_bottom(below.iter().map(|row| row.height + GAP).sum());
        foot.corner.y += GAP;
        self.add_rows(below, &mut foot);

        let list = &rows.list;
        let last_start = list.len() - fitting(list.iter().rev(), area.size.y);
        self.first_row = scroll.min(last_start);
        if last_start > 0 && area.size.y >= 2.0 * BUTTON_HEIGHT {
            let shown = fitting(list[self.first_row..].iter(), area.size.y);
            self.add_scroll_bar(area.take_right(SCROLL_BAR_WIDTH), shown, list.len());
            area.take_right(GAP);
        }
        self.add_rows(&list[self.first_row..], &mut area);
    }

    fn add_scroll_bar(&mut self, mut rect: Rect, shown: usize, count: usize) {
        let step = shown.saturating_sub(1).max(1) as isize;
        self.add(
            &Cell::icon(Icon::ChevronUp, "Scroll up", Press::Scroll(-step)),
            rect.take_top(BUTTON_HEIGHT),
        );
        self.add(
            &Cell::icon(Icon::ChevronDown, "Scroll down", Press::Scroll(step)),
            rect.take_bottom(BUTTON_HEIGHT),
        );
        let track = rect.inset(14.0, GAP);
        if track.size.y > BUTTON_HEIGHT {
            let length = (track.size.y * shown as f32 / count as f32).max(16.0);
            let top =
                (track.size.y - length) * self.first_row as f32 / (count - shown).max(1) as f32;
            let thumb = Rect::new(track.corner.x, track.corner.y + top, track.size.x, length);
            self.sheet
                .marks
                .extend([(track, Mark::Plate(WELL)), (thumb, Mark::Plate(DIM_INK))]);
        }
    }
}
