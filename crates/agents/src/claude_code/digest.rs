//! Sums up a part of a transcript in one pass.

use std::io::{self, Read};

use backtrail_transcript::recovery::Dialect;
use backtrail_transcript::{MessageKind, ToolKind};
use jiff::{SignedDuration, Timestamp};

use super::record::{self, ApiMessage, Block, Record};
use super::repeats::Repeats;
use super::side_files::spilled_names;
use super::speech::{Said, Speech};
use super::tools::{self, Arguments, TOOLS};
use super::usage_records::UsageRecords;
use crate::compiler::{Compiler, SHORT_LENGTH, TITLE_LENGTH};
use crate::event::is_safe_id;
use crate::field::Field;
use crate::text::{headline, inside};
use crate::{Charge, Digest, LastResponse, SkillUse, TitleSource};

/// A journal's file is made only for its first messages, so they may be this much older.
const HEADER_DELAY: SignedDuration = SignedDuration::from_secs(1);

pub(crate) fn read(
    dialect: Dialect,
    part: &mut dyn Read,
    first_line: u64,
    previous: Option<&LastResponse>,
) -> io::Result<Digest> {
    let mut reader = Reader::new(dialect, previous);
    let findings = record::for_each(part, first_line, |record, line| {
        reader.read(record, line);
        reader.take_charges();
        Ok(())
    })?;
    Ok(Digest { findings, ..reader.finish().0 })
}

pub(super) struct Reader {
    dialect: Dialect,
    out: Compiler,
    speech: Speech,
    /// Whether this session has called the model itself. Nothing after that is inherited.
    has_own_response: bool,
    /// The session that the last record of the conversation names.
    speaker: Option<String>,
    /// The title that the first prompt gives, even if it is inherited.
    fallback_title: Option<String>,
    turn_id: Option<String>,
    /// When a journal's file was begun, if the part has its header.
    begun_at: Option<Timestamp>,
    usage_records: UsageRecords,
    repeats: Repeats,
}

impl Reader {
    pub(super) fn new(dialect: Dialect, previous: Option<&LastResponse>) -> Self {
        Self {
            dialect,
            out: Compiler::after(previous),
            speech: Speech::default(),
            has_own_response: false,
            speaker: None,
            fallback_title: None,
            turn_id: None,
            begun_at: None,
            usage_records: UsageRecords::after(previous),
            repeats: Repeats::after(previous.and_then(|last| last.frontier.as_deref())),
        }
    }

    /// Whether a fork copied a record. A journal's copies keep their times, and get no mark.
    pub(super) fn is_inherited(&self, record: &Record) -> bool {
        let is_older = |begun_at| {
            matches!(record.kind.word(), "assistant" | "usage")
                && record
                    .timestamp
                    .time()
                    .is_some_and(|time| time.duration_until(begun_at) > HEADER_DELAY)
        };
        record.is_inherited() || self.begun_at.is_some_and(is_older)
    }

    /// Hands over what the `usage` records of the turns that are over add to their responses.
    pub(super) fn take_charges(&mut self) -> Vec<Charge> {
        std::mem::take(&mut self.usage_records.charges)
    }

    pub(super) fn read(&mut self, record: &Record, line: u64) {
        if self.dialect == Dialect::Journal && self.repeats.is_repeat(record) {
            return;
        }
        self.note_lineage(record);
        self.note_stamp(record);
        if record.is_inline_subagent() {
            return record.message.all().iter().for_each(|row| self.read_subagent_row(row));
        }
        for said in self.speech.read(record, line) {
            self.note_said(said, record.uuid);
        }
        match (record.kind.word(), record.message.get()) {
            ("assistant", Some(row)) => self.read_response(row, record, line),
            ("user", Some(row)) => {
                row.blocks("tool_result").for_each(|block| self.read_result(block, record));
            }
            ("journal", _) => self.begun_at = record.timestamp.time(),
            ("usage", _) if !self.is_inherited(record) => {
                self.usage_records.add_record(record, &mut self.out.digest.model);
            }
            ("progress", _) => self.read_progress(record),
            ("custom-title", _) => self.offer_title(record.custom_title, TitleSource::Custom),
            ("ai-title", _) => self.offer_title(record.ai_title, TitleSource::Generated),
            // A summary ahead of the conversation may be of any other session in the project.
            ("summary", _) if self.out.digest.last_uuid.is_some() => {
                self.offer_title(record.summary, TitleSource::Generated);
            }
            _ => {}
        }
        // Only a fork's responses show where they come from, so all before one goes with it.
        if self.is_inherited(record) && !self.has_own_response {
            self.out.forget();
        }
    }

