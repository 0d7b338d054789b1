//! The literal values of the user's own secrets, held as keyed fingerprints.

use std::collections::BTreeSet;
use std::ffi::OsString;
use std::fmt;

use bstr::ByteSlice as _;
use hmac::{Hmac, KeyInit as _, Mac as _};
use serde::{Deserialize, Serialize};
use sha2::Sha256;

use crate::detect::name::Name;
use crate::detect::{url, value};
use crate::dotenv;
use crate::escapes::{self, Encoding};
use crate::finding::{Finding, Layer};

/// Bounds the work that one hit of the prefilter can cause.
const MAX_LEN: usize = 16 << 10;

/// What is kept of one secret: enough to recognise it with the key, and not the value.
///
/// Whoever has both the key and a fingerprint can test guesses, so store them as privately as the
/// `.env` file itself.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[cfg_attr(feature = "schemars", derive(schemars::JsonSchema))]
pub struct Fingerprint {
    /// A keyed hash of the first eight bytes, cheap enough to compute at every offset.
    hint: u16,
    len: u32,
    /// The first 96 bits of the HMAC-SHA256, in pieces that every JSON reader keeps exact.
    mac: [u32; 3],
}

/// The secrets in `.env` files and in an environment, which no pattern could know.
///
/// One process can collect them and hand the [`Fingerprint`]s to another that has the same key.
/// Values are never kept, and collecting compiles no regex.
///
/// ```
/// use backtrail_redact::{KnownValues, Redactor};
///
/// let key = [7; 32];
/// let mut seen = KnownValues::new(key);
/// seen.add_dotenv(b"DB_PASSWORD=plum-otter-42\nNODE_ENV=production\n");
///
/// let mut later = KnownValues::new(key);
/// later.extend(seen.fingerprints());
/// let redactor = Redactor::builder().known_values(later).build();
/// assert_eq!(*redactor.text("plum-otter-42 in production")?, "REDACTED in production");
/// # Ok::<(), backtrail_redact::Refusal>(())
/// ```
#[derive(Clone)]
pub struct KnownValues {
    key: Key,
    fingerprints: BTreeSet<Fingerprint>,
}

impl KnownValues {
    /// Shorter values are skipped: they would match ordinary text.
    const MIN_LEN: usize = 8;

    /// Returns an empty set. `key` should be random.
    pub fn new(key: [u8; 32]) -> Self {
        Self { key: Key::new(key), fingerprints: BTreeSet::new() }
    }

    /// Adds the values of secret-named variables, and the passwords in URLs.
    pub fn add_environment(&mut self, variables: impl IntoIterator<Item = (OsString, OsString)>) {
        for (name, value) in variables {
            self.add_variable(name.as_encoded_bytes(), value.as_encoded_bytes());
        }
    }

    /// Adds what [`Self::add_environment`] would, and random-looking values of any name.
    pub fn add_dotenv(&mut self, file: &[u8]) {
        for (name, written) in dotenv::assignments(file) {
            // Readers of these files disagree about escapes, so take both readings.
            let unescaped = written.replace("\\\"", "\"").replace("\\$", "$").replace("\\\\", "\\");
            for value in BTreeSet::from([written, &unescaped]) {
                if value.lines().any(value::is_opaque) && !name.ends_with(b"_SESSION_ID") {
                    self.add_value(value);
                }
                self.add_variable(name, value);
            }
        }
    }

    /// Adds a value, whatever it looks like, if it has between 8 and 16,384 bytes.
    pub fn add_value(&mut self, value: &[u8]) {
        // The second spelling is how it appears in JSON that is nested in a string.
        let escaped = value.replace("\\", "\\\\").replace("\"", "\\\"");
        for spelling in BTreeSet::from([value, &escaped]) {
            // The scanner sees decoded text, where a final backslash may join what follows it.
            let mut buffer = Vec::new();
            let text = escapes::decode(spelling, Encoding::Plain, &mut buffer);
            let text = &text[..text.rfind_not_byteset(b"\\").map_or(0, |last| last + 1)];
            self.fingerprints.extend(self.key.fingerprint(text));
            // A value of several lines is often shown with line numbers, or in part.
            for line in text.lines().map(<[u8]>::trim_ascii).filter(|line| value::is_opaque(line)) {
                self.fingerprints.extend(self.key.fingerprint(line));
            }
        }
    }

    /// Returns the fingerprints, in order.
    pub fn fingerprints(&self) -> impl ExactSizeIterator<Item = Fingerprint> {
        self.fingerprints.iter().copied()
    }

    /// Returns whether no value is known.
    pub fn is_empty(&self) -> bool {
        self.fingerprints.is_empty()
    }

