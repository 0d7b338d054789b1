//! The names of a session's transcripts, and the one way in which a file appears among them.

use std::fs::File;
use std::io::{self, ErrorKind};
use std::path::PathBuf;

use backtrail_fs::{Access, Context as _, Dir};

use crate::layout::{SIDECHAINS, TRANSCRIPT};
use crate::{Result, fault};

/// The file that is being made. Only the holder of the session's lock makes one.
const TEMPORARY: &str = ".tmp-transcript";

/// The main conversation, or the sidechain of one agent.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Thread {
    Main,
    Side(String),
}

impl Thread {
    pub(crate) fn agent(&self) -> Option<&str> {
        match self {
            Self::Main => None,
            Self::Side(agent) => Some(agent),
        }
    }

    fn name(&self) -> String {
        self.agent().map_or(TRANSCRIPT.into(), |agent| format!("{agent}.jsonl"))
    }

    pub(crate) fn path(&self, session: &Dir) -> PathBuf {
        session.path().join(self.agent().map_or("", |_| SIDECHAINS)).join(self.name())
    }

    pub(crate) fn find(&self, session: &Dir, access: Access) -> Result<Option<File>> {
        Ok(match self {
            Self::Main => session.file(TRANSCRIPT, access)?,
            Self::Side(_) => match session.dir(SIDECHAINS)? {
                Some(dir) => dir.file(self.name(), access)?,
                None => None,
            },
        })
    }

    /// Opens its file. One that has gone is never made again, since that would hide the loss.
    pub(crate) fn open(&self, session: &Dir, access: Access) -> Result<File> {
        let file = self.find(session, access)?.ok_or(ErrorKind::NotFound);
        Ok(file.context("open", &self.path(session))?)
    }

    /// Gives it the file that `fill` writes, whole and durably, or else leaves it as it was.
    pub(crate) fn publish(
        &self,
        session: &Dir,
        fill: impl FnOnce(&File) -> io::Result<()>,
    ) -> Result<()> {
        let sidechains = self.agent().map(|_| session.ensure_dir(SIDECHAINS)).transpose()?;
        publish((session, TEMPORARY), (sidechains.as_ref().unwrap_or(session), &self.name()), fill)
    }
}

/// Removes what a killed writer left of a transcript that it was making.
pub(crate) fn remove_leftover(session: &Dir) -> Result<()> {
    Ok(session.remove(TEMPORARY)?)
}

/// Has `fill` write a temporary file, and durably renames that to the target.
pub(crate) fn publish(
    (scratch, temporary): (&Dir, &str),
    (dir, name): (&Dir, &str),
    fill: impl FnOnce(&File) -> io::Result<()>,
) -> Result<()> {
    let path = dir.path().join(name);
    let write = || {
        fault::point("publish.create", &path)?;
        scratch.remove(temporary)?;
        let file = scratch.create_file(temporary, Access::Edit)?.ok_or(ErrorKind::AlreadyExists);
        let file = file.context("create", &path)?;
        fault::point("publish.write", &path)?;
        fill(&file).context("write", &path)?;
        fault::point("publish.sync", &path)?;
        file.sync_all().context("sync", &path)?;
        fault::point("publish.rename", &path)?;
        scratch.rename(temporary, dir, name)
    };
    // The first error says more, and the next start removes what is left.
    write().inspect_err(|_| _ = scratch.remove(temporary))?;
    fault::point("publish.sync-dir", &path)?;
    Ok(dir.sync()?)
}