    /// Also returns the charges that have not been taken.
    pub(super) fn finish(mut self) -> (Digest, Vec<Charge>) {
        for said in self.speech.finish() {
            self.note_said(said, Field::default());
        }
        let first_prompt = self.out.digest.prompts.first().map(|prompt| title_of(&prompt.text));
        let mut digest = self.out.finish(first_prompt.or(self.fallback_title));
        let charges = match self.dialect {
            Dialect::Journal => {
                let frontier = Some(Box::new(self.repeats.frontier));
                digest.last_response.get_or_insert_default().frontier = frontier;
                self.usage_records.finish(&mut digest)
            }
            _ => Vec::new(),
        };
        (digest, charges)
    }

    fn note_lineage(&mut self, record: &Record) {
        let Some(id) = record.session_id.id().filter(|_| record.uuid.is_present()) else { return };
        // Older versions copy a parent's records as they are, so that they still name it.
        if let Some(parent) = self.speaker.take_if(|speaker| speaker != id) {
            self.out.digest.parent_session_id = Some(parent);
            (self.out.own, self.out.subagents, self.has_own_response) = Default::default();
            self.out.forget();
        }
        self.speaker.get_or_insert_with(|| id.to_owned());
        let source = record.forked_from.parse::<Record>().and_then(|from| from.session_id.id());
        let parent = source.or(record.request_session_id.id()).filter(|parent| *parent != id);
        set(&mut self.out.digest.parent_session_id, parent);
    }

    fn note_stamp(&mut self, record: &Record) {
        let digest = &mut self.out.digest;
        set(&mut digest.session_id, record.session_id.id());
        set(&mut digest.git_branch, record.git_branch.id());
        set(&mut self.turn_id, record.prompt_id.id());
        let Some(uuid) = record.uuid.id() else { return };
        digest.first_uuid.get_or_insert_with(|| uuid.to_owned());
        set(&mut digest.last_uuid, Some(uuid));
        if let Some(time) = record.timestamp.time() {
            digest.first_timestamp.get_or_insert(time);
            digest.last_timestamp = Some(time);
        }
    }

    fn note_said(&mut self, Said { message, skill }: Said, uuid: Field) {
        let (line, timestamp) = (message.line, message.timestamp);
        if message.kind == MessageKind::Notification
            && let Some(id) = inside(&message.text, "task-id")
            && let Some(call) = (self.out.digest.subagent_calls.iter_mut())
                .rfind(|call| call.agent_id.as_deref() == Some(id))
        {
            call.completed_at = timestamp;
        }
        if !message.is_prompt() {
            return;
        }
        self.usage_records.end_turn();
        if let Some(name) = skill {
            self.note_skill(&name, None, uuid, line, timestamp);
        }
        self.fallback_title.get_or_insert_with(|| title_of(&message.text));
        self.out.add_prompt(message);
    }

    fn read_response(&mut self, row: &ApiMessage, record: &Record, line: u64) {
        if row.is_synthetic() {
            return;
        }
        set(&mut self.out.digest.model, record.model());
        row.tokens().into_iter().for_each(|tokens| self.out.note_context(tokens));
        if self.is_inherited(record) {
            return;
        }
        self.has_own_response = true;
        if let Some(tokens) = row.tokens() {
            self.out.add_tokens(row.id.id(), tokens);
            if self.dialect == Dialect::Journal {
                self.usage_records.add_response(row.id.id(), tokens);
            }
        }
        for block in row.blocks("tool_use") {
            self.out.digest.starts_mid_turn |= self.out.digest.prompt_count == 0;
            self.read_call(block, record, line);
        }
    }

    fn read_call(&mut self, block: &Block, record: &Record, line: u64) {
        let arguments = || block.input.parse::<Arguments>().unwrap_or_default();
        let short = |field: Field| field.text().map(|text| headline(&text, SHORT_LENGTH));
        match tools::of(self.dialect).kind(block.name.word()) {
            ToolKind::Edit => self.open_edit(block),
            ToolKind::Task => {
                let Some(call) = self.out.subagent_call(block.id.word()) else { return };
                let arguments = arguments();
                call.agent_type = short(arguments.subagent_type);
                call.description = short(arguments.description);
                call.started_at = record.timestamp.time();
            }
            _ if block.name.word() == "Skill" => {
                let Arguments { skill, command, .. } = arguments();
                if let Some(name) = skill.text().or_else(|| command.text()) {
                    self.note_skill(
                        &name,
                        block.id.id(),
                        record.uuid,
                        line,
                        record.timestamp.time(),
                    );
                }
            }
            _ => {}
        }
    }

