//! Finds what keeps an agent from resuming a session whole, and writes a copy without it.
//!
//! Damage to lines and a missing first record are mended here, and the rest by the agent's
//! [`Mender`]. These agents close a call that has no result themselves, so that is no damage.

use std::io::{self, Write};

use backtrail_transcript::{FindingCode, Findings, Reopen};
use jiff::Timestamp;
use serde_json::Value;

use super::{Resume, survey};
use crate::Diagnosis;
use crate::dialect::history::{Fate, History, View};
use crate::dialect::values::word;
use crate::dialect::{Fact, records, scan};
use crate::placeholder::{OMITTED, PLACEHOLDER};

/// What stands before a tool's result that has to be quoted as text.
pub(crate) const UNCALLED: &str = "[The result of a tool call that is not in the transcript]";

/// Mends the records of one file, in order.
pub(crate) trait Mender {
    /// Sees each record once before any is mended.
    fn study(&mut self, _record: &Value, _line: u64) {}

    /// Hears of a record that was not stored, by its placeholder.
    fn skip(&mut self, _placeholder: &Value) {}

    /// Mends a record, and says whether it stays.
    fn mend(&mut self, _record: &mut Value, _surgery: &mut Surgery) -> bool {
        true
    }

    /// Turns the whole copy into other records, if the agent needs it in another form.
    fn rework(&self) -> Option<fn(Vec<Value>) -> Vec<Value>> {
        None
    }
}

impl Mender for () {}

/// The findings of a mending.
pub(crate) struct Surgery {
    /// The line of the record at hand.
    pub(crate) line: u64,
    is_redacted: bool,
    has_gap: bool,
    is_fatal: bool,
    findings: Findings,
}

impl Surgery {
    /// Notes damage for which the agent, or its model, refuses to go on.
    ///
    /// After a record that was not stored, it is taken to be a trace of that.
    pub(crate) fn fatal(&mut self, code: FindingCode) {
        if !self.has_gap {
            self.report(code, true);
        }
    }

    pub(crate) fn report(&mut self, code: FindingCode, is_fatal: bool) {
        self.is_fatal |= is_fatal;
        self.findings.push(code, self.line);
    }

    /// Notes reasoning that the model would refuse, unless redaction has spoiled it.
    pub(crate) fn spoiled_reasoning(&mut self) {
        if !self.is_redacted {
            self.fatal(FindingCode::UnusableReasoning);
        }
    }
}

pub(super) fn mend(
    agent: &impl Resume,
    source: &dyn Reopen,
    is_redacted: bool,
    out: &mut dyn Write,
) -> io::Result<Diagnosis> {
    let mended = History::read(agent, &mut source.reopen()?, View::Mended)?;
    let loaded = History::read(agent, &mut source.reopen()?, View::Agent)?;
    let (mut mender, mut opening) = (agent.mender(), None);
    records(agent, &mut source.reopen()?, 1, &mut |record, entry| {
        mender.study(&record, entry.line);
        Ok(true)
    })?;
    let findings = Findings::default();
    let mut surgery = Surgery { line: 1, is_redacted, has_gap: false, is_fatal: false, findings };
    scan::entries_while(agent, &mut source.reopen()?, 1, |entry| {
        opening = entry.opening().cloned();
        surgery.has_gap = entry.has(|fact| matches!(fact, Fact::Gap(_)));
        Ok(false)
    })?;

    let (rework, mut held) = (mender.rework(), Vec::new());
    let mut write = |record: Value| match rework {
        Some(_) => {
            held.push(record);
            Ok(())
        }
        None => writeln!(out, "{record}"),
    };
    if opening.is_none() {
        let survey = survey::read(agent, &mut source.reopen()?)?;
        let (dir, time) = (survey.start_dir.unwrap_or_default(), survey.first_talk);
        if let Some(mut header) =
            agent.header(&agent.new_id(), &dir, time.unwrap_or_else(Timestamp::now))
        {
            surgery.fatal(FindingCode::MissingHeader);
            mender.mend(&mut header, &mut surgery);
            write(header)?;
        }
    }
    records(agent, &mut source.reopen()?, 1, &mut |mut record, entry| {
        surgery.line = entry.line;
        if [PLACEHOLDER, OMITTED].contains(&word(&record["type"])) {
            surgery.has_gap = true;
            mender.skip(&record);
        } else if mender.mend(&mut record, &mut surgery) {
            write(record)?;
        }
        Ok(true)
    })?;
    for record in rework.into_iter().flat_map(|rework| rework(std::mem::take(&mut held))) {
        writeln!(out, "{record}")?;
    }
    surgery.findings.merge(mended.findings);
    Ok(Diagnosis {
        findings: surgery.findings,
        turns: mended.turns,
        turns_lost: mended.turns.saturating_sub(loaded.turns),
        every_turn_fails: surgery.is_fatal,
        is_compacted: mended.fates.contains(&Fate::Compacted),
        is_subagent: opening.is_some_and(|opening| opening.subagent_id.is_some()),
    })
}
