//! Telling a secret from the code, placeholders and prose that stand in the same places.
//!
//! Nothing here finds a secret on its own: these tests only confirm what a name or a place says.

use bstr::ByteSlice as _;

use super::name::{Name, words_backwards};
use super::{is_one_of, leading};
use crate::MASK;

/// Words with which documentation says "put yours here".
const PLACEHOLDER_WORDS: &str = "your here example placeholder redacted masked hidden todo insert \
                                 replace xxx xxxx xxxxx omitted";
/// Words with which tests name a made-up token. Real passwords contain them too.
const FIXTURE_WORDS: &str = "test fake dummy mock sample invalid expired valid wrong";
/// Types, keywords and the words of forms and schemas.
const CODE_WORDS: &str = "true false null none nil undefined string str text bytes bool boolean \
                          int integer number any object optional required unset empty yes no on \
                          off await new self this const async function varchar password passwd \
                          pass pwd pw secret token value include omit inherit enabled disabled uint8array";
/// Passwords so common as words that masking every occurrence would wreck the transcript.
const COMMON_DEFAULTS: &str = "postgres postgresql localhost production development changeme \
                               rabbitmq username database disabled keycloak wordpress 12345678";

/// How a value was written.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Form {
    /// Data for certain: in quotes, or in a shell assignment or a flag.
    Literal,
    /// Unquoted and alone with its name on a line, as in YAML and INI files.
    Setting,
    /// Unquoted, where code could stand as well.
    Bare,
}

/// Whether `value` is a secret, given its name.
pub(crate) fn is_secret(name: Name, value: &[u8], form: Form) -> bool {
    let min_len = match name {
        Name::Password => 4,
        Name::Secret => 8,
        _ => 12,
    };
    // The cheap test comes first: in `token=token=...` every name has a long value to judge.
    value.len() >= min_len
        && has_secret_shape(name, value, form)
        && !is_placeholder(value)
        && !is_location(value)
}

fn has_secret_shape(name: Name, value: &[u8], form: Form) -> bool {
    if value.iter().any(u8::is_ascii_whitespace) {
        return name == Name::Password && is_passphrase(value);
    }
    let is_words = is_identifier(value) && !is_random(value);
    let is_plain = is_words && !value.iter().any(u8::is_ascii_digit);
    let has_word = |list| words_backwards(value).any(|word| is_one_of(word, list));
    let fits_name = match (name, form) {
        (Name::Password | Name::Secret, _) if is_words && is_reference(value) => false,
        (Name::Password, Form::Literal) => true,
        (Name::Password, Form::Setting)
            if value.iter().all(|&b| b.is_ascii_lowercase() || b == b'-') =>
        {
            true
        }
        (Name::Password, _) => !is_plain && value.len() >= 6,
        (Name::Secret, Form::Literal) => is_random(value) || !has_word(FIXTURE_WORDS),
        (Name::Secret, Form::Setting) => {
            is_random(value) || (!is_plain && !has_word(FIXTURE_WORDS))
        }
        (Name::Secret | Name::Token | Name::Authorization, _) => is_random(value),
        (Name::Key | Name::Cookie, _) => is_opaque(value),
    };
    fits_name && !is_expression(value, form)
}

/// Whether `value` stands for a secret that is somewhere else.
pub(crate) fn is_placeholder(value: &[u8]) -> bool {
    let is_template = match value {
        [b'$', b'{' | b'(', ..] | [b'{', .., b'}'] | [b'<', .., b'>'] | [b'[', .., b']'] => true,
        [b'{' | b'#' | b'%', b'{', ..] | [b'%', b'(', ..] | [b'%', .., b'%'] | [b'%', _] => true,
        [b'$', name @ ..] => is_identifier(name) && (name.len() < 3 || !is_random(name)),
        [b'\\', rest @ ..] => rest.starts_with(b"$"),
        [b'%', b's' | b'v' | b'd', ..] | [.., b'%', b's' | b'v' | b'd'] => true,
        _ => ["${", "{{", "$("].iter().any(|part| value.contains_str(part)),
    };
    let has_placeholder_word =
        || words_backwards(value).any(|word| is_one_of(word, PLACEHOLDER_WORDS));
    (is_template && !(value.len() >= 12 && is_random(value)))
        || is_elided(value)
        || is_one_of(value, CODE_WORDS)
        || (has_placeholder_word() && !is_random(value))
}

