//! Splits text into the parts of its words, in the same way for the index and for a query.
//!
//! `parseHTTPRequest` has the parts `parse`, `http` and `request`, as `parse_http_request` has.
//! In a script that is written without spaces, each character is a part. Case, accents and
//! width are folded away.

use std::ops::Range;

use unicode_normalization::char::{decompose_compatible, is_combining_mark};

/// Tokens are cut to so many bytes. The text then decides whether a longer word is there.
const TOKEN_LENGTH: usize = 12;
/// A shorter word of a query must be a whole part, since too many begin with it.
pub(crate) const MIN_PREFIX: usize = 3;

/// One part of a word.
#[derive(Clone, Debug)]
pub(crate) struct Part {
    /// Where it is in the text.
    pub(crate) span: Range<usize>,
    /// Where it begins among the folded letters.
    pub(crate) at: usize,
    /// Whether it continues the word of the part before.
    pub(crate) is_glued: bool,
    /// Whether it is one character of a script without spaces.
    pub(crate) is_glyph: bool,
}

/// The parts of a text. It can be used again, which keeps its memory.
#[derive(Clone, Debug, Default)]
pub(crate) struct Words {
    /// The folded letters and digits, with nothing between them.
    pub(crate) letters: String,
    pub(crate) parts: Vec<Part>,
}

#[derive(Clone, Copy, PartialEq)]
enum Class {
    Gap,
    Lower,
    Upper,
    Digit,
    Glyph,
    /// It belongs to the character before.
    Mark,
}

impl Words {
    pub(crate) fn of(text: &str) -> Self {
        let mut words = Self::default();
        words.read(text);
        words
    }

    pub(crate) fn read(&mut self, text: &str) {
        use Class::{Digit, Gap, Glyph, Lower, Mark, Upper};
        self.letters.clear();
        self.parts.clear();
        let (mut before, mut start) = (Gap, 0);
        while let Some(c) = text[start..].chars().next() {
            let (class, mut end) = (class_of(c), start + c.len_utf8());
            let begins = match (before, class) {
                (_, Gap) | (Gap, Mark) => {
                    (before, start) = (Gap, end + run(&text[end..], is_ascii_gap));
                    continue;
                }
                (_, Mark) => false,
                (Gap | Glyph, _) | (_, Glyph) | (Lower | Digit, Upper) => true,
                (Upper, Upper) => starts_word(&text[end..]),
                _ => false,
            };
            if begins {
                let is_glued = before != Gap && (before == Glyph) == (class == Glyph);
                let (at, is_glyph) = (self.letters.len(), class == Glyph);
                self.parts.push(Part { span: start..end, at, is_glued, is_glyph });
            }
            if class != Mark {
                before = class;
            }
            if c.is_ascii() {
                // Most text is runs of these, which no part begins within.
                let more = run(&text[end..], |b| b.is_ascii_lowercase() || b.is_ascii_digit());
                self.letters.push(c.to_ascii_lowercase());
                self.letters.push_str(&text[end..end + more]);
                (end, before) = (end + more, if more > 0 { Lower } else { before });
            } else {
                fold(c, &mut self.letters);
            }
            self.parts.last_mut().expect("the first letter begins a part").span.end = end;
            if text.as_bytes()[end - 1].is_ascii_digit() {
                self.split_off_number(text);
            }
            start = end;
        }
    }

    /// Makes a part of the number that ends the last one, as in `v1` and `sha256`.
    fn split_off_number(&mut self, text: &str) {
        let last = self.parts.last_mut().expect("it has the digit");
        let stem = text[last.span.clone()].trim_end_matches(|c: char| c.is_ascii_digit());
        let (start, end) = (last.span.start + stem.len(), last.span.end);
        let goes_on = text[end..].chars().next().map(class_of);
        if !stem.is_empty() && matches!(goes_on, None | Some(Class::Gap | Class::Upper)) {
            last.span.end = start;
            let at = self.letters.len() - (end - start);
            self.parts.push(Part { span: start..end, at, is_glued: true, is_glyph: false });
        }
    }

    /// Where the part with this number begins among the letters, or else where those end.
    pub(crate) fn start_of(&self, part: usize) -> usize {
        self.parts.get(part).map_or(self.letters.len(), |part| part.at)
    }

    /// The letters of some parts.
    pub(crate) fn letters_of(&self, parts: Range<usize>) -> &str {
        &self.letters[self.start_of(parts.start)..self.start_of(parts.end)]
    }

    /// The parts of each word.
    pub(crate) fn words(&self) -> impl Iterator<Item = Range<usize>> {
        let mut end = 0;
        self.parts.chunk_by(|_, next| next.is_glued).map(move |word| {
            end += word.len();
            end - word.len()..end
        })
    }

