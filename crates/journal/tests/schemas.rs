//! The schemas describe all that is written, and name nothing that is not.

use std::collections::{BTreeMap, BTreeSet};

use backtrail_journal::stored_types;
use serde_json::{Value, json};

use crate::desk::Desk;
use crate::every_record;

/// Every stored line of a journal that uses every feature, with the roots that describe it.
fn lines() -> Vec<(Vec<String>, Value)> {
    let desk = Desk::new();
    every_record::write(&desk.root.join("store"));
    let mut lines = Vec::new();
    for (path, content) in
        desk.files().iter().filter(|(it, _)| !it.parent().unwrap().ends_with("blobs"))
    {
        for line in str::from_utf8(content).unwrap().lines() {
            let line: Value = serde_json::from_str(line).unwrap();
            let keys = match (path.file_name().unwrap().to_str().unwrap(), line["type"].as_str()) {
                (".forking", _) => vec!["forking".into()],
                (".delete-intent", _) => vec!["request".into()],
                ("record", _) => vec!["receipt".into()],
                ("complete", _) => vec!["completion".into()],
                (name, _) if name.ends_with(".json") => vec!["attachment".into()],
                (_, Some("journal")) => vec!["header".into()],
                (_, Some("attachment")) => vec!["message".into()],
                (_, Some(kind @ ("user" | "assistant" | "system"))) => {
                    vec!["message".into(), format!("message-{kind}")]
                }
                _ => vec!["note".to_owned()],
            };
            lines.push((keys.iter().map(|key| format!("journal-{key}")).collect(), line));
        }
    }
    lines
}

/// Whether the line fits all of these roots, and has no key that none of them names.
fn fits(keys: &[String], line: &Value) -> bool {
    let mut roots = BTreeMap::from_iter(stored_types());
    let root = |key: &String| {
        let mut schema = roots.remove(key.as_str()).unwrap();
        schema.insert("$id".into(), format!("urn:{key}").into());
        schema
    };
    let all =
        json!({"allOf": Vec::from_iter(keys.iter().map(root)), "unevaluatedProperties": false});
    jsonschema::options().should_validate_formats(true).build(&all).unwrap().is_valid(line)
}

#[test]
fn every_line_fits_its_roots_and_would_not_with_another_key_or_type() {
    for (keys, line) in lines() {
        assert!(fits(&keys, &line), "{keys:?}: {line}");
        let changed = ["format", "type"].into_iter().filter(|key| line.get(key).is_some());
        for key in changed.chain(["unheard-of"]) {
            let mut other = line.clone();
            other[key] = "another".into();
            assert!(!fits(&keys, &other), "{keys:?}: {other}");
        }
    }
}

/// Gathers the names of a schema's properties and its fixed words, or a value's keys and words.
fn words(value: &Value, is_schema: bool, found: &mut BTreeSet<String>) {
    match value {
        Value::String(word) if !is_schema => drop(found.insert(word.clone())),
        Value::Array(list) => list.iter().for_each(|it| words(it, is_schema, found)),
        Value::Object(map) => {
            // Token counts are another crate's, and this journal has no use for some.
            for (key, value) in map.iter().filter(|(key, _)| *key != "Usage") {
                match key.as_str() {
                    _ if !is_schema => drop(found.insert(key.clone())),
                    "properties" => found.extend(value.as_object().unwrap().keys().cloned()),
                    _ => {}
                }
                words(value, is_schema && key != "const" && key != "enum", found);
            }
        }
        _ => {}
    }
}

#[test]
fn every_key_and_kind_in_the_roots_is_written() {
    let (mut named, mut written) = (BTreeSet::new(), BTreeSet::new());
    stored_types().iter().for_each(|(_, schema)| words(schema.as_value(), true, &mut named));
    lines().iter().for_each(|(_, line)| words(line, false, &mut written));
    assert!(named.contains("preservedSegment") && named.contains("turn-result"));
    assert_eq!(Vec::from_iter(named.difference(&written)), [""; 0]);
}
