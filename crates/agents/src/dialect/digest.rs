//! Sums up a part of a transcript in one pass.

use std::io::{self, Read};

use backtrail_transcript::{MessageKind, ToolCall, ToolKind, Usage};

use super::{Dialect, Entry, Fact, scan};
use crate::assembler::Stamp;
use crate::compiler::{Compiler, SHORT_LENGTH, TITLE_LENGTH};
use crate::event::is_safe_id;
use crate::text::headline;
use crate::tools::{first_of, path_of};
use crate::{Digest, LastResponse, SubagentCall};

pub(super) fn read(
    dialect: &dyn Dialect,
    part: &mut dyn Read,
    first_line: u64,
    previous: Option<&LastResponse>,
) -> io::Result<Digest> {
    let mut reader = Reader { out: Compiler::after(previous), first_prompt: None };
    let findings = scan::entries(dialect, part, first_line, |entry| {
        reader.read(entry);
        Ok(())
    })?;
    Ok(Digest { findings, ..reader.finish() })
}

#[derive(Default)]
pub(super) struct Reader {
    out: Compiler,
    first_prompt: Option<String>,
}

impl Reader {
    pub(super) fn read(&mut self, mut entry: Entry) {
        note_stamp(&mut self.out.digest, &entry);
        for fact in std::mem::take(&mut entry.facts).into_iter().filter(|_| !entry.is_copy) {
            if let (Fact::Say(MessageKind::Prompt, text), false) = (&fact, entry.is_aside) {
                self.first_prompt.get_or_insert_with(|| headline(text, TITLE_LENGTH));
            }
            note_aside(&mut self.out.digest, &fact, &entry);
            note(&mut self.out, fact, &entry);
        }
    }

    pub(super) fn finish(self) -> Digest {
        self.out.finish(self.first_prompt)
    }
}

fn note_stamp(digest: &mut Digest, entry: &Entry) {
    if let Some(id) = entry.id.as_ref().filter(|id| is_safe_id(id)) {
        digest.first_uuid.get_or_insert_with(|| id.clone());
        digest.last_uuid = Some(id.clone());
    }
    // A planted file's first line is dated later than its conversation.
    if let Some(time) = entry.time.filter(|_| entry.opening().is_none()) {
        digest.first_timestamp.get_or_insert(time);
        digest.last_timestamp = digest.last_timestamp.max(Some(time));
    }
}

/// Adds to what is known of a subagent whose records are in its parent's file.
fn note_aside(digest: &mut Digest, fact: &Fact, entry: &Entry) {
    if !entry.is_aside {
        return;
    }
    let is_its = |call: &&mut SubagentCall| call.agent_id == entry.agent_id;
    match (digest.subagent_calls.iter_mut().rfind(is_its), fact) {
        (Some(call), &Fact::Tokens(_, [input, written, read, output])) => {
            call.usage += Usage::of_call(input, written, read, output);
        }
        (Some(call), Fact::Reply(reply)) => {
            let edits = reply.calls.iter().filter(|call| call.kind == ToolKind::Edit);
            call.written_paths.extend(edits.filter_map(path_of).map(str::to_owned));
        }
        _ => {}
    }
}

fn note(out: &mut Compiler, fact: Fact, entry: &Entry) {
    match fact {
        Fact::Opening(opening) => {
            let digest = &mut out.digest;
            digest.session_id = opening.session_id.or(digest.session_id.take());
            digest.parent_session_id = opening.parent_id.or(digest.parent_session_id.take());
        }
        Fact::Branch(branch) => out.digest.git_branch = Some(branch),
        Fact::Title(text, source) => out.offer_title(&text, source),
        Fact::Model(model) if !entry.is_aside => out.digest.model = Some(model),
        _ if entry.is_inherited => {}
        Fact::Tokens(id, tokens) if entry.is_aside => {
            out.subagents.add(id.as_deref(), tokens);
        }
        Fact::Tokens(id, tokens) => {
            out.note_context(tokens);
            out.add_tokens(id.as_deref(), tokens);
        }
        Fact::Say(MessageKind::Prompt, text) if !entry.is_aside => {
            let at = Stamp { line: entry.line, time: entry.time };
            out.add_prompt(at.message(MessageKind::Prompt, text));
        }
        Fact::Reply(reply) => reply.calls.iter().for_each(|call| note_call(out, call, entry)),
        Fact::Result { call_id, is_error, .. } => {
            out.close_edit(&call_id, is_error);
            if let Some(call) = out.known_subagent_call(&call_id) {
                call.completed_at = entry.time;
            }
        }
        Fact::Subagent { call_id, agent_id } if is_safe_id(&agent_id) => {
            if let Some(call) = out.subagent_call(&call_id) {
                call.agent_id = Some(agent_id);
            }
        }
        _ => {}
    }
}

fn note_call(out: &mut Compiler, call: &ToolCall, entry: &Entry) {
    out.digest.starts_mid_turn |= out.digest.prompt_count == 0;
    if let (ToolKind::Edit, Some(path)) = (call.kind, path_of(call)) {
        out.open_edit(&call.id, path.to_owned());
    } else if call.kind == ToolKind::Task
        && let Some(task) = out.subagent_call(&call.id)
    {
        let short = |keys| first_of(&call.input, keys).map(|text| headline(text, SHORT_LENGTH));
        task.agent_type = short(&["subagent_type", "agent_type", "agent_name"]);
        task.description = short(&["description", "message", "prompt"]);
        task.started_at = task.started_at.or(entry.time);
    }
}
