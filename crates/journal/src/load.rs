//! Reads one file of a session and checks it. Nothing here writes.

use std::fs::File;
use std::io::{self, Read};
use std::mem::take;
use std::ops::Range;
use std::os::unix::fs::FileExt as _;

use backtrail_fs::{Access, Context as _, Dir};
use backtrail_transcript::recovery::{Dialect, Loader, Record, Recovered, Rejected, Sighting};
use backtrail_transcript::{Reopen, Usage, parse_document};
use serde_json::Value;

use crate::blobs::Blobs;
use crate::chain::Chain;
use crate::files::Thread;
use crate::layout::{FORMAT, HEADER, awaits_summary};
use crate::provider::Bindings;
use crate::tail::Tail;
use crate::{Error, Message, Options, Result, SessionId};

/// A file that may be resumed.
#[derive(Default)]
pub(crate) struct Loaded {
    pub conversation: Vec<Message>,
    /// All else that recovery found.
    pub rest: Recovered,
    pub usage: Usage,
    pub chain: Chain,
    /// The last of each kind, whichever id it is stamped with.
    pub tail: Tail,
    pub generated_title: Option<Value>,
    /// The id that the last record is stamped with.
    pub stamp: Option<SessionId>,
    /// The boundary of a compaction that a crash cut short, which was left out.
    pub unfinished: Option<String>,
}

/// What the first pass over a file shows.
#[derive(Default)]
struct Survey {
    chain: Chain,
    /// Those of the metadata that no later record replaces.
    bindings: Bindings,
    /// Those of the messages, whether or not they are selected.
    message_bindings: Bindings,
    /// The numbers of the lines whose blocks must be checked.
    attaching: Vec<u64>,
    usage: Usage,
    format: u64,
    stamp: String,
    /// The last line of each type that [`Loaded`] keeps.
    notes: Vec<(String, Vec<u8>)>,
    /// The offset and the line of a boundary that no message has followed.
    last_boundary: Option<(u64, Vec<u8>)>,
}

impl Survey {
    fn see(&mut self, Sighting { line, kind, session_id, provider, usage, message }: Sighting) {
        if session_id.word() != self.stamp && session_id.is_present() {
            session_id.word().clone_into(&mut self.stamp);
        }
        if let Some(message) = message {
            self.message_bindings.add(provider.json());
            self.attaching.extend(message.may_attach.then_some(line.number));
            self.last_boundary = message.is_boundary.then(|| (line.offset, line.bytes.into()));
            return self.chain.see(kind, &message);
        }
        if Tail::keeps(kind) || kind == "ai-title" {
            self.notes.retain(|(known, _)| known != kind);
            return self.notes.push((kind.into(), line.bytes.into()));
        }
        self.bindings.add(provider.json());
        if kind == "usage" {
            self.usage += usage.parse::<Usage>().unwrap_or_default();
        } else if kind == HEADER {
            let header = parse_document::<Value>(line.bytes).unwrap_or_default();
            self.format = self.format.max(header["format"].as_u64().unwrap_or(0));
        }
    }
}

/// A part of an open file. Several can be read at a time.
#[derive(Clone)]
struct Source<'a>(&'a File, Range<u64>);

impl Read for Source<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let Self(file, range) = self;
        let room = buffer.len().min((range.end - range.start).try_into().unwrap_or(usize::MAX));
        file.read_at(&mut buffer[..room], range.start).inspect(|count| range.start += *count as u64)
    }
}

impl Reopen for Source<'_> {
    fn reopen(&self) -> io::Result<Box<dyn Read + '_>> {
        Ok(Box::new(self.clone()))
    }
}

/// Loads a file, and checks its format, its binding and its attachments.
pub(crate) fn load(session: &Dir, thread: &Thread, options: &Options) -> Result<Loaded> {
    let (file, path) = (thread.open(session, Access::Read)?, thread.path(session));
    let mut loader = Loader::new(Dialect::Journal);
    if let Some(agent) = thread.agent() {
        loader = loader.agent(agent);
    }
    if let Some(validator) = options.validator.clone() {
        loader = loader.validator(validator);
    }
    let read = |length| {
        let mut survey = Survey::default();
        match loader.load_watched(&Source(&file, 0..length), &mut |seen| survey.see(seen)) {
            Ok(recovered) => Ok((recovered, survey)),
            Err(error) => match error.downcast::<Rejected>() {
                Ok(rejected) => Err(Error::Rejected(rejected)),
                Err(error) => Ok(Err(error).context("read", &path)?),
            },
        }
    };
    let (mut rest, mut survey) = read(u64::MAX)?;
    if survey.format > FORMAT.into() {
        let found = survey.format.try_into().unwrap_or(u32::MAX);
        return Err(Error::NewerFormat { path, found, supported: FORMAT });
    }
    // A boundary is written with its summary. Alone, it would hide all that came before.
    let unfinished = survey.last_boundary.take().and_then(|(offset, line)| {
        let boundary = parse_document::<Value>(&line).ok().filter(awaits_summary)?;
        Some((offset, boundary["uuid"].as_str()?.to_owned()))
    });
    if let Some((offset, _)) = unfinished {
        let findings = take(&mut rest.findings);
        (rest, survey) = read(offset)?;
        rest.findings = findings;
    }

    let notes = survey.notes.iter().filter_map(|(_, line)| parse_document::<Value>(line).ok());
    let notes: Vec<_> = notes.collect();
    notes.iter().for_each(|record| survey.bindings.add_record(record));
    // The survey spares a second look at each message, which would take a fifth of the time.
    if !survey.bindings.merge(&survey.message_bindings) {
        rest.conversation.iter().for_each(|record| survey.bindings.add_record(&record.value));
    }
    survey.bindings.check(options.provider.as_ref())?;
    let may_attach = |record: &Record| survey.attaching.binary_search(&record.line).is_ok();
    let attaching =
        rest.conversation.iter().filter(|it| may_attach(it)).cloned().map(Message::of_record);
    Blobs(session).verify(&attaching.collect::<Vec<_>>())?;

    let conversation: Vec<_> =
        take(&mut rest.conversation).into_iter().map(Message::of_record).collect();
    survey.chain.resume(&conversation, rest.leaf.as_deref());
    let (usage, chain, stamp) = (survey.usage, survey.chain, survey.stamp.parse().ok());
    let unfinished = unfinished.map(|(_, uuid)| uuid);
    let mut loaded =
        Loaded { conversation, rest, usage, chain, stamp, unfinished, ..Loaded::default() };
    for record in notes {
        match record["type"] == "ai-title" {
            true => loaded.generated_title = Some(record),
            false => loaded.tail.remember(record),
        }
    }
    Ok(loaded)
}
