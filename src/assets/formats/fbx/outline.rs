//! What ufbx leaves out of a scene: the IDs of objects, and the Draco meshes of baked models.
//!
//! ufbx can keep the whole document tree, but that slows every load and cuts a record off after
//! eight values, which would lose the materials of a baked mesh.

use rustc_hash::FxHashMap;

use super::records::{FbxRecord, FbxRecords, FbxValue};

#[derive(Default)]
pub struct Outline<'a> {
    /// In the order of the scene's meshes. Empty for files so old that objects have no IDs.
    pub geometries: Vec<Geometry<'a>>,
    /// From an ID to the place among the scene's materials.
    pub materials: FxHashMap<String, usize>,
}

pub struct Geometry<'a> {
    pub id: String,
    pub baked: Option<DracoGeometry<'a>>,
}

pub struct DracoGeometry<'a> {
    pub draco: &'a [u8],
    /// The material in each slot. Early bakes have no list, and use their node's materials.
    pub material_ids: Option<Vec<String>>,
}

impl<'a> Outline<'a> {
    pub fn of(bytes: &'a [u8], mesh_count: usize) -> Self {
        let outline =
            FbxRecords::of_file(bytes).map_or_else(|| Self::of_text(bytes), Self::of_binary);
        if outline.geometries.len() == mesh_count {
            outline
        } else {
            Self::default()
        }
    }

    fn of_binary(top: FbxRecords<'a>) -> Self {
        let mut outline = Self::default();
        let mut material_count = 0;
        for object in top.objects() {
            let id = || {
                object
                    .values()
                    .next()
                    .map(FbxValue::into_id)
                    .unwrap_or_default()
            };
            if object.name == b"Material" {
                outline.materials.insert(id(), material_count);
                material_count += 1;
            } else if object.name == b"Geometry"
                && object.values().nth(2) == Some(FbxValue::Bytes(b"Mesh"))
// In FBX 6 a Model holds its mesh.
|| object.name == b"Model" && baked(&object).is_some()
            {
                outline.geometries.push(Geometry {
                    id: id(),
                    baked: baked(&object),
                });
            }
        }
        outline
    }

    /// Finds lines such as `Geometry: 123, "Geometry::Cube", "Mesh" {`.  A baked file is never text.
    fn of_text(bytes: &[u8]) -> Self {
        let geometry = |line: &[u8]| {
            let values =
                String::from_utf8_lossy(line.trim_ascii_start().strip_prefix(b"Geometry:")?);
            let (id, rest) = values.split_once(',')?;
            rest.contains("\"Mesh\"").then(|| Geometry {
                id: id.trim().into(),
                baked: None,
            })
        };
        Self {
            geometries: bytes
                .split(|byte| *byte == b'\n')
                .filter_map(geometry)
                .collect(),
            ..Self::default()
        }
    }
}

fn baked<'a>(geometry: &FbxRecord<'a>) -> Option<DracoGeometry<'a>> {
    let mesh = geometry.children.named(b"DracoMesh")?;
    let FbxValue::Bytes(draco) = mesh.values().next()? else {
        return None;
    };
    let list = match mesh.field(b"FBXDracoMeshVersion") {
        Some(FbxValue::Whole(2..)) => mesh.children.named(b"MaterialList"),
        _ => None,
    };
    Some(DracoGeometry {
        draco,
        material_ids: list.map(|list| list.values().map(FbxValue::into_id).collect()),
    })
}
