//! Does what the user asks on the panel, and what scripts and portals may ask of the visitor.

use anyhow::{Context, Result, ensure};
use glam::{DQuat, DVec3};
use uuid::Uuid;

use super::{
    audio_io::AudioIo,
    listed_places::ListedPlaces,
    muted::MutedPeople,
    profile::Profile,
    questions::{AgreedAction, Questions},
    saved_places::{SavedPlaces, Spot},
    summary,
    tasks::PanelTasks,
    typed::{self, TypedLine},
    walking::Walking,
};
use crate::{
    app::{
        active_world::ActiveWorld,
        build::{BuildOutcome, Builder},
        config::Config,
        navigator::{LinkOutcome, Navigation, Navigator},
        portals::Portals,
        travel::TravelRequest,
    },
    assets::fetch::Trust,
    base::{clock::Micros, pose::Pose},
    entity::{feed::Admission, people::HIPS_HEIGHT},
    overte::address::Address,
    physics::walker::ZoneRules,
    player::Player,
    scripts::{HOME_LINK, ScriptEvent, VisitorRequest},
    stardust::panel::PanelRequest,
    ui::Ui,
    world::{World, edits::rules::allows, people::BODY_SIZE},
};

/// The parts of a session that a request can act on.
pub struct Requests<'a> {
    pub config: &'a Config,
    pub demo: Option<&'a Address>,
    pub world: Option<&'a mut ActiveWorld>,
    pub player: &'a mut Player,
    pub navigator: &'a mut Navigator,
    pub portals: &'a mut Portals,
    pub builder: &'a mut Builder,
    pub ui: &'a mut Ui,
    pub tasks: &'a mut PanelTasks,
    pub saved: &'a mut SavedPlaces,
    pub listed: &'a mut ListedPlaces,
    pub audio: &'a mut AudioIo,
    pub muted: &'a mut MutedPeople,
    pub profile: &'a mut Profile,
    pub walking: &'a mut Walking,
    pub questions: &'a mut Questions,
}

fn rules(world: Option<&ActiveWorld>) -> Result<ZoneRules> {
    let world = world.context("There is no world to move in")?;
    Ok(ZoneRules::at_visitor(world.replica().world()))
}

/// Where to stand to talk with someone.
fn face_to_face(world: &World, person: Uuid) -> Option<Pose> {
    const DISTANCE: f64 = 1.2;
    let scale = f64::from(world.get(person)?.dimensions().y / BODY_SIZE.y);
    let offset = Pose {
        position: DVec3::new(0.0, -HIPS_HEIGHT * scale, -DISTANCE * scale.max(1.0)),
        rotation: DQuat::from_rotation_y(std::f64::consts::PI),
    };
    Some(world.pose(person).ok()?.upright() * offset)
}

