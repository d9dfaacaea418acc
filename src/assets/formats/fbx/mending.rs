//! Rewrites what Overte's baker wrote as the FBX that other readers expect.
//!
//! The baker ends lists with their own offset, states no length for plain arrays, and calls every file version 7400.
//! From a text file it copies every value as a string. From an OBJ it makes objects that lack a class, and gives one the
//! root's ID.

use std::borrow::Cow;

use anyhow::{Result, ensure};

use super::{
    CUT_SHORT,
    records::{FbxRecord, FbxRecords, FbxValue, VERSION_AT},
};

const BAKERS_VERSION: u32 = 7400;
/// Before this, objects have names in place of IDs.
const FIRST_VERSION_WITH_IDS: u32 = 7000;
const ROOT_ID: FbxValue<'_> = FbxValue::Whole(0);
/// The baker counts up from 0.
const SPARE_ID: FbxValue<'_> = FbxValue::Whole(1 << 40);
/// Real files need five levels.
const DEEPEST_RECORD: usize = 16;

struct Mender {
    file: Vec<u8>,
    has_ids: bool,
    is_from_text: bool,
    has_object_with_roots_id: bool,
}

/// Any other file is passed through. The Draco meshes are left out, since ufbx does not read them.
pub fn mended(bytes: &[u8]) -> Result<Cow<'_, [u8]>> {
    let Some(top) = FbxRecords::of_file(bytes).filter(is_baked) else {
        return Ok(bytes.into());
    };
    ensure!(top.end_mark().is_some(), CUT_SHORT);
    let header = top.named(b"FBXHeaderExtension");
    let stated = header.and_then(|header| header.field(b"FBXVersion"));
    let version = stated
        .and_then(|version| version.into_id().parse().ok())
        .filter(|version| *version < FIRST_VERSION_WITH_IDS)
        .unwrap_or(BAKERS_VERSION);
    let mut mender = Mender {
        file: [&bytes[..VERSION_AT], &version.to_le_bytes()].concat(),
        has_ids: version >= FIRST_VERSION_WITH_IDS,
        is_from_text: matches!(stated, Some(FbxValue::Bytes(_))),
        has_object_with_roots_id: top
            .objects()
            .any(|object| object.values().next() == Some(ROOT_ID)),
    };
    mender.write_list(top, b"", 0)?;
    Ok(mender.file.into())
}

fn is_baked(top: &FbxRecords<'_>) -> bool {
    top.end_mark().is_some_and(|offset| offset != 0)
        || top
            .objects()
            .any(|object| object.children.named(b"DracoMesh").is_some())
}

impl Mender {
    fn write_list(&mut self, records: FbxRecords<'_>, parent: &[u8], depth: usize) -> Result<()> {
        ensure!(
            depth < DEEPEST_RECORD,
            "its FBX records nest more than {DEEPEST_RECORD} deep"
        );
        for record in records.filter(|record| record.name != b"DracoMesh") {
            let header_at = self.file.len();
            self.file.extend([0; 12]);
            self.file.push(record.name.len() as u8);
            self.file.extend(record.name);
            let values_at = self.file.len();
            let text_array = record.children.named(b"a").filter(|_| self.is_from_text);
            let count = match &text_array {
                Some(items) => self.write_text_array(items),
                None => self.write_values(&record, parent),
            };
            let values_length = self.file.len() - values_at;
            if text_array.is_none() && record.children.clone().next().is_some() {
                self.write_list(record.children, record.name, depth + 1)?;
            }
            let header =
                [self.file.len(), count, values_length].map(|number| (number as u32).to_le_bytes());
            self.file[header_at..][..12].copy_from_slice(header.as_flattened());
        }
        self.file.extend([0; 13]);
        Ok(())
    }

    /// Gives their number.
    fn write_values(&mut self, record: &FbxRecord<'_>, parent: &[u8]) -> usize {
        let id_at = match parent {
            b"Objects" => Some(0),
            b"Connections" => Some(1),
            _ => None,
        };
        let mut count = 0;
        for value in record.values() {
            match value {
                ROOT_ID if self.has_object_with_roots_id && id_at == Some(count) => {
                    SPARE_ID.write(&mut self.file)
                }
                FbxValue::Bytes(text) if self.is_from_text => self.write_text_value(text),
                _ => value.write(&mut self.file),
            }
            count += 1;
        }
        if parent == b"Objects" && self.has_ids && count == 2 {
            FbxValue::Bytes(b"").write(&mut self.file);
            count += 1;
        }
        count
    }

    fn write_text_value(&mut self, bytes: &[u8]) {
        let file = &mut self.file;
        let text = str::from_utf8(bytes).unwrap_or_default();
        if let Ok(number) = text.parse() {
            FbxValue::Whole(number).write(file);
        } else if let Some(number) = number(bytes) {
            FbxValue::Scalar(b'D', &number.to_le_bytes()).write(file);
        } else if let Some((class, name)) = text.split_once("::") {
            FbxValue::Bytes(format!("{name}\0\x01{class}").as_bytes()).write(file);
        } else {
            FbxValue::Bytes(bytes).write(file);
        }
    }

    /// Text has an array's items in a child record. Gives the number of values written, which is 1.
    fn write_text_array(&mut self, items: &FbxRecord<'_>) -> usize {
        let numbers = items.values().map(|item| match item {
            FbxValue::Bytes(text) => number(text).unwrap_or_default(),
            _ => 0.0,
        });
        let content = Vec::from_iter(numbers.flat_map(f64::to_le_bytes));
        let array = FbxValue::Array {
            kind: b'd',
            count: (content.len() / size_of::<f64>()) as u32,
            encoding: 0,
            content: &content,
        };
        array.write(&mut self.file);
        1
    }
}

fn number(text: &[u8]) -> Option<f64> {
    str::from_utf8(text)
        .ok()?
        .parse()
        .ok()
        .filter(|number: &f64| number.is_finite())
}
