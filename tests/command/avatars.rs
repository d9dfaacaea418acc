//! What a client shows of another person: their legs, their mouth, and what they hold and wear.

use std::{
    sync::mpsc::{self, Sender, TryRecvError},
    time::Duration,
};

use glam::{DQuat, DVec3, Vec3};
use image::RgbImage;
use planetfall::internal::{
    self, Address, Assets, AvatarBody, AvatarProfile, Config, DomainCommand, NodeType, Pose,
    PseudoJoint, SKELETON, Stance, Trust, Visitor, WantedServers, entity_from_json,
};
use serde_json::json;
use uuid::Uuid;

use crate::support::*;

const SITE: &str = "https://avatars.invalid/";

type Act = Box<dyn FnMut(&mut Visitor) -> Vec<DomainCommand> + Send>;

/// A person in a domain, who does as they are told until they are dropped.
struct Actor(Sender<Act>);

impl Actor {
    /// `avatar` is a file in the home.
    fn join(home: &Home, address: &str, avatar: Option<&str>, feet: Pose) -> Self {
        let config = Config {
            offline: true,
            cache_dir: home.path(&format!("cache-{}", Uuid::new_v4())),
            map: vec![(SITE.into(), home.path(""))],
            ..Config::default()
        };
        let address = Address::parse(address).unwrap();
        let url = avatar.map(|name| format!("{SITE}{name}"));
        let (acts, told) = mpsc::channel::<Act>();
        let play = async move || {
            let cache = config.open_cache()?;
            let wanted = WantedServers {
                servers: vec![NodeType::AVATAR_MIXER, NodeType::AUDIO_MIXER],
                audio_sink: Some(Box::new(drop)),
            };
            let mut source = internal::open(&address, Trust::Disk, &config, &cache, wanted).await?;
            let assets = Assets::new(source.fetcher, cache);
            let skeleton = loop {
                let Some(url) = &url else {
                    break SKELETON.clone();
                };
                if let Ok(model) = assets.model(&url.parse()?, 1.0).finished() {
                    break model.unwrap().skeleton.clone();
                }
                tokio::time::sleep(Duration::from_millis(10)).await;
            };
            let mut body = AvatarBody::new(skeleton);
            let commands = source.commands.unwrap();
            let profile = AvatarProfile {
                name: "Actor".into(),
                url: url.unwrap_or_default(),
                skeleton: body.named_joints(),
            };
            commands.send(DomainCommand::Appear(profile)).await?;
            let mut visitor = Visitor::standing_at(feet);
            let mut act: Act = Box::new(|_| Vec::new());
            loop {
                match told.try_recv() {
                    Ok(next) => act = next,
                    Err(TryRecvError::Empty) => {}
                    Err(TryRecvError::Disconnected) => return Ok(()),
                }
                let mut said = act(&mut visitor);
                said.push(DomainCommand::Stand(
                    body.pose(&visitor, internal::now()),
                    visitor.head,
                ));
                for command in said {
                    commands.send(command).await?;
                }
                while source.events.try_recv().is_ok() {}
                tokio::time::sleep(Duration::from_millis(10)).await;
            }
        };
        std::thread::spawn(move || internal::block_on(play()).unwrap());
        Self(acts)
    }

    /// Does this every 10 ms from now on.
    fn keeps(&self, act: impl FnMut(&mut Visitor) -> Vec<DomainCommand> + Send + 'static) {
        self.0.send(Box::new(act)).unwrap();
    }
}

fn ahead(distance: f64, degrees: f64) -> Pose {
    Pose {
        position: DVec3::NEG_Z * distance,
        rotation: DQuat::from_rotation_y(degrees.to_radians()),
    }
}

fn watch(session: &mut Session, address: &str) -> Client {
    let map = format!("--map={SITE}={}", session.home.path("").display());
    let client = session.visit(&[address, &map, "--offline"]);
    session.wait_to_read("Welcome");
    client
}

fn speak(_: &mut Visitor) -> Vec<DomainCommand> {
    vec![DomainCommand::Speak([8000, -8000].repeat(120))]
}

fn shows(view: &RgbImage, x: u32, y: u32, channel: usize) -> bool {
    let color = view[(x, y)].0;
    (0..3).all(|other| (color[other] > 20) == (other == channel))
}

