//! From the files of one session to its record.

use std::collections::HashSet;
use std::ffi::OsStr;
use std::ops::Range;
use std::os::unix::ffi::OsStrExt as _;
use std::path::{Path, PathBuf};

use backtrail_agents::{Agent, Withholding};
use backtrail_corpus::{
    CaptureOptions, Captured, Format, Import, Lane, Record, Session, Source, SourceLine, Standing,
    Summary,
};
use backtrail_redact::{Places, Redactor};
use jiff::{SignedDuration, Timestamp};

use super::candidate::Candidate;
use super::report::{ImportNote, ImportReport, Reason};
use super::territory::{Owner, Territory};
use crate::pause::Pauses;
use crate::session::{LiveSession, Origin};
use crate::work::{last_origin, side_sources, summarize_import};
use crate::{Error, Recorder, Result, SessionKey, StateDir};

/// A file that has been left alone for this long is not in the middle of a line.
const FINISHED_AFTER: SignedDuration = SignedDuration::from_hours(1);

/// All that storing needs, in a form that threads can share.
pub(super) struct Stores<'a> {
    state: &'a StateDir,
    territory: &'a Territory,
    /// One for each work tree that exists, this one first.
    targets: Vec<Target>,
}

/// A session's own work tree decides its lane and its rules, as when it is recorded.
struct Target {
    work_tree: PathBuf,
    lane: Lane,
    redactor: Redactor,
}

impl<'a> Stores<'a> {
    pub(super) fn open(recorder: &'a Recorder, territory: &'a Territory) -> Result<Self> {
        let here = recorder.repo().work_tree();
        let others = territory.work_trees().iter().map(PathBuf::as_path).filter(|top| *top != here);
        let work_trees: Vec<_> = [here].into_iter().chain(others).collect();
        // Any session may have seen the secrets of any work tree.
        for top in &work_trees {
            recorder.in_work_tree(top, |tree| tree.remember_secrets(&dotenv_files(tree)?))?;
        }
        let mut targets = Vec::new();
        for top in work_trees {
            targets.extend(recorder.in_work_tree(top, |tree| {
                Ok(Target { work_tree: top.into(), lane: tree.lane()?, redactor: tree.redactor()? })
            })?);
        }
        // While they are damaged nothing can be stored, which is one error and not one a file.
        Pauses::load(recorder.state())?;
        Ok(Self { state: recorder.state(), territory, targets })
    }

    pub(super) fn import(&self, key: &SessionKey, files: Vec<Candidate>) -> ImportReport {
        let mut report = ImportReport::default();
        let paths: Vec<_> = files.iter().map(|file| file.path.clone()).collect();
        match self.store(key, files, &mut report) {
            Ok(()) => {}
            Err(Error::Corpus(backtrail_corpus::Error::Forgotten { .. })) => {
                paths.iter().for_each(|path| report.skip(path, &Reason::Forgotten));
            }
            Err(error) => {
                let why = Reason::Other(error);
                paths.iter().for_each(|path| report.fail(path, &why));
            }
        }
        report
    }

    fn store(
        &self,
        key: &SessionKey,
        mut files: Vec<Candidate>,
        report: &mut ImportReport,
    ) -> Result<()> {
        let agent = key.agent().ok();
        let is_live = LiveSession::load(self.state, key)?.map(|live| live.origin);
        let (is_live, origin) = (is_live.is_some(), is_live.or(last_origin(self.state, key)?));
        // A pause may begin while a long import runs.
        let pauses = Pauses::load(self.state)?;
        let (is_heard, pauses) = (pauses.has_heard(key), pauses.intervals());
        for file in files.extract_if(.., |file| lies_in_a_pause(file, is_heard, &pauses)) {
            report.skip(&file.path, &Reason::Paused);
        }
        let latest = |file: &&Candidate| (file.side_name.is_none(), end_of(file), file.size);
        let Some(latest) = files.iter().max_by_key(latest).cloned() else { return Ok(()) };
        let session = self.session(key, &latest, origin.as_ref());
        let target = self.targets.iter().find(|target| target.work_tree == session.work_tree);
        let Target { lane, redactor, .. } = target.unwrap_or(&self.targets[0]);

        defer_to(origin.as_ref(), &mut files);
        let (mut imports, mut seen) = (Vec::new(), HashSet::new());
        for file in &files {
            let sides = side_files(file, is_heard, &pauses).unwrap_or_else(|error| {
                report.fail(&file.path, &Reason::Other(error));
                Vec::new()
            });
            let main = import_of(file, is_live, redactor)?;
            let side = |source| Import { source, start: 0, labels: [].into(), ..main.clone() };
            let all = [main.clone()].into_iter().chain(sides.into_iter().map(side));
            imports.extend(all.filter(|import| seen.insert(import.source.path.clone())));
        }

        let began_in_pause = |file: &Candidate| {
            let first = file.identity.times.as_ref().map(|times| times.start());
            first.is_some_and(|first| pauses.iter().any(|pause| pause.contains(first)))
        };
        let is_tainted = is_heard || files.iter().any(began_in_pause);
        // Without times, any subagent may have worked during the pause.
        let (mut in_copy, is_undated) = (false, latest.identity.times.is_none());
        let mut withhold = |line: SourceLine, tainted: &mut bool| {
            *tainted |= is_tainted && (line.name.is_none() || is_undated);
            agent.filter(|_| line.format == Format::JsonLines)?.withhold(
                line.bytes,
                &pauses,
                Withholding { tainted, in_copy: &mut in_copy },
            )
        };
        let mut summarized = Ok(());
        let mut summarize = |record: &Record, summary: &mut Summary| {
            summarized = summarize_import(agent, redactor, lane, record, summary);
            // The transcript has no times of its own.
            if summary.updated_at == Timestamp::default() {
                summary.updated_at = end_of(&latest);
            }
            summary.started_at = summary.started_at.min(summary.updated_at);
        };
        let no_places = Places::new();
        let mut options = CaptureOptions::new(redactor, agent.map_or(&no_places, |a| a.places()));
        options.digest = Some(&mut summarize);
        if !pauses.is_empty() {
            options.filter = Some(&mut withhold);
        }
        let captured = lane.import(&session, &imports, options)?;
        summarized.map(|()| describe(key.clone(), captured, &latest.path, &imports, report))
    }

