//! Decides who wrote the lines that are new between two observations.
//!
//! With no turn running they are the user's, and with one they are that turn's.
//! The transcripts decide the rest: a turn that ran no tool able to make a change
//! did not make it, nor did one that had gone quiet; and where turns overlap, a
//! line is the turn's whose edit call has it or whose command was running.

use std::cell::OnceCell;
use std::path::{Path, PathBuf};
use std::thread;

use backtrail_attribution::{Outline, Text};
use bstr::ByteSlice as _;
use jiff::{SignedDuration, Timestamp};

use super::deeds::{Run, Typed};
use super::{AtWork, Deeds, Ledger, Observation, Pace, Presence, Writer, change_time};
use crate::Result;
use crate::git_use::GitUse;
use crate::work::await_reply;

/// How long an agent may take to write what it has just done to its transcript.
const FLUSH_DELAY: SignedDuration = SignedDuration::from_millis(150);
/// File times come from a coarser clock than ours.
pub(super) const CLOCK_GRAIN: SignedDuration = SignedDuration::from_millis(20);

/// A turn that may have written something.
struct Suspect {
    at_work: AtWork,
    writer: Writer,
    deeds: OnceCell<Deeds>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Chance {
    No,
    Maybe,
    Yes,
}

/// The time between two observations of one work tree.
pub(super) struct Scene {
    work_tree: PathBuf,
    since: Timestamp,
    until: Timestamp,
    pub(super) is_blind: bool,
    /// Whether there is time to wait for a transcript.
    is_patient: bool,
    suspects: Vec<Suspect>,
}

/// The writers of one file's new lines.
pub(super) struct Verdict {
    /// For each line of the file.
    pub(super) writers: Vec<Writer>,
    /// Who made the change as a whole, as far as that is one writer.
    pub(super) editor: Writer,
}

impl Verdict {
    pub(super) fn all(editor: Writer, lines: usize) -> Self {
        Self { writers: vec![editor; lines], editor }
    }
}

impl Scene {
    pub(super) fn new(
        ledger: &mut Ledger,
        observation: &Observation,
        since: Timestamp,
        is_blind: bool,
        pace: Pace,
    ) -> Self {
        let guests = ledger.guests.iter().filter(|(path, _)| *path == observation.work_tree);
        let mut turns: Vec<_> = guests.map(|(_, guest)| guest.clone()).collect();
        turns.retain(|guest| observation.at_work.iter().all(|one| one.key() != guest.key()));
        turns.extend(observation.at_work.iter().cloned());
        let suspect = |at_work: AtWork| Suspect {
            writer: ledger.writer(at_work.key()),
            at_work,
            deeds: OnceCell::new(),
        };
        Self {
            work_tree: observation.work_tree.clone(),
            since,
            until: observation.at,
            is_blind,
            is_patient: pace == Pace::Thorough,
            suspects: turns.into_iter().map(suspect).collect(),
        }
    }

    pub(super) fn has_suspects(&self) -> bool {
        !self.suspects.is_empty()
    }

    /// Whether `writer` is one of the turns, or the user when there is none.
    pub(super) fn is_at_work(&self, writer: Writer) -> bool {
        let is_users = writer == Writer::Human && self.suspects.is_empty();
        is_users || self.suspects.iter().any(|suspect| suspect.writer == writer)
    }

    /// Whether somebody may have had git change files.
    pub(super) fn may_involve_git(&self) -> bool {
        self.suspects.iter().all(|suspect| suspect.at_work.presence != Presence::Present)
            || self.has_git_command()
    }

    /// Whether a turn has run a command that has git change files.
    pub(super) fn has_git_command(&self) -> bool {
        self.suspects.iter().any(|suspect| suspect.at_work.git_use == GitUse::Writing)
    }

