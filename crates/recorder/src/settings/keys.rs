//! The settings that exist, and the form of each.

use std::borrow::Cow;
use std::num::NonZeroU32;

use backtrail_redact::PersonalData;
use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde_json::json;
use toml::Value;

use super::Values;

const UNITS: [(&str, u64); 4] = [("GiB", 1 << 30), ("MiB", 1 << 20), ("KiB", 1 << 10), ("B", 1)];

/// One setting.
#[derive(Debug)]
pub struct Key {
    /// Its dotted name.
    pub name: &'static str,
    /// What it does, in one line.
    pub description: &'static str,
    field: fn(&mut Values) -> Field<'_>,
}

/// Where a setting's value is kept, by its form.
enum Field<'a> {
    Switch(&'a mut bool),
    Days(&'a mut u32),
    Seconds(&'a mut NonZeroU32),
    Number(&'a mut u64),
    Size(&'a mut u64),
    Text(&'a mut String),
    Patterns(&'a mut Vec<String>),
    Command(&'a mut Vec<String>),
    PersonalData(&'a mut Vec<PersonalData>),
}

/// Every setting, in name order.
pub const KEYS: &[Key] = &[
    Key {
        name: "entire.write",
        description: "Whether checkpoints also go to Entire's branch, and commits get its trailer",
        field: |values| Field::Switch(&mut values.writes_entire),
    },
    Key {
        name: "link.trailer",
        description: "Whether a linked commit gets a `Backtrail-Checkpoint` trailer",
        field: |values| Field::Switch(&mut values.trailer),
    },
    Key {
        name: "redact.personal_data",
        description: "Personal data to redact as well: any of `email`, `phone` and `ip`",
        field: |values| Field::PersonalData(&mut values.personal_data),
    },
    Key {
        name: "share.max_fetched_size",
        description: "The size of the largest checkpoint that `fetch` takes",
        field: |values| Field::Size(&mut values.sharing.max_fetched_size),
    },
    Key {
        name: "share.remote",
        description: "The git remote, git URL or s3:// URL that gets the checkpoints of pushed commits; if empty, none",
        field: |values| Field::Text(&mut values.sharing.remote),
    },
    Key {
        name: "share.transcripts",
        description: "Whether shared checkpoints have their transcripts, or only prompts, figures and authors",
        field: |values| Field::Switch(&mut values.sharing.transcripts),
    },
    Key {
        name: "steps.before_shell",
        description: "Whether a step is taken before each of the agent's shell commands",
        field: |values| Field::Switch(&mut values.step_before_shell),
    },
    Key {
        name: "steps.include_ignored",
        description: "Ignored files that steps cover anyway, as gitignore patterns",
        field: |values| Field::Patterns(&mut values.steps.include_ignored),
    },
    Key {
        name: "steps.keep_days",
        description: "How many days a step is kept",
        field: |values| Field::Days(&mut values.steps.keep_days),
    },
    Key {
        name: "steps.max_added_size",
        description: "How much the steps may add to the work tree's own size before the oldest go",
        field: |values| Field::Size(&mut values.steps.max_added_size),
    },
    Key {
        name: "steps.max_file_size",
        description: "The largest file that a step covers",
        field: |values| Field::Size(&mut values.steps.max_file_size),
    },
    Key {
        name: "steps.max_untracked_files",
        description: "How many untracked files a step covers",
        field: |values| Field::Number(&mut values.steps.max_untracked_files),
    },
    Key {
        name: "steps.max_untracked_size",
        description: "The total size of the untracked files that a step covers",
        field: |values| Field::Size(&mut values.steps.max_untracked_size),
    },
    Key {
        name: "steps.max_work_tree_size",
        description: "The size of work tree above which no steps are taken",
        field: |values| Field::Size(&mut values.steps.max_work_tree_size),
    },
    Key {
        name: "summarize.after_commit",
        description: "Whether a model writes a summary of each new checkpoint, in the background",
        field: |values| Field::Switch(&mut values.summaries.after_commit),
    },
    Key {
        name: "summarize.command",
        description: "The program that writes summaries, with its arguments; if empty, the session's agent",
        field: |values| Field::Command(&mut values.summaries.command),
    },
    Key {
        name: "summarize.timeout_seconds",
        description: "How many seconds one summary may take",
        field: |values| Field::Seconds(&mut values.summaries.timeout),
    },
];

impl Key {
    /// Stores `value`, or says what was expected instead.
    pub(super) fn assign(&self, values: &mut Values, value: &Value) -> Result<(), &'static str> {
        let parsed = value.clone();
        match (self.field)(values) {
            Field::Switch(slot) => *slot = value.as_bool().ok_or("true or false")?,
            Field::Days(slot) => *slot = parsed.try_into().or(Err("a number of days"))?,
            Field::Seconds(slot) => {
                *slot = parsed.try_into().or(Err("a number of seconds, at least 1"))?;
            }
            Field::Number(slot) => *slot = parsed.try_into().or(Err("a whole number"))?,
            Field::Size(slot) => *slot = parse_size(value).ok_or("a size such as \"32 MiB\"")?,
            Field::Text(slot) => *slot = value.as_str().ok_or("a string")?.into(),
            Field::Patterns(slot) => {
                *slot = parsed.try_into().or(Err("a list such as [\".env*\", \"*.db\"]"))?;
            }
            Field::Command(slot) => {
                *slot = parsed.try_into().or(Err("a list such as [\"program\", \"argument\"]"))?;
            }
            Field::PersonalData(slot) => {
                *slot = parsed.try_into().or(Err("a list of \"email\", \"phone\" or \"ip\""))?;
            }
        }
        Ok(())
    }

    pub(super) fn value(&self, values: &Values) -> Value {
        match (self.field)(&mut values.clone()) {
            Field::Switch(on) => Value::from(*on),
            Field::Days(days) => Value::from(*days),
            Field::Seconds(seconds) => Value::from(seconds.get()),
            Field::Number(number) => Value::from(*number as i64),
            Field::Size(bytes) => {
                let whole = UNITS.iter().find(|(_, unit)| *bytes % unit == 0);
                let (name, unit) = whole.expect("every size is a whole number of bytes");
                Value::from(format!("{} {name}", *bytes / unit))
            }
            Field::Text(text) => Value::from(text.as_str()),
            Field::Patterns(words) | Field::Command(words) => Value::from(words.clone()),
            Field::PersonalData(kinds) => Value::try_from(&*kinds).expect("kinds are strings"),
        }
    }

    /// What [`Key::assign`] takes.
    fn schema(&self, generator: &mut SchemaGenerator) -> Schema {
        fn of<T: JsonSchema>(_: &T, generator: &mut SchemaGenerator) -> Schema {
            generator.subschema_for::<T>()
        }
        match (self.field)(&mut Values::default()) {
            Field::Switch(slot) => of(slot, generator),
            Field::Days(slot) => of(slot, generator),
            Field::Seconds(slot) => of(slot, generator),
            Field::Number(slot) => of(slot, generator),
            Field::Size(slot) => {
                let units = UNITS.map(|(name, _)| name).join("|");
                let pattern = format!(r"^\s*\+?[0-9]+\s*({units})$");
                json_schema!({"anyOf": [of(slot, generator), {"type": "string", "pattern": pattern}]})
            }
            Field::Text(slot) => of(slot, generator),
            Field::Patterns(slot) | Field::Command(slot) => of(slot, generator),
            Field::PersonalData(slot) => of(slot, generator),
        }
    }

    /// Reads a value as typed on a command line: TOML, or else bare words.
    pub(super) fn parse(&self, text: &str) -> Value {
        // A remote may be called `true` or `2024`.
        if matches!((self.field)(&mut Values::default()), Field::Text(_)) && !text.starts_with('"')
        {
            return text.into();
        }
        let words = || text.split(',').map(str::trim).filter(|word| !word.is_empty());
        text.parse().unwrap_or_else(|_| match (self.field)(&mut Values::default()) {
            Field::Patterns(_) | Field::PersonalData(_) => words().collect::<Vec<_>>().into(),
            // What begins like a list is a faulty one, and no program's name.
            Field::Command(_) if !text.starts_with('[') => {
                shlex::split(text).map_or_else(|| text.into(), Value::from)
            }
            _ => text.into(),
        })
    }
}

/// The keys of a settings file. It may also hold prices, and redaction rules in gitleaks' format.
pub(crate) enum File {}

impl JsonSchema for File {
    fn schema_name() -> Cow<'static, str> {
        "Settings".into()
    }

    fn json_schema(generator: &mut SchemaGenerator) -> Schema {
        let mut tables = json!({super::FORMAT_KEY: {"const": super::FORMAT}});
        for key in KEYS {
            let (table, name) = key.name.split_once('.').expect("every setting is in a table");
            tables[table]["type"] = "object".into();
            tables[table]["properties"][name] = key.schema(generator).into();
        }
        json_schema!({"type": "object", "properties": tables})
    }
}

fn parse_size(value: &Value) -> Option<u64> {
    let Some(text) = value.as_str() else { return value.as_integer()?.try_into().ok() };
    let (number, unit) =
        UNITS.iter().find_map(|(name, unit)| Some((text.strip_suffix(name)?, unit)))?;
    number.trim().parse::<u64>().ok()?.checked_mul(*unit)
}
