//! The part of Stardust 0.51's protocol that shows models and text and tracks a head.

mod input;

use std::{
    collections::HashMap,
    hash::{Hash, Hasher},
    os::fd::OwnedFd,
    path::{Path, PathBuf},
    sync::{
        Arc, Mutex,
        atomic::{AtomicU64, Ordering},
    },
};

use anyhow::{Context, Result, bail};
use glam::Affine3A;
use serde::{Serialize, de::DeserializeOwned};
use stardust_xr_fusion_051::{
    drawable::{MaterialParameter, TextStyle},
    root::FrameInfo,
    spatial::{BoundingBox, Transform},
    values::ResourceID,
};
use stardust_xr_wire::{
    flex,
    messenger::{self, MessageSenderHandle, MethodResponse},
    scenegraph::{Scenegraph, ScenegraphError},
};
use tokio::{
    net::{UnixListener, UnixStream},
    task::JoinSet,
};

use super::{
    FRAME_INTERVAL,
    input::{Handler, InputField},
    lettering::Lettering,
    room::{Exhibit, LoadedPart, Room},
    space::Space,
    updated,
};
use crate::base::lock;

const ROOT: u64 = 0;
const HEAD: u64 = 100;
const FLOOR: u64 = 101;
const FRAMES_BEFORE_LEAVING: u64 = 3;
/// A real server reads a message's body only once, so one larger than a socket buffer drops the client.
const MAX_MESSAGE_BYTES: usize = 100_000;
const MEMBERS: [&str; 13] = [
    "set_sky_light",
    "bind_model_part",
    "set_material_parameter",
    "create_spatial",
    "load_model",
    "create_text",
    "set_local_transform",
    "set_text",
    "destroy",
    "disconnect",
    "import_spatial_ref",
    "get_transform",
    "get_local_bounding_box",
];

/// Gives the session bus connection that offers the head and the floor, if there is a bus.
pub async fn listen(
    room: &Arc<Room>,
    instance: &str,
    tasks: &mut JoinSet<()>,
) -> Result<Option<zbus::Connection>> {
    let folder = std::env::var_os("XDG_RUNTIME_DIR").context("XDG_RUNTIME_DIR is not set")?;
    let listener = UnixListener::bind(PathBuf::from(folder).join(instance))?;
    let room = room.clone();
    tasks.spawn(async move {
        let mut clients = JoinSet::new();
        while let Ok((stream, _)) = listener.accept().await {
            clients.spawn(serve(room.clone(), stream));
        }
    });
    Ok(offer_head_and_floor().await.ok())
}

struct Exported(u64);

#[zbus::interface(name = "org.stardustxr.SpatialRef")]
impl Exported {
    #[zbus(property)]
    fn uid(&self) -> u64 {
        self.0
    }
}

struct PlaySpace;

#[zbus::interface(name = "org.stardustxr.PlaySpace")]
impl PlaySpace {
    #[zbus(property)]
    fn bounds(&self) -> Vec<(f64, f64)> {
        Vec::new()
    }
}

async fn offer_head_and_floor() -> zbus::Result<zbus::Connection> {
    zbus::connection::Builder::session()?
        .serve_at("/org/stardustxr/HMD", Exported(HEAD))?
        .serve_at("/org/stardustxr/PlaySpace", Exported(FLOOR))?
        .serve_at("/org/stardustxr/PlaySpace", PlaySpace)?
        .name("org.stardustxr.HMD")?
        .name("org.stardustxr.PlaySpace")?
        .build()
        .await
}

/// Aspects and members go by the hashes of their names.
fn id_of(name: &str) -> u64 {
    let mut hasher = fnv::FnvHasher::default();
    name.hash(&mut hasher);
    hasher.finish()
}

