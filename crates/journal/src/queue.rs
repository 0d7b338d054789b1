//! Gives records their order. Nothing here touches the disk, so an append never waits for it.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::mem::take;
use std::sync::Arc;
use std::sync::atomic::Ordering::SeqCst;

use backtrail_transcript::parse_document;
use jiff::Timestamp;
use serde_json::Value;

use crate::chain::{Added, Batch, Chain};
use crate::disk::Job;
use crate::encode::{Encoder, dated};
use crate::files::Thread;
use crate::record::note::Noted;
use crate::sink::Outbox;
use crate::tail::Tail;
use crate::ticket::{Progress, Unacknowledged};
use crate::{Attachment, Delivery, Message, Result, SessionId, Ticket};

/// The longest prompt that is remembered whole, in characters.
const MAX_LAST_PROMPT: usize = 200;

/// What becomes of new jobs.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Gate {
    /// The session stores nothing.
    Off,
    /// They wait for the first message, so that an unused session leaves no transcript.
    Holding,
    Open,
}

pub(crate) struct Queue {
    pub chains: BTreeMap<Thread, Chain>,
    /// The attachments that the session has, by their ids.
    pub attachments: HashMap<String, Attachment>,
    session_id: SessionId,
    encoder: Arc<Encoder>,
    outboxes: Vec<Arc<Outbox>>,
    progress: Arc<Progress>,
    gate: Gate,
    jobs: Vec<Job>,
    /// While holding, the metadata that goes first.
    startup: Vec<Job>,
    /// The files that have their header.
    begun: BTreeSet<Thread>,
    last_number: u64,
}

impl Queue {
    pub(crate) fn new(
        session_id: SessionId,
        encoder: Arc<Encoder>,
        outboxes: Vec<Arc<Outbox>>,
        progress: Arc<Progress>,
        gate: Gate,
    ) -> Self {
        if gate == Gate::Open {
            outboxes.iter().for_each(|outbox| outbox.release());
        }
        let (chains, attachments, jobs, startup, begun, last_number) = Default::default();
        Self {
            chains,
            attachments,
            session_id,
            encoder,
            outboxes,
            progress,
            gate,
            jobs,
            startup,
            begun,
            last_number,
        }
    }

    pub(crate) fn gate(&self) -> Gate {
        self.gate
    }

    /// Takes over a file that an earlier writer made.
    pub(crate) fn adopt(&mut self, thread: Thread, chain: Chain) {
        self.begun.insert(thread.clone());
        self.chains.insert(thread, chain);
    }

    pub(crate) fn chain(&mut self, thread: &Thread) -> &mut Chain {
        self.chains.entry(thread.clone()).or_default()
    }

    /// Queues the new ones among `messages`: all of them, or after an error none.
    pub(crate) fn add_messages(
        &mut self,
        thread: &Thread,
        messages: &[Message],
        now: Timestamp,
        is_history: bool,
    ) -> Result<Ticket> {
        let header = self.header_for(thread, now)?;
        let admit = |message: &Message| {
            let mut attachments = message.attachments().into_iter();
            let foreign = attachments.find(|it| self.attachments.get(it.id()) != Some(it));
            foreign.map_or(Ok(()), |it| Err(it.fault(Some(message), "is not this session's")))
        };
        let batch =
            Batch { encoder: &self.encoder, agent: thread.agent(), now, is_history, admit: &admit };
        let added = self.chains.entry(thread.clone()).or_default().add(messages, batch)?;
        if added.is_empty() || self.gate == Gate::Off {
            return Ok(Ticket::default());
        }

        let sent = self.offer(thread, &added);
        let (is_main, messages) = (*thread == Thread::Main, || added.iter().map(|it| it.message));
        let prompt = messages().find_map(Message::prompt).filter(|_| is_main);
        let prompt = prompt.map(|text| last_prompt(text, now));
        // Cutting can form a secret. That is no reason to fail the message, or every later refresh.
        let prompt = prompt.filter(|it| self.encoder.note(it).is_ok());
        let compacts = is_main && messages().any(Message::is_boundary);
        let opens = messages().any(Message::is_talk);
        self.begin(thread, header);
        self.jobs.extend(added.into_iter().map(|it| Job::Append(thread.clone(), it.line)));
        self.jobs.extend(prompt.map(Job::Remember));
        self.jobs.extend(compacts.then_some(Job::Refresh));
        if opens && self.gate == Gate::Holding {
            self.jobs.splice(..0, take(&mut self.startup));
            self.gate = Gate::Open;
            self.outboxes.iter().for_each(|outbox| outbox.release());
        }
        Ok(self.ticket(sent))
    }

