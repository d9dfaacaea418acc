//! Typed arrays in a glTF buffer. They are read in place, so a stated count allocates nothing.

use anyhow::{Context, Result, bail};
use glam::Vec4;
use serde_json::Value;

use super::document::Document;
use crate::assets::formats::json::Lenient;

pub struct Accessor<'a> {
    pub count: usize,
    components: usize,
    kind: Component,
    normalized: bool,
    /// Without a dense array every item is zero, unless `sparse` says otherwise.
    dense: Option<Items<'a>>,
    sparse: Option<Sparse<'a>>,
}

/// Items that are known to lie within `bytes`.
struct Items<'a> {
    bytes: &'a [u8],
    stride: usize,
    size: usize,
}

struct Sparse<'a> {
    count: usize,
    index_kind: Component,
    /// In rising order.
    indices: Items<'a>,
    values: Items<'a>,
}

#[derive(Clone, Copy)]
enum Component {
    I8,
    U8,
    I16,
    U16,
    U32,
    F32,
}

impl<'a> Accessor<'a> {
    pub fn open(document: &'a Document, index: &Value) -> Result<Self> {
        let json = document.json["accessors"].at(index);
        let count = json["count"]
            .whole()
            .context("it names an accessor that it does not have")?;
        let kind = Component::of(json)?;
        let components = match json["type"].text() {
            "SCALAR" => 1,
            "VEC2" => 2,
            "VEC3" => 3,
            "VEC4" => 4,
            "MAT4" => 16,
            _ => bail!("an accessor in it has an unknown type"),
        };
        let size = components * kind.size();
        let dense = json
            .get("bufferView")
            .map(|_| Items::open(document, json, count, size))
            .transpose()?;
        let sparse = json
            .get("sparse")
            .map(|sparse| Sparse::open(document, sparse, size))
            .transpose()?;
        Ok(Self {
            count,
            components,
            kind,
            normalized: json["normalized"] == true,
            dense,
            sparse,
        })
    }

    /// For colours and weights, whose whole numbers are fractions even if the file forgets to say so.
    pub fn into_normalized(self) -> Self {
        Self {
            normalized: true,
            ..self
        }
    }

    /// Components that the accessor lacks are 0, except the fourth, which is 1.
    pub fn vector(&self, index: usize) -> Option<Vec4> {
        self.numbers(index, Vec4::W.to_array()).map(Vec4::from)
    }

    pub fn numbers<const N: usize>(&self, index: usize, mut numbers: [f32; N]) -> Option<[f32; N]> {
        let components = self.item(index)?.chunks_exact(self.kind.size());
        for (number, bytes) in numbers.iter_mut().zip(components) {
            *number = self.kind.number(bytes, self.normalized);
        }
        Some(numbers)
    }

    pub fn whole(&self, index: usize) -> Option<u32> {
        Some(self.kind.whole(self.item(index)?))
    }

    fn item(&self, index: usize) -> Option<&[u8]> {
        if index >= self.count {
            return None;
        }
        let replaced = self.sparse.as_ref().and_then(|sparse| sparse.find(index));
        let stored = replaced.or_else(|| Some(self.dense.as_ref()?.get(index)));
        Some(stored.unwrap_or(&[0; 64][..self.components * self.kind.size()]))
    }
}

impl<'a> Items<'a> {
    fn open(document: &'a Document, json: &Value, count: usize, size: usize) -> Result<Self> {
        let view = document.view(&json["bufferView"])?;
        let stride = document.json["bufferViews"].at(&json["bufferView"])["byteStride"].whole();
        let stride = stride.unwrap_or(0).max(size);
        let length = count
            .checked_sub(1)
            .map_or(0, |last| last.saturating_mul(stride).saturating_add(size));
        let bytes = view
            .get(json["byteOffset"].whole().unwrap_or(0)..)
            .and_then(|rest| rest.get(..length));
        Ok(Self {
            bytes: bytes.context("an accessor in it runs past its data")?,
            stride,
            size,
        })
    }

    fn get(&self, index: usize) -> &'a [u8] {
        &self.bytes[index * self.stride..][..self.size]
    }
}

impl<'a> Sparse<'a> {
    fn open(document: &'a Document, json: &Value, size: usize) -> Result<Self> {
        let count = json["count"].whole().unwrap_or(0);
        let index_kind = Component::of(&json["indices"])?;
        let indices = Items::open(document, &json["indices"], count, index_kind.size())?;
        Ok(Self {
            count,
            index_kind,
            indices,
            values: Items::open(document, &json["values"], count, size)?,
        })
    }

    fn find(&self, index: usize) -> Option<&'a [u8]> {
        let mut low = 0;
        let mut high = self.count;
        while low < high {
            let middle = low.midpoint(high);
            match (self.index_kind.whole(self.indices.get(middle)) as usize).cmp(&index) {
                std::cmp::Ordering::Less => low = middle + 1,
                std::cmp::Ordering::Greater => high = middle,
                std::cmp::Ordering::Equal => return Some(self.values.get(middle)),
            }
        }
        None
    }
}

impl Component {
    fn of(json: &Value) -> Result<Self> {
        Ok(match json["componentType"].whole() {
            Some(5120) => Self::I8,
            Some(5121) => Self::U8,
            Some(5122) => Self::I16,
            Some(5123) => Self::U16,
            Some(5124 | 5125) => Self::U32,
            Some(5126) => Self::F32,
            _ => bail!("an accessor in it has an unknown component type"),
        })
    }

    fn size(self) -> usize {
        match self {
            Self::I8 | Self::U8 => 1,
            Self::I16 | Self::U16 => 2,
            Self::U32 | Self::F32 => 4,
        }
    }

    fn whole(self, bytes: &[u8]) -> u32 {
        match self {
            Self::I8 | Self::U8 => bytes[0].into(),
            Self::I16 | Self::U16 => u16::from_le_bytes([bytes[0], bytes[1]]).into(),
            Self::U32 | Self::F32 => u32::from_le_bytes([bytes[0], bytes[1], bytes[2], bytes[3]]),
        }
    }

    fn number(self, bytes: &[u8], normalized: bool) -> f32 {
        let bits = self.whole(bytes);
        let (number, largest) = match self {
            Self::F32 => return f32::from_bits(bits),
            Self::I8 => (f32::from(bits as i8), 127.0),
            Self::U8 => (bits as f32, 255.0),
            Self::I16 => (f32::from(bits as i16), 32_767.0),
            Self::U16 => (bits as f32, 65_535.0),
            Self::U32 => (bits as f32, u32::MAX as f32),
        };
        if normalized {
            (number / largest).max(-1.0)
        } else {
            number
        }
    }
}
