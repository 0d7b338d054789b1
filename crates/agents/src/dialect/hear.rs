//! Reads messages, tokens and the digest in one pass.

use std::cell::RefCell;
use std::io::{self, Read};

use super::{Dialect, Entry, Fact, digest, messages, scan};
use crate::{Charge, Digest, Heard};

pub(super) fn read(
    dialect: &dyn Dialect,
    part: &mut dyn Read,
    first_line: u64,
    each: &mut dyn FnMut(Heard) -> io::Result<()>,
) -> io::Result<Digest> {
    let each = RefCell::new(each);
    let mut say = |message, _| each.borrow_mut()(Heard::Message(message));
    let (mut messages, mut digest) = (messages::Reader::new(&mut say), digest::Reader::default());
    // The main thread's, and that of the subagents which are in its file.
    let mut models = [None, None];
    let findings = scan::entries(dialect, part, first_line, |entry| {
        digest.read(entry.clone());
        if entry.is_copy {
            return Ok(());
        }
        for fact in &entry.facts {
            let model = &mut models[usize::from(entry.is_aside)];
            match fact {
                Fact::Model(name) => *model = Some(name.clone()),
                Fact::Tokens(id, tokens) if !entry.is_inherited => {
                    let charge = charge(&entry, id.as_deref(), model.clone(), *tokens);
                    each.borrow_mut()(Heard::Charge(charge))?;
                }
                _ => {}
            }
        }
        messages.read(entry)
    })?;
    messages.finish()?;
    Ok(Digest { findings, ..digest.finish() })
}

/// Some agents' ids hold only within a session, and some report a response again at a later time.
/// So the day and the input stand in for the session, which a copy does not keep.
fn charge(entry: &Entry, id: Option<&str>, model: Option<String>, tokens: [u64; 4]) -> Charge {
    let key = match (id, entry.time) {
        (Some(id), Some(time)) => format!("{id} {} {:?}", time.strftime("%F"), &tokens[..3]),
        (Some(id), None) => format!("{id} {:?}", &tokens[..3]),
        (None, time) => format!("{} {time:?} {tokens:?}", entry.line),
    };
    let (time, is_sum, is_subagent) = (entry.time, entry.is_sum, entry.is_aside);
    Charge { key, session_id: None, time, model, tokens, hour_cache: 0, is_sum, is_subagent }
}
