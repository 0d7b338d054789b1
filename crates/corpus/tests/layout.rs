//! One module spells the corpus's paths.

use std::fs;
use std::path::Path;

use crate::fixture::files;

const LAYOUT: &str = "crates/corpus/src/layout.rs";
/// Names that mean nothing else.
const OWN_NAMES: [&str; 4] =
    [".backtrail.noindex", ".backtrail/local", "local-transcript-roots", "transcripts.moved"];
/// Names that are a corpus's only where they are made part of a path.
const FOLDERS: [&str; 6] =
    ["transcripts", "records", "staging", "quarantine", "history", "forgotten"];

/// The names that a file's code spells, leaving out its comments.
fn spelled_in(source: &str) -> Vec<&'static str> {
    let code: String = source.lines().filter(|line| !line.trim().starts_with("//")).collect();
    let is_joined = |name: &&str| {
        [
            format!("join(\"{name}\""),
            format!("\"{name}/"),
            format!("/{name}/"),
            format!("/{name}\""),
        ]
        .iter()
        .any(|form| code.contains(form))
    };
    let own = OWN_NAMES.into_iter().filter(|name| code.contains(name));
    own.chain(FOLDERS.into_iter().filter(is_joined)).collect()
}

#[test]
fn only_one_module_spells_the_paths() {
    let top = Path::new(env!("CARGO_MANIFEST_DIR")).ancestors().nth(2).unwrap();
    let crates = backtrail_fs::list_dir(&top.join("crates")).unwrap();
    let dirs = crates.iter().map(|dir| dir.join("src")).chain([top.join("src")]);
    let mut found = Vec::new();
    for path in dirs.flat_map(|dir| files(&dir)) {
        let name = path.strip_prefix(top).unwrap().to_str().unwrap().to_owned();
        let mut spelled = spelled_in(&String::from_utf8_lossy(&fs::read(&path).unwrap()));
        match name.as_str() {
            LAYOUT => assert!(spelled.drain(..).count() > OWN_NAMES.len()),
            // Journals share the home.
            "crates/fs/src/home.rs" => spelled.retain(|name| *name != ".backtrail.noindex"),
            // Steps leave that folder out whatever the corpus does, and have a staging of their own.
            "crates/steps/src/capture.rs" => spelled.retain(|name| *name != ".backtrail/local"),
            "crates/steps/src/packs.rs" => spelled.retain(|name| *name != "staging"),
            // Another program's store has folders of the same names.
            _ if name.contains("abcd") => spelled.retain(|name| OWN_NAMES.contains(name)),
            _ => {}
        }
        found.extend(spelled.into_iter().map(|spelled| format!("{name} spells {spelled}")));
    }
    assert_eq!(found, [""; 0], "only {LAYOUT} may");
}