    /// Lists what the index must know the text by, with spaces between and few repeats.
    ///
    /// That is the rest of a word from each of its parts on, so whatever begins at a part is the
    /// start of a token. Of a word without spaces, it is each pair of characters.
    pub(crate) fn tokens(&self) -> String {
        // A token that takes another's place here only makes that one come again.
        let mut seen = vec![0; self.parts.len().next_power_of_two()];
        let mut tokens = String::with_capacity(self.letters.len() / 2);
        let mut add = |token: &str| {
            let token = shorten(token);
            let hash = xxhash_rust::xxh3::xxh3_64(token.as_bytes());
            let place = hash as usize & (seen.len() - 1);
            if std::mem::replace(&mut seen[place], hash) != hash {
                tokens.push_str(token);
                tokens.push(' ');
            }
        };
        for word in self.words() {
            for part in word.clone() {
                let end = if self.parts[part].is_glyph { word.end.min(part + 2) } else { word.end };
                add(self.letters_of(part..end));
                if end > part + 1 && self.letters_of(part..part + 1).len() < MIN_PREFIX {
                    add(self.letters_of(part..part + 1));
                }
            }
        }
        tokens
    }
}

/// Gives those of a text's folded letters that are ASCII, several times faster than [`Words`].
pub(crate) fn skeleton(text: &str, letters: &mut Vec<u8>) {
    letters.clear();
    let (mut rest, mut folded) = (text, String::new());
    loop {
        let (ascii, start) = (&rest.as_bytes()[..run(rest, |byte| byte.is_ascii())], letters.len());
        letters.resize(start + ascii.len(), 0);
        let mut end = start;
        // It has no branch that depends on the text.
        for byte in ascii {
            let letter = SKELETON[usize::from(*byte)];
            letters[end] = letter;
            end += usize::from(letter != 0);
        }
        letters.truncate(end);
        let mut after = rest[ascii.len()..].chars();
        let Some(c) = after.next() else { return };
        if class_of(c) != Class::Gap {
            fold(c, &mut folded);
            letters.extend(folded.drain(..).filter(char::is_ascii).map(|c| c as u8));
        }
        rest = after.as_str();
    }
}

/// What each byte adds to a skeleton, or 0.
const SKELETON: [u8; 256] = {
    let (mut table, mut byte) = ([0; 256], 0u8);
    while byte < 128 {
        if byte.is_ascii_alphanumeric() {
            table[byte as usize] = byte.to_ascii_lowercase();
        }
        byte += 1;
    }
    table
};

/// Cuts letters to the length of a token.
pub(crate) fn shorten(letters: &str) -> &str {
    &letters[..letters.floor_char_boundary(TOKEN_LENGTH)]
}

fn run(text: &str, holds: impl Fn(u8) -> bool) -> usize {
    text.bytes().take_while(|byte| holds(*byte)).count()
}

fn is_ascii_gap(byte: u8) -> bool {
    byte.is_ascii() && !byte.is_ascii_alphanumeric()
}

/// Whether a capital before `rest` begins a part, as in `HTTPRequest` and not in `URLs`.
fn starts_word(rest: &str) -> bool {
    let mut lower = rest.chars().take_while(|c| c.is_lowercase());
    lower.next().is_some_and(|first| first != 's' || lower.next().is_some())
}

fn class_of(c: char) -> Class {
    match c {
        'a'..='z' => Class::Lower,
        'A'..='Z' => Class::Upper,
        '0'..='9' => Class::Digit,
        _ if c.is_ascii() => Class::Gap,
        // Tools print these dashes, arrows and frames on every line, and the tables below are slow.
        '\u{2000}'..='\u{206f}' | '\u{2190}'..='\u{245f}' | '\u{2500}'..='\u{2775}' => Class::Gap,
        // The vowels and finals of decomposed Hangul, and the voicing of half-width kana.
        '\u{1160}'..='\u{11ff}' | '\u{ff9e}' | '\u{ff9f}' => Class::Mark,
        _ if is_combining_mark(c) => Class::Mark,
        _ if !c.is_alphanumeric() => Class::Gap,
        // Thai, Lao, Myanmar, Khmer, Hangul, kana and Han.
        '\u{e00}'..='\u{eff}'
        | '\u{1000}'..='\u{109f}'
        | '\u{1100}'..='\u{115f}'
        | '\u{1780}'..='\u{17ff}'
        | '\u{3000}'..='\u{9fff}'
        | '\u{ac00}'..='\u{d7ff}'
        | '\u{f900}'..='\u{faff}'
        | '\u{ff66}'..='\u{ffdc}'
        | '\u{20000}'..='\u{3ffff}' => Class::Glyph,
        _ if c.is_uppercase() => Class::Upper,
        _ if c.is_numeric() => Class::Digit,
        _ => Class::Lower,
    }
}

/// Adds at least one letter, unless `c` is an accent or a variation selector.
fn fold(c: char, letters: &mut String) {
    let before = letters.len();
    decompose_compatible(c, |piece| {
        for lower in piece.to_lowercase() {
            match lower {
                '\u{300}'..='\u{36f}' | '\u{fe00}'..='\u{fe0f}' => {}
                'ß' => letters.push_str("ss"),
                'ς' => letters.push('σ'),
                _ if lower.is_ascii() && !lower.is_ascii_alphanumeric() => {}
                _ => letters.push(lower),
            }
        }
    });
    if letters.len() == before && class_of(c) != Class::Mark {
        letters.push(c);
    }
}
