//! How single fields are read, and when they are left out.

use serde::de::{DeserializeOwned, IntoDeserializer as _};
use serde::{Deserialize, Deserializer};

/// Reads null as the empty value.
pub(super) fn or_default<'de, D, T>(field: D) -> Result<T, D::Error>
where
    D: Deserializer<'de>,
    T: Deserialize<'de> + Default,
{
    Ok(Option::deserialize(field)?.unwrap_or_default())
}

/// Reads an empty string as an absent one.
pub(super) fn non_empty<'de, D, T>(field: D) -> Result<Option<T>, D::Error>
where
    D: Deserializer<'de>,
    T: DeserializeOwned,
{
    let text = Option::<String>::deserialize(field)?.filter(|text| !text.is_empty());
    text.map(|text| T::deserialize(text.into_deserializer())).transpose()
}

pub(super) fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}

pub(super) fn is_blank(text: &Option<impl AsRef<str>>) -> bool {
    text.as_ref().is_none_or(|text| text.as_ref().is_empty())
}

/// Lets every optional key of a record's schema be null, as the two readers above do.
#[cfg(feature = "schemars")]
pub(super) fn allow_null(record: &mut schemars::Schema) {
    use serde_json::{Value, json};

    let required = record.get("required").and_then(Value::as_array).cloned().unwrap_or_default();
    let keys = record.get_mut("properties").and_then(Value::as_object_mut).into_iter().flatten();
    for (_, schema) in keys.filter(|(key, _)| !required.iter().any(|name| name == *key)) {
        let nothing = json!({"type": "null"});
        let lists =
            |keyword, member| schema[keyword].as_array().is_some_and(|it| it.contains(member));
        if !lists("type", &nothing["type"]) && !lists("anyOf", &nothing) {
            *schema = json!({"anyOf": [schema.take(), nothing]});
        }
    }
}

/// The schema of a field that [`non_empty`] reads, if no `T` is empty.
#[cfg(feature = "schemars")]
pub(super) fn or_empty<T: schemars::JsonSchema>(
    generator: &mut schemars::SchemaGenerator,
) -> schemars::Schema {
    let present = generator.subschema_for::<T>();
    schemars::json_schema!({"anyOf": [present, {"const": ""}, {"type": "null"}]})
}
