//! The things that a row of the panel can hold, and how each is drawn.

use glam::{Vec2, vec2};
use lucide_icons::Icon;

use super::{Panel, PanelRequest, Press, TextField};
use crate::{
    base::preferences::neighbours,
    stardust::sheet::{
        ACCENT, BACKING, Caption, Color, DIM_INK, INK, LEADING, Mark, PLATE, Rect, SELECTED, Sheet,
        SheetPicture, WELL,
    },
};

pub const TITLE_SIZE: f32 = 22.0;
pub const TEXT_SIZE: f32 = 19.0;
pub const SMALL_SIZE: f32 = 16.0;
pub const BUTTON_HEIGHT: f32 = 44.0;
const ICON_SIZE: f32 = 22.0;
const PADDING: f32 = 12.0;
const SWITCH_SIZE: Vec2 = vec2(46.0, 26.0);

pub struct Cell {
    pub look: Look,
    pub press: Option<Press>,
    pub plate: Option<Color>,
    /// Without one, it shares what the others leave.
    pub width: Option<f32>,
    /// What other clients read.
    pub words: String,
}

pub enum Look {
    Text(Caption),
    /// An icon, words, or the one before the other.
    Button(Option<Icon>, String),
    /// An icon over a word.
    Tab(Icon, String),
    Switch(String, bool),
    /// With the cursor, if the field has the keyboard, and whether the text is selected.
    Field(Caption, Option<usize>, bool),
    Place(PlaceLook),
}

pub struct PlaceLook {
    pub title: String,
    pub description: String,
    pub people: Option<u64>,
    /// Stands in for the picture.
    pub icon: Icon,
    pub picture: Option<SheetPicture>,
    pub picture_url: Option<String>,
}

impl Cell {
    pub fn new(words: &str, look: Look, press: Option<Press>) -> Self {
        Self {
            plate: press.as_ref().map(|_| PLATE),
            look,
            press,
            width: None,
            words: words.into(),
        }
    }

    pub fn text(caption: Caption) -> Self {
        Self::new(&caption.text.clone(), Look::Text(caption), None)
    }

    pub fn button(icon: impl Into<Option<Icon>>, words: &str, press: impl Into<Press>) -> Self {
        Self::new(
            words,
            Look::Button(icon.into(), words.into()),
            Some(press.into()),
        )
    }

    /// A square button that shows only its icon.
    pub fn icon(icon: Icon, words: &str, press: impl Into<Press>) -> Self {
        Self::new(
            words,
            Look::Button(Some(icon), String::new()),
            Some(press.into()),
        )
        .wide(BUTTON_HEIGHT)
    }

    pub fn tab(icon: Icon, word: &str, press: impl Into<Press>) -> Self {
        Self::new(word, Look::Tab(icon, word.into()), Some(press.into()))
    }

    pub fn switch(name: &str, is_on: bool, request: PanelRequest) -> Self {
        let words = format!("{name}: {}", if is_on { "on" } else { "off" });
        Self::new(
            &words,
            Look::Switch(name.into(), is_on),
            Some(request.into()),
        )
    }

    pub fn wide(self, width: f32) -> Self {
        Self {
            width: Some(width),
            ..self
        }
    }

    pub fn on(self, plate: impl Into<Option<Color>>) -> Self {
        Self {
            plate: plate.into(),
            ..self
        }
    }

    pub fn draw(&self, rect: Rect, sheet: &mut Sheet) {
        sheet
            .marks
            .extend(self.plate.map(|color| (rect, Mark::Plate(color))));
        sheet.say(&self.words, rect);
        let ink = match self.plate {
            Some(ACCENT) => BACKING,
            None => DIM_INK,
            _ => INK,
        };
        let mut inside = rect.inset(PADDING, 0.0);
        let mut write =
            |rect: Rect, caption: Caption| sheet.marks.push((rect, Mark::Text(caption)));
        match &self.look {
            Look::Text(caption) => write(
                if self.plate.is_some() {
                    inside
                } else {
                    rect.inset(2.0, 0.0)
                },
                caption.clone(),
            ),
            Look::Button(None, words) => write(
                one_line(rect, TEXT_SIZE),
                Caption::new(words, TEXT_SIZE, ink).centred(),
            ),
            Look::Button(Some(icon), words) if words.is_empty() => {
                sheet.icon(*icon, rect.centre(), ICON_SIZE, ink)
            }
            Look::Button(Some(icon), words) => {
                let caption = Caption::new(words, TEXT_SIZE, ink);
                let spare = inside.size.x - caption.width() - ICON_SIZE - 8.0;
                inside.take_left(spare.max(0.0) / 2.0);
                let centre = inside.take_left(ICON_SIZE).centre();
                inside.take_left(8.0);
                inside.size.x += PADDING / 2.0;
                write(one_line(inside, TEXT_SIZE), caption);
                sheet.icon(*icon, centre, ICON_SIZE, ink);
            }
            Look::Tab(icon, word) => {
                let mut both = Rect::around(rect.centre(), rect.size.with_y(ICON_SIZE + 21.0));
                write(
                    both.take_bottom(20.0),
                    Caption::new(word, SMALL_SIZE, ink).centred(),
                );
                sheet.icon(
                    *icon,
                    both.centre(),
                    ICON_SIZE,
                    if self.plate == Some(SELECTED) {
                        ACCENT
                    } else {
                        ink
                    },
                );
            }
            Look::Switch(name, is_on) => {
                let track = Rect::around(inside.take_right(SWITCH_SIZE.x).centre(), SWITCH_SIZE);
                write(
                    one_line(inside, TEXT_SIZE),
                    Caption::new(name, TEXT_SIZE, ink),
                );
                let (side, colors) = if *is_on {
                    (1.0, [ACCENT, BACKING])
                } else {
                    (-1.0, [WELL, DIM_INK])
                };
                let knob = Rect::around(track.centre() + Vec2::X * side * 10.0, Vec2::splat(20.0));
                sheet
                    .marks
                    .extend([track, knob].into_iter().zip(colors.map(Mark::Plate)));
            }
            Look::Field(caption, None, _) => write(one_line(inside, TEXT_SIZE), caption.clone()),
            Look::Field(caption, Some(cursor), is_selected) => {
                sheet
                    .marks
                    .extend(is_selected.then(|| (rect.inset(5.0, 5.0), Mark::Plate(SELECTED))));
                sheet
                    .marks
                    .push((inside, Mark::Typed(caption.clone(), *cursor)));
            }
            Look::Place(place) => place.draw(rect, sheet),
        }
    }
}

