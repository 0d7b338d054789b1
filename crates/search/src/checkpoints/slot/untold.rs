//! A slot with no transcript, whose record must stand in for that.

use backtrail_agents::{Charge, headline};
use backtrail_checkpoint::record::SessionRecord;
use backtrail_checkpoint::{Checkpoint, Usage};
use backtrail_redact::Redactor;

use super::{Slot, prompts_of};
use crate::reader::{Bookmark, Reader, prompt_key};
use crate::writer::{Facts, Writer};
use crate::{Error, Result};

const TITLE_LENGTH: usize = 80;

impl Slot {
    /// Makes turns of those of its prompts that are new, and counts the tokens that it reports.
    pub(super) fn read_prompts(
        &self,
        writer: &mut Writer,
        redactor: &Redactor,
        checkpoint: &Checkpoint,
    ) -> Result<()> {
        let record = &checkpoint.slot(self.number)?.record;
        let clean = |text: &str| redactor.text(text).ok().map(|text| text.into_inner());
        let prompts = prompts_of(checkpoint, self.number, self.agent);
        let prompts: Vec<_> = prompts.iter().filter_map(|prompt| clean(prompt)).collect();
        let sql = "SELECT updated_at FROM session WHERE id = ?1";
        // Entire may store a session again, weeks after its last turn.
        let mut is_news = writer.index.value::<i64>(sql, [self.session])?.is_none();
        let mut turns: Vec<(i64, bool)> = Vec::new();
        for (position, prompt) in prompts.iter().enumerate() {
            // A prompt may be given many times, and then the story says which time is meant.
            let is_meant = |(row, line, _): &(i64, i64, bool)| {
                let is_told =
                    record.story.iter().any(|it| it.contains(&(*line as u64).saturating_sub(1)));
                record.story.is_empty() || is_told && turns.iter().all(|taken| taken.0 != *row)
            };
            let find = |writer: &Writer| -> Result<_> {
                Ok(self.turns_of(writer.index, prompt_key(prompt))?.into_iter().find(is_meant))
            };
            if find(writer)?.is_none() {
                let passage = record.story.get(position).or(record.story.last());
                let line = passage.map_or(0, |lines| lines.start.min(1 << 60)) + 1;
                self.add_turn(writer, prompt, line, position)?;
                is_news = true;
            }
            let found = find(writer)?;
            turns.extend(found.map(|(row, _, has_transcript)| (row, has_transcript)));
        }
        let facts = Facts {
            title: prompts.first().map(|prompt| headline(prompt, TITLE_LENGTH)),
            branch: record.branch.as_deref().and_then(clean),
            model: clean(&record.model).filter(|model| !model.is_empty()),
            started_at: is_news.then_some(self.created_at),
            updated_at: is_news.then_some(self.created_at),
            parent: None,
        };
        writer.describe(self.session, i64::MIN, &facts)?;
        match turns.last() {
            Some((turn, false)) => self.count_tokens(writer, record, facts.model, *turn),
            _ => Ok(()),
        }
    }

    fn add_turn(
        &self,
        writer: &mut Writer,
        prompt: &str,
        line: u64,
        position: usize,
    ) -> Result<()> {
        let (owner, mut batches) = (self.owner(None), Vec::new());
        let mut send = |batch| {
            batches.push(batch);
            Ok(())
        };
        let reader = Reader::new(&self.session_id, false, Bookmark::default(), &mut send);
        let name = format!("{} {position}", self.checkpoint);
        reader.read_prompt(prompt, self.created_at, line, &name).map_err(Error::Transcript)?;
        batches.into_iter().try_for_each(|batch| writer.add(&owner, batch))
    }

    /// The tokens go with `turn` once a transcript has that.
    fn count_tokens(
        &self,
        writer: &Writer,
        record: &SessionRecord,
        model: Option<String>,
        turn: i64,
    ) -> Result<()> {
        let (owner, own) = (self.owner(None), record.token_usage.as_ref());
        // Entire counts from the record's start, and until it named its version from the session's.
        let is_running_total =
            record.is_foreign() && (record.cli_version.is_none() || record.transcript_start() == 0);
        let usages = [own, own.and_then(|usage| usage.subagent_tokens.as_deref())];
        for (usage, is_subagent) in usages.into_iter().zip([false, true]) {
            let Some(usage) = usage.filter(|usage| !usage.is_empty()) else { continue };
            let mut charge = Charge {
                key: format!("{} {} {is_subagent}", self.checkpoint, self.session_id),
                session_id: None,
                time: None,
                model: model.clone().filter(|_| !is_subagent),
                tokens: tokens_of(usage),
                hour_cache: 0,
                is_sum: true,
                is_subagent,
            };
            let mut calls = usage.api_call_count;
            if is_running_total {
                let before = writer.index.counted_before(&owner, &charge)?;
                let counted = tokens_of(&before);
                charge.tokens =
                    std::array::from_fn(|at| charge.tokens[at].saturating_sub(counted[at]));
                calls = calls.saturating_sub(before.api_call_count);
            }
            writer.charge(&owner, &charge, calls, Some(turn))?;
        }
        Ok(())
    }
}

fn tokens_of(usage: &Usage) -> [u64; 4] {
    [usage.input_tokens, usage.cache_creation_tokens, usage.cache_read_tokens, usage.output_tokens]
}
