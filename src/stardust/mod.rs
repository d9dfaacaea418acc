//! Stardust: one narrow trait, a back end for each release, and the paced queue of calls.

pub mod gestures;
pub mod handles;
pub mod input;
pub mod keys;
mod loading;
pub mod overlay;
pub mod panel;
pub mod presenter;
#[cfg(test)]
mod recorder;
pub mod sheet;
pub mod slot;
pub mod tracking;
mod v051;
mod v052;

use std::{any::Any, env, path::Path, rc::Rc, time::Duration};

use anyhow::{Context, Result, bail};
use futures_util::future::LocalBoxFuture;
use glam::{Affine3A, Mat3A, Vec2, Vec3, Vec3A, Vec4};
use stardust_xr_protocol::dir::find_ref_file;

use self::input::InputSource;
use crate::model::{
    Mesh,
    text::{Font, Paragraph},
    update::HIDDEN_SCALE,
};

pub const APP_ID: &str = "org.stardustxr.Planetfall";
const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);
const LABEL_CHARACTER_HEIGHT: f32 = 0.035;
/// Wrapped and centred is the one layout that every release agrees on.
const LABEL_BOUNDS: [f32; 2] = [1.2, 0.5];
const HIDDEN: Affine3A = Affine3A {
    matrix3: Mat3A::from_diagonal(Vec3::splat(HIDDEN_SCALE)),
    translation: Vec3A::ZERO,
};

#[derive(Clone, Debug, PartialEq, thiserror::Error)]
pub enum CallError {
    /// Back-pressure: the same call may succeed later.
    #[error("the compositor is busy")]
    Busy,
    #[error("the Stardust compositor has gone away")]
    Gone,
    #[error("the Stardust compositor has sent no frame for {0} s; it may have hung")]
    Hung(u64),
    #[error("the compositor did not answer within {0} s")]
    Late(u64),
    #[error("the compositor refused it: {0}")]
    Refused(String),
}

#[derive(Clone, Debug, PartialEq)]
pub struct Label {
    pub text: String,
    /// Relative to the client's root.
    pub placement: Affine3A,
}

impl Label {
    /// Glyphs as a compositor lays them out: wrapped, and centred on the origin.
    pub fn glyphs(text: &str, character_height: f32) -> Mesh {
        const LINE_HEIGHT_IN_EMS: f32 = 1.17;
        let area = Vec2::from(LABEL_BOUNDS);
        let paragraph = Paragraph {
            text,
            font: Font::Named(""),
            line_height: character_height * LINE_HEIGHT_IN_EMS,
            area,
            alignment: Vec2::splat(0.5),
        };
        let mut mesh = paragraph.layout().mesh(None);
        for position in &mut mesh.positions {
            *position += (area * Vec2::new(-0.5, 0.5)).extend(0.0);
        }
        mesh.colors = vec![Vec4::ONE; mesh.positions.len()];
        mesh
    }
}

/// What a model hangs from.
#[derive(Clone, Copy, PartialEq)]
pub enum Parent {
    World,
    /// The client's root, which stays with the user when the world moves.
    Root,
}

/// An object in the compositor, which is removed when this is dropped.
pub trait Node {
    fn place(&self, placement: Affine3A) -> Result<(), CallError>;
}

/// One node of a model's file.
pub trait PartNode: Node {
    /// Multiplies the part's colours. Linear, with straight alpha.
    fn tint(&self, color: Vec4) -> Result<(), CallError>;
}

pub trait ModelNode: Node {
    /// Binds one more node of the model's file.
    fn bind(
        &self,
        path: &'static str,
    ) -> LocalBoxFuture<'static, Result<Box<dyn MaterialPart>, CallError>>;

    /// Ends once the compositor has carried out the placements so far.
    /// None if it does so before any later call, on whatever object.
    fn delivery(&self) -> Option<LocalBoxFuture<'static, ()>>;
}

#[derive(Clone, Copy)]
pub enum Parameter<'a> {
    /// Replaces the base colour factor.
    Color(Vec4),
    /// A PNG or JPEG file.
    Diffuse(&'a Path),
    Emission(&'a Path),
}

impl Parameter<'_> {
    fn name(self) -> &'static str {
        match self {
            Self::Color(_) => "color",
            Self::Diffuse(_) => "diffuse",
            Self::Emission(_) => "emission",
        }
    }
}

/// A node of a model's file whose calls must not be lost. Each waits its turn, and takes effect before any that
/// is made after it has ended.
pub trait MaterialPart {
    /// Sends them all at once.
    fn set<'a>(
        &'a self,
        parameters: &'a [Parameter<'a>],
    ) -> LocalBoxFuture<'a, Result<(), CallError>>;

    fn place(&self, placement: Affine3A) -> LocalBoxFuture<'_, Result<(), CallError>>;

    /// Ends once the compositor has read the calls that have ended. There is no wait if it answers each.
    fn delivery(&self) -> LocalBoxFuture<'_, Result<(), CallError>> {
        Box::pin(async { Ok(()) })
    }
}

