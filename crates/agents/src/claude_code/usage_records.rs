//! Counts a journal's `usage` records, which may repeat what its responses report.
//!
//! Nothing ties a record to a response: it may come before or after, and may add up several. So
//! the records of a turn count for as much as they exceed its responses.

use backtrail_transcript::Usage;

use super::record::Record;
use crate::tally::{Tally, Tokens};
use crate::{Charge, Digest, LastResponse};

/// No more records than this wait for the end of their turn, to bound the memory.
const MAX_WAITING: usize = 10_000;

#[derive(Default)]
pub(super) struct UsageRecords {
    /// The turn's responses in this part.
    responses: Tally,
    /// What its responses in earlier parts have reported, and no record has repeated.
    credit: Usage,
    /// The turn's records, each with its number of calls.
    waiting: Vec<(Charge, u64)>,
    /// What the records of the turns that are over have added.
    added: Usage,
    /// The same, record by record.
    pub charges: Vec<Charge>,
}

impl UsageRecords {
    pub(super) fn after(previous: Option<&LastResponse>) -> Self {
        let credit = previous.and_then(|last| last.credit.as_deref()).cloned().unwrap_or_default();
        Self { responses: Tally::after(previous), credit, ..Self::default() }
    }

    pub(super) fn add_response(&mut self, id: Option<&str>, tokens: Tokens) {
        self.responses.add(id, tokens);
    }

    /// Notes a record. `model` is that of the last call.
    pub(super) fn add_record(&mut self, record: &Record, model: &mut Option<String>) {
        let Some(usage) = record.usage.parse::<Usage>() else { return };
        let (tokens, calls) = (tokens_of(&usage), usage.api_call_count);
        *model = usage.model.or(model.take()).or_else(|| record.model().map(str::to_owned));
        let (session_id, time) = (record.session_id.word(), record.timestamp.word());
        let charge = Charge {
            key: format!("{session_id} {time} {tokens:?} {}", self.waiting.len()),
            session_id: record.session_id.id().map(str::to_owned),
            time: record.timestamp.time(),
            model: model.clone(),
            tokens,
            hour_cache: 0,
            is_sum: calls > 1,
            is_subagent: false,
        };
        self.waiting.push((charge, calls));
        if self.waiting.len() == MAX_WAITING {
            self.settle();
        }
    }

    pub(super) fn end_turn(&mut self) {
        self.settle();
        self.credit = Usage::default();
    }

    /// Completes the digest of the part, whose last turn may go on in the next.
    pub(super) fn finish(mut self, digest: &mut Digest) -> Vec<Charge> {
        self.settle();
        digest.usage += &self.added;
        digest.last_response.get_or_insert_default().credit = Some(Box::new(self.credit));
        self.charges
    }

    fn settle(&mut self) {
        self.credit += &std::mem::take(&mut self.responses).usage();
        let (mut credit, mut known_calls) = (tokens_of(&self.credit), self.credit.api_call_count);
        for (mut charge, mut calls) in self.waiting.drain(..) {
            let figures = charge.tokens.iter_mut().zip(&mut credit);
            for (figure, known) in figures.chain([(&mut calls, &mut known_calls)]) {
                let repeated = (*figure).min(*known);
                (*figure, *known) = (*figure - repeated, *known - repeated);
            }
            self.added += &usage_of(charge.tokens, calls);
            self.charges.extend((charge.tokens != Tokens::default()).then_some(charge));
        }
        self.credit = usage_of(credit, known_calls);
    }
}

fn tokens_of(usage: &Usage) -> Tokens {
    [usage.input_tokens, usage.cache_creation_tokens, usage.cache_read_tokens, usage.output_tokens]
}

fn usage_of([input, cache_creation, cache_read, output]: Tokens, calls: u64) -> Usage {
    let mut usage = Usage::of_call(input, cache_creation, cache_read, output);
    usage.api_call_count = calls;
    usage
}
