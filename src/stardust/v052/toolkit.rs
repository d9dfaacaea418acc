//! The panel as an asteroids app. asteroids cannot run without a session bus.
//!
//! Its elements draw the panel and take clicks, pokes, grabs and keys, which all come back as signals.

use std::{
    collections::BTreeMap,
    sync::{Arc, Mutex},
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
    client::FrameInfo,
    drawable::{XAlign, YAlign},
    types::Posef,
};
use tokio::{sync::mpsc, task::spawn_local};

use super::{Connection, SharedInbox, labels, panel_field, transform, typing::Typist};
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

/// The running app.
#[derive(Clone, Default)]
pub struct Toolkit(Arc<Mutex<Option<Shown>>>);

struct Shown {
    view: Option<PanelView>,
    files: ShapeFiles,
    inbox: SharedInbox,
    typist: Typist,
}

/// The panel is there until this is dropped.
pub struct Projection(Toolkit);

impl Toolkit {
    /// Gives the connection that the world is to share with the panel. Nothing if there is no bus.
    pub async fn start() -> Option<(Connection, Self)> {
        let _bus = tokio::time::timeout(BUS_TIMEOUT, zbus::Connection::session())
            .await
            .ok()?
            .ok()?;
        let (sender, mut started) = mpsc::unbounded_channel();
        spawn_local(HANDOVER.scope(sender, client::run::<App>(&[])));
        started.recv().await
    }

    pub fn project(&self, files: ShapeFiles, inbox: &SharedInbox) -> Projection {
        *lock(&self.0) = Some(Shown {
            view: None,
            files,
            inbox: inbox.clone(),
            typist: Typist::new(inbox.clone()),
        });
        Projection(self.clone())
    }

    fn edit(&self, edit: impl FnOnce(&mut Shown)) {
        if let Some(shown) = &mut *lock(&self.0) {
            edit(shown);
        }
    }
}

impl Projection {
    pub fn show(&self, view: &PanelView) {
        self.0.edit(|shown| shown.view = Some(view.clone()));
    }
}

impl Drop for Projection {
    fn drop(&mut self) {
        *lock(&self.0.0) = None;
    }
}

#[derive(Default, Serialize, Deserialize)]
struct App {
    #[serde(skip)]
    toolkit: Toolkit,
    /// Whether a button said so in the last frame, and in this one.
    #[serde(skip)]
    was_pressed: [bool; 2],
}

impl App {
    fn signal(&self, signal: Signal) {
        self.toolkit.edit(|shown| lock(&shown.inbox).signal(signal));
    }

    /// A button reports its press again on each frame until new input comes, which would undo a switch.
    fn press(&mut self, press: &Press) {
        if self.was_pressed == [false; 2] {
            self.signal(Signal::Pressed(press.clone()));
        }
        self.was_pressed[1] = true;
    }

    fn put(&mut self, pose: Posef) {
        self.toolkit.edit(|Shown { view, inbox, .. }| {
            // Moved here too, so that it does not lag a frame behind the hand.
            if let Some(PanelView { placement, .. }) = view {
                let (scale, ..) = placement.to_scale_rotation_translation();
                *placement = Affine3A::from_scale_rotation_translation(
                    scale,
                    pose.orientation.into(),
                    pose.position.into(),
                );
                lock(inbox).signal(Signal::PanelMoved(*placement));
            }
        });
    }

    fn key(&mut self, event: KeyEvent) {
        self.toolkit.edit(|shown| shown.typist.send(event));
    }
}

impl Migrate for App {
    type Old = Self;
}

impl ClientState for App {
    const APP_ID: &'static str = APP_ID;

    fn on_start(&mut self, context: &Context, _: impl Tasker<Self>) {
        // Nobody is waiting if the connection attempt has timed out.
        let _ = HANDOVER
            .get()
            .send((context.stardust_client.clone(), self.toolkit.clone()));
    }

    fn on_frame(&mut self, _: &FrameInfo) {
        self.was_pressed = [self.was_pressed[1], false];
    }
}

impl Reify for App {
    fn reify(&self, _: &Context, _: impl Tasker<Self>) -> impl Element<Self> {
        let shown = lock(&self.toolkit.0);
        let panel = shown
            .as_ref()
            .and_then(|shown| Some(panel(shown.view.as_ref()?, &shown.files)));
        Spatial::default().build().maybe_child(panel)
    }
}

fn placed<T: Transformable>(mut element: T, placement: Affine3A) -> T {
    *element.transform_mut() = transform(placement);
    element
}

fn panel(view: &PanelView, files: &ShapeFiles) -> impl Element<App> + use<> {
    // A model cannot change its file, so each is known by its shape and its number among those.
    let mut counts = BTreeMap::<Shape, usize>::new();
    let shapes = view.drawing.shapes.iter().filter_map(|(shape, placement)| {
        let number = *counts
            .entry(*shape)
            .and_modify(|count| *count += 1)
            .or_default();
        let model = Model::direct(files.get(shape)?.path()).ok()?;
        Some(((*shape, number), placed(model, *placement).build()))
    });
    placed(Entity::new(panel_field(view)), view.placement)
        .component(Grabbable::new(App::put).max_distance(REACH))
        .component(Poseable::new(App::put))
        .component(KeyboardHandler::new().on_key(|app: &mut App, event, _| app.key(event)))
        .component(Derezzable::new(|app: &mut App| {
            app.signal(Signal::Dismissed)
        }))
        .build()
        .stable_children(shapes)
        .children(view.drawing.labels.iter().map(text))
        .children(view.hotspots.iter().map(button))
}

fn text(label: &Label) -> impl Element<App> + use<> {
    placed(Text::new(&label.text), label.placement)
        .character_height(LABEL_CHARACTER_HEIGHT)
        .align_x(XAlign::Center)
        .align_y(YAlign::Center)
        .bounds(labels::bounds())
        .build()
}

fn button(
    Hotspot {
        press,
        centre,
        size,
    }: &Hotspot,
) -> impl Element<App> + use<> {
    let press = press.clone();
    Button::new(move |app: &mut App| app.press(&press))
        .pos(centre.extend(0.0))
        .size(*size)
        .line_thickness(OUTLINE)
        .build()
}
