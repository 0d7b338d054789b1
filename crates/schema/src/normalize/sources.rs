//! Reads the roots, and the files that they refer to.

use std::collections::HashMap;

use percent_encoding::percent_decode_str;
use serde_json::Value;

use crate::folder::{Folder, parse};
use crate::{Error, Result};

/// Schemas by their paths in the folder. A file that is not usable matters only if it is reached.
pub(super) struct Sources(HashMap<String, Result<Value, String>>);

impl Sources {
    pub(super) fn load(folder: &Folder, roots: impl Iterator<Item = String>) -> Self {
        let (mut files, mut waiting) = (HashMap::new(), Vec::from_iter(roots));
        while let Some(name) = waiting.pop() {
            files.entry(name).or_insert_with_key(|name| {
                let schema = read(folder, name);
                let mut references = Vec::new();
                schema.iter().for_each(|schema| gather_references(schema, &mut references));
                waiting.extend(references.iter().filter_map(|path| sibling(name, path).ok()));
                schema
            });
        }
        Self(files)
    }

    /// Finds a file, or says what is wrong with it.
    pub(super) fn get(&self, name: &str) -> Result<(&str, &Value), &str> {
        let (name, schema) = self.0.get_key_value(name).ok_or("does not exist")?;
        Ok((name, schema.as_ref().map_err(String::as_str)?))
    }
}

fn read(folder: &Folder, name: &str) -> Result<Value, String> {
    match folder.read(name).and_then(|text| text.map(|text| parse(name, &text)).transpose()) {
        Ok(Some(schema)) => Ok(schema),
        Ok(None) => Err("does not exist".into()),
        Err(Error::InvalidFile { reason, .. }) => Err(reason),
        Err(error) => Err(format!("cannot be read: {}", backtrail_fs::describe(&error))),
    }
}

/// Adds the file part of everything that looks like a reference.
fn gather_references<'a>(value: &'a Value, paths: &mut Vec<&'a str>) {
    match value {
        Value::Array(items) => items.iter().for_each(|item| gather_references(item, paths)),
        Value::Object(entries) => {
            let reference = entries.get("$ref").and_then(Value::as_str);
            paths.extend(reference.map(|text| split(text).0).filter(|path| !path.is_empty()));
            entries.values().for_each(|entry| gather_references(entry, paths));
        }
        _ => {}
    }
}

/// Splits a reference into its file and its fragment.
pub(super) fn split(reference: &str) -> (&str, &str) {
    reference.split_once('#').unwrap_or((reference, ""))
}

/// The file that a relative path leads to from the file `from`, or why there is none.
pub(super) fn sibling(from: &str, path: &str) -> Result<String, &'static str> {
    if path.starts_with('/') || path.split('/').next().is_some_and(|first| first.contains(':')) {
        return Err("is remote or absolute, and only files in this folder are read");
    }
    let path = percent_decode_str(path).decode_utf8_lossy();
    let mut parts: Vec<_> = from.split('/').collect();
    parts.pop();
    for part in path.split('/') {
        match part {
            "" | "." => {}
            ".." => _ = parts.pop().ok_or("leads out of the folder")?,
            _ => parts.push(part),
        }
    }
    Ok(parts.join("/"))
}
