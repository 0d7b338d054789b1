//! Gives each tool call one result, straight after its response.

use std::collections::{HashMap, HashSet};

use backtrail_transcript::recovery::Dialect;
use backtrail_transcript::{FindingCode, Findings};

use crate::claude_code::lineage::{Entry, Role};

/// A block among the calls, or among the results, of an entry.
pub(super) type Block = (usize, usize);

/// What becomes of a tool's result.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Fate {
    Answers(Block),
    /// It has no call of its own, and is kept as text.
    Quoted,
    /// Another result says the same, or knows better.
    Dropped,
}

/// The conversation, with calls and results in pairs.
#[derive(Default)]
pub(super) struct Pairing {
    pub order: Vec<usize>,
    pub fates: HashMap<Block, Fate>,
    /// The calls that need a new id.
    pub renamed: HashSet<Block>,
    /// The calls with no result, by the entry after which that is due.
    pub unanswered: HashMap<usize, Vec<Block>>,
    /// The response that each record with no `message.id` is part of.
    pub unnamed: HashMap<usize, usize>,
    pub findings: Findings,
}

/// The records of one response, and the results that follow it.
#[derive(Default)]
struct Response {
    members: Vec<usize>,
    /// The position of its last record or result.
    end: usize,
    /// The results that must be moved here.
    strays: Vec<usize>,
}

impl Pairing {
    pub(super) fn of(dialect: Dialect, entries: &[Entry], order: &[usize]) -> Self {
        let order = without_stray_fillers(entries, order);
        let (mut responses, response_at) = responses(entries, &order);
        let mut pairing = Self::default();
        // Claude Code's vendor asks for more than a journal does, whose vendor is unknown.
        let is_strict = dialect == Dialect::ClaudeCode;
        let line = |at: usize| entries[at].place.line;

        // The calls with each id, by their position in the order.
        let mut calls = HashMap::<u64, Vec<(usize, usize)>>::new();
        for (position, &at) in order.iter().enumerate() {
            for (nth, &id) in calls_of(&entries[at]).iter().enumerate() {
                let same = calls.entry(id).or_default();
                same.push((position, nth));
                if same.len() > 1 && is_strict {
                    pairing.renamed.insert((at, nth));
                    pairing.findings.push(FindingCode::RepeatedCallId, line(at));
                }
            }
        }

        let (mut answers, mut moved) = (HashMap::<Block, Block>::new(), HashSet::new());
        for (position, &at) in order.iter().enumerate() {
            let Role::Results(results) = &entries[at].role else { continue };
            // A record moves whole, so all its results must be of one response.
            let (mut home, mut is_early) = (None, false);
            for (nth, result) in results.iter().enumerate() {
                let same = calls.get(&result.call).map_or(&[][..], Vec::as_slice);
                let is_open =
                    |call: &(usize, usize)| !answers.contains_key(&(order[call.0], call.1));
                let call = choose_call(same, position, &response_at, is_open)
                    .filter(|call| *home.get_or_insert(response_at[call.0]) == response_at[call.0]);
                is_early |= call.is_some_and(|call| call.0 > position);
                let fate = match call.map(|(position, nth)| (order[position], nth)) {
                    None => {
                        pairing.findings.push(FindingCode::ResultWithoutCall, line(at));
                        Fate::Quoted
                    }
                    Some(call) => pairing.settle(entries, call, (at, nth), &mut answers),
                };
                pairing.fates.insert((at, nth), fate);
            }
            let is_answer = |nth| matches!(pairing.fates[&(at, nth)], Fate::Answers(_));
            let Some(home) = home.filter(|_| (0..results.len()).any(is_answer)) else { continue };
            if home == response_at[position] && !is_early {
                responses[home].end = responses[home].end.max(position);
            } else {
                if is_strict || is_early {
                    pairing.findings.push(FindingCode::MisplacedResult, line(at));
                }
                responses[home].strays.push(at);
                moved.insert(at);
            }
        }

        let mut strays = HashMap::new();
        for (number, response) in responses.into_iter().enumerate().skip(1) {
            let calls = |&at: &usize| (0..calls_of(&entries[at]).len()).map(move |nth| (at, nth));
            let open = response.members.iter().flat_map(calls).filter(|c| !answers.contains_key(c));
            let open: Vec<Block> = open.collect();
            for &(at, _) in &open {
                pairing.findings.push(FindingCode::CallWithoutResult, line(at));
            }
            if is_strict {
                pairing.note_unnamed(entries, number, &response.members);
            }
            let end = order[response.end];
            pairing.unanswered.extend((!open.is_empty()).then_some((end, open)));
            strays.insert(end, response.strays);
        }
        let with_strays =
            |at: usize| [at].into_iter().chain(strays.remove(&at).unwrap_or_default());
        pairing.order =
            order.into_iter().filter(|at| !moved.contains(at)).flat_map(with_strays).collect();
        pairing
    }

