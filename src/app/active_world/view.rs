//! What the interface may know of the world.

use glam::DVec3;
use uuid::Uuid;

use super::ActiveWorld;
use crate::{
    entity::Kind,
    model::ModelSource,
    physics::RayHits,
    ui::intent::WorldView,
    world::{World, build::picking::Cutaway},
};

impl WorldView for ActiveWorld {
    fn world(&self) -> &World {
        self.replica.world()
    }

    fn models(&self) -> &dyn ModelSource {
        &self.assets
    }

    fn cutaway(&self) -> Cutaway {
        self.scene.cutaway()
    }

    fn has_loaded(&self) -> bool {
        self.is_complete()
    }

    fn hits(&self, device: u64) -> RayHits {
        self.physics.hits(device)
    }

    fn eye(&self) -> DVec3 {
        self.physics.eye
    }

    fn may_grab(&self, id: Uuid) -> bool {
        crate::physics::ownership::may_grab(self.replica.world(), self.replica.edits(), id)
    }

    fn takes_presses(&self, id: Uuid) -> bool {
        self.scripting.takes_presses(id) || self.world().kind(id) == Some(Kind::Web)
    }

    fn takes_hand(&self, is_left: bool) -> bool {
        self.scripting.takes_hand(is_left)
    }

    fn script_session(&self) -> Option<Uuid> {
        self.scripting
            .is_running()
            .then(|| self.replica.admission().unwrap_or_default().id)
    }
}
