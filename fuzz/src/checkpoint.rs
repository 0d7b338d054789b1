use std::collections::BTreeMap;
use std::io::{self, Cursor, Read};
use std::sync::{Arc, LazyLock};

use backtrail_checkpoint::backend::{ContentId, ContentReader, FileSet, Scrubber};
use backtrail_checkpoint::{Checkpoint, ContentStream, Result};
use backtrail_redact::Redactor;
use bstr::ByteSlice as _;

static REDACTOR: LazyLock<Redactor> = LazyLock::new(|| Redactor::builder().build());

struct Contents(BTreeMap<String, Vec<u8>>);

impl ContentReader for Contents {
    fn open(&self, id: &ContentId) -> Result<Option<Box<dyn Read + Send>>> {
        Ok(self.0.get(id.as_str()).map(|bytes| Box::new(Cursor::new(bytes.clone())) as _))
    }
}

/// Each file starts with a line of `=== ` and its path. Reading any part may fail, but not panic.
pub(crate) fn read(input: &[u8]) {
    let files = input.split_str("\n=== ").filter_map(|file| file.split_once_str("\n"));
    let files = files.map(|(path, bytes)| (path.to_str_lossy().into_owned(), bytes.to_vec()));
    let contents = Contents(files.collect());
    let paths = contents.0.keys().map(|path| (path.clone(), ContentId::new(path))).collect();
    let files = FileSet::new("cb3e2ff3e8fe".parse().unwrap(), paths, Arc::new(contents));
    Scrubber::new(&REDACTOR, |_| None).scan(&files).ok();

    let Ok(Some(checkpoint)) = Checkpoint::load(files) else { return };
    let drain = |stream: Result<Option<ContentStream>>| {
        stream.into_iter().flatten().for_each(|mut it| _ = io::copy(&mut it, &mut io::sink()));
    };
    checkpoint.created_at();
    checkpoint.line_records().ok();
    for session in checkpoint.sessions() {
        let (slot, id) = (session.slot, &session.record.session_id);
        checkpoint.prompts(slot).ok();
        checkpoint.verify(slot).ok();
        checkpoint.asset_manifest(slot).ok();
        drain(checkpoint.transcript(slot));
        drain(checkpoint.conversation(slot).map(|found| found.map(|(stream, _)| stream)));
        checkpoint.attachments(id).iter().for_each(|name| drain(checkpoint.attachment(id, name)));
    }
    checkpoint.tasks().iter().flatten().for_each(|task| drain(checkpoint.task_transcript(task)));
}
