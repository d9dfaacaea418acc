//! What one entity looks like, in its own frame and before any light.

mod clip;
mod halo;
mod image;
mod lettering;
mod light_map;
mod lines;
mod maps;
mod materials;
mod model;
mod person;
mod picture;
mod shape;
mod sky;
mod stand_ins;
mod surface;
mod text;
mod uv_layout;
mod voxels;

use std::{
    any::Any,
    panic::{AssertUnwindSafe, catch_unwind},
    sync::Arc,
};

use anyhow::Result;
use bytemuck::cast_slice;
use glam::{Affine3A, Vec3};
use obvhs::aabb::Aabb;
use uuid::Uuid;

use self::light_map::LightMaps;
pub use self::surface::{Reflectance, Surface};
use super::{
    detail::{Detail, simplified},
    finish::{Finish, FinishUsed, MapFinish},
    input::{Face, RenderInput},
    light::{Layer, box_tree::transformed},
    skin::Skin,
};
use crate::{
    assets::Assets,
    assets::SharedAsset,
    base::{
        fingerprint::Fingerprint,
        load::{LoadHandle, Lookup},
        pose::Pose,
    },
    entity::{Entity, Kind, prop},
    model::{Mesh, TextureRef},
    world::joints::rig::Rig,
};

#[derive(Default)]
pub struct Appearance {
    pub primitives: Vec<Primitive>,
    /// The assets that the appearance still lacks.
    pub loads: Vec<LoadHandle>,
    /// The entities that the entity's materials name.
    pub dependencies: Vec<Uuid>,
    /// Why the entity is not drawn as its author meant.
    pub problem: Option<String>,
    pub casts_shadows: bool,
    /// A model's joints.
    pub rig: Option<Arc<Rig>>,
    /// A model's bones, if the compositor is to move them.
    pub skin: Option<Arc<Skin>>,
    /// One of the entity's assets could not be loaded.
    pub lacks_an_asset: bool,
    /// The detail that the entity was allowed.
    pub detail: Detail,
    /// The primitives were made for another detail, and stand in until the assets for this one are ready.
    pub has_former_detail: bool,
    /// How many triangles it had before they were reduced to that. Nothing if they cannot be.
    pub reducible_triangles: Option<usize>,
    /// The textures that the appearance will need once the first light is on show, each with its longest side.
    pub later_maps: Vec<(TextureRef, u32)>,
    /// The eye's distances at which the entity's text is sharp and steady.
    pub sharp_between: Option<[f32; 2]>,
    finish: Finish,
    finish_used: FinishUsed,
    bounds: Aabb,
    /// One for each primitive.
    primitive_bounds: Vec<Aabb>,
    /// Hashes of what blocks light, and of the solid surfaces and the others as they are drawn.
    shape_hash: u64,
    hashes: [u64; 2],
    /// The primitives are those of a finished appearance, though perhaps the entity's previous one.
    finished: bool,
    /// Keeps the assets that the appearance uses in memory, so that an edit never has to wait for them.
    assets: Vec<SharedAsset>,
}

#[derive(Clone)]
pub struct Primitive {
    pub mesh: Arc<Mesh>,
    /// From the mesh to the entity's registration point, in metres.
    pub transform: Affine3A,
    pub surface: Surface,
}

/// An appearance in the making.
struct AppearanceBuilder<'a> {
    input: &'a RenderInput,
    entity: &'a Entity,
    assets: &'a Arc<Assets>,
    priority: f32,
    light_maps: LightMaps,
    /// It would mirror, if there were a sky light.
    has_painted_metal: bool,
    appearance: Appearance,
}

/// Why an asset is not to be had.
enum Absent {
    Pending,
    Failed(Arc<str>),
}

impl Appearance {
    /// Whether it was made without an asset, or from one of these.
    pub fn is_outdated(&self, outdated: &[SharedAsset]) -> bool {
        let is_outdated = |own: &SharedAsset| outdated.iter().any(|other| Arc::ptr_eq(own, other));
        self.lacks_an_asset || self.assets.iter().any(is_outdated)
    }

