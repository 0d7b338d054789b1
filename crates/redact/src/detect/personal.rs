//! Personal data, which is masked only on request.

use std::net::IpAddr;
use std::sync::LazyLock;

use regex_automata::meta::Regex;
use serde::{Deserialize, Serialize};

use super::{behind, is_one_of};
use crate::finding::{Finding, Layer};
use crate::pattern;

/// A kind of personal data. It is serialized as `email`, `phone` or `ip`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[cfg_attr(feature = "schemars", derive(schemars::JsonSchema))]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum PersonalData {
    /// E-mail addresses.
    Email,
    /// Phone numbers with a country code, and North American ones with their punctuation.
    Phone,
    /// IPv4 and IPv6 addresses, except private, loopback and other local ones.
    Ip,
}

static EMAIL: LazyLock<Regex> =
    LazyLock::new(|| pattern::built_in(r"\w[\w.+-]*@(?:[[:alnum:]-]+\.)+[[:alpha:]]{2,}\b"));
static PHONE: LazyLock<Regex> = LazyLock::new(|| {
    pattern::built_in(
        r"(?:\B\+[1-9](?:[ -]?\(?\d\)?){8,14}|\([2-9]\d\d\) ?\d{3}-\d{4}|\b[2-9]\d\d[.-]\d{3}[.-]\d{4})\b",
    )
});
static IP: LazyLock<Regex> = LazyLock::new(|| {
    pattern::built_in(
        r"\b(?:\d{1,3}(?:\.\d{1,3}){3}|[23][[:xdigit:]]{3}(?::[[:xdigit:]]{0,4}){2,7})\b",
    )
});

impl PersonalData {
    pub(crate) fn name(self) -> &'static str {
        match self {
            Self::Email => "email",
            Self::Phone => "phone",
            Self::Ip => "ip",
        }
    }

    pub(crate) fn find(self, text: &[u8], found: &mut Vec<Finding>) {
        let regex = match self {
            Self::Email => &EMAIL,
            Self::Phone => &PHONE,
            Self::Ip => &IP,
        };
        for range in regex.find_iter(text).map(|found| found.range()) {
            let (before, value) = (behind(text, range.start, 10), &text[range.clone()]);
            let is_personal = match self {
                Self::Email => is_address(before, value),
                Self::Phone => stands_alone(before, &text[range.end..]),
                Self::Ip => stands_alone(before, &text[range.end..]) && is_public(value),
            };
            if is_personal {
                found.push(Finding::new(range, Layer::Personal(self), self.name()));
            }
        }
    }
}

/// Tells an address from a git remote, the user of a URL and a file such as `logo@2x.png`.
fn is_address(before: &[u8], value: &[u8]) -> bool {
    let ending = value.rsplit(|&b| b == b'.').next().unwrap_or_default();
    !value.starts_with(b"git@")
        && !before.ends_with(b"://")
        && !value.starts_with(b"REDACTED@")
        && !is_one_of(ending, "png jpg jpeg gif svg webp js css json service")
}

/// Whether the digits are no part of a longer number, version or id.
fn stands_alone(before: &[u8], after: &[u8]) -> bool {
    let continued_before = matches!(before, [.., b'0'..=b'9', b'.' | b'-']);
    let continued_after = matches!(after, [b'.' | b'-', b'0'..=b'9', ..]);
    !continued_before && !continued_after
}

fn is_public(value: &[u8]) -> bool {
    match str::from_utf8(value).ok().and_then(|value| value.parse().ok()) {
        Some(IpAddr::V4(ip)) => {
            let reserved = matches!(ip.octets(), [0 | 224.., ..] | [100, 64..128, ..]);
            !(reserved || ip.is_private() || ip.is_loopback() || ip.is_link_local())
        }
        // The regex admits only the global range, 2000::/3.
        Some(IpAddr::V6(_)) => true,
        None => false,
    }
}
