//! Reading steps from the newest on, and no further than is needed.

use std::collections::{BTreeMap, HashSet};

use backtrail_checkpoint::ephemeral::Step;
use backtrail_git::{ObjectId, ObjectReader};
use jiff::Timestamp;

use crate::history::{Link, read_links};
use crate::{Result, SavedStep, Scope, Steps};

/// The newest steps, to which older ones are added on demand.
pub(crate) struct Past<'a> {
    work_tree: Option<&'a str>,
    objects: ObjectReader,
    cuts: HashSet<ObjectId>,
    /// The newest unread link of each chain, by its time and its step's id.
    heads: BTreeMap<(Timestamp, String, ObjectId), Link>,
    /// Newest first.
    pub(crate) steps: Vec<SavedStep>,
}

impl Past<'_> {
    /// The step that has so many newer ones.
    pub(crate) fn get(&mut self, position: usize) -> Result<Option<&SavedStep>> {
        while self.steps.len() <= position
            && let Some((_, link)) = self.heads.pop_last()
        {
            self.add_head(link.parent.filter(|_| !self.cuts.contains(&link.id)))?;
            let Step { id, work_tree, .. } = &link.saved.step;
            // A repair that was killed can leave a step on two branches.
            let is_new = self.steps.last().is_none_or(|last| last.step.id != *id);
            if is_new && self.work_tree.is_none_or(|wanted| wanted == work_tree) {
                self.steps.push(link.saved);
            }
        }
        Ok(self.steps.get(position))
    }

    /// Reads on until a turn is whole, which only an earlier turn of its session or the end shows.
    ///
    /// Any number of other sessions' steps may lie within it, and it may have several prompts.
    pub(crate) fn read_turn(&mut self, session_id: Option<&str>, turn_id: &str) -> Result<()> {
        let (mut position, mut is_within) = (0, false);
        while let Some(SavedStep { step: Step { context, .. }, .. }) = self.get(position)? {
            let is_its_session = context.session_id.as_deref() == session_id;
            match context.turn_id.as_deref().filter(|_| is_its_session) {
                Some(id) if id == turn_id => is_within = true,
                Some(_) if is_within => break,
                _ => {}
            }
            position += 1;
        }
        Ok(())
    }

    fn add_head(&mut self, id: Option<ObjectId>) -> Result<()> {
        for link in read_links(&mut self.objects, id, |_| true)?.0 {
            let step = &link.saved.step;
            self.heads.insert((step.created_at, step.id.clone(), link.id), link);
        }
        Ok(())
    }
}

impl Steps {
    pub(crate) fn past(&self, scope: Scope) -> Result<Past<'_>> {
        let (tips, cuts) = (self.tips()?, self.cuts()?);
        let work_tree = (scope == Scope::ThisWorkTree).then_some(self.work_tree.as_str());
        let (objects, heads, steps) = (self.objects(), BTreeMap::new(), Vec::new());
        let mut past = Past { work_tree, objects, cuts, heads, steps };
        tips.into_values().try_for_each(|tip| past.add_head(tip))?;
        Ok(past)
    }

    /// Lists steps, newest first. [`Steps::verify`] tells whether damage has hidden any.
    pub fn history(&self, scope: Scope) -> Result<Vec<SavedStep>> {
        self.newest(scope, usize::MAX)
    }

    /// Lists the first `count` of [`Steps::history`].
    pub fn newest(&self, scope: Scope, count: usize) -> Result<Vec<SavedStep>> {
        let mut past = self.past(scope)?;
        count.checked_sub(1).map(|last| past.get(last)).transpose()?;
        Ok(past.steps)
    }

    /// Lists the steps of one turn in every work tree, newest first.
    pub fn of_turn(&self, session_id: &str, turn_id: &str) -> Result<Vec<SavedStep>> {
        let is_member = |Step { context, .. }: &Step| {
            context.session_id.as_deref() == Some(session_id)
                && context.turn_id.as_deref() == Some(turn_id)
        };
        let mut past = self.past(Scope::AllWorkTrees)?;
        past.read_turn(Some(session_id), turn_id)?;
        past.steps.retain(|saved| is_member(&saved.step));
        Ok(past.steps)
    }
}