    fn session(&self, key: &SessionKey, latest: &Candidate, origin: Option<&Origin>) -> Session {
        let work_tree = match (origin, self.territory.owner(&latest.identity)) {
            (Some(origin), _) => &origin.work_tree,
            (None, Owner::Us(top)) => top,
            _ => latest.identity.first_dir.as_deref().unwrap_or(&self.targets[0].work_tree),
        };
        Session {
            agent: key.agent.clone(),
            id: key.session_id.clone(),
            work_tree: work_tree.to_owned(),
            branch: latest.identity.branch.clone(),
        }
    }
}

/// Keeps a record with the file that the hooks follow, since their offsets are into that one.
fn defer_to(origin: Option<&Origin>, files: &mut Vec<Candidate>) {
    let path = origin.and_then(|origin| origin.transcript.as_ref()?.canonicalize().ok());
    let Some(followed) = path.and_then(|path| Candidate::read(&path, |_| true).ok()) else {
        return;
    };
    for file in files.iter_mut().filter(|file| file.standing != Standing::Own) {
        file.standing = Standing::Spare;
    }
    files.insert(0, followed);
}

fn import_of(file: &Candidate, is_live: bool, redactor: &Redactor) -> Result<Import> {
    let labels = file.labels.iter().map(|(key, value)| Ok((key.clone(), redactor.text(value)?)));
    let is_old = Timestamp::now().duration_since(file.written_at) > FINISHED_AFTER;
    Ok(Import {
        source: Source {
            name: file.side_name.clone(),
            path: file.path.clone(),
            format: file.format,
        },
        start: file.start,
        standing: file.standing,
        is_finished: is_old && !is_live,
        labels: labels.collect::<Result<_>>()?,
    })
}

fn side_files(
    file: &Candidate,
    is_heard: bool,
    pauses: &[Range<Timestamp>],
) -> Result<Vec<Source>> {
    let beside: Option<(&dyn Agent, _)> = file.agent.zip(file.identity.main_transcript.as_ref());
    let Some((agent, transcript)) = beside else { return Ok(Vec::new()) };
    let mut sources = side_sources(agent, transcript, pauses)?;
    // Copying a file gives it new times, and then nothing tells whether it dates from the pause.
    if is_heard && file.standing != Standing::Own {
        sources.retain(|source| source.format == Format::JsonLines);
    }
    Ok(sources)
}

/// Whether nothing in a file can be shown to come from outside the pauses.
fn lies_in_a_pause(file: &Candidate, is_heard: bool, pauses: &[Range<Timestamp>]) -> bool {
    match &file.identity.times {
        Some(times) => pauses.iter().any(|p| p.contains(times.start()) && p.contains(times.end())),
        None => {
            (is_heard && file.agent.is_none())
                || pauses.iter().any(|pause| pause.contains(&file.written_at))
        }
    }
}

fn end_of(file: &Candidate) -> Timestamp {
    file.identity.times.as_ref().map_or(file.written_at, |times| *times.end())
}

/// Puts what became of a session into a report. `path` is its latest file.
fn describe(
    key: SessionKey,
    captured: Captured,
    path: &Path,
    imports: &[Import],
    report: &mut ImportReport,
) {
    for finding in captured.findings.iter().filter(|finding| finding.is_problem()) {
        let (path, message) = (path.to_owned(), finding.to_string());
        report.warnings.push(ImportNote { path, code: finding.code(), message });
    }
    match (captured.grew, captured.record) {
        (true, _) => report.imported.push(key),
        (false, Some(_)) if captured.failures.is_empty() => report.unchanged.push(key),
        (false, None) if captured.failures.is_empty() => report.fail(path, &Reason::Unfinished),
        (false, _) => {}
    }
    for failure in captured.failures {
        // Where there are several copies, the cause says which one it is about.
        let mut copies = imports.iter().filter(|import| import.source.name == failure.name);
        let only = copies.next().filter(|_| copies.next().is_none());
        let path = only.map_or(path, |import| &import.source.path);
        report.fail(path, &Reason::Other(Error::Source(failure)));
    }
}

/// Lists a work tree's `.env` files, but for those in ignored folders, as a step would find them.
fn dotenv_files(tree: &Recorder) -> Result<Vec<PathBuf>> {
    let listing = (tree.repo().git())
        .args(["ls-files", "-z", "--cached", "--others", "--exclude-standard"])
        .args(["--exclude=!*.env", "--exclude=!.env.*", "--", "*.env", "*.env.*"])
        .run()?;
    let paths = listing.split(|&byte| byte == 0).map(|path| Path::new(OsStr::from_bytes(path)));
    let is_dotenv = |name: &OsStr| backtrail_steps::is_dotenv(name.as_bytes());
    let paths = paths.filter(|path| path.file_name().is_some_and(is_dotenv));
    Ok(paths.map(|path| tree.repo().work_tree().join(path)).collect())
}
