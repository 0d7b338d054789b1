//! A directory to work in, and short ways to write schemas.

use std::collections::BTreeMap;
use std::fmt::Debug;
use std::fs;
use std::path::{Path, PathBuf};

use backtrail_schema::{Comparison, Directory, Draft, Error, Inventory, Prose, Result};
use serde_json::{Value, json};
use tempfile::TempDir;

pub(crate) const INITIAL: &str = "2026-01-10-initial";

pub(crate) type Edit<'a> = &'a dyn Fn(&Desk);

pub(crate) struct Desk {
    folder: TempDir,
    pub(crate) schemas: Directory,
}

impl Desk {
    pub(crate) fn new(config: Value) -> Self {
        let folder = tempfile::tempdir().unwrap();
        let desk = Self { schemas: Directory::new(folder.path()), folder };
        desk.write("config.json", config);
        desk
    }

    /// Has a header at version 1 and the events `turn` and `note`, with no history.
    pub(crate) fn fresh(languages: &[&str]) -> Self {
        let desk = Self::new(json!({
            "languages": languages,
            "versionRoot": "header",
            "firstVersion": 1,
            "roots": {"header": {"kind": "header"}, "turn": {"body": "data"}},
        }));
        desk.set_version(1);
        desk.root("turn", turn(json!({"text": "string"})));
        desk.root("note", object(json!({"text": "string"})));
        desk
    }

    /// The same, in English and with its baseline.
    pub(crate) fn started() -> Self {
        let desk = Self::fresh(&["en"]);
        desk.schemas.baseline(&draft(INITIAL)).unwrap();
        desk.passes();
        desk
    }

    pub(crate) fn copy(&self) -> Self {
        let copy = Self::new(json!({}));
        self.files().into_iter().for_each(|(name, bytes)| copy.write_bytes(&name, bytes));
        copy
    }

    pub(crate) fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    pub(crate) fn write_bytes(&self, name: &str, bytes: impl AsRef<[u8]>) {
        fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        fs::write(self.path(name), bytes).unwrap();
    }

    pub(crate) fn write(&self, name: &str, value: Value) {
        self.write_bytes(name, value.to_string());
    }

    pub(crate) fn root(&self, key: &str, schema: Value) {
        self.write(&format!("roots/{key}.json"), schema);
    }

    pub(crate) fn set_version(&self, version: u64) {
        self.root("header", object(json!({"version": {"const": version}})));
    }

    pub(crate) fn read(&self, name: &str) -> String {
        fs::read_to_string(self.path(name)).unwrap()
    }

    pub(crate) fn remove(&self, name: &str) {
        fs::remove_file(self.path(name)).unwrap();
    }

    #[track_caller]
    pub(crate) fn edit(&self, name: &str, old: &str, new: &str) {
        let text = self.read(name);
        assert!(text.contains(old), "{old} is not in {text}");
        self.write_bytes(name, text.replace(old, new));
    }

    pub(crate) fn edit_json(&self, name: &str, edit: impl FnOnce(&mut Value)) {
        let mut value = serde_json::from_str(&self.read(name)).unwrap();
        edit(&mut value);
        self.write(name, value);
    }

    /// The JSON in a document's fenced block.
    pub(crate) fn declaration(&self, name: &str) -> Value {
        let text = self.read(name);
        serde_json::from_str(text.split("```").nth(1).unwrap().split_once('\n').unwrap().1).unwrap()
    }

    pub(crate) fn edit_declaration(&self, name: &str, edit: impl FnOnce(&mut Value)) {
        let mut declaration = self.declaration(name);
        let old = serde_json::to_string_pretty(&declaration).unwrap();
        edit(&mut declaration);
        self.edit(name, &old, &serde_json::to_string_pretty(&declaration).unwrap());
    }

