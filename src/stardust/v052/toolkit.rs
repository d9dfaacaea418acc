//! The panel as an asteroids app. asteroids cannot run without a session bus.
//!
//! Its elements draw the panel and take clicks, pokes, grabs and keys, which all come back as signals.

use std::{
    cell::RefCell,
    collections::BTreeMap,
    panic::{AssertUnwindSafe, catch_unwind},
    time::Duration,
};

use glam::Affine3A;
use serde::{Deserialize, Serialize};
use stardust_xr_asteroids::{
    ClientState, Context, CustomElement, Element, Entity, Migrate, Reify, Tasker, Transformable,
    client,
    components::{Derezzable, Grabbable, KeyEvent, KeyboardHandler, Poseable},
    elements::{Button, Model, Spatial, Text},
};
use stardust_xr_fusion::{
    drawable::{XAlign, YAlign},
    types::Posef,
};
use tokio::sync::mpsc;

use super::{
    Connection, SharedInbox, call, labels, panel_field,
    projector::{self, LazyProjector, Starter, Unmade},
    transform,
    typing::Typist,
};
use crate::{
    base::lock,
    stardust::{
        APP_ID, LABEL_CHARACTER_HEIGHT, Label,
        input::Signal,
        overlay::{Shape, ShapeFiles},
        panel::{Hotspot, PanelView, Press, REACH},
    },
};

const BUS_TIMEOUT: Duration = Duration::from_secs(2);
/// The radius of the outline that a button shows when it is approached.
const OUTLINE: f32 = 0.001;

tokio::task_local! {
    /// asteroids makes the app's state itself, so this is how the two sides meet.
    static HANDOVER: mpsc::UnboundedSender<(Connection, Toolkit)>;
}

pub struct Toolkit(Starter<App>);

struct Shown {
    view: Option<PanelView>,
    files: ShapeFiles,
    inbox: SharedInbox,
    typist: Typist,
    unmade: Unmade,
}

/// The panel is there until this is dropped.
pub struct Projection(RefCell<Option<LazyProjector<App>>>);

impl Toolkit {
    /// Gives the connection that the world is to share with the panel. Nothing if there is no bus.
    pub async fn start() -> Option<(Connection, Self)> {
        let _bus = tokio::time::timeout(BUS_TIMEOUT, zbus::Connection::session())
            .await
            .ok()?
            .ok()?;
        let (sender, mut started) = mpsc::unbounded_channel();
        // Only `run` can make a context. Its loop is dropped once it has.
        let run = HANDOVER.scope(sender, client::run::<App>(&[]));
        tokio::select! {
            _ = call(run) => None,
            started = started.recv() => started,
        }
    }

    pub fn project(&self, files: ShapeFiles, inbox: &SharedInbox) -> Projection {
        let unmade = Unmade::default();
        let shown = Shown {
            view: None,
            files,
            inbox: inbox.clone(),
            typist: Typist::new(inbox.clone()),
            unmade: unmade.clone(),
        };
        let app = App {
            shown: Some(shown),
            ..App::default()
        };
        Projection(RefCell::new(Some(self.0(app, unmade))))
    }
}

impl Projection {
    /// Turns the input that has come to the panel's elements into signals.
    pub fn frame(&self) {
        self.run(|projector| projector.frame(|app| app.was_pressed = [app.was_pressed[1], false]));
    }

    pub fn show(&self, view: &PanelView) {
        self.run(|projector| {
            projector.show(|app| {
                if let Some(shown) = &mut app.shown {
                    shown.view = Some(view.clone());
                }
            });
        });
    }

    /// The libraries panic when the compositor goes away. That ends only the panel.
    fn run(&self, work: impl FnOnce(&mut LazyProjector<App>)) {
        self.0
            .borrow_mut()
            .take_if(|projector| catch_unwind(AssertUnwindSafe(|| work(projector))).is_err());
    }
}

#[derive(Default, Serialize, Deserialize)]
struct App {
    /// `None` in the app that asteroids makes for itself.
    #[serde(skip)]
    shown: Option<Shown>,
    /// Whether a button said so in the last frame, and in this one.
    #[serde(skip)]
    was_pressed: [bool; 2],
}

