//! Points before each durable step, at which a test can fail the step or kill the process.
//!
//! Without the feature `fault-points` they compile to nothing.

use std::path::Path;

#[cfg(feature = "fault-points")]
pub use self::hooks::{Hook, install};

/// Comes before the step `name`, which works on `path`.
#[cfg(feature = "fault-points")]
pub(crate) fn point(name: &'static str, path: &Path) -> backtrail_fs::Result<()> {
    backtrail_fs::Context::context(hooks::run(name, path), "write", path)
}

#[cfg(not(feature = "fault-points"))]
pub(crate) fn point(_: &'static str, _: &Path) -> backtrail_fs::Result<()> {
    Ok(())
}

#[cfg(feature = "fault-points")]
mod hooks {
    use std::io;
    use std::path::{Path, PathBuf};
    use std::sync::{Arc, Mutex};

    use crate::guard::lock;

    type Callback = Arc<dyn Fn(&'static str) -> io::Result<()> + Send + Sync>;

    static HOOKS: Mutex<Vec<(PathBuf, Callback)>> = Mutex::new(Vec::new());

    /// A callback, which stays installed until this is dropped.
    #[derive(Debug)]
    #[must_use]
    pub struct Hook(PathBuf);

    /// Calls `callback` with the name of each step on a path below `scope`. An error fails the step.
    pub fn install(
        scope: &Path,
        callback: impl Fn(&'static str) -> io::Result<()> + Send + Sync + 'static,
    ) -> Hook {
        lock(&HOOKS).push((scope.into(), Arc::new(callback)));
        Hook(scope.into())
    }

    impl Drop for Hook {
        fn drop(&mut self) {
            lock(&HOOKS).retain(|(scope, _)| *scope != self.0);
        }
    }

    pub(super) fn run(name: &'static str, path: &Path) -> io::Result<()> {
        let found = lock(&HOOKS).iter().find(|(scope, _)| path.starts_with(scope)).cloned();
        found.map_or(Ok(()), |(_, callback)| callback(name))
    }
}
