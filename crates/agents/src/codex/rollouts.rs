//! Finds rollouts. They are filed by date, and refer to each other by id.

use std::fs::File;
use std::os::unix::fs::FileExt as _;
use std::path::{Path, PathBuf};

use backtrail_fs::Environment;
use serde_json::Value;

use super::{Codex, home};
use crate::dialect::values::{count, word};
use crate::dialect::{first_record, opening_of};
use crate::event::is_safe_id;
use crate::side_file::{collect, subagent_file, subagents_in};
use crate::windows::from_the_end;
use crate::{Base, Partial, Result, SideFile};

/// How many folders of a date lie between the root and a rollout.
const DEPTH: usize = 3;
/// The ids in a first record come before its long instructions.
const GLANCE: usize = 2048;
const MAX_BASES: usize = 256;

pub(super) fn root(env: &Environment) -> Result<PathBuf> {
    Ok(home(env)?.join("sessions"))
}

pub(super) fn all(root: &Path) -> Partial<PathBuf> {
    Partial::at_depth(root, DEPTH, is_rollout)
}

fn is_rollout(name: &str) -> bool {
    name.starts_with("rollout-") && name.ends_with(".jsonl")
}

/// The rollouts that have `id` in their names, oldest first. A rewind starts another.
pub(super) fn named(env: &Environment, id: &str) -> Result<Vec<PathBuf>> {
    let fits = |name: &str| is_safe_id(id) && is_rollout(name) && name.contains(id);
    Ok(Partial::at_depth(&root(env)?, DEPTH, fits).found)
}

/// Lists the rollouts of a session's subagents, and the copies that came with a planted session.
pub(super) fn subagents_of(transcript: &Path) -> Result<Vec<SideFile>> {
    let mut files = subagents_in(&transcript.with_extension(""))?;
    let Some(id) = opening_of(&Codex, transcript).and_then(|it| it.session_id) else {
        return Ok(files);
    };
    let root = transcript.ancestors().nth(DEPTH + 1).filter(|root| root.ends_with("sessions"));
    let day = transcript.parent().unwrap_or(transcript);
    let near = root.map_or_else(|| Partial::at_depth(day, 0, is_rollout), all).found;
    let names_it = |path: &PathBuf| {
        let mut start = [0; GLANCE];
        let read = File::open(path).and_then(|file| file.read_at(&mut start, 0));
        read.is_ok() && memchr::memmem::find(&start, id.as_bytes()).is_some()
    };
    for path in
        near.into_iter().filter(|path| **path >= *day && path != transcript).filter(names_it)
    {
        let opening = opening_of(&Codex, &path).filter(|it| it.session_id.as_ref() == Some(&id));
        if let Some(agent) = opening.and_then(|it| it.subagent_id).filter(|id| is_safe_id(id)) {
            files.retain(|file| file.name != subagent_file(&agent));
            collect(&path, subagent_file(&agent), &mut files)?;
        }
    }
    files.sort_by(|a, b| a.name.cmp(&b.name));
    Ok(files)
}

/// Follows the pointers by which a fork, or a rewound session, names its earlier turns.
pub(super) fn bases_of(env: &Environment, transcript: &Path) -> Vec<Base> {
    let (mut bases, mut later) = (Vec::<Base>::new(), transcript.to_owned());
    while let Some(base) = base_of(env, &later).filter(|_| bases.len() < MAX_BASES) {
        if base.path == transcript || bases.iter().any(|known| known.path == base.path) {
            break;
        }
        later.clone_from(&base.path);
        bases.insert(0, base);
    }
    bases
}

fn base_of(env: &Environment, later: &Path) -> Option<Base> {
    let header = first_record(&Codex, later)?;
    let pointer = header["payload"].get("history_base")?;
    let mut files = named(env, word(&pointer["thread_id"])).ok()?;
    files.retain(|path| path != later);
    let intact = files.iter().position(|path| ends_right(path, pointer));
    Some(Base { path: files.into_iter().nth(intact.unwrap_or(0))?, is_intact: intact.is_some() })
}

/// Whether the record that a pointer names is the one that ends at its offset.
fn ends_right(path: &Path, pointer: &Value) -> bool {
    let (offset, ordinal) =
        (count(&pointer["end_byte_offset"]), count(&pointer["end_ordinal_exclusive"]));
    let Ok(file) = File::open(path) else { return false };
    let last = from_the_end(&file, 0..offset, |lines| {
        let mut bytes = Vec::new();
        lines.read_to_end(&mut bytes)?;
        let line =
            bytes.strip_suffix(b"\n").and_then(|all| all.rsplit(|&byte| byte == b'\n').next());
        Ok((line.and_then(|line| serde_json::from_slice::<Value>(line).ok()), !bytes.is_empty()))
    });
    last.ok().flatten().is_some_and(|last| last["ordinal"].as_u64() == ordinal.checked_sub(1))
}
