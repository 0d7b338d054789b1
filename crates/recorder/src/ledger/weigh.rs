//! Decides between the two stories of an added line: that it is new, and that it is an old one.

use std::collections::HashSet;

use backtrail_attribution::{BLOCK, Line, Outline, reflows};

use super::book::Signs;
use super::recall::Findings;
use super::scene::Verdict;
use super::{Tracer, Writer};
use crate::Result;
use crate::lines::FileDelta;

const CONFLICT_MARKER: &[u8] = b"=======";

impl Tracer<'_> {
    /// Gives lines that were only formatted to those who wrote the `old` ones.
    pub(super) fn keep_reflowed(
        &self,
        file: &FileDelta,
        old: &[Writer],
        verdict: &Verdict,
        findings: &mut Findings,
    ) -> Result<()> {
        let path = self.path_of(&file.path);
        for reflow in reflows(&file.old, &file.new, &file.alignment) {
            let writers = &old[reflow.old];
            // Other quotes alone may be a formatter's, or may change the meaning.
            let is_requoted = writers.len() == 1 && reflow.new.len() == 1;
            let is_sure = !is_requoted && writers.iter().all(|writer| *writer == writers[0]);
            for at in reflow.new {
                if !self.scene.has_typed(verdict.writers[at], &path, file.new.lines[at].hash)? {
                    let writer = if is_sure { writers[0] } else { Writer::Unknown };
                    findings.writers[at].get_or_insert(writer);
                }
            }
        }
        Ok(())
    }

    /// Decides for each line that was not `moved` whether it is new or has been `recalled`.
    ///
    /// It returns the writers, and which lines are new.
    pub(super) fn weigh(
        &self,
        file: &FileDelta,
        moved: &Findings,
        recalled: &Findings,
        verdict: &Verdict,
        has_committed: bool,
    ) -> Result<(Vec<Writer>, Vec<bool>)> {
        let (outline, counts) = (Outline::of(&file.new), file.new.counts());
        let (path, may_involve_git) = (self.path_of(&file.path), self.scene.may_involve_git());
        let (has_signs, had) = (self.has_signs_of_git(), file.old.hashes());
        let has_conflict = counts.contains_key(&Line::of(CONFLICT_MARKER).hash);
        let is_merged = self.tree.signs == Signs::Merge
            || has_signs && (has_committed || has_conflict)
            || recalled.writers != moved.writers;
        let repeated = repetitions(file, &had, recalled, is_merged);
        let (mut writers, mut is_new) = (Vec::new(), Vec::new());
        for (position, line) in file.new.lines.iter().enumerate() {
            let (writer, found) = (verdict.writers[position], recalled.writers[position]);
            let is_common = line.weight == 0 || counts[&line.hash] > 1;
            let is_heading = line.weight > 0 && outline.is_heading(position);
            let opener = outline.owner(position).filter(|at| file.alignment.sources[*at].is_none());
            let agrees = |doubts: &[Option<Writer>]| doubts[position].is_none_or(|by| by == writer);
            let is_written = match opener.filter(|_| is_common) {
                _ if moved.writers[position].is_some() => false,
                // A common line shares the lot of a block that was not there before.
                Some(opener) => is_new[opener],
                None if repeated[position] && may_involve_git => false,
                // Hardly anybody begins two blocks of one file alike.
                None if is_heading && is_common && has_signs && may_involve_git => false,
                None if (is_heading || !is_common) && !agrees(&moved.doubts) => false,
                None if found.is_none() && agrees(&recalled.doubts) => true,
                // An agent that resolves a conflict types lines that are not its own.
                None => !may_involve_git && self.scene.has_typed(writer, &path, line.hash)?,
            };
            writers.push(if is_written { writer } else { found.unwrap_or(Writer::Unknown) });
            is_new.push(is_written);
        }
        Ok((writers, is_new))
    }
}

/// Marks the lines that may be there twice because somebody kept both sides of a conflict.
///
/// Unless something `is_merged` into the file, that takes a passage with nothing new in it.
fn repetitions(
    file: &FileDelta,
    had: &HashSet<u64>,
    recalled: &Findings,
    is_merged: bool,
) -> Vec<bool> {
    let is_added = file.is_added();
    let positions: Vec<_> = (0..is_added.len()).collect();
    let mut marks = vec![false; is_added.len()];
    for hunk in positions.chunk_by(|one, next| is_added[*one] == is_added[*next]) {
        let weight = |at: &usize| usize::from(file.new.lines[*at].weight);
        let weighty = hunk.iter().filter(|at| is_added[**at] && weight(at) > 0);
        let (repeated, others): (Vec<usize>, Vec<_>) =
            weighty.partition(|at| had.contains(&file.new.lines[**at].hash));
        let is_copy = repeated.len() > 1
            && repeated.iter().map(weight).sum::<usize>() >= BLOCK
            && others.iter().all(|at| recalled.writers[*at].or(recalled.doubts[*at]).is_some());
        repeated.into_iter().for_each(|at| marks[at] = is_merged || is_copy);
    }
    marks
}
