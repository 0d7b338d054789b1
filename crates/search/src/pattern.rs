//! What a query asks for, and where a text has it.
//!
//! A query is terms, all of which must be there. A term is whatever stands between spaces or in
//! double quotes, and its words must follow each other. No other character means anything, and
//! nothing of the query but its letters and digits reaches SQLite.

use std::ops::Range;

use memchr::memmem::Finder;

use crate::words::{MIN_PREFIX, Words, shorten, skeleton};

/// SQLite is asked about no more words than this. The text then decides about the rest.
const MAX_ASKED: usize = 32;
/// How quickly repeating a word stops counting, and how much a long passage is held against it.
const SATURATION: f32 = 1.2;
const LENGTH_WEIGHT: f32 = 0.6;
/// In bytes.
const USUAL_LENGTH: f32 = 720.0;

pub(crate) struct Pattern {
    terms: Vec<Term>,
    /// All of it as one term, if it has several.
    phrase: Option<Term>,
    /// The query as it was typed, if it has any punctuation.
    literal: Option<String>,
}

struct Term {
    words: Words,
    /// Whether its last word may be the start of a longer one.
    is_open: bool,
    /// Finds its skeleton.
    finder: Finder<'static>,
}

/// How a text fits a pattern.
pub(crate) struct Fit {
    pub(crate) score: f32,
    /// What matched, in order and apart, each with the number of its term.
    pub(crate) spans: Vec<(Range<usize>, usize)>,
}

impl Pattern {
    pub(crate) fn parse(query: &str) -> Self {
        let mut terms = Vec::new();
        for (number, stretch) in query.split(['"', '“', '”']).enumerate() {
            match number % 2 {
                0 => terms.extend(stretch.split_whitespace().filter_map(|it| Term::new(it, true))),
                _ => terms.extend(Term::new(stretch, false)),
            }
        }
        let unquoted = query.trim().trim_matches('"');
        let literal = if unquoted.trim().is_empty() { query.trim() } else { unquoted };
        let is_plain = literal.chars().all(|c| c.is_alphanumeric() || c.is_whitespace());
        Self {
            phrase: Term::new(query, true).filter(|_| terms.len() > 1),
            literal: (!is_plain).then(|| literal.to_owned()),
            terms,
        }
    }

    /// Whether nothing can fit it.
    pub(crate) fn is_blank(&self) -> bool {
        self.terms.is_empty() && self.literal.is_none()
    }

    /// An FTS5 query for every passage that may fit, unless it is nothing but punctuation.
    pub(crate) fn candidates(&self) -> Option<String> {
        let words = self
            .terms
            .iter()
            .flat_map(|Term { words, .. }| words.words().map(move |word| ask_for(words, word)));
        let asked: Vec<_> = words.take(MAX_ASKED).collect();
        (!asked.is_empty()).then(|| asked.join(" AND "))
    }

    /// Quickly gives a score that `text` cannot exceed, unless it surely does not fit.
    pub(crate) fn promise(&self, text: &str, room: &mut Vec<u8>) -> Option<f32> {
        skeleton(text, room);
        let counts = self.terms.iter().map(|term| term.most_places(room).min(text.len()) as f32);
        let has_phrase = self.phrase.as_ref().is_some_and(|phrase| phrase.most_places(room) > 0);
        self.score(text, counts, has_phrase)
    }

    /// Looks for it in `text`. `words` is only room to work in.
    pub(crate) fn fit(&self, text: &str, words: &mut Words) -> Option<Fit> {
        let (mut counts, mut spans) = (Vec::new(), Vec::new());
        words.read(if self.terms.is_empty() { "" } else { text });
        for (number, term) in self.terms.iter().enumerate() {
            let mut count = 0.0;
            for (span, is_whole) in term.find(words) {
                count += if is_whole { 1.0 } else { 0.3 };
                spans.push((span, number));
            }
            counts.push(count);
        }
        let has_phrase = self.phrase.as_ref().is_some_and(|it| it.find(words).next().is_some());
        let score = self.score(text, counts.into_iter(), has_phrase)?;
        if let Some(literal) = &self.literal {
            spans.extend(
                text.match_indices(literal).map(|(at, it)| (at..at + it.len(), usize::MAX)),
            );
        }
        spans.sort_by_key(|(span, _)| span.start);
        spans.dedup_by(|(next, next_term), (span, term)| {
            let overlaps = next.start <= span.end;
            if overlaps {
                (span.end, *term) = (span.end.max(next.end), (*term).max(*next_term));
            }
            overlaps
        });
        Some(Fit { score, spans })
    }

