use backtrail_checkpoint::{AttachmentName, CheckpointId, SessionId, ToolUseId, trailer};
use proptest::prelude::*;

const ULID: &str = "01JABCDEFGHJKMNPQRSTVWXYZ0";

#[track_caller]
fn check<T: std::str::FromStr>(good: &[&str], bad: &[&str]) {
    for text in good {
        assert!(text.parse::<T>().is_ok(), "{text:?} is refused");
    }
    for text in bad {
        assert!(text.parse::<T>().is_err(), "{text:?} is accepted");
    }
}

#[test]
fn checkpoint_ids() {
    let bad_ulids = [ULID.to_lowercase(), ULID.replacen('0', "8", 1), ULID.replace('J', "I")];
    check::<CheckpointId>(&[], &bad_ulids.each_ref().map(String::as_str));
    check::<CheckpointId>(
        &["a1b2c3d4e5f6", ULID, &ULID.replacen('0', "7", 1), CheckpointId::random().as_str()],
        &["", "a1b2c3d4e5f", "a1b2c3d4e5f67", "A1B2C3D4E5F6", "../../../etc"],
    );
    assert_ne!(CheckpointId::random(), CheckpointId::random());
}

#[test]
fn session_ids() {
    check::<SessionId>(
        &["8f76b0e8-b8f1-4a87", "ses_1.2", "résumé two", "console"],
        &[
            "", " ", ".", "..", "-rf", "a/b", "a\\b", "c:", "a*", "a?", "a[", "a\n", " a", "a.",
            "nul", "COM1.txt", ".git",
        ],
    );
    for (id, own) in [("2026-01-02-abc", "abc"), ("2026-01-02-", "2026-01-02-"), ("abc", "abc")] {
        assert_eq!(id.parse::<SessionId>().unwrap().without_date(), own);
    }
}

#[test]
fn tool_use_ids() {
    check::<ToolUseId>(&["toolu_01-A"], &["", "a.b", "a/b", "é", &"a".repeat(201)]);
}

#[test]
fn attachment_names() {
    check::<AttachmentName>(
        &["a.txt", "tool-results/é 1.txt", ".hidden", "backup~"],
        &[
            "",
            "/a",
            "a/",
            "a//b",
            "../a",
            "a/./b",
            "a\\b",
            "a\0",
            "x/.GIT/config",
            ".gitmodules",
            "GIT~1",
            ".g\u{200c}it",
        ],
    );
}

#[test]
fn trailers_are_found_anywhere() {
    let message = format!(
        "Squash\n\n    First\n\n    Backtrail-Checkpoint: aaaaaaaaaaaa\r\n\n\
         * Second (Entire-Checkpoint:\t{ULID})\n\
         Backtrail-Checkpoint: bbbbbbbbbbbbb\nBacktrail-Checkpoint:\ncccccccccccc\n\
         Not-Backtrail-Checkpoint: dddddddddddd\n\n\
         Backtrail-Checkpoint: aaaaaaaaaaaa\nbacktrail-checkpoint:eeeeeeeeeeee"
    );
    let texts = |ids: Vec<CheckpointId>| ids.iter().map(ToString::to_string).collect::<Vec<_>>();
    assert_eq!(texts(trailer::ids(&message)), ["aaaaaaaaaaaa", ULID, "eeeeeeeeeeee"]);
    assert_eq!(texts(trailer::ids_under(&[trailer::ENTIRE_KEY], &message)), [ULID]);
}

proptest! {
    #![proptest_config(crate::seeded(200))]

    #[test]
    fn a_trailer_is_found_among_any_bytes(before: Vec<u8>, id in "[0-9a-f]{12}", after: Vec<u8>) {
        let id: CheckpointId = id.parse().unwrap();
        let message = [before, format!("{}: {id}", trailer::KEY).into_bytes(), after].join(&b'\n');
        prop_assert_eq!(trailer::ids(message), [id]);
    }
}
