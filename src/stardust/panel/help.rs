//! The controls of the device in use: as a page, and as a card on the first visit.

use super::{
    Panel,
    cells::{Cell, SMALL_SIZE, TEXT_SIZE},
    layout::{GAP, PageRows, PanelLayout, ROW_WIDTH, Row},
};
use crate::stardust::{
    input::Device,
    sheet::{ACCENT, Caption, INK, Rect},
};

const ACTION_WIDTH: f32 = 100.0;
const CARD_MARGIN: f32 = 14.0;
/// The card leaves out the last of the controls.
const CONTROLS_ON_CARD: usize = 6;

/// Each action, with how to do it by mouse, by controller and by hand.
const CONTROLS: [(&str, [&str; 3]); 9] = [
    (
        "Walk",
        [
            "Hold Shift and the right button. The mouse looks, and W, A, S, D walk",
            "Left stick",
            "Make a fist, and push it",
        ],
    ),
    (
        "Teleport",
        [
            "Hold the left button on a floor",
            "Hold the trigger at a floor",
            "Hold a pinch at a floor",
        ],
    ),
    (
        "Turn",
        [
            "Wheel",
            "Right stick, sideways",
            "Pinch, and flick sideways",
        ],
    ),
    ("Use or sit", ["Click", "Trigger", "Pinch"]),
    (
        "Pick up",
        [
            "Hold the right button",
            "Hold the grip",
            "Make a fist at it",
        ],
    ),
    (
        "Call panel",
        [
            "Double-click the right button",
            "Squeeze the grip twice",
            "Make a fist twice",
        ],
    ),
    (
        "Move panel",
        [
            "Drag it with the right button",
            "Hold the grip at it",
            "Make a fist at it",
        ],
    ),
    (
        "Fly",
        [
            "Hold the middle button, and point steeply up",
            "Click a stick to jump, and again in the air",
            "Raise the fist",
        ],
    ),
    (
        "Type",
        [
            "Keep the pointer on the panel",
            "Press a field for a keyboard",
            "Press a field for a keyboard",
        ],
    ),
];

impl Panel {
    /// A title, and then one row for each control.
    fn controls(&self, width: f32) -> impl Iterator<Item = Row> {
        let (title, column) = match self.device.unwrap_or(Device::Pointer) {
            Device::Pointer => ("With a mouse", 0),
            Device::Controller => ("With controllers", 1),
            Device::Hand => ("With your hands", 2),
        };
        let rows = CONTROLS.iter().map(move |(action, ways)| {
            let way = Caption::new(ways[column], SMALL_SIZE, INK);
            let height = way.height(width - ACTION_WIDTH - 2.0 * GAP, 2) + 2.0;
            Row::of([
                Cell::text(Caption::new(action, SMALL_SIZE, ACCENT)).wide(ACTION_WIDTH),
                Cell::text(way),
            ])
            .high(height)
        });
        [Row::paragraph(Caption::new(title, TEXT_SIZE, INK), 1)]
            .into_iter()
            .chain(rows)
    }

    pub(super) fn help(&self) -> PageRows {
        PageRows::of(self.controls(ROW_WIDTH).collect())
    }

    /// The card stands on `foot`. It takes no input, so that it is never in the way.
    pub(super) fn add_card(&self, layout: &mut PanelLayout, foot: Rect) {
        let controls = self
            .controls(foot.size.x - 2.0 * CARD_MARGIN)
            .take(1 + CONTROLS_ON_CARD);
        let rows =
            Vec::from_iter(controls.chain([Row::note("The panel's Help shows this again.")]));
        let height = rows.iter().map(|row| row.height + GAP).sum::<f32>() + 2.0 * CARD_MARGIN - GAP;
        let card = Rect::new(foot.corner.x, foot.corner.y - height, foot.size.x, height);
        layout.sheet.backings.push(card);
        layout.add_rows(&rows, &mut card.inset(CARD_MARGIN, CARD_MARGIN - 0.5));
    }
}
