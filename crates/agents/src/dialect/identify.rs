//! Tells whose a transcript is, by its two ends.

use std::fs::File;
use std::io::{self, Seek as _, SeekFrom};
use std::path::Path;

use backtrail_fs::open_regular;
use serde_json::Value;

use super::{Dialect, Fact, Opening, scan};
use crate::Identity;
use crate::event::is_safe_id;
use crate::side_file::subagent_file;
use crate::windows::from_the_end;

pub(super) fn identify(
    dialect: &dyn Dialect,
    path: &Path,
    mut file: &File,
    start: u64,
) -> io::Result<Identity> {
    let (mut identity, mut opening) = (Identity::default(), None);
    let (mut first_time, mut last_time) = (None, None);
    let mut note = |entry: super::Entry| {
        first_time = first_time.or(entry.time);
        last_time = last_time.max(entry.time);
        for fact in entry.facts {
            match fact {
                Fact::Opening(found) => drop(opening.get_or_insert(found)),
                Fact::Folder(dir) => {
                    identity.first_dir.get_or_insert_with(|| dir.clone().into());
                    identity.last_dir = Some(dir.into());
                }
                Fact::Branch(branch) => identity.branch = Some(branch),
                _ => {}
            }
        }
    };
    file.seek(SeekFrom::Start(start))?;
    // All of a document is at line 1.
    scan::entries_while(dialect, &mut file, 1, |entry| {
        let is_last = entry.line > 1 && entry.is_talk();
        note(entry);
        Ok(!is_last)
    })?;
    from_the_end(file, start..u64::MAX, |lines| {
        let mut has_talk = false;
        scan::entries(dialect, lines, 1, |entry| {
            has_talk |= entry.is_talk();
            note(entry);
            Ok(())
        })?;
        Ok(((), has_talk))
    })?;

    let Opening { session_id, subagent_id, .. } = opening.unwrap_or_default();
    identity.session_id = session_id;
    identity.side_name = subagent_id.filter(|id| is_safe_id(id)).map(|id| subagent_file(&id));
    identity.main_transcript = identity.side_name.is_none().then(|| path.to_owned());
    identity.times = first_time.zip(last_time).map(|(first, last)| first..=last);
    dialect.locate(path, &mut identity);
    Ok(identity)
}

/// The first whole record of a file, if it can be read.
pub(crate) fn first_record(dialect: &dyn Dialect, path: &Path) -> Option<Value> {
    let mut first = None;
    let mut keep = |record, _| Ok(first.replace(record).is_some());
    scan::records(dialect, &mut open_regular(path).ok()??, 1, &mut keep).ok()?;
    first
}

/// What the first record of a file says about its session.
pub(crate) fn opening_of(dialect: &dyn Dialect, path: &Path) -> Option<Opening> {
    let (mut translator, mut entries) = (dialect.translator(), Vec::new());
    translator.read(&first_record(dialect, path)?, super::Entry::default(), &mut entries);
    entries.first()?.opening().cloned()
}
