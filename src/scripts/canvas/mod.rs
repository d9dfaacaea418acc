//! The pixels of Canvas entities. Scripts paint them on this computer alone, as in Overte.

mod command;
mod files;
mod lettering;
mod painter;
#[cfg(test)]
mod tests;

use std::{collections::BTreeMap, sync::Arc};

use anyhow::{Context, Result, bail, ensure};
use base64::{Engine, prelude::BASE64_STANDARD};
use image::RgbaImage;
use resvg::tiny_skia::Pixmap;
use serde::Deserialize;
use serde_json::{Value as Json, json};
use uuid::Uuid;

use self::{command::CanvasCommand, files::PictureFiles};
use crate::{
    base::clock::{MILLISECOND, Micros},
    entity::{Entity, Kind, braced, prop},
    model::picture::LivePicture,
    world::World,
};

const MAX_CANVASES: usize = 16;
const MAX_SIDE: u32 = 4096;
/// Of all canvases together.
const MAX_PIXELS: usize = 16 << 20;
/// Of the commands that wait for a commit, with their images, in all canvases together.
const MAX_QUEUED_BYTES: usize = 64 << 20;
/// Between two pictures of one canvas.
const SHORTEST_INTERVAL: Micros = 33 * MILLISECOND;

#[derive(Default)]
pub struct Canvases {
    by_entity: BTreeMap<Uuid, Canvas>,
    incoming: Option<Incoming>,
    files: PictureFiles,
}

struct Canvas {
    /// With straight alpha.
    pixels: Arc<RgbaImage>,
    queue: Vec<CanvasCommand>,
    queued_bytes: usize,
    /// As they were at the last commit, until they have been written.
    committed: Option<Arc<RgbaImage>>,
    next_picture: Micros,
}

/// The image that a script is handing over, or has last handed over.
enum Incoming {
    Strips([u32; 2], Vec<u8>),
    /// Ready for any number of `imageCopy` commands.
    Source(Arc<Pixmap>),
}

fn size_of_entity(entity: &Entity) -> [u32; 2] {
    [prop::WIDTH, prop::HEIGHT].map(|side| entity.integer(side) as u32)
}

fn byte_count([width, height]: [u32; 2]) -> Result<usize> {
    let is_allowed = |side| (1..=MAX_SIDE).contains(&side);
    ensure!(
        is_allowed(width) && is_allowed(height),
        "it is {width} by {height} pixels, and each side must be from 1 to {MAX_SIDE}"
    );
    Ok(4 * width as usize * height as usize)
}

fn canvas_in(world: &World, id: Uuid) -> Option<&Arc<Entity>> {
    world.get(id).filter(|entity| entity.kind == Kind::Canvas)
}

impl Canvases {
    /// Answers a call of assets/scripts/canvas.js. As in Overte, one for an entity that does not exist does
    /// nothing. An error is for the report: the script carries on, and gets null.
    pub fn answer(&mut self, world: &World, arguments: &Json) -> Result<Json> {
        let id = Uuid::deserialize(&arguments[1]).ok();
        let Some(entity) = id.and_then(|id| world.get(id)) else {
            return Ok(Json::Null);
        };
        self.forget_deleted(world);
        let call = arguments[0].as_str().unwrap_or_default();
        self.make_sheet(entity)
            .and_then(|()| self.run(call, entity.id, &arguments[2]))
            .with_context(|| format!("cannot paint {}", braced(entity.id)))
    }

    /// A canvas starts clear, and is cleared when its size changes.
    fn make_sheet(&mut self, entity: &Entity) -> Result<()> {
        ensure!(entity.kind == Kind::Canvas, "it is not a Canvas");
        let [width, height] = size_of_entity(entity);
        let known = self.by_entity.get(&entity.id);
        if known.is_some_and(|canvas| canvas.pixels.dimensions() == (width, height)) {
            return Ok(());
        }
        let others = self.by_entity.iter().filter(|(id, _)| **id != entity.id);
        ensure!(
            others.clone().count() < MAX_CANVASES,
            "only {MAX_CANVASES} canvases can be painted"
        );
        let taken: usize = others.map(|(_, canvas)| canvas.pixels.len()).sum();
        ensure!(
            taken + byte_count([width, height])? <= 4 * MAX_PIXELS,
            "the canvases together may have only {MAX_PIXELS} pixels"
        );
        let pixels = Arc::new(RgbaImage::new(width, height));
        match self.by_entity.get_mut(&entity.id) {
            Some(canvas) => canvas.pixels = pixels,
            None => _ = self.by_entity.insert(entity.id, Canvas::new(pixels)),
        }
        Ok(())
    }

