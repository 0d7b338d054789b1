//! Summaries of checkpoints, written by the user's own agent or by a command of their choice.

mod answer;
mod child;
pub(crate) mod due;
mod error;
mod prompt;
mod writer;

use backtrail_checkpoint::record::Summary;
use backtrail_checkpoint::{BackfillSummary, Checkpoint, PersistentStore as _, Session};

pub use self::error::SummaryError;
use self::writer::Writer;
pub(crate) use self::writer::is_summarizing;
use crate::{Recorder, Result, Settings};

impl Recorder {
    /// The text that [`summarize`](Self::summarize) would hand to a model.
    pub fn summary_prompt(&self, checkpoint: &Checkpoint, session: &Session) -> Result<String> {
        prompt::compose(&self.redactor()?, checkpoint, session)
    }

    /// Has a model summarize one slot, and stores its answer in the place of any earlier one.
    ///
    /// It holds no lock while the model runs. If it fails, nothing is stored.
    pub fn summarize(&self, checkpoint: &Checkpoint, session: &Session) -> Result<Summary> {
        // The defaults that stand in for broken settings could send the text to the wrong place.
        let settings = Settings::load(self.repo().env(), Some(self.repo()))?;
        let (redactor, record) = (self.redactor()?, &session.record);
        let writer = Writer::choose(self, settings.summaries(), record.agent.as_deref())?;
        let prompt = prompt::compose(&redactor, checkpoint, session)?;
        let summary = answer::parse(&redactor, &writer.ask(&redactor, &prompt)?)?;

        let id = checkpoint.id().clone();
        let request = BackfillSummary::new(id, record.session_id.clone(), summary.clone());
        self.checkpoints().write(&request.into())?;
        self.settle_summary(record)?;
        Ok(summary)
    }
}