impl Requests<'_> {
    /// Gives where the user has asked to go.
    pub fn handle_panel(self, request: PanelRequest, now: Micros) -> Result<Option<Navigation>> {
        let world = self.world;
        let here = world.as_ref().map(|world| world.request().address.clone());
        let spot = || {
            let address = here
                .clone()
                .filter(|here| self.demo.is_none_or(|demo| !demo.is_same_place(here)));
            let address =
                address.context("This place has no lasting address, so it cannot be saved")?;
            anyhow::Ok(Spot {
                address,
                feet: self.player.visitor().feet,
            })
        };
        let go = |address| Ok(Some(Navigation::Go(TravelRequest::to_spot(address))));
        match request {
            PanelRequest::Go(typed) => {
                return go(match &here {
                    Some(here) => here.parse_here(&typed)?,
                    None => Address::parse(&typed)?,
                });
            }
            PanelRequest::GoHome => return go(self.saved.home()?),
            PanelRequest::GoTo(person) => {
                let found = world.and_then(|world| {
                    Some((face_to_face(world.replica().world(), person)?, world))
                });
                let (feet, world) = found.context("They are not here any more")?;
                self.walking.teleport(self.player, world, feet);
                // They may be standing in a portal.
                self.portals.note_carried();
                world.note_carried();
            }
            PanelRequest::Build(request) => {
                let world = world.context("There is no world to build in")?;
                match self
                    .builder
                    .handle(request, world, self.player, self.config)?
                {
                    BuildOutcome::Nothing => self.ui.notices().set_notice(String::new()),
                    BuildOutcome::Tell(text) => self.ui.notices().tell(&text, now),
                    BuildOutcome::GoTo(feet) => {
                        self.walking.teleport(self.player, world, feet);
                        world.note_carried();
                    }
                }
            }
            PanelRequest::Back => return Ok(self.navigator.back().map(Navigation::Go)),
            PanelRequest::Answer(is_accepted) => {
                return Ok(self.navigator.answer(is_accepted).map(Navigation::Go));
            }
            PanelRequest::Leave => return Ok(Some(Navigation::Leave)),
            PanelRequest::Bookmark => self.saved.switch_bookmark(spot()?),
            PanelRequest::DropBookmark(address) => self.saved.drop_bookmark(address),
            PanelRequest::SetHome => self.saved.set_home(spot()?),
            PanelRequest::ListPlaces => self.listed.ask_for_list(),
            PanelRequest::Paste => self.tasks.paste(),
            PanelRequest::ClearNotice => self.ui.notices().set_notice(String::new()),
            PanelRequest::CallPanel => self.ui.call_panel(self.player),
            PanelRequest::NoteControlsSeen(device) => self
                .profile
                .choose(move |chosen| _ = chosen.controls_seen.insert(device.word().into())),
            PanelRequest::ClearCache => self.tasks.clear_cache(),
            PanelRequest::TryAgain => {
                let world = world.context("There is no world to load")?;
                world.assets().try_again();
                world.pages.try_again();
                self.ui.notices().set_notice("Trying again".into());
            }
            PanelRequest::LogIn { name, password } => {
                self.tasks.log_in(name, password)?;
                self.ui.notices().set_notice("Logging in".into());
            }
            PanelRequest::LogOut => self.tasks.log_out(),
            PanelRequest::Respawn => {
                let spawn = world.and_then(|world| Some((world.replica().spawn()?, world)));
                let (spawn, world) = spawn.context("There is no world to go to the start of")?;
                self.walking.teleport(self.player, world, spawn);
            }
            PanelRequest::StandUp => {
                if let Some(world) = world {
                    self.walking.stand_up(self.player, world);
                }
            }
            PanelRequest::Fly => {
                let wants_flight = !self.walking.walker.wants_flight();
                ensure!(
                    !wants_flight || rules(world.as_deref())?.may_fly,
                    "Flying is not allowed here"
                );
                self.walking.walker.set_flying(wants_flight);
            }
            PanelRequest::Walls => {
                let wants_no_walls = !self.walking.walker.wants_no_walls();
                ensure!(
                    !wants_no_walls || rules(world.as_deref())?.may_pass_walls,
                    "Passing through walls is not allowed here"
                );
                self.walking.walker.set_no_walls(wants_no_walls);
            }
            PanelRequest::Comfort(comfort) => {
                self.profile.choose(move |chosen| chosen.comfort = comfort)
            }
            PanelRequest::Seated => {
                let is_seated = self.profile.preferences().comfort.seated_lift.is_none();
                let lift = is_seated.then(|| self.player.lift_to_standing() as f32);
                self.profile
                    .choose(move |chosen| chosen.comfort.seated_lift = lift);
            }
            PanelRequest::Sound(sound) => self.profile.choose(move |chosen| chosen.sound = sound),
            PanelRequest::Rename(name) => self.profile.rename(&name)?,
            PanelRequest::ChangeAvatar(url) => self.profile.change_avatar(&url)?,
            PanelRequest::AnswerOffer(is_accepted) => self.profile.answer_offer(is_accepted),
            PanelRequest::AnswerScript(typed) => {
                if let Some(((ticket, answer, action), world)) =
                    self.questions.answer(typed).zip(world)
                {
                    world.tell_scripts(ScriptEvent::Answer(ticket, answer));
                    self.ui.end_question();
                    match action {
                        Some(AgreedAction::Open(url)) => self.tasks.open(url),
                        Some(AgreedAction::Copy(text)) => self.tasks.copy(text),
                        Some(AgreedAction::Run(url)) => {
                            let assets = world.assets().clone();
                            if let Some(user) = &mut world.scripting_mut().user {
                                user.start(url, assets);
                            }
                        }
                        Some(AgreedAction::ShowPages) => {
                            world.show_pages(true);
                            self.ui.panel().close();
                        }
                        None => {}
                    }
                }
            }
            PanelRequest::WebPages => {
                let world = world.context("There is no world to show pages in")?;
                world.show_pages(!world.pages.is_on());
            }
            PanelRequest::TypeIntoPage(key) => {
                if let Some(world) = world {
                    world.pages.type_key(key, Default::default());
                }
            }
            PanelRequest::PressApp(id) => {
                if let Some(world) = world {
                    world.tell_scripts(ScriptEvent::Press(id));
                }
            }
            PanelRequest::Wear(url, on) => {
                self.profile.wear(&url, on)?;
                let admission = world.and_then(|world| world.replica().admission());
                ensure!(
                    allows(admission, Admission::WEAR),
                    "This domain does not show what you wear. Other domains may"
                );
            }
            PanelRequest::TakeOff(model) => self.profile.take_off(model),
            PanelRequest::Resize(size) => {
                self.profile.resize(size);
                if let Some([least, most]) = world.map(|world| world.replica().scales()) {
                    ensure!(
                        (least..=most).contains(&size),
                        "This place allows sizes from {least:.2} to {most:.2}"
                    );
                }
            }
            PanelRequest::Turn(steps) => self.player.turn(steps),
            PanelRequest::Tabletop => {
                self.player.switch_tabletop();
                let hint = self
                    .player
                    .wants_tabletop()
                    .then_some(summary::TABLETOP_HINT);
                self.ui
                    .notices()
                    .set_notice(hint.unwrap_or_default().into());
            }
            PanelRequest::Scripts => {
                ensure!(
                    !self.config.no_scripts,
                    "Planetfall was started with --no-scripts"
                );
                world
                    .context("There is no world to run scripts in")?
                    .scripting_mut()
                    .switch();
            }
            PanelRequest::Microphone => self
                .audio
                .switch(world.and_then(|world| world.replica().commands().cloned()))?,
            PanelRequest::Say(line) => match typed::parse(&line) {
                TypedLine::Say { text, is_local } => {
                    let is_said = world
                        .is_some_and(|world| world.say(text, is_local, &self.player.visitor()));
                    ensure!(is_said, "Nobody can read it, since this is no domain");
                }
                TypedLine::Request(request) => {
                    // An error replaces this.
                    self.ui
                        .notices()
                        .announce(format!("Done: {}", line.trim()), now);
                    return Self { world, ..self }.handle_panel(request, now);
                }
                TypedLine::Answer(answer) => self.ui.show_chat(answer, now),
            },
            PanelRequest::Volume(id, volume) => {
                if let Some(world) = world
                    && let Some(command) =
                        self.muted.set_volume(world.replica().world(), id, volume)
                {
                    world.send(command);
                }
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
    pub fn handle_visitor(mut self, request: VisitorRequest, now: Micros) -> Option<TravelRequest> {
        let world = self.world.as_deref_mut()?;
        let walker = &mut self.walking.walker;
        match request {
            VisitorRequest::Travel { link, is_portal } => {
                return self.travel(link, is_portal, false, now);
            }
            VisitorRequest::TravelAsUser(link) => return self.travel(Some(link), true, true, now),
            VisitorRequest::Teleport(feet) => {
                return self.follow_link(Ok(LinkOutcome::Move(feet)), now);
            }
            VisitorRequest::Sit(hips) => {
                self.player.sit(hips);
                self.portals.note_carried();
                world.note_carried();
            }
            VisitorRequest::StandUp(feet) => {
                // The user may have left the seat already.
                self.player.stand_up()?;
                return self.follow_link(Ok(LinkOutcome::Move(feet)), now);
            }
            VisitorRequest::Push(velocity) => walker.push(velocity),
            VisitorRequest::Gravity(gravity) => walker.set_gravity(gravity),
            VisitorRequest::Collisions(are_on) => walker.set_no_walls(!are_on),
            VisitorRequest::Resize(size) => self.profile.resize_for_script(size),
            VisitorRequest::OfferAvatar(url) => match self.profile.offer_avatar(&url) {
                Ok(true) => self.ui.show_panel(self.player),
                Ok(false) => {}
                Err(error) => self.ui.notices().show_error(
                    &format!("A script cannot change your avatar. {error:#}"),
                    now,
                ),
            },
            VisitorRequest::Ask(ticket, question, side) => {
                match self.questions.ask(ticket, question, side) {
                    Ok(true) => self.ui.show_question(self.player),
                    unasked => {
                        world.tell_scripts(ScriptEvent::Answer(ticket, Default::default()));
                        if let Err(error) = unasked {
                            self.ui.notices().show_error(&error.to_string(), now);
                        }
                    }
                }
            }
            VisitorRequest::TellOfFailure(text) => {
                self.ui.notices().show_script_failure(&text, now)
            }
            VisitorRequest::Announce(text) => self.ui.announce(text, now),
        }
        None
    }

    /// The user's home is their own choice, so a world may lead there whatever it may reach itself.
    fn travel(
        self,
        link: Option<String>,
        is_portal: bool,
        is_users: bool,
        now: Micros,
    ) -> Option<TravelRequest> {
        let is_home = link.as_deref() == Some(HOME_LINK);
        let link = if is_home {
            Some(self.saved.home().ok()?.to_string())
        } else {
            link
        };
        let mut here = self.world.as_ref()?.request().clone();
        if is_users || is_home {
            here.origin = Trust::Disk;
        }
        let outcome = self
            .navigator
            .follow_link(link.as_deref(), is_portal, &here, now);
        self.follow_link(outcome, now)
    }

    fn follow_link(self, outcome: Result<LinkOutcome>, now: Micros) -> Option<TravelRequest> {
        match outcome {
            Ok(LinkOutcome::Go(request)) => return Some(request),
            Ok(LinkOutcome::Move(feet)) => {
                self.walking.carry(self.player, feet);
                self.portals.note_carried();
                self.world?.note_carried();
            }
            Ok(LinkOutcome::Ask) => self.ui.show_panel(self.player),
            Ok(LinkOutcome::Nothing) => {}
            Err(error) => self
                .ui
                .notices()
                .show_error(&format!("The portal leads nowhere: {error:#}"), now),
        }
        None
    }
}
