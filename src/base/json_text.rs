//! Changing JSON while keeping how the rest of it is written: its order, spacing and numbers.

use std::fmt;

use serde::{
    Deserializer, Serialize,
    de::{MapAccess, SeqAccess, Visitor},
};
use serde_json::{Value as Json, ser::PrettyFormatter, value::RawValue};

/// One member of an object or item of an array, as slices of its text.
#[derive(Clone, Copy)]
pub struct JsonSlice<'a> {
    /// With its quotes. Empty in an array.
    pub key: &'a str,
    pub value: &'a str,
}

impl JsonSlice<'_> {
    pub fn name(&self) -> String {
        serde_json::from_str(self.key).unwrap_or_default()
    }
}

/// Nothing unless the text is an object or an array.
pub fn slices(text: &str) -> Option<Vec<JsonSlice<'_>>> {
    struct Slices;

    impl<'a> Visitor<'a> for Slices {
        type Value = Vec<JsonSlice<'a>>;

        fn expecting(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
            formatter.write_str("an object or an array")
        }

        fn visit_map<A: MapAccess<'a>>(self, mut map: A) -> Result<Self::Value, A::Error> {
            let members = std::iter::from_fn(|| map.next_entry().transpose());
            let slice = |(key, value): (&'a RawValue, &'a RawValue)| JsonSlice {
                key: key.get(),
                value: value.get(),
            };
            members.map(|member| member.map(slice)).collect()
        }

        fn visit_seq<A: SeqAccess<'a>>(self, mut list: A) -> Result<Self::Value, A::Error> {
            let items = std::iter::from_fn(|| list.next_element().transpose());
            let slice = |value: &'a RawValue| JsonSlice {
                key: "",
                value: value.get(),
            };
            items.map(|item| item.map(slice)).collect()
        }
    }

    let mut parser = serde_json::Deserializer::from_str(text);
    parser.deserialize_any(Slices).ok()
}

/// Where a slice of `text` starts in it.
pub fn offset(text: &str, slice: &str) -> usize {
    slice.as_ptr().addr() - text.as_ptr().addr()
}

/// An object or an array.
pub struct JsonContainer {
    /// From the opening bracket to the first part, and from the last part to the closing bracket.
    opening: String,
    closing: String,
    /// What goes before a new part, and after its key.
    separator: String,
    colon: String,
    pub parts: Vec<JsonPart>,
}

pub struct JsonPart {
    pub name: String,
    /// The comma before it, with its spaces.
    separator: Option<String>,
    /// The key and the colon.
    head: String,
    pub value: String,
}

impl JsonContainer {
    pub fn parse(text: &str) -> Option<Self> {
        let mut parts = Vec::new();
        let mut end = 0;
        let mut opening = None;
        let mut colon = ": ";
        for slice in slices(text)? {
            let value = offset(text, slice.value);
            let mut start = value;
            if !slice.key.is_empty() {
                start = offset(text, slice.key);
                colon = &text[start + slice.key.len()..value];
            }
            opening.get_or_insert(&text[..start]);
            parts.push(JsonPart {
                name: slice.name(),
                separator: (end > 0).then(|| text[end..start].into()),
                head: text[start..value].into(),
                value: slice.value.into(),
            });
            end = value + slice.value.len();
        }
        let bracket = text.find(['{', '['])? + 1;
        let opening = opening.unwrap_or(&text[..bracket]);
        let space = match &opening[bracket..] {
            "" if colon.ends_with(' ') => " ",
            space => space,
        };
        let last_separator = parts.last().and_then(|part| part.separator.clone());
        Some(Self {
            opening: opening.into(),
            closing: text[end.max(bracket)..].into(),
            separator: last_separator.unwrap_or_else(|| format!(",{space}")),
            colon: colon.into(),
            parts,
        })
    }

    pub fn is_array(&self) -> bool {
        self.opening.trim_start().starts_with('[')
    }

    /// Of a repeated key, the last counts.
    fn position(&self, name: &str) -> Option<usize> {
        self.parts.iter().rposition(|part| part.name == name)
    }

    pub fn get(&self, name: &str) -> Option<&str> {
        Some(&self.parts[self.position(name)?].value)
    }

    pub fn set(&mut self, name: &str, value: &Json) {
        match self.position(name) {
            Some(index) => self.parts[index].value = self.respelt(&self.parts[index].value, value),
            None => self.push(name, value),
        }
    }

    /// An array takes no notice of the name.
    pub fn push(&mut self, name: &str, value: &Json) {
        // New values follow their neighbours, which may each be on one line.
        let last_container = self
            .parts
            .iter()
            .rfind(|part| part.value.starts_with(['{', '[']) && part.value.len() > 2);
        let is_spread = last_container.is_none_or(|part| part.value.contains('\n'));
        self.parts.push(JsonPart {
            name: name.into(),
            separator: None,
            head: match self.is_array() {
                true => String::new(),
                false => format!("{}{}", Json::from(name), self.colon),
            },
            value: self.spelt(value, is_spread),
        });
    }

    pub fn remove(&mut self, name: &str) {
        self.parts.retain(|part| part.name != name);
    }

