//! What one pass over a transcript hands to an index.

use backtrail_transcript::Message;
use jiff::Timestamp;

/// A message, or the cost of a response.
#[derive(Debug)]
pub enum Heard {
    /// A message, in file order.
    Message(Message),
    /// A report of a response's tokens. Of several with one key, that with most output counts.
    Charge(Charge),
}

/// The tokens of one response. Those that a fork is known to have inherited make none.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Charge {
    /// Names the response in every copy of it, and no other response of this agent's.
    pub key: String,
    /// The session that its record names, which is another in a copy.
    pub session_id: Option<String>,
    /// When it was reported.
    pub time: Option<Timestamp>,
    /// The model, if the part that was read names it.
    pub model: Option<String>,
    /// Input, cache creation, cache read and output tokens.
    pub tokens: [u64; 4],
    /// The part of the cache creation that is kept for an hour, which costs more.
    pub hour_cache: u64,
    /// Whether it adds up several responses, so that their prompts' lengths are unknown.
    pub is_sum: bool,
    /// Whether it is a subagent's, whose records are in this transcript.
    pub is_subagent: bool,
}
