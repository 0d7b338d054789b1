//! Past a bound the store is unsafe, and at one there is no room.

use std::fs::{self, File};
use std::time::UNIX_EPOCH;

use backtrail_journal::{DeleteStatus, Error, ListStatus, Page, Revision};
use backtrail_testkit::run;
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};

use super::fixture::{Fixture, id, make_dir, names, snapshot};
use super::tampering::assert_unsafe;
use crate::child;

#[track_caller]
fn assert_no_room(fixture: &Fixture, revision: &Revision) {
    let untouched = snapshot(&fixture.path("one"));
    assert_eq!(fixture.delete("one", revision), DeleteStatus::StoreUnsafe);
    assert_eq!(snapshot(&fixture.path("one")), untouched);
    assert_eq!(fixture.revision("one"), *revision);
}

#[test]
fn a_partition_holds_4096_entries_and_one_is_kept_for_the_receipts() {
    let fixture = Fixture::new();
    let revision = fixture.publish("one");
    let fill = |n: usize| fs::write(fixture.path(&format!("{n}.txt")), "").unwrap();
    (2..=4094).for_each(fill);
    fixture.publish("last");
    assert!(matches!(fixture.partition.create(&id("more")), Err(Error::Full { .. })));
    assert_eq!(names(&fixture.partition.path()).len(), 4095);

    fill(4096);
    assert_no_room(&fixture, &revision);
    fill(4097);
    assert_unsafe(&fixture, &revision, "4,097 entries");
    fixture.shell("rm 4096.txt 4097.txt");
    assert_eq!(fixture.delete("one", &revision), DeleteStatus::Deleted);
}

#[test]
fn a_partition_holds_512_detached_directories() {
    let fixture = Fixture::new();
    let revision = fixture.publish("one");
    let detach = |n: usize| {
        let name = format!(".deleting-3-{n:03}-{revision}");
        fixture.plant(&name, UNIX_EPOCH);
        let intent =
            format!("{{\"format\":1,\"session_id\":\"{n:03}\",\"revision\":\"{revision}\"}}\n");
        fs::write(fixture.path(&name).join(".delete-intent"), intent).unwrap();
    };
    (1..=512).for_each(detach);
    assert_no_room(&fixture, &revision);
    detach(513);
    assert_unsafe(&fixture, &revision, "513 detached directories");
}

#[test]
fn a_partition_holds_512_receipts_of_any_kind() {
    let fixture = Fixture::new();
    let revision = fixture.publish("one");
    let begun = fixture.half_delete("begun", "delete.record");
    let temporary = |n: usize| make_dir(&fixture.path(&format!(".receipts/tmp-{n:064x}")));
    (2..=512).for_each(temporary);
    assert_no_room(&fixture, &revision);
    assert_eq!(fixture.delete("begun", &begun), DeleteStatus::Deleted);
    temporary(513);
    assert_unsafe(&fixture, &revision, "513 receipts");
}

#[test]
fn a_listing_hashes_at_most_2_gib_and_selection_hashes_nothing() {
    let fixture = Fixture::new();
    for name in ["one", "two"] {
        fixture.plant(name, UNIX_EPOCH);
        let transcript =
            File::options().write(true).open(fixture.path(name).join("transcript.jsonl"));
        transcript.unwrap().set_len((1 << 30) + 1).unwrap();
    }
    assert_eq!(fixture.partition.list(&Page::default()).status, ListStatus::StoreUnsafe);
    fixture.partition.select(None).unwrap();
}

#[test]
#[ignore = "a job of another test"]
fn work_with_few_descriptors() {
    let Some(root) = child::root() else { return };
    setrlimit(Resource::Nofile, Rlimit { current: Some(32), ..getrlimit(Resource::Nofile) })
        .unwrap();
    let fixture = Fixture::at(&root);
    assert_eq!(fixture.delete("last", &fixture.publish("last")), DeleteStatus::Deleted);
}

#[test]
fn a_full_partition_needs_few_descriptors() {
    let fixture = Fixture::new();
    (0..4094).for_each(|n| fixture.plant(&format!("s{n}"), UNIX_EPOCH));
    run(&mut child::command("inventory::bounds::work_with_few_descriptors", &fixture.root))
        .success();
    assert_eq!(fixture.receipts().len(), 1);
}
