//! The stages of a frame together, on a made-up clock, against a domain that the test plays.

use glam::DVec3;
use serde_json::json;
use tokio::sync::mpsc;

use super::*;
use crate::{
    base::clock::MILLISECOND,
    entity::Change,
    entity::{
        Edit, Entity,
        feed::{Admission, Event},
        people::PseudoJoint,
    },
    overte::address::Address,
    physics::BodyState,
    testing::{OfflineAssets, entity, id},
    ui::intent::{WorldIntent, WorldView},
};

const FRAME: Micros = 100 * MILLISECOND;
const CUBE: Uuid = Uuid::from_u128(5);

struct Fixture {
    world: ActiveWorld,
    events: mpsc::Sender<Event>,
    commands: mpsc::Receiver<DomainCommand>,
    now: Micros,
    _assets: OfflineAssets,
}

impl Fixture {
    fn with(entities: impl IntoIterator<Item = Entity>) -> Self {
        let assets = OfflineAssets::new();
        let (events, event_queue) = mpsc::channel(9);
        let (command_queue, commands) = mpsc::channel(999);
        let joining = Joining {
            name: "here".into(),
            request: TravelRequest::to(Address::parse("here.test").unwrap()),
            replica: Replica::new(
                event_queue,
                Some(command_queue),
                assets.runtime().spawn(async {}),
            ),
            assets: assets.get(),
            span: tracing::Span::none(),
        };
        let config = Config {
            display_name: Some("Ada".into()),
            ..Config::default()
        };
        let setup = WorldSetup {
            config: &config,
            outfit: &Outfit::of(&config),
            is_drawn: false,
            is_live: true,
            translucent_layers: None,
            mix: None,
        };
        let world = ActiveWorld::new(joining, setup, Pose::default(), 0).unwrap();
        events
            .try_send(Event::Admitted(Admission {
                id: id(9),
                permissions: 0,
            }))
            .unwrap();
        events
            .try_send(Event::Changes(
                entities.into_iter().map(Change::Add).collect(),
            ))
            .unwrap();
        Self {
            world,
            events,
            commands,
            now: SECOND,
            _assets: assets,
        }
    }

    /// Gives what the domain was told.
    fn frame(&mut self, feet: DVec3, intents: Vec<WorldIntent>) -> Vec<DomainCommand> {
        self.now += FRAME;
        let visitor = Visitor::standing_at(Pose::at(feet));
        self.world.receive(&visitor, self.now).unwrap();
        for intent in intents {
            self.world.apply_intent(intent, &visitor, self.now);
        }
        self.world.apply_effects(self.now);
        self.world.settle(&visitor, self.now);
        self.world.extract(&visitor, self.now).unwrap();
        std::iter::from_fn(|| self.commands.try_recv().ok()).collect()
    }

    fn cube_at(&self) -> DVec3 {
        self.world.world().pose(CUBE).unwrap().position
    }
}

#[test]
fn a_move_by_hand_shows_and_is_sent_on_its_own_frame_and_goes_back_when_the_domain_refuses_it() {
    let mut fixture = Fixture::with([entity(5, json!({"type": "Box"}))]);
    fixture.frame(DVec3::ZERO, Vec::new());
    let lifted = BodyState {
        pose: Pose::at(DVec3::Y),
        ..BodyState::default()
    };
    let told = fixture.frame(
        DVec3::ZERO,
        vec![
            WorldIntent::Grab(CUBE, PseudoJoint::RightHand),
            WorldIntent::Throw(CUBE, lifted),
        ],
    );
    let Some(DomainCommand::Change(Change::Edit(edit))) = told.last() else {
        panic!("{told:?}")
    };
    assert_eq!(fixture.cube_at(), DVec3::Y);

    let refusal = Edit {
        values: Vec::new(),
        last_edited: edit.last_edited + 1,
        ..edit.clone()
    };
    fixture
        .events
        .try_send(Event::Changes(vec![Change::Edit(refusal)]))
        .unwrap();
    fixture.frame(DVec3::ZERO, Vec::new());
    assert_eq!(fixture.cube_at(), DVec3::ZERO);
}

#[test]
fn the_domain_hears_of_the_visitor_once_and_then_only_when_they_move_and_what_hangs_on_them_follows()
 {
    let mut fixture = Fixture::with([entity(5, json!({"type": "Box", "parentID": id(9)}))]);
    let counts = [0.0, 0.0, 3.0].map(|x| fixture.frame(DVec3::X * x, Vec::new()).len());
    assert_eq!(counts, [2, 0, 1]);
    assert_eq!(fixture.cube_at().x, 3.0);
}
