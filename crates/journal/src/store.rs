use std::path::{Path, PathBuf};

use backtrail_fs::{Environment, Home, Homeless};

use crate::inventory::Partition;
use crate::{
    Cancel, Deletion, Error, Journal, Listing, Options, Page, Pending, Restored, Result, Revision,
    SessionId, Start,
};

/// The sessions of one workspace. No call can reach those of another.
#[derive(Clone, Debug)]
pub struct Store {
    partition: Partition,
    warning: Option<String>,
}

impl Store {
    /// Opens the store in `home`, and creates nothing but its folder `sessions`.
    pub fn open(home: impl AsRef<Path>, workspace: impl AsRef<Path>) -> Result<Self> {
        let partition = Partition::new(home.as_ref(), workspace.as_ref())?;
        partition.create_root()?;
        Ok(Self { partition, warning: None })
    }

    /// Opens the store in Backtrail's home, where `backtrail journal` looks.
    ///
    /// That is `$BACKTRAIL_HOME`, or else `.backtrail.noindex` in `$HOME`. It is never inside a git
    /// repository, so a checkout that sets these cannot make a transcript committable.
    pub fn open_default(workspace: impl AsRef<Path>) -> Result<Self> {
        let home = Home::locate(&Environment::current()).map_err(|homeless| match homeless {
            Homeless::Unset => Error::NoHome {
                path: PathBuf::from("$HOME"),
                reason: "it is not an absolute path".into(),
            },
            Homeless::Unsafe(path, reason) => Error::NoHome { path, reason: reason.to_string() },
        })?;
        home.create()?;
        let ignored = |(path, reason): &(PathBuf, _)| {
            format!("ignoring BACKTRAIL_HOME={}: {reason}", path.display())
        };
        Ok(Self {
            warning: home.refused.as_ref().map(ignored),
            ..Self::open(&home.path, workspace)?
        })
    }

    /// What the user should be told, if [`Self::open_default`] has refused `$BACKTRAIL_HOME`.
    pub fn warning(&self) -> Option<&str> {
        self.warning.as_deref()
    }

    /// Opens a session for writing, and hands back what it holds.
    ///
    /// A stored one is checked first: its format, its [`Provider`](crate::Provider) and its
    /// attachments. If that fails, nothing has been changed.
    pub fn start(&self, start: Start, options: Options) -> Pending<Result<(Journal, Restored)>> {
        let partition = self.partition.clone();
        Pending::new(move || Journal::start(partition, &start, options))
    }

    /// Lists the sessions, newest first. It opens no conversation and changes nothing.
    pub fn list(&self, page: &Page) -> Pending<Listing> {
        let (partition, page) = (self.partition.clone(), page.clone());
        Pending::new(move || partition.list(&page))
    }

    /// Deletes a session, if it still has the revision that it was listed with and is not open.
    ///
    /// If that is interrupted, the same request finishes it.
    pub fn delete(
        &self,
        id: &SessionId,
        revision: &Revision,
        cancel: &Cancel,
    ) -> Pending<Deletion> {
        let partition = self.partition.clone();
        let (id, revision, cancel) = (id.clone(), revision.clone(), cancel.clone());
        Pending::new(move || partition.delete(&id, &revision, &cancel))
    }
}
