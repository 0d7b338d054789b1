//! What commands and hooks tell the user about the corpus.
//!
//! A lane is usually moved by the worker, which nobody hears. So the news is kept until a command
//! or the start of a session has passed it on.

use backtrail_corpus::{Lane, Note};
use backtrail_fs::{Document, ensure_private_dir, load_document, remove_document, save_document};
use jiff::Timestamp;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::state::{documents_in, file_name};
use crate::{Recorder, Result, sentence};

#[derive(Serialize, Deserialize, JsonSchema)]
pub(crate) struct Notice {
    text: String,
}

impl Document for Notice {
    const FORMAT: u32 = 1;
}

impl Recorder {
    /// Resolves the lane, and returns what a command should say about it, as sentences.
    ///
    /// It does not fail: whatever needs the lane will say why it cannot be had.
    pub fn corpus_notes(&self) -> Vec<String> {
        let notes = self.notes_on(self.lane().ok());
        let mut news = self.take_news();
        news.retain(|text| !notes.contains(text));
        [news, notes].concat()
    }

    /// The same for a hook, which moves nothing and leaves the news for somebody who is listening.
    pub(crate) fn corpus_notes_quickly(&self) -> Vec<String> {
        self.notes_on(self.lane_quickly().ok())
    }

    /// Keeps the news of the moves that opening `lane` has made.
    pub(crate) fn keep_news(&self, lane: &Lane) -> Result<()> {
        for note in
            lane.notes().iter().filter(|note| matches!(note, Note::Moved { moved: 1.., .. }))
        {
            self.keep_notice(sentence(&note.to_string()))?;
        }
        Ok(())
    }

    /// Keeps a sentence until somebody is listening.
    pub(crate) fn keep_notice(&self, text: String) -> Result<()> {
        let dir = self.state().notices();
        ensure_private_dir(&dir)?;
        Ok(save_document(&dir.join(file_name(text.as_bytes())), &Notice { text })?)
    }

    /// Hands over the news that nobody has been told, once.
    pub fn take_news(&self) -> Vec<String> {
        let take = |path: &_| {
            let notice = load_document::<Notice>(path).ok().flatten();
            remove_document(path).ok();
            Some(notice?.text)
        };
        let paths = documents_in(&self.state().notices()).unwrap_or_default();
        paths.iter().filter_map(|path| take(path.as_path())).collect()
    }

    fn notes_on(&self, lane: Option<Lane>) -> Vec<String> {
        let home = self.home().ok();
        let notes = home.iter().flat_map(|home| home.notes());
        // Somebody who only reads keeps no transcripts.
        let matters = |note: &&Note| !matches!(note, Note::Provisional { .. }) || self.is_enabled();
        let notes = notes.chain(lane.iter().flat_map(Lane::notes).filter(matters));
        let notes = notes.map(ToString::to_string);
        let overdue = lane.iter().flat_map(|lane| overdue(lane).unwrap_or_default());
        notes.chain(overdue).map(|text| sentence(&text)).collect()
    }
}

/// Names each staged file that has waited too long.
pub(crate) fn overdue(lane: &Lane) -> Result<Vec<String>> {
    let (staged, now) = (lane.staged()?.items, Timestamp::now());
    let paths = staged.iter().filter(|entry| entry.is_overdue(now)).map(|entry| entry.path());
    let describe = |path: &std::path::Path| {
        format!("an unredacted transcript has waited for over a week in {}", path.display())
    };
    Ok(paths.map(describe).collect())
}
