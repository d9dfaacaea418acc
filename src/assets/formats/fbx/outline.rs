//! What ufbx leaves out of a scene: the IDs of objects, and the Draco meshes of baked models.
//!
//! ufbx can keep the whole document tree, but that slows every load and cuts a record off after
//! eight values, which would lose the materials of a baked mesh. Binary records state their own
//! length, so skipping to these few costs almost nothing.

use rustc_hash::FxHashMap;

use crate::assets::formats::content::BINARY_FBX_MAGIC;

const VERSION_AT: usize = 23;
const FIRST_RECORD_AT: usize = 27;
const FIRST_VERSION_WITH_LONG_OFFSETS: u64 = 7500;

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
        let outline = if bytes.starts_with(BINARY_FBX_MAGIC) {
            Self::of_binary(bytes)
        } else {
            Self::of_text(bytes)
        };
        if outline.geometries.len() == mesh_count {
            outline
        } else {
            Self::default()
        }
    }

    fn of_binary(bytes: &'a [u8]) -> Self {
        let version = bytes
            .get(VERSION_AT..FIRST_RECORD_AT)
            .map_or(0, little_endian);
        let width = if version >= FIRST_VERSION_WITH_LONG_OFFSETS {
            8
        } else {
            4
        };
        let top = Records {
            bytes,
            at: FIRST_RECORD_AT,
            width,
        };
        let mut outline = Self::default();
        let mut material_count = 0;
        for object in top
            .filter(|record| record.name == b"Objects")
            .flat_map(|record| record.children)
        {
            let id = || {
                object
                    .values()
                    .next()
                    .map(Value::into_text)
                    .unwrap_or_default()
            };
            if object.name == b"Material" {
                outline.materials.insert(id(), material_count);
                material_count += 1;
            } else if object.name == b"Geometry"
                && object.values().nth(2) == Some(Value::Bytes(b"Mesh"))
            {
                outline.geometries.push(Geometry {
                    id: id(),
                    baked: baked(&object),
                });
            }
        }
        outline
    }

    /// Finds lines such as `Geometry: 123, "Geometry::Cube", "Mesh" {`. No text file is baked.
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

fn baked<'a>(geometry: &Record<'a>) -> Option<DracoGeometry<'a>> {
    let mesh = geometry.child(b"DracoMesh")?;
    let Value::Bytes(draco) = mesh.values().next()? else {
        return None;
    };
    let version = mesh
        .child(b"FBXDracoMeshVersion")
        .and_then(|version| version.values().next());
    let list = match version {
        Some(Value::Whole(2..)) => mesh.child(b"MaterialList"),
        _ => None,
    };
    Some(DracoGeometry {
        draco,
        material_ids: list.map(|list| list.values().map(Value::into_text).collect()),
    })
}

/// Sibling records. They end at the first that is empty or makes no sense.
#[derive(Clone)]
struct Records<'a> {
    /// The file, up to the end of the parent.
    bytes: &'a [u8],
    at: usize,
    /// The size of each number in a record's header.
    width: usize,
}

struct Record<'a> {
    name: &'a [u8],
    values: &'a [u8],
    children: Records<'a>,
}

#[derive(PartialEq)]
enum Value<'a> {
    Whole(i64),
    Bytes(&'a [u8]),
}

impl<'a> Iterator for Records<'a> {
    type Item = Record<'a>;

    fn next(&mut self) -> Option<Record<'a>> {
        let mut rest = self.bytes.get(self.at..)?;
        let mut number = |width| usize::try_from(little_endian(rest.split_off(..width)?)).ok();
        let end = number(self.width)?;
        let _value_count = number(self.width)?;
        let values_length = number(self.width)?;
        let name_length = number(1)?;
        let name = rest.split_off(..name_length)?;
        let values = rest.split_off(..values_length)?;
        let at = self.bytes.len() - rest.len();
        if end < at {
            return None;
        }
        let bytes = self.bytes.get(..end)?;
        self.at = end;
        Some(Record {
            name,
            values,
            children: Records {
                bytes,
                at,
                width: self.width,
            },
        })
    }
}

impl<'a> Record<'a> {
    fn child(&self, name: &[u8]) -> Option<Record<'a>> {
        self.children.clone().find(|child| child.name == name)
    }

    /// Ends at the first value of a type that nothing here needs.
    fn values(&self) -> impl Iterator<Item = Value<'a>> + use<'a> {
        let mut rest = self.values;
        std::iter::from_fn(move || match rest.split_off_first()? {
            b'I' => Some(Value::Whole(
                (little_endian(rest.split_off(..4)?) as i32).into(),
            )),
            b'L' => Some(Value::Whole(little_endian(rest.split_off(..8)?) as i64)),
            b'S' | b'R' => {
                let length = little_endian(rest.split_off(..4)?) as usize;
                Some(Value::Bytes(rest.split_off(..length)?))
            }
            _ => None,
        })
    }
}

impl Value<'_> {
    fn into_text(self) -> String {
        match self {
            Self::Whole(number) => number.to_string(),
            Self::Bytes(bytes) => String::from_utf8_lossy(bytes).into_owned(),
        }
    }
}

fn little_endian(bytes: &[u8]) -> u64 {
    bytes
        .iter()
        .rev()
        .fold(0, |number, byte| number << 8 | u64::from(*byte))
}
