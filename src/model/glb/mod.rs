//! Writes baked meshes as a GLB that uses nothing a compositor could trip on.

pub mod file;

use anyhow::{Context, Result};
use glam::{DVec3, Mat4, Vec3};
use serde_json::{Value as Json, json};

use self::file::{FLOAT, GlbFile, UNSIGNED_SHORT, VERTEX_BUFFER};
use super::{
    Mesh,
    baked::{Alpha, Baked, Batch},
    texture::Texture,
    update::{HIDDEN_SCALE, PartLayout, RIG_NAME, part_name},
};

/// Stardust 0.51 replaces a material by any other that looks alike, ignoring whether it is lit.
/// A roughness that nobody else uses keeps ours apart; unlit materials do not show it.
const SIGNATURE_ROUGHNESS: f64 = 0.9137;

#[derive(Clone, Copy, PartialEq)]
pub enum Textures {
    /// Named by file, so that models share them.
    Beside,
    Embedded,
}

/// The meshes' origin is put at `offset`.
pub fn write(
    baked: &Baked,
    parts: PartLayout,
    textures: Textures,
    offset: DVec3,
) -> Result<Vec<u8>> {
    let mut writer = GlbFile::new();
    let is_skinned = matches!(parts, PartLayout::Bones(_));
    let primitives: Vec<_> = baked
        .batches
        .iter()
        .map(|batch| writer.primitive(batch, textures, is_skinned))
        .collect::<Result<_>>()?;
    let groups = primitives.chunks(if parts == PartLayout::Tinted {
        1
    } else {
        usize::MAX
    });
    let meshes = Vec::from_iter(
        groups.map(|primitives| writer.push("meshes", json!({"primitives": primitives}))),
    );
    let (copies, scale) = if let PartLayout::Sprites(count) = parts {
        (count, HIDDEN_SCALE)
    } else {
        (1, 1.0)
    };
    let mut nodes = Vec::from_iter(meshes.repeat(copies).into_iter().enumerate().map(|(index, mesh)| {
        writer.push("nodes", json!({"name": part_name(index), "mesh": mesh, "translation": offset.to_array(), "scale": ([scale; 3])}))
    }));
    if let Some(body) = nodes.first().copied() {
        if let PartLayout::Bones(count) = parts {
            nodes.push(writer.rig(body, count));
        }
        writer.json["scenes"][0]["nodes"] = json!(nodes);
        writer.json["extensionsUsed"] = json!(["KHR_materials_unlit"]);
    }
    writer.finish()
}

impl GlbFile {
    /// Gives the node that the bones hang on. They start where they leave the body as it is.
    fn rig(&mut self, body: usize, count: usize) -> usize {
        // Stardust 0.51 can address only nodes that have a mesh, so each gets one that shows nothing.
        let point =
            json!({"componentType": FLOAT, "type": "VEC3", "min": [0, 0, 0], "max": [0, 0, 0]});
        let attributes = json!({
            "POSITION": self.accessor(&[Vec3::ZERO; 3], VERTEX_BUFFER, point),
            "NORMAL": self.accessor(&[Vec3::Y; 3], VERTEX_BUFFER, json!({"componentType": FLOAT, "type": "VEC3"})),
        });
        let indices = self.indices(&[0, 1, 2]);
        let material = self.push("materials", plain_material());
        let primitive = json!({"attributes": attributes, "indices": indices, "material": material});
        let mesh = self.push("meshes", json!({"primitives": [primitive]}));
        let bones = Vec::from_iter(
            (0..count)
                .map(|index| self.push("nodes", json!({"name": part_name(index), "mesh": mesh}))),
        );

        let binds = vec![Mat4::IDENTITY; count];
        let view = self.view(bytemuck::cast_slice(&binds), None);
        let binds = self.push(
            "accessors",
            json!({"bufferView": view, "componentType": FLOAT, "type": "MAT4", "count": count}),
        );
        let skin = self.push(
            "skins",
            json!({"joints": bones, "inverseBindMatrices": binds}),
        );
        self.json["nodes"][body] =
            json!({"name": "body", "mesh": self.json["nodes"][body]["mesh"], "skin": skin});
        self.push(
            "nodes",
            json!({"name": RIG_NAME, "mesh": mesh, "children": bones}),
        )
    }

    fn weights(&mut self, mesh: &Mesh) -> [usize; 2] {
        let weights = (0..mesh.positions.len()).map(|vertex| mesh.weights_of(vertex));
        let (bones, shares): (Vec<_>, Vec<_>) = weights
            .map(|weights| (weights.bones, weights.shares))
            .unzip();
        [
            self.accessor(
                &bones,
                VERTEX_BUFFER,
                json!({"componentType": UNSIGNED_SHORT, "type": "VEC4"}),
            ),
            self.accessor(
                &shares,
                VERTEX_BUFFER,
                json!({"componentType": FLOAT, "type": "VEC4"}),
            ),
        ]
    }

    fn primitive(&mut self, batch: &Batch, textures: Textures, is_skinned: bool) -> Result<Json> {
        let mesh = &batch.mesh;
        // An unlit material has no use for normals, but without them the compositor unshares every vertex.
        let mut attributes = self.attributes(mesh, batch.texture.is_some());
        if is_skinned {
            [attributes["JOINTS_0"], attributes["WEIGHTS_0"]] = self.weights(mesh).map(Json::from);
        }
        let indices = self.indices(&mesh.indices);
        Ok(
            json!({"attributes": attributes, "indices": indices, "material": self.material(batch, textures)?}),
        )
    }

    fn material(&mut self, batch: &Batch, textures: Textures) -> Result<usize> {
        let mut material = plain_material();
        match batch.alpha {
            Alpha::Opaque => {}
            Alpha::Mask(cutoff) => {
                material["alphaMode"] = json!("MASK");
                material["alphaCutoff"] = json!(f64::from(cutoff) / 255.0);
            }
            Alpha::Blend => material["alphaMode"] = json!("BLEND"),
        }
        if let Some(Texture { file, wrap, .. }) = batch.texture.as_deref() {
            let image = |writer: &mut Self| match textures {
                Textures::Beside => Ok(json!({"uri": file.name()})),
                Textures::Embedded => Ok(writer.embed(
                    &std::fs::read(file.path()).context("cannot read a converted texture")?,
                )),
            };
            material["pbrMetallicRoughness"]["baseColorTexture"] =
                self.texture(file.name(), *wrap, image)?;
        }
        Ok(self.push("materials", material))
    }
}

fn plain_material() -> Json {
    json!({
        "pbrMetallicRoughness": {"metallicFactor": 0, "roughnessFactor": SIGNATURE_ROUGHNESS},
        "extensions": {"KHR_materials_unlit": {}},
    })
}