    /// The turn that ran a command with `git` and one of `words` in it, if just one did.
    pub(super) fn runner_of_git(&self, words: &[&str]) -> Result<Option<&AtWork>> {
        let mut runners = Vec::new();
        for suspect in
            self.suspects.iter().filter(|suspect| suspect.at_work.git_use != GitUse::None)
        {
            let mut commands = self.runs(suspect)?.filter_map(|run| run.command.as_ref());
            if commands
                .any(|command| command.contains("git") && words.iter().any(|w| command.contains(w)))
            {
                runners.push(&suspect.at_work);
            }
        }
        Ok(runners.pop().filter(|_| runners.is_empty()))
    }

    /// Lists the ending turns that reached into another work tree.
    pub(super) fn guests_of(&self, work_tree: &Path) -> Result<Vec<AtWork>> {
        let mut guests = Vec::new();
        for suspect in self.suspects.iter().filter(|suspect| suspect.at_work.ends) {
            let deeds = self.deeds(suspect)?;
            if deeds.edits.keys().any(|path| path.starts_with(work_tree))
                || deeds.runs.iter().any(|run| mentions(run, work_tree))
            {
                let (presence, at_work) = (Presence::Recorded, suspect.at_work.clone());
                guests.push(AtWork { presence, is_here: false, ends: false, ..at_work });
            }
        }
        Ok(guests)
    }

    /// Whether `writer` is a turn whose edit calls have this line.
    pub(super) fn has_typed(&self, writer: Writer, path: &Path, hash: u64) -> Result<bool> {
        let Some(suspect) = self.suspects.iter().find(|suspect| suspect.writer == writer) else {
            return Ok(false);
        };
        Ok(self
            .deeds(suspect)?
            .edits
            .get(path)
            .is_some_and(|typed| typed.when(hash, b"").is_some()))
    }

    /// Whether any turn's edit calls have this line.
    pub(super) fn anybody_typed(&self, path: &Path, hash: u64) -> Result<bool> {
        let mut writers = self.suspects.iter().map(|suspect| suspect.writer);
        writers.try_fold(false, |any, writer| Ok(any || self.has_typed(writer, path, hash)?))
    }

    /// Decides who wrote the `open` lines of the file at `path`. `content` reads its bytes.
    pub(super) fn judge(
        &self,
        path: &Path,
        text: &Text,
        open: &[bool],
        content: impl FnOnce() -> Result<Option<Vec<u8>>>,
    ) -> Result<Verdict> {
        let all = |editor| Ok(Verdict::all(editor, open.len()));
        match &self.suspects[..] {
            _ if self.is_blind => return all(Writer::Unknown),
            [] => return all(Writer::Human),
            [Suspect { at_work: turn, writer, .. }]
                if turn.presence == Presence::Present
                    && turn.is_here
                    && (turn.is_busy || turn.command_started_at.is_some()) =>
            {
                return all(*writer);
            }
            _ => {}
        }

        let mut typists = Vec::new();
        for suspect in &self.suspects {
            let typed = self.deeds(suspect)?.edits.get(path);
            typists.extend(typed.map(|typed| (suspect, typed)));
        }
        let mut writers = vec![None; open.len()];
        if !typists.is_empty() && !text.is_whole {
            let (content, taken) = (content()?.unwrap_or_default(), self.takings(path)?);
            writers = typed_lines(&typists, &taken, text, open, &content);
        }
        let rest = self.author_of_the_rest(path, &typists, &writers)?;
        let mut found = writers.iter().flatten().copied();
        let editor = found.next().map_or(rest, |first| {
            if found.all(|other| other == first) { first } else { Writer::Unknown }
        });
        Ok(Verdict {
            writers: writers.into_iter().map(|one| one.unwrap_or(rest)).collect(),
            editor,
        })
    }

    /// Decides who changed a file that has only lost lines.
    pub(super) fn remover(&self, path: &Path) -> Result<Writer> {
        Ok(self.judge(path, &Text::default(), &[], || Ok(None))?.editor)
    }

    /// Lists, for each turn, what other turns typed in the files besides `path` that it edited too.
    fn takings(&self, path: &Path) -> Result<Vec<(Writer, &Typed)>> {
        let mut takings = Vec::new();
        for taker in &self.suspects {
            let files = self.deeds(taker)?.edits.keys().filter(|file| *file != path);
            for other in self.suspects.iter().filter(|other| other.writer != taker.writer) {
                let edits = &self.deeds(other)?.edits;
                takings.extend(files.clone().filter_map(|f| Some((taker.writer, edits.get(f)?))));
            }
        }
        Ok(takings)
    }