    /// Changes a member that is a container. `empty` takes the place of one that is missing or of another type.
    pub fn edit(&mut self, name: &str, empty: &Json, change: impl FnOnce(&mut Self)) {
        let bracket = if empty.is_array() { '[' } else { '{' };
        if !self.get(name).is_some_and(|text| text.starts_with(bracket)) {
            self.set(name, empty);
        }
        let Some((index, mut inner)) = self
            .position(name)
            .and_then(|index| Some((index, Self::parse(&self.parts[index].value)?)))
        else {
            return;
        };
        let was_empty = inner.parts.is_empty();
        if let Some((line, step)) = self.indentation().filter(|_| was_empty) {
            inner.opening = format!("{bracket}{line}{step}");
            inner.separator = format!(",{line}{step}");
            inner.closing = format!("{line}{}", inner.closing.trim_start());
        }
        change(&mut inner);
        if !(was_empty && inner.parts.is_empty()) {
            self.parts[index].value = inner.to_string();
        }
    }

    /// The line break and spaces before each part, and one step of those, if the parts are on lines of their own.
    fn indentation(&self) -> Option<(&str, &str)> {
        let spaces = self.separator.rsplit_once('\n')?.1;
        let start = self.separator.trim_end_matches(spaces).len();
        let line_break = if self.separator[..start].ends_with("\r\n") {
            2
        } else {
            1
        };
        let bracket = self.closing.trim_end();
        let outer = bracket[..bracket.len() - 1].rsplit('\n').next()?;
        let step = spaces.strip_prefix(outer).filter(|step| !step.is_empty());
        let is_blank = spaces.trim().is_empty();
        is_blank.then(|| (&self.separator[start - line_break..], step.unwrap_or("  ")))
    }

    fn spelt(&self, value: &Json, is_spread: bool) -> String {
        let pretty = |step: &str| {
            let mut bytes = Vec::new();
            let formatter = PrettyFormatter::with_indent(step.as_bytes());
            value
                .serialize(&mut serde_json::Serializer::with_formatter(
                    &mut bytes, formatter,
                ))
                .expect("writing to memory cannot fail");
            String::from_utf8_lossy(&bytes).into_owned()
        };
        match self.indentation().filter(|_| is_spread) {
            Some((line, step)) => pretty(step).replace('\n', line),
            None if self.separator == "," => value.to_string(),
            None => pretty("").replace(",\n", ", ").replace('\n', ""),
        }
    }

    /// Of a vector or a colour, only the numbers that differ are written again, in the form that it had.
    fn respelt(&self, old: &str, value: &Json) -> String {
        let number = |value: &Json| value.as_f64().map(|number| number as f32);
        let merged = || {
            let numbers = value
                .as_object()
                .filter(|numbers| numbers.values().all(Json::is_number))?;
            let mut vector =
                Self::parse(old).filter(|vector| vector.parts.len() == numbers.len())?;
            let is_array = vector.is_array();
            for (part, in_order) in vector.parts.iter_mut().zip(numbers.values()) {
                let new = if is_array {
                    in_order
                } else {
                    numbers.get(&part.name)?
                };
                if part.value.parse().ok() != number(new) {
                    part.value = new.to_string();
                }
            }
            Some(vector.to_string())
        };
        merged().unwrap_or_else(|| self.spelt(value, old.contains('\n')))
    }
}

impl fmt::Display for JsonContainer {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        if self.parts.is_empty() {
            return write!(
                out,
                "{}{}",
                self.opening.trim_end(),
                self.closing.trim_start()
            );
        }
        out.write_str(&self.opening)?;
        for (index, part) in self.parts.iter().enumerate() {
            if index > 0 {
                out.write_str(part.separator.as_ref().unwrap_or(&self.separator))?;
            }
            write!(out, "{}{}", part.head, part.value)?;
        }
        out.write_str(&self.closing)
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn changed(text: &str, change: impl FnOnce(&mut JsonContainer)) -> String {
        let mut container = JsonContainer::parse(text).unwrap();
        change(&mut container);
        container.to_string()
    }

    #[test]
    fn what_is_not_changed_stays_byte_for_byte() {
        for text in [
            " {\"a\\u0062\" :1.50 ,\r\n\t\"c\":[ ]}\n",
            "[]",
            "[1e3,\n\n 2]",
        ] {
            assert_eq!(changed(text, |_| {}), text);
        }
        let vector = json!({"x": 0.1, "y": 2.5});
        for (text, expected) in [
            (
                r#"{"v":{"y":2,"x":0.10000000149011612}}"#,
                r#"{"v":{"y":2.5,"x":0.10000000149011612}}"#,
            ),
            (r#"{"v": [0.1, 2]}"#, r#"{"v": [0.1, 2.5]}"#),
            (r#"{"v": 3}"#, r#"{"v": {"x": 0.1, "y": 2.5}}"#),
            (r#"{"a":3}"#, r#"{"a":3,"v":{"x":0.1,"y":2.5}}"#),
        ] {
            assert_eq!(changed(text, |object| object.set("v", &vector)), expected);
        }
    }

    #[test]
    fn new_parts_are_indented_as_their_neighbours_are() {
        let add = |object: &mut JsonContainer| {
            object.edit("list", &json!([]), |list| list.push("", &json!({"a": 1})));
            object.remove("old");
        };
        assert_eq!(
            changed("{\r\n\t\"old\": 1\r\n}\r\n", add),
            "{\r\n\t\"list\": [\r\n\t\t{\r\n\t\t\t\"a\": 1\r\n\t\t}\r\n\t]\r\n}\r\n"
        );
        assert_eq!(
            changed("{\"list\": [\n  {\"a\": 0}\n]}", add),
            "{\"list\": [\n  {\"a\": 0},\n  {\"a\": 1}\n]}"
        );
    }
}