/// Whether `value` was masked or shortened, by us or by anyone.
pub(super) fn is_elided(value: &[u8]) -> bool {
    !value.iter().any(|b| b.is_ascii_alphanumeric() || (!b.is_ascii() && !value.contains_str("•")))
        || [MASK, "***", "...", "…", "xxxxxx", "XXXXXX"].iter().any(|part| value.contains_str(part))
}

pub(crate) fn is_common_default(value: &[u8]) -> bool {
    is_one_of(value, COMMON_DEFAULTS)
}

/// Whether `value` is one long random word, such as a key in hex or base64.
pub(crate) fn is_opaque(value: &[u8]) -> bool {
    let body = &value[..value.len() - super::trailing(value, |b| b == b'=')];
    body.len() >= 20
        && body.iter().all(|b| b.is_ascii_alphanumeric() || b"+/_-.~%".contains(b))
        && longest_word(body) >= 12
        && !is_elided(value)
        && !is_location(value)
        && is_random(body)
}

fn longest_word(value: &[u8]) -> usize {
    value.split(|b| !b.is_ascii_alphanumeric()).map(<[u8]>::len).max().unwrap_or(0)
}

/// Whether `value` looks drawn at random rather than made of words and a number or two.
pub(super) fn is_random(value: &[u8]) -> bool {
    let (mut pairs, mut humps, mut digit_edges) = (0, 0, 0);
    for [a, b] in value.array_windows().filter(|pair| pair.iter().all(u8::is_ascii_alphanumeric)) {
        pairs += 1;
        humps += usize::from(a.is_ascii_lowercase() && b.is_ascii_uppercase());
        digit_edges += usize::from(a.is_ascii_digit() != b.is_ascii_digit());
    }
    let letters = value.iter().filter(|b| b.is_ascii_alphabetic()).count();
    let vowels = value.iter().filter(|b| b"aeiouyAEIOUY".contains(b)).count();
    // Random base62 changes class at 45% of its pairs and hex at 47%; identifiers stay near 15%.
    let restless = (humps + digit_edges) * 10 >= pairs * 3 && humps + digit_edges >= 4;
    let numbered = digit_edges >= 4 && digit_edges * 8 >= pairs;
    // English has 40% vowels, and random letters 23%.
    let unspeakable = longest_word(value) >= 16 && vowels * 100 <= letters * 27;
    // Random letters are half capitals; identifiers have one to a word.
    let capitals = value.iter().filter(|b| b.is_ascii_uppercase()).count();
    let shuffled = humps >= 3 && humps * 7 >= pairs && capitals * 3 > letters;
    (restless || numbered || unspeakable || shuffled) && !is_camel_case(value)
}

/// Whether nearly all of `value` is capitalised words, as in `TestParseTranscript`.
fn is_camel_case(value: &[u8]) -> bool {
    let is_word = |word: &&[u8]| {
        let has_vowel = word.iter().any(|b| b"aeiouyAEIOU".contains(b));
        (3..=14).contains(&word.len()) && word[1].is_ascii_lowercase() && has_vowel
    };
    let (words, len) = words_backwards(value)
        .filter(is_word)
        .fold((0, 0), |(words, len), word| (words + 1, len + word.len()));
    let letters_and_digits = value.iter().filter(|b| b.is_ascii_alphanumeric()).count();
    let capitalised = words_backwards(value).filter(is_word).filter(|w| w[0].is_ascii_uppercase());
    capitalised.count() >= 2 && len >= words * 4 && len * 4 >= letters_and_digits * 3
}

