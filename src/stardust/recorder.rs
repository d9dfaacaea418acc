//! A compositor for tests.

use std::{
    cell::{Cell, RefCell},
    future::pending,
    path::Path,
    rc::Rc,
};

use futures_util::{FutureExt, future::LocalBoxFuture};
use glam::Affine3A;
use tokio::sync::Notify;

use super::{
    CallError, Compositor, HIDDEN, Label, Loaded, MaterialPart, ModelNode, Node, Parameter, Parent,
    input::InputSource,
};

/// Logs what it is asked. A file's content is its name in the log, and `broken` never loads.
#[derive(Clone, Default)]
pub struct Recorder {
    name: String,
    pub log: Rc<RefCell<Vec<String>>>,
    pub busy: Rc<Cell<bool>>,
    /// If there is one, deliveries wait for it.
    pub confirmation: Rc<RefCell<Option<Rc<Notify>>>>,
}

/// A picture's content is its name too. `refused` is refused, and `silent` is never answered.
struct RecordedPart {
    name: String,
    log: Rc<RefCell<Vec<String>>>,
}

fn describe(name: &str, placement: Affine3A) -> String {
    if placement == HIDDEN {
        format!("hide {name}")
    } else {
        format!("place {name} at {}", placement.translation.x)
    }
}

impl ModelNode for Recorder {
    fn bind(
        &self,
        path: &'static str,
    ) -> LocalBoxFuture<'static, Result<Box<dyn MaterialPart>, CallError>> {
        let (name, log) = (format!("{}/{path}", self.name), self.log.clone());
        log.borrow_mut().push(format!("bind {name}"));
        async { Ok(Box::new(RecordedPart { name, log }) as _) }.boxed_local()
    }

    fn delivery(&self) -> Option<LocalBoxFuture<'static, ()>> {
        let confirmation = self.confirmation.borrow().clone()?;
        Some(async move { confirmation.notified().await }.boxed_local())
    }
}

impl MaterialPart for RecordedPart {
    fn set<'a>(
        &'a self,
        parameters: &'a [Parameter<'a>],
    ) -> LocalBoxFuture<'a, Result<(), CallError>> {
        let mut line = self.name.clone();
        for parameter in parameters {
            let value = match parameter {
                Parameter::Color(color) => color.to_string(),
                Parameter::Diffuse(file) | Parameter::Emission(file) => {
                    std::fs::read_to_string(file).unwrap()
                }
            };
            line += &format!(" {} {value}", parameter.name());
        }
        self.log.borrow_mut().push(line.clone());
        Box::pin(async move {
            match line.rsplit(' ').next() {
                Some("refused") => Err(CallError::Refused(line)),
                Some("silent") => pending().await,
                _ => Ok(()),
            }
        })
    }

    fn place(&self, placement: Affine3A) -> LocalBoxFuture<'_, Result<(), CallError>> {
        self.log.borrow_mut().push(describe(&self.name, placement));
        async { Ok(()) }.boxed_local()
    }
}

impl Node for Recorder {
    fn place(&self, placement: Affine3A) -> Result<(), CallError> {
        if self.busy.get() {
            return Err(CallError::Busy);
        }
        self.log.borrow_mut().push(describe(&self.name, placement));
        Ok(())
    }
}

impl Drop for Recorder {
    fn drop(&mut self) {
        self.log.borrow_mut().push(format!("drop {}", self.name));
    }
}

impl Compositor for Recorder {
    fn release(&self) -> &'static str {
        "none"
    }

    fn frame(&self) -> LocalBoxFuture<'_, Result<(), CallError>> {
        pending().boxed_local()
    }

    fn world(&self) -> [&dyn Node; 2] {
        [self; 2]
    }

    fn load<'a>(
        &'a self,
        file: &'a Path,
        _: &'a [String],
        _: Parent,
    ) -> LocalBoxFuture<'a, Result<Loaded, CallError>> {
        let name = std::fs::read_to_string(file).unwrap();
        self.log.borrow_mut().push(format!("load {name}"));
        if name.starts_with("broken") {
            return pending().boxed_local();
        }
        let model = Box::new(Self {
            name,
            log: self.log.clone(),
            busy: self.busy.clone(),
            confirmation: self.confirmation.clone(),
        });
        async {
            Ok(Loaded {
                model,
                parts: Vec::new(),
            })
        }
        .boxed_local()
    }

    fn head(&self) -> LocalBoxFuture<'_, Option<Affine3A>> {
        async { None }.boxed_local()
    }

    fn floor(&self) -> LocalBoxFuture<'_, Option<Affine3A>> {
        self.head()
    }

    fn show_labels(&self, _: &[Label]) {}

    fn set_sky_light<'a>(
        &'a self,
        _: &'a Path,
    ) -> LocalBoxFuture<'a, Result<Option<super::SkyLightGuard>, CallError>> {
        async { Ok(None) }.boxed_local()
    }

    fn take_input(&self) -> LocalBoxFuture<'_, Result<Box<dyn InputSource>, CallError>> {
        pending().boxed_local()
    }

    fn leave(&self) -> LocalBoxFuture<'_, ()> {
        async {}.boxed_local()
    }
}
