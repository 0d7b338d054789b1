//! Reads the subagents of a session that the index has found.

use std::ops::ControlFlow;

use backtrail_agents::{Agent, Redacting};
use backtrail_redact::{Format, Redactor};
use backtrail_search::{Outline, Session, Turn};
use backtrail_transcript::Message;

use crate::explain::{Subagents, scan, until_enough};
use crate::{Recorder, Result};

/// Reads the subagents of one session. Keep it for many calls: it remembers where it has looked.
pub struct SessionSubagents<'a> {
    recorder: &'a Recorder,
    session: &'a Session,
    /// There are none if no agent is known.
    files: Option<(&'static dyn Agent, Subagents<'a>)>,
    redactor: Option<Redactor>,
}

impl Recorder {
    /// Prepares to read a session's subagents. It reads nothing yet.
    pub fn subagents_of<'a>(
        &'a self,
        session: &'a Session,
        outline: &'a Outline,
    ) -> SessionSubagents<'a> {
        let files = backtrail_agents::by_name(&session.agent).map(|agent| {
            (agent, Subagents::new(self, agent, &session.id, None).held_by(&outline.checkpoints))
        });
        SessionSubagents { recorder: self, session, files, redactor: None }
    }
}

impl SessionSubagents<'_> {
    /// Hands over the messages of the subagent that a call of `turn` started, all redacted, until
    /// `each` has had enough. It says whether there were any.
    ///
    /// `call` is the id of a call of the kind [`Task`](backtrail_transcript::ToolKind::Task),
    /// which may be a subagent's own. Damaged data can form a cycle, so limit the depth.
    pub fn read(
        &mut self,
        turn: &Turn,
        call: &str,
        each: &mut dyn FnMut(Message) -> Result<ControlFlow<()>>,
    ) -> Result<bool> {
        let Some((agent, files)) = &mut self.files else { return Ok(false) };
        let (agent, mut has_any) = (*agent, false);
        let mut each = |message| {
            has_any = true;
            each(message)
        };
        let redactor = self.redactor.take().map_or_else(|| self.recorder.redactor(), Ok)?;
        let redactor = self.redactor.insert(redactor);
        if let Some(file) = files.open(call)? {
            let stream = redactor.stream(Format::JsonLines(agent.places()));
            scan(agent, &mut Redacting::new(file, stream), 1, &mut each)?;
        } else if let Some(place) = &turn.place {
            self.recorder.open_with(redactor, self.session, place, turn.line, |part| {
                until_enough(&mut each, |each| agent.inline_subagent(part, turn.line, call, each))
            })?;
        }
        Ok(has_any)
    }
}