fn one_line(rect: Rect, size: f32) -> Rect {
    Rect::around(rect.centre(), rect.size.with_y(size * LEADING + 1.0))
}

impl PlaceLook {
    fn draw(&self, rect: Rect, sheet: &mut Sheet) {
        let mut inside = rect.inset(6.0, 6.0);
        // A listed place has room for its picture, whether or not that has come.
        let aspect = if self.people.is_some() {
            16.0 / 9.0
        } else {
            1.0
        };
        let frame = inside.take_left(inside.size.y * aspect);
        match &self.picture {
            Some(picture) => sheet.marks.push((frame, Mark::Picture(picture.clone()))),
            None => {
                sheet.marks.push((frame, Mark::Plate(BACKING)));
                sheet.icon(self.icon, frame.centre(), ICON_SIZE, DIM_INK);
            }
        }
        inside.take_left(10.0);
        let mut top = inside.take_top(if self.description.is_empty() {
            inside.size.y
        } else {
            25.0
        });
        if let Some(people) = self.people {
            let color = if people > 0 { ACCENT } else { DIM_INK };
            let count = Caption::new(&people.to_string(), TEXT_SIZE, color);
            let number = top.take_right(count.width().min(80.0) + 6.0);
            sheet.icon(Icon::Users, top.take_right(26.0).centre(), 18.0, color);
            sheet
                .marks
                .push((one_line(number, TEXT_SIZE), Mark::Text(count)));
        }
        sheet.marks.push((
            one_line(top, TEXT_SIZE),
            Mark::Text(Caption::new(&self.title, TEXT_SIZE, INK)),
        ));
        let description = Caption::new(&self.description, SMALL_SIZE, DIM_INK);
        sheet.say(&description.text, inside);
        sheet.marks.push((inside, Mark::Text(description)));
    }
}

impl From<PanelRequest> for Press {
    fn from(request: PanelRequest) -> Self {
        Self::Ask(request)
    }
}

pub fn percent(share: f32) -> String {
    format!("{:.0}%", share * 100.0)
}

/// A value between the buttons that take it a step down and up.
pub fn stepper(
    [less, name, more]: [&str; 3],
    steps: &[f32],
    value: f32,
    request: impl Fn(f32) -> PanelRequest,
) -> [Cell; 3] {
    let [below, above] = neighbours(steps, value);
    [
        Cell::icon(Icon::Minus, less, request(below)),
        Cell::text(
            Caption::new(format!("{name} {}", percent(value)).trim(), TEXT_SIZE, INK).centred(),
        ),
        Cell::icon(Icon::Plus, more, request(above)),
    ]
}

impl Panel {
    pub(super) fn field(&self, field: TextField, hint: &str) -> Cell {
        let editor = &self.editors[field as usize];
        let shown = |text: &str| match field {
            TextField::Password => "•".repeat(text.chars().count()),
            _ => text.into(),
        };
        let caption = match editor.text() {
            "" => Caption::new(hint, TEXT_SIZE, DIM_INK),
            typed => Caption {
                text: shown(typed),
                ..Caption::new("", TEXT_SIZE, INK)
            },
        };
        let cursor = (field == self.focus).then(|| shown(editor.before_cursor()).len());
        let words = caption.text.clone();
        Cell::new(
            &words,
            Look::Field(caption, cursor, editor.is_selected()),
            Some(Press::Focus(field)),
        )
        .on(WELL)
    }

    /// A field, and the button that submits it.
    pub(super) fn entry(&self, field: TextField, hint: &str, action: &str) -> [Cell; 2] {
        let width = Caption::new(action, TEXT_SIZE, INK).width().max(30.0) + 2.0 * PADDING;
        let submit = Cell::button(None, action, Press::Enter(field)).wide(width);
        [
            self.field(field, hint),
            submit.on(if field == self.focus { ACCENT } else { PLATE }),
        ]
    }
}
