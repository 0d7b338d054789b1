//! What an agent says, is told, and notes in its conversation.

use std::fmt;

use backtrail_transcript::field::fingerprint;
use backtrail_transcript::recovery::Record;
use serde::{Deserialize as _, Serialize};
use serde_json::Value;

use crate::record::message::{
    Answer, Assistant, Block, Compaction, Head, Kind, Marks, Reply, Response, Said, Snip, System,
    User, WITH_ATTACHMENTS, Whole,
};
use crate::record::{Given, fields, holding, set};
use crate::{Attachment, Error, Result};

/// One message. It gets its id when it is made, and the journal stores an id only once.
///
/// The journal sets its parent and stamp, so a message never says where it belongs.
///
/// ```
/// # use backtrail_journal::Message;
/// # use serde_json::json;
/// let call = json!({"type": "tool_use", "id": "c1", "name": "shell", "input": {"command": "ls"}});
/// let reply = Message::assistant(json!([call])).response("msg_01", "my-model");
/// let result = Message::tool_result(&reply, "c1", Ok("README.md"));
/// assert_eq!(result.json()["sourceToolAssistantUUID"], reply.uuid());
/// ```
#[derive(Clone, PartialEq)]
pub struct Message(Value);

/// A piece of a user's message.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Part {
    /// What the user wrote.
    Text(String),
    /// A file from [`Journal::import`](crate::Journal::import).
    Attachment(Attachment),
}

impl Message {
    fn new(head: &Head, body: impl Serialize) -> Self {
        Self(fields(Whole { head, body }).into())
    }

    fn holding(head: &Head, body: impl Serialize, place: &str, given: Value) -> Self {
        Self(holding(Whole { head, body }, place, given))
    }

    /// A user's text.
    pub fn user(text: impl Into<String>) -> Self {
        let body = User::Text { message: Said::User { content: "" } };
        Self::holding(&Head::new(Kind::User), body, "/message/content", text.into().into())
    }

    /// A user's text and attachments, in their order.
    pub fn user_parts(parts: impl IntoIterator<Item = Part>) -> Self {
        let block = |part| match part {
            Part::Text(text) => Block::Text { text },
            Part::Attachment(attachment) => Block::Attachment(attachment),
        };
        let message = Said::User { content: parts.into_iter().map(block).collect() };
        Self::new(&Head::new(Kind::User), User::Parts { message, record_version: WITH_ATTACHMENTS })
    }

    /// A model's text, or its list of blocks such as `text`, `thinking` and `tool_use`.
    pub fn assistant(content: impl Into<Value>) -> Self {
        let head = Head::new(Kind::Assistant);
        let message =
            Reply::Assistant { content: Given, response: Response { id: &head.uuid, model: None } };
        Self::holding(&head, Assistant { message }, "/message/content", content.into())
    }

    /// Names the API response and the model that an assistant's message is from.
    ///
    /// A response may be stored as several messages as it streams in. Give each the same id,
    /// and give a retry another: a load brings back all that share one.
    pub fn response(mut self, id: &str, model: &str) -> Self {
        if let Some(message) = self.0.get_mut("message") {
            set(message, Response { id, model: Some(model) });
        }
        self
    }

    /// What the call `call_id` of the message `caller` gave, or how it failed.
    pub fn tool_result<T: Into<Value>>(
        caller: &Self,
        call_id: &str,
        outcome: std::result::Result<T, T>,
    ) -> Self {
        let block =
            Answer::ToolResult { tool_use_id: call_id, is_error: outcome.is_err(), content: Given };
        let body = User::Result { message: Said::User { content: [block] }, caller: caller.uuid() };
        let content = outcome.unwrap_or_else(|error| error).into();
        Self::holding(&Head::new(Kind::User), body, "/message/content/0/content", content)
    }

    /// Something that the agent itself puts in the conversation.
    pub fn system(subtype: &str, text: impl Into<String>) -> Self {
        Self::new(&Head::new(Kind::System), System::Text { subtype, content: &text.into() })
    }

