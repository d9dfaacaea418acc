//! Pointing at web pages, pressing and scrolling them.

use std::collections::BTreeMap;

use glam::{DVec3, Vec2, vec2};
use uuid::Uuid;

use super::intent::{PageGesture, PageTouch, WorldIntent, WorldView};
use crate::{
    base::clock::{Micros, seconds},
    entity::{Kind, prop},
    stardust::{
        gestures::{Button, Gesture},
        input::Device,
    },
};

/// In shares of the page: for a wheel's step, and for a second of a thumbstick.
const WHEEL_SCROLL: f32 = 0.15;
const STICK_SCROLL: f32 = 1.2;
/// A hand that has pressed and moves by less than this share of the page still clicks.
const SLACK: f32 = 0.03;

#[derive(Default)]
pub struct PagePointers {
    devices: BTreeMap<u64, PagePointer>,
    followed_at: Micros,
}

#[derive(Default)]
struct PagePointer {
    over: Option<(Uuid, Vec2)>,
    press: Option<PagePress>,
}

#[derive(Clone, Copy, PartialEq)]
enum PagePress {
    /// As on a touch screen, a hand's press becomes a click, a drag or a scroll only as it goes on.
    Undecided(Vec2),
    Held,
    Scrolling,
}

fn place_on_page(view: &dyn WorldView, id: Uuid, point: DVec3) -> Option<Vec2> {
    let (entity, pose) = view
        .world()
        .seen_from(id, view.eye())
        .filter(|(entity, _)| entity.kind == Kind::Web)?;
    let local = pose.inverse().transform(point).as_vec3().truncate()
        / entity.dimensions().truncate()
        - entity.centre_offset().truncate();
    Some((local * vec2(1.0, -1.0) + 0.5).clamp(Vec2::ZERO, Vec2::ONE))
        .filter(|place| place.is_finite())
}

impl PagePointers {
    pub fn is_on_a_page(&self, device: u64) -> bool {
        self.devices
            .get(&device)
            .is_some_and(|pointer| pointer.over.is_some())
    }

    /// `may_scroll` is false for a thumbstick that has another job.
    pub fn follow(
        &mut self,
        gestures: &[Gesture],
        may_scroll: impl Fn(&Gesture) -> bool,
        view: &dyn WorldView,
        now: Micros,
    ) -> Vec<WorldIntent> {
        let elapsed = seconds(now.saturating_sub(std::mem::replace(&mut self.followed_at, now)))
            .min(0.1) as f32;
        let mut intents = Vec::new();
        let is_gone =
            |id: &u64, _: &mut PagePointer| gestures.iter().all(|gesture| gesture.input.id != *id);
        for (_, mut pointer) in self.devices.extract_if(.., is_gone) {
            intents.extend(
                pointer
                    .follow(None, Button::Up, Vec2::ZERO, false, false)
                    .into_iter()
                    .map(Some)
                    .map(WorldIntent::Page),
            );
        }
        for gesture in gestures {
            let (world, input) = (view.world(), gesture.input);
            let target = view
                .hits(input.id)
                .target
                .and_then(|hit| Some((hit.id, place_on_page(view, hit.id, hit.point)?)));
            let is_mouse = input.device == Device::Pointer;
            let scroll = match is_mouse {
                true => gesture.step * WHEEL_SCROLL,
                false => input.tilt * STICK_SCROLL * elapsed * f32::from(may_scroll(gesture)),
            };
            let is_touch = !is_mouse
                && target
                    .and_then(|(id, _)| world.get(id))
                    .is_some_and(|entity| entity.choice(prop::INPUT_MODE) != "mouse");
            let touches = self.devices.entry(input.id).or_default().follow(
                target,
                gesture.select,
                scroll * vec2(1.0, -1.0),
                is_mouse,
                is_touch,
            );
            intents.extend(touches.into_iter().map(Some).map(WorldIntent::Page));
            if gesture.select == Button::Pressed && target.is_none() {
                intents.push(WorldIntent::Page(None));
            }
        }
        intents
    }
}

impl PagePointer {
    fn follow(
        &mut self,
        target: Option<(Uuid, Vec2)>,
        select: Button,
        scroll: Vec2,
        is_mouse: bool,
        is_touch: bool,
    ) -> Vec<PageTouch> {
        let mut touches = Vec::new();
        let mut tell = |id, at, gesture| {
            touches.push(PageTouch {
                id,
                at,
                gesture,
                is_mouse,
            })
        };
        if let Some((id, at)) = self
            .over
            .take_if(|(id, _)| target.is_none_or(|(next, _)| next != *id))
        {
            if self.press.take() == Some(PagePress::Held) {
                tell(id, at, PageGesture::Release);
            }
            tell(id, at, PageGesture::Leave);
        }
        if let Some((id, at)) = target {
            let before = self.over.replace((id, at)).map(|(_, before)| before);
            match self.press {
                Some(PagePress::Undecided(start)) if start.distance(at) > SLACK => {
                    let way = (start - at).abs();
                    let (press, gesture) = match way.y > way.x {
                        true => (
                            PagePress::Scrolling,
                            PageGesture::Scroll(Vec2::Y * (start - at)),
                        ),
                        false => (PagePress::Held, PageGesture::Press),
                    };
                    self.press = Some(press);
                    tell(id, start, gesture);
                }
                _ if before == Some(at) => {}
                Some(PagePress::Undecided(_)) => {}
                Some(PagePress::Scrolling) => tell(
                    id,
                    at,
                    PageGesture::Scroll(Vec2::Y * (before.unwrap_or(at) - at)),
                ),
                _ => tell(id, at, PageGesture::Move),
            }
            match (select, self.press) {
                (Button::Pressed, _) if is_touch => self.press = Some(PagePress::Undecided(at)),
                (Button::Pressed, _) => {
                    self.press = Some(PagePress::Held);
                    tell(id, at, PageGesture::Press);
                }
                (Button::Released(_), Some(PagePress::Undecided(start))) => {
                    tell(id, start, PageGesture::Press);
                    tell(id, start, PageGesture::Release);
                }
                (Button::Released(_) | Button::Up, Some(PagePress::Held)) => {
                    tell(id, at, PageGesture::Release)
                }
                _ => {}
            }
            self.press
                .take_if(|_| matches!(select, Button::Released(_) | Button::Up));
            if scroll != Vec2::ZERO {
                tell(id, at, PageGesture::Scroll(scroll));
            }
        }
        touches
    }
}

#[cfg(test)]
mod tests {
    use super::{PageGesture::*, *};
    use crate::testing::id;

    #[test]
    fn a_hand_clicks_where_it_pressed_scrolls_by_dragging_up_and_drags_sideways() {
        for (end, expected) in [
            (vec2(0.51, 0.5), vec![Move, Press, Release]),
            (vec2(0.5, 0.25), vec![Move, Scroll(vec2(0.0, 0.25))]),
            (vec2(0.75, 0.5), vec![Move, Press, Release]),
        ] {
            let mut pointer = PagePointer::default();
            let start = Vec2::splat(0.5);
            let steps = [
                (start, Button::Pressed),
                (end, Button::Held(1)),
                (end, Button::Released(2)),
            ];
            let touches = Vec::from_iter(steps.into_iter().flat_map(|(at, select)| {
                pointer.follow(Some((id(1), at)), select, Vec2::ZERO, false, true)
            }));
            assert_eq!(
                Vec::from_iter(touches.iter().map(|touch| touch.gesture)),
                expected
            );
            assert_eq!(
                touches.last().unwrap().at,
                if end.x > 0.6 { end } else { start }
            );
        }
    }
}
