//! A last check that no credential is stored or handed back.

use std::fmt;
use std::io::{self, ErrorKind};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;

use memchr::memmem;
use serde::de::{MapAccess, SeqAccess, Visitor};
use serde::{Deserialize, Deserializer};
use serde_json::value::RawValue;
use serde_json::{Value, json};

use super::{Record, Recovered};
use crate::{LineReader, Reopen, parse_document};

type Accepts = dyn Fn(&[u8]) -> bool + Send + Sync;

/// Accepts or rejects whole encoded lines, and changes none.
///
/// ```
/// # use backtrail_transcript::recovery::{Dialect, Loader, Validator};
/// let loader = Loader::new(Dialect::Journal).validator(Validator::secrets(["hunter2"]));
/// let file = br#"{"type":"tag","tag":"hunte\u00722"}"#;
/// assert!(loader.load(&&file[..]).is_err());
/// ```
#[derive(Clone)]
pub struct Validator(Arc<Accepts>);

/// A validator refused something. This never says what.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Rejected {
    /// The number of the line, if it is one of a file that was being loaded.
    pub line: Option<u64>,
    /// Whether the validator panicked, which counts as a refusal.
    pub panicked: bool,
}

impl Validator {
    /// Asks `accepts` about each line, with its LF.
    pub fn new(accepts: impl Fn(&[u8]) -> bool + Send + Sync + 'static) -> Self {
        Self(Arc::new(accepts))
    }

    /// Rejects a line that holds any of these: in its bytes, in its compact encoding, or in a key
    /// or value once escapes are decoded. Empty ones are ignored.
    pub fn secrets(secrets: impl IntoIterator<Item = impl AsRef<[u8]>>) -> Self {
        let secrets = secrets.into_iter().filter(|secret| !secret.as_ref().is_empty());
        let finders: Vec<_> =
            secrets.map(|secret| memmem::Finder::new(secret.as_ref()).into_owned()).collect();
        Self::new(move |line| {
            let is_clean = |bytes: &[u8]| finders.iter().all(|it| it.find(bytes).is_none());
            let compact = || parse_document::<Value>(line).map(|value| format!("{value}\n"));
            let scalars = || parse_document::<Scalars>(line).unwrap_or_default().0;
            is_clean(line)
                && is_clean(compact().unwrap_or_default().as_bytes())
                && scalars().iter().all(|text| is_clean(text.as_bytes()))
        })
    }

    /// Puts one line to it.
    pub fn check(&self, line: &[u8]) -> Result<(), Rejected> {
        match catch_unwind(AssertUnwindSafe(|| self.0(line))) {
            Ok(true) => Ok(()),
            verdict => Err(Rejected { line: None, panicked: verdict.is_err() }),
        }
    }

    /// Checks each line that parses, and returns how many bytes it has seen.
    pub(super) fn check_lines(&self, source: &dyn Reopen) -> io::Result<u64> {
        let (mut lines, mut length) = (LineReader::new(source.reopen()?), 0);
        while let Some(line) = lines.next_line()? {
            length = line.end;
            if parse_document::<Box<RawValue>>(line.bytes).is_err() {
                continue;
            }
            // The next append ends an unfinished line.
            let as_it_is = if line.terminated { Ok(()) } else { self.check(line.bytes) };
            let verdict = as_it_is.and_then(|()| self.check(&[line.bytes, b"\n"].concat()));
            verdict.map_err(|it| Rejected { line: Some(line.number), ..it }.into_io())?;
        }
        Ok(length)
    }

    pub(super) fn check_result(&self, recovered: &Recovered) -> io::Result<()> {
        fn values(records: &[Record]) -> Vec<&Value> {
            records.iter().map(|record| &record.value).collect()
        }
        let Recovered { conversation, leaf, leaves, metadata, count_delta, findings } = recovered;
        let rest = json!([leaf, values(leaves), metadata.to_json(), count_delta, findings]);
        self.check(&serde_json::to_vec(&(values(conversation), rest))?).map_err(Rejected::into_io)
    }
}

impl fmt::Debug for Validator {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Validator").finish_non_exhaustive()
    }
}

impl Rejected {
    fn into_io(self) -> io::Error {
        io::Error::new(ErrorKind::InvalidData, self)
    }
}

impl fmt::Display for Rejected {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let verdict = if self.panicked { "panicked at" } else { "rejected" };
        match self.line {
            Some(line) => write!(f, "the credential validator {verdict} line {line}"),
            None => write!(f, "the credential validator {verdict} the content"),
        }
    }
}

impl std::error::Error for Rejected {}

/// Every key and scalar of a document, decoded. A key that is repeated counts each time.
#[derive(Default)]
struct Scalars(Vec<String>);

impl<'de> Deserialize<'de> for Scalars {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(Self::default())
    }
}

impl<'de> Visitor<'de> for Scalars {
    type Value = Self;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("any value")
    }

    fn visit_map<A: MapAccess<'de>>(mut self, mut map: A) -> Result<Self, A::Error> {
        while let Some((key, Self(value))) = map.next_entry()? {
            self.0.push(key);
            self.0.extend(value);
        }
        Ok(self)
    }

    fn visit_seq<A: SeqAccess<'de>>(mut self, mut list: A) -> Result<Self, A::Error> {
        while let Some(Self(element)) = list.next_element()? {
            self.0.extend(element);
        }
        Ok(self)
    }

    fn visit_str<E>(self, text: &str) -> Result<Self, E> {
        Ok(Self(vec![text.to_owned()]))
    }

    fn visit_unit<E>(self) -> Result<Self, E> {
        Ok(self)
    }

    fn visit_bool<E>(self, _: bool) -> Result<Self, E> {
        Ok(self)
    }

    fn visit_i64<E>(self, number: i64) -> Result<Self, E> {
        Ok(Self(vec![number.to_string()]))
    }

    fn visit_u64<E>(self, number: u64) -> Result<Self, E> {
        Ok(Self(vec![number.to_string()]))
    }

    fn visit_f64<E>(self, number: f64) -> Result<Self, E> {
        Ok(Self(vec![number.to_string()]))
    }
}
