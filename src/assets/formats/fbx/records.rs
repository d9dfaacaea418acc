//! The records of a binary FBX file. Each states its own length, so skipping one costs almost nothing.

use crate::assets::formats::content::BINARY_FBX_MAGIC;

pub const VERSION_AT: usize = 23;
const FIRST_RECORD_AT: usize = 27;
const FIRST_VERSION_WITH_LONG_OFFSETS: u64 = 7500;

/// Sibling records. They end at the first that has no name or makes no sense.
#[derive(Clone)]
pub struct FbxRecords<'a> {
    /// The file, up to the end of the parent.
    bytes: &'a [u8],
    at: usize,
    /// The size of each number in a record's header.
    width: usize,
}

pub struct FbxRecord<'a> {
    pub name: &'a [u8],
    values: &'a [u8],
    pub children: FbxRecords<'a>,
}

#[derive(Clone, Copy, PartialEq)]
pub enum FbxValue<'a> {
    Whole(i64),
    Bytes(&'a [u8]),
    /// Any other single value: the letter of its type, and its bytes.
    Scalar(u8, &'a [u8]),
    Array {
        kind: u8,
        count: u32,
        /// 1 if `content` is deflated.
        encoding: u32,
        content: &'a [u8],
    },
}

impl<'a> FbxRecords<'a> {
    /// The top records. Nothing if the file is not a binary one.
    pub fn of_file(bytes: &'a [u8]) -> Option<Self> {
        let version = little_endian(bytes.get(VERSION_AT..FIRST_RECORD_AT)?);
        bytes.starts_with(BINARY_FBX_MAGIC).then_some(Self {
            bytes,
            at: FIRST_RECORD_AT,
            width: if version >= FIRST_VERSION_WITH_LONG_OFFSETS {
                8
            } else {
                4
            },
        })
    }

    pub fn named(&self, name: &[u8]) -> Option<FbxRecord<'a>> {
        self.clone().find(|record| record.name == name)
    }

    pub fn objects(&self) -> impl Iterator<Item = FbxRecord<'a>> + use<'a> {
        let lists = self.clone().filter(|record| record.name == b"Objects");
        lists.flat_map(|list| list.children)
    }

    /// The offset in the nameless record that ends the list. Nothing if the list is cut short.
    pub fn end_mark(&self) -> Option<u64> {
        let mut rest = self.clone();
        rest.by_ref().for_each(drop);
        let header = rest.bytes.get(rest.at..)?.get(..3 * self.width + 1)?;
        let (offset, sizes) = header.split_at(self.width);
        sizes
            .iter()
            .all(|byte| *byte == 0)
            .then(|| little_endian(offset))
    }
}

impl<'a> Iterator for FbxRecords<'a> {
    type Item = FbxRecord<'a>;

    fn next(&mut self) -> Option<FbxRecord<'a>> {
        let mut rest = self.bytes.get(self.at..)?;
        let mut number = |width| usize::try_from(little_endian(rest.split_off(..width)?)).ok();
        let end = number(self.width)?;
        let _value_count = number(self.width)?;
        let values_length = number(self.width)?;
        let name_length = number(1)?;
        let name = rest.split_off(..name_length)?;
        let values = rest.split_off(..values_length)?;
        let at = self.bytes.len() - rest.len();
        if end < at || name.is_empty() {
            return None;
        }
        let bytes = self.bytes.get(..end)?;
        self.at = end;
        Some(FbxRecord {
            name,
            values,
            children: FbxRecords {
                bytes,
                at,
                width: self.width,
            },
        })
    }
}

impl<'a> FbxRecord<'a> {
    /// They end at the first that makes no sense.
    pub fn values(&self) -> impl Iterator<Item = FbxValue<'a>> + use<'a> {
        let mut rest = self.values;
        std::iter::from_fn(move || FbxValue::read(&mut rest))
    }

    /// The first value of the child with this name.
    pub fn field(&self, name: &[u8]) -> Option<FbxValue<'a>> {
        self.children.named(name)?.values().next()
    }
}

impl<'a> FbxValue<'a> {
    fn read(rest: &mut &'a [u8]) -> Option<Self> {
        let word = |rest: &mut &[u8]| Some(little_endian(rest.split_off(..4)?) as u32);
        let kind = *rest.split_off_first()?;
        let size = match kind.to_ascii_uppercase() {
            b'B' | b'C' | b'S' | b'R' => 1,
            b'Y' => 2,
            b'I' | b'F' => 4,
            b'L' | b'D' => 8,
            _ => return None,
        };
        Some(match kind {
            b'I' => Self::Whole((word(rest)? as i32).into()),
            b'L' => Self::Whole(little_endian(rest.split_off(..size)?) as i64),
            b'S' | b'R' => {
                let length = word(rest)? as usize;
                Self::Bytes(rest.split_off(..length)?)
            }
            b'A'..=b'Z' => Self::Scalar(kind, rest.split_off(..size)?),
            _ => {
                let [count, encoding, stated] = [word(rest)?, word(rest)?, word(rest)?];
                // Overte's baker states a length of 0 for an array that it does not deflate.
                let length = match encoding {
                    0 => size.checked_mul(count as usize)?,
                    _ => stated as usize,
                };
                Self::Array {
                    kind,
                    count,
                    encoding,
                    content: rest.split_off(..length)?,
                }
            }
        })
    }

    pub fn write(self, file: &mut Vec<u8>) {
        let length = |bytes: &[u8]| (bytes.len() as u32).to_le_bytes();
        let mut put = |kind: u8, pieces: &[&[u8]]| {
            file.push(kind);
            for piece in pieces {
                file.extend_from_slice(piece);
            }
        };
        match self {
            Self::Whole(number) => put(b'L', &[&number.to_le_bytes()]),
            Self::Bytes(bytes) => put(b'S', &[&length(bytes), bytes]),
            Self::Scalar(kind, bytes) => put(kind, &[bytes]),
            Self::Array {
                kind,
                count,
                encoding,
                content,
            } => put(
                kind,
                &[
                    &count.to_le_bytes(),
                    &encoding.to_le_bytes(),
                    &length(content),
                    content,
                ],
            ),
        }
    }

    /// As Overte names an object: by its number, or in FBX 6 by its name without class or namespace.
    pub fn into_id(self) -> String {
        match self {
            Self::Whole(number) => number.to_string(),
            Self::Bytes(bytes) => {
                let text = String::from_utf8_lossy(bytes);
                let name = text.split('\0').next().unwrap_or_default();
                name.rsplit(':').next().unwrap_or_default().into()
            }
            _ => String::new(),
        }
    }
}

fn little_endian(bytes: &[u8]) -> u64 {
    bytes
        .iter()
        .rev()
        .fold(0, |number, byte| number << 8 | u64::from(*byte))
}