    /// Decides who made the changes to a file that no edit call spells out.
    fn author_of_the_rest(
        &self,
        path: &Path,
        typists: &[(&Suspect, &Typed)],
        typed_lines: &[Option<Writer>],
    ) -> Result<Writer> {
        // If it has changed again, the time says nothing.
        let changed_at = Some(change_time(path)).filter(|time| *time <= self.until);
        let (mut able, mut busy) = (Vec::new(), Vec::new());
        for suspect in &self.suspects {
            let (turn, deeds) = (&suspect.at_work, self.deeds(suspect)?);
            let typed = typists.iter().find(|(typist, _)| typist.writer == suspect.writer);
            let can_run = match turn.is_here || turn.presence == Presence::Present {
                true if turn.is_here => {
                    !deeds.has_reply
                        || turn.is_busy
                        || turn.command_started_at.is_some()
                        || !deeds.runs.is_empty()
                }
                true => turn.command_started_at.is_some() || self.runs(suspect)?.next().is_some(),
                false => deeds.runs.iter().any(|run| mentions(run, &self.work_tree)),
            };
            let mut chance = self.was_active(turn, deeds, changed_at);
            if chance == Chance::No && typed.is_some() && deeds.quiet_since() >= self.since {
                // It may have run a command on the file before somebody else changed it again.
                chance = if can_run { Chance::Maybe } else { Chance::No };
            }
            let is_spelled_out = typed.is_some_and(|(_, typed)| !typed.is_partial)
                && typed_lines.contains(&Some(suspect.writer));
            match typed {
                _ if chance == Chance::No => continue,
                None if !can_run => continue,
                // A formatter has rewritten its edit, or the user has.
                Some(_) if !can_run && is_spelled_out => chance = Chance::Maybe,
                _ => {}
            }
            able.push((suspect.writer, chance));
            if self.runs(suspect)?.next().is_some()
                || deeds.is_in(turn.command_started_at)
                || !deeds.has_reply
                || typed.is_some() && !is_spelled_out
            {
                busy.push((suspect.writer, chance));
            }
        }
        let is_alone = self.suspects.iter().filter(|suspect| suspect.at_work.is_here).count() <= 1;
        Ok(match (&able[..], &busy[..]) {
            ([], _) => Writer::Human,
            ([(writer, Chance::Yes)], _) if is_alone => *writer,
            (_, [(writer, Chance::Yes)]) => *writer,
            _ => Writer::Unknown,
        })
    }

    /// Whether a turn was still at work when a file changed.
    fn was_active(&self, turn: &AtWork, deeds: &Deeds, changed_at: Option<Timestamp>) -> Chance {
        let (earliest, latest) = changed_at.map_or((self.since, self.until), |at| (at, at));
        let is_open = turn.presence == Presence::Present || turn.moment.origin.transcript.is_none();
        let is_in_command = deeds.is_in(turn.command_started_at);
        // A command that has no result when the agent exits has been running all along.
        let ended = if is_open || is_in_command && turn.presence == Presence::Exiting {
            Timestamp::MAX
        } else {
            deeds.quiet_since()
        };
        if latest < turn.started_at - CLOCK_GRAIN || earliest > ended && !is_in_command {
            Chance::No
        } else if (turn.is_here || earliest >= turn.started_at) && latest <= ended {
            Chance::Yes
        } else {
            Chance::Maybe
        }
    }

    /// The calls of a turn that may have changed any file during the scene.
    fn runs<'a>(&'a self, suspect: &'a Suspect) -> Result<impl Iterator<Item = &'a Run>> {
        let let_go = suspect.at_work.command_started_at;
        Ok(self.deeds(suspect)?.runs.iter().filter(move |run| {
            let has_begun = run.command.is_none() || let_go.is_some() && run.called_at <= let_go;
            has_begun && (!run.has_result || run.finished_at.is_none_or(|end| end >= self.since))
        }))
    }

