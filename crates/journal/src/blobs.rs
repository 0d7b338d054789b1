//! The content of a session's attachments, stored once under its digest.

use std::collections::{HashMap, HashSet};
use std::fs::File;
use std::io::{self, Read as _, Write as _};

use aho_corasick::AhoCorasick;
use backtrail_fs::{Access, Context as _, Dir, Document as _, decode_document, encode_document};
use sha2::{Digest as _, Sha256};

use crate::encode::Encoder;
use crate::files::{Thread, publish};
use crate::layout::{ATTACHMENTS, BLOBS, MANIFESTS, SIDECHAINS, UPLOADS};
use crate::{Attachment, Error, Message, Result};

/// How many bytes the distinct blobs of a session may have.
const BUDGET: u64 = 512 << 20;

/// The attachments in a session's directory.
#[derive(Clone, Copy)]
pub(crate) struct Blobs<'a>(pub &'a Dir);

impl Blobs<'_> {
    fn find(self, part: &str) -> Result<Option<Dir>> {
        Ok(self.0.dir(ATTACHMENTS)?.map(|dir| dir.dir(part)).transpose()?.flatten())
    }

    fn open(self, part: &str, name: &str) -> Result<Option<File>> {
        Ok(self.find(part)?.map(|dir| dir.file(name, Access::Read)).transpose()?.flatten())
    }

    fn names(self, part: &str) -> Result<Vec<String>> {
        let names = self.find(part)?.map(|dir| dir.names(usize::MAX)).transpose()?;
        Ok(names.into_iter().flatten().filter_map(|name| name.into_string().ok()).collect())
    }

    fn put(self, part: &str, name: &str, content: &[u8]) -> Result<()> {
        let attachments = self.0.ensure_dir(ATTACHMENTS)?;
        let (uploads, dir) = (attachments.ensure_dir(UPLOADS)?, attachments.ensure_dir(part)?);
        publish((&uploads, name), (&dir, name), |mut file| file.write_all(content))
    }

    /// Stores the content and then the manifest, so that no manifest is without its blob.
    pub(crate) fn store(
        self,
        attachment: &Attachment,
        content: &[u8],
        encoder: &Encoder,
    ) -> Result<()> {
        let manifest = encode_document(self.0.path(), attachment)?;
        encoder.validate(&manifest)?;
        if self.content(attachment)?.is_err() {
            let mut used = 0;
            for name in self.names(BLOBS)?.iter().filter(|name| *name != attachment.sha256()) {
                let metadata = self.open(BLOBS, name)?.map(|file| file.metadata()).transpose();
                used += metadata.context("inspect", self.0.path())?.map_or(0, |it| it.len());
            }
            if used + attachment.size() > BUDGET {
                return Err(Error::NoRoom {
                    size: attachment.size(),
                    free: BUDGET.saturating_sub(used),
                });
            }
            self.put(BLOBS, attachment.sha256(), content)?;
        }
        self.put(MANIFESTS, &manifest_name(attachment.id()), &manifest)
    }

    /// Reads the content, having checked it and the stored manifest against `attachment`.
    pub(crate) fn read(
        self,
        attachment: &Attachment,
        message: Option<&Message>,
    ) -> Result<Vec<u8>> {
        let content = match attachment.is_sound()
            && self.manifest(attachment.id())?.as_ref() == Some(attachment)
        {
            true => self.content(attachment)?,
            false => Err("has no stored manifest that agrees with it"),
        };
        content.map_err(|problem| attachment.fault(message, problem))
    }

    pub(crate) fn verify<'m>(self, messages: impl IntoIterator<Item = &'m Message>) -> Result<()> {
        each_attachment(messages, |attachment, message| {
            self.read(attachment, Some(message)).map(drop)
        })
    }

    /// Copies the attachments of `messages`, having checked each.
    pub(crate) fn copy(self, messages: &[Message], to: Blobs, encoder: &Encoder) -> Result<()> {
        each_attachment(messages, |attachment, message| {
            to.store(attachment, &self.read(attachment, Some(message))?, encoder)
        })
    }

    /// Reads a blob, or says what is wrong with it.
    fn content(
        self,
        attachment: &Attachment,
    ) -> Result<std::result::Result<Vec<u8>, &'static str>> {
        let Some(file) = self.open(BLOBS, attachment.sha256())? else {
            return Ok(Err("is missing"));
        };
        let content = self.read_up_to(&file, attachment.size().min(BUDGET) + 1)?;
        let is_intact = content.len() as u64 == attachment.size()
            && hex::encode(Sha256::digest(&content)) == attachment.sha256();
        Ok(if is_intact { Ok(content) } else { Err("has been altered") })
    }

    /// Reads a manifest, or returns `None` if it is missing or damaged.
    fn manifest(self, id: &str) -> Result<Option<Attachment>> {
        let name = manifest_name(id);
        let Some(file) = self.open(MANIFESTS, &name)? else { return Ok(None) };
        let path = self.0.path().join(ATTACHMENTS).join(MANIFESTS).join(name);
        match decode_document(&path, &self.read_up_to(&file, Attachment::MAX_SIZE)?) {
            Err(backtrail_fs::Error::Malformed { .. }) => Ok(None),
            decoded => Ok(Some(decoded?)),
        }
    }

    fn read_up_to(self, file: &File, limit: u64) -> Result<Vec<u8>> {
        let mut bytes = Vec::new();
        file.take(limit).read_to_end(&mut bytes).context("read an attachment in", self.0.path())?;
        Ok(bytes)
    }

    /// The manifests by their ids.
    pub(crate) fn index(self) -> Result<HashMap<String, Attachment>> {
        let mut index = HashMap::new();
        for id in self.names(MANIFESTS)?.iter().filter_map(|name| name.strip_suffix(".json")) {
            index.extend(self.manifest(id)?.map(|attachment| (id.to_owned(), attachment)));
        }
        Ok(index)
    }

    /// Removes unfinished uploads, and whatever no transcript of the session mentions.
    ///
    /// A mention anywhere counts: on a dead branch, in a sidechain, or in a line that is damaged.
    pub(crate) fn collect(self) -> Result<()> {
        let Some(attachments) = self.0.dir(ATTACHMENTS)? else { return Ok(()) };
        attachments.remove(UPLOADS)?;
        let mut stored = Vec::new();
        for part in [MANIFESTS, BLOBS] {
            stored.extend(self.names(part)?.into_iter().map(|name| (part, name)));
        }
        let ids = stored.iter().map(|(_, name)| name.strip_suffix(".json").unwrap_or(name));
        // Only our own names are ever removed, and none of those can hide another in a search.
        let (stored, ids): (Vec<_>, Vec<_>) =
            stored.iter().zip(ids).filter(|(_, id)| matches!(id.len(), 36 | 64)).unzip();
        let search =
            AhoCorasick::new(ids).map_err(io::Error::other).context("search", self.0.path())?;
        let mut mentioned = HashSet::new();
        let mut scan = |file: File| {
            search
                .stream_find_iter(file)
                .try_for_each(|found| found.map(|it| _ = mentioned.insert(it.pattern().as_usize())))
        };
        scan(Thread::Main.open(self.0, Access::Read)?).context("read", self.0.path())?;
        if let Some(dir) = self.0.dir(SIDECHAINS)? {
            for name in dir.names(usize::MAX)? {
                dir.file(name, Access::Read)?
                    .map(&mut scan)
                    .transpose()
                    .context("read", dir.path())?;
            }
        }
        for (_, (part, name)) in stored.iter().enumerate().filter(|(at, _)| !mentioned.contains(at))
        {
            self.find(part)?.map(|dir| dir.remove(name)).transpose()?;
        }
        Ok(())
    }
}

fn manifest_name(id: &str) -> String {
    format!("{id}.json")
}

/// Checks the blocks of each message, and visits each distinct attachment once.
fn each_attachment<'m>(
    messages: impl IntoIterator<Item = &'m Message>,
    mut visit: impl FnMut(&Attachment, &Message) -> Result<()>,
) -> Result<()> {
    let mut seen = HashMap::new();
    for message in messages {
        let attachments = if message.check_blocks()? { message.attachments() } else { Vec::new() };
        for attachment in attachments {
            if seen.get(attachment.id()) != Some(&attachment) {
                visit(&attachment, message)?;
                seen.insert(attachment.id().to_owned(), attachment);
            }
        }
    }
    Ok(())
}
