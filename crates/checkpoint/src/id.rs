//! Names that become paths, and so are checked when they are made.

use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize};

/// A string that breaks the rules of its kind of name. The string itself is not quoted.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("invalid {kind}: {reason}")]
pub struct InvalidId {
    kind: &'static str,
    reason: &'static str,
}

type Check = Result<(), &'static str>;

/// Every name that passes `$check` fits `$schema`, which may leave out the finer rules.
macro_rules! checked_string {
    ($(#[$doc:meta])* $name:ident, $kind:literal, $check:ident, $schema:tt) => {
        $(#[$doc])*
        #[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
        #[serde(try_from = "String")]
        pub struct $name(String);

        impl $name {
            /// The text.
            pub fn as_str(&self) -> &str {
                &self.0
            }
        }

        impl TryFrom<String> for $name {
            type Error = InvalidId;

            fn try_from(text: String) -> Result<Self, InvalidId> {
                $check(&text).map_err(|reason| InvalidId { kind: $kind, reason })?;
                Ok(Self(text))
            }
        }

        #[cfg(feature = "schemars")]
        impl schemars::JsonSchema for $name {
            fn schema_name() -> std::borrow::Cow<'static, str> {
                stringify!($name).into()
            }

            fn schema_id() -> std::borrow::Cow<'static, str> {
                std::any::type_name::<Self>().into()
            }

            fn json_schema(_: &mut schemars::SchemaGenerator) -> schemars::Schema {
                schemars::json_schema!($schema)
            }
        }

        impl FromStr for $name {
            type Err = InvalidId;

            fn from_str(text: &str) -> Result<Self, InvalidId> {
                text.to_owned().try_into()
            }
        }

        impl AsRef<str> for $name {
            fn as_ref(&self) -> &str {
                &self.0
            }
        }

        impl fmt::Display for $name {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.pad(&self.0)
            }
        }
    };
}

checked_string! {
    /// The name of a checkpoint: 12 lowercase hex digits, or a ULID.
    CheckpointId, "checkpoint id", check_checkpoint_id,
    {"type": "string", "pattern": "^([0-9a-f]{12}|[0-7][0-9A-HJKMNP-TV-Z]{25})$"}
}
checked_string! {
    /// An agent's own name for a conversation. It is safe as a file name on every system.
    SessionId, "session id", check_session_id,
    {"type": "string", "pattern": r"^[^/\\:*?\[]{1,255}$"}
}
checked_string! {
    /// The id of the tool call that started a subagent: letters, digits, `_` and `-`.
    ToolUseId, "tool use id", check_token,
    {"type": "string", "pattern": "^[A-Za-z0-9_-]{1,200}$"}
}
checked_string! {
    /// The id of a subagent: letters, digits, `_` and `-`.
    AgentId, "agent id", check_token,
    {"type": "string", "pattern": "^[A-Za-z0-9_-]{1,200}$"}
}
checked_string! {
    /// A relative path with `/` between its parts, which cannot leave its folder.
    AttachmentName, "attachment name", check_relative_path,
    {"type": "string", "pattern": r"^[^\\:]{1,1024}$"}
}

impl CheckpointId {
    /// Makes a new id, in hex: the one form that every reader of the format accepts.
    pub fn random() -> Self {
        Self(backtrail_fs::random_hex::<6>())
    }

    /// Whether it is in hex, and so no ULID.
    #[doc(hidden)]
    pub fn is_hex(&self) -> bool {
        self.0.len() == 12
    }

    /// Whether it starts with `prefix`, in either case.
    pub fn has_prefix(&self, prefix: &str) -> bool {
        self.0.get(..prefix.len()).is_some_and(|start| start.eq_ignore_ascii_case(prefix))
    }
}

impl SessionId {
    /// The id without the `YYYY-MM-DD-` that early writers put before the agent's own.
    pub fn without_date(&self) -> &str {
        let shape = self.0.bytes().map(|byte| if byte.is_ascii_digit() { b'0' } else { byte });
        let date = b"0000-00-00-";
        let is_dated = self.0.len() > date.len() && shape.take(date.len()).eq(*date);
        if is_dated { &self.0[date.len()..] } else { &self.0 }
    }

    /// Whether it starts with `prefix`, with or [without its date](Self::without_date).
    pub fn has_prefix(&self, prefix: &str) -> bool {
        self.0.starts_with(prefix) || self.without_date().starts_with(prefix)
    }
}

fn require(holds: bool, reason: &'static str) -> Check {
    if holds { Ok(()) } else { Err(reason) }
}

fn check_checkpoint_id(text: &str) -> Check {
    let all_of = |alphabet: &str| text.chars().all(|c| alphabet.contains(c));
    let is_hex = text.len() == 12 && all_of("0123456789abcdef");
    let is_ulid = text.len() == 26 && all_of("0123456789ABCDEFGHJKMNPQRSTVWXYZ") && text < "8";
    require(is_hex || is_ulid, "it must be 12 lowercase hex digits or an uppercase ULID")
}

fn check_token(text: &str) -> Check {
    require((1..=200).contains(&text.len()), "it must have 1 to 200 characters")?;
    let is_allowed = |c: char| c.is_ascii_alphanumeric() || c == '_' || c == '-';
    require(text.chars().all(is_allowed), "it may hold only letters, digits, `_` and `-`")
}

fn check_session_id(text: &str) -> Check {
    check_file_name(text)?;
    require(!text.starts_with('-'), "it starts with `-`")?;
    require(!text.contains(['*', '?', '[']), "it holds `*`, `?` or `[`")?;
    require(text.trim() == text, "it starts or ends with a space")?;
    require(!text.ends_with('.'), "it ends with a dot")?;
    let stem = text.split('.').next().unwrap_or_default().trim_end().to_ascii_uppercase();
    let is_device = matches!(
        stem.as_bytes(),
        b"CON"
            | b"PRN"
            | b"AUX"
            | b"NUL"
            | [b'C', b'O', b'M', b'1'..=b'9']
            | [b'L', b'P', b'T', b'1'..=b'9']
    );
    require(!is_device, "it is the name of a Windows device")
}

fn check_relative_path(text: &str) -> Check {
    require(text.len() <= 1024, "it is longer than 1,024 bytes")?;
    text.split('/').try_for_each(check_file_name)
}

fn check_file_name(name: &str) -> Check {
    require(!matches!(name, "" | "." | ".."), "a name is empty, `.` or `..`")?;
    require(name.len() <= 255, "a name is longer than 255 bytes")?;
    require(!name.contains(['/', '\\', ':']), "a name holds `/`, `\\` or `:`")?;
    // macOS ignores these in names, so they could hide `.git`.
    let is_invisible = |c| matches!(c, '\u{200c}'..='\u{200f}' | '\u{202a}'..='\u{202e}' | '\u{206a}'..='\u{206f}' | '\u{feff}');
    require(
        !name.contains(|c: char| c.is_control() || is_invisible(c)),
        "a name holds a control or invisible character",
    )?;
    // Servers reject a tree with `.git`, a malformed `.gitmodules` and the like, and with the
    // short forms that Windows has for them, such as `GIT~1`.
    let is_short_form = name.as_bytes().windows(2).any(|w| w[0] == b'~' && w[1].is_ascii_digit());
    let is_gits = name.get(..4).is_some_and(|start| start.eq_ignore_ascii_case(".git"));
    require(!is_gits && !is_short_form, "a name starts with `.git`, or holds `~` and a digit")
}
