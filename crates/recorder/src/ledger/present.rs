//! The ledger as of now, for those who cannot wait for the worker. Nothing here is stored.

use std::collections::hash_map::Entry;
use std::collections::{BTreeMap, HashMap};
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt as _;
use std::path::PathBuf;
use std::rc::Rc;

use backtrail_attribution::Text;
use backtrail_git::Kind;
use backtrail_steps::Options;

use super::{Files, Ledger, Pace, Tracer, Writer};
use crate::lines::{MAX_TEXT, Past, Records, Trust, path_key};
use crate::queue::{Job, Queue};
use crate::{Author, Doubt, Recorder, Result};

impl Recorder {
    /// Where a path of git's is in this work tree.
    pub(crate) fn path_of(&self, path: &[u8]) -> PathBuf {
        self.repo().work_tree().join(OsStr::from_bytes(path))
    }

    /// Reads a file, or where a link points. One that is too large reads as a binary file.
    pub(crate) fn read_work_tree_file(&self, path: &[u8]) -> Result<Option<Vec<u8>>> {
        let path = self.path_of(path);
        if let Ok(target) = path.read_link() {
            return Ok(Some(target.as_os_str().as_bytes().to_vec()));
        }
        match backtrail_fs::read_capped(&path, MAX_TEXT) {
            Err(backtrail_fs::Error::TooLarge { .. }) => Ok(Some(vec![0])),
            content => Ok(content?),
        }
    }

    /// Reads the ledger, and follows the queued snapshots too.
    pub(crate) fn present_ledger(&self) -> Result<Ledger> {
        // An observation is in the ledger before it leaves the queue.
        let jobs = Queue::of(self.state()).jobs()?;
        let mut ledger = Ledger::load(self.state())?;
        for job in jobs {
            if let Job::Observe(seen) = job
                && seen.files != Files::Skipped
                && !ledger.has_followed(&seen)
            {
                let mut tracer = Tracer::begin(self, &mut ledger, &seen, Pace::Hurried);
                tracer.pass(seen.head);
                tracer.finish(&seen)?;
            }
        }
        Ok(ledger)
    }

    /// Finds who wrote each line of a file in the work tree, or the file as a whole.
    ///
    /// The answers for its committed lines are worth less than a record's.
    pub(crate) fn uncommitted_authors(
        &self,
        path: &[u8],
        content: &[u8],
        as_whole: bool,
    ) -> Result<Vec<Author>> {
        let (mut ledger, name) = (Ledger::load(self.state())?, self.work_tree_name());
        let (key, blob) = (path_key(path), self.repo().object_format().hash(Kind::Blob, content));
        let files = |ledger: &Ledger| ledger.trees.get(&name).map(|tree| tree.files.clone());
        let is_known = |files: &BTreeMap<_, super::Version>| {
            files.get(&key).is_some_and(|v| v.blob == Some(blob))
        };
        if !files(&ledger).is_some_and(|files| is_known(&files)) && self.watched_since()?.is_some()
        {
            let (mut observation, _) = self.observe_from_command()?;
            observation.files =
                Files::of_step(&self.steps().snapshot(Options::default()).map(|c| c.snapshot));
            let mut tracer = Tracer::begin(self, &mut ledger, &observation, Pace::Thorough);
            tracer.pass(observation.head);
            tracer.finish(&observation)?;
        }
        let mut files = files(&ledger).unwrap_or_default();
        let text = if as_whole { Text::whole(content) } else { Text::of(content) };
        let version = is_known(&files).then(|| files.remove(&key)).flatten().unwrap_or_default();
        let writers: Vec<_> = match version.edits.last() {
            Some(last) if as_whole => vec![last.by],
            _ => version.writers().take(text.lines.len()).collect(),
        };
        let open: Vec<_> = writers.iter().map(|by| *by == Writer::Earlier).collect();
        let records = Records::of(self.state());
        let mut past = Past::new(&records, None, version.sources);
        let mut authors = past.authors(&[key], &text, &open, Trust::Expected)?;
        let mut turns = HashMap::new();
        for (author, writer) in authors.iter_mut().zip(writers) {
            *author = match (writer, ledger.turn(writer)) {
                (_, Some(key)) => {
                    if let Entry::Vacant(place) = turns.entry(writer) {
                        let mut turn = key.describe()?;
                        self.add_prompt(&mut turn)?;
                        place.insert(Rc::new(turn));
                    }
                    Author::Agent(turns[&writer].clone())
                }
                (Writer::Human, _) => Author::Human,
                (Writer::Earlier, _) if *author != Author::UNSETTLED => continue,
                (Writer::Earlier, _) => Author::Unknown(Doubt::NoRecord),
                _ => Author::UNSETTLED,
            };
        }
        Ok(authors)
    }
}
