use std::iter::Sum;
use std::ops::{Add, AddAssign};

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

/// The tokens that a number of model calls used, as a checkpoint stores them.
///
/// Addition saturates, since the figures may come from someone else's files.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "schemars", derive(schemars::JsonSchema))]
#[serde(default)]
#[non_exhaustive]
pub struct Usage {
    /// Input that was neither written to the cache nor read from it.
    pub input_tokens: u64,
    /// Input that was written to the cache.
    pub cache_creation_tokens: u64,
    /// Input that was read from the cache.
    pub cache_read_tokens: u64,
    /// What the model wrote.
    pub output_tokens: u64,
    /// The number of model calls.
    pub api_call_count: u64,
    /// What subagents used. The other figures do not include it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub subagent_tokens: Option<Box<Self>>,
    /// Whether `subagent_tokens` covers every subagent, if the writer knew.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub subagent_tokens_complete: Option<bool>,
    /// The model that made all of these calls, if the writer named one.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub model: Option<String>,
    /// The same calls, divided by `model`.
    #[serde(skip_serializing_if = "Vec::is_empty", deserialize_with = "null_as_empty")]
    #[cfg_attr(feature = "schemars", schemars(with = "Option<Vec<Usage>>"))]
    pub by_model: Vec<Self>,
    /// Keys that this version does not know, kept so that a rewrite loses nothing.
    #[serde(flatten)]
    pub unknown: Map<String, Value>,
}

impl Usage {
    /// The usage of one model call.
    pub fn of_call(input: u64, cache_creation: u64, cache_read: u64, output: u64) -> Self {
        Self {
            input_tokens: input,
            cache_creation_tokens: cache_creation,
            cache_read_tokens: cache_read,
            output_tokens: output,
            api_call_count: 1,
            ..Self::default()
        }
    }

    /// All four kinds of token added up, those of subagents included.
    pub fn total_tokens(&self) -> u64 {
        let subagents = self.subagent_tokens.as_deref().map_or(0, Self::total_tokens);
        [self.input_tokens, self.cache_creation_tokens, self.cache_read_tokens, self.output_tokens]
            .into_iter()
            .fold(subagents, u64::saturating_add)
    }

    /// Whether it counts no call and no token.
    pub fn is_empty(&self) -> bool {
        self.api_call_count == 0 && self.total_tokens() == 0
    }

    /// Adds to `subagent_tokens`.
    pub fn add_subagent(&mut self, usage: &Self) {
        **self.subagent_tokens.get_or_insert_default() += usage;
    }
}

/// `model` survives only while it is true of the whole sum. Of an unknown key, the first value stays.
impl AddAssign<&Self> for Usage {
    fn add_assign(&mut self, other: &Self) {
        if self.is_empty() && (self.model.is_none() || !other.is_empty()) {
            self.model.clone_from(&other.model);
        } else if !other.is_empty() && self.model != other.model {
            self.model = None;
        }
        for (sum, term) in [
            (&mut self.input_tokens, other.input_tokens),
            (&mut self.cache_creation_tokens, other.cache_creation_tokens),
            (&mut self.cache_read_tokens, other.cache_read_tokens),
            (&mut self.output_tokens, other.output_tokens),
            (&mut self.api_call_count, other.api_call_count),
        ] {
            *sum = sum.saturating_add(term);
        }
        if let Some(subagents) = &other.subagent_tokens {
            self.add_subagent(subagents);
        }
        if let Some(complete) = other.subagent_tokens_complete {
            *self.subagent_tokens_complete.get_or_insert(true) &= complete;
        }
        for share in &other.by_model {
            match self.by_model.iter_mut().find(|ours| ours.model == share.model) {
                Some(ours) => *ours += share,
                None => self.by_model.push(share.clone()),
            }
        }
        for (key, value) in &other.unknown {
            self.unknown.entry(key).or_insert_with(|| value.clone());
        }
    }
}

impl AddAssign for Usage {
    fn add_assign(&mut self, other: Self) {
        *self += &other;
    }
}

impl Add<&Self> for Usage {
    type Output = Self;

    fn add(mut self, other: &Self) -> Self {
        self += other;
        self
    }
}

impl Add for Usage {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        self + &other
    }
}

impl Sum for Usage {
    fn sum<I: Iterator<Item = Self>>(terms: I) -> Self {
        terms.fold(Self::default(), Add::add)
    }
}

impl<'a> Sum<&'a Self> for Usage {
    fn sum<I: Iterator<Item = &'a Self>>(terms: I) -> Self {
        terms.fold(Self::default(), Add::add)
    }
}

fn null_as_empty<'de, D: serde::Deserializer<'de>>(list: D) -> Result<Vec<Usage>, D::Error> {
    Ok(Option::deserialize(list)?.unwrap_or_default())
}
