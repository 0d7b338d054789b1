//! Finding the files to import.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use backtrail_agents::{Agent, Export};
use backtrail_fs::{Environment, list_dir};
use rayon::prelude::*;

use super::abcd;
use super::candidate::Candidate;
use super::report::{Elsewhere, ImportReport, Reason};
use super::territory::{Owner, Territory};
use crate::Recorder;
use crate::misfit::Misfit;

/// How many files of each kind a quick look opens at most.
const SAMPLE_SIZE: usize = 16;

pub(super) struct Search {
    /// Each agent that has a folder of transcripts, with that folder.
    roots: Vec<(&'static dyn Agent, PathBuf)>,
    pub(super) found: Vec<Candidate>,
    pub(super) report: ImportReport,
}

/// Whether the user takes a file for a transcript.
enum Meant {
    Surely,
    Perhaps,
    No,
}

impl Meant {
    /// Judges a file that was met in a folder. `chat.jsonl.gz` must not be passed over in silence.
    fn by_name(path: &Path) -> Self {
        let name = path.file_name().unwrap_or_default().to_string_lossy().to_ascii_lowercase();
        match name {
            _ if name.ends_with(".jsonl") => Self::Surely,
            _ if name.contains(".jsonl.") => Self::Perhaps,
            _ => Self::No,
        }
    }
}

impl Search {
    pub(super) fn new(env: &Environment) -> Self {
        let root = |agent: &&'static dyn Agent| {
            let root = agent.transcript_root(env)?;
            Some((*agent, root.canonicalize().unwrap_or(root)))
        };
        let roots = backtrail_agents::all().iter().filter_map(root).collect();
        Self { roots, found: Vec::new(), report: ImportReport::default() }
    }

    /// Finds the sessions that ran in `territory`.
    pub(super) fn in_agents_folders(&mut self, recorder: &Recorder, territory: &Territory) {
        let (env, mut paths) = (recorder.repo().env(), Vec::new());
        for (agent, root) in &self.roots {
            let exports = agent.exportable(env, territory.tops()).map_or_else(
                |error| vec![Err(error)],
                |ids| {
                    ids.iter()
                        .filter(|id| !recorder.has_forgotten(id))
                        .map(|id| agent.export(env, Export::Session(id)))
                        .collect()
                },
            );
            for error in exports.into_iter().filter_map(Result::err) {
                self.report.fail(root, &error.into());
            }
            let search = agent.find_transcripts(root, None);
            paths.extend(search.found);
            for (dir, error) in search.unreadable {
                self.report.fail(&dir, &error.into());
            }
        }
        let read = |path: PathBuf| {
            let file = real(&path).and_then(|path| Candidate::read(&path, |_| true));
            (path, file.map(|file| (territory.owner(&file.identity), file)))
        };
        let results: Vec<_> = paths.into_par_iter().map(read).collect();

        // Whether each folder has a session of ours. One that has no readable session is absent.
        let mut folders = BTreeMap::new();
        let mut ours = HashSet::new();
        for (path, result) in &results {
            let Ok((owner, file)) = result else { continue };
            let is_ours = matches!(owner, Owner::Us(_));
            ours.extend(is_ours.then(|| file.key()));
            if *owner != Owner::Unknown {
                *folders.entry(path.parent().map(Path::to_owned)).or_default() |= is_ours;
            }
        }
        let mut vanished = BTreeMap::<_, BTreeSet<_>>::new();
        for (path, result) in results {
            match (result, folders.get(&path.parent().map(Path::to_owned))) {
                // A stub names no folder, or another than the real file does.
                (Ok((_, file)), _) if ours.contains(&file.key()) => self.found.push(file),
                (Ok((Owner::Vanished, file)), _) => {
                    let dir = file.identity.first_dir.clone().unwrap_or_default();
                    vanished.entry(dir).or_default().insert(file.key());
                }
                (Ok(_), _) | (Err(_), Some(false)) => {}
                // Agents leave such files behind, with nothing in them to lose.
                (Err(why @ (Reason::Misfit(Misfit::Empty) | Reason::NoSession)), Some(true)) => {
                    self.report.skip(&path, &why);
                }
                (Err(Reason::Misfit(Misfit::Empty) | Reason::NoSession), None) => {}
                (Err(why), Some(true)) => self.report.fail(&path, &why),
                // Nothing tells whose it is, so it must not fail every repository's import.
                (Err(why), None) => self.report.skip(&path, &why),
            }
        }
        let folders = vanished.into_iter().map(|(dir, ids)| Elsewhere { dir, sessions: ids.len() });
        self.report.elsewhere = folders.collect();
        (self.report.elsewhere)
            .sort_by_cached_key(|each| Reverse((territory.resembles(&each.dir), each.sessions)));
    }

    /// Finds every transcript in some of abcd's lanes.
    pub(super) fn in_abcd(&mut self, lanes: &[PathBuf]) {
        for lane in lanes {
            self.report_quarantine(&lane.join(abcd::QUARANTINE));
            let paths = self.abcd_files(lane);
            self.take(paths, |_| Meant::Surely);
        }
    }

    /// Finds every transcript at or below some paths.
    pub(super) fn in_paths(&mut self, paths: &[PathBuf]) {
        let mut files = Vec::new();
        for path in paths {
            match real(path) {
                Ok(dir) if dir.is_dir() => {
                    let before = self.count();
                    self.walk(&dir);
                    if self.count() == before {
                        self.report.fail(path, &Reason::NoTranscripts);
                    }
                }
                Ok(file) => files.push(file),
                Err(why) => self.report.fail(path, &why),
            }
        }
        self.take(files, |_| Meant::Surely);
    }

