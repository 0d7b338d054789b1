//! Keeps `schemas/roots` and `schemas/config.json` in step with the types that are stored or printed.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::{env, fs};

use backtrail_fs::list_dir;
use backtrail_fs::schema::Root;
use schemars::transform::{RecursiveTransform, Transform as _};
use schemars::{JsonSchema, Schema, json_schema};
use serde_json::{Map, Value, json};

const WORKSPACE: &str = env!("CARGO_MANIFEST_DIR");
const UPDATE: &str = "UPDATE_SCHEMAS=1 cargo test --workspace --bin backtrail roots";

/// The roots that say how other data is to be read.
const HEADERS: [&str; 5] =
    ["corpus-header", "format", "journal-header", "opencode-log-header", "s3-layout"];
/// The events without which a checkpoint cannot be read.
const CRITICAL: [&str; 2] = ["checkpoint-root", "checkpoint-session"];

/// What each crate stores, by the name of its folder.
fn stored() -> BTreeMap<&'static str, Vec<Root>> {
    let journal = backtrail_journal::stored_types().into_iter();
    BTreeMap::from([
        ("agents", backtrail_agents::stored_types()),
        ("checkpoint", backtrail_checkpoint::stored_types()),
        ("corpus", backtrail_corpus::stored_types()),
        ("githooks", backtrail_githooks::stored_types()),
        ("journal", journal.map(|(key, schema)| Root { key, schema }).collect()),
        ("recorder", backtrail_recorder::stored_types()),
        ("search", backtrail_search::stored_types()),
        ("steps", backtrail_steps::stored_types()),
        ("store-s3", backtrail_store_s3::stored_types()),
    ])
}

fn format_of(root: &Root) -> Option<u64> {
    ["format", "backtrail_format", "backtrail_format/anyOf/0"]
        .iter()
        .find_map(|place| root.schema.pointer(&format!("/properties/{place}/const"))?.as_u64())
}

fn all_roots() -> Vec<Root> {
    let mut roots: Vec<_> = stored().into_values().flatten().collect();
    let schema = json_schema!({
        "$schema": roots[0].schema.get("$schema"),
        "title": "Format",
        "type": "object",
        "properties": {"format": {"const": roots.iter().filter_map(format_of).max()}},
        "required": ["format"],
    });
    roots.push(Root { key: "format", schema });
    roots.extend(crate::output::printed_types());
    roots
}

/// Leaves only what depends on the shape of a type, and its name.
fn canonical(mut schema: Schema) -> Value {
    let title = schema.remove("title");
    RecursiveTransform(|schema: &mut Schema| {
        let Some(object) = schema.as_object_mut() else { return };
        object.retain(|keyword, _| !matches!(&**keyword, "default" | "description" | "title"));
        gather_words(object);
        for keyword in ["enum", "required"] {
            if let Some(Value::Array(members)) = object.get_mut(keyword) {
                members.sort_by_key(Value::to_string);
                members.dedup();
            }
        }
        if object.is_empty() {
            *schema = true.into();
        }
    })
    .transform(&mut schema);
    schema.insert("title".into(), title.into());
    let mut schema = schema.to_value();
    schema.sort_all_objects();
    schema
}

/// Makes one `enum` of the variants without data, which schemars keeps apart if they have comments.
fn gather_words(schema: &mut Map<String, Value>) {
    let Some(Value::Array(variants)) = schema.get_mut("oneOf") else { return };
    let mut words = Vec::new();
    variants.retain(|variant| {
        let found = match (&variant["const"], &variant["enum"]) {
            (word @ Value::String(_), _) => std::slice::from_ref(word),
            (_, Value::Array(several)) if variant["type"] == "string" => several,
            _ => return true,
        };
        words.extend_from_slice(found);
        false
    });
    if variants.is_empty() {
        schema.remove("oneOf");
        schema.extend([("type".into(), "string".into()), ("enum".into(), words.into())]);
    } else if !words.is_empty() {
        variants.insert(0, json!({"type": "string", "enum": words}));
    }
}

/// A key can be added to an event without review, so only what keeps unknown keys is one.
fn settings_of(root: &Root) -> Option<Value> {
    let keeps_unknown_keys = root.schema.get("additionalProperties") == Some(&true.into());
    match root.key {
        key if HEADERS.contains(&key) => Some(json!({"kind": "header"})),
        key if key.starts_with("output-") || !keeps_unknown_keys => {
            Some(json!({"kind": "envelope"}))
        }
        key => CRITICAL.contains(&key).then(|| json!({"kind": "event", "critical": true})),
    }
}

/// The text of each file, by its path in `schemas`.
fn generated_files() -> BTreeMap<PathBuf, String> {
    let roots = all_roots();
    let settings: BTreeMap<_, _> =
        roots.iter().filter_map(|root| Some((root.key, settings_of(root)?))).collect();
    let config = json!({
        "languages": ["en"],
        "versionRoot": "format",
        "versionProperty": "format",
        "firstVersion": 1,
        "roots": settings,
    });
    let files =
        roots.into_iter().map(|it| (format!("roots/{}.json", it.key), canonical(it.schema)));
    let files = files.chain([("config.json".into(), config)]);
    files.map(|(path, value)| (path.into(), format!("{value:#}\n"))).collect()
}