#[test]
fn what_a_person_holds_and_wears_follows_their_hand_with_no_edit() {
    let mut session = Session::start("0.52", false);
    let cube = |color| json!({"type": "Box", "color": color, "unlit": true, "dimensions": [0.2, 0.2, 0.2]});
    let red = with(
        cube([255, 0, 0]),
        json!({"id": id(2), "position": [1, 1.6, -2], "grab": {"grabbable": true}}),
    );
    let (_domain, address) = session.home.serve(&session.home.world(json!([red])), &[]);
    let actor = Actor::join(&session.home, &address, None, ahead(2.3, 180.0));
    let _client = watch(&mut session, &address);
    // Two metres away, 50 pixels are a metre.
    session.wait_for_view("the cube is at rest", |view| shows(view, 150, 100, 0));

    let [held, worn, grab_id] = [2, 3, 4].map(|number| id(number).parse::<Uuid>().unwrap());
    let on_hand = json!({"id": worn, "parentID": Uuid::from_u128(1), "parentJointIndex": 65_533, "position": [0, 0, -0.4]});
    let green = entity_from_json(&with(cube([0, 255, 0]), on_hand), &mut Vec::new()).unwrap();
    let hold = |x: f64| {
        let green = green.clone();
        move |visitor: &mut Visitor| {
            let hand = Pose::at(DVec3::new(x, 1.6, -2.0));
            visitor.hands[1] = Some(hand);
            vec![
                DomainCommand::Grab(grab_id, visitor.grab(PseudoJoint::RightHand, held, hand)),
                DomainCommand::Wear(worn, Some(green.clone())),
            ]
        }
    };
    for (x, column) in [(-0.6, 70), (-1.2, 40)] {
        actor.keeps(hold(x));
        session.wait_for_view("both are at the hand", |view| {
            shows(view, column, 100, 0) && shows(view, column, 80, 1)
        });
    }
    actor.keeps(move |_| {
        vec![
            DomainCommand::Grab(grab_id, None),
            DomainCommand::Wear(worn, None),
        ]
    });
    session.wait_for_view("both have gone from the hand", |view| {
        shows(view, 150, 100, 0) && view[(40, 80)].0 == BLACK
    });
}

#[test]
fn a_person_with_no_avatar_is_seen_to_walk_and_to_sit() {
    let mut session = Session::start("0.52", false);
    let (_domain, address) = session.home.serve(&session.home.world(json!([])), &[]);
    let actor = Actor::join(
        &session.home,
        &address,
        None,
        Pose {
            position: DVec3::new(0.0, 1.4, -2.0),
            ..ahead(0.0, -90.0)
        },
    );
    let _client = watch(&mut session, &address);
    // Seen from the side, with the ground just below the eye.
    let span = |view: &RgbImage, row: u32| {
        let mut columns = (0..200).filter(|x| view[(*x, row)].0 != BLACK);
        columns.next().zip(columns.next_back()).unwrap_or_default()
    };
    session.wait_for_view("the shins are together", |view| {
        matches!(span(view, 98), (95.., 101..106))
    });
    actor.keeps(|visitor| {
        visitor.velocity = Vec3::X * 1.4;
        Vec::new()
    });
    session.wait_for_view("the shins are apart", |view| {
        matches!(span(view, 98), (1..92, 110..))
    });
    actor.keeps(|visitor| {
        (visitor.stance, visitor.velocity) = (Stance::Sitting, Vec3::ZERO);
        Vec::new()
    });
    session.wait_for_view("the shins are before the seat", |view| {
        span(view, 98) == (0, 0) && span(view, 76).0 > 112
    });
}

#[test]
fn an_avatar_whose_fst_names_its_joints_stands_on_the_ground_and_opens_its_mouth_to_speak() {
    let mut session = Session::start("0.52", false);
    // A face whose tip drops by half a metre.
    let corners = [
        [-0.3_f32, 0.2, 0.0],
        [0.0, 0.0, 0.0],
        [0.3, 0.2, 0.0],
        [0.0; 3],
        [0.0, -0.5, 0.0],
        [0.0; 3],
    ];
    session
        .home
        .write("face.bin", bytemuck::cast_slice::<_, u8>(&corners));
    let accessor = |offset| json!({"bufferView": 0, "byteOffset": offset, "componentType": 5126, "type": "VEC3", "count": 3});
    let model = json!({
        "asset": {"version": "2.0"}, "buffers": [{"uri": "face.bin", "byteLength": 72}],
        "bufferViews": [{"buffer": 0, "byteLength": 72}], "accessors": [accessor(0), accessor(36)],
        "nodes": [
            {"name": "pelvis", "translation": [0, 1, 0], "children": [1]},
            {"name": "the skull", "translation": [0, 0.51, 0], "children": [2]},
            {"mesh": 0},
        ],
        "meshes": [{"primitives": [{"attributes": {"POSITION": 0}, "targets": [{"POSITION": 1}]}], "extras": {"targetNames": ["yawn"]}}],
    });
    session.home.write("face.gltf", model.to_string());
    session.home.write(
        "face.fst",
        "filename = face.gltf\njointMap = Hips = pelvis\njointMap = Head = the skull\n\
         jointRotationOffset2 = the skull = (0.7071068, 0, 0, 0.7071068)\nbs = JawOpen = yawn = 1",
    );
    let (_domain, address) = session.home.serve(&session.home.world(json!([])), &[]);
    let actor = Actor::join(&session.home, &address, Some("face.fst"), ahead(2.0, 180.0));
    let _client = watch(&mut session, &address);
    let is_shut = |view: &RgbImage| view[(110, 96)].0 != BLACK && view[(100, 112)].0 == BLACK;
    session.wait_for_view("the face is at eye height", is_shut);
    actor.keeps(speak);
    session.wait_for_view("the mouth is open", |view| view[(100, 112)].0 != BLACK);
    actor.keeps(|_| Vec::new());
    session.wait_for_view("the mouth is shut", is_shut);
}
