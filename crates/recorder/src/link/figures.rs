//! A commit's line counts, in the terms of the checkpoint format's second metric.

use std::collections::BTreeMap;

use backtrail_checkpoint::record::{Attribution, LineAuthor, LineRecord, PromptAttribution};
use jiff::Timestamp;

use super::Work;
use crate::SessionKey;
use crate::ledger::{Ledger, Writer};

/// Only a session's last prompts are listed beyond this many.
const MAX_PROMPTS: usize = 100;
/// Only the files with the most lines are named at each prompt.
const MAX_FILES: usize = 20;

/// The lines that one kind of author added and removed.
#[derive(Clone, Copy, Debug, Default)]
struct Counts {
    added: u64,
    removed: u64,
}

/// Counts the lines of one commit.
pub(crate) struct Figures<'a> {
    pub(crate) record: &'a LineRecord,
    pub(crate) work: &'a Work,
    pub(crate) ledger: &'a Ledger,
    pub(crate) at: Timestamp,
}

impl Figures<'_> {
    /// One session's share. The lines of other sessions are left out.
    pub(crate) fn of_session(&self, session: &SessionKey) -> Attribution {
        let [agent, mut human, unknown] = self.counts(|id| id == session.session_id);
        // The format also counts the agent's lines that a person took out before any commit.
        let by_hand = self.work.edits.iter().filter(|(_, edit)| edit.by == Writer::Human);
        human.removed += by_hand.map(|(_, edit)| edit.overruled).sum::<u64>();
        self.attribution([agent, human, unknown], human.added.min(human.removed))
    }

    /// The share of all sessions together, in which no line counts as modified.
    pub(crate) fn combined(&self) -> Attribution {
        self.attribution(self.counts(|_| true), 0)
    }

    /// What the user had changed before each of a session's turns, and the session until then.
    pub(crate) fn at_prompts(&self, session: &SessionKey) -> Vec<PromptAttribution> {
        let mut edits: Vec<_> = self.work.edits.iter().collect();
        edits.sort_by_key(|(_, edit)| edit.at);
        let (mut entries, mut next) = (Vec::new(), PromptAttribution::default());
        let (mut turns, mut agent) = (Vec::new(), Counts::default());
        for (path, edit) in edits {
            if edit.by == Writer::Human {
                next.user_lines_added += edit.added;
                next.user_lines_removed += edit.removed;
                *next.user_added_per_file.entry(path.clone()).or_default() += edit.added;
                *next.user_removed_per_file.entry(path.clone()).or_default() += edit.removed;
            } else if self.ledger.turn(edit.by).is_some_and(|key| key.session == *session) {
                if !turns.contains(&edit.by) {
                    turns.push(edit.by);
                    let mut entry = std::mem::take(&mut next);
                    entry.checkpoint_number = turns.len() as u64;
                    (entry.agent_lines_added, entry.agent_lines_removed) =
                        (agent.added, agent.removed);
                    keep_largest(&mut entry.user_added_per_file);
                    keep_largest(&mut entry.user_removed_per_file);
                    entries.push(entry);
                }
                agent.added += edit.added;
                agent.removed += edit.removed;
            }
        }
        entries.split_off(entries.len().saturating_sub(MAX_PROMPTS))
    }

    /// The lines of the wanted sessions, of people, and of unknown authors.
    fn counts(&self, is_wanted: impl Fn(&str) -> bool) -> [Counts; 3] {
        let [mut agent, mut human, mut unknown] = [Counts::default(); 3];
        for run in self.record.files.iter().flat_map(|file| &file.runs) {
            let counts = match (run.author, run.turn.map(|turn| &self.record.turns[turn])) {
                (_, Some(turn)) if is_wanted(turn.session_id.as_str()) => &mut agent,
                (_, Some(_)) => continue,
                (LineAuthor::Human, _) => &mut human,
                _ => &mut unknown,
            };
            counts.added += run.hashes.len() as u64;
        }
        for (writer, lines) in &self.work.removed {
            let counts = match (writer, self.ledger.turn(*writer)) {
                (_, Some(key)) if is_wanted(&key.session.session_id) => &mut agent,
                (_, Some(_)) => continue,
                (Writer::Human, _) => &mut human,
                _ => &mut unknown,
            };
            counts.removed += lines;
        }
        [agent, human, unknown]
    }

    /// Lines of unknown authors are in the totals, and in nobody's share.
    fn attribution(&self, counts: [Counts; 3], modified: u64) -> Attribution {
        let [agent, human, _] = counts;
        let changed = counts.iter().map(|one| one.added + one.removed).sum::<u64>() - modified;
        let mut figures = Attribution::default();
        figures.calculated_at = self.at;
        figures.metric_version = 2;
        (figures.agent_lines, figures.agent_removed) = (agent.added, Some(agent.removed));
        figures.human_modified = modified;
        (figures.human_added, figures.human_removed) =
            (human.added - modified, human.removed - modified);
        figures.total_committed = counts.iter().map(|one| one.added).sum();
        figures.total_lines_changed = Some(changed);
        figures.agent_percentage =
            100.0 * (agent.added + agent.removed) as f64 / changed.max(1) as f64;
        figures
    }
}

fn keep_largest(files: &mut BTreeMap<String, u64>) {
    let mut by_size: Vec<_> = std::mem::take(files).into_iter().filter(|(_, n)| *n > 0).collect();
    by_size.sort_by_key(|(_, lines)| std::cmp::Reverse(*lines));
    files.extend(by_size.into_iter().take(MAX_FILES));
}
