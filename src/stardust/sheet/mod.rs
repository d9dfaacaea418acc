//! A flat piece of interface: plates, words, icons and pictures. It is shown as one model with one texture.
//!
//! Lengths are in points, and Y runs down.

mod paint;

use std::sync::Arc;

use glam::{Affine3A, Vec2, vec2};
use image::RgbImage;
use lucide_icons::Icon;

use super::{HIDDEN, LABEL_CHARACTER_HEIGHT, Label};
use crate::base::text::printable;

/// In metres. Where the panel starts, that is about a pixel of Stardust's flat window.
pub const POINT: f32 = 0.0007;
/// A line's height over the size of its letters.
pub const LEADING: f32 = 1.172;
pub const CORNER: f32 = 10.0;

/// sRGB.
pub type Color = [u8; 3];

pub const BACKING: Color = [22, 24, 33];
pub const WELL: Color = [9, 10, 15];
pub const PLATE: Color = [47, 51, 68];
/// The colour that Stardust's own buttons have, unless the desktop has another.
pub const ACCENT: Color = [0, 226, 190];
pub const SELECTED: Color = [12, 82, 78];
pub const ALERT: Color = [150, 38, 44];
pub const NOTE: Color = [82, 62, 18];
pub const INK: Color = [255, 255, 255];
pub const DIM_INK: Color = [182, 188, 204];

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Rect {
    pub corner: Vec2,
    pub size: Vec2,
}

#[derive(Clone, Default, PartialEq)]
pub struct Sheet {
    /// The sheet is these, with rounded corners. Nothing outside them is seen.
    pub backings: Vec<Rect>,
    pub marks: Vec<(Rect, Mark)>,
    /// What it says, each with its centre, for other clients to read.
    pub words: Vec<(String, Vec2)>,
}

#[derive(Clone, PartialEq)]
pub enum Mark {
    Plate(Color),
    Text(Caption),
    /// One line that keeps its cursor in view. That is a byte of the text.
    Typed(Caption, usize),
    Icon(char, Color),
    Picture(SheetPicture),
}

#[derive(Clone, PartialEq)]
pub struct Caption {
    pub text: String,
    pub size: f32,
    pub color: Color,
    pub is_centred: bool,
}

/// Compared by identity.
#[derive(Clone)]
pub struct SheetPicture(pub Arc<RgbImage>);

impl PartialEq for SheetPicture {
    fn eq(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.0, &other.0)
    }
}

impl Rect {
    pub const fn new(left: f32, top: f32, width: f32, height: f32) -> Self {
        Self {
            corner: vec2(left, top),
            size: vec2(width, height),
        }
    }

    pub fn around(centre: Vec2, size: Vec2) -> Self {
        Self {
            corner: centre - size / 2.0,
            size,
        }
    }

    pub fn centre(self) -> Vec2 {
        self.corner + self.size / 2.0
    }

    pub fn holds(self, point: Vec2) -> bool {
        (point - self.centre()).abs().cmple(self.size / 2.0).all()
    }

    pub fn union(self, other: Self) -> Self {
        let corner = self.corner.min(other.corner);
        Self {
            corner,
            size: (self.corner + self.size).max(other.corner + other.size) - corner,
        }
    }

    pub fn inset(self, across: f32, down: f32) -> Self {
        Self::around(self.centre(), self.size - 2.0 * vec2(across, down))
    }

    /// Cuts a strip off the top, and gives it.
    pub fn take_top(&mut self, height: f32) -> Self {
        let strip = Self {
            size: self.size.with_y(height),
            ..*self
        };
        self.corner.y += height;
        self.size.y -= height;
        strip
    }

    pub fn take_bottom(&mut self, height: f32) -> Self {
        let rest = self.take_top(self.size.y - height);
        std::mem::replace(self, rest)
    }

    pub fn take_left(&mut self, width: f32) -> Self {
        let strip = Self {
            size: self.size.with_x(width),
            ..*self
        };
        self.corner.x += width;
        self.size.x -= width;
        strip
    }

    pub fn take_right(&mut self, width: f32) -> Self {
        let rest = self.take_left(self.size.x - width);
        std::mem::replace(self, rest)
    }
}

/// With Y up.
pub fn to_metres(point: Vec2) -> Vec2 {
    point * vec2(POINT, -POINT)
}

pub fn to_points(place: Vec2) -> Vec2 {
    place / vec2(POINT, -POINT)
}

impl Caption {
    /// Whatever the text holds, it stays text.
    pub fn new(text: &str, size: f32, color: Color) -> Self {
        Self {
            text: printable(&text.replace(['\n', '\r', '\t'], " ")),
            size,
            color,
            is_centred: false,
        }
    }

    pub fn centred(self) -> Self {
        Self {
            is_centred: true,
            ..self
        }
    }

    /// A guess that errs on the wide side. Shaping may have to read the system's fonts, which a frame cannot wait for.
    pub fn width(&self) -> f32 {
        let ems = self.text.chars().map(|character| match character {
            'i' | 'l' | 'j' | 't' | 'f' | 'r' | ' ' | '.' | ',' | ':' | ';' => 0.32,
            'm' | 'w' | 'M' | 'W' => 0.88,
            'A'..='Z' => 0.68,
            ..'\u{1100}' => 0.57,
            _ => 1.1,
        });
        ems.sum::<f32>() * self.size
    }

    /// Wrapped to this width, in at most so many lines.
    pub fn height(&self, width: f32, most: usize) -> f32 {
        const FILLED: f32 = 0.9;
        let lines = if self.width() <= width {
            1.0
        } else {
            (self.width() / (FILLED * width)).ceil()
        };
        (lines.min(most as f32) * self.size * LEADING).ceil() + 1.0
    }
}

impl Sheet {
    /// A sheet with only this text, which hangs from the origin.
    pub fn notice(text: &str) -> Self {
        const WIDEST: f32 = 450.0;
        const MOST_LINES: usize = 6;
        let caption = Caption::new(text, 19.0, INK).centred();
        let size = vec2(
            caption.width().min(WIDEST) + 2.0,
            caption.height(WIDEST, MOST_LINES),
        );
        let backing = Rect::new(-size.x / 2.0 - 16.0, 0.0, size.x + 32.0, size.y + 20.0);
        let mut sheet = Self {
            backings: vec![backing],
            ..Self::default()
        };
        sheet.say(&caption.text, backing);
        sheet
            .marks
            .push((backing.inset(16.0, 10.0), Mark::Text(caption)));
        sheet
    }

    pub fn say(&mut self, text: &str, rect: Rect) {
        if !text.trim().is_empty() {
            self.words.push((printable(text), rect.centre()));
        }
    }

    pub fn icon(&mut self, icon: Icon, centre: Vec2, side: f32, color: Color) {
        self.marks.push((
            Rect::around(centre, Vec2::splat(side)),
            Mark::Icon(icon.into(), color),
        ));
    }

    /// The words as the compositor's own texts. Those are seen only if the sheet itself cannot be.
    pub fn labels(&self, placement: Affine3A, are_seen: bool) -> impl Iterator<Item = Label> {
        let size = match are_seen {
            true => Affine3A::from_scale(glam::Vec3::splat(14.0 * POINT / LABEL_CHARACTER_HEIGHT)),
            false => HIDDEN,
        };
        self.words.iter().map(move |(text, centre)| Label {
            text: text.clone(),
            placement: placement
                * Affine3A::from_translation(to_metres(*centre).extend(0.0))
                * size,
        })
    }
}
