//! The subagents and side files of a part.

use std::collections::{BTreeMap, BTreeSet};
use std::io::Read as _;
use std::path::Path;

use backtrail_agents::{Digest, Subagent, SubagentCall};
use backtrail_checkpoint::record::TaskRecord;
use backtrail_checkpoint::{Attachment, Task};
use backtrail_corpus::{Record, RecordFile};
use backtrail_fs::Context as _;

use super::capture::Fresh;
use super::cursor::{Cursor, Growth};
use super::part::source;
use crate::Result;

const MAX_META_SIZE: u64 = 1 << 20;

/// Describes the subagents that were called or at work in a part, and lists its other side files.
pub(super) fn collect(
    fresh: &Fresh,
    record: &Record,
    main: &Digest,
    grown: &[Growth],
) -> Result<(Vec<Task>, Vec<Attachment>)> {
    let digests = grown.iter().map(|growth| &growth.digest).chain([main]);
    let mut calls: BTreeMap<_, _> = digests
        .flat_map(|digest| &digest.subagent_calls)
        .map(|call| (call.tool_use_id.clone(), call.clone()))
        .collect();
    let (mut tasks, mut attachments) = (Vec::new(), Vec::new());
    for file in record.side_files() {
        let name = file.name().expect("a side file has a name");
        let growth = grown.iter().find(|growth| growth.file.id() == file.id());
        let has_grown = growth.is_some();
        // A subagent that came along with a planted session is a task of an earlier checkpoint.
        let has_worked = growth.is_some_and(|Growth { digest, .. }| {
            digest.model.is_none() || !digest.usage.is_empty()
        });
        let subagent = describe(fresh, record, name)?;
        let call = subagent.and_then(|subagent| take_call(&mut calls, subagent, has_worked));
        match call {
            Some(call) => tasks.push(task(fresh, record, &call, Some(file))?),
            // A name that no store accepts stays in the corpus alone.
            None if has_grown => attachments.extend(
                name.parse().map(|name| Attachment::new(name, source(file, file.length()))),
            ),
            None => {}
        }
    }
    for call in calls.values() {
        tasks.push(task(fresh, record, call, None)?);
    }
    Ok((tasks, attachments))
}

fn describe(fresh: &Fresh, record: &Record, name: &str) -> Result<Option<Subagent>> {
    let Some(subagent) = fresh.agent.subagent(name, None) else { return Ok(None) };
    let Some(file) = record.side_file(&subagent.meta_name) else { return Ok(Some(subagent)) };
    let mut meta = Vec::new();
    file.read_all()?.take(MAX_META_SIZE).read_to_end(&mut meta).context("read", &file.path())?;
    Ok(fresh.agent.subagent(name, Some(&meta)))
}

/// Joins what the side files and the calls say of one subagent, if it has a share in the part.
fn take_call(
    calls: &mut BTreeMap<String, SubagentCall>,
    subagent: Subagent,
    has_grown: bool,
) -> Option<SubagentCall> {
    let by_agent =
        || calls.values().find(|call| call.agent_id.as_ref() == Some(&subagent.agent_id));
    let tool_use_id = subagent.tool_use_id.or_else(|| Some(by_agent()?.tool_use_id.clone()))?;
    let call = calls.remove(&tool_use_id).or(has_grown.then(SubagentCall::default))?;
    Some(SubagentCall {
        tool_use_id,
        agent_id: Some(subagent.agent_id),
        agent_type: subagent.agent_type.or(call.agent_type),
        description: subagent.description.or(call.description),
        ..call
    })
}

fn task(
    fresh: &Fresh,
    record: &Record,
    call: &SubagentCall,
    file: Option<RecordFile>,
) -> Result<Task> {
    let redact =
        |text: &Option<String>| text.as_deref().map(|text| fresh.redactor.text(text)).transpose();
    let mut task = TaskRecord::new(call.tool_use_id.parse()?);
    task.session_id = Some(record.session_id().parse()?);
    task.agent_id = call.agent_id.as_deref().map(str::parse).transpose()?;
    task.subagent_type = redact(&call.agent_type)?;
    task.task_description = redact(&call.description)?;
    (task.started_at, task.completed_at) = (call.started_at, call.completed_at);
    let work_tree = record.summary().worktree.as_deref().map_or("", String::as_str);
    let within = |paths: &BTreeSet<String>| {
        let written = paths.iter().filter_map(|path| Path::new(path).strip_prefix(work_tree).ok());
        written.map(|path| path.to_string_lossy().into_owned()).collect()
    };
    let Some(file) = file.filter(|file| file.length() > 0) else {
        task.files = within(&call.written_paths);
        task.token_usage = Some(call.usage.clone()).filter(|usage| !usage.is_empty());
        let reason = match task.token_usage {
            Some(_) => "its records are in the session's transcript",
            None => "the agent has written none",
        };
        task.transcript_unavailable_reason = Some(reason.to_owned());
        return Ok(Task::new(task, None));
    };
    let digest = Cursor::default().advance(fresh.agent, file, file.end())?;
    task.files = within(&digest.written_paths);
    task.started_at = task.started_at.or(digest.first_timestamp);
    task.token_usage = Some(digest.usage);
    Ok(Task::new(task, Some(source(file, file.length()))))
}
