use std::io::{self, Read};
use std::process::{Child, Stdio};

use crate::{Git, ObjectId, PrivateRepo, Repository, Result};

/// The content of one large blob, from a git process of its own.
///
/// Unlike an [`ObjectStream`](crate::ObjectStream) it borrows nothing, so other objects can be
/// read meanwhile. If git fails, so does the last read.
#[derive(Debug)]
pub struct BlobStream {
    git: Git,
    child: Option<Child>,
}

impl PrivateRepo {
    /// Starts to stream a blob.
    pub fn stream_blob(&self, id: ObjectId) -> Result<BlobStream> {
        BlobStream::start(self.git(), id)
    }
}

impl Repository {
    /// Starts to stream a blob.
    pub fn stream_blob(&self, id: ObjectId) -> Result<BlobStream> {
        BlobStream::start(self.git(), id)
    }
}

impl BlobStream {
    fn start(git: Git, id: ObjectId) -> Result<Self> {
        let git = git.args(["cat-file", "blob", &id.to_string()]);
        Ok(Self { child: Some(git.spawn(Stdio::null())?), git })
    }
}

impl Read for BlobStream {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let Some(child) = &mut self.child else { return Ok(0) };
        let count = child.stdout.as_mut().expect("stdout is piped").read(buffer)?;
        if let Some(child) = self.child.take_if(|_| count == 0 && !buffer.is_empty()) {
            self.git.check(child.wait_with_output()?).map_err(io::Error::other)?;
        }
        Ok(count)
    }
}

impl Drop for BlobStream {
    fn drop(&mut self) {
        if let Some(mut child) = self.child.take() {
            // Closing the pipes ends git.
            drop((child.stdout.take(), child.stderr.take()));
            child.wait().ok();
        }
    }
}
