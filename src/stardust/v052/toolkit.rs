//! The panel as an asteroids app. asteroids cannot run without a session bus.
//!
//! It takes grabs and keys, which come back as signals, and outlines a button as the toolkit's own are. It takes no
//! presses: its buttons see only a device's latest state and so lose short clicks, and each costs a dozen descriptors.

use std::{
    cell::RefCell,
    panic::{AssertUnwindSafe, catch_unwind},
    time::Duration,
};

use glam::Affine3A;
use serde::{Deserialize, Serialize};
use stardust_xr_asteroids::{
    ClientState, Context, CustomElement, Element, Entity, Migrate, Reify, Tasker, Transformable,
    client,
    components::{Derezzable, Grabbable, KeyEvent, KeyboardHandler, Poseable},
    elements::{LineExt, Lines, Spatial, line_from_points},
};
use stardust_xr_fusion::types::{Color, Posef, rgba_linear};
use tokio::sync::mpsc;

use super::{
    Connection, SharedInbox, call, panel_field,
    projector::{self, LazyProjector, Starter, Unmade},
    transform,
    typing::Typist,
};
use crate::{
    base::lock,
    stardust::{
        APP_ID,
        input::{Region, Signal},
        panel::{Highlight, PanelView, REACH},
        sheet::{CORNER, POINT},
    },
};

const BUS_TIMEOUT: Duration = Duration::from_secs(2);

tokio::task_local! {
    /// asteroids makes the app's state itself, so this is how the two sides meet.
    static HANDOVER: mpsc::UnboundedSender<(Connection, Toolkit)>;
}

pub struct Toolkit(Starter<App>);

struct Shown {
    view: Option<PanelView>,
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

    pub fn project(&self, inbox: &SharedInbox) -> Projection {
        let unmade = Unmade::default();
        let shown = Shown {
            view: None,
            inbox: inbox.clone(),
            typist: Typist::new(Region::Panel, inbox.clone()),
            unmade: unmade.clone(),
        };
        let app = App { shown: Some(shown) };
        Projection(RefCell::new(Some(self.0(app, unmade))))
    }
}

impl Projection {
    /// Turns the input that has come to the panel's elements into signals.
    pub fn frame(&self) {
        self.run(|projector| projector.frame());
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
}

impl App {
    fn signal(&self, signal: Signal) {
        if let Some(shown) = &self.shown {
            lock(&shown.inbox).signal(signal);
        }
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
    fn reify(&self, context: &Context, _: impl Tasker<Self>) -> impl Element<Self> {
        let panel = self.shown.as_ref().and_then(|shown| {
            Some(panel(
                shown.view.as_ref()?,
                &shown.unmade,
                context.accent_color.color(),
            ))
        });
        Spatial::default().build().maybe_child(panel)
    }
}

fn placed<T: Transformable>(mut element: T, placement: Affine3A) -> T {
    *element.transform_mut() = transform(placement);
    element
}

fn panel(view: &PanelView, unmade: &Unmade, accent: Color) -> impl Element<App> + use<> {
    let entity = placed(Entity::new(panel_field(view, 0.0)), view.placement)
        .component(Grabbable::new(App::put).max_distance(REACH))
        .component(Poseable::new(App::put))
        .component(KeyboardHandler::new().on_key(|app: &mut App, event, _| app.key(event)))
        .component(Derezzable::new(|app: &mut App| {
            app.signal(Signal::Dismissed)
        }));
    let outline = view.highlight.map(|highlight| {
        let color = if highlight.is_pressed {
            accent
        } else {
            rgba_linear!(1.0, 1.0, 1.0, 1.0)
        };
        let points = highlight
            .rect
            .outline(CORNER)
            .map(|point| point.extend(Highlight::LIFT));
        let mut line = line_from_points(points.collect());
        line.cyclic = true;
        // The thickness is a radius.
        line.thickness(highlight.width() * POINT / 2.0).color(color)
    });
    unmade
        .count(entity)
        .build()
        .child(unmade.count(Lines::new(outline)).build())
}
