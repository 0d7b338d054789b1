//! The types of a transcript's records. The journal writes no key that is not named here.
//!
//! A caller may add keys to a message, and another process to a note. So a record is made from
//! its type, and then held as JSON, which loses none of them.

pub(crate) mod line;
pub(crate) mod message;
pub(crate) mod note;

use serde::Serialize;
use serde_json::{Map, Value};

/// The place of a value that the caller supplies. [`holding`] moves it in, which spares a copy.
#[derive(Serialize)]
#[cfg_attr(feature = "schemars", derive(schemars::JsonSchema))]
#[cfg_attr(feature = "schemars", schemars(with = "Value", inline, description = ""))]
pub(crate) struct Given;

/// The keys and values of a record, or of a part of one.
pub(crate) fn fields(part: impl Serialize) -> Map<String, Value> {
    match serde_json::to_value(part) {
        Ok(Value::Object(fields)) => fields,
        _ => unreachable!("a record is a struct of text and numbers"),
    }
}

/// Makes a record with `given` at the JSON pointer `place`, where its type has a stand-in.
pub(crate) fn holding(record: impl Serialize, place: &str, given: Value) -> Value {
    let mut record = Value::from(fields(record));
    *record.pointer_mut(place).expect("the record's type has that place") = given;
    record
}

/// Sets the keys of `part` in an object.
pub(crate) fn set(object: &mut Value, part: impl Serialize) {
    if let Some(object) = object.as_object_mut() {
        object.extend(fields(part));
    }
}