/// Both protocols send paths as text.
fn path_text(file: &Path) -> Result<&str, CallError> {
    file.to_str()
        .ok_or_else(|| CallError::Refused("the cache folder's name is not UTF-8".into()))
}

pub type SkyLightGuard = Box<dyn Any>;

pub struct Loaded {
    pub model: Box<dyn ModelNode>,
    pub parts: Vec<Box<dyn PartNode>>,
}

/// How many objects may be kept for motion. In Stardust 0.52 each costs file descriptors, on both sides.
pub fn moving_nodes() -> usize {
    const KEPT_FOR_THE_REST: u64 = 896;
    (descriptor_limit().saturating_sub(KEPT_FOR_THE_REST) / 8).clamp(32, 512) as usize
}

/// The hard limit on file descriptors, since Stardust's library raises the soft limit to it.
pub fn descriptor_limit() -> u64 {
    rustix::process::getrlimit(rustix::process::Resource::Nofile)
        .maximum
        .unwrap_or(u64::MAX)
}

pub trait Compositor {
    fn release(&self) -> &'static str;

    /// How many translucent fragments a pixel keeps, clear and hidden ones included, if there is a limit.
    fn translucent_layers(&self) -> Option<usize> {
        None
    }

    /// Waits for the next frame. Frames that were missed count as one.
    fn frame(&self) -> LocalBoxFuture<'_, Result<(), CallError>>;

    /// The parent of the world's models, second, and its own parent, which is a child of the client's root.
    /// A compositor hides a node whose own scale is tiny, so a miniature needs two.
    fn world(&self) -> [&dyn Node; 2];

    /// Loads a GLB and binds the nodes at these paths.
    /// The model stays hidden until it is placed. A broken file may never answer.
    fn load<'a>(
        &'a self,
        file: &'a Path,
        parts: &'a [String],
        parent: Parent,
    ) -> LocalBoxFuture<'a, Result<Loaded, CallError>>;

    /// The user's head, relative to the client's root.
    fn head(&self) -> LocalBoxFuture<'_, Option<Affine3A>>;

    /// The origin of the play space, on the floor, relative to the client's root.
    fn floor(&self) -> LocalBoxFuture<'_, Option<Affine3A>>;

    fn show_labels(&self, labels: &[Label]);

    /// Sets the sky light that all clients share, until the result is dropped. Nothing if another client has it.
    fn set_sky_light<'a>(
        &'a self,
        file: &'a Path,
    ) -> LocalBoxFuture<'a, Result<Option<SkyLightGuard>, CallError>>;

    /// Starts to take input, until the result is dropped.
    fn take_input(&self) -> LocalBoxFuture<'_, Result<Box<dyn InputSource>, CallError>>;

    /// To be awaited after dropping every node and before exiting.
    fn leave(&self) -> LocalBoxFuture<'_, ()>;
}

/// Whether the session bus may be used. The built-in compositor of a snapshot has no use for it.
#[derive(Clone, Copy, PartialEq)]
pub enum Bus {
    IfPresent,
    Never,
}

/// Joins whichever release is running; nothing if neither is. Must run inside a `LocalSet`.
pub async fn connect(bus: Bus) -> Result<Option<Rc<dyn Compositor>>> {
    let attempt = async {
        // 0.52's library falls back to stardust-0 when the named instance is missing. That must not
        // win over a 0.51 server of the right name, nor put a world in some other session.
        let wanted = env::var_os("STARDUST_INSTANCE");
        let is_wanted =
            |socket: &std::path::PathBuf| wanted.as_ref().is_none_or(|name| socket.ends_with(name));
        if find_ref_file(v052::SERVICE).filter(is_wanted).is_some() {
            return Ok(Some(
                Rc::new(v052::Backend052::connect(bus).await?) as Rc<dyn Compositor>
            ));
        }
        Ok(v051::Backend051::connect()
            .await?
            .map(|backend| Rc::new(backend) as _))
    };
    match tokio::time::timeout(CONNECT_TIMEOUT, attempt).await {
        Ok(connected) => {
            anyhow::Result::<_>::context(connected, "cannot join the Stardust session")
        }
        Err(_) => bail!(
            "the Stardust compositor did not answer within {CONNECT_TIMEOUT:?}; it may have hung"
        ),
    }
}

pub fn no_session_message() -> String {
    let instance = env::var("STARDUST_INSTANCE").unwrap_or_else(|_| "stardust-0".into());
    format!(
        "no Stardust session is running (looked for \"{instance}\" of 0.51, and of 0.52 and later, under XDG_RUNTIME_DIR). \
         Start stardust-xr-server, or use `planetfall snapshot` to draw the world to a picture"
    )
}

/// The 0.52 libraries panic when the compositor goes away in the middle of a call. The back end
/// catches that and reports it in plain words, so the panic itself is not worth printing.
pub fn is_library_panic(panic: &std::panic::PanicHookInfo<'_>) -> bool {
    panic
        .location()
        .is_some_and(|location| location.file().contains("stardust-xr-"))
}
