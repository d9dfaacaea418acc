//! What clients have put in the built-in compositor, whichever protocol they spoke.

use std::{
    borrow::Cow,
    path::Path,
    sync::{Arc, Mutex, Weak},
};

use anyhow::{Result, bail};
use glam::{Affine3A, Vec3};
use gltf::material::AlphaMode;
use image::RgbImage;
use serde::Serialize;
use tokio::sync::watch;

use super::{
    blending::Blending,
    images::Images,
    input::Inputs,
    lettering::Lettering,
    material::{LoadedMaterial, MaterialChanges, Shading},
    raster::{self, Lens, PlacedModel},
    sky_light::{RoomLight, SkyImage},
    space::Space,
    strict::{LoadedNode, LoadedPrimitive},
    strokes::Strokes,
};
use crate::base::{lock, pose::EYE_HEIGHT};

/// A model that is drawn for as long as it lives.
pub struct Exhibit {
    space: Arc<Space>,
    parts: Vec<Arc<LoadedPart>>,
}

pub struct LoadedPart {
    pub space: Arc<Space>,
    /// As in a real server, these reach only the first primitive.
    pub changes: Mutex<MaterialChanges>,
    path: String,
    joints: Vec<usize>,
    primitives: Vec<LoadedPrimitive>,
}

impl Exhibit {
    pub fn part(&self, path: &str) -> Option<Arc<LoadedPart>> {
        self.parts.iter().find(|part| part.path == path).cloned()
    }

    /// A part's primitives as its joints hold them, relative to the part.
    fn posed<'a>(&self, part: &'a LoadedPart) -> Cow<'a, [LoadedPrimitive]> {
        if part.joints.is_empty() {
            return Cow::Borrowed(&part.primitives);
        }
        let joints = Vec::from_iter(
            part.joints
                .iter()
                .map(|joint| self.parts[*joint].space.relative_to(&part.space)),
        );
        let mut primitives = part.primitives.clone();
        for LoadedPrimitive {
            positions, weights, ..
        } in &mut primitives
        {
            for (position, (bones, shares)) in positions.iter_mut().zip(weights) {
                let pulls = bones.iter().zip(shares);
                *position = pulls
                    .map(|(bone, share)| {
                        joints[usize::from(*bone)].transform_point3(*position) * *share
                    })
                    .sum();
            }
        }
        Cow::Owned(primitives)
    }
}

pub struct Room {
    /// Where the head was at the start.
    pub root: Arc<Space>,
    pub head: Arc<Space>,
    pub floor: Arc<Space>,
    pub frames: watch::Sender<u64>,
    pub inputs: Mutex<Inputs>,
    images: Images,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    exhibits: Vec<Weak<Exhibit>>,
    labels: Vec<Weak<Lettering>>,
    strokes: Vec<Weak<Strokes>>,
    /// The fewest and the most of any frame since the last status.
    triangle_range: Option<[usize; 2]>,
    loads: usize,
    pictures: usize,
    blinks: usize,
    sky_light: Option<Arc<SkyImage>>,
    sky_lights_set: usize,
    tokens: Vec<String>,
    faults: Vec<String>,
}

#[derive(Serialize)]
pub struct Status {
    /// Frames since the start. A busy compositor skips frames, and those are not counted.
    pub frames: u64,
    /// This and the triangles are of worlds, which hang from a node of their own.
    pub models: usize,
    pub triangles: usize,
    /// The fewest drawn in any frame since the last status. A dip is a flicker.
    pub fewest_triangles: usize,
    /// The most, likewise. A peak is an old model drawn together with its replacement.
    pub most_triangles: usize,
    pub loads: usize,
    /// How many pictures have been drawn in place of an unlit part's own texture.
    pub pictures: usize,
    /// How often such a part has been left out of a frame, because its picture had not loaded.
    pub blinks: usize,
    /// The other visible models, such as those of a panel.
    pub fittings: usize,
    /// The sets of lines that draw something.
    pub outlines: usize,
    pub captures: usize,
    /// How often a client has set a sky light, and whether one is set now.
    pub sky_lights_set: usize,
    pub has_sky_light: bool,
    /// The visible meshes that mirror it.
    pub glossy_meshes: usize,
    pub labels: Vec<String>,
    pub startup_tokens: Vec<String>,
    pub faults: Vec<String>,
}

/// Gives what is still alive in the list, and forgets the rest.
fn living<T>(list: &mut Vec<Weak<T>>) -> impl Iterator<Item = Arc<T>> {
    list.retain(|item| item.strong_count() > 0);
    list.iter().filter_map(Weak::upgrade)
}