    fn read_result(&mut self, block: &Block, record: &Record) {
        self.close_edit(block);
        let outcome = record.tool_use_result.get();
        let persisted = outcome.map_or("", |outcome| outcome.persisted_output_path.json());
        for name in spilled_names(block.content.json()).chain(spilled_names(persisted)) {
            if self.out.is_room_in(|digest| &digest.spilled_files, name) {
                self.out.digest.spilled_files.insert(name.to_owned());
            }
        }

        let agent_id = outcome.and_then(|outcome| outcome.agent_id.id());
        // A result with no call in sight is this session's only if the part began within a turn.
        let is_stray = agent_id.is_some() && self.fallback_title.is_none();
        if (is_stray || self.out.known_subagent_call(block.tool_use_id.word()).is_some())
            && let Some(call) = self.out.subagent_call(block.tool_use_id.word())
        {
            set(&mut call.agent_id, agent_id.filter(|id| is_safe_id(id)));
            set(&mut call.agent_type, outcome.and_then(|outcome| outcome.agent_type.id()));
            if outcome.is_none_or(|outcome| outcome.status.word() != "async_launched") {
                call.completed_at = record.timestamp.time();
            }
        }
    }

    fn read_progress(&mut self, record: &Record) {
        let Some(progress) = record.data.get().filter(|_| !record.is_inherited()) else { return };
        if let Some(row) = progress.message.get().and_then(|nested| nested.message.get()) {
            self.read_subagent_row(row);
        }
        if let Some(call) = self.out.known_subagent_call(record.parent_tool_use_id.word()) {
            set(&mut call.agent_id, progress.agent_id.id().filter(|id| is_safe_id(id)));
        }
    }

    fn read_subagent_row(&mut self, row: &ApiMessage) {
        if let Some(tokens) = row.tokens() {
            self.out.subagents.add(row.id.id(), tokens);
        }
        for block in row.blocks("tool_use") {
            if TOOLS.kind(block.name.word()) == ToolKind::Edit {
                self.open_edit(block);
            }
        }
        row.blocks("tool_result").for_each(|block| self.close_edit(block));
    }

    fn open_edit(&mut self, call: &Block) {
        let Arguments { file_path, notebook_path, path, .. } =
            call.input.parse().unwrap_or_default();
        let path = file_path.text().or_else(|| notebook_path.text()).or_else(|| path.text());
        if let Some(path) = path {
            self.out.open_edit(call.id.word(), path);
        }
    }

    fn close_edit(&mut self, result: &Block) {
        self.out.close_edit(result.tool_use_id.word(), result.is_error.is_true());
    }

    fn note_skill(
        &mut self,
        name: &str,
        tool_use_id: Option<&str>,
        uuid: Field,
        line: u64,
        timestamp: Option<Timestamp>,
    ) {
        if self.out.has_room(SHORT_LENGTH) {
            self.out.digest.skill_uses.push(SkillUse {
                name: headline(name.trim_start_matches('/'), SHORT_LENGTH),
                tool_use_id: tool_use_id.map(str::to_owned),
                uuid: uuid.id().map(str::to_owned),
                turn_id: self.turn_id.clone(),
                line,
                timestamp,
            });
        }
    }

    fn offer_title(&mut self, text: Field, source: TitleSource) {
        self.out.offer_title(&text.text().unwrap_or_default(), source);
    }
}

fn title_of(prompt: &str) -> String {
    // Claude Code writes these words when the user accepts a plan, and the plan's heading follows.
    let heading = prompt
        .strip_prefix("Implement the following plan:")
        .and_then(|plan| plan.trim_start().strip_prefix("# ")?.lines().next());
    headline(heading.unwrap_or(prompt), TITLE_LENGTH)
}

/// Replaces a value if there is a new one, reusing its memory.
fn set(slot: &mut Option<String>, value: Option<&str>) {
    if let Some(value) = value {
        value.clone_into(slot.get_or_insert_default());
    }
}
