//! Reads messages, tokens and the digest in one pass.

use std::cell::RefCell;
use std::io::{self, Read};

use backtrail_transcript::recovery::Dialect;

use super::record::{self, Record};
use super::{digest, messages};
use crate::{Charge, Digest, Heard};

/// Anthropic's ids are longer. A gateway may number each session's responses from 1.
const UNIQUE_ID_LENGTH: usize = 24;

pub(crate) fn read(
    dialect: Dialect,
    part: &mut dyn Read,
    first_line: u64,
    each: &mut dyn FnMut(Heard) -> io::Result<()>,
) -> io::Result<Digest> {
    let each = RefCell::new(each);
    let mut say = |message, _| each.borrow_mut()(Heard::Message(message));
    let (mut messages, mut digest) =
        (messages::Reader::new(dialect, &mut say), digest::Reader::new(dialect, None));
    let bill = |charge| each.borrow_mut()(Heard::Charge(charge));
    // The id of a journal's last response, and that of its first record.
    let mut response = (None, String::new());
    let findings = record::for_each(part, first_line, |record, line| {
        digest.read(record, line);
        digest.take_charges().into_iter().try_for_each(bill)?;
        messages.read(record, line)?;
        let Some(mut charge) = charge(record).filter(|_| !digest.is_inherited(record)) else {
            return Ok(());
        };
        // Only the ids of its records are sure to be unique, and a fork keeps them.
        if dialect == Dialect::Journal {
            let id = record.message.get().and_then(|row| row.id.key());
            if id.is_none() || id != response.0 {
                response = (id, format!("{} {}", record.uuid.word(), record.timestamp.word()));
            }
            charge.key.clone_from(&response.1);
            charge.model = record.model().map(str::to_owned);
        }
        bill(charge)
    })?;
    messages.finish()?;
    let (digest, charges) = digest.finish();
    charges.into_iter().try_for_each(bill)?;
    Ok(Digest { findings, ..digest })
}

fn charge(record: &Record) -> Option<Charge> {
    let nested = || record.data.get()?.message.get()?.message.get();
    let own = record.message_of("assistant");
    let row = own.or_else(nested)?;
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
