//! Writes sessions for Gemini. It files them under a short name for their folder.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use backtrail_fs::{Environment, read_capped};
use jiff::Timestamp;
use serde_json::{Value, json};
use sha2::{Digest as _, Sha256};

use super::dialect::is_header;
use super::{CHATS, Gemini, home};
use crate::dialect::plant::{Mender, Resume, Surgery};
use crate::dialect::values::{date, list, string, word};
use crate::dialect::{INHERITED, opening_of};
use crate::hooks::settings_file::glance_at;
use crate::ids::new_uuid;
use crate::story::{Passage, Vocabulary};
use crate::{Agent as _, Relocation, Result, Story};

const VOCABULARY: Vocabulary = Vocabulary {
    shell: ["run_shell_command", "command"],
    read: ["read_file", "file_path"],
    write: ["write_file", "file_path", "content"],
    edit: ["replace", "file_path", "old_string", "new_string"],
};

impl Resume for Gemini {
    fn place(&self, env: &Environment, dir: &Path, id: &str) -> Result<PathBuf> {
        let chats = home(env)?.join("tmp").join(short_name(env, dir)?).join(CHATS);
        let existing = self.files_of(env, id)?.into_iter().rfind(|file| file.starts_with(&chats));
        Ok(existing.unwrap_or_else(|| chats.join(format!("session-backtrail-{id:.8}.jsonl"))))
    }

    fn files_of(&self, env: &Environment, id: &str) -> Result<Vec<PathBuf>> {
        let mut files = self.find_transcripts(&home(env)?.join("tmp"), None).found;
        files.retain(|file| {
            let named = || opening_of(self, file).and_then(|opening| opening.session_id);
            file.with_extension("").to_string_lossy().ends_with(&format!("-{id:.8}"))
                && named().is_none_or(|named| named == id)
        });
        Ok(files)
    }

    fn side_folder_of(&self, transcript: &Path, id: &str) -> PathBuf {
        transcript.with_file_name(id)
    }

    fn command(&self, _env: &Environment, _dir: &Path, id: &str) -> Vec<String> {
        ["gemini", "--resume", id].map(str::to_owned).into()
    }

    fn header(&self, id: &str, dir: &str, time: Timestamp) -> Option<Value> {
        let (hash, time) = (hash_of(dir), date(time));
        Some(
            json!({"sessionId": id, "projectHash": hash, "startTime": time, "lastUpdated": time, "kind": "main"}),
        )
    }

    fn mender(&self) -> Box<dyn Mender> {
        Box::new(Rewinds::default())
    }

    fn resettle(&self, record: &mut Value, _position: u64, how: &Relocation) -> bool {
        let is_main = record["kind"] != "subagent";
        if let (Some(dir), true) = (&how.dir, is_header(record)) {
            record["projectHash"] = hash_of(dir).into();
        }
        // Gemini writes a message again as it has read it, but not the record around it.
        let origin = record[INHERITED].clone();
        let messages =
            record.get_mut("messages").and_then(Value::as_array_mut).into_iter().flatten();
        messages
            .filter(|it| it.is_object() && origin.is_string())
            .for_each(|it| it[INHERITED] = origin.clone());
        for prefix in ["", "/$set"] {
            if let Some(id) = record.pointer_mut(&format!("{prefix}/sessionId")).filter(|_| is_main)
            {
                *id = how.session_id.as_str().into();
            }
            // Gemini deletes an old session as it starts.
            if let Some(time) = record.pointer_mut(&format!("{prefix}/lastUpdated")) {
                *time = date(Timestamp::now()).into();
            }
        }
        true
    }

    fn retell(&self, _env: &Environment, story: &Story) -> Vec<Value> {
        story.passages.iter().flat_map(messages).collect()
    }
}

fn messages(passage: &Passage) -> Vec<Value> {
    let time = date(passage.time);
    let message = |kind, content: Value| json!({"id": new_uuid(), "timestamp": time, "type": kind, "content": content});
    if passage.is_prompt {
        // On resuming, Gemini drops what looks like one of its commands.
        let lead = if passage.text.starts_with(['/', '?']) { "Prompt: " } else { "" };
        return vec![message("user", json!([{"text": format!("{lead}{}", passage.text)}]))];
    }
    let (mut reply, mut calls, mut results) =
        (message("gemini", json!(passage.text)), Vec::new(), Vec::new());
    for call in &passage.calls {
        let (name, args) = VOCABULARY.spell(&call.action);
        let (key, status) = if call.is_error { ("error", "error") } else { ("output", "success") };
        let result = json!({"functionResponse": {"id": call.id, "name": name, "response": {key: call.result}}});
        calls.push(json!({"id": call.id, "name": name, "args": args, "status": status, "timestamp": time, "result": [result]}));
        results.push(result);
    }
    if calls.is_empty() {
        return vec![reply];
    }
    reply["toolCalls"] = calls.into();
    vec![reply, message("user", results.into())]
}

fn hash_of(dir: &str) -> String {
    hex::encode(Sha256::digest(dir))
}

/// The folder whose chats a folder of Gemini's holds.
pub(super) fn owner_of(project: &Path) -> Option<PathBuf> {
    let marked = read_capped(&project.join(".project_root"), 1 << 16).ok().flatten();
    let marked = marked.and_then(|bytes| Some(String::from_utf8(bytes).ok()?.trim().into()));
    marked.or_else(|| {
        let (name, registry) = (project.file_name()?.to_str()?, project.parent()?.parent()?);
        let registry = glance_at(&registry.join("projects.json"));
        let mut known = registry["projects"].as_object()?.iter();
        // Older versions name the folder by a hash.
        known.find(|(dir, short)| *short == name || hash_of(dir) == name).map(|(dir, _)| dir.into())
    })
}

/// The name that Gemini has given a folder, or would give it.
fn short_name(env: &Environment, dir: &Path) -> Result<String> {
    let home = home(env)?;
    let registry = glance_at(&home.join("projects.json"));
    let known = string(&registry["projects"][&*dir.to_string_lossy()]);
    let name = dir.file_name().unwrap_or_default().to_string_lossy().to_lowercase();
    let words: Vec<_> =
        name.split(|c: char| !c.is_ascii_alphanumeric()).filter(|it| !it.is_empty()).collect();
    let base = if words.is_empty() { "project".to_owned() } else { words.join("-") };
    let mut names =
        [base.clone()].into_iter().chain((1..u32::MAX).map(|number| format!("{base}-{number}")));
    let is_free =
        |name: &String| owner_of(&home.join("tmp").join(name)).is_none_or(|owner| owner == dir);
    Ok(known.filter(|name| crate::is_safe_id(name)).or_else(|| names.find(is_free)).unwrap_or(base))
}

/// Leaves out a rewind to a message that is lost, for which Gemini would drop them all.
#[derive(Default)]
struct Rewinds {
    ids: HashSet<String>,
}

impl Mender for Rewinds {
    fn mend(&mut self, record: &mut Value, _surgery: &mut Surgery) -> bool {
        let listed = [&record["messages"], &record["$set"]["messages"]].into_iter().flat_map(list);
        self.ids.extend(listed.chain([&*record]).filter_map(|message| string(&message["id"])));
        record.get("$rewindTo").is_none_or(|id| self.ids.contains(word(id)))
    }
}
