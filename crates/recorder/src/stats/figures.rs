//! What is added up, for the total and for each row.

use backtrail_search::Spending;
use backtrail_transcript::Usage;
use schemars::JsonSchema;
use serde::{Serialize, Serializer};

use crate::Share;

/// Tokens, cost and lines. It is serialized as `stats --json` prints it.
#[derive(Clone, Debug, Default, PartialEq, JsonSchema)]
#[schemars(with = "Keys<'static>")]
pub struct Figures {
    /// The tokens and calls, with those of subagents apart.
    pub usage: Usage,
    /// How many of all the tokens are of a model with no price.
    pub unpriced_tokens: u64,
    /// Who wrote the lines of its commits, if any of them has a record.
    pub lines: Option<Share>,
    dollars: f64,
}

impl Figures {
    /// What the tokens with a price cost, in US dollars. It is unknown if there are only others.
    pub fn cost(&self) -> Option<f64> {
        let is_known = self.unpriced_tokens < self.usage.total_tokens().max(1);
        // The last digits of a sum depend on its order.
        is_known.then(|| (self.dollars * 1e9).round() / 1e9)
    }

    /// The tokens and calls, with those of subagents added in.
    pub fn with_subagents(&self) -> Usage {
        let mut all = self.usage.clone();
        if let Some(subagents) = all.subagent_tokens.take() {
            all += &*subagents;
        }
        all
    }

    /// The agents' part of the lines, from 0 to 100.
    pub fn agent_percentage(&self) -> Option<f64> {
        self.lines?.agent_percentage()
    }

    pub(super) fn add(
        &mut self,
        Spending { usage, is_subagent, .. }: &Spending,
        cost: Option<f64>,
    ) {
        match is_subagent {
            true => self.usage.add_subagent(usage),
            false => self.usage += usage,
        }
        match cost {
            Some(dollars) => self.dollars += dollars,
            None => {
                self.unpriced_tokens = self.unpriced_tokens.saturating_add(usage.total_tokens());
            }
        }
    }
}

/// The form in which [`Figures`] are printed.
#[derive(Serialize, JsonSchema)]
#[schemars(rename = "Figures")]
struct Keys<'a> {
    #[serde(flatten)]
    usage: &'a Usage,
    total_tokens: u64,
    cost_usd: Option<f64>,
    unpriced_tokens: u64,
    lines: Option<Share>,
    agent_percentage: Option<f64>,
}

impl Serialize for Figures {
    fn serialize<S: Serializer>(&self, to: S) -> Result<S::Ok, S::Error> {
        let keys = Keys {
            usage: &self.usage,
            total_tokens: self.usage.total_tokens(),
            cost_usd: self.cost(),
            unpriced_tokens: self.unpriced_tokens,
            lines: self.lines,
            agent_percentage: self.agent_percentage(),
        };
        keys.serialize(to)
    }
}
