//! Results in JSON.

use std::io::{self, Write as _};

use backtrail_transcript::{Findings, Message};

use super::Ui;
use super::words::inert_json;
use crate::error::CommandResult;
use crate::output::Output;
use crate::output::conversations::Transcript;

impl Ui {
    /// Writes the result as JSON.
    pub(crate) fn json(&mut self, value: &impl Output) -> io::Result<()> {
        self.json_text(&(serde_json::to_string_pretty(value)? + "\n"))
    }

    /// Writes a transcript whose lists `read` supplies, since there may be gigabytes of messages.
    pub(crate) fn json_transcript(
        &mut self,
        empty: &Transcript,
        read: impl FnOnce(&mut dyn FnMut(Message) -> io::Result<()>) -> CommandResult<Findings>,
    ) -> CommandResult {
        let outline = serde_json::to_string(empty).map_err(io::Error::from)?;
        self.json_text(outline.strip_suffix(r#"],"findings":[]}"#).expect("its lists come last"))?;
        let mut separator = "\n";
        let findings = read(&mut |message| {
            self.json_text(std::mem::replace(&mut separator, ",\n"))?;
            self.json_text(&serde_json::to_string(&message)?)
        })?;
        let findings = serde_json::to_string(findings.kept()).map_err(io::Error::from)?;
        Ok(self.json_text(&format!("\n],\"findings\":{findings}}}\n"))?)
    }

    fn json_text(&mut self, text: &str) -> io::Result<()> {
        self.out.write_all(inert_json(text).as_bytes())
    }
}
