use bstr::{BString, ByteSlice as _};

use crate::{Error, ObjectId, Result};

/// The parts of a commit that Backtrail uses.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Commit {
    /// Its content.
    pub tree: ObjectId,
    /// Its parents, the first one first.
    pub parents: Vec<ObjectId>,
    /// The author, as `Name <address>`.
    pub author: BString,
    /// When it was committed, in seconds since the Unix epoch.
    pub time: i64,
    /// The whole message.
    pub message: BString,
}

impl Commit {
    /// The author of a commit that [`Commit::new`] makes.
    pub const OWN_AUTHOR: &str = "Backtrail <backtrail@localhost>";

    /// Describes a commit of Backtrail's own.
    pub fn new(tree: ObjectId, parents: Vec<ObjectId>, time: i64, message: BString) -> Self {
        Self { tree, parents, author: Self::OWN_AUTHOR.into(), time, message }
    }

    /// Parses a commit object.
    pub fn parse(bytes: &[u8]) -> Result<Self> {
        let (headers, message) = bytes.split_once_str("\n\n").unwrap_or((bytes, b""));
        let values = |key: &'static str| {
            headers.lines().filter_map(move |line| line.strip_prefix(key.as_bytes()))
        };
        let tree = values("tree ").next().ok_or(Error::Malformed { what: "commit" })?;
        let signature = |key| split_signature(values(key).next().unwrap_or_default());
        Ok(Self {
            tree: ObjectId::from_hex(tree)?,
            parents: values("parent ").map(ObjectId::from_hex).collect::<Result<_>>()?,
            author: signature("author ").0.into(),
            time: signature("committer ").1,
            message: message.into(),
        })
    }

    /// Renders the commit object, with the author as its committer.
    pub fn encode(&self) -> Vec<u8> {
        let Self { tree, parents, author, time, message } = self;
        let parents: String = parents.iter().map(|id| format!("parent {id}\n")).collect();
        let signature = format!("{author} {time} +0000");
        let headers =
            format!("tree {tree}\n{parents}author {signature}\ncommitter {signature}\n\n");
        [headers.as_bytes(), message].concat()
    }
}

/// Splits `Name <address> time zone`. Old histories hold broken ones, which git also tolerates.
fn split_signature(signature: &[u8]) -> (&[u8], i64) {
    let (who, when) = signature.split_at(signature.rfind_byte(b'>').map_or(0, |end| end + 1));
    let time = when.to_str().ok().and_then(|when| when.split_whitespace().next()?.parse().ok());
    (who, time.unwrap_or(0))
}
