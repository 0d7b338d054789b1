use std::collections::HashMap;

use backtrail_transcript::Usage;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::claude_code::repeats::Frontier;
use crate::field::fingerprint;

/// At least this many of the latest responses are remembered, and at most twice as many.
const REMEMBERED: usize = 50_000;

/// Input, cache creation, cache read and output tokens.
pub(crate) type Tokens = [u64; 4];

/// The last response of a part, and what has been counted for it.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct LastResponse {
    pub(crate) id: String,
    pub(crate) tokens: Tokens,
    /// What its turn's responses have reported, and no `usage` record has repeated yet.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) credit: Option<Box<Usage>>,
    /// What tells a journal's later records from copies of its earlier ones.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) frontier: Option<Box<Frontier>>,
}

/// Adds up the tokens of responses that are reported many times, with growing figures.
#[derive(Default)]
pub(crate) struct Tally {
    recent: HashMap<u64, Tokens>,
    older: HashMap<u64, Tokens>,
    /// Wide enough never to overflow, so that a figure can be taken back exactly.
    sums: [i128; 4],
    calls: u64,
}

impl Tally {
    /// Starts after a response that has been counted elsewhere.
    pub(crate) fn after(previous: Option<&LastResponse>) -> Self {
        let recent =
            previous.map(|last| (fingerprint(&last.id), last.tokens)).into_iter().collect();
        Self { recent, ..Self::default() }
    }

    /// Notes one report, and returns what now counts for the response: the one with most output.
    pub(crate) fn add(&mut self, id: Option<&str>, tokens: Tokens) -> Tokens {
        let key = id.map(fingerprint);
        let known = key.and_then(|key| self.recent.get(&key).or_else(|| self.older.get(&key)));
        let counted = match known {
            Some(&counted) if counted[3] > tokens[3] => return counted,
            Some(&counted) => counted,
            None => {
                self.calls += 1;
                Tokens::default()
            }
        };
        for (sum, (new, old)) in self.sums.iter_mut().zip(tokens.into_iter().zip(counted)) {
            *sum += i128::from(new) - i128::from(old);
        }
        if self.recent.len() == REMEMBERED {
            self.older = std::mem::take(&mut self.recent);
        }
        self.recent.extend(key.map(|key| (key, tokens)));
        tokens
    }

    pub(crate) fn usage(&self) -> Usage {
        let [input, cache_creation, cache_read, output] =
            self.sums.map(|sum| u64::try_from(sum.max(0)).unwrap_or(u64::MAX));
        let mut usage = Usage::of_call(input, cache_creation, cache_read, output);
        usage.api_call_count = self.calls;
        usage
    }
}
