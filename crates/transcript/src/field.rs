//! Field types for records whose shape changes from one version of an agent to the next.
//!
//! They accept any JSON, so one odd field never costs the record, and they borrow
//! from the line, so a field that is never looked at is only skipped.

use std::borrow::Cow;
use std::fmt;
use std::hash::{DefaultHasher, Hash as _, Hasher as _};
use std::marker::PhantomData;

use jiff::Timestamp;
use serde::de::value::MapAccessDeserializer;
use serde::de::{MapAccess, SeqAccess, Visitor};
use serde::{Deserialize, Deserializer};
use serde_json::value::RawValue;

/// Stands for an id in memory, at a fixed size.
pub fn fingerprint(id: &str) -> u64 {
    let mut hasher = DefaultHasher::new();
    id.hash(&mut hasher);
    hasher.finish()
}

/// Any value, decoded on demand. A value of the wrong type reads as absent.
#[derive(Clone, Copy, Default, Deserialize)]
#[serde(transparent)]
pub struct Field<'a>(#[serde(borrow)] Option<&'a RawValue>);

impl<'a> Field<'a> {
    /// The value's JSON, which is empty if it is absent or null.
    pub fn json(self) -> &'a str {
        self.0.map_or("", RawValue::get)
    }

    pub fn is_present(self) -> bool {
        self.0.is_some()
    }

    pub fn is_true(self) -> bool {
        self.json() == "true"
    }

    /// A string that needs no escapes, such as a type or an id; otherwise an empty one.
    pub fn word(self) -> &'a str {
        let inner = self.json().strip_prefix('"').and_then(|rest| rest.strip_suffix('"'));
        inner.filter(|inner| !inner.contains('\\')).unwrap_or_default()
    }

    /// An id, if there is one of a plausible length.
    pub fn id(self) -> Option<&'a str> {
        Some(self.word()).filter(|id| (1..=256).contains(&id.len()))
    }

    /// The [`fingerprint`] of an id.
    pub fn key(self) -> Option<u64> {
        self.id().map(fingerprint)
    }

    /// The [`fingerprint`] of each id in a list.
    pub fn keys(self) -> Vec<u64> {
        self.parse::<Vec<Self>>().into_iter().flatten().filter_map(Self::key).collect()
    }

    /// A string that is not empty.
    pub fn text(self) -> Option<String> {
        self.parse().filter(|text: &String| !text.is_empty())
    }

    pub fn count(self) -> Option<u64> {
        self.json().parse().ok()
    }

    pub fn time(self) -> Option<Timestamp> {
        self.word().parse().ok()
    }

    pub fn parse<T: Deserialize<'a>>(self) -> Option<T> {
        serde_json::from_str(self.0?.get()).ok()
    }
}

/// An object of type `T`, a list of them, or a string in their place.
#[derive(Default)]
pub enum Nested<'a, T> {
    #[default]
    Absent,
    Text(Cow<'a, str>),
    Objects(Vec<T>),
}

impl<T> Nested<'_, T> {
    pub fn all(&self) -> &[T] {
        match self {
            Self::Objects(objects) => objects,
            Self::Absent | Self::Text(_) => &[],
        }
    }

    pub fn get(&self) -> Option<&T> {
        self.all().first()
    }
}

impl<'de: 'a, 'a, T: Deserialize<'de>> Deserialize<'de> for Nested<'a, T> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(NestedVisitor(PhantomData))
    }
}

struct NestedVisitor<'a, T>(PhantomData<Nested<'a, T>>);

impl<'de: 'a, 'a, T: Deserialize<'de>> Visitor<'de> for NestedVisitor<'a, T> {
    type Value = Nested<'a, T>;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("any value")
    }

    fn visit_map<A: MapAccess<'de>>(self, map: A) -> Result<Self::Value, A::Error> {
        Ok(Nested::Objects(vec![T::deserialize(MapAccessDeserializer::new(map))?]))
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut list: A) -> Result<Self::Value, A::Error> {
        let mut objects = Vec::new();
        while let Some(element) = list.next_element::<Nested<'a, T>>()? {
            if let Nested::Objects(more) = element {
                objects.extend(more);
            }
        }
        Ok(Nested::Objects(objects))
    }

    fn visit_borrowed_str<E>(self, text: &'de str) -> Result<Self::Value, E> {
        Ok(Nested::Text(text.into()))
    }

    fn visit_str<E>(self, text: &str) -> Result<Self::Value, E> {
        Ok(Nested::Text(text.to_owned().into()))
    }

    fn visit_unit<E>(self) -> Result<Self::Value, E> {
        Ok(Nested::Absent)
    }

    fn visit_bool<E>(self, _: bool) -> Result<Self::Value, E> {
        Ok(Nested::Absent)
    }

    fn visit_i64<E>(self, _: i64) -> Result<Self::Value, E> {
        Ok(Nested::Absent)
    }

    fn visit_u64<E>(self, _: u64) -> Result<Self::Value, E> {
        Ok(Nested::Absent)
    }

    fn visit_f64<E>(self, _: f64) -> Result<Self::Value, E> {
        Ok(Nested::Absent)
    }
}