    /// Cuts messages out of the history. They stay in the file, and are never loaded again.
    ///
    /// The assistant's messages of one response go together or not at all.
    pub fn snip<'a>(removed: impl IntoIterator<Item = &'a Self>) -> Self {
        let snip_metadata = Snip { removed_uuids: removed.into_iter().map(Self::uuid).collect() };
        Self::new(&Head::new(Kind::System), System::Snip { snip_metadata })
    }

    /// Says how many messages the agent holds, for a later load to compare its own count with.
    pub fn count(held: usize) -> Self {
        Self::new(&Head::new(Kind::System), System::TurnDuration { message_count: held })
    }

    pub(crate) fn boundary(compact_metadata: Compaction) -> Self {
        Self::new(&Head::new(Kind::System), System::CompactBoundary { compact_metadata })
    }

    pub(crate) fn marked(mut self, marks: Marks) -> Self {
        set(&mut self.0, marks);
        self
    }

    /// Takes a whole record, which needs a `type` and a `uuid`.
    pub fn from_json(record: Value) -> Result<Self> {
        let message = Self(record);
        message.check().map(|()| message)
    }

    /// Sets a field of the record, such as `promptId` or one of the agent's own.
    pub fn with(mut self, key: &str, value: impl Into<Value>) -> Self {
        self.0[key] = value.into();
        self
    }

    /// Its id.
    pub fn uuid(&self) -> &str {
        self.0["uuid"].as_str().unwrap_or_default()
    }

    /// Its `type`: `user`, `assistant` or `system`.
    pub fn kind(&self) -> &str {
        self.0["type"].as_str().unwrap_or_default()
    }

    /// Its text, with a line break between blocks.
    pub fn text(&self) -> String {
        self.texts().collect::<Vec<_>>().join("\n")
    }

    /// Its attachments, in their order.
    pub fn attachments(&self) -> Vec<Attachment> {
        self.blocks("attachment").filter_map(Attachment::parse).collect()
    }

    /// The whole record, which is an object.
    pub fn json(&self) -> &Value {
        &self.0
    }

    pub(crate) fn of_record(record: Record) -> Self {
        Self(record.value)
    }

    pub(crate) fn json_mut(&mut self) -> &mut Value {
        &mut self.0
    }

    /// The fingerprint of its id.
    pub(crate) fn key(&self) -> u64 {
        fingerprint(self.uuid())
    }

    /// Copies a boundary for a file in which what it kept simply follows its summary.
    pub(crate) fn without_segment(&self) -> Self {
        let mut boundary = self.clone();
        if let Some(metadata) = boundary.0.get_mut("compactMetadata").and_then(Value::as_object_mut)
        {
            metadata.shift_remove("preservedSegment");
        }
        boundary
    }

    pub(crate) fn is_snip(&self) -> bool {
        self.kind() == "system" && self.0.get("snipMetadata").is_some()
    }

    pub(crate) fn is_talk(&self) -> bool {
        matches!(self.kind(), "user" | "assistant")
    }

    pub(crate) fn is_boundary(&self) -> bool {
        self.kind() == "system" && self.0["subtype"] == "compact_boundary"
    }

    pub(crate) fn is_result(&self) -> bool {
        self.kind() == "user" && self.blocks("tool_result").next().is_some()
    }

    /// The first thing in it that the user typed.
    pub(crate) fn prompt(&self) -> Option<&str> {
        let is_added = self.0["isMeta"] == true || self.0["isCompactSummary"] == true;
        let is_typed = |text: &&str| {
            let tag = text.strip_prefix('<').filter(|_| text.ends_with('>'));
            let is_wrapped = tag.is_some_and(|tag| tag.starts_with(char::is_alphabetic));
            !text.is_empty() && !is_wrapped && !text.starts_with("[Request interrupted")
        };
        (self.kind() == "user" && !is_added).then(|| self.texts().map(str::trim).find(is_typed))?
    }

    fn texts(&self) -> impl Iterator<Item = &str> {
        let plain = self.0["message"]["content"].as_str().or_else(|| self.0["content"].as_str());
        plain.into_iter().chain(self.blocks("text").filter_map(|block| block["text"].as_str()))
    }

    fn all_blocks(&self) -> &[Value] {
        self.0["message"]["content"].as_array().map_or(&[], Vec::as_slice)
    }

    fn blocks(&self, kind: &str) -> impl Iterator<Item = &Value> {
        self.all_blocks().iter().filter(move |block| block["type"] == kind)
    }

    /// Refuses a message that could not be loaded again as it is.
    pub(crate) fn check(&self) -> Result<()> {
        let uuid = self.uuid();
        let needs_escape = |c: char| c < ' ' || c == '"' || c == '\\';
        if !(1..=256).contains(&uuid.len()) || uuid.contains(needs_escape) {
            return Err(Error::InvalidRecord("needs a `uuid` of 1 to 256 plain bytes"));
        }
        let is_stored = self.0["type"].is_string() && Kind::deserialize(&self.0["type"]).is_ok();
        if !is_stored && self.kind() != "progress" {
            return Err(self.invalid("has a `type` that no message has"));
        }
        self.check_blocks().map(drop)
    }

    /// Checks the blocks against the record's version, and says whether it can hold attachments.
    pub(crate) fn check_blocks(&self) -> Result<bool> {
        let is_typed = |block: &Value| match block["type"].as_str() {
            Some("text") => block["text"].is_string(),
            _ => Attachment::parse(block).is_some(),
        };
        let reason = match self.0.get("recordVersion").map(Value::as_u64) {
            None | Some(Some(1)) if self.blocks("attachment").next().is_none() => return Ok(false),
            None | Some(Some(1)) => "has an attachment, which needs `recordVersion` 2",
            Some(Some(WITH_ATTACHMENTS)) if self.kind() != "user" => {
                "is no user's, and has version 2"
            }
            Some(Some(WITH_ATTACHMENTS)) if self.all_blocks().iter().all(is_typed) => {
                return Ok(true);
            }
            Some(Some(WITH_ATTACHMENTS)) => "has a block that is neither text nor a manifest",
            Some(_) => "has a `recordVersion` that this version does not know",
        };
        Err(self.invalid(reason))
    }

    pub(crate) fn invalid(&self, reason: &'static str) -> Error {
        Error::InvalidMessage { uuid: self.uuid().into(), reason }
    }
}

/// Leaves out the content, which may hold secrets.
impl fmt::Debug for Message {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Message({:?}, {:?})", self.kind(), self.uuid())
    }
}