async fn serve(room: Arc<Room>, stream: UnixStream) {
    room.note_token(startup_token(&stream));
    let (mut sender, mut receiver) = messenger::create(stream);
    let spaces = [(ROOT, &room.root), (HEAD, &room.head), (FLOOR, &room.floor)];
    let nodes = spaces.map(|(id, space)| {
        (
            id,
            Object {
                space: space.clone(),
                content: Content::Nothing,
            },
        )
    });
    let client = Client {
        room: room.clone(),
        nodes: Mutex::new(nodes.into()),
        last_change: AtomicU64::new(0),
        outbox: sender.handle(),
    };

    let outbox = sender.handle();
    let mut frames = room.frames.subscribe();
    let send_frames = async {
        while frames.changed().await.is_ok() {
            let delta = FRAME_INTERVAL.as_secs_f32();
            let info = encode(FrameInfo {
                delta,
                elapsed: delta * *frames.borrow() as f32,
            })?;
            outbox.signal(ROOT, id_of("Root"), id_of("frame"), &info, Vec::new())?;
        }
        anyhow::Ok(())
    };
    let receive = async { while receiver.dispatch(&client).await.is_ok() {} };
    tokio::select! {
        _ = sender.flush() => {}
        _ = send_frames => {}
        () = receive => {}
    }
    if *room.frames.borrow() < client.last_change.load(Ordering::Relaxed) + FRAMES_BEFORE_LEAVING {
        room.fault(
            "a client left within three frames of its last change, which can abort a real server",
        );
    }
}

/// A real server reads the token from the client's process, too.
fn startup_token(stream: &UnixStream) -> Option<String> {
    let environment =
        std::fs::read(format!("/proc/{}/environ", stream.peer_cred().ok()?.pid()?)).ok()?;
    let token = environment
        .split(|byte| *byte == 0)
        .find_map(|entry| entry.strip_prefix(b"STARDUST_STARTUP_TOKEN="))?;
    String::from_utf8(token.to_vec()).ok()
}

struct Client {
    room: Arc<Room>,
    nodes: Mutex<HashMap<u64, Object>>,
    /// The frame of the client's last one-way call.
    last_change: AtomicU64,
    outbox: MessageSenderHandle,
}

#[derive(Clone)]
struct Object {
    space: Arc<Space>,
    content: Content,
}

#[derive(Clone)]
enum Content {
    Nothing,
    Model(Arc<Exhibit>),
    Part(Arc<LoadedPart>),
    Text(Arc<Lettering>),
    Field(Arc<InputField>),
    Handler(Arc<Handler>),
}

fn decode<T: DeserializeOwned>(data: &[u8]) -> Result<T> {
    Ok(flex::deserialize(data, [])?)
}

fn encode(value: impl Serialize) -> Result<Vec<u8>> {
    Ok(flex::serialize(value)?.0)
}

impl Client {
    fn node(&self, id: u64) -> Result<Object> {
        lock(&self.nodes)
            .get(&id)
            .cloned()
            .with_context(|| format!("there is no node {id}"))
    }

    fn place(&self, space: &Space, transform: Transform) {
        self.room.place(
            space,
            updated(
                space.local(),
                transform.translation,
                transform.rotation,
                transform.scale,
            ),
        );
    }

    fn create(
        &self,
        id: u64,
        parent: u64,
        transform: Transform,
        content: impl FnOnce(&Arc<Space>) -> Result<Content>,
    ) -> Result<()> {
        let space = Space::new(Some(self.node(parent)?.space), Affine3A::IDENTITY);
        self.place(&space, transform);
        let content = content(&space)?;
        lock(&self.nodes).insert(id, Object { space, content });
        Ok(())
    }

