//! Lenient reading of JSON, where a value of the wrong type counts as absent.

use anyhow::{Context, Result};
use serde_json::Value;

pub fn parse(text: &str) -> Result<Value> {
    // Some exporters pad with zero bytes.
    let text = text
        .trim_start_matches('\u{feff}')
        .trim_end_matches(['\0', ' ']);
    serde_json::from_str(text).context("it is not valid JSON")
}

pub trait Lenient {
    fn items(&self) -> &[Value];
    fn text(&self) -> &str;
    fn whole(&self) -> Option<usize>;
    /// Always finite.
    fn number(&self) -> Option<f32>;
    /// The first `N` items, if they are numbers.
    fn numbers<const N: usize>(&self) -> Option<[f32; N]>;
    /// The item that `index` points at, or null.
    fn at(&self, index: &Value) -> &Value;
}

impl Lenient for Value {
    fn items(&self) -> &[Value] {
        self.as_array().map_or(&[], Vec::as_slice)
    }

    fn text(&self) -> &str {
        self.as_str().unwrap_or_default()
    }

    fn whole(&self) -> Option<usize> {
        let number = self
            .as_f64()
            .filter(|number| *number >= 0.0 && number.fract() == 0.0)?;
        Some(number as usize)
    }

    fn number(&self) -> Option<f32> {
        self.as_f64()
            .map(|number| number as f32)
            .filter(|number| number.is_finite())
    }

    fn numbers<const N: usize>(&self) -> Option<[f32; N]> {
        let mut numbers = [0.0; N];
        for (index, number) in numbers.iter_mut().enumerate() {
            *number = self[index].number()?;
        }
        Some(numbers)
    }

    fn at(&self, index: &Value) -> &Value {
        index.whole().map_or(&Value::Null, |index| &self[index])
    }
}