    /// Opens a few of the files that are likeliest to be of `territory`, and gives those that are.
    pub(super) fn sample(
        mut self,
        territory: &Territory,
        abcd_lanes: &[PathBuf],
    ) -> impl Iterator<Item = Candidate> {
        let likely = |(agent, root): &(&dyn Agent, PathBuf)| {
            agent.find_transcripts(root, Some(territory.tops())).found.into_iter().take(SAMPLE_SIZE)
        };
        let own: Vec<_> = self.roots.iter().flat_map(likely).collect();
        let own = own.into_iter().filter_map(|path| Candidate::read(&path, |_| true).ok());
        let abcd: Vec<_> = abcd_lanes.iter().flat_map(|lane| self.abcd_files(lane)).collect();
        let abcd = abcd.into_iter().take(SAMPLE_SIZE);
        own.filter(|file| matches!(territory.owner(&file.identity), Owner::Us(_)))
            .chain(abcd.filter_map(|path| Candidate::read(&path, |_| false).ok()))
    }

    /// Finds a session's main transcript in the agents' folders. It opens only files of that name.
    pub(super) fn own_file(&self, session_id: &str) -> Option<PathBuf> {
        let paths = self.roots.iter().flat_map(|(of, root)| of.find_transcripts(root, None).found);
        let is_named = |path: &PathBuf| {
            path.file_name().is_some_and(|n| n.to_string_lossy().contains(session_id))
        };
        let mut files = paths.filter(is_named).flat_map(|path| Candidate::read(&path, |_| true));
        files.find(|file| file.session_id == session_id && file.side_name.is_none()).map(|f| f.path)
    }

    /// Goes down level by level, so that a transcript has claimed its side files before they are met.
    fn walk(&mut self, top: &Path) {
        let (mut level, mut claimed) = (vec![top.to_owned()], HashSet::new());
        while !level.is_empty() {
            let (mut files, mut below) = (Vec::new(), Vec::new());
            for path in level.iter().flat_map(|dir| self.list(dir)) {
                match path.symlink_metadata() {
                    Ok(found) if found.is_dir() => below.push(path),
                    // A link to a folder could lead in a circle.
                    Ok(found) if found.is_symlink() && path.is_dir() => {}
                    Ok(found) if found.is_symlink() => files.push(real(&path).unwrap_or(path)),
                    _ if claimed.contains(&path) => {}
                    _ => files.push(path),
                }
            }
            let before = self.found.len();
            self.take(files, Meant::by_name);
            for file in &self.found[before..] {
                let beside = file.agent.zip(file.identity.main_transcript.as_ref());
                let sides = beside.and_then(|(agent, main)| agent.side_files(main).ok());
                claimed.extend(sides.into_iter().flatten().map(|side| side.path));
            }
            for dir in below.extract_if(.., |dir| abcd::is_quarantine(dir)) {
                self.report_quarantine(&dir);
            }
            below.retain(|dir| !dir.ends_with(".git"));
            level = below;
        }
    }

    /// Identifies files. One that is no transcript has failed only if it was `meant` as one.
    fn take(&mut self, paths: Vec<PathBuf>, meant: impl Fn(&Path) -> Meant) {
        let roots = &self.roots;
        let read = |path: PathBuf| {
            let is_own = |agent: &dyn Agent| {
                roots.iter().any(|(of, root)| of.name() == agent.name() && path.starts_with(root))
            };
            let file = Candidate::read(&path, is_own);
            (path, file)
        };
        for (path, result) in paths.into_par_iter().map(read).collect::<Vec<_>>() {
            match (result, meant(&path)) {
                (Ok(file), _) => self.found.push(file),
                (Err(why @ Reason::UnknownParent), _) => self.report.skip(&path, &why),
                (Err(why), Meant::Surely) | (Err(why @ Reason::Abcd(_)), _) => {
                    self.report.fail(&path, &why);
                }
                (Err(why), Meant::Perhaps) | (Err(why @ Reason::Unreadable(_)), _) => {
                    self.report.skip(&path, &why);
                }
                (Err(_), Meant::No) => {}
            }
        }
    }

    fn abcd_files(&mut self, lane: &Path) -> Vec<PathBuf> {
        let mut paths = Vec::new();
        for (folder, extension) in abcd::FOLDERS {
            let files = self.list(&lane.join(folder)).into_iter();
            paths.extend(files.filter(|path| path.extension().is_some_and(|end| end == extension)));
        }
        paths
    }

    fn report_quarantine(&mut self, dir: &Path) {
        for path in self.list(dir) {
            if path.extension().is_some_and(|end| end == "raw") {
                self.report.skip(&path, &Reason::Quarantined);
            }
        }
    }

    fn list(&mut self, dir: &Path) -> Vec<PathBuf> {
        list_dir(dir).unwrap_or_else(|error| {
            self.report.fail(dir, &error.into());
            Vec::new()
        })
    }

    /// How many files have been found or named.
    fn count(&self) -> usize {
        self.found.len() + self.report.failed.len() + self.report.skipped.len()
    }
}

/// Follows the links in a path.
fn real(path: &Path) -> Result<PathBuf, Reason> {
    path.canonicalize().map_err(|error| match error.kind() {
        // Such as `/dev/stdin` for a pipe.
        ErrorKind::NotFound if path.exists() => Reason::NotRegular,
        ErrorKind::NotFound => Reason::Missing,
        _ => error.into(),
    })
}