    fn call(&self, node: u64, member: u64, data: &[u8]) -> Result<Vec<u8>> {
        anyhow::ensure!(
            data.len() <= MAX_MESSAGE_BYTES,
            "a message is over {MAX_MESSAGE_BYTES} bytes"
        );
        match MEMBERS
            .into_iter()
            .find(|name| id_of(name) == member)
            .unwrap_or_default()
        {
            "create_spatial" => {
                let (id, parent, transform) = decode(data)?;
                self.create(id, parent, transform, |_| Ok(Content::Nothing))?;
            }
            "load_model" => {
                let (id, parent, transform, path): (_, _, _, String) = decode(data)?;
                let load = |space: &Arc<Space>| {
                    tokio::task::block_in_place(|| self.room.load(space.clone(), Path::new(&path)))
                };
                self.create(id, parent, transform, |space| {
                    load(space).map(Content::Model)
                })?;
            }
            "create_text" => {
                let (id, parent, transform, text, style): (_, _, _, String, TextStyle) =
                    decode(data)?;
                self.create(id, parent, transform, |space| {
                    Ok(Content::Text(self.room.add_label(
                        space.clone(),
                        text,
                        style.character_height,
                    )))
                })?;
            }
            "bind_model_part" => {
                let ((id, name), model): ((_, String), _) =
                    (decode(data)?, self.node(node)?.content);
                let Content::Model(model) = model else {
                    bail!("node {node} is not a model")
                };
                let part = model
                    .part(&name)
                    .with_context(|| format!("a model has no {name}"))?;
                lock(&self.nodes).insert(
                    id,
                    Object {
                        space: part.space.clone(),
                        content: Content::Part(part),
                    },
                );
            }
            "set_material_parameter" => {
                match (self.node(node)?.content, decode::<(String, _)>(data)?) {
                    (Content::Part(part), (name, MaterialParameter::Color(color)))
                        if name == "color" =>
                    {
                        lock(&part.changes).color =
                            Some([color.c.r, color.c.g, color.c.b, color.a].into())
                    }
                    (
                        Content::Part(part),
                        (name, MaterialParameter::Texture(ResourceID::Direct(file))),
                    ) => self.room.set_picture(&part, &name, &file)?,
                    _ => bail!("only a part's colour and pictures can be set at run time"),
                }
            }
            "set_sky_light" => match decode(data)? {
                Some(ResourceID::Direct(file)) => self.room.set_sky_light(Some(&file))?,
                Some(_) => bail!("a sky light is not named by its path"),
                None => self.room.set_sky_light(None)?,
            },
            "set_local_transform" => self.place(&self.node(node)?.space, decode(data)?),
            "set_text" => match self.node(node)?.content {
                Content::Text(label) => *lock(&label.text) = decode(data)?,
                _ => bail!("node {node} is not a text"),
            },
            "destroy" => drop(lock(&self.nodes).remove(&node)),
            "disconnect" => {}
            "import_spatial_ref" => return encode(decode::<u64>(data)?),
            "get_transform" => {
                let relative = self
                    .node(node)?
                    .space
                    .relative_to(&self.node(decode(data)?)?.space);
                let (scale, rotation, translation) = relative.to_scale_rotation_translation();
                return encode(Transform::from_translation_rotation_scale(
                    translation,
                    rotation,
                    scale,
                ));
            }
            // Calls are handled in turn, so the model has loaded. Clients use only that fact.
            "get_local_bounding_box" => {
                return self.node(node).and(encode(BoundingBox {
                    center: [0.0; 3].into(),
                    size: [0.0; 3].into(),
                }));
            }
            _ => return self.input_call(node, member, data),
        }
        Ok(Vec::new())
    }

    fn checked_call(
        &self,
        node: u64,
        member: u64,
        data: &[u8],
    ) -> Result<Vec<u8>, ScenegraphError> {
        self.call(node, member, data).map_err(|error| {
            self.room.fault(format!("{error:#}"));
            ScenegraphError::MemberError {
                error: error.to_string(),
            }
        })
    }
}

impl Scenegraph for Client {
    fn send_signal(
        &self,
        node: u64,
        _: u64,
        member: u64,
        data: &[u8],
        _: Vec<OwnedFd>,
    ) -> Result<(), ScenegraphError> {
        if node != ROOT {
            self.last_change
                .store(*self.room.frames.borrow(), Ordering::Relaxed);
        }
        self.checked_call(node, member, data).map(drop)
    }

    fn execute_method(
        &self,
        node: u64,
        _: u64,
        member: u64,
        data: &[u8],
        _: Vec<OwnedFd>,
        response: MethodResponse,
    ) {
        match self.checked_call(node, member, data) {
            Ok(reply) => response.send(Ok((&reply, Vec::new()))),
            Err(error) => response.send(Err(error)),
        }
    }
}
