//! Sums up a part of a transcript in one pass.

use std::collections::{BTreeSet, HashMap, VecDeque};
use std::io::{self, Read};

use backtrail_transcript::{MessageKind, ToolKind};
use jiff::Timestamp;

use super::record::{self, ApiMessage, Block, Record};
use super::side_files::spilled_names;
use super::speech::{Said, Speech};
use super::tools::{self, Arguments};
use crate::event::is_safe_id;
use crate::field::Field;
use crate::tally::Tally;
use crate::text::{inside, one_line};
use crate::{Digest, LastResponse, Prompt, SkillUse, SubagentCall, Title, TitleSource};

/// The bytes that the text of prompts may take, and again those that all lists may.
const ROOM: usize = 8 << 20;
/// What an entry of a list costs beside its text, roughly.
const ENTRY_SIZE: usize = 256;
/// More edits than this are never under way at once.
const MAX_OPEN_EDITS: usize = 256;
const MAX_PATH_LENGTH: usize = 4096;
const TITLE_LENGTH: usize = 80;
/// The length of a description, and of a prompt for which there is no more room.
const SHORT_LENGTH: usize = 200;

pub(super) fn read(
    part: &mut dyn Read,
    first_line: u64,
    previous: Option<&LastResponse>,
) -> io::Result<Digest> {
    let mut reader = Reader { own: Tally::after(previous), ..Reader::default() };
    reader.digest.last_response = previous.cloned();
    let findings = record::for_each(part, first_line, |record, line| {
        reader.read(record, line);
        Ok(())
    })?;
    Ok(Digest { findings, ..reader.finish() })
}

#[derive(Default)]
struct Reader {
    digest: Digest,
    speech: Speech,
    own: Tally,
    subagents: Tally,
    /// Whether this session has called the model itself. Nothing after that is inherited.
    has_own_response: bool,
    /// The session that the last record of the conversation names.
    speaker: Option<String>,
    /// The title that the first prompt gives, even if it is inherited.
    fallback_title: Option<String>,
    turn_id: Option<String>,
    /// The calls of edit tools that have no result yet, with their paths.
    open_edits: VecDeque<(String, String)>,
    /// The position of each subagent call in the digest, by the call's id.
    subagent_positions: HashMap<String, usize>,
    prompt_bytes: usize,
    list_bytes: usize,
}

