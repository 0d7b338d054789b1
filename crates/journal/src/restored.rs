//! What a stored session hands back.

use std::fmt;

use backtrail_transcript::recovery::{Metadata, MissingResults, ModelView, Record};
use backtrail_transcript::{Findings, Usage};
use serde_json::Value;

use crate::load::Loaded;
use crate::{Message, WorktreeOutcome};

/// The state of a session as it was started. For a new one it is empty.
#[derive(Clone, Default)]
#[non_exhaustive]
pub struct Restored {
    /// The live messages, in order.
    pub conversation: Vec<Message>,
    /// The sum of every [`Note::Usage`](crate::Note::Usage).
    pub usage: Usage,
    /// The user's title, or else a generated one.
    pub title: Option<String>,
    /// The tag.
    pub tag: Option<String>,
    /// The last prompt before the last compaction or close, in up to 200 characters.
    pub last_prompt: Option<String>,
    /// The saved mode. See also [`Self::mode_differs`].
    pub mode: Option<String>,
    /// The saved agent. See also [`Self::choose_agent`].
    pub agent: Option<String>,
    /// What became of the work tree.
    pub worktree: WorktreeOutcome,
    /// Whether the directory may have changed, so that whatever was read from it is stale.
    pub drop_caches: bool,
    /// All the metadata: file history, replacements, quarantined attachments, turns' results.
    pub metadata: Metadata,
    /// How many more messages there are before the last [`Message::count`] than that says.
    pub count_delta: Option<i64>,
    /// The damage that the file has. Show it to the user.
    pub findings: Findings,
}

/// An agent that the caller could run.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Agent<'a> {
    /// Its name.
    pub name: &'a str,
    /// The model that it asks for, if any.
    pub model: Option<&'a str>,
}

impl<'a> Agent<'a> {
    /// Describes an agent by its name, and the model that it asks for, if any.
    pub fn new(name: &'a str, model: Option<&'a str>) -> Self {
        Self { name, model }
    }
}

/// Which agent is to run a restored session.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct AgentChoice<'a> {
    /// Its name.
    pub agent: Option<&'a str>,
    /// The user's model, or else that of the saved agent.
    pub model: Option<&'a str>,
    /// Whether there is none, so that the state of any earlier agent must go.
    pub clear_state: bool,
}

impl Restored {
    pub(crate) fn of(loaded: &mut Loaded) -> Self {
        let text = |record: Option<&Value>, key: &str| {
            record?[key].as_str().filter(|text| !text.is_empty()).map(str::to_owned)
        };
        let last = |kind, key| text(loaded.tail.get(kind), key);
        Self {
            usage: loaded.usage.clone(),
            title: last("custom-title", "customTitle")
                .or_else(|| text(loaded.generated_title.as_ref(), "aiTitle")),
            tag: last("tag", "tag"),
            last_prompt: last("last-prompt", "lastPrompt"),
            mode: last("mode", "mode"),
            agent: last("agent-setting", "agentSetting"),
            count_delta: loaded.rest.count_delta,
            conversation: std::mem::take(&mut loaded.conversation),
            metadata: std::mem::take(&mut loaded.rest.metadata),
            findings: std::mem::take(&mut loaded.rest.findings),
            ..Self::default()
        }
    }

    /// The conversation as a model may be sent it, in which every call has exactly one result.
    ///
    /// A call with no recorded result may or may not have taken effect. If no call of its response
    /// has one, they are left out; otherwise it gets an error that says so. That error has no id,
    /// and cannot be stored.
    pub fn model_view(&self) -> Vec<Message> {
        messages(ModelView::of(&self.records()))
    }

    /// Like [`Self::model_view`], but names the calls in place of making up such errors.
    pub fn strict_model_view(&self) -> Result<Vec<Message>, MissingResults> {
        ModelView::strict(&self.records()).map(messages)
    }

    fn records(&self) -> Vec<Record> {
        self.conversation.iter().map(|message| Record::new(message.json().clone())).collect()
    }

    /// Whether a mode was saved that is not `current`. If so, switch to it, load the agents of that
    /// mode, and tell the user.
    pub fn mode_differs(&self, current: &str) -> bool {
        self.mode.as_ref().is_some_and(|saved| saved != current)
    }

    /// Chooses the agent that the user named, or else the saved one if it is still `available`.
    pub fn choose_agent<'a>(
        &self,
        named: Option<&'a str>,
        user_model: Option<&'a str>,
        available: &[Agent<'a>],
    ) -> AgentChoice<'a> {
        let is_saved =
            |agent: &&Agent| named.is_none() && self.agent.as_deref() == Some(agent.name);
        let saved = available.iter().find(is_saved);
        let agent = named.or(saved.map(|agent| agent.name));
        let model = user_model.or(saved.and_then(|agent| agent.model));
        AgentChoice { agent, model, clear_state: agent.is_none() }
    }
}

fn messages(view: ModelView) -> Vec<Message> {
    view.records.into_iter().map(Message::of_record).collect()
}

/// Leaves out all text, which may hold secrets.
impl fmt::Debug for Restored {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut restored = f.debug_struct("Restored");
        restored.field("conversation", &self.conversation).field("findings", &self.findings);
        restored.finish_non_exhaustive()
    }
}