    /// Scores a text that has each term so often, unless it lacks one.
    fn score(
        &self,
        text: &str,
        counts: impl Iterator<Item = f32>,
        has_phrase: bool,
    ) -> Option<f32> {
        let length = text.len() as f32 / USUAL_LENGTH;
        let damping = SATURATION * (1.0 - LENGTH_WEIGHT + LENGTH_WEIGHT * length);
        let weigh = |count: f32| (count > 0.0).then(|| count / (count + damping));
        let sum: f32 = counts.map(weigh).sum::<Option<_>>()?;
        let has_literal = self.literal.as_ref().is_some_and(|literal| text.contains(literal));
        let bonus = 0.5 * f32::from(u8::from(has_phrase) + u8::from(has_literal));
        (has_literal || !self.terms.is_empty())
            .then(|| sum / self.terms.len().max(1) as f32 + bonus)
    }
}

impl Term {
    fn new(text: &str, is_open: bool) -> Option<Self> {
        let words = Words::of(text);
        let last = words.words().last()?;
        let is_long = words.letters_of(last.clone()).len() >= MIN_PREFIX;
        let is_open = is_open && is_long && !words.parts[last.start].is_glyph;
        let ascii = Vec::from_iter(words.letters.bytes().filter(u8::is_ascii));
        Some(Self { words, is_open, finder: Finder::new(&ascii).into_owned() })
    }

    /// How often it can be in a text with this skeleton.
    fn most_places(&self, skeleton: &[u8]) -> usize {
        if self.finder.needle().is_empty() {
            return usize::MAX;
        }
        // They may overlap.
        let after = |from: &usize| Some(from + self.finder.find(&skeleton[*from..])? + 1);
        std::iter::successors(Some(0), after).count() - 1
    }

    /// Finds it, and says of each place whether it is whole words there.
    fn find<'a>(&'a self, text: &'a Words) -> impl Iterator<Item = (Range<usize>, bool)> {
        let letters = self.words.letters.as_bytes();
        let starts = text.parts.iter().enumerate().filter(move |(_, part)| {
            let there = &text.letters.as_bytes()[part.at..];
            there[0] == letters[0] && there.starts_with(letters)
        });
        starts.filter_map(|(first, _)| self.check(text, first))
    }

    /// Given the same letters from a part on, checks that they are divided alike.
    ///
    /// Where either begins a word, the other must begin a word or a part.
    fn check(&self, text: &Words, first: usize) -> Option<(Range<usize>, bool)> {
        let (ours, start) = (&self.words.parts, text.parts[first].at);
        let end = start + self.words.letters.len();
        let after = text.parts.partition_point(|part| part.at < end);
        let theirs = &text.parts[first..after];
        let has = |parts: &[crate::words::Part], at| parts.binary_search_by_key(&at, |it| it.at);
        let ends_with_part = text.start_of(after) == end;
        let fits = (self.is_open || ends_with_part)
            && ours.iter().all(|part| part.is_glued || has(theirs, start + part.at).is_ok())
            && theirs.iter().all(|part| part.is_glued || has(ours, part.at - start).is_ok());
        let is_glued =
            |part: usize| text.parts.get(part).is_some_and(|it| it.is_glued && !it.is_glyph);
        let is_whole = ends_with_part && !is_glued(first) && !is_glued(after);
        fits.then(|| (theirs[0].span.start..theirs[theirs.len() - 1].span.end, is_whole))
    }
}

