//! One quick pass over a transcript that may be planted.

use std::io::{self, Read};

use backtrail_redact::MASK;
use backtrail_transcript::LineReader;
use backtrail_transcript::recovery::{Dialect, parser};
use memchr::memmem;
use serde::Deserialize;

use crate::Survey;
use crate::claude_code::record::{Record, Texts as _};
use crate::claude_code::side_files::{SUBAGENTS, TOOL_RESULTS, spilled_names};
use crate::claude_code::withhold::stands_for_paused;
use crate::field::Field;
use crate::placeholder::OMITTED;

/// These two bound the memory, and are far above what a session has.
const MAX_SPILLED_FILES: usize = 100_000;
const MAX_SPELLINGS: usize = 16;
const MAX_PATH_LENGTH: usize = 4096;

#[derive(Deserialize)]
struct Whereabouts<'a> {
    #[serde(default, borrow)]
    cwd: Field<'a>,
}

pub(crate) fn read(dialect: Dialect, transcript: &mut dyn Read, id: &str) -> io::Result<Survey> {
    let (mut lines, mut parser) = (LineReader::new(transcript), parser());
    let mut survey = Survey::default();
    let markers = [SUBAGENTS, TOOL_RESULTS].map(|folder| format!("/{id}/{folder}/"));
    while let Some(line) = lines.next_line()? {
        let text = String::from_utf8_lossy(line.bytes);
        survey.has_masks |= memmem::find(line.bytes, MASK.as_bytes()).is_some();
        if survey.start_dir.is_none() {
            // Another record may follow on the same line.
            let mut first = serde_json::Deserializer::from_str(&text);
            let whereabouts = Whereabouts::deserialize(&mut first).ok();
            survey.start_dir = whereabouts.and_then(|record| record.cwd.text());
        }
        for marker in &markers {
            for at in memmem::find_iter(text.as_bytes(), marker) {
                note_side_folder(&mut survey, last_word(&text[..=at + id.len()]));
            }
        }
        for record in &parser.parse::<Record>(&line) {
            note_record(&mut survey, record);
            // A journal takes a message back by removing it, and is then not behind an older copy.
            if dialect == Dialect::Journal && survey.has_talk {
                survey.last_talk = survey.last_talk.max(record.timestamp.time());
            }
            let outcome = record.tool_use_result.get();
            // Unlike one in running text, this path is known to its start, spaces and all.
            let path = outcome.and_then(|outcome| outcome.persisted_output_path.text());
            if let Some((path, at)) = path.as_ref().and_then(|p| Some((p, p.find(&markers[1])?))) {
                note_side_folder(&mut survey, &path[..=at + id.len()]);
            }
        }
        let own = memmem::find_iter(text.as_bytes(), &markers[1]);
        let names = own.filter_map(|at| spilled_names(&text[at..]).next());
        let room = MAX_SPILLED_FILES.saturating_sub(survey.spilled_files.len());
        survey.spilled_files.extend(names.take(room).map(str::to_owned));
    }
    Ok(survey)
}

fn note_record(survey: &mut Survey, record: &Record) {
    let time = record.timestamp.time();
    if stands_for_paused(record) {
        survey.first_pause = survey.first_pause.or(time);
    }
    survey.omitted_lines += u64::from(record.kind.word() == OMITTED);
    let Some(uuid) = record.uuid.id() else { return };
    if survey.last_record.replace(uuid.to_owned()).is_none() {
        survey.lacks_start = record.parent_uuid.is_present();
    }
    survey.lacks_start &= record.subtype.word() != "compact_boundary";
    // Reasoning alone does not count, since a copy may have had to leave it out.
    let is_reply = record.message_of("assistant").is_some_and(|row| {
        !row.is_synthetic()
            && (row.blocks("tool_use").next().is_some() || !row.content.texts().is_empty())
    });
    if is_reply || record.message_of("user").is_some() {
        survey.has_talk = true;
        survey.first_talk = survey.first_talk.or(time);
        survey.last_talk = survey.last_talk.max(time);
    }
}

fn note_side_folder(survey: &mut Survey, path: &str) {
    if path.starts_with(['/', '~'])
        && path.matches('/').nth(2).is_some()
        && survey.side_folders.len() < MAX_SPELLINGS
    {
        survey.side_folders.insert(path.to_owned());
    }
}

/// The end of some JSON, from its last space, quote, bracket or escape on.
fn last_word(json: &str) -> &str {
    let mut ends = json.bytes().enumerate().rev().take(MAX_PATH_LENGTH);
    match ends.find(|(_, byte)| b" \"'`<>(=\\".contains(byte)) {
        Some((at, b'\\')) => json.get(at + 2..).unwrap_or_default(),
        Some((at, _)) => &json[at + 1..],
        None => "",
    }
}