    /// Until everything that a change needs has loaded, the `last` finished appearance stays on show.
    pub fn of(
        input: &RenderInput,
        last: Option<&Self>,
        assets: &Arc<Assets>,
        priority: f32,
        detail: Detail,
        finish: Finish,
    ) -> Self {
        let mut builder = AppearanceBuilder {
            input,
            entity: &input.entity,
            assets,
            priority,
            light_maps: LightMaps::default(),
            has_painted_metal: false,
            appearance: Self {
                detail,
                finish,
                ..Self::default()
            },
        };
        if catch_unwind(AssertUnwindSafe(|| builder.draw())).is_err() {
            return Self {
                problem: Some("Planetfall failed on it; please report this entity".into()),
                ..Self::default()
            };
        }
        let mut appearance = builder.appearance;
        appearance.finished =
            appearance.loads.is_empty() && input.has_all(&appearance.dependencies);
        if let Some(last) = last.filter(|last| last.finished && !appearance.finished) {
            appearance.primitives = last.primitives.clone();
            appearance.finished = true;
            appearance.sharp_between = last.sharp_between;
            appearance.has_former_detail = last.has_former_detail || last.detail != detail;
            appearance.rig = last.rig.clone();
            appearance.skin = last.skin.clone();
        }
        appearance.primitives.shrink_to_fit();
        appearance.casts_shadows = input.entity.flag(prop::CAN_CAST_SHADOW);
        appearance.measure();
        appearance
    }

    /// Whether it would come out the same if it were made for these.
    pub fn suits(&self, detail: Detail, finish: &Finish) -> bool {
        self.detail == detail && self.finish.is_like(finish, self.finish_used)
    }

    fn measure(&mut self) {
        // The two layers are files of their own, and a change to one must leave the other as it is.
        let mut shapes = [(); 2].map(|()| blake3::Hasher::new());
        let mut surfaces = shapes.clone();
        let mut bounds = Aabb::empty();
        let is_skinned = self.skin.is_some();
        for Primitive {
            mesh,
            transform,
            surface: own,
        } in &self.primitives
        {
            let mut own_bounds = Aabb::empty();
            for position in mesh
                .positions
                .iter()
                .map(|position| transform.transform_point3a((*position).into()))
            {
                if position.is_finite() {
                    own_bounds.extend(position);
                }
            }
            bounds = bounds.union(&own_bounds);
            self.primitive_bounds.push(own_bounds);
            let layer = usize::from(!own.is_solid());
            let (shape, surface) = (&mut shapes[layer], &mut surfaces[layer]);
            shape
                .update(cast_slice(&mesh.positions))
                .update(cast_slice(&mesh.indices))
                .update(cast_slice(&transform.to_cols_array()));
            shape.update(&[self.casts_shadows.into()]);
            surface
                .update(cast_slice(&mesh.normals))
                .update(cast_slice(&mesh.uvs))
                .update(cast_slice(&mesh.second_uvs))
                .update(cast_slice(&mesh.colors));
            let weights = if is_skinned { &mesh.weights[..] } else { &[] };
            for weights in weights {
                surface
                    .update(cast_slice(&weights.bones))
                    .update(cast_slice(&weights.shares));
            }
            own.write_to(surface);
        }
        self.bounds = if bounds.valid() {
            bounds
        } else {
            Aabb::default()
        };
        self.sharp_between
            .as_ref()
            .map(|range| &range[..])
            .write_to(&mut surfaces[1]);
        self.shape_hash = short_hash(&shapes[0]);
        self.hashes = [0, 1]
            .map(|layer| short_hash(surfaces[layer].update(shapes[layer].finalize().as_bytes())));
    }

    pub fn fingerprint_at(&self, layer: Layer, pose: Pose) -> u64 {
        let [solid, see_through] = self.hashes;
        let hash = match layer {
            Layer::Solid => solid,
            Layer::SeeThrough => see_through,
            Layer::Whole => solid.rotate_left(1) ^ see_through,
        };
        placed_hash(hash, pose)
    }

    pub fn is_glossy(&self) -> bool {
        self.primitives
            .iter()
            .any(|primitive| primitive.surface.gloss.is_some())
    }

    /// Unchanged by a new colour, which casts the same shadow.
    pub fn shape_fingerprint_at(&self, pose: Pose) -> u64 {
        placed_hash(self.shape_hash, pose)
    }

    pub fn bounds_at(&self, pose: Pose) -> Aabb {
        transformed(&self.bounds, &pose.to_affine())
    }

    pub fn bounds(&self) -> &Aabb {
        &self.bounds
    }

    /// From the registration point to the entity's furthest corner.
    pub fn radius(&self) -> f32 {
        self.bounds.min.abs().max(self.bounds.max.abs()).length()
    }

    /// The primitives that block light, with their bounds.
    pub fn solids(&self) -> impl Iterator<Item = (&Primitive, &Aabb)> {
        let all = self.primitives.iter().zip(&self.primitive_bounds);
        all.filter(|(primitive, bounds)| primitive.surface.is_solid() && bounds.valid())
    }