impl App {
    fn signal(&self, signal: Signal) {
        if let Some(shown) = &self.shown {
            lock(&shown.inbox).signal(signal);
        }
    }

    /// A button reports its press again on each frame until new input comes, which would undo a switch.
    fn press(&mut self, press: &Press) {
        if self.was_pressed == [false; 2] {
            self.signal(Signal::Pressed(press.clone()));
        }
        self.was_pressed[1] = true;
    }

    /// The panel is shown there later on the same frame.
    fn put(&mut self, pose: Posef) {
        if let Some(view) = self.shown.as_ref().and_then(|shown| shown.view.as_ref()) {
            let (scale, ..) = view.placement.to_scale_rotation_translation();
            self.signal(Signal::PanelMoved(
                Affine3A::from_scale_rotation_translation(
                    scale,
                    pose.orientation.into(),
                    pose.position.into(),
                ),
            ));
        }
    }

    fn key(&mut self, event: KeyEvent) {
        if let Some(shown) = &self.shown {
            shown.typist.send(event);
        }
    }
}

impl Migrate for App {
    type Old = Self;
}

impl ClientState for App {
    const APP_ID: &'static str = APP_ID;

    fn on_start(&mut self, context: &Context, tasks: impl Tasker<Self>) {
        if let Some(starter) = projector::starter(context.clone(), tasks) {
            // Nobody is waiting if the connection attempt has timed out.
            let _ = HANDOVER
                .get()
                .send((context.stardust_client.clone(), Toolkit(starter)));
        }
    }
}

impl Reify for App {
    fn reify(&self, _: &Context, _: impl Tasker<Self>) -> impl Element<Self> {
        let panel = self
            .shown
            .as_ref()
            .and_then(|shown| Some(panel(shown.view.as_ref()?, shown)));
        Spatial::default().build().maybe_child(panel)
    }
}

fn placed<T: Transformable>(mut element: T, placement: Affine3A) -> T {
    *element.transform_mut() = transform(placement);
    element
}

fn panel(view: &PanelView, Shown { files, unmade, .. }: &Shown) -> impl Element<App> + use<> {
    // A model cannot change its file, so each is known by its shape and its number among those.
    let mut counts = BTreeMap::<Shape, usize>::new();
    let shapes = view.drawing.shapes.iter().filter_map(|(shape, placement)| {
        let number = *counts
            .entry(*shape)
            .and_modify(|count| *count += 1)
            .or_default();
        let model = Model::direct(files.get(shape)?.path()).ok()?;
        Some((
            (*shape, number),
            unmade.count(placed(model, *placement)).build(),
        ))
    });
    let entity = placed(Entity::new(panel_field(view)), view.placement)
        .component(Grabbable::new(App::put).max_distance(REACH))
        .component(Poseable::new(App::put))
        .component(KeyboardHandler::new().on_key(|app: &mut App, event, _| app.key(event)))
        .component(Derezzable::new(|app: &mut App| {
            app.signal(Signal::Dismissed)
        }));
    let texts = view.drawing.labels.iter().map(text);
    let buttons = view.hotspots.iter().map(button);
    unmade
        .count(entity)
        .build()
        .stable_children(shapes)
        .children(texts.map(|text| unmade.count(text).build()))
        .children(buttons.map(|button| unmade.count(button).build()))
}

fn text(label: &Label) -> Text {
    placed(Text::new(&label.text), label.placement)
        .character_height(LABEL_CHARACTER_HEIGHT)
        .align_x(XAlign::Center)
        .align_y(YAlign::Center)
        .bounds(labels::bounds())
}

fn button(
    Hotspot {
        press,
        centre,
        size,
    }: &Hotspot,
) -> Button<App> {
    let press = press.clone();
    Button::new(move |app: &mut App| app.press(&press))
        .pos(centre.extend(0.0))
        .size(*size)
        .line_thickness(OUTLINE)
}
