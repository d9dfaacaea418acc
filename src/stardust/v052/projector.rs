//! Runs an asteroids tree on our frames. asteroids' own loop would build and compare it on every one.

use std::{
    any::Any,
    sync::{
        Arc,
        atomic::{AtomicUsize, Ordering},
        mpsc,
    },
};

use stardust_xr_asteroids::{
    Context, CreateInnerInfo, CustomElement, Projector, Reify, Tasker, ValidState,
};
use stardust_xr_fusion::{client::FrameInfo, types::Timestamp};

/// Makes the elements of a state's tree, under the client's root.
pub type Starter<State> = Box<dyn Fn(State, Unmade) -> LazyProjector<State> + Send>;

/// From what asteroids gives an app as it starts. The app cannot have tasks.
pub fn starter<State: Reify>(
    context: Context,
    tasks: impl Tasker<State>,
) -> Option<Starter<State>> {
    // `Projector::create` is public, but the type that it wants here has no public name.
    let tasks = (Box::new(tasks) as Box<dyn Any>).downcast().ok()?;
    Some(Box::new(move |state, unmade| LazyProjector {
        projector: Projector::create(
            &state,
            &context,
            Clone::clone(&*tasks),
            mpsc::channel().1,
            context.stardust_client.root().clone(),
            "/".into(),
        ),
        context: context.clone(),
        state,
        unmade,
    }))
}

pub struct LazyProjector<State: Reify> {
    projector: Projector<State>,
    context: Context,
    state: State,
    unmade: Unmade,
}

impl<State: Reify> LazyProjector<State> {
    /// Lets the elements act on their input. What they change of the state is not shown.
    pub fn frame(&mut self) {
        // An element that has been made takes no input until the tree has been compared once more.
        if self.unmade.0.load(Ordering::Relaxed) > 0 {
            self.show(|_| ());
        }

        // None of the elements in use reads the time.
        let info = FrameInfo {
            delta: 0.0,
            predicted_display_time: Timestamp {
                seconds: 0,
                nanoseconds: 0,
            },
        };
        self.projector.frame(&self.context, &info, &mut self.state);
    }

    /// Changes the state, and shows that.
    pub fn show(&mut self, change: impl FnOnce(&mut State)) {
        tracing::trace!("building the toolkit's tree");
        change(&mut self.state);
        self.unmade.0.store(0, Ordering::Relaxed);
        self.projector.update(&self.context, &mut self.state);
    }
}

/// How many elements of the latest tree the compositor has yet to make.
#[derive(Clone, Debug, Default)]
pub struct Unmade(Arc<AtomicUsize>);

impl Unmade {
    /// Every element that the tree is built from must pass through this.
    pub fn count<E>(&self, element: E) -> Counted<E> {
        self.0.fetch_add(1, Ordering::Relaxed);
        Counted(element, self.clone())
    }
}

#[derive(Debug)]
pub struct Counted<E>(E, Unmade);

impl<State: ValidState, E: CustomElement<State>> CustomElement<State> for Counted<E> {
    type Inner = E::Inner;
    type Error = E::Error;

    fn create_inner(
        &self,
        context: &Context,
        info: CreateInnerInfo,
    ) -> impl Future<Output = Result<E::Inner, E::Error>> + Send + Sync {
        self.0.create_inner(context, info)
    }

    /// asteroids compares only the elements that have been made.
    fn diff(&self, old: &Self, context: &Context, inner: &mut E::Inner) {
        self.1.0.fetch_sub(1, Ordering::Relaxed);
        self.0.diff(&old.0, context, inner);
    }

    fn frame(&self, context: &Context, info: &FrameInfo, state: &mut State, inner: &mut E::Inner) {
        self.0.frame(context, info, state, inner);
    }
}
