//! Order, pages and output.

use std::fs::File;
use std::io::Write as _;
use std::time::{Duration, UNIX_EPOCH};

use backtrail_journal::{ListStatus, Page};
use serde_json::json;

use super::fixture::{Fixture, LINE, snapshot};

#[test]
fn pages_are_ordered_and_go_stale_when_a_session_changes() {
    let fixture = Fixture::new();
    // Five share each time, and the newest have the highest numbers.
    for n in 0..250 {
        fixture.plant(&format!("s{n:03}"), UNIX_EPOCH + Duration::from_nanos(n / 5));
    }
    let before = snapshot(&fixture.root);
    let list = |token| fixture.partition.list(&Page::default().with_token(token));
    let first = list(None);
    let second = list(first.next.clone());
    let third = list(second.next.clone());
    let pages = [&first, &second, &third];
    assert_eq!(pages.map(|page| page.sessions.len()), [100, 100, 50]);
    assert_eq!(third.next, None);
    let listed = pages.iter().flat_map(|page| &page.sessions).map(|it| it.session_id.to_string());
    let expected =
        (0..50).rev().flat_map(|time| time * 5..time * 5 + 5).map(|n| format!("s{n:03}"));
    assert!(listed.eq(expected));
    assert_eq!(snapshot(&fixture.root), before);

    let changed = File::options().append(true).open(fixture.path("s000/transcript.jsonl"));
    let mut changed = changed.unwrap();
    changed.write_all(LINE).and_then(|()| changed.set_modified(UNIX_EPOCH)).unwrap();
    assert_eq!(
        json!(list(first.next)),
        json!({"version": 1, "status": "stale", "sessions": [], "next": null})
    );
}

#[test]
fn the_output_holds_only_the_listed_fields() {
    let fixture = Fixture::new();
    fixture.plant("one", UNIX_EPOCH + Duration::from_millis(1_767_323_045_500));
    let session = json!({
        "session_id": "one",
        "revision": fixture.revision("one").to_string(),
        "updated_at": "2026-01-02T03:04:05.500000000Z",
    });
    assert_eq!(
        json!(fixture.partition.list(&Page::default())),
        json!({"version": 1, "status": "ok", "sessions": [session], "next": null})
    );
}

#[test]
fn a_time_beyond_four_digits_is_left_out_but_still_orders() {
    let fixture = Fixture::new();
    let far = UNIX_EPOCH + Duration::from_secs(400_000_000_000);
    fixture.plant("far", far);
    fixture.publish("a-now");
    assert_eq!(fixture.ids(), ["far", "a-now"]);
    // Most file systems cannot hold such a time, and store their latest.
    let is_held =
        fixture.path("far/transcript.jsonl").metadata().unwrap().modified().unwrap() == far;
    assert_eq!(json!(fixture.sessions()[0]).get("updated_at").is_none(), is_held);
}

#[test]
fn a_page_holds_between_one_and_five_hundred() {
    let fixture = Fixture::new();
    (0..501).for_each(|n| fixture.plant(&format!("s{n}"), UNIX_EPOCH));
    for (asked, given) in [(0, 1), (7, 7), (usize::MAX, 500)] {
        let listing = fixture.partition.list(&Page::default().with_size(asked));
        assert_eq!((listing.status, listing.sessions.len()), (ListStatus::Ok, given));
        assert!(listing.next.is_some());
    }
}
