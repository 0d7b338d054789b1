use std::io::{self, BufRead as _, BufReader, Read, Write as _};
use std::process::{Child, ChildStdin, ChildStdout, Stdio};
use std::thread::{self, JoinHandle};

use bstr::ByteSlice as _;

use crate::{Commit, Error, Git, Kind, Mode, ObjectId, Result, Tree, TreeEntry};

/// Reads any number of objects through one `git cat-file`, started on first use.
#[derive(Debug)]
pub struct ObjectReader {
    git: Git,
    may_fetch: bool,
    process: Option<Process>,
}

#[derive(Debug)]
struct Process {
    child: Child,
    requests: ChildStdin,
    replies: BufReader<ChildStdout>,
    /// Drained in the background: a full pipe would stop git.
    stderr: JoinHandle<Vec<u8>>,
    /// How much of the last object, with the newline after it, was not read.
    unread: u64,
}

/// The content of one object, as it comes from git.
#[derive(Debug)]
pub struct ObjectStream<'a> {
    /// The object's id.
    pub id: ObjectId,
    /// Its type.
    pub kind: Kind,
    /// Its length in bytes.
    pub size: u64,
    process: &'a mut Process,
}

impl Read for ObjectStream<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let left = self.process.unread - 1;
        let count = (&mut self.process.replies).take(left).read(buffer)?;
        if count == 0 && left > 0 && !buffer.is_empty() {
            let message = format!("object {} is damaged", self.id);
            return Err(io::Error::new(io::ErrorKind::UnexpectedEof, message));
        }
        self.process.unread -= count as u64;
        Ok(count)
    }
}

impl ObjectReader {
    pub(crate) fn new(git: Git) -> Self {
        Self { git: git.args(["cat-file", "--batch-command"]), may_fetch: true, process: None }
    }

    /// Makes one to which all that a partial clone lacks is missing.
    pub(crate) fn local(git: Git) -> Self {
        // Git knows the first since 2.45. The second makes an older one's fetch fail at once.
        let mut reader = Self::new(git.env("GIT_NO_LAZY_FETCH", "1").env("GIT_ALLOW_PROTOCOL", ""));
        reader.may_fetch = false;
        reader
    }

    /// Opens an object for streaming, or returns `None` if it is missing.
    pub fn open(&mut self, id: ObjectId) -> Result<Option<ObjectStream<'_>>> {
        let Some((kind, size)) = self.request("contents", id)? else { return Ok(None) };
        let process = self.process.as_mut().expect("a request has just succeeded");
        process.unread = size + 1;
        Ok(Some(ObjectStream { id, kind, size, process }))
    }

    /// The length of an object, or `None` if it is missing.
    pub fn size(&mut self, id: ObjectId) -> Result<Option<u64>> {
        Ok(self.request("info", id)?.map(|(_, size)| size))
    }

    /// Reads a blob that must exist.
    pub fn blob(&mut self, id: ObjectId) -> Result<Vec<u8>> {
        self.read(id, Kind::Blob)
    }

    /// Reads a tree that must exist.
    pub fn tree(&mut self, id: ObjectId) -> Result<Tree> {
        Tree::parse(&self.read(id, Kind::Tree)?, id.format())
    }

    /// Reads a commit that must exist.
    pub fn commit(&mut self, id: ObjectId) -> Result<Commit> {
        Commit::parse(&self.read(id, Kind::Commit)?)
    }

    /// Finds the entry at a slash-separated path below a tree.
    pub fn find(&mut self, tree: ObjectId, path: &[u8]) -> Result<Option<TreeEntry>> {
        let Some((name, rest)) = path.split_once_str("/") else {
            return Ok(self.tree(tree)?.get(path).cloned());
        };
        match self.tree(tree)?.get(name) {
            Some(entry) if entry.mode == Mode::Tree => self.find(entry.id, rest),
            _ => Ok(None),
        }
    }

    fn read(&mut self, id: ObjectId, expected: Kind) -> Result<Vec<u8>> {
        let mut object = self.open(id)?.ok_or_else(|| Error::Missing { name: id.to_string() })?;
        if object.kind != expected {
            return Err(Error::WrongKind { name: id.to_string(), expected, found: object.kind });
        }
        let mut content = Vec::new();
        match object.read_to_end(&mut content) {
            Ok(_) => Ok(content),
            Err(error) => Err(self.failure(error)),
        }
    }

    fn request(&mut self, verb: &str, id: ObjectId) -> Result<Option<(Kind, u64)>> {
        let process = match &mut self.process {
            Some(process) => process,
            none => none.insert(Process::start(&self.git)?),
        };
        let header = match process.exchange(&format!("{verb} {id}\n")) {
            Ok(header) => header,
            Err(error) => {
                return match self.failure(error) {
                    // A git that has tried to fetch then gives up altogether.
                    Error::Failed { stderr, .. }
                        if !self.may_fetch && stderr.contains("from promisor remote") =>
                    {
                        Ok(None)
                    }
                    error => Err(error),
                };
            }
        };
        match header.split_whitespace().collect::<Vec<_>>()[..] {
            [_, "missing"] => Ok(None),
            [_, kind, size] => Kind::from_name(kind.as_bytes())
                .zip(size.parse().ok())
                .map(Some)
                .ok_or(Error::Malformed { what: "object header" }),
            _ => Err(Error::Malformed { what: "object header" }),
        }
    }

    /// Ends a broken process, and prefers git's own account of what went wrong.
    fn failure(&mut self, source: io::Error) -> Error {
        let command = "cat-file".to_owned();
        let stderr = self.process.take().map(Process::stop).unwrap_or_default();
        match stderr.trim_ascii() {
            b"" => Error::Process { command, source },
            stderr => Error::Failed { command, code: None, stderr: stderr.to_str_lossy().into() },
        }
    }
}

impl Drop for ObjectReader {
    fn drop(&mut self) {
        self.process.take().map(Process::stop);
    }
}

impl Process {
    fn start(git: &Git) -> Result<Self> {
        let mut child = git.spawn(Stdio::piped())?;
        let mut stderr = child.stderr.take().expect("stderr is piped");
        Ok(Self {
            requests: child.stdin.take().expect("stdin is piped"),
            replies: BufReader::with_capacity(
                64 << 10,
                child.stdout.take().expect("stdout is piped"),
            ),
            stderr: thread::spawn(move || {
                let mut text = Vec::new();
                stderr.read_to_end(&mut text).ok();
                text
            }),
            child,
            unread: 0,
        })
    }

    fn exchange(&mut self, request: &str) -> io::Result<String> {
        let unread = std::mem::take(&mut self.unread);
        io::copy(&mut (&mut self.replies).take(unread), &mut io::sink())?;
        self.requests.write_all(request.as_bytes())?;
        let mut header = String::new();
        match self.replies.read_line(&mut header)? {
            0 => Err(io::ErrorKind::UnexpectedEof.into()),
            _ => Ok(header),
        }
    }

    /// Closes both pipes, which ends git, and returns what it said.
    fn stop(self) -> Vec<u8> {
        let Self { mut child, requests, replies, stderr, .. } = self;
        drop((requests, replies));
        child.wait().ok();
        stderr.join().unwrap_or_default()
    }
}
