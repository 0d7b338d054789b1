//! Writes a new frozen sample, and checks that the samples lack no kind of file.

use std::collections::BTreeSet;
use std::fs;
use std::os::unix::fs::symlink;
use std::path::Path;

use backtrail_testkit::{S3Server, Sandbox};
use serde_json::Value;

use crate::frozen_archive::{Archive, Entry};
use crate::frozen_sample::{CLONES, HOME, ROOT, Sample, samples_dir, serve};
use crate::harness::BACKTRAIL;
use crate::{every_record, frozen_scenario};

/// Leaves out the index, which is derived, the locks that are made at need, and what a late worker is writing.
fn is_kept(path: &str) -> bool {
    let is_index = path.starts_with(HOME) && path.ends_with("/index");
    let is_lock =
        path.starts_with("home/") && (path.ends_with(".lock") || path.ends_with("/locks"));
    !is_index && !is_lock && !path.contains("/.tmp") && !path.ends_with("/swept")
}

/// Plays the scenario, and takes each part of a sample but the bucket.
fn record(sandbox: &Sandbox) -> Vec<(&'static str, Archive)> {
    let _locks = frozen_scenario::play(sandbox);
    every_record::write(&sandbox.path("journal"));
    let parts: [(_, &[&str]); 5] = [
        ("clone", &CLONES[..1]),
        ("other-clones", &CLONES[1..]),
        ("home", &[HOME, "home/.claude"]),
        ("remote", &["home/remote.git"]),
        ("journal", &["journal"]),
    ];
    let take = |(name, tops): (_, &[&str])| {
        let mut archive = Archive::default();
        tops.iter().for_each(|top| archive.add(sandbox.root(), top, &is_kept));
        (name, archive)
    };
    parts.map(take).into()
}

/// Shares what the remote has with a bucket, and purges there, which leaves every kind of object.
fn bucket(sandbox: &Sandbox) -> Archive {
    let server = S3Server::start();
    let sandbox = serve(&server, &Archive::default(), sandbox.clone());
    let url = server.url("team");
    let script = format!(
        "git clone -q remote.git courier; cd courier; backtrail fetch origin; backtrail push {url} --all
        printf 'A long list.' | backtrail purge --value-stdin --yes --remote {url}"
    );
    sandbox.shell(&sandbox.home(), &script).success();
    let object =
        |key: String| (key.clone(), Entry { mode: 0o600, content: Some(server.get(&key)) });
    Archive(server.keys("team/").into_iter().map(object).collect())
}

#[test]
#[ignore = "writes tests/frozen/$BACKTRAIL_FREEZE, and needs .ci/install-s3"]
fn write_a_sample() {
    let name = std::env::var("BACKTRAIL_FREEZE").expect("BACKTRAIL_FREEZE names it, such as v2");
    let dir = samples_dir().join(name);
    assert!(!dir.exists(), "{} is frozen, and is never written again", dir.display());
    let sandbox = Sandbox::at(Path::new(ROOT));
    // Hooks name the program, which must not be in anybody's checkout.
    fs::copy(BACKTRAIL, sandbox.path("bin/backtrail")).unwrap();
    let mut parts = record(&sandbox);
    parts.push(("bucket", bucket(&sandbox)));
    fs::create_dir_all(&dir).unwrap();
    for (name, archive) in parts {
        let text = archive.render();
        assert!(!text.contains(env!("CARGO_MANIFEST_DIR")), "{name} names this checkout");
        fs::write(dir.join(name).with_extension("txt"), text).unwrap();
    }
}

/// What a file of Backtrail's is: its path without ids, its format, and a job's kind.
pub(crate) fn kind_of(path: &str, content: &[u8]) -> Option<String> {
    let in_state = path.split_once("/.git/backtrail/").map(|(_, rest)| rest);
    let place = in_state.or(path.strip_prefix("home/.")).or(path.strip_prefix("journal/"))?;
    // How git files its objects is git's business, and a problem is named after its cause.
    if place.starts_with("claude/") || place.contains(".git/objects/") {
        return None;
    }
    let place = if place.starts_with("problems/") { "problems/" } else { place };
    let is_id = |word: &str| word.len() >= 4 && word.chars().skip(1).all(|c| c.is_ascii_hexdigit());
    let words = place.split_inclusive(['/', '.', '-', '_']);
    let mut kind: String =
        words.filter(|word| !is_id(word.trim_end_matches(['/', '.', '-', '_']))).collect();
    let first = serde_json::Deserializer::from_slice(content).into_iter::<Value>().next();
    let first = first.and_then(Result::ok).unwrap_or_default();
    for key in ["format", "backtrail_format", "job"] {
        kind.extend(first.get(key).map(|value| format!(" {value}")));
    }
    Some(kind)
}

#[test]
fn every_kind_of_file_that_this_version_writes_is_in_a_sample() {
    let kinds = |archive: &Archive| -> BTreeSet<_> {
        archive.files().filter_map(|(path, content)| kind_of(path, content)).collect()
    };
    let frozen: BTreeSet<_> = Sample::all().flat_map(|sample| kinds(&sample.files())).collect();
    let sandbox = Sandbox::new();
    symlink(BACKTRAIL, sandbox.path("bin/backtrail")).unwrap();
    let written: BTreeSet<_> = record(&sandbox).iter().flat_map(|(_, it)| kinds(it)).collect();
    let missing = Vec::from_iter(written.difference(&frozen));
    assert!(missing.is_empty(), "freeze a new sample, as docs/formats.md says, for {missing:#?}");
}
