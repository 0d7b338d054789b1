//! The entry point.

use std::borrow::Cow;
use std::path::Path;

use crate::detect::home::Home;
use crate::detect::private_key::KeyBlock;
use crate::scan::Scanner;
use crate::{
    AllowList, Counts, Format, KnownValues, PersonalData, Places, Redacted, Refusal, RuleSet,
    Stream, line,
};

/// Finds and masks secrets.
///
/// Building one is cheap: the keyword automaton and each regex are compiled on first use. The
/// default has the built-in rules and nothing else.
#[derive(Debug, Default)]
pub struct Redactor {
    scanner: Scanner,
}

impl Redactor {
    /// Starts from the built-in rules.
    pub fn builder() -> Builder {
        Builder::default()
    }

    /// Masks these values wherever they stand, ids and images included, and nothing else.
    #[doc(hidden)]
    pub fn of_values(values: KnownValues) -> Self {
        let mut builder = Self::builder().known_values(values);
        builder.scanner.is_for_values = true;
        builder.build()
    }

    /// Redacts free text, such as a prompt.
    pub fn text(&self, text: &str) -> Result<Redacted<String>, Refusal> {
        self.text_counted(text, &mut Counts::default())
    }

    /// Redacts free text and adds what was masked to `counts`.
    pub fn text_counted(
        &self,
        text: &str,
        counts: &mut Counts,
    ) -> Result<Redacted<String>, Refusal> {
        let bytes = line::text(&self.scanner, text.as_bytes(), &mut KeyBlock::default(), counts)?;
        let text = String::from_utf8(bytes.into_owned())
            .map_err(|error| error.utf8_error())
            .expect("masks cover whole characters");
        Ok(Redacted::checked(text))
    }

    /// Redacts one line of JSON Lines, given without its LF, and adds what was masked to `counts`.
    ///
    /// The line may be damaged in any way, or not be JSON at all. A clean line is returned
    /// borrowed.
    pub fn line<'l>(
        &self,
        line: &'l [u8],
        places: &Places,
        counts: &mut Counts,
    ) -> Result<Redacted<Cow<'l, [u8]>>, Refusal> {
        line::json(&self.scanner, line, places, &mut KeyBlock::default(), counts)
            .map(Redacted::checked)
    }

    /// Starts on a file that will be fed line by line.
    pub fn stream<'r>(&'r self, format: Format<'r>) -> Stream<'r> {
        Stream::new(&self.scanner, format)
    }
}

/// Sets up a [`Redactor`].
#[derive(Debug, Default)]
#[must_use]
pub struct Builder {
    scanner: Scanner,
}

impl Builder {
    /// Shortens this folder to `~` wherever a path starts with it.
    ///
    /// Call it again for another spelling, such as the folder with its links resolved. A relative
    /// path and `/` are ignored.
    pub fn home(mut self, path: impl AsRef<Path>) -> Self {
        self.scanner.homes.extend(Home::new(path.as_ref()));
        self
    }

    /// Adds custom rules, and the allow list that came with them. Calls add up.
    pub fn rules(mut self, rules: RuleSet) -> Self {
        self.scanner.rules.extend(rules.rules);
        self.allow(rules.allow)
    }

    /// Leaves alone what the list allows, whichever rule found it. Calls add up.
    pub fn allow(mut self, list: AllowList) -> Self {
        self.scanner.allow.extend(list);
        self
    }

    /// Masks these values wherever they occur. Calls add up.
    pub fn known_values(mut self, values: KnownValues) -> Self {
        self.scanner.known.extend(values.into_matcher());
        self
    }

    /// Also masks these kinds of personal data. Calls add up.
    pub fn personal_data(mut self, kinds: impl IntoIterator<Item = PersonalData>) -> Self {
        self.scanner.personal.extend(kinds);
        self
    }

    /// Returns the redactor.
    pub fn build(self) -> Redactor {
        Redactor { scanner: self.scanner }
    }
}
