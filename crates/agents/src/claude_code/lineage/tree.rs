//! Gives every entry a parent that exists, so that the entries form trees.

use std::collections::HashMap;

use backtrail_transcript::FindingCode;
use backtrail_transcript::recovery::{Dialect, Preserved};

use super::entry::{Entries, Entry, Role};

/// Entries are named by their position in the file's order.
pub(super) struct Tree<'a> {
    pub entries: &'a [Entry],
    pub parents: Vec<Option<usize>>,
    /// What was wrong with the link that each entry came with.
    pub faults: Vec<Option<FindingCode>>,
    /// The entries with each id, in order.
    holders: HashMap<u64, Vec<usize>>,
    /// The entries that stand in for ids which no record has.
    stand_ins: HashMap<u64, usize>,
    /// The boundaries that have their summary.
    pub boundaries: Vec<usize>,
}

impl<'a> Tree<'a> {
    pub(super) fn of(dialect: Dialect, read: &'a Entries) -> Self {
        let entries = &read.all[..];
        let mut holders = HashMap::<u64, Vec<usize>>::new();
        for (at, id) in entries.iter().enumerate().filter_map(|(at, entry)| Some((at, entry.id?))) {
            holders.entry(id).or_default().push(at);
        }
        let mut tree = Self {
            entries,
            parents: Vec::with_capacity(entries.len()),
            faults: Vec::with_capacity(entries.len()),
            holders,
            stand_ins: HashMap::new(),
            boundaries: (0..entries.len()).filter(|&at| has_summary(&entries[at..])).collect(),
        };
        let first_value = entries.iter().position(|entry| entry.role.has_value());
        for at in 0..entries.len() {
            let (parent, fault) = tree.link(at, read);
            tree.parents.push(parent);
            // A break costs nothing if nothing of worth comes before it.
            let is_costly = first_value.is_some_and(|first| first < at);
            // But a journal's main line starts with no parent, so its first message is lost.
            let lacks_start = dialect == Dialect::Journal
                && !read.is_subagent
                && fault == Some(FindingCode::MissingParent);
            tree.faults.push(fault.filter(|_| is_costly || lacks_start));
        }
        tree.cut_loops();
        tree
    }

    /// The entry that an id meant at a point: the nearest one before, or else the first after.
    pub(super) fn find(&self, id: u64, at: usize) -> Option<usize> {
        let Some(holders) = self.holders.get(&id) else { return self.stand_ins.get(&id).copied() };
        holders.get(holders.partition_point(|&holder| holder < at).saturating_sub(1)).copied()
    }

    /// Whether an entry repeats the one before it with the same id.
    pub(super) fn is_copy(&self, at: usize) -> bool {
        let entry = &self.entries[at];
        let earlier = entry.id.and_then(|id| self.find(id, at)).filter(|&holder| holder < at);
        let earlier = earlier.map(|holder| &self.entries[holder]);
        earlier.is_some_and(|earlier| (earlier.parent, earlier.hash) == (entry.parent, entry.hash))
    }

    /// An entry and its ancestors.
    pub(super) fn ancestry(&self, from: Option<usize>) -> impl Iterator<Item = usize> {
        std::iter::successors(from, |&at| *self.parents.get(at)?)
    }

    /// The last boundary before an entry.
    pub(super) fn boundary_before(&self, at: usize) -> Option<usize> {
        self.boundaries[..self.boundaries.partition_point(|&one| one < at)].last().copied()
    }

    fn link(&mut self, at: usize, read: &Entries) -> (Option<usize>, Option<FindingCode>) {
        let entry = &self.entries[at];
        let fallback = self.preceding(at);
        let broken = |code| (fallback, Some(code));
        let parent = match (&entry.role, entry.parent) {
            (Role::Boundary(..), _) if self.boundaries.binary_search(&at).is_ok() => {
                return (None, None);
            }
            (Role::Boundary(follows, _), _) => {
                let parent = follows.and_then(|id| self.find(id, at)).filter(|&one| one < at);
                return (parent.or(fallback), Some(FindingCode::MissingSummary));
            }
            (Role::Summary, None) => return (self.boundary_before(at), None),
            (_, None) if entry.is_deliberate => return (None, None),
            (_, None) if entry.id.is_none() => return (fallback, None),
            (_, None) => return broken(FindingCode::NullParent),
            (_, Some(parent)) => parent,
        };
        match self.find(parent, at) {
            Some(found) if self.stand_ins.contains_key(&parent) => {
                (Some(found), Some(FindingCode::MissingParent))
            }
            Some(found) if matches!(self.entries[found].role, Role::Foreign) => {
                (Some(found), Some(FindingCode::MissingParent))
            }
            // Nothing that was said after a summary can come before it.
            Some(found) if found > at && matches!(entry.role, Role::Summary) => {
                broken(FindingCode::WrongBranch)
            }
            Some(found) if self.skips_compaction(at, found) => broken(FindingCode::WrongBranch),
            Some(found) => (Some(found), None),
            None if read.side_ids.contains(&parent) => match entry.role {
                Role::Results(_) => broken(FindingCode::MisplacedResult),
                _ => broken(FindingCode::WrongBranch),
            },
            None => {
                // A later record with the same parent is a rewind only if that parent did exist.
                let is_torn = |one: &usize| matches!(self.entries[*one].role, Role::Torn { .. });
                let is_named = read.note.is_some_and(|note| note.leaf == Some(parent));
                let known = fallback.filter(|one| is_named || is_torn(one));
                self.stand_ins.extend(known.map(|one| (parent, one)));
                broken(FindingCode::MissingParent)
            }
        }
    }