impl Reader {
    fn read(&mut self, record: &Record, line: u64) {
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
            ("progress", _) => self.read_progress(record),
            ("custom-title", _) => self.offer_title(record.custom_title, TitleSource::Custom),
            ("ai-title", _) => self.offer_title(record.ai_title, TitleSource::Generated),
            // A summary ahead of the conversation may be of any other session in the project.
            ("summary", _) if self.digest.last_uuid.is_some() => {
                self.offer_title(record.summary, TitleSource::Generated);
            }
            _ => {}
        }
        if record.is_inherited() && !self.has_own_response {
            self.forget_inherited();
        }
    }

    fn finish(mut self) -> Digest {
        for said in self.speech.finish() {
            self.note_said(said, Field::default());
        }
        // A part may end between an edit and its result.
        while let Some((_, path)) = self.open_edits.pop_front() {
            self.note_written(path);
        }
        let mut digest = self.digest;
        digest.usage = self.own.usage();
        let subagents = self.subagents.usage();
        if !subagents.is_empty() {
            digest.usage.add_subagent(&subagents);
        }
        let first_prompt = digest.prompts.first().map(|prompt| title_of(&prompt.text));
        let text = first_prompt.or(self.fallback_title);
        digest.title =
            digest.title.or(text.map(|text| Title { text, source: TitleSource::FirstPrompt }));
        digest
    }

    fn note_lineage(&mut self, record: &Record) {
        let Some(id) = record.session_id.id().filter(|_| record.uuid.is_present()) else { return };
        // Older versions copy a parent's records as they are, so that they still name it.
        if let Some(parent) = self.speaker.take_if(|speaker| speaker != id) {
            self.digest.parent_session_id = Some(parent);
            (self.own, self.subagents, self.has_own_response) = Default::default();
            self.forget_inherited();
        }
        self.speaker.get_or_insert_with(|| id.to_owned());
        let source = record.forked_from.parse::<Record>().and_then(|from| from.session_id.id());
        let parent = source.or(record.request_session_id.id()).filter(|parent| *parent != id);
        set(&mut self.digest.parent_session_id, parent);
    }

    fn note_stamp(&mut self, record: &Record) {
        let digest = &mut self.digest;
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

    /// Only a fork's responses show where they come from, so all before one goes with it.
    fn forget_inherited(&mut self) {
        let digest = &mut self.digest;
        (digest.prompt_count, digest.starts_mid_turn, self.prompt_bytes) = (0, false, 0);
        digest.prompts.clear();
        digest.skill_uses.clear();
        digest.subagent_calls.clear();
        digest.written_paths.clear();
        self.subagent_positions.clear();
        self.open_edits.clear();
    }

    fn note_said(&mut self, Said { message, skill }: Said, uuid: Field) {
        let (line, timestamp) = (message.line, message.timestamp);
        if message.kind == MessageKind::Notification
            && let Some(id) = inside(&message.text, "task-id")
            && let Some(call) = (self.digest.subagent_calls.iter_mut())
                .rfind(|call| call.agent_id.as_deref() == Some(id))
        {
            call.completed_at = timestamp;
        }
        if !message.is_prompt() {
            return;
        }
        if let Some(name) = skill {
            self.note_skill(&name, None, uuid, line, timestamp);
        }
        self.fallback_title.get_or_insert_with(|| title_of(&message.text));
        self.digest.prompt_count += 1;
        let mut text = message.text;
        if self.prompt_bytes + text.len() <= ROOM {
            self.prompt_bytes += text.len();
        } else {
            self.digest.abridged = true;
            text = one_line(&text, SHORT_LENGTH);
        }
        if self.has_room(text.len().min(SHORT_LENGTH)) {
            self.digest.prompts.push(Prompt { text, line, timestamp });
        }
    }

    fn read_response(&mut self, row: &ApiMessage, record: &Record, line: u64) {
        if row.is_synthetic() {
            return;
        }
        set(&mut self.digest.model, row.model.id());
        if let Some([input, cache_creation, cache_read, _]) = row.tokens() {
            let context = input.saturating_add(cache_creation).saturating_add(cache_read);
            self.digest.context_tokens = Some(context);
        }
        if record.is_inherited() {
            return;
        }
        self.has_own_response = true;
        if let Some(tokens) = row.tokens() {
            let tokens = self.own.add(row.id.id(), tokens);
            self.digest.last_response =
                row.id.id().map(|id| LastResponse { id: id.into(), tokens });
        }
        for block in row.blocks("tool_use") {
            self.digest.starts_mid_turn |= self.digest.prompt_count == 0;
            self.read_call(block, record, line);
        }
    }

    fn read_call(&mut self, block: &Block, record: &Record, line: u64) {
        let arguments = || block.input.parse::<Arguments>().unwrap_or_default();
        let short = |field: Field| field.text().map(|text| one_line(&text, SHORT_LENGTH));
        match tools::kind(block.name.word()) {
            ToolKind::Edit => self.open_edit(block),
            ToolKind::Task => {
                let Some(call) = self.subagent_call(block.id) else { return };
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
            if self.is_room_in(|digest| &digest.spilled_files, name) {
                self.digest.spilled_files.insert(name.to_owned());
            }
        }

        let agent_id = outcome.and_then(|outcome| outcome.agent_id.id());
        // A result with no call in sight is this session's only if the part began within a turn.
        let is_stray = agent_id.is_some() && self.fallback_title.is_none();
        if (is_stray || self.subagent_positions.contains_key(block.tool_use_id.word()))
            && let Some(call) = self.subagent_call(block.tool_use_id)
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
        if let Some(&position) = self.subagent_positions.get(record.parent_tool_use_id.word()) {
            let agent_id = progress.agent_id.id().filter(|id| is_safe_id(id));
            set(&mut self.digest.subagent_calls[position].agent_id, agent_id);
        }
    }

    fn read_subagent_row(&mut self, row: &ApiMessage) {
        if let Some(tokens) = row.tokens() {
            self.subagents.add(row.id.id(), tokens);
        }
        for block in row.blocks("tool_use") {
            if tools::kind(block.name.word()) == ToolKind::Edit {
                self.open_edit(block);
            }
        }
        row.blocks("tool_result").for_each(|block| self.close_edit(block));
    }

    fn open_edit(&mut self, call: &Block) {
        let Arguments { file_path, notebook_path, .. } = call.input.parse().unwrap_or_default();
        let path = file_path.text().or_else(|| notebook_path.text());
        let Some(path) = path.filter(|path| path.len() <= MAX_PATH_LENGTH) else { return };
        self.open_edits.push_back((call.id.id().unwrap_or_default().to_owned(), path));
        if self.open_edits.len() > MAX_OPEN_EDITS
            && let Some((_, path)) = self.open_edits.pop_front()
        {
            self.note_written(path);
        }
    }

    fn close_edit(&mut self, result: &Block) {
        let position = self.open_edits.iter().position(|(id, _)| id == result.tool_use_id.word());
        if let Some((_, path)) = position.and_then(|position| self.open_edits.remove(position))
            && !result.is_error.is_true()
        {
            self.note_written(path);
        }
    }

    fn note_written(&mut self, path: String) {
        if self.is_room_in(|digest| &digest.written_paths, &path) {
            self.digest.written_paths.insert(path);
        }
    }

    fn note_skill(
        &mut self,
        name: &str,
        tool_use_id: Option<&str>,
        uuid: Field,
        line: u64,
        timestamp: Option<Timestamp>,
    ) {
        if self.has_room(SHORT_LENGTH) {
            self.digest.skill_uses.push(SkillUse {
                name: one_line(name.trim_start_matches('/'), SHORT_LENGTH),
                tool_use_id: tool_use_id.map(str::to_owned),
                uuid: uuid.id().map(str::to_owned),
                turn_id: self.turn_id.clone(),
                line,
                timestamp,
            });
        }
    }

    /// Finds or adds the subagent call with this id.
    fn subagent_call(&mut self, id: Field) -> Option<&mut SubagentCall> {
        let id = id.id().filter(|id| is_safe_id(id))?;
        if !self.subagent_positions.contains_key(id) && self.has_room(2 * SHORT_LENGTH) {
            let calls = &mut self.digest.subagent_calls;
            self.subagent_positions.insert(id.to_owned(), calls.len());
            calls.push(SubagentCall { tool_use_id: id.to_owned(), ..SubagentCall::default() });
        }
        self.digest.subagent_calls.get_mut(*self.subagent_positions.get(id)?)
    }

    fn offer_title(&mut self, text: Field, source: TitleSource) {
        let title =
            Title { text: one_line(&text.text().unwrap_or_default(), TITLE_LENGTH), source };
        if !title.text.is_empty()
            && self.digest.title.as_ref().is_none_or(|old| title.replaces(old))
        {
            self.digest.title = Some(title);
        }
    }

    /// Takes the room for `entry` in a set, unless it is there already or there is none.
    fn is_room_in(&mut self, set: fn(&Digest) -> &BTreeSet<String>, entry: &str) -> bool {
        !set(&self.digest).contains(entry) && self.has_room(entry.len())
    }

    /// Takes the room for one more entry with this much text, if there is any.
    fn has_room(&mut self, length: usize) -> bool {
        self.list_bytes += ENTRY_SIZE + length;
        self.digest.abridged |= self.list_bytes > ROOM;
        self.list_bytes <= ROOM
    }
}

fn title_of(prompt: &str) -> String {
    // Claude Code writes these words when the user accepts a plan, and the plan's heading follows.
    let heading = prompt
        .strip_prefix("Implement the following plan:")
        .and_then(|plan| plan.trim_start().strip_prefix("# ")?.lines().next());
    one_line(heading.unwrap_or(prompt), TITLE_LENGTH)
}

/// Replaces a value if there is a new one, reusing its memory.
fn set(slot: &mut Option<String>, value: Option<&str>) {
    if let Some(value) = value {
        value.clone_into(slot.get_or_insert_default());
    }
}