#[test]
fn the_files_are_up_to_date() {
    let (dir, wanted) = (Path::new(WORKSPACE).join("schemas"), generated_files());
    let present = list_dir(&dir.join("roots")).unwrap();
    let present = present.iter().map(|path| path.strip_prefix(&dir).unwrap());
    let paths: BTreeSet<_> = present.chain(wanted.keys().map(PathBuf::as_path)).collect();
    let mut stale = Vec::new();
    for path in paths {
        let file = dir.join(path);
        let fault = match (fs::read_to_string(&file).ok(), wanted.get(path)) {
            (Some(text), Some(wanted)) if text == *wanted => continue,
            (Some(_), Some(_)) => "differs from the types",
            (None, Some(_)) => "is missing",
            (_, None) => "describes no type",
        };
        match (env::var_os("UPDATE_SCHEMAS").is_some_and(|it| it == "1"), wanted.get(path)) {
            (false, _) => stale.push(format!("schemas/{} {fault}.\n", path.display())),
            (true, Some(text)) => fs::write(file, text).unwrap(),
            (true, None) => fs::remove_file(file).unwrap(),
        }
    }
    assert!(stale.is_empty(), "\n{}Run `{UPDATE}`.", stale.concat());
}

#[test]
fn the_latest_format_is_the_highest_of_any_root() {
    let highest = all_roots().iter().filter_map(format_of).max();
    assert_eq!(highest, Some(backtrail_fs::LATEST_FORMAT.into()));
}

#[test]
fn each_root_is_a_schema_with_a_key_of_its_own() {
    let mut keys = BTreeSet::new();
    for Root { key, schema } in all_roots() {
        let is_word = |word: &str| {
            !word.is_empty() && word.bytes().all(|byte| matches!(byte, b'a'..=b'z' | b'0'..=b'9'))
        };
        assert!(key.split('-').all(is_word), "{key} is not lowercase words with dashes");
        assert!(keys.insert(key), "two roots are called {key}");
        assert_eq!(
            jsonschema::validator_for(&canonical(schema)).err().map(|it| it.to_string()),
            None,
            "{key}"
        );
    }
    for key in HEADERS.iter().chain(&CRITICAL) {
        assert!(keys.contains(key), "there is no root called {key}");
    }
}

/// The names of the types in a folder of sources that implement either `Document` trait.
fn documents_in(path: &Path) -> Vec<String> {
    if path.is_dir() {
        return list_dir(path).unwrap().iter().flat_map(|path| documents_in(path)).collect();
    }
    let text = String::from_utf8_lossy(&fs::read(path).unwrap()).into_owned();
    let implemented = text.lines().filter(|line| line.trim_start().starts_with("impl"));
    let types = implemented.filter_map(|line| line.split_once("Document for "));
    types
        .filter_map(|(_, rest)| Some(rest.split([' ', '<']).next()?.rsplit(':').next()?.into()))
        .collect()
}

#[test]
fn every_document_has_a_root() {
    let (stored, workspace) = (stored(), Path::new(WORKSPACE));
    let mut count = 0;
    for dir in list_dir(&workspace.join("crates")).unwrap().into_iter().chain([workspace.into()]) {
        let name = dir.file_name().unwrap().to_str().unwrap();
        let numbered = stored.get(name).into_iter().flatten().filter(|it| format_of(it).is_some());
        // Two types of a crate may have one name, so each root stands for only one.
        let mut titles: Vec<_> = numbered.filter_map(|it| it.schema.get("title")).collect();
        for document in documents_in(&dir.join("src")) {
            let Some(at) = titles.iter().position(|title| **title == document) else {
                panic!("`{document}` has no root. Add it to `stored_types` in {}.", dir.display());
            };
            titles.remove(at);
            count += 1;
        }
    }
    assert!(count > 50, "only {count} documents were found, so the search misses some");
}

#[expect(dead_code, reason = "only their schemas are used")]
mod samples {
    pub(super) mod bare {
        #[derive(schemars::JsonSchema)]
        pub(crate) struct Sample {
            description: Kind,
            any: serde_json::Value,
            shape: Shape,
        }
        #[derive(schemars::JsonSchema)]
        enum Kind {
            One,
            Two,
        }
        #[derive(schemars::JsonSchema)]
        enum Shape {
            Line(u8),
            Point,
            Void,
        }
    }

    pub(super) mod commented {
        /// A type.
        #[derive(schemars::JsonSchema)]
        pub(crate) struct Sample {
            /// # A title
            /// And more.
            description: Kind,
            /// Anything.
            any: serde_json::Value,
            shape: Shape,
        }
        #[derive(schemars::JsonSchema)]
        enum Kind {
            /// The first.
            One,
            Two,
        }
        #[derive(schemars::JsonSchema)]
        enum Shape {
            /// With data.
            Line(u8),
            /// Without.
            Point,
            Void,
        }
    }
}

fn canonical_of<T: JsonSchema>() -> Value {
    canonical(Root::read::<T>("sample").schema)
}

#[test]
fn comments_change_no_root() {
    let bare = canonical_of::<samples::bare::Sample>();
    assert_eq!(bare.to_string(), canonical_of::<samples::commented::Sample>().to_string());
    assert_eq!(bare["properties"]["description"], json!({"$ref": "#/$defs/Kind"}));
    assert_eq!(bare["$defs"]["Kind"]["enum"], json!(["One", "Two"]));
}

#[test]
fn types_of_one_name_stay_apart() {
    let pair = canonical_of::<(backtrail_search::Role, backtrail_transcript::Role)>();
    let sizes = ["Role", "Role2"].map(|name| pair["$defs"][name]["enum"].as_array().unwrap().len());
    assert_eq!(sizes, [backtrail_search::Role::ALL.len(), 3]);
}