    /// Whether someone has deleted one from the cache.
    pub fn has_lost_a_texture(&self) -> bool {
        let mut textures = self
            .primitives
            .iter()
            .flat_map(|primitive| primitive.surface.textures());
        textures.any(|texture| texture.file.is_lost())
    }

    pub fn triangles(&self) -> usize {
        self.primitives
            .iter()
            .map(|primitive| primitive.mesh.indices.len() / 3)
            .sum()
    }
}

fn short_hash(hasher: &blake3::Hasher) -> u64 {
    let hash = hasher.finalize();
    u64::from_le_bytes(std::array::from_fn(|index| hash.as_bytes()[index]))
}

fn placed_hash(hash: u64, pose: Pose) -> u64 {
    let mut hasher = blake3::Hasher::new();
    short_hash(
        hasher
            .update(&hash.to_le_bytes())
            .update(cast_slice(&pose.position.to_array()))
            .update(cast_slice(&pose.rotation.to_array())),
    )
}

impl AppearanceBuilder<'_> {
    fn draw(&mut self) {
        let reason = match &self.input.face {
            Face::Card(reason) => reason.as_deref(),
            Face::Changing => return self.picture(None),
            Face::Still(picture) => return self.picture(Some(picture)),
        };
        match self.entity.kind {
            Kind::Box | Kind::Sphere | Kind::Shape => self.shape(),
            Kind::Material => self.material_sample(),
            Kind::Model => match &self.input.avatar {
                Some(avatar) => self.person(avatar),
                None => self.model(),
            },
            Kind::Text => self.text(),
            Kind::Image => self.image(),
            Kind::Web => self.web(reason),
            Kind::Canvas => self.canvas(),
            Kind::Line => self.line(),
            Kind::PolyLine => self.poly_line(),
            Kind::Grid => self.grid(),
            Kind::Gizmo => self.gizmo(),
            Kind::PolyVox => self.voxels(),
            Kind::ParticleEffect => return self.sprite(),
            Kind::ProceduralParticleEffect => self.shader_particles(),
            Kind::Zone => self.sky(),
            Kind::Light | Kind::Sound | Kind::Empty | Kind::Script => {}
        }
        if self.entity.choice(prop::PRIMITIVE_MODE) == "lines" {
            self.keep_only_edges();
        } else if matches!(
            self.entity.kind,
            Kind::Sphere | Kind::Shape | Kind::Model | Kind::PolyVox
        ) {
            self.simplify();
        }
        if let Some(plane) = self.appearance.finish.cut {
            clip::to_plane(&mut self.appearance.primitives, plane);
        }
        if self.entity.kind != Kind::Zone {
            self.add_halos();
        }
        self.note_omissions();
    }

    fn simplify(&mut self) {
        let total = self.appearance.triangles();
        self.appearance.reducible_triangles = Some(total);
        if let Some(allowed) = self
            .appearance
            .detail
            .triangles
            .filter(|allowed| total > *allowed)
        {
            for primitive in &mut self.appearance.primitives {
                primitive.mesh = simplified(
                    &primitive.mesh,
                    primitive.mesh.indices.len() / 3 * allowed / total,
                );
            }
        }
    }

    fn map_finish(&mut self) -> MapFinish {
        self.appearance.finish_used.maps = true;
        self.appearance.finish.maps
    }

    fn has_alpha_pulse(&self) -> bool {
        matches!(self.entity.choice(prop::PULSE_ALPHA_MODE), "in" | "out")
    }

    /// Says why the entity is not drawn as its author meant, unless there is a reason already.
    fn note_problem(&mut self, problem: impl Into<String>) {
        self.appearance
            .problem
            .get_or_insert_with(|| problem.into());
    }

    fn take<T: Any + Send + Sync>(&mut self, lookup: Lookup<T>) -> Result<Arc<T>, Absent> {
        match lookup {
            Lookup::Ready(asset) => {
                self.appearance.assets.push(asset.clone());
                Ok(asset)
            }
            Lookup::Pending(load) => {
                self.appearance.loads.push(load);
                Err(Absent::Pending)
            }
            Lookup::Failed(reason) => {
                self.appearance.lacks_an_asset = true;
                Err(Absent::Failed(reason))
            }
        }
    }

    /// From a unit box round the origin to a box of `size`, placed by the registration point.
    fn unit_box(&self, size: Vec3) -> Affine3A {
        Affine3A::from_scale(size) * Affine3A::from_translation(self.entity.centre_offset())
    }
}