/// Whether `value` is a path or a URL, which says where a secret is kept.
pub(crate) fn is_location(value: &[u8]) -> bool {
    let scheme = leading(value, |b| b.is_ascii_lowercase() || b == b'+');
    if value[scheme..].starts_with(b"://") || value.starts_with(b"arn:") {
        return true;
    }
    if ["~/", "./", "../"].iter().any(|start| value.starts_with_str(start)) {
        return true;
    }
    let extension = value.rsplit_once_str(".").map(|(_, extension)| extension);
    if extension.is_some_and(|extension| is_one_of(extension, "json pem key txt yml yaml toml env"))
    {
        return true;
    }
    // Base64 has slashes too, but not whole lower-case words between them.
    let is_folder = |part: &[u8]| {
        part.len() >= 3 && part.iter().all(|b| b.is_ascii_lowercase() || b"._-".contains(b))
    };
    let folders = value.split_str("/").filter(|part| is_folder(part)).count();
    if value.starts_with(b"/") { folders >= 1 || !is_random(value) } else { folders >= 2 }
}

fn is_identifier(value: &[u8]) -> bool {
    value.iter().all(|b| b.is_ascii_alphanumeric() || b"_-.:".contains(b))
}

/// Whether words like `DB_PASSWORD` or `x-api-key` name the secret instead of being it.
fn is_reference(value: &[u8]) -> bool {
    if value.last().is_some_and(u8::is_ascii_digit) {
        return false;
    }
    let value = value.strip_suffix(b"_id").unwrap_or(value);
    let is_variable = value.contains(&b'_') && !value.iter().any(u8::is_ascii_lowercase);
    let is_boast = words_backwards(value).any(|word| is_one_of(word, "my super top very"));
    is_variable
        || (!is_boast && words_backwards(value).nth(1).is_some() && Name::of(value).is_some())
}

/// Whether `value` is a call, an index, a field, a generic type or a regex.
fn is_expression(value: &[u8], form: Form) -> bool {
    let (sigils, value) = value.split_at(leading(value, |b| b"&*!@:(".contains(&b)));
    let path = &value[..leading(value, |b| b.is_ascii_alphanumeric() || b"_.:".contains(&b))];
    let rest = &value[path.len()..];
    if ["[A-Z", "[a-z", "[0-9", "[^", "(?", ".*", r"\w+", r"\d+", r"\S+"]
        .iter()
        .any(|part| value.contains_str(part))
    {
        return value.len() < 12
            || !is_random(value)
            || value.contains_str("]{")
            || value.contains_str("]+");
    }
    if path.is_empty() {
        return form != Form::Literal && rest.starts_with(b"[]");
    }
    if is_random(path) || path[0].is_ascii_digit() {
        return false;
    }
    let has_symbols = rest.find_byteset(b"#$%^@~=").is_some();
    let is_field = (path.contains(&b'.') || path.contains_str("::")) && !has_symbols;
    let is_operand = !sigils.is_empty() && rest.is_empty() && !path.iter().any(u8::is_ascii_digit);
    match form {
        Form::Literal => rest.ends_with(b"()") || path.starts_with(b"process.env."),
        _ if rest.starts_with(b"->") || rest.starts_with(b"?.") || rest.starts_with(b"!(") => true,
        _ => is_field || is_operand || rest.first().is_some_and(|b| b"([{<,)".contains(b)),
    }
}

/// Tells a few words chosen as a password from a label or a message about one.
fn is_passphrase(value: &[u8]) -> bool {
    let talks = words_backwards(value).any(|word| {
        is_one_of(word, "password passwords passphrase the is a to be not must required")
    });
    let is_word = |word: &[u8]| word.first().is_some_and(u8::is_ascii_alphanumeric);
    !talks && value.len() <= 64 && !value.contains(&b'\n') && value.split_str(" ").all(is_word)
}
