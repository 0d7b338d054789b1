//! Which paths in a conversation change with its place.

use std::path::Path;

use backtrail_fs::Environment;

use super::Planter;
use super::seed::Seed;
use super::side_files::SideFiles;
use crate::{Conversation, Error, Result};

impl Planter<'_> {
    /// Lists the folders that a conversation names, each with its counterpart here.
    ///
    /// `side_folder` is where the side files will be.
    pub(super) fn moves(
        &self,
        seed: &Seed,
        side_files: &SideFiles,
        side_folder: &Path,
    ) -> Result<Vec<(String, String)>> {
        let text = |path: &Path| path.to_string_lossy().into_owned();
        let spellings = side_files.surveys.iter().chain([&seed.survey]);
        let old_folders = spellings.flat_map(|survey| survey.side_folders.iter().cloned());
        let mut moves: Vec<_> = old_folders.map(|old| (old, text(side_folder))).collect();
        let here = text(self.recorder.map_or(self.dir, |recorder| recorder.repo().work_tree()));
        // This work tree may lie within the old one, and its paths are right already.
        for tree in self.old_work_trees(seed)?.into_iter().chain([here.clone()]) {
            let tree = with_home(self.env, &tree);
            // All sorts of paths start with these.
            let is_above_home = self.env.home().is_some_and(|home| home.starts_with(&tree));
            if tree.starts_with('/') && tree.len() > 1 && !is_above_home {
                let short =
                    self.env.home().and_then(|home| Path::new(&tree).strip_prefix(home).ok());
                let short = short.filter(|_| side_files.is_redacted);
                moves.extend(short.map(|below| (format!("~/{}", text(below)), here.clone())));
                moves.push((tree, here.clone()));
            }
        }
        moves.sort();
        moves.dedup();
        Ok(moves)
    }

    /// Finds the tops of the work trees that a session ran in, if it is this repository's.
    fn old_work_trees(&self, seed: &Seed) -> Result<Vec<String>> {
        let Some(recorder) = self.recorder else { return Ok(Vec::new()) };
        let latest = match seed.conversation {
            Conversation::Slot(_, session) => top_of(seed, &session.record.files_touched)?,
            Conversation::Record(record) => record.summary().worktree.as_deref().cloned(),
            Conversation::File(_) => {
                let record = recorder.lane()?.latest(seed.agent.name(), &seed.session_id);
                // A file that was never recorded here may be about any other project.
                let Ok(Some(record)) = record else { return Ok(Vec::new()) };
                record.summary().worktree.as_deref().cloned()
            }
        };
        let mut tops = Vec::from_iter(latest);
        if let Some(start) = &seed.survey.start_dir {
            let start = with_home(self.env, start);
            let holds_start =
                |top: &String| Path::new(&start).starts_with(with_home(self.env, top));
            let here = recorder.repo().work_tree();
            let is_subfolder = Path::new(&start).starts_with(here) && Path::new(&start).is_dir();
            if !tops.iter().any(holds_start) && !is_subfolder {
                tops.push(start);
            }
        }
        Ok(tops)
    }
}

/// Works out the top of a checkpoint's work tree, from an edit of one of the committed `files`.
fn top_of(seed: &Seed, files: &[String]) -> Result<Option<String>> {
    let Some(start) = &seed.survey.start_dir else { return Ok(None) };
    let digest = seed.agent.digest(&mut seed.open()?, 1, None).map_err(Error::Transcript)?;
    let is_top = |top: &&Path| {
        let path_of = |file| top.join(file).to_string_lossy().into_owned();
        files.iter().any(|file| digest.written_paths.contains(&path_of(file)))
    };
    Ok(Path::new(start).ancestors().find(is_top).map(|top| top.to_string_lossy().into_owned()))
}

/// Puts the home folder back in the place of the `~` that redaction left at the start of a path.
pub(super) fn with_home(env: &Environment, path: &str) -> String {
    match (Path::new(path).strip_prefix("~"), env.home()) {
        (Ok(below), Some(home)) => {
            let whole: std::path::PathBuf = home.components().chain(below.components()).collect();
            whole.to_string_lossy().into_owned()
        }
        _ => path.to_owned(),
    }
}
