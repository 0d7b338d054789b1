//! Which commit last changed each line of a file.

use std::collections::HashMap;
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt as _;
use std::sync::Arc;

use bstr::{BString, ByteSlice as _};

use crate::{Error, ObjectId, Repository, Result, diff_trees};

/// One line of a file, with where it comes from.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct BlameLine {
    /// Its bytes, without the LF.
    pub text: BString,
    /// The commit that added it, unless it is uncommitted.
    pub source: Option<Arc<BlameSource>>,
    /// Its number there, from 1.
    pub source_line: u32,
}

/// A file in a commit.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct BlameSource {
    /// The commit.
    pub commit: ObjectId,
    /// The file's path in it.
    pub path: BString,
    /// The name of the commit's author.
    pub author: BString,
    /// When it was authored, in seconds since the Unix epoch.
    pub time: i64,
    /// The first line of its message.
    pub subject: BString,
}

impl Repository {
    /// Traces the lines of a file in a commit, or in the work tree, through renames and changes
    /// of whitespace. It gives `None` for a file that git does not know there.
    pub fn blame(&self, commit: Option<ObjectId>, path: &[u8]) -> Result<Option<Vec<BlameLine>>> {
        // With either of the last two, a line could be traced to one with other content.
        let args = ["blame", "--porcelain", "-w", "--no-textconv", "--no-ignore-revs-file"];
        let git = self.git().args(args).arg("--encoding=UTF-8");
        let git = git.args(commit.map(|id| id.to_string()));
        match git.arg("--").arg(OsStr::from_bytes(path)).run() {
            Err(Error::Failed { stderr, .. })
                if stderr.contains("no such path") || stderr.contains("no such ref") =>
            {
                Ok(None)
            }
            output => parse(&output?).map(Some).ok_or(Error::Malformed { what: "blame" }),
        }
    }

    /// Finds the commit that gave a file its content, through renames and on the side that each
    /// merge kept. It gives `None` for a file that `tip` does not have.
    pub fn last_change(&self, tip: ObjectId, path: &[u8]) -> Result<Option<BlameSource>> {
        let (mut objects, mut place) = (self.objects(), (tip, BString::from(path)));
        'history: while let Some((source, parents)) = self.last_touch(place.0, &place.1)? {
            let tree = objects.commit(source.commit)?.tree;
            let Some(file) = objects.find(tree, &source.path)? else { break };
            for parent in parents {
                let before = objects.commit(parent)?.tree;
                let changes = diff_trees(&mut objects, Some(before), Some(tree))?;
                let origins = changes.into_iter().filter(|change| {
                    change.before.is_some_and(|old| old.id == file.id)
                        && (change.path == source.path || change.after.is_none())
                });
                if let Some(origin) = origins.min_by_key(|change| change.path != source.path) {
                    place = (parent, origin.path);
                    continue 'history;
                }
            }
            return Ok(Some(source));
        }
        Ok(None)
    }

    /// Finds the last commit in which a path differs from that in every parent, and the parents.
    fn last_touch(
        &self,
        tip: ObjectId,
        path: &[u8],
    ) -> Result<Option<(BlameSource, Vec<ObjectId>)>> {
        let git = self.git().args(["--literal-pathspecs", "rev-list", "-1", "--no-commit-header"]);
        let git = git.args(["--encoding=UTF-8", "--format=%H%x00%P%x00%an%x00%at%x00%s"]);
        let listing = git.args([&tip.to_string(), "--"]).arg(OsStr::from_bytes(path)).run()?;
        let Some(line) = listing.strip_suffix(b"\n") else { return Ok(None) };
        let [id, parents, author, time, subject] = Vec::from_iter(line.split_str("\0"))[..] else {
            return Err(Error::Malformed { what: "log" });
        };
        let source = BlameSource {
            commit: ObjectId::from_hex(id)?,
            path: path.into(),
            author: author.into(),
            time: time.to_str().ok().and_then(|time| time.parse().ok()).unwrap_or(0),
            subject: subject.into(),
        };
        Ok(Some((
            source,
            parents.fields_with(|c| c == ' ').map(ObjectId::from_hex).collect::<Result<_>>()?,
        )))
    }
}

fn parse(output: &[u8]) -> Option<Vec<BlameLine>> {
    // Git describes a commit once, and names the file again only if that may differ.
    let mut sources: HashMap<&[u8], Arc<BlameSource>> = HashMap::new();
    let mut blamed = Vec::new();
    let mut lines = output.split_str("\n");
    while let Some(header) = lines.next().filter(|header| !header.is_empty()) {
        let mut words = header.split_str(" ");
        let (id, source_line) = (words.next()?, words.next()?.to_str().ok()?.parse().ok()?);
        let commit = ObjectId::from_hex(id).ok()?;
        let source = sources.entry(id).or_insert_with(|| {
            let [path, author, subject] = Default::default();
            Arc::new(BlameSource { commit, path, author, time: 0, subject })
        });
        let text = loop {
            let line = lines.next()?;
            if let Some(text) = line.strip_prefix(b"\t") {
                break text.into();
            }
            match line.split_once_str(" ").unwrap_or_default() {
                (b"filename", path) => Arc::make_mut(source).path = unquote(path)?,
                (b"author", name) => Arc::make_mut(source).author = name.into(),
                (b"summary", text) => Arc::make_mut(source).subject = text.into(),
                (b"author-time", time) => {
                    Arc::make_mut(source).time = time.to_str().ok()?.parse().unwrap_or(0);
                }
                _ => {}
            }
        };
        let source = id.iter().any(|digit| *digit != b'0').then(|| source.clone());
        blamed.push(BlameLine { text, source, source_line });
    }
    Some(blamed)
}

/// Reads a path that git may have written as a C string.
fn unquote(path: &[u8]) -> Option<BString> {
    let Some(quoted) = path.strip_prefix(b"\"") else { return Some(path.into()) };
    let mut bytes = quoted.strip_suffix(b"\"")?.iter().copied();
    let mut path = BString::default();
    while let Some(byte) = bytes.next() {
        path.push(match if byte == b'\\' { Some(bytes.next()?) } else { None } {
            None => byte,
            Some(first @ b'0'..=b'3') => {
                let digits = [first, bytes.next()?, bytes.next()?];
                u8::from_str_radix(digits.to_str().ok()?, 8).ok()?
            }
            Some(letter) => b"abtnvfr".find_byte(letter).map_or(letter, |nth| 7 + nth as u8),
        });
    }
    Some(path)
}
