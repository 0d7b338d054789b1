//! Reads messages, tokens and the digest in one pass.

use std::cell::RefCell;
use std::io::{self, Read};

use super::record::{self, Record};
use super::{digest, messages};
use crate::{Charge, Digest, Heard};

/// Anthropic's ids are longer. A gateway may number each session's responses from 1.
const UNIQUE_ID_LENGTH: usize = 24;

pub(super) fn read(
    part: &mut dyn Read,
    first_line: u64,
    each: &mut dyn FnMut(Heard) -> io::Result<()>,
) -> io::Result<Digest> {
    let each = RefCell::new(each);
    let mut say = |message, _| each.borrow_mut()(Heard::Message(message));
    let (mut messages, mut digest) = (messages::Reader::new(&mut say), digest::Reader::default());
    let findings = record::for_each(part, first_line, |record, line| {
        digest.read(record, line);
        messages.read(record, line)?;
        charge(record).map_or(Ok(()), |charge| each.borrow_mut()(Heard::Charge(charge)))
    })?;
    messages.finish()?;
    Ok(Digest { findings, ..digest.finish() })
}

fn charge(record: &Record) -> Option<Charge> {
    let nested = || record.data.get()?.message.get()?.message.get();
    let own = record.message_of("assistant");
    let row = own.or_else(nested).filter(|_| !record.is_inherited())?;
    let (tokens, session_id) = (row.tokens()?, record.session_id.id());
    let key = match row.id.id() {
        Some(id) if id.len() >= UNIQUE_ID_LENGTH => id.to_owned(),
        Some(id) => format!("{id} {}", session_id.unwrap_or_default()),
        None => format!("{} {}", record.uuid.word(), record.timestamp.word()),
    };
    Some(Charge {
        key,
        session_id: session_id.map(str::to_owned),
        time: record.timestamp.time(),
        model: row
            .model
            .id()
            .map(|id| if row.is_fast() { format!("{id}-fast") } else { id.into() }),
        tokens,
        hour_cache: row.hour_cache(),
        is_sum: false,
        is_subagent: own.is_none() || record.is_inline_subagent(),
    })
}