    pub(crate) fn add_note(
        &mut self,
        thread: &Thread,
        record: Value,
        now: Timestamp,
    ) -> Result<Ticket> {
        let record = dated(record, now, thread.agent());
        let (header, line) = (self.header_for(thread, now)?, self.encoder.note(&record)?);
        if self.gate == Gate::Off {
            return Ok(Ticket::default());
        }
        self.begin(thread, header);
        let is_kept = *thread == Thread::Main && Tail::keeps(record["type"].as_str().unwrap_or(""));
        let is_first = is_kept && self.gate == Gate::Holding;
        let jobs = if is_first { &mut self.startup } else { &mut self.jobs };
        jobs.push(Job::Append(thread.clone(), line));
        jobs.extend(is_kept.then_some(Job::Remember(record)));
        Ok(self.ticket(None))
    }

    /// Queues a job, and says whether the next drain does it.
    pub(crate) fn add_job(&mut self, job: Job) -> bool {
        self.jobs.extend((self.gate != Gate::Off).then_some(job));
        self.gate == Gate::Open
    }

    pub(crate) fn has_jobs(&self) -> bool {
        self.gate == Gate::Open && !self.jobs.is_empty()
    }

    pub(crate) fn take_jobs(&mut self) -> Vec<Job> {
        if self.has_jobs() { take(&mut self.jobs) } else { Vec::new() }
    }

    /// Encodes a header if `thread` has none yet.
    fn header_for(&self, thread: &Thread, now: Timestamp) -> Result<Option<Vec<u8>>> {
        (!self.begun.contains(thread)).then(|| self.encoder.header(now)).transpose()
    }

    /// Queues the header of a file. No sidechain is without a main file, which could not be listed.
    fn begin(&mut self, thread: &Thread, header: Option<Vec<u8>>) {
        let Some(header) = header else { return };
        if self.begun.insert(Thread::Main) {
            self.startup.push(Job::Append(Thread::Main, header.clone()));
        }
        if self.begun.insert(thread.clone()) {
            self.jobs.push(Job::Append(thread.clone(), header));
        }
    }

    fn ticket(&mut self, sent: Option<Unacknowledged>) -> Ticket {
        self.last_number += 1;
        self.jobs.push(Job::Reach(self.last_number));
        if self.gate == Gate::Open {
            self.progress.queued.store(self.last_number, SeqCst);
        }
        Ticket::new(self.last_number, &self.progress, sent)
    }

    fn offer(&self, thread: &Thread, added: &[Added]) -> Option<Unacknowledged> {
        self.outboxes.first()?;
        let stored =
            added.iter().filter_map(|it| Message::from_json(parse_document(&it.line).ok()?).ok());
        self.send(thread, stored)
    }

    /// Hands stored messages to the sinks, and returns their count if any sink wanted one.
    pub(crate) fn send(
        &self,
        thread: &Thread,
        stored: impl Iterator<Item = Message>,
    ) -> Option<Unacknowledged> {
        self.outboxes.first()?;
        let (count, mut is_sent) = (Unacknowledged::default(), false);
        for message in stored {
            let (session_id, agent_id) = (self.session_id.clone(), thread.agent().map(Into::into));
            let is_compaction = message.is_boundary();
            let delivery =
                Delivery { session_id, message, previous: None, agent_id, is_compaction };
            self.outboxes.iter().for_each(|outbox| is_sent |= outbox.offer(&delivery, &count));
        }
        is_sent.then_some(count)
    }
}

/// Makes the record of a prompt, on one short line.
pub(crate) fn last_prompt(prompt: &str, now: Timestamp) -> Value {
    let mut chars = prompt.chars().filter(|c| *c != '\r').map(|c| if c == '\n' { ' ' } else { c });
    let mut short: String = chars.by_ref().take(MAX_LAST_PROMPT).collect();
    short.extend(chars.next().map(|_| '…'));
    dated(Noted::LastPrompt { last_prompt: short }.into(), now, None)
}