    fn run(&mut self, call: &str, id: Uuid, argument: &Json) -> Result<Json> {
        let queued: usize = self
            .by_entity
            .values()
            .map(|canvas| canvas.queued_bytes)
            .sum();
        let canvas = self.by_entity.get_mut(&id).context("it has no pixels")?;
        match call {
            "beginImage" => {
                let (width, height, length) = <(_, _, usize)>::deserialize(argument)?;
                self.incoming = None;
                let needed = byte_count([width, height]).context("an image is refused")?;
                ensure!(
                    length == needed,
                    "an image of {width} by {height} pixels has {length} bytes, not {needed}"
                );
                self.incoming = Some(Incoming::Strips([width, height], Vec::new()));
            }
            "strip" => {
                let Some(Incoming::Strips(size, bytes)) = &mut self.incoming else {
                    bail!("no image has been begun");
                };
                ensure!(bytes.len() < byte_count(*size)?, "an image is too long");
                BASE64_STANDARD.decode_vec(<&str>::deserialize(argument)?, bytes)?;
            }
            "pixels" => {
                let image = whole_image(self.incoming.take())?;
                let (given, own) = (image.dimensions(), canvas.pixels.dimensions());
                ensure!(
                    given == own,
                    "it is {} by {} pixels, and the image is {} by {}",
                    own.0,
                    own.1,
                    given.0,
                    given.1
                );
                canvas.pixels = Arc::new(image);
            }
            "commands" => {
                let commands = argument.as_array().context("the commands are no list")?;
                canvas.push(
                    commands,
                    &mut self.incoming,
                    MAX_QUEUED_BYTES.saturating_sub(queued),
                )?;
            }
            "commit" => {
                self.incoming = None;
                canvas.commit()?;
            }
            "size" => return Ok(json!(canvas.pixels.dimensions())),
            "read" => {
                let (start, length) = <(usize, usize)>::deserialize(argument)?;
                let rest = canvas.pixels.as_raw().get(start..).unwrap_or_default();
                return Ok(BASE64_STANDARD
                    .encode(&rest[..length.min(rest.len())])
                    .into());
            }
            "png" => return Ok(BASE64_STANDARD.encode(files::png(&canvas.pixels)?).into()),
            _ => bail!("the call is unknown"),
        }
        Ok(true.into())
    }

    fn forget_deleted(&mut self, world: &World) {
        self.by_entity
            .retain(|id, _| canvas_in(world, *id).is_some());
    }

    /// For a world that has had none of the pictures.
    pub fn show_all_again(&mut self) {
        for canvas in self.by_entity.values_mut() {
            canvas
                .committed
                .get_or_insert_with(|| canvas.pixels.clone());
        }
    }

    /// When `take_pictures` will next give something.
    pub fn next_due(&self) -> Option<Micros> {
        let waiting = self
            .by_entity
            .values()
            .filter(|canvas| canvas.committed.is_some());
        let first = waiting.map(|canvas| canvas.next_picture).min()?;
        Some(first.max(self.files.free_at()))
    }

    /// The last commit of each canvas whose turn it is, those that have waited longest first.
    pub fn take_pictures(&mut self, world: &World, now: Micros) -> Vec<(Uuid, LivePicture)> {
        self.forget_deleted(world);
        let mut due = Vec::from_iter(
            self.by_entity
                .iter_mut()
                .filter(|(_, canvas)| canvas.next_picture <= now),
        );
        due.sort_by_key(|(_, canvas)| canvas.next_picture);
        let mut pictures = Vec::new();
        for (id, canvas) in due {
            if let Some(pixels) = canvas.committed.take_if(|_| self.files.free_at() <= now) {
                canvas.next_picture = now + SHORTEST_INTERVAL;
                let is_pixelated =
                    canvas_in(world, *id).is_some_and(|entity| entity.has_nearest_sampler());
                pictures.extend(
                    self.files
                        .write(&pixels, is_pixelated, now)
                        .map(|picture| (*id, picture)),
                );
            }
        }
        pictures
    }
}

fn whole_image(incoming: Option<Incoming>) -> Result<RgbaImage> {
    match incoming {
        Some(Incoming::Strips(size, bytes)) if bytes.len() == byte_count(size)? => {
            RgbaImage::from_raw(size[0], size[1], bytes)
        }
        _ => None,
    }
    .context("an image is incomplete")
}

impl Canvas {
    fn new(pixels: Arc<RgbaImage>) -> Self {
        Self {
            pixels,
            queue: Vec::new(),
            queued_bytes: 0,
            committed: None,
            next_picture: 0,
        }
    }

    /// A command that is refused leaves the others in the queue. Gives the first such error.
    fn push(
        &mut self,
        commands: &[Json],
        incoming: &mut Option<Incoming>,
        mut room: usize,
    ) -> Result<()> {
        let mut first_error = None;
        for json in commands {
            let read = CanvasCommand::read(json).and_then(|mut command| {
                let mut bytes = command.bytes();
                if let CanvasCommand::ImageCopy(_, _, slot) = &mut command {
                    let source = match incoming.take() {
                        Some(Incoming::Source(source)) => source,
                        strips => Arc::new(painter::premultiplied(&whole_image(strips)?)?),
                    };
                    // An image counts once, however many commands use it.
                    bytes += usize::from(Arc::strong_count(&source) == 1) * source.data().len();
                    *incoming = Some(Incoming::Source(source.clone()));
                    *slot = Some(source);
                }
                room = room.checked_sub(bytes).with_context(|| {
                    format!(
                        "at most {} MB of commands can wait for a commit",
                        MAX_QUEUED_BYTES >> 20
                    )
                })?;
                self.queued_bytes += bytes;
                self.queue.push(command);
                Ok(())
            });
            first_error = first_error.or(read.err());
        }
        first_error.map_or(Ok(()), Err)
    }

    /// What was painted before an error is shown.
    fn commit(&mut self) -> Result<()> {
        (self.committed, self.queued_bytes) = (None, 0);
        let queue = std::mem::take(&mut self.queue);
        let outcome = match queue.is_empty() {
            true => Ok(()),
            false => painter::paint(
                Arc::make_mut(&mut self.pixels),
                &queue,
                painter::LONGEST_COMMIT,
            ),
        };
        self.committed = Some(self.pixels.clone());
        outcome
    }
}
