//! Hooks that are listed by event in a JSON file.

use serde_json::{Map, Value, json};

use super::settings_file::{Entries, Settings};
use super::{Launch, ONLY_FLAG};

/// One event that Backtrail listens to.
pub(crate) struct Hook {
    pub(crate) event: &'static str,
    /// The only tool for which it runs.
    pub(crate) matcher: Option<&'static str>,
    /// In the agent's unit. It matters only if the hook hangs.
    pub(crate) timeout: u32,
}

impl Hook {
    pub(crate) const fn new(event: &'static str, timeout: u32) -> Self {
        Self { event, matcher: None, timeout }
    }

    pub(crate) const fn on(self, tool: &'static str) -> Self {
        Self { matcher: Some(tool), ..self }
    }
}

/// How an event's list is laid out.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Layout {
    /// Groups, each with a matcher and a list of handlers.
    Grouped,
    /// The same, in a file that may have the events at its top.
    GroupedOrBare,
    /// Handlers with these keys, in a file with a version. Each names its event as an argument.
    Flat { command: &'static str, timeout: &'static str },
}

/// The hooks of one agent.
pub(crate) struct Table {
    pub(crate) layout: Layout,
    pub(crate) hooks: &'static [Hook],
}

/// One of Backtrail's handlers, and where it stands in its event's list.
pub(crate) struct Found<'a> {
    pub(crate) command: &'a str,
    pub(crate) group: &'a Value,
    pub(crate) handler: &'a Value,
    pub(crate) position: (usize, usize),
}

/// The entries of one installation. Several can share the user's file.
pub(crate) struct Listing<'a> {
    pub(crate) table: &'static Table,
    /// The arguments of `backtrail hook`, from the agent's name on.
    pub(crate) args: &'a [&'a str],
    /// Needed only to add the entries.
    pub(crate) launch: Option<Launch<'a>>,
}

impl Listing<'_> {
    /// Finds the handler that runs at an event.
    pub(crate) fn find<'s>(&self, settings: &'s Settings, hook: &Hook) -> Option<Found<'s>> {
        let events = match self.is_bare(settings) {
            true => settings,
            false => settings.get("hooks")?.as_object()?,
        };
        let groups = events.get(hook.event)?.as_array()?.iter().enumerate();
        let mut groups = groups.filter(|(_, group)| match group["matcher"].as_str() {
            None | Some("" | "*") => true,
            Some(matcher) => matcher.split('|').any(|name| Some(name) == hook.matcher),
        });
        groups.find_map(|(outer, group)| {
            let handlers = group["hooks"].as_array().map_or(std::slice::from_ref(group), |all| all);
            handlers.iter().enumerate().find_map(|(inner, handler)| {
                let is_run = handler["type"] == "command" || self.is_flat();
                let command = self.own_command(handler).filter(|_| is_run)?;
                Some(Found { command, group, handler, position: (outer, inner) })
            })
        })
    }

    /// The command that is installed, and the events that do not run it.
    pub(crate) fn state(&self, settings: &Settings) -> (Option<String>, Vec<&'static str>) {
        let hooks = self.table.hooks.iter();
        let command_of = |hook: &Hook| Some(self.find(settings, hook)?.command);
        let bare = |hook: &Hook| Some(command_of(hook)?.replace(&format!(" {}", hook.event), ""));
        let common = hooks.clone().find_map(bare);
        let missing = hooks.clone().filter(|hook| common.is_none() || bare(hook) != common);
        let command = hooks.clone().find_map(command_of).map(str::to_owned);
        (command, missing.map(|hook| hook.event).collect())
    }

    fn is_flat(&self) -> bool {
        matches!(self.table.layout, Layout::Flat { .. })
    }

    fn is_bare(&self, settings: &Settings) -> bool {
        let is_event = |key: &String| key.starts_with(|c: char| c.is_ascii_uppercase());
        self.table.layout == Layout::GroupedOrBare
            && !settings.contains_key("hooks")
            && settings.iter().any(|(key, value)| is_event(key) && value.is_array())
    }

    fn own_command<'s>(&self, handler: &'s Value) -> Option<&'s str> {
        let key =
            if let Layout::Flat { command, .. } = self.table.layout { command } else { "command" };
        let call = match self.args {
            [agent, ONLY_FLAG, mark] => format!("hook {agent} {ONLY_FLAG} {mark}"),
            args => format!("hook {}", args[0]),
        };
        let is_for_another = |command: &str| command.contains(&format!("{call} {ONLY_FLAG} "));
        handler[key].as_str().filter(|command| {
            command.contains("backtrail") && command.contains(&call) && !is_for_another(command)
        })
    }

    fn command(&self, hook: &Hook) -> String {
        let args =
            [self.args, if self.is_flat() { std::slice::from_ref(&hook.event) } else { &[] }];
        self.launch.expect("hooks are added with a command")(&args.concat())
    }

    fn entry(&self, hook: &Hook) -> Value {
        let (text, limit) = (self.command(hook), hook.timeout);
        let mut entry = Map::from_iter(hook.matcher.map(|tool| ("matcher".into(), tool.into())));
        if let Layout::Flat { command, timeout } = self.table.layout {
            entry.insert("type".into(), "command".into());
            entry.extend([(command.into(), text.into()), (timeout.into(), limit.into())]);
        } else {
            let handler = json!({ "type": "command", "command": text, "timeout": limit });
            entry.insert("hooks".into(), json!([handler]));
        }
        entry.into()
    }

    fn remove_from(&self, events: &mut Settings) -> bool {
        let mut found = false;
        let mut is_ours = |handler: &mut Value| {
            let ours = self.own_command(handler).is_some();
            found |= ours;
            ours
        };
        events.retain(|_, groups| {
            !is_emptied(groups, |group| match group.get_mut("hooks") {
                Some(handlers) => is_emptied(handlers, &mut is_ours),
                None => self.is_flat() && is_ours(group),
            })
        });
        found
    }
}

impl Entries for Listing<'_> {
    fn are_in(&self, settings: &Settings) -> bool {
        self.table.hooks.iter().all(|hook| {
            self.find(settings, hook).is_some_and(|found| *found.group == self.entry(hook))
        })
    }

    fn add(&self, settings: &mut Settings) -> Result<(), String> {
        if self.is_flat() {
            settings.entry("version").or_insert(1.into());
        }
        let events = match self.is_bare(settings) {
            true => settings,
            false => (settings.entry("hooks").or_insert_with(|| json!({})).as_object_mut())
                .ok_or("`hooks` is not an object")?,
        };
        for hook in self.table.hooks {
            let list = events.entry(hook.event).or_insert_with(|| json!([])).as_array_mut();
            list.ok_or(format!("`hooks.{}` is not a list", hook.event))?.push(self.entry(hook));
        }
        Ok(())
    }

    fn remove(&self, settings: &mut Settings) -> bool {
        if self.is_bare(settings) {
            return self.remove_from(settings);
        }
        let Some(events) = settings.get_mut("hooks").and_then(Value::as_object_mut) else {
            return false;
        };
        let found = self.remove_from(events);
        if found && events.is_empty() {
            settings.shift_remove("hooks");
            if self.is_flat() && settings.keys().eq(["version"]) {
                settings.clear();
            }
        }
        found
    }
}

/// Drops the elements of a list that `goes` picks, and says whether that took the last one.
fn is_emptied(list: &mut Value, mut goes: impl FnMut(&mut Value) -> bool) -> bool {
    let Some(list) = list.as_array_mut().filter(|list| !list.is_empty()) else { return false };
    list.retain_mut(|element| !goes(element));
    list.is_empty()
}
