//! Filters and paging.

use std::collections::BTreeSet;
use std::num::NonZeroU16;

use backtrail_words as words;

use super::{Failure, Visit};
use crate::html::Link;

/// How many rows a page of a list has.
pub(super) const ROWS: usize = 50;

pub(super) struct Select {
    pub(super) name: &'static str,
    pub(super) chosen: String,
    /// The value and the label of each.
    pub(super) options: Vec<(String, String)>,
}

impl Select {
    /// `any` is the label for no choice.
    pub(super) fn new<'a>(
        visit: &Visit,
        name: &'static str,
        any: &'a str,
        options: impl IntoIterator<Item = (&'a str, &'a str)>,
    ) -> Self {
        let options = [("", any)].into_iter().chain(options);
        let mut options: Vec<(String, _)> =
            options.map(|(value, label)| (value.into(), words::cut(label, 60))).collect();
        let chosen = visit.text(name);
        if options.iter().all(|(value, _)| *value != chosen) {
            options.push((chosen.clone(), chosen.clone()));
        }
        Self { name, chosen, options }
    }

    pub(super) fn period(visit: &Visit) -> Self {
        let periods = [
            ("today", "Today"),
            ("7d", "Last 7 days"),
            ("30d", "Last 30 days"),
            ("90d", "Last 90 days"),
        ];
        Self::new(visit, "since", "All time", periods)
    }

    pub(super) fn agent<'a>(visit: &Visit, names: impl Iterator<Item = &'a str>) -> Self {
        let options = BTreeSet::from_iter(names).into_iter();
        Self::new(visit, "agent", "All agents", options.map(|it| (it, words::agent_name(it))))
    }

    pub(super) fn allows(&self, value: Option<&str>) -> bool {
        self.chosen.is_empty() || value == Some(&self.chosen)
    }
}

pub(super) struct Pager {
    /// From 1.
    pub(super) number: usize,
    pub(super) previous: Link,
    pub(super) next: Link,
    others: Link,
}

impl Pager {
    pub(super) fn new(visit: &Visit, page: &'static str) -> Result<Self, Failure> {
        let number = visit.optional::<NonZeroU16>("page")?.map_or(1, |it| it.get().into());
        Ok(Self::at(number, visit.params.without(page, "page")))
    }

    /// `others` is the link to the first page.
    pub(super) fn at(number: usize, others: Link) -> Self {
        let previous = (number > 1).then(|| others.clone().with("page", number - 1));
        Self { number, previous: previous.unwrap_or_default(), next: Link::default(), others }
    }

    /// How many rows the pages before have.
    pub(super) fn skipped(&self, rows: usize) -> usize {
        (self.number - 1) * rows
    }

    /// Takes this page's rows, given those from its first on, and notes whether there are more.
    pub(super) fn take<T>(&mut self, rows: usize, from_here: impl Iterator<Item = T>) -> Vec<T> {
        let mut taken: Vec<_> = from_here.take(rows + 1).collect();
        if taken.len() > rows {
            self.next = self.others.clone().with("page", self.number + 1);
            taken.pop();
        }
        taken
    }
}
