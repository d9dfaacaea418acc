//! The selected entity's properties, and the page that edits one.

use lucide_icons::Icon;

use super::{
    chosen,
    state::{BuildRequest, PropertyControl, PropertyRow, SelectedEntity},
};
use crate::{
    base::text::folded,
    stardust::{
        panel::{
            Page, Panel, Press, TextField,
            cells::{Cell, SMALL_SIZE, TEXT_SIZE},
            editor::MAX_TYPED,
            layout::{PageRows, Row},
        },
        sheet::{Caption, Color, INK},
    },
};

const PALETTE: [[Color; 8]; 2] = [
    [
        [255, 0, 0],
        [255, 128, 0],
        [255, 220, 0],
        [0, 190, 60],
        [0, 180, 239],
        [0, 60, 255],
        [150, 50, 220],
        [255, 110, 180],
    ],
    [
        [255, 255, 255],
        [190, 190, 190],
        [110, 110, 110],
        [0, 0, 0],
        [255, 235, 200],
        [200, 160, 110],
        [110, 70, 40],
        [50, 90, 50],
    ],
];
const CHANNEL_STEP: f64 = 15.0;

impl PropertyRow {
    fn set(&self, text: String) -> BuildRequest {
        BuildRequest::Set(self.name.into(), Some(text))
    }

    /// False if the field would change the value on its way through.
    fn fits_a_field(&self) -> bool {
        self.text.len() <= MAX_TYPED && !self.text.contains(char::is_control)
    }

    fn list_row(&self) -> Row {
        let open = Press::Show(Page::Property(self.name));
        let value = match self.control {
            PropertyControl::Switch(is_on) => {
                return Row::of([Cell::switch(
                    self.name,
                    is_on,
                    self.set((!is_on).to_string()).into(),
                )]);
            }
            PropertyControl::Color(color) => swatch(color, open.clone()),
            _ => Cell {
                press: Some(open.clone()),
                ..Cell::text(Caption::new(&self.text, SMALL_SIZE, INK))
            },
        };
        Row::of([Cell::button(None, self.name, open).wide(250.0), value])
    }

    fn steppers(&self, numbers: &[f64], step: f64, labels: &[&str], range: [f64; 2]) -> Vec<Row> {
        let row = |(index, label): (usize, &&str)| {
            let moved = |by: f64| {
                let mut numbers = numbers.to_vec();
                numbers[index] =
                    ((numbers[index] + by).clamp(range[0], range[1]) * 1e5).round() / 1e5 + 0.0;
                self.set(Vec::from_iter(numbers.iter().map(f64::to_string)).join(", "))
            };
            Row::of([
                Cell::icon(Icon::Minus, format!("Less {label}").trim(), moved(-step)),
                Cell::text(
                    Caption::new(
                        format!("{label}  {}", numbers[index]).trim(),
                        TEXT_SIZE,
                        INK,
                    )
                    .centred(),
                ),
                Cell::icon(Icon::Plus, format!("More {label}").trim(), moved(step)),
            ])
        };
        labels
            .iter()
            .take(numbers.len())
            .enumerate()
            .map(row)
            .collect()
    }

    fn controls(&self) -> Vec<Row> {
        let any = [f64::MIN, f64::MAX];
        match &self.control {
            PropertyControl::Choice(choices) => {
                let button = |choice: &String| {
                    chosen(
                        Cell::button(None, choice, self.set(choice.clone())),
                        *choice == self.text,
                    )
                };
                choices
                    .chunks(3)
                    .map(|choices| Row::of(choices.iter().map(button)))
                    .collect()
            }
            PropertyControl::Color(color) => {
                let swatches = PALETTE.map(|colors| {
                    Row::of(colors.map(|color| swatch(color, self.set(hex_of(color)).into())))
                });
                let channels = self.steppers(
                    &color.map(f64::from),
                    CHANNEL_STEP,
                    &["red", "green", "blue"],
                    [0.0, 255.0],
                );
                swatches.into_iter().chain(channels).collect()
            }
            PropertyControl::Numbers(numbers, step) if numbers.len() == 1 => {
                self.steppers(numbers, *step, &[""], any)
            }
            PropertyControl::Numbers(numbers, step) => {
                self.steppers(numbers, *step, &["X", "Y", "Z"], any)
            }
            _ if !self.fits_a_field() => vec![
                Row::note(
                    "This value is too long for the field, or has several lines. What you type replaces all of it.",
                ),
                Row::paragraph(Caption::new(&self.text, SMALL_SIZE, INK), 8),
            ],
            _ if self.name == "text" => vec![Row::note("Type \\n for a new line.")],
            _ => vec![Row::paragraph(Caption::new(&self.text, SMALL_SIZE, INK), 8)],
        }
    }
}

fn hex_of(color: Color) -> String {
    format!("#{}", hex::encode(color))
}

fn swatch(color: Color, press: Press) -> Cell {
    Cell {
        words: hex_of(color),
        ..Cell::button(None, "", press).on(color)
    }
}

impl Panel {
    pub(super) fn properties(&self, selected: &SelectedEntity) -> PageRows {
        let wanted = folded(self.editors[TextField::PropertySearch as usize].text());
        let matching = selected
            .properties
            .iter()
            .filter(|row| folded(row.name).contains(&wanted));
        let hint = format!("Search the properties of {}", selected.row.title);
        let mut list = Vec::from_iter(matching.map(PropertyRow::list_row));
        list.extend(list.is_empty().then(|| Row::note("No property matches.")));
        PageRows {
            above: vec![Row::of([
                self.field(TextField::PropertySearch, &hint),
                self.keyboard_button(),
            ])],
            ..PageRows::of(list)
        }
    }

    pub(super) fn property(&self, selected: &SelectedEntity, name: &str) -> PageRows {
        let Some(row) = selected.properties.iter().find(|row| row.name == name) else {
            return PageRows::of(vec![Row::note(&format!(
                "{} has no {name}.",
                selected.row.title
            ))]);
        };
        let heading = Row::of([
            Cell::icon(
                Icon::ChevronLeft,
                "All properties",
                Press::Show(Page::Properties),
            ),
            Cell::text(Caption::new(
                &format!("{name} of {}", selected.row.title),
                TEXT_SIZE,
                INK,
            )),
            Cell::button(None, "Reset", BuildRequest::Set(name.into(), None)).wide(80.0),
        ]);
        let [field, set] = self.entry(TextField::PropertyValue, "Type a value", "Set");
        PageRows {
            above: vec![heading, Row::of([field, self.keyboard_button(), set])],
            ..PageRows::of(row.controls())
        }
    }

    /// The value of the property that is being edited, if its field can hold it.
    pub(in crate::stardust::panel) fn edited_text(&self) -> Option<String> {
        let selected = self.state.build.selected.as_ref()?;
        let row = selected
            .properties
            .iter()
            .find(|row| self.page == Page::Property(row.name))?;
        row.fits_a_field().then(|| row.text.clone())
    }

    /// The text is selected, so that typing replaces it.
    pub(in crate::stardust::panel) fn fill_value_field(&mut self) {
        let text = self.edited_text().unwrap_or_default();
        let editor = &mut self.editors[TextField::PropertyValue as usize];
        editor.take();
        editor.insert(&text);
        editor.set_selected(!text.is_empty());
    }
}