    /// Decides between a result and the one that its call may already have.
    fn settle(
        &mut self,
        entries: &[Entry],
        call: Block,
        new: Block,
        answers: &mut HashMap<Block, Block>,
    ) -> Fate {
        let old = *answers.entry(call).or_insert(new);
        if old == new {
            return Fate::Answers(call);
        }
        self.findings.push(FindingCode::RepeatedResult, entries[new.0].place.line);
        let is_guess =
            |(at, nth): Block| matches!(&entries[at].role, Role::Results(all) if all[nth].is_guess);
        if is_guess(old) && !is_guess(new) {
            answers.insert(call, new);
            self.fates.insert(old, Fate::Dropped);
            Fate::Answers(call)
        } else if is_guess(new) || old.0 != new.0 && entries[old.0].hash == entries[new.0].hash {
            Fate::Dropped
        } else {
            Fate::Quoted
        }
    }

    fn note_unnamed(&mut self, entries: &[Entry], response: usize, members: &[usize]) {
        let [first, ..] = *members else { return };
        let Role::Reply { group: None, .. } = entries[first].role else { return };
        self.unnamed.extend(members.iter().map(|&at| (at, response)));
        // Without the id, the agent drops reasoning and parallel calls.
        let needs_id = |&at: &usize| matches!(&entries[at].role, Role::Reply { calls, has_reasoning, .. } if *has_reasoning || !calls.is_empty());
        if members.len() > 1 && members.iter().any(needs_id) {
            self.findings.push(FindingCode::MissingField, entries[first].place.line);
        }
    }
}

fn calls_of(entry: &Entry) -> &[u64] {
    match &entry.role {
        Role::Reply { calls, .. } => calls,
        _ => &[],
    }
}

/// Of the calls with a result's id, takes one of the last response before it, or else the next.
fn choose_call(
    same: &[(usize, usize)],
    position: usize,
    response_at: &[usize],
    is_open: impl Fn(&(usize, usize)) -> bool,
) -> Option<(usize, usize)> {
    let (before, after) = same.split_at(same.partition_point(|call| call.0 < position));
    let Some(last) = before.last() else { return after.first().copied() };
    let of_one_response =
        before.iter().rev().take_while(|call| response_at[call.0] == response_at[last.0]);
    Some(*of_one_response.filter(|call| is_open(call)).last().unwrap_or(last))
}

/// Splits the order into responses, and gives the number of the one that each position is in.
///
/// Number 0 is what comes before the first.
fn responses(entries: &[Entry], order: &[usize]) -> (Vec<Response>, Vec<usize>) {
    let (mut responses, mut response_at) = (vec![Response::default()], Vec::new());
    // The id that a record must have to be part of the last response.
    let mut open: Option<Option<u64>> = None;
    for (position, &at) in order.iter().enumerate() {
        match entries[at].role {
            Role::Reply { group, .. } => {
                if open.replace(group) != Some(group) {
                    responses.push(Response::default());
                }
                let response = responses.last_mut().expect("there is always one");
                response.members.push(at);
                response.end = position;
            }
            Role::Filler => {
                responses.push(Response { end: position, ..Response::default() });
                open = None;
            }
            Role::Results(_) | Role::Prompt | Role::Summary if open == Some(None) => open = None,
            _ => {}
        }
        response_at.push(responses.len() - 1);
    }
    (responses, response_at)
}

/// Leaves out each filler that stands between a call and its result.
fn without_stray_fillers(entries: &[Entry], order: &[usize]) -> Vec<usize> {
    let mut is_stray = false;
    let kept = order.iter().rev().filter(|&&at| match entries[at].role {
        Role::Filler => !is_stray,
        Role::Link | Role::Preamble => true,
        ref role => {
            is_stray = matches!(role, Role::Results(_));
            true
        }
    });
    let mut kept: Vec<usize> = kept.copied().collect();
    kept.reverse();
    kept
}