    pub(crate) fn files(&self) -> BTreeMap<String, Vec<u8>> {
        let (mut files, mut folders) = (BTreeMap::new(), vec![self.path("")]);
        while let Some(folder) = folders.pop() {
            for path in fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path()) {
                let name =
                    path.strip_prefix(self.folder.path()).map(Path::to_string_lossy).unwrap();
                files.insert(name.to_string(), fs::read(&path).ok());
                folders.extend(path.is_dir().then_some(path));
            }
        }
        files.into_iter().filter_map(|(name, bytes)| Some((name, bytes?))).collect()
    }

    #[track_caller]
    pub(crate) fn passes(&self) {
        self.schemas.check().unwrap();
    }

    /// Asserts that an operation fails with a code and some words, and changes no file.
    #[track_caller]
    pub(crate) fn refuses<T: Debug>(
        &self,
        operation: impl FnOnce(&Directory) -> Result<T>,
        code: &str,
        words: &str,
    ) -> Error {
        let before = self.files();
        let error = operation(&self.schemas).unwrap_err();
        assert!(
            error.code() == code && error.to_string().contains(words),
            "{}: {error}",
            error.code()
        );
        assert!(before == self.files(), "a file has changed: {error}");
        error
    }

    /// Asserts that `check` finds the history unsound.
    #[track_caller]
    pub(crate) fn fails(&self, words: &str) {
        self.refuses(Directory::check, "verification-failed", words);
    }
}

pub(crate) fn draft(id: &str) -> Draft {
    Draft::new(id).with_prose(Prose::default().with(
        "en",
        "A change.",
        "All is read.",
        "Tests ran.",
    ))
}

/// A type's name stands for `{"type": name}`.
pub(crate) fn schema(short: &Value) -> Value {
    if short.is_string() { json!({"type": short}) } else { short.clone() }
}

/// Makes an object's schema. A name that ends with `?` is optional.
pub(crate) fn object(properties: Value) -> Value {
    let all = properties.as_object().unwrap();
    let required: Vec<_> = all.keys().filter(|name| !name.ends_with('?')).collect();
    let property =
        |(name, short): (&String, _)| (name.trim_end_matches('?').to_owned(), schema(short));
    json!({"type": "object", "properties": Value::from_iter(all.iter().map(property)), "required": required})
}

/// Adds keywords to a schema.
pub(crate) fn with(mut schema: Value, more: Value) -> Value {
    schema.as_object_mut().unwrap().extend(more.as_object().unwrap().clone());
    schema
}

pub(crate) fn any_of<const N: usize>(members: [Value; N]) -> Value {
    json!({"anyOf": Vec::from_iter(members.iter().map(schema))})
}

/// An event with these properties in its body, `data`.
pub(crate) fn turn(body: Value) -> Value {
    object(json!({"id": "string", "data": object(body)}))
}

/// Normalises one root, `r`.
#[track_caller]
pub(crate) fn inventory(settings: &Value, root: &Value) -> Inventory {
    let desk = Desk::new(json!({"roots": {"r": settings}}));
    desk.root("r", root.clone());
    desk.schemas.inventory().unwrap_or_else(|error| panic!("{error}: {root}"))
}

#[track_caller]
pub(crate) fn digest(root: &Value) -> String {
    inventory(&json!({}), root).digest("r").unwrap()
}

/// Each change as its path and kind, with `!` if it needs review.
pub(crate) fn items(comparison: &Comparison) -> Vec<String> {
    let item = |change: &backtrail_schema::Change| {
        let flag = if change.requires_compatibility_review { "!" } else { "" };
        format!("{} {}{flag}", change.path, change.kind).trim().to_owned()
    };
    comparison.changes.iter().map(item).collect()
}

#[track_caller]
pub(crate) fn classify(settings: &Value, before: &Value, after: &Value) -> Vec<String> {
    items(&inventory(settings, before).compare(&inventory(settings, after)))
}

/// The same for an ordinary event that is all body.
#[track_caller]
pub(crate) fn changes(before: &Value, after: &Value) -> Vec<String> {
    classify(&json!({}), before, after)
}