impl Room {
    pub(super) fn new() -> Self {
        Self {
            root: Space::new(None, Affine3A::IDENTITY),
            head: Space::new(None, Affine3A::IDENTITY),
            floor: Space::new(
                None,
                Affine3A::from_translation(Vec3::NEG_Y * EYE_HEIGHT as f32),
            ),
            frames: watch::Sender::new(0),
            inputs: Mutex::default(),
            images: Images::default(),
            state: Mutex::default(),
        }
    }

    pub(super) fn fault(&self, fault: impl Into<String>) {
        lock(&self.state).faults.push(fault.into());
    }

    pub(super) fn note_token(&self, token: Option<String>) {
        lock(&self.state).tokens.extend(token);
    }

    pub fn place(&self, space: &Space, transform: Affine3A) {
        if !transform.is_finite() || transform.matrix3.determinant() <= 0.0 {
            self.fault("a transform is not finite, or has a zero or negative scale");
        }
        *lock(&space.transform) = transform;
    }

    /// Blocks while it reads the file.
    pub(super) fn load(&self, space: Arc<Space>, file: &Path) -> Result<Arc<Exhibit>> {
        let nodes = LoadedNode::read_all(file, &self.images)
            .inspect_err(|error| self.fault(format!("{}: {error:#}", file.display())))?;
        let mut parts = Vec::<Arc<LoadedPart>>::new();
        for node in nodes {
            let parent = node.parent.map_or(&space, |parent| &parts[parent].space);
            parts.push(Arc::new(LoadedPart {
                space: Space::new(Some(parent.clone()), node.transform),
                changes: Mutex::default(),
                path: node.path,
                joints: node.joints,
                primitives: node.primitives,
            }));
        }
        let exhibit = Arc::new(Exhibit { parts, space });
        let mut state = lock(&self.state);
        state.exhibits.push(Arc::downgrade(&exhibit));
        state.loads += usize::from(exhibit.space.is_in_a_world());
        Ok(exhibit)
    }

    /// Blocks while it reads the file.
    pub(super) fn set_picture(
        &self,
        part: &LoadedPart,
        parameter: &str,
        file: &Path,
    ) -> Result<()> {
        let frame = *self.frames.borrow();
        let picture = Some(self.images.picture(file, frame)?);
        match parameter {
            "diffuse" => lock(&part.changes).diffuse = picture,
            "emission" => lock(&part.changes).emission = picture,
            _ => bail!("the texture {parameter} cannot be set"),
        }
        Ok(())
    }

    /// Blocks while it reads the file.
    pub(super) fn set_sky_light(&self, file: Option<&Path>) -> Result<()> {
        let sky = file.map(SkyImage::read).transpose()?;
        let mut state = lock(&self.state);
        state.sky_lights_set += usize::from(sky.is_some());
        state.sky_light = sky.map(Arc::new);
        Ok(())
    }

    pub(super) fn has_had_a_sky_light(&self) -> bool {
        lock(&self.state).sky_lights_set > 0
    }

    pub(super) fn add_label(
        &self,
        space: Arc<Space>,
        text: String,
        character_height: f32,
    ) -> Arc<Lettering> {
        if character_height == 0.0 || text.is_empty() {
            self.fault("a text is empty or has no height");
        }
        let label = Arc::new(Lettering {
            space,
            text: Mutex::new(text),
            character_height,
        });
        lock(&self.state).labels.push(Arc::downgrade(&label));
        label
    }

    fn labels(&self) -> Vec<Arc<Lettering>> {
        living(&mut lock(&self.state).labels).collect()
    }

    pub(super) fn add_strokes(&self, strokes: Strokes) -> Arc<Strokes> {
        let strokes = Arc::new(strokes);
        lock(&self.state).strokes.push(Arc::downgrade(&strokes));
        strokes
    }

    fn strokes(&self) -> Vec<Arc<Strokes>> {
        living(&mut lock(&self.state).strokes)
            .filter(|strokes| !strokes.is_empty())
            .collect()
    }

    /// Where the shortest text that starts with these words is.
    pub fn find_label(&self, start: &str) -> Option<Affine3A> {
        self.labels()
            .iter()
            .filter(|label| lock(&label.text).starts_with(start))
            .min_by_key(|label| lock(&label.text).len())
            .map(|label| label.space.global())
    }

    fn visible(&self) -> Vec<Arc<Exhibit>> {
        living(&mut lock(&self.state).exhibits)
            .filter(|exhibit| exhibit.space.is_visible())
            .collect()
    }

    fn triangles(&self) -> usize {
        self.visible()
            .iter()
            .filter(|exhibit| exhibit.space.is_in_a_world())
            .flat_map(|exhibit| &exhibit.parts)
            .flat_map(|part| &part.primitives)
            .filter(|primitive| primitive.material.shading != Shading::Filter)
            .map(|primitive| primitive.indices.len() / 3)
            .sum()
    }

