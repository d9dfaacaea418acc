//! The sky light, which the first client to ask for it holds.

use std::{path::Path, sync::Arc};

use gluon_ipc::{Context, Handler};
use stardust_xr_protocol::{
    sky::{SkyGuard, SkyGuardHandler, SkyInterfaceHandler},
    types::Resource,
};

use super::{serve, unsupported};
use crate::headless::room::Room;

#[derive(Handler)]
pub struct Skies(pub Arc<Room>);

impl SkyInterfaceHandler for Skies {
    async fn set_sky_tex(&self, _: Context, _: Resource, _: bool) -> Option<SkyGuard> {
        unsupported(&self.0);
        None
    }

    async fn set_sky_light(&self, _: Context, image: Resource) -> Option<SkyGuard> {
        let Resource::Direct { path } = image else {
            unsupported(&self.0);
            return None;
        };
        // The servers that were read never give it out again, even once it has been cleared.
        if self.0.has_had_a_sky_light() {
            return None;
        }
        let set = self.0.set_sky_light(Some(Path::new(&path)));
        set.inspect_err(|error| self.0.fault(format!("{error:#}")))
            .ok()?;
        Some(serve(HeldSky(self.0.clone())))
    }
}

#[derive(Handler)]
struct HeldSky(Arc<Room>);

impl SkyGuardHandler for HeldSky {}

impl Drop for HeldSky {
    fn drop(&mut self) {
        // Clearing reads no file, so it cannot fail.
        let _ = self.0.set_sky_light(None);
    }
}
