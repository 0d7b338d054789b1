//! Reads conversations from OpenCode's database, in the shape in which OpenCode exports them.
//!
//! The database holds credentials too. SQLite itself refuses this connection every table but
//! those of conversations.

use std::path::PathBuf;
use std::time::Duration;

use backtrail_fs::Environment;
use rusqlite::hooks::{AuthAction, AuthContext, Authorization};
use rusqlite::{Connection, OpenFlags, Row};
use serde_json::{Value, json};

use super::data_folder;
use super::record::Record;
use crate::dialect::values::string;
use crate::{Error, Partial, Result};

const TABLES: [&str; 3] = ["session", "message", "part"];
const PATIENCE: Duration = Duration::from_secs(2);

/// Finds the database. Each channel of releases has its own, so it is the one last written to.
pub(super) fn path(env: &Environment) -> Result<PathBuf> {
    let folder = data_folder(env)?;
    if let Some(name) = env.get("OPENCODE_DB").filter(|name| !name.is_empty()) {
        return Ok(folder.join(name));
    }
    let is_database = |name: &str| {
        name.strip_suffix(".db").is_some_and(|it| it == "opencode" || it.starts_with("opencode-"))
    };
    let written = |path: &PathBuf| {
        // A reader leaves an empty write-ahead log behind.
        let files = [path.metadata(), path.with_extension("db-wal").metadata()].into_iter();
        files.flatten().filter(|file| file.len() > 0).filter_map(|file| file.modified().ok()).max()
    };
    let latest = Partial::at_depth(&folder, 0, is_database).found.into_iter().max_by_key(written);
    Ok(latest.unwrap_or_else(|| folder.join("opencode.db")))
}

pub(super) struct Database {
    path: PathBuf,
    connection: Connection,
}

impl Database {
    /// Opens it for reading, if it exists. All that is read through it is of one moment.
    pub(super) fn open(env: &Environment) -> Result<Option<Self>> {
        let Some(path) = path(env).ok().filter(|path| path.is_file()) else { return Ok(None) };
        let open = || {
            let mut connection =
                Connection::open_with_flags(&path, OpenFlags::SQLITE_OPEN_READ_ONLY)?;
            connection.busy_timeout(PATIENCE)?;
            connection.execute_batch("BEGIN")?;
            connection.authorizer(Some(|context: AuthContext| match context.action {
                AuthAction::Select => Authorization::Allow,
                AuthAction::Read { table_name, .. } if TABLES.contains(&table_name) => {
                    Authorization::Allow
                }
                _ => Authorization::Deny,
            }))?;
            Ok(connection)
        };
        match open() {
            Ok(connection) => Ok(Some(Self { path, connection })),
            Err(source) => Err(Error::Database { path, source }),
        }
    }

    /// The id and the folder of each session that is no subagent's.
    pub(super) fn sessions(&self) -> Result<Vec<(String, String)>> {
        let sql = "SELECT id, directory FROM session WHERE parent_id IS NULL";
        self.query(sql, &[], |row| Ok((row.get(0)?, row.get(1)?)))
    }

    pub(super) fn children(&self, id: &str) -> Result<Vec<String>> {
        self.query("SELECT id FROM session WHERE parent_id = ?", &[id], |row| row.get(0))
    }

    /// What describes a session, if it exists.
    pub(super) fn info(&self, id: &str) -> Result<Option<Value>> {
        let sql = "SELECT slug, project_id, directory, title, version, parent_id, time_created, \
                   time_updated FROM session WHERE id = ?";
        let mut rows = self.query(sql, &[id], |row| {
            let time = json!({"created": row.get::<_, i64>(6)?, "updated": row.get::<_, i64>(7)?});
            let mut info = json!({"id": id, "time": time});
            let keys = ["slug", "projectID", "directory", "title", "version", "parentID"];
            for (at, key) in keys.into_iter().enumerate() {
                row.get::<_, Option<String>>(at)?
                    .into_iter()
                    .for_each(|text| info[key] = text.into());
            }
            Ok(info)
        })?;
        Ok(rows.pop())
    }

    /// The message from which `/undo` has taken a session back. The next prompt deletes those.
    pub(super) fn first_undone(&self, session: &str) -> Result<Option<String>> {
        let sql = "SELECT revert FROM session WHERE id = ?";
        let revert: Option<String> = self.query(sql, &[session], |row| row.get(0))?.pop().flatten();
        let revert: Option<Value> = revert.and_then(|json| serde_json::from_str(&json).ok());
        Ok(revert.and_then(|revert| string(&revert["messageID"])))
    }

    /// The ids of a session's messages, in order.
    pub(super) fn message_ids(&self, session: &str) -> Result<Vec<String>> {
        let sql = "SELECT id FROM message WHERE session_id = ? ORDER BY time_created, id";
        self.query(sql, &[session], |row| row.get(0))
    }

    pub(super) fn message(&self, session: &str, id: &str) -> Result<Value> {
        let with_ids = |row: &Row| {
            let data = serde_json::from_str(&row.get::<_, String>(1)?).ok();
            let mut data = data.filter(Value::is_object).ok_or(
                rusqlite::Error::InvalidColumnType(1, "data".into(), rusqlite::types::Type::Text),
            )?;
            (data["id"], data["sessionID"]) = (row.get::<_, String>(0)?.into(), session.into());
            Ok(data)
        };
        let info = self.query("SELECT id, data FROM message WHERE id = ?", &[id], with_ids)?.pop();
        let sql = "SELECT id, data FROM part WHERE message_id = ? ORDER BY id";
        let mut parts = self.query(sql, &[id], with_ids)?;
        parts.iter_mut().for_each(|part| part["messageID"] = id.into());
        Ok(json!(Record::Message { info, parts }))
    }

    /// The model that the user has chosen last, in any session.
    pub(super) fn latest_model(&self) -> Option<Value> {
        let sql = "SELECT data FROM message ORDER BY time_created DESC LIMIT 100";
        let messages = self.query(sql, &[], |row| row.get::<_, String>(0)).ok()?;
        messages
            .iter()
            .find_map(|data| serde_json::from_str::<Value>(data).ok()?.get("model").cloned())
    }

    fn query<T>(
        &self,
        sql: &str,
        values: &[&str],
        read: impl FnMut(&Row) -> rusqlite::Result<T>,
    ) -> Result<Vec<T>> {
        let rows = self.connection.prepare(sql).and_then(|mut statement| {
            statement.query_map(rusqlite::params_from_iter(values), read)?.collect()
        });
        rows.map_err(|source| Error::Database { path: self.path.clone(), source })
    }
}
