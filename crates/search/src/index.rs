//! The file of an index: making, opening, checking and deleting it.

use std::os::unix::ffi::OsStrExt as _;
use std::os::unix::fs::OpenOptionsExt as _;
use std::path::{Path, PathBuf};
use std::time::Duration;

use backtrail_corpus::Lane;
use backtrail_fs::{Context as _, Lock, PRIVATE_FILE, ensure_private_dir, list_dir, random_hex};
use backtrail_redact::{Counts, Redactor};
use jiff::Timestamp;
use percent_encoding::{NON_ALPHANUMERIC, percent_encode};
use rusqlite::config::DbConfig;
use rusqlite::{Connection, OpenFlags};
use rustix::fs::Access;
use rustix::io::Errno;

use crate::pages::unpack;
use crate::{Error, Result, Role};

/// Rises with any change to the schema or to what is derived. Another format is built anew.
const FORMAT: u32 = 5;
const EXTENSION: &str = "sqlite";
/// Long enough for another process to index some gigabytes.
const PATIENCE: Duration = Duration::from_secs(300);
const BUSY_PATIENCE: Duration = Duration::from_secs(10);

/// The index of one lane.
#[derive(Debug)]
pub struct Index {
    pub(crate) db: Connection,
    path: PathBuf,
    /// Whether it could not be brought up to date.
    pub(crate) is_stale: bool,
}

impl Index {
    /// Opens a lane's index as it is, unless there is none that can be used.
    pub fn open(lane: &Lane) -> Result<Option<Self>> {
        if !lane.index_dir().symlink_metadata().is_ok_and(|found| found.is_dir()) {
            return Ok(None);
        }
        let is_index = |path: &PathBuf| path.extension().is_some_and(|end| end == EXTENSION);
        let Some(path) = list_dir(lane.index_dir())?.into_iter().find(is_index) else {
            return Ok(None);
        };
        let open = |is_frozen| {
            let index = Self::connect(path.clone(), is_frozen)?;
            let format: u32 =
                index.db.pragma_query_value(None, "user_version", |row| row.get(0))?;
            Ok::<_, Error>((format == FORMAT).then_some(index))
        };
        // SQLite makes a log even to read, unless it is told that the file cannot change.
        let opened = open(false)
            .or_else(|error| if Self::is_read_only(lane) { open(true) } else { Err(error) });
        // If the cause lasts, making a new one fails for the same.
        Ok(opened.unwrap_or_default())
    }

    /// Deletes a lane's index, once nobody is updating it.
    pub fn discard(lane: &Lane) -> Result<()> {
        let lock = Self::lock(lane, PATIENCE)?;
        Ok(lane.remove_index(&lock)?)
    }

    /// Deletes a lane's index, unless that is known to have nothing of a session.
    pub fn discard_if_it_has(lane: &Lane, session_id: &str) -> Result<()> {
        let lock = Self::lock(lane, PATIENCE)?;
        let sql = "SELECT EXISTS (SELECT 1 FROM session WHERE instr(?1, name))";
        let has = |index: Self| index.db.query_one(sql, [session_id], |row| row.get(0)).ok();
        if Self::open(lane)?.and_then(has) != Some(false) {
            lane.remove_index(&lock)?;
        }
        Ok(())
    }

    /// Where it is.
    pub fn path(&self) -> &Path {
        &self.path
    }

    /// Reads all of it, and fails with [`Error::Damaged`] if anything is amiss.
    pub fn verify(&self) -> Result<()> {
        let verdict: String = self.db.query_row("PRAGMA integrity_check", [], |row| row.get(0))?;
        if verdict != "ok" {
            return Err(Error::Damaged);
        }
        self.each_page(|_| Ok(()))
    }

    /// Counts what a redactor would mask in its text.
    pub fn scan(&self, redactor: &Redactor) -> Result<Counts> {
        let mut counts = Counts::default();
        let mut scan = |text: &str| Ok(redactor.text_counted(text, &mut counts).map(drop)?);
        self.each_page(|page| page.split_terminator('\0').try_for_each(&mut scan))?;
        let sql = "SELECT title FROM session UNION SELECT branch FROM session \
                   UNION SELECT path FROM touch";
        for text in self.rows(sql, [], |row| row.get::<_, Option<String>>(0))?.iter().flatten() {
            scan(text)?;
        }
        Ok(counts)
    }

    /// Whether it is there and cannot be written, as from within an agent's sandbox.
    pub(crate) fn is_read_only(lane: &Lane) -> bool {
        let refusal = rustix::fs::access(lane.index_dir(), Access::WRITE_OK).err();
        refusal.is_some_and(|errno| errno != Errno::NOENT)
    }

    pub(crate) fn lock(lane: &Lane, patience: Duration) -> Result<Lock> {
        lane.lock_index(patience).map_err(|error| Error::of_lock(error, lane.index_dir()))
    }