    /// Where the agent stood just before it wrote an entry.
    fn preceding(&self, at: usize) -> Option<usize> {
        let noted = self.entries[at].follows_note.and_then(|leaf| self.find(leaf, at));
        noted.filter(|&leaf| leaf < at).or(at.checked_sub(1))
    }

    /// Whether a link leads back past a compaction by mistake.
    fn skips_compaction(&self, at: usize, parent: usize) -> bool {
        let entry = &self.entries[at];
        let boundary = self.boundary_before(at).filter(|&boundary| parent < boundary);
        let is_crossing = |boundary: usize| !self.preserved_by(boundary).0.contains(&parent);
        !entry.is_deliberate && entry.follows_note.is_none() && boundary.is_some_and(is_crossing)
    }

    /// Lists what a boundary preserves, from first to last, and says whether that is all there.
    pub(super) fn preserved_by(&self, boundary: usize) -> (Vec<usize>, bool) {
        let Role::Boundary(_, Some(preserved)) = &self.entries[boundary].role else {
            return (Vec::new(), true);
        };
        let find = |id: &u64| {
            self.holders.get(id).and(self.find(*id, boundary)).filter(|&at| at < boundary)
        };
        // A fork writes them after the boundary, already in the chain.
        let is_inlined = |id: &u64| self.holders.get(id).is_some_and(|all| all[0] > boundary);
        match &**preserved {
            Preserved::List { list, .. } if list.iter().all(is_inlined) => (Vec::new(), true),
            Preserved::Segment { head, tail, .. } if is_inlined(head) && is_inlined(tail) => {
                (Vec::new(), true)
            }
            Preserved::List { list, .. } => {
                let found: Vec<_> = list.iter().filter_map(find).collect();
                let is_whole = found.len() == list.len();
                (found, is_whole)
            }
            Preserved::Segment { head, tail, .. } => {
                let (first, last) = (find(head), find(tail));
                // With one end lost, the other is all that is known.
                let from = first.or(last).unwrap_or(boundary);
                let climb = self.ancestry(last.or(first)).take(boundary);
                let mut found: Vec<_> =
                    climb.take_while(|at| (from..boundary).contains(at)).collect();
                found.reverse();
                let is_sound = found.iter().skip(1).all(|&at| self.faults[at].is_none());
                let is_whole = is_sound
                    && last.is_some()
                    && first.is_some()
                    && found.first() == first.as_ref();
                (found, is_whole)
            }
        }
    }

    /// Cuts each loop at its first entry. Every loop has a link that points ahead.
    fn cut_loops(&mut self) {
        let mut walk_of = vec![usize::MAX; self.entries.len()];
        for start in 0..self.entries.len() {
            let mut next = Some(start);
            while let Some(at) = next.filter(|&at| walk_of[at] == usize::MAX) {
                walk_of[at] = start;
                next = self.parents[at];
            }
            let Some(met) = next.filter(|&at| walk_of[at] == start) else { continue };
            let others = self.ancestry(self.parents[met]).take_while(|&at| at != met);
            let first = others.fold(met, usize::min);
            // The entries before `start` are known to lead to a root.
            let safe = self.preceding(first).filter(|&at| at < start);
            self.parents[first] = safe.or(start.checked_sub(1));
            self.faults[first] = Some(FindingCode::ParentLoop);
        }
    }
}

/// Whether the entries start with a boundary whose summary follows.
fn has_summary(entries: &[Entry]) -> bool {
    let [Entry { role: Role::Boundary(..), .. }, rest @ ..] = entries else { return false };
    let ends =
        |entry: &&Entry| matches!(entry.role, Role::Summary | Role::Prompt | Role::Boundary(..));
    rest.iter().find(ends).is_some_and(|entry| matches!(entry.role, Role::Summary))
}
