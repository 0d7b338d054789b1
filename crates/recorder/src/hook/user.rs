//! The hooks in the user's settings, which run in every folder and decide for themselves.

use backtrail_agents::{Agent, is_built_in};
use backtrail_git::{Head, Repository};

use super::{Outcome, keeping_failure};
use crate::{Exemption, Global, Recorder, Result, StateDir};

/// Runs such a hook's work in a clone that `enable --global` covers.
///
/// What cannot be kept as a problem is said only by the hook that `greets` the user.
pub(super) fn guarded(
    found: (Repository, Head),
    agent: &dyn Agent,
    greets: bool,
    work: impl FnOnce(&Recorder) -> Result<Option<String>>,
) -> Outcome {
    let (repo, state) = (&found.0, StateDir::of(&found.0));
    if Exemption::of(repo).is_some() {
        return Outcome::default();
    }
    let Some(global) = Global::if_enabled(repo.env()) else {
        // The settings came from another machine, or Backtrail's home is not the one that it was.
        let message =
            (greets && !is_built_in(agent) && !state.installation().exists()).then(|| {
                format!(
                    "Backtrail is not recording, though its hooks are in your {} settings. \
                 Run `backtrail enable --global`, or `backtrail disable --global` to remove them.",
                    agent.display_name()
                )
            });
        return Outcome { message, ..Outcome::default() };
    };
    match state.create() {
        Ok(()) => keeping_failure(found, agent.name(), |recorder| {
            let noted = global.note_visit(recorder.repo().work_tree());
            let message = work(recorder)?;
            noted.map(|()| message)
        }),
        Err(error) if greets => Outcome::failed(&error),
        Err(_) => Outcome::default(),
    }
}
