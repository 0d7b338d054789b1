//! The images of one turn.

use std::collections::HashSet;
use std::ops::ControlFlow;

use backtrail_agents::{Image, Sighting, find_images};
use backtrail_transcript::MessageKind;

use super::SessionTurn;
use crate::{Error, Recorder, Result};

/// A turn's images beyond this many bytes are only counted.
const MAX_BYTES: usize = 48 << 20;

/// The images in a turn's prompt and in its tools' results. Those of its subagents are not here.
#[derive(Clone, Debug, Default)]
pub struct TurnImages {
    /// All of them, in order. One's position names it for as long as the turn is stored.
    pub all: Vec<Sighting>,
    /// How many more there are.
    pub left_out: usize,
}

impl TurnImages {
    /// Those in the result of the call with this id, or else in the prompt, with their positions.
    pub fn of<'a>(&'a self, call: Option<&'a str>) -> impl Iterator<Item = (usize, &'a Image)> {
        let own = self.all.iter().enumerate().filter(move |(_, it)| it.call.as_deref() == call);
        own.map(|(position, it)| (position, &it.image))
    }
}

impl Recorder {
    /// Reads a turn's images. For a turn with none, that costs less than reading its messages.
    pub fn turn_images(&self, at: SessionTurn) -> Result<TurnImages> {
        self.turn_images_until(at, u64::MAX)
    }

    /// Reads those up to a line of the transcript, and no further. Their positions are the same.
    pub fn turn_images_until(&self, at: SessionTurn, last_line: u64) -> Result<TurnImages> {
        let SessionTurn { session, outline, turn } = at;
        let (mut images, mut size) = (TurnImages::default(), 0);
        let Some(place) = &turn.place else { return Ok(images) };
        let starts = outline.turns.iter().filter(|it| it.place == turn.place).map(|it| it.line);
        let end =
            starts.filter(|line| *line > turn.line).fold(last_line.saturating_add(1), u64::min);
        let mut keep = |found: Sighting| {
            // Some agents write a message again when it changes.
            if images.all.iter().all(|it| (&it.call, &it.image) != (&found.call, &found.image)) {
                size += found.image.bytes.len();
                if size <= MAX_BYTES { images.all.push(found) } else { images.left_out += 1 }
            }
        };
        self.open_at(session, place, turn.line, |bytes| {
            find_images(bytes, turn.line..end, &mut keep).map_err(Error::Transcript)
        })?;
        if images.all.is_empty() {
            return Ok(images);
        }

        // Those lines may also hold subagents, and turns that are better read elsewhere.
        let (mut calls, mut first_reply) = (HashSet::new(), u64::MAX);
        self.read_session_turn(at, &mut |message| {
            if message.line > last_line {
                return Ok(ControlFlow::Break(()));
            }
            if message.kind == MessageKind::Reply {
                first_reply = first_reply.min(message.line);
            }
            calls.extend(message.tool_calls.into_iter().map(|call| call.id));
            Ok(ControlFlow::Continue(()))
        })?;
        let is_own =
            |it: &Sighting| it.call.as_ref().map_or(it.line < first_reply, |id| calls.contains(id));
        images.all.retain(is_own);
        Ok(images)
    }
}