    /// Replaces whatever is there with an empty index.
    ///
    /// Its name is new, so that it can never be paired with the log of an earlier one.
    pub(crate) fn create(lane: &Lane, lock: &Lock) -> Result<Self> {
        lane.remove_index(lock)?;
        ensure_private_dir(lane.index_dir())?;
        let path = lane.index_dir().join(random_hex::<8>()).with_extension(EXTENSION);
        let mut options = std::fs::File::options();
        options
            .write(true)
            .create_new(true)
            .mode(PRIVATE_FILE)
            .open(&path)
            .context("make", &path)?;
        let index = Self::connect(path, false)?;
        let mut schema = include_str!("schema.sql").to_owned();
        for table in Role::ALL.map(Role::table) {
            // It only says which passages have a word. Their text then says where.
            schema += &format!(
                "CREATE VIRTUAL TABLE {table} USING fts5(words, content='', detail=none, \
                     columnsize=0, tokenize=ascii);
                 INSERT INTO {table} ({table}, rank) VALUES ('hashsize', 8388608), ('automerge', 16);"
            );
        }
        index.db.execute_batch(&format!(
            "PRAGMA synchronous = OFF; PRAGMA page_size = 8192; PRAGMA journal_mode = WAL;
             BEGIN; {schema} PRAGMA user_version = {FORMAT}; COMMIT;"
        ))?;
        Ok(index)
    }

    fn connect(path: PathBuf, is_frozen: bool) -> Result<Self> {
        backtrail_fs::open_regular(&path)?;
        let flags = OpenFlags::SQLITE_OPEN_READ_WRITE | OpenFlags::SQLITE_OPEN_NO_MUTEX;
        let db = if is_frozen {
            let address = percent_encode(path.as_os_str().as_bytes(), NON_ALPHANUMERIC);
            let flags = OpenFlags::SQLITE_OPEN_READ_ONLY | OpenFlags::SQLITE_OPEN_URI;
            Connection::open_with_flags(format!("file:{address}?immutable=1"), flags)?
        } else {
            Connection::open_with_flags(&path, flags)?
        };
        db.busy_timeout(BUSY_PATIENCE)?;
        db.set_prepared_statement_cache_capacity(64);
        // A reader is quicker if it uses few buffers, and leaves the log's files for the next.
        db.pragma_update(None, "cache_size", -400)?;
        db.set_db_config(DbConfig::SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, true)?;
        Ok(Self { db, path, is_stale: false })
    }

    /// Runs a query, and collects what `read` makes of each row.
    pub(crate) fn rows<T>(
        &self,
        sql: &str,
        values: impl rusqlite::Params,
        read: impl FnMut(&rusqlite::Row) -> rusqlite::Result<T>,
    ) -> Result<Vec<T>> {
        Ok(self.db.prepare_cached(sql)?.query_map(values, read)?.collect::<Result<_, _>>()?)
    }

    /// Runs a query for its first row's first value.
    pub(crate) fn value<T: rusqlite::types::FromSql>(
        &self,
        sql: &str,
        values: impl rusqlite::Params,
    ) -> Result<Option<T>> {
        let mut statement = self.db.prepare_cached(sql)?;
        let mut rows = statement.query(values)?;
        Ok(rows.next()?.map(|row| row.get::<_, Option<T>>(0)).transpose()?.flatten())
    }

    /// Runs a statement, and says how many rows it changed.
    pub(crate) fn run(&self, sql: &str, values: impl rusqlite::Params) -> Result<usize> {
        Ok(self.db.prepare_cached(sql)?.execute(values)?)
    }

    fn each_page(&self, mut each: impl FnMut(&str) -> Result<()>) -> Result<()> {
        let mut statement = self.db.prepare("SELECT bytes FROM page")?;
        let mut rows = statement.query([])?;
        while let Some(row) = rows.next()? {
            each(&unpack(&row.get::<_, Vec<u8>>(0)?)?)?;
        }
        Ok(())
    }
}

/// A time as it is stored.
pub(crate) fn millis(time: Timestamp) -> i64 {
    time.as_millisecond()
}

/// Reads a stored time.
pub(crate) fn time_of(millis: Option<i64>) -> Option<Timestamp> {
    Timestamp::from_millisecond(millis?).ok()
}

/// Stands for some values together.
pub(crate) fn key_of(values: &[&[u8]]) -> i64 {
    values.iter().fold(0, |seed, value| xxhash_rust::xxh3::xxh3_64_with_seed(value, seed)) as i64
}

/// Reads a column that holds JSON.
pub(crate) fn json_in<T: serde::de::DeserializeOwned>(
    row: &rusqlite::Row,
    column: usize,
) -> rusqlite::Result<T> {
    let text: Option<String> = row.get(column)?;
    serde_json::from_str(text.as_deref().unwrap_or("null")).map_err(|error| {
        rusqlite::Error::FromSqlConversionFailure(column, rusqlite::types::Type::Text, error.into())
    })
}

/// Writes a value for such a column.
pub(crate) fn json_of(value: &impl serde::Serialize) -> String {
    serde_json::to_string(value).expect("it has no map")
}