    fn add_variable(&mut self, name: &[u8], value: &[u8]) {
        let value = value.trim_ascii();
        for at in value.find_iter(url::KEYWORD) {
            if let Some(finding) = url::at(value, at..at + url::KEYWORD.len()) {
                let password = &value[finding.secret];
                // In `postgres://shop:shop@db/shop` the password is also an everyday word.
                if value.find_iter(password).count() == 1 {
                    self.add_if_telling(password);
                    self.add_if_telling(&url::percent_decode(password));
                }
            }
        }
        if is_secret(name, value) {
            self.add_if_telling(value);
        } else {
            // Connection strings and query strings.
            for (name, value) in
                value.split(|b| b";&?".contains(b)).filter_map(|pair| pair.split_once_str("="))
            {
                if is_secret(name.trim_ascii(), value) {
                    self.add_if_telling(value);
                }
            }
        }
    }

    fn add_if_telling(&mut self, value: &[u8]) {
        if !value::is_common_default(value) {
            self.add_value(value);
        }
    }

    pub(crate) fn into_matcher(self) -> Option<Matcher> {
        let fingerprints: Vec<_> = self.fingerprints.into_iter().collect();
        let mut hints = Box::new([0; 1 << 10]);
        for fingerprint in &fingerprints {
            hints[usize::from(fingerprint.hint >> 6)] |= 1 << (fingerprint.hint & 63);
        }
        (!fingerprints.is_empty()).then_some(Matcher { key: self.key, hints, fingerprints })
    }
}

fn is_secret(name: &[u8], value: &[u8]) -> bool {
    match Name::of(name) {
        None => false,
        // A variable holds data, so the doubts about code and prose do not apply.
        Some(Name::Password | Name::Secret) if !value.contains(&b'\n') => {
            !value::is_placeholder(value) && !value::is_location(value)
        }
        Some(name) => {
            value::is_secret(name, value, value::Form::Literal)
                || value.lines().any(value::is_opaque)
        }
    }
}

/// Adds fingerprints that were made with the same key. Others match nothing.
impl Extend<Fingerprint> for KnownValues {
    fn extend<I: IntoIterator<Item = Fingerprint>>(&mut self, fingerprints: I) {
        self.fingerprints.extend(fingerprints);
    }
}

impl fmt::Debug for KnownValues {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("KnownValues").field("len", &self.fingerprints.len()).finish_non_exhaustive()
    }
}

#[derive(Clone)]
struct Key {
    hmac: Hmac<Sha256>,
    multiplier: u64,
}

impl Key {
    fn new(key: [u8; 32]) -> Self {
        let hmac = Hmac::new_from_slice(&key).expect("HMAC takes a key of any length");
        let mut key = Self { hmac, multiplier: 0 };
        // Shorter than any value, so that no fingerprint reveals the multiplier.
        let [high, low, _] = key.mac(b"hint");
        key.multiplier = u64::from(high) << 32 | u64::from(low) | 1;
        key
    }

    fn hint(&self, head: [u8; KnownValues::MIN_LEN]) -> u16 {
        (u64::from_le_bytes(head).wrapping_mul(self.multiplier) >> 48) as u16
    }

    fn mac(&self, value: &[u8]) -> [u32; 3] {
        let digest = self.hmac.clone().chain_update(value).finalize().into_bytes();
        let (words, _) = digest.as_chunks();
        std::array::from_fn(|index| u32::from_be_bytes(words[index]))
    }

    fn fingerprint(&self, value: &[u8]) -> Option<Fingerprint> {
        let head = value.first_chunk().filter(|_| value.len() <= MAX_LEN)?;
        Some(Fingerprint { hint: self.hint(*head), len: value.len() as u32, mac: self.mac(value) })
    }
}

/// Finds values from their fingerprints alone.
pub(crate) struct Matcher {
    key: Key,
    /// One bit for each hint.
    hints: Box<[u64; 1 << 10]>,
    /// Sorted, so by hint first.
    fingerprints: Vec<Fingerprint>,
}

impl Matcher {
    pub(crate) fn find(&self, text: &[u8], found: &mut Vec<Finding>) {
        for (start, head) in text.array_windows().enumerate() {
            let hint = self.key.hint(*head);
            if self.hints[usize::from(hint >> 6)] >> (hint & 63) & 1 == 1 {
                self.verify(text, start, hint, found);
            }
        }
    }

    #[cold]
    fn verify(&self, text: &[u8], start: usize, hint: u16, found: &mut Vec<Finding>) {
        let first = self.fingerprints.partition_point(|known| known.hint < hint);
        for known in self.fingerprints[first..].iter().take_while(|known| known.hint == hint) {
            let value = text[start..].get(..(known.len as usize).clamp(1, MAX_LEN));
            if let Some(value) = value.filter(|value| self.key.mac(value) == known.mac) {
                found.push(Finding::new(
                    start..start + value.len(),
                    Layer::KnownValue,
                    "known-value",
                ));
            }
        }
    }
}
