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
use crate::{Error, Result};

const TABLES: [&str; 3] = ["session", "message", "part"];
const PATIENCE: Duration = Duration::from_secs(2);

pub(super) struct Database {
    path: PathBuf,
    connection: Connection,
}

impl Database {
    /// Opens it for reading, if it exists. All that is read through it is of one moment.
    pub(super) fn open(env: &Environment) -> Result<Option<Self>> {
        let name = env.get("OPENCODE_DB").unwrap_or("opencode.db".as_ref());
        let Some(path) = data_folder(env).ok().map(|dir| dir.join(name)).filter(|it| it.is_file())
        else {
            return Ok(None);
        };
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
        Ok(json!({"info": info, "parts": parts}))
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