/// Asks for one word of a query, which a text may have in one piece or in parts.
fn ask_for(words: &Words, word: Range<usize>) -> String {
    let token = |parts: Range<usize>| match words.letters_of(parts) {
        letters if letters.len() < MIN_PREFIX => format!("\"{letters}\""),
        letters => format!("\"{}\"*", shorten(letters)),
    };
    let all = |width: usize| {
        let starts = (word.start..=word.end - width).take(MAX_ASKED);
        starts.map(|start| token(start..start + width)).collect::<Vec<_>>().join(" AND ")
    };
    match (word.len(), words.parts[word.start].is_glyph) {
        (1, _) => token(word),
        (_, true) => all(2),
        (_, false) => format!("({} OR ({}))", token(word.clone()), all(1)),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn found<'a>(query: &str, text: &'a str) -> Vec<&'a str> {
        let fit = Pattern::parse(query).fit(text, &mut Words::default());
        fit.into_iter().flat_map(|fit| fit.spans).map(|(span, _)| &text[span]).collect()
    }

    #[test]
    fn a_word_is_found_where_a_word_or_a_part_begins() {
        for (query, text, expected) in [
            ("http", "parseHTTPRequest()", &["HTTP"][..]),
            ("httprequest", "parseHTTPRequest()", &["HTTPRequest"]),
            ("parse_http", "parseHTTPRequest()", &["parseHTTP"]),
            ("parseHttp", "def parse_http_request", &["parse_http"]),
            ("GitHub", "on github.com", &["github"]),
            ("url", "two URLs", &["URLs"]),
            ("retr", "Retry, retries", &["Retry", "retries"]),
            ("cat", "concatenate", &[]),
            ("1.2.3", "v1.2.3 and 1.23", &["1.2.3"]),
            ("utf-8", "utf8 or UTF8Error", &["utf8", "UTF8"]),
            ("sha256", "SHA-256, sha256sum", &["SHA-256", "sha256sum"]),
            ("3fa9", "commit 3fa94c1", &["3fa94c"]),
            ("into", "log in to it", &[]),
            ("id", "idle userId", &["Id"]),
            ("src/main.rs", "~/shop/src/main.rs:4", &["src/main.rs"]),
            ("src/main.rs", "main.rs in src", &[]),
            ("cafe STRASSE", "Café, Straße", &["Café", "Straße"]),
            ("café", "cafe\u{301}!", &["cafe\u{301}"]),
            ("缓存", "清空缓存并重试", &["缓存"]),
            ("缓存", "缓冲和存储", &[]),
            ("react", "使用React组件", &["React"]),
            ("ｷｬｯｼｭ", "キャッシュを消す", &["キャッシュ"]),
            ("캐시", "캐시를 지우다", &["캐시"]),
            ("\"the cache\"", "the caches, and the\ncache", &["the\ncache"]),
            ("=>", "a => b", &["=>"]),
            ("c++", "c or c++", &["c", "c++"]),
        ] {
            assert_eq!(found(query, text), expected, "{query} in {text}");
        }
    }

    #[test]
    fn the_words_together_beat_the_words_apart_and_whole_words_beat_parts() {
        let score = |query, text| {
            Pattern::parse(query).fit(text, &mut Words::default()).expect("it fits").score
        };
        assert!(score("cache key", "a cache key b") > score("cache key", "key of a cache"));
        assert!(score("cache", "a cache") > score("cache", "a cached"));
        assert!(score("run()", "call run() now") > score("run()", "call run now"));
    }

    #[test]
    fn words_that_stand_apart_are_ruled_out_quickly() {
        let pattern = Pattern::parse("\"café open\"");
        let may_fit = |text| pattern.promise(text, &mut Vec::new()).is_some();
        assert!(may_fit("The CAFÉ → open") && !may_fit("The café is open"));
    }

    /// A passage that fits and is no candidate would be lost without a word.
    #[test]
    fn any_stretch_of_parts_finds_its_text_through_sqlite() {
        let pieces: Vec<_> =
            "a Id get URL s HTTPServer x2 7 _ - . \" * ( é É ß İ ﬁ ½ ㎏ 缓 存 ｶﾞ 한 \u{301} \u{0} 😀 \n"
                .split(' ')
                .chain([" ", " ", "internationalization"])
                .collect();
        let db = rusqlite::Connection::open_in_memory().unwrap();
        db.execute_batch("CREATE VIRTUAL TABLE t USING fts5(w, detail=none, tokenize=ascii)")
            .unwrap();
        let mut random = fastrand::Rng::with_seed(1);
        for row in 0..2000 {
            let text: String = (0..12).map(|_| pieces[random.usize(..pieces.len())]).collect();
            let words = Words::of(&text);
            db.execute("INSERT INTO t (rowid, w) VALUES (?1, ?2)", (row, words.tokens())).unwrap();
            let Some(first) = random.choice(0..words.parts.len()) else { continue };
            let last = random.usize(first..words.parts.len());
            let query = &text[words.parts[first].span.start..words.parts[last].span.end];

            let pattern = Pattern::parse(query);
            let fit = pattern.fit(&text, &mut Words::default());
            let fit = fit.unwrap_or_else(|| panic!("{query:?} does not fit {text:?}"));
            let promise = pattern.promise(&text, &mut Vec::new());
            assert!(promise >= Some(fit.score), "{query:?} is underrated in {text:?}");
            let sql = "SELECT count(*) FROM t WHERE t MATCH ?1 AND rowid = ?2";
            let count = db.query_one(sql, (pattern.candidates(), row), |row| row.get::<_, u8>(0));
            assert_eq!(count.unwrap(), 1, "{query:?} in {text:?}");
            let snippet = crate::Snippet::new(&text, &fit.spans);
            assert_eq!(snippet.pieces().map(|piece| piece.0).collect::<String>(), snippet.text);
            assert!(snippet.pieces().any(|(_, is_match)| is_match));
        }
    }
}