    fn count_pictures(&self, frame: u64) {
        for part in self.visible().iter().flat_map(|exhibit| &exhibit.parts) {
            let is_unlit = |first: &LoadedPrimitive| first.material.shading == Shading::Unlit;
            let picture = lock(&part.changes).diffuse.clone();
            if let Some(picture) = picture
                && part.primitives.first().is_some_and(is_unlit)
                && part.space.is_visible()
            {
                let mut state = lock(&self.state);
                match picture.is_loaded(frame) {
                    true => state.pictures += usize::from(picture.note_drawn()),
                    false => state.blinks += 1,
                }
            }
        }
    }

    pub(super) fn tick(&self) {
        let frame = *self.frames.borrow();
        self.images.finish_loads(frame + 1);
        self.count_pictures(frame);
        lock(&self.inputs).deliver(frame);
        let triangles = self.triangles();
        let mut state = lock(&self.state);
        let [fewest, most] = state.triangle_range.unwrap_or([triangles; 2]);
        state.triangle_range = Some([fewest.min(triangles), most.max(triangles)]);
        self.frames.send_modify(|frame| *frame += 1);
    }

    pub fn status(&self) -> Status {
        let triangles = self.triangles();
        let fittings = self
            .visible()
            .iter()
            .filter(|exhibit| !exhibit.space.is_in_a_world())
            .count();
        let labels = self
            .labels()
            .iter()
            .map(|label| lock(&label.text).clone())
            .collect();
        let visible = self.visible();
        let primitives = visible
            .iter()
            .flat_map(|exhibit| &exhibit.parts)
            .flat_map(|part| &part.primitives);
        let glossy_meshes = primitives
            .filter(|primitive| primitive.material.shading == Shading::Glossy)
            .count();
        let captures = lock(&self.inputs).captures();
        let outlines = self.strokes().len();
        let frames = *self.frames.borrow();
        let mut state = lock(&self.state);
        let [fewest_triangles, most_triangles] =
            state.triangle_range.take().unwrap_or([triangles; 2]);
        Status {
            frames,
            models: state
                .exhibits
                .iter()
                .filter_map(Weak::upgrade)
                .filter(|exhibit| exhibit.space.is_in_a_world())
                .count(),
            triangles,
            fewest_triangles,
            most_triangles,
            loads: state.loads,
            pictures: state.pictures,
            blinks: state.blinks,
            fittings,
            outlines,
            captures,
            sky_lights_set: state.sky_lights_set,
            has_sky_light: state.sky_light.is_some(),
            glossy_meshes,
            labels,
            startup_tokens: state.tokens.clone(),
            faults: state.faults.clone(),
        }
    }

    /// What the head sees.
    pub fn draw(&self, lens: Lens, blending: Blending) -> RgbImage {
        let frame = *self.frames.borrow();
        let sky = lock(&self.state).sky_light.clone();
        let light = RoomLight {
            sky: sky.as_deref(),
            into_room: self.head.global().to_scale_rotation_translation().1,
        };
        let exhibits = self.visible();
        let parts = Vec::from_iter(exhibits.iter().flat_map(|exhibit| {
            let visible = exhibit.parts.iter().filter(|part| part.space.is_visible());
            visible.map(|part| (part, exhibit.posed(part)))
        }));
        let placed = parts.iter().flat_map(|(part, primitives)| {
            let to_eye = part.space.relative_to(&self.head);
            let changes = [lock(&part.changes).clone()]
                .into_iter()
                .chain(std::iter::repeat(MaterialChanges::default()));
            let placed = primitives
                .iter()
                .zip(changes)
                .map(move |(primitive, changes)| PlacedModel {
                    primitive,
                    to_eye,
                    material: primitive.material.with(changes),
                    light,
                });
            placed.filter(|placed| placed.material.is_loaded(frame))
        });
        let texts = self
            .labels()
            .into_iter()
            .filter(|label| label.space.is_visible())
            .map(|label| (label.primitive(), label.space.relative_to(&self.head)));
        let lines = self.strokes().into_iter().map(|strokes| {
            (
                strokes.primitive(strokes.space.relative_to(&self.head)),
                Affine3A::IDENTITY,
            )
        });
        // Text and lines are blended, however opaque they are.
        let marks = Vec::from_iter(texts.chain(lines));
        let marks = marks.iter().map(|(primitive, to_eye)| PlacedModel {
            primitive,
            to_eye: *to_eye,
            light,
            material: LoadedMaterial {
                alpha_mode: AlphaMode::Blend,
                ..primitive.material.clone()
            },
        });
        raster::draw(placed.chain(marks).collect(), lens, blending)
    }
}
