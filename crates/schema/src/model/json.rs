//! JSON with one spelling for each value.

use std::fmt::{self, Write as _};
use std::sync::Arc;

use serde::ser::Error as _;
use serde::{Deserialize, Deserializer, Serialize, Serializer};
use serde_json::Value;

/// Up to here a float holds every integer.
const EXACT_FLOATS: f64 = (1_u64 << 53) as f64;

/// A value with no spaces, with its keys in order, and with `1.0` written as `1`.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct Json(Arc<str>);

impl Json {
    pub(crate) fn of(value: &(impl Serialize + ?Sized)) -> Self {
        let mut value = serde_json::to_value(value).expect("the model's keys are strings");
        settle(&mut value);
        Self(value.to_string().into())
    }

    pub(crate) fn text(&self) -> &str {
        &self.0
    }

    pub(crate) fn as_string(&self) -> Option<String> {
        serde_json::from_str(&self.0).ok()
    }

    pub(crate) fn as_natural(&self) -> Option<u64> {
        self.0.parse().ok()
    }

    pub(crate) fn is_number(&self) -> bool {
        self.0.starts_with(|first: char| first == '-' || first.is_ascii_digit())
    }

    pub(crate) fn is_integer(&self) -> bool {
        self.0.parse::<f64>().is_ok_and(|number| number.fract() == 0.0)
    }
}

fn settle(value: &mut Value) {
    match value {
        Value::Number(number) if number.is_f64() => {
            let is_whole = |float: &f64| float.fract() == 0.0 && float.abs() <= EXACT_FLOATS;
            if let Some(whole) = number.as_f64().filter(is_whole) {
                *value = (whole as i64).into();
            }
        }
        Value::Array(items) => items.iter_mut().for_each(settle),
        Value::Object(entries) => {
            entries.sort_keys();
            entries.values_mut().for_each(settle);
        }
        _ => {}
    }
}

/// It is still JSON, but has nothing that acts in a terminal or ends a span of Markdown.
impl fmt::Display for Json {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        self.0.chars().try_for_each(|c| match c {
            '`' | '\u{7f}'..='\u{9f}' | '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}' => {
                write!(out, "\\u{:04x}", u32::from(c))
            }
            _ => out.write_char(c),
        })
    }
}

impl Serialize for Json {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serde_json::from_str::<Value>(&self.0).map_err(S::Error::custom)?.serialize(serializer)
    }
}

impl<'de> Deserialize<'de> for Json {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Ok(Self::of(&Value::deserialize(deserializer)?))
    }
}

fn is_word(name: &str, marks: &str) -> bool {
    !name.is_empty() && name.chars().all(|c| c.is_alphanumeric() || marks.contains(c))
}

/// A name as it is, or as a JSON string if it could be misread.
pub(crate) fn quoted(name: &str) -> String {
    if is_word(name, "_-$@./") { name.into() } else { Json::of(name).to_string() }
}

/// The step of a path that leads to a property.
pub(crate) fn property_step(name: &str) -> String {
    if is_word(name, "_-$@") { format!(".{name}") } else { format!("[{}]", Json::of(name)) }
}
