//! Finding every keyword of every rule in one pass.

use std::ops::Range;

use aho_corasick::Anchored;
use aho_corasick::automaton::{Automaton as _, StateID};
use aho_corasick::dfa::DFA;

use crate::detect::{formats, name, phrase, private_key, url};
use crate::rules::Rule;

/// Each step of the automaton waits for the one before, so several stretches are walked abreast.
const LANES: usize = 4;

/// What to look at when a keyword occurs.
#[derive(Clone, Copy)]
pub(crate) enum Trigger {
    Vendor(usize),
    Phrase(usize),
    Custom(usize),
    Assignment,
    PrivateKey,
    Url,
}

pub(crate) struct Keywords {
    automaton: DFA,
    triggers: Vec<Trigger>,
}

impl Keywords {
    pub(crate) fn new(rules: &[Rule]) -> Self {
        let mut all = vec![(url::KEYWORD, Trigger::Url)];
        all.extend(name::KEYWORDS.iter().map(|&word| (word, Trigger::Assignment)));
        all.extend(private_key::KEYWORDS.iter().map(|&word| (word, Trigger::PrivateKey)));
        for (index, format) in formats::FORMATS.iter().enumerate() {
            all.extend(format.keywords.iter().map(|&word| (word, Trigger::Vendor(index))));
        }
        for (index, phrase) in phrase::PHRASES.iter().enumerate() {
            all.extend(phrase.keywords.iter().map(|&word| (word, Trigger::Phrase(index))));
        }
        for (index, rule) in rules.iter().enumerate() {
            all.extend(rule.keywords.iter().map(|word| (word.as_str(), Trigger::Custom(index))));
        }
        let (words, triggers): (Vec<_>, _) = all.into_iter().unzip();
        let automaton = DFA::builder()
            .ascii_case_insensitive(true)
            .prefilter(false)
            .build(words)
            .expect("the size of keywords is bounded when rules are loaded");
        Self { automaton, triggers }
    }

    /// Reports the keywords, those that overlap too, in the order of their ends.
    pub(crate) fn each_hit(&self, text: &[u8], mut hit: impl FnMut(Trigger, Range<usize>)) {
        for (end, state) in self.matching_states(text) {
            for index in 0..self.automaton.match_len(state) {
                let word = self.automaton.match_pattern(state, index);
                hit(self.triggers[word], end - self.automaton.pattern_len(word)..end);
            }
        }
    }

    /// Lists the offsets at which a keyword ends, each with the automaton's state there.
    fn matching_states(&self, text: &[u8]) -> Vec<(usize, StateID)> {
        let (dfa, mut found) = (&self.automaton, Vec::new());
        let start = dfa.start_state(Anchored::No).expect("it is built for unanchored searches");
        let step = |state, byte: &u8| dfa.next_state(Anchored::No, state, *byte);
        // A state depends on no more of the text than this.
        let memory = dfa.max_pattern_len();
        let (mut state, mut done) = (start, 0);
        let stride = text.len() / LANES;
        if stride > memory {
            let lanes: [_; LANES] = std::array::from_fn(|lane| &text[lane * stride..][..stride]);
            let mut states = [start; LANES];
            for lane in 1..LANES {
                states[lane] = lanes[lane - 1][stride - memory..].iter().fold(start, step);
            }
            for at in 0..stride {
                for (lane, (state, bytes)) in states.iter_mut().zip(&lanes).enumerate() {
                    *state = step(*state, &bytes[at]);
                    if dfa.is_match(*state) {
                        found.push((lane * stride + at + 1, *state));
                    }
                }
            }
            found.sort_unstable();
            (state, done) = (states[LANES - 1], LANES * stride);
        }
        for (end, byte) in (done + 1..).zip(&text[done..]) {
            state = step(state, byte);
            if dfa.is_match(state) {
                found.push((end, state));
            }
        }
        found
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_hits_are_those_of_one_plain_search() {
        let (keywords, mut random) = (Keywords::new(&[]), fastrand::Rng::with_seed(1));
        let vendors = formats::FORMATS.iter().flat_map(|format| format.keywords);
        let words: Vec<_> = vendors.chain(name::KEYWORDS).chain(&[" ", "x"]).collect();
        for count in 0..400 {
            let text: String = (0..count).map(|_| *words[random.usize(..words.len())]).collect();
            let mut hits = Vec::new();
            keywords.each_hit(text.as_bytes(), |_, range| hits.push(range));
            let plain = keywords.automaton.try_find_overlapping_iter((&text).into()).unwrap();
            assert_eq!(hits, Vec::from_iter(plain.map(|found| found.range())), "{text}");
        }
    }
}
