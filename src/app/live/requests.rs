//! Does what the user asks on the panel, and what scripts and portals may ask of the visitor.

use anyhow::{Context, Result, ensure};

use super::{audio_io::AudioIo, muted::MutedPeople, tasks::PanelTasks};
use crate::{
    app::{
        active_world::ActiveWorld,
        config::Config,
        navigator::{LinkOutcome, Navigation, Navigator},
        portals::Portals,
        travel::TravelRequest,
    },
    base::clock::Micros,
    overte::address::Address,
    player::Player,
    scripts::VisitorRequest,
    stardust::panel::PanelRequest,
    ui::Ui,
};

/// The parts of a session that a request can act on.
pub struct Requests<'a> {
    pub config: &'a Config,
    pub demo: Option<&'a Address>,
    pub world: Option<&'a mut ActiveWorld>,
    pub player: &'a mut Player,
    pub navigator: &'a mut Navigator,
    pub portals: &'a mut Portals,
    pub ui: &'a mut Ui,
    pub tasks: &'a mut PanelTasks,
    pub audio: &'a mut AudioIo,
    pub muted: &'a mut MutedPeople,
}

impl Requests<'_> {
    /// Gives where the user has asked to go.
    pub fn handle_panel(self, request: PanelRequest) -> Result<Option<Navigation>> {
        let world = self.world;
        match request {
            PanelRequest::Go(address) => {
                return Ok(Some(Navigation::Go(TravelRequest::to(Address::parse(
                    &address,
                )?))));
            }
            PanelRequest::Back => return Ok(self.navigator.back().map(Navigation::Go)),
            PanelRequest::Answer(is_accepted) => {
                return Ok(self.navigator.answer(is_accepted).map(Navigation::Go));
            }
            PanelRequest::Leave => return Ok(Some(Navigation::Leave)),
            PanelRequest::Bookmark => {
                let address = world
                    .map(|world| &world.request().address)
                    .filter(|address| self.demo != Some(address));
                self.tasks.switch_bookmark(
                    address
                        .context("This place has no lasting address")?
                        .to_string(),
                );
            }
            PanelRequest::ListPlaces => self.tasks.list_places()?,
            PanelRequest::ClearCache => self.tasks.clear_cache(),
            PanelRequest::TryAgain => {
                world
                    .context("There is no world to load")?
                    .assets()
                    .try_again();
                self.ui.notices().set_notice("Trying again".into());
            }
            PanelRequest::LogIn { name, password } => {
                self.tasks.log_in(name, password)?;
                self.ui.notices().set_notice("Logging in".into());
            }
            PanelRequest::LogOut => self.tasks.log_out(),
            PanelRequest::Respawn => {
                let spawn = world.and_then(|world| world.replica().spawn());
                self.player
                    .teleport(spawn.context("There is no world to go to the start of")?);
            }
            PanelRequest::Turn(steps) => self.player.turn(steps),
            PanelRequest::Tabletop => self.player.switch_tabletop(),
            PanelRequest::Scripts => {
                ensure!(
                    !self.config.no_scripts,
                    "Planetfall was started with --no-scripts"
                );
                world
                    .context("There is no world to run scripts in")?
                    .switch_scripts();
            }
            PanelRequest::Microphone => self
                .audio
                .switch(world.and_then(|world| world.replica().commands().cloned()))?,
            PanelRequest::Say(text) => {
                let is_said = world.is_some_and(|world| world.say(&text, &self.player.visitor()));
                ensure!(is_said, "Nobody can read it, since this is no domain");
            }
            PanelRequest::Mute(id) => {
                if let Some(world) = world
                    && let Some(command) = self.muted.switch_mute(world.replica().world(), id)
                {
                    world.send(command);
                }
            }
            PanelRequest::Ignore(id) => {
                if let Some(world) = world
                    && let Some(command) = self.muted.switch_ignore(world.replica().world(), id)
                {
                    world.send(command);
                }
            }
        }
        Ok(None)
    }

    /// Gives where the request sends the visitor, if it may do so without asking.
    pub fn handle_visitor(self, request: VisitorRequest, now: Micros) -> Option<TravelRequest> {
        let world = self.world?;
        let outcome = match request {
            VisitorRequest::Teleport(feet) => Ok(LinkOutcome::Move(feet)),
            VisitorRequest::Travel { link, is_portal } => {
                self.navigator
                    .follow_link(link.as_deref(), is_portal, world.request())
            }
            VisitorRequest::Announce(text) => {
                self.ui.notices().announce(text, now);
                return None;
            }
        };
        match outcome {
            Ok(LinkOutcome::Go(request)) => return Some(request),
            Ok(LinkOutcome::Move(feet)) => {
                self.player.carry(feet);
                self.portals.note_carried();
                world.note_carried();
            }
            Ok(LinkOutcome::Ask) => self.ui.open_panel(),
            Ok(LinkOutcome::Nothing) => {}
            Err(error) => self
                .ui
                .notices()
                .show_error(&format!("The portal leads nowhere: {error:#}"), now),
        }
        None
    }
}
