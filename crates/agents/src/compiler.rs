//! Fills the lists of a [`Digest`] in bounded memory.

use std::collections::{BTreeSet, HashMap, VecDeque};

use backtrail_transcript::Message;

use crate::event::is_safe_id;
use crate::tally::Tally;
use crate::text::headline;
use crate::{Digest, LastResponse, Prompt, SubagentCall, Title, TitleSource};

/// The bytes that the text of prompts may take, and again those that all lists may.
const ROOM: usize = 8 << 20;
/// What an entry of a list costs beside its text, roughly.
const ENTRY_SIZE: usize = 256;
/// More edits than this are never under way at once.
const MAX_OPEN_EDITS: usize = 256;
const MAX_PATH_LENGTH: usize = 4096;
pub(crate) const TITLE_LENGTH: usize = 80;
/// The length of a description, and of a prompt for which there is no more room.
pub(crate) const SHORT_LENGTH: usize = 200;

/// A digest in the making.
#[derive(Default)]
pub(crate) struct Compiler {
    pub(crate) digest: Digest,
    pub(crate) own: Tally,
    pub(crate) subagents: Tally,
    /// The calls of edit tools that have no result yet, with their paths.
    open_edits: VecDeque<(String, String)>,
    /// The position of each subagent call in the digest, by the call's id.
    subagent_positions: HashMap<String, usize>,
    prompt_bytes: usize,
    list_bytes: usize,
}

impl Compiler {
    pub(crate) fn after(previous: Option<&LastResponse>) -> Self {
        let digest = Digest { last_response: previous.cloned(), ..Digest::default() };
        Self { digest, own: Tally::after(previous), ..Self::default() }
    }

    /// Ends the digest. `first_prompt` is its title for want of a better one.
    pub(crate) fn finish(mut self, first_prompt: Option<String>) -> Digest {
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
        let fallback = first_prompt.map(|text| Title { text, source: TitleSource::FirstPrompt });
        Digest { title: digest.title.or(fallback), ..digest }
    }

    /// Empties the lists, since all so far was inherited.
    pub(crate) fn forget(&mut self) {
        let digest = &mut self.digest;
        (digest.prompt_count, digest.starts_mid_turn, self.prompt_bytes) = (0, false, 0);
        digest.prompts.clear();
        digest.skill_uses.clear();
        digest.subagent_calls.clear();
        digest.written_paths.clear();
        self.subagent_positions.clear();
        self.open_edits.clear();
    }

    pub(crate) fn add_prompt(&mut self, Message { mut text, line, timestamp, .. }: Message) {
        self.digest.prompt_count += 1;
        if self.prompt_bytes + text.len() <= ROOM {
            self.prompt_bytes += text.len();
        } else {
            self.digest.abridged = true;
            text = headline(&text, SHORT_LENGTH);
        }
        if self.has_room(text.len().min(SHORT_LENGTH)) {
            self.digest.prompts.push(Prompt { text, line, timestamp });
        }
    }

    /// Counts one report of a response's tokens.
    pub(crate) fn add_tokens(&mut self, id: Option<&str>, tokens: crate::tally::Tokens) {
        let tokens = self.own.add(id, tokens);
        self.digest.last_response =
            id.map(|id| LastResponse { id: id.into(), tokens, ..LastResponse::default() });
    }

    pub(crate) fn note_context(&mut self, [input, cache_creation, cache_read, _]: [u64; 4]) {
        let context = input.saturating_add(cache_creation).saturating_add(cache_read);
        self.digest.context_tokens = Some(context);
    }

    pub(crate) fn open_edit(&mut self, call_id: &str, path: String) {
        let is_known = |(id, known): &(String, String)| id == call_id && *known == path;
        if path.len() > MAX_PATH_LENGTH || self.open_edits.iter().any(is_known) {
            return;
        }
        self.open_edits.push_back((call_id.to_owned(), path));
        if self.open_edits.len() > MAX_OPEN_EDITS
            && let Some((_, path)) = self.open_edits.pop_front()
        {
            self.note_written(path);
        }
    }

    pub(crate) fn close_edit(&mut self, call_id: &str, is_error: bool) {
        let position = self.open_edits.iter().position(|(id, _)| id == call_id);
        if let Some((_, path)) = position.and_then(|position| self.open_edits.remove(position))
            && !is_error
        {
            self.note_written(path);
        }
    }

    fn note_written(&mut self, path: String) {
        if self.is_room_in(|digest| &digest.written_paths, &path) {
            self.digest.written_paths.insert(path);
        }
    }

    /// The subagent call with this id, if it has been seen.
    pub(crate) fn known_subagent_call(&mut self, id: &str) -> Option<&mut SubagentCall> {
        self.digest.subagent_calls.get_mut(*self.subagent_positions.get(id)?)
    }

    /// Finds or adds the subagent call with this id.
    pub(crate) fn subagent_call(&mut self, id: &str) -> Option<&mut SubagentCall> {
        if is_safe_id(id)
            && !self.subagent_positions.contains_key(id)
            && self.has_room(2 * SHORT_LENGTH)
        {
            let calls = &mut self.digest.subagent_calls;
            self.subagent_positions.insert(id.to_owned(), calls.len());
            calls.push(SubagentCall { tool_use_id: id.to_owned(), ..SubagentCall::default() });
        }
        self.known_subagent_call(id)
    }

    pub(crate) fn offer_title(&mut self, text: &str, source: TitleSource) {
        let title = Title { text: headline(text, TITLE_LENGTH), source };
        if !title.text.is_empty()
            && self.digest.title.as_ref().is_none_or(|old| title.replaces(old))
        {
            self.digest.title = Some(title);
        }
    }

    /// Takes the room for `entry` in a set, unless it is there already or there is none.
    pub(crate) fn is_room_in(
        &mut self,
        set: fn(&Digest) -> &BTreeSet<String>,
        entry: &str,
    ) -> bool {
        !set(&self.digest).contains(entry) && self.has_room(entry.len())
    }

    /// Takes the room for one more entry with this much text, if there is any.
    pub(crate) fn has_room(&mut self, length: usize) -> bool {
        self.list_bytes += ENTRY_SIZE + length;
        self.digest.abridged |= self.list_bytes > ROOM;
        self.list_bytes <= ROOM
    }
}