    fn deeds<'a>(&self, suspect: &'a Suspect) -> Result<&'a Deeds> {
        if let Some(deeds) = suspect.deeds.get() {
            return Ok(deeds);
        }
        let AtWork { moment, started_at, awaited_reply, .. } = &suspect.at_work;
        let mut reply_end = None;
        if let Some(reply) = awaited_reply {
            reply_end =
                await_reply(moment, reply, self.is_patient.then_some(self.until)).unwrap_or(None);
        } else if self.is_patient {
            let wait = (self.until + FLUSH_DELAY).duration_since(Timestamp::now()).min(FLUSH_DELAY);
            thread::sleep(wait.try_into().unwrap_or_default());
        }
        let start = moment.turn.as_ref().map_or(0, |turn| turn.start_offset);
        let until = (reply_end.unwrap_or(0).max(moment.offset), self.until);
        // Its capture will report a transcript that cannot be read. It must not hold up the ledger.
        let unread = |_| Deeds::unknown(*started_at);
        let mut deeds =
            Deeds::read(&moment.origin, start, *started_at, until).unwrap_or_else(unread);
        // What lacks its last reply may lack its last calls.
        deeds.has_reply &= awaited_reply.is_none() || reply_end.is_some() || !self.is_patient;
        Ok(suspect.deeds.get_or_init(|| deeds))
    }
}

fn mentions(run: &Run, work_tree: &Path) -> bool {
    let name = work_tree.file_name().unwrap_or_default().to_string_lossy();
    run.command.as_ref().is_some_and(|command| command.contains(&*name))
}

/// Gives each open line to the turn that typed it first, unless it may have been `taken` from another.
fn typed_lines(
    typists: &[(&Suspect, &Typed)],
    taken: &[(Writer, &Typed)],
    text: &Text,
    open: &[bool],
    content: &[u8],
) -> Vec<Option<Writer>> {
    let counts = text.counts();
    let (mut writers, mut claims) = (vec![None; open.len()], vec![Vec::new(); open.len()]);
    let lines = text.lines.iter().zip(content.lines_with_terminator()).enumerate();
    for (position, (line, bytes)) in lines.filter(|(position, _)| open[*position]) {
        let when = |(suspect, typed): &(&Suspect, &Typed)| {
            Some((typed.when(line.hash, bytes)?.unwrap_or(Timestamp::MAX), suspect.writer))
        };
        claims[position] = typists.iter().filter_map(when).collect();
        if line.weight > 0 && counts[&line.hash] == 1 {
            writers[position] = claims[position].iter().min().map(|&(at, writer)| {
                let is_taken = taken.iter().any(|(taker, typed)| {
                    *taker == writer && typed.when(line.hash, bytes).is_some_and(|t| t <= Some(at))
                });
                if is_taken { Writer::Unknown } else { writer }
            });
        }
    }
    // A line that anybody might write goes with its block and its neighbours, and first with those
    // before it.
    let outline = Outline::of(text);
    let forwards = (1..open.len()).map(|line| (line - 1, line));
    let backwards = (1..open.len()).rev().map(|line| (line, line - 1));
    for (neighbour, line) in forwards.chain(backwards) {
        let has_claim = |writer: &Writer| claims[line].iter().any(|(_, one)| one == writer);
        let opener = outline.owner(line).and_then(|opener| writers[opener]).filter(has_claim);
        writers[line] = writers[line].or(match (writers[neighbour].filter(has_claim), opener) {
            (Some(near), Some(opener)) if near != opener => Some(Writer::Unknown),
            (near, opener) => near.or(opener),
        });
    }
    // With no neighbour to go by, only a sole typist whose lines these all are can be sure.
    let is_all_claimed = (0..open.len()).all(|line| !open[line] || !claims[line].is_empty());
    for (writer, claims) in writers.iter_mut().zip(&claims).filter(|(_, c)| !c.is_empty()) {
        let sole = (is_all_claimed && claims.len() == 1).then_some(claims[0].1);
        *writer = writer.or(sole).or(Some(Writer::Unknown));
    }
    writers
}
