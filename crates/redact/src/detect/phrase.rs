//! Secrets that their surroundings give away, though no name is assigned to: `curl -u user:...`.

use std::ops::Range;
use std::sync::OnceLock;

use regex_automata::meta::Regex;
use regex_automata::{Anchored, Input};

use super::name::Name;
use super::value::{self, Form};
use super::{assignment, behind, starts_word, trailing};
use crate::finding::{Finding, Layer};
use crate::pattern;

/// How far from its keyword a secret may start.
const REACH: usize = 400;

pub(crate) struct Phrase {
    id: &'static str,
    pub(crate) keywords: &'static [&'static str],
    /// Matches from the keyword to the start of the secret.
    lead: &'static str,
    name: Name,
}

const fn phrase(
    id: &'static str,
    keywords: &'static [&'static str],
    lead: &'static str,
    name: Name,
) -> Phrase {
    Phrase { id, keywords, lead, name }
}

#[rustfmt::skip]
pub(crate) const PHRASES: &[Phrase] = &[
    phrase("curl-user", &["curl "], r#"curl(?: |\\?\n|[^\n|;])*? (?:-u ?|--(?:proxy-)?user[ =])\\*["']?[^\s:"']*:"#, Name::Password),
    phrase("mysql-password", &["mysql ", "mysqldump ", "mysqladmin ", "mariadb "], r"\w+(?: [^\n|;&]*?)? -p", Name::Password),
    phrase("login-password", &["sshpass ", "docker login ", "podman login ", "az login ", "mongosh "], r"\w+(?: [^\n|;&]*?)?? -p ?", Name::Password),
    phrase("redis-password", &["redis-cli "], r"redis-cli(?: [^\n|;&]*?)? -a ", Name::Password),
    phrase("openssl-password", &[" pass:"], r" pass:\b", Name::Password),
    phrase("sql-password", &["identified by '", "password '"], r"(?:IDENTIFIED BY|PASSWORD) ", Name::Password),
    phrase("sql-user-password", &["create user ", "alter user ", "create role ", "alter role "], r"(?i)\w+ \w+ [^\n;]*? (?:identified by|password) ", Name::Password),
    phrase("netrc-password", &["machine "], r"machine [\w-]+\.\S+\s+login \S+\s+password ", Name::Password),
    phrase("oracle-password", &["jdbc:oracle:"], r"jdbc:oracle:\w+:\w+/", Name::Password),
    phrase("bearer-token", &["bearer "], r"(?i:bearer) ", Name::Key),
    phrase("signed-url", &["?sig=", "&sig=", "&signature=", "-signature=", "?key=", "&key="], r"[^=]+=", Name::Key),
    phrase("go-mysql-password", &[GO_DSN], "", Name::Password),
];

/// Go's MySQL driver writes `user:password@tcp(host)`, so this keyword follows its secret.
const GO_DSN: &str = "@tcp(";

pub(crate) fn at(text: &[u8], hit: Range<usize>, index: usize) -> Option<Finding<'static>> {
    static LEADS: [OnceLock<Regex>; PHRASES.len()] = [const { OnceLock::new() }; PHRASES.len()];
    let phrase = &PHRASES[index];
    let secret = if phrase.keywords == [GO_DSN] {
        before_at_sign(text, hit.start)?
    } else {
        if text[hit.start].is_ascii_alphabetic() && !starts_word(text, hit.start) {
            return None;
        }
        let span = hit.start..text.len().min(hit.start + REACH);
        let lead = LEADS[index].get_or_init(|| pattern::built_in(phrase.lead));
        let start = lead.find(Input::new(text).span(span).anchored(Anchored::Yes))?.end();
        let mut secret = assignment::secret(text, start, phrase.name, Form::Literal)?;
        if phrase.id == "oracle-password" {
            secret.end = start + text[secret.clone()].iter().rposition(|&b| b == b'@')?;
        }
        secret
    };
    let is_new = !secret.is_empty() && !value::is_placeholder(&text[secret.clone()]);
    let start = hit.start.min(secret.start);
    is_new.then(|| Finding::new(secret, Layer::Assignment, phrase.id).introduced_at(start))
}

fn before_at_sign(text: &[u8], end: usize) -> Option<Range<usize>> {
    let len = trailing(behind(text, end, REACH), |b| b > b' ' && !b"\"'`=/".contains(&b));
    let colon = text[end - len..end].iter().position(|&b| b == b':')?;
    Some(end - len + colon + 1..end)
}
