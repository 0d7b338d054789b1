//! What `config` prints.

use backtrail_recorder::settings::{Key, Scope, Settings};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

#[derive(Serialize, JsonSchema)]
pub(crate) struct Setting {
    key: &'static str,
    pub(crate) value: Value,
    scope: Scope,
    description: &'static str,
}

#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(untagged)]
pub(crate) enum Value {
    Switch(bool),
    Number(i64),
    Text(String),
    List(Vec<String>),
}

impl Setting {
    pub(crate) fn new(settings: &Settings, key: &Key) -> Self {
        let (value, scope) = settings.get(key);
        let value = Value::deserialize(value).expect("every setting has one of these forms");
        Self { key: key.name, value, scope, description: key.description }
    }
}
