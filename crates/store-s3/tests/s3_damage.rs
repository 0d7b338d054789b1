//! Whoever can write to the bucket can put anything there.

use std::io::{self, Write as _};

use backtrail_checkpoint::{Attachment, Error, Outcome, PersistentStore as _};
use flate2::Compression;
use flate2::write::GzEncoder;
use serde_json::{Value, json};

use crate::fixture::{Fixture, ID, OTHER, chain, id, session, source};

fn gzip(bytes: &[u8]) -> Vec<u8> {
    let mut encoder = GzEncoder::new(Vec::new(), Compression::fast());
    encoder.write_all(bytes).unwrap();
    encoder.finish().unwrap()
}

#[test]
#[ignore = "needs the server from .ci/install-s3"]
fn damaged_content_fails_to_read_and_lost_content_can_be_mended() {
    let fixture = Fixture::new();
    let mut request = session(ID, "s", "the transcript");
    let large = "x".repeat(4 << 20) + "the second part";
    request.attachments = vec![Attachment::new("a".parse().unwrap(), source(&large))];
    fixture.send(request.clone());
    let checkpoint = fixture.open().read(&id(ID)).unwrap().unwrap();

    let key = fixture.holders("the transcript").remove(0);
    let stored = fixture.server.get(&key);
    for damage in [&stored[..stored.len() - 9], b"", &gzip(b"other"), &gzip(&vec![0; 64 << 20])] {
        fixture.server.put(&key, damage);
        assert!(chain(&checkpoint.verify(0).unwrap_err()).ends_with(&format!("{key} is damaged")));
    }
    fixture.server.put(&key, vec![0; 17 << 20]);
    assert!(chain(&checkpoint.verify(0).unwrap_err()).contains("larger than the limit"));
    fixture.server.delete(&key);
    assert!(matches!(checkpoint.verify(0), Err(Error::MissingFile { .. })));

    let attachment = || io::read_to_string(checkpoint.file("attachments/s/a").unwrap().unwrap());
    fixture.server.delete(&fixture.holders("the second part")[0]);
    assert!(attachment().unwrap_err().to_string().ends_with("is missing"));

    assert_eq!(fixture.open().write(&request.into()).unwrap(), Outcome::Unchanged);
    assert_eq!(fixture.transcripts(ID), ["the transcript"]);
    assert!(attachment().unwrap() == large);
}

#[test]
#[ignore = "needs the server from .ci/install-s3"]
fn what_cannot_be_understood_is_reported_and_left_alone() {
    let fixture = Fixture::new();
    fixture.send(session(ID, "s", "one"));
    fixture.send(session(OTHER, "s", "two"));
    let (store, key) = (fixture.open(), format!("checkpoints/{ID}.json"));
    let (sound, content) = (fixture.server.get(&key), fixture.server.keys("content/"));
    let with = |field: &str, value| {
        let mut manifest: Value = serde_json::from_slice(&sound).unwrap();
        manifest[field] = value;
        manifest.to_string()
    };
    for (manifest, complaint) in [
        (String::new(), "is damaged"),
        (with("files", json!("private")), "is damaged"),
        (with("files", json!({"metadata.json": "sha256:../format.json"})), "is damaged"),
        (with("format", json!(2)), "it has format 2"),
    ] {
        fixture.server.put(&key, &manifest);
        let mut listing = store.list().unwrap();
        assert_eq!((listing.checkpoints.len(), listing.unreadable.len()), (1, 1));
        for error in [
            listing.unreadable.remove(0).error,
            store.write(&session(ID, "s", "three").into()).unwrap_err(),
            store.rewrite(&mut |_, _, _| Ok([].into())).unwrap_err(),
        ] {
            let message = chain(&error);
            assert!(message.contains(&key) && message.contains(complaint), "{message}");
            assert!(!message.contains("private"));
        }
        assert_eq!(fixture.server.get(&key), manifest.as_bytes());
        assert_eq!(fixture.server.keys("content/"), content);
    }

    let newer = json!({"format": 2}).to_string();
    fixture.server.put("format.json", &newer);
    let error = fixture.open().write(&session(OTHER, "s", "three").into()).unwrap_err();
    assert!(chain(&error).contains("format.json: it has format 2"));
    assert_eq!(fixture.server.get("format.json"), newer.as_bytes());
}
