//! Names that announce a secret, such as `DB_PASSWORD`, `apiKey` and `--client-secret`.

use bstr::ByteSlice as _;

use super::{is_one_of, trailing};
use crate::MASK;

/// Every name that [`Name::of`] accepts contains one of these.
pub(crate) const KEYWORDS: &[&str] =
    &["pass", "pwd", "_pw", "secret", "token", "key", "credential", "auth", "cookie"];

/// Words that may follow the telling one, as in `SECRET_KEY_BASE` and `API_KEY_PROD`.
const SUFFIXES: &str = "value base prod production dev development staging test live local old new \
                        b hex raw plain confirmation";
/// Keys that are secret whatever their value looks like.
const SECRET_KEYS: &str = "api access secret private signing encryption master license account \
                           auth app client service subscription shared admin hmac jwt aes";
/// Keys that are published, or that find things in a map or table.
const OPEN_KEYS: &str = "public pub publishable site host gpg cache primary foreign sort partition \
                         idempotency object row map hash lookup unique index storage session s3";
/// Tokens that are secret whatever their value looks like.
const SECRET_TOKENS: &str = "api access auth refresh bearer bot oauth private secret";
/// Tokens that are cursors or units of text.
const OPEN_TOKENS: &str = "page next continuation pagination sync cancel cancellation resume \
                           idempotency eos bos pad unk";

/// What a name says about its value.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Name {
    /// Any value, however short or plain.
    Password,
    /// Any value of some length.
    Secret,
    /// A word with other meanings, so the value must look made by a machine.
    Token,
    /// A word that mostly has other meanings, so the value must be long and random.
    Key,
    /// The HTTP header, whose value starts with a scheme.
    Authorization,
    /// The HTTP header, whose value is a list of pairs.
    Cookie,
}

impl Name {
    pub(crate) fn of(name: &[u8]) -> Option<Self> {
        // This runs for every key of every record, and nearly all of them end here.
        if !has_keyword(name) {
            return None;
        }
        // `::` makes a type, such as `AWS::IAM::AccessKey`. A masked name says nothing new.
        let is_name = name.iter().all(|b| b.is_ascii_alphanumeric() || b"_-. :/[]@$".contains(b));
        if !is_name || name.contains_str("::") || name.contains_str(MASK) {
            return None;
        }
        let mut words = words_backwards(name).skip_while(|word| is_one_of(word, SUFFIXES));
        let last = words.next()?;
        let before = words.next().unwrap_or_default();
        let ends_with = |endings: &str| {
            endings.split(' ').any(|ending| {
                let start = last.len().checked_sub(ending.len());
                start.is_some_and(|start| last[start..].eq_ignore_ascii_case(ending.as_bytes()))
            })
        };
        let is_variable = !before.is_empty() && !name.iter().any(u8::is_ascii_lowercase);
        if is_one_of(before, "no has is use show hide ask prompt require requires with without") {
            None
        } else if ends_with("password passwd passphrase") {
            Some(Self::Password)
        } else if is_one_of(last, "pass pwd pw") {
            // `PWD` is a folder, and a compiler has a `first_pass`.
            let is_login = is_one_of(before, "db database smtp mail user admin root mysql redis");
            Some(match name {
                b"PASS" | b"Pwd" => Self::Password,
                b"pass" => Self::Secret,
                _ if is_variable || is_login => Self::Password,
                _ => Self::Token,
            })
        } else if ends_with("secret apikey secretkey accesskey privatekey authtoken accesstoken") {
            Some(Self::Secret)
        } else if ends_with("token") {
            let is_secret = is_variable || is_one_of(before, SECRET_TOKENS);
            (!is_one_of(before, OPEN_TOKENS)).then_some(if is_secret {
                Self::Secret
            } else {
                Self::Token
            })
        } else if is_one_of(last, "key") && is_one_of(before, SECRET_KEYS) {
            Some(Self::Secret)
        } else if is_one_of(last, "key") {
            (!before.is_empty() && !is_one_of(before, OPEN_KEYS)).then_some(Self::Key)
        } else if is_one_of(last, "credential credentials auth") {
            Some(Self::Token)
        } else if is_one_of(last, "authorization") {
            Some(Self::Authorization)
        } else {
            is_one_of(last, "cookie").then_some(Self::Cookie)
        }
    }
}

fn has_keyword(name: &[u8]) -> bool {
    (0..name.len().saturating_sub(2)).any(|at| {
        let three = [name[at], name[at + 1], name[at + 2]].map(|b| b.to_ascii_lowercase());
        match &three {
            // Usage counts are in every reply.
            b"tok" => !name.ends_with(b"tokens"),
            b"pas" | b"pwd" | b"_pw" | b"sec" | b"key" | b"cre" | b"aut" | b"coo" => true,
            _ => false,
        }
    })
}

/// Splits at anything but letters, and where the case changes.
pub(super) fn words_backwards(mut name: &[u8]) -> impl Iterator<Item = &[u8]> {
    std::iter::from_fn(move || {
        name = &name[..name.len() - trailing(name, |b| !b.is_ascii_alphabetic())];
        let len = match trailing(name, |b| b.is_ascii_lowercase()) {
            0 => trailing(name, |b| b.is_ascii_uppercase()),
            lower => {
                lower + trailing(&name[..name.len() - lower], |b| b.is_ascii_uppercase()).min(1)
            }
        };
        let word;
        (name, word) = name.split_at(name.len() - len);
        (len > 0).then_some(word)
    })
}
