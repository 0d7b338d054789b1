//! The JSON Schemas of stored types, from which the files in `schemas/roots` are made.

use std::borrow::Cow;

use schemars::generate::SchemaSettings;
use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde_json::json;

use crate::Document;

/// The schema of one type that is stored or printed.
#[derive(Clone, Debug)]
pub struct Root {
    /// Its lasting name: lowercase words with dashes between them, the store's name first.
    pub key: &'static str,
    /// The schema, with all that it refers to.
    pub schema: Schema,
}

impl Root {
    /// Describes a document as it is stored, with its `format`.
    pub fn document<T: Document + JsonSchema>(key: &'static str) -> Self {
        let mut root = Self::read::<T>(key);
        let object = root.schema.ensure_object();
        object.entry("properties").or_insert(json!({}))["format"] = json!({"const": T::FORMAT});
        let required = object.entry("required").or_insert(json!([]));
        required.as_array_mut().expect("it lists names").push("format".into());
        root
    }

    /// Describes what is accepted when a `T` is read.
    pub fn read<T: JsonSchema>(key: &'static str) -> Self {
        Self::new::<T>(key, SchemaSettings::draft2020_12().for_deserialize())
    }

    /// Describes what is written for a `T`, where no reader has that type.
    pub fn written<T: JsonSchema>(key: &'static str) -> Self {
        Self::new::<T>(key, SchemaSettings::draft2020_12().for_serialize())
    }

    fn new<T: JsonSchema>(key: &'static str, settings: SchemaSettings) -> Self {
        Self { key, schema: settings.into_generator().into_root_schema_for::<T>() }
    }
}

/// Stands for `jiff::Timestamp`, whose version schemars does not know: `#[schemars(with = "Time")]`.
#[derive(Debug)]
pub enum Time {}

impl JsonSchema for Time {
    fn schema_name() -> Cow<'static, str> {
        "Time".into()
    }

    fn schema_id() -> Cow<'static, str> {
        "jiff::Timestamp".into()
    }

    fn inline_schema() -> bool {
        true
    }

    fn json_schema(_: &mut SchemaGenerator) -> Schema {
        json_schema!({"type": "string", "format": "date-time"})
    }
}
