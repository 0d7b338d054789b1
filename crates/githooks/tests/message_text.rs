#![allow(clippy::unwrap_used, reason = "this is test code")]

use backtrail_githooks::message::{Cleanup, Style, add_trailer, trailer_values, would_abort};
use backtrail_testkit::{Sandbox, TestRepo, run, run_with_input};
use bstr::{BString, ByteSlice as _};

const SCISSORS: &str = "# ------------------------ >8 ------------------------";

#[test]
fn the_trailer_goes_where_git_would_put_it() {
    use Cleanup::{Strip, Whitespace};
    for (cleanup, before, after) in [
        (Whitespace, "Subject", "Subject\n\nK: v\n"),
        (Whitespace, "fix: a subject\n", "fix: a subject\n\nK: v\n"),
        (Whitespace, "S\n\nAcked-by: A\n  more\n\n", "S\n\nAcked-by: A\n  more\nK: v\n\n"),
        (Whitespace, "S\n\nNote: x\nprose\n", "S\n\nNote: x\nprose\n\nK: v\n"),
        (Whitespace, "S\n\n---\nnotes\n", "S\n\n---\nnotes\n\nK: v\n"),
        (Whitespace, "#12 fix\n\n#13 too\n", "#12 fix\n\n#13 too\n\nK: v\n"),
        (Whitespace, "S\r\n\r\nA: b\r\n", "S\r\n\r\nA: b\r\nK: v\r\n"),
        (Whitespace, "S\n\nk: v\n", "S\n\nk: v\n"),
        (Strip, "S\n# comment\n", "S\n\nK: v\n# comment\n"),
        (Strip, "# comment\n\nfix: it\n", "# comment\n\nfix: it\n\nK: v\n"),
        (Strip, &format!("S\n{SCISSORS}\ndiff\n"), &format!("S\n\nK: v\n{SCISSORS}\ndiff\n")),
    ] {
        let added = add_trailer(before.as_bytes(), "K", "v", &Style::new(cleanup, "#"));
        assert_eq!(added.as_bstr(), after);
    }
}

#[test]
fn git_agrees_on_random_messages() {
    let lines: [&[u8]; 21] = [
        b"",
        b"",
        b"",
        b"",
        b"",
        b" \t",
        b"Some words",
        b"fix: a subject",
        b"Key: value",
        b"Key : spaced",
        b"two words: no",
        b"  continued",
        b"Signed-off-by: A <a@example.com>",
        b"Signed-off-by: B <b@example.com>",
        b"(cherry picked from commit abc)",
        b"# comment",
        b"#",
        b"; other comment",
        b"---",
        b"caf\xe9 \xff",
        b"\x0c",
    ];
    let modes = [
        ("strip", Cleanup::Strip),
        ("whitespace", Cleanup::Whitespace),
        ("verbatim", Cleanup::Verbatim),
    ];
    let repo = Sandbox::new().init_repo("repo");
    repo.git(&["config", "i18n.commitEncoding", "latin1"]);
    let mut random = fastrand::Rng::with_seed(1);
    let (mut aborted, mut joined) = (0, 0);
    for _ in 0..400 {
        let (mode, cleanup) = random.choice(modes).unwrap();
        let comment = random.choice(["#", "#", ";"]).unwrap();
        let newline = random.choice(["\n", "\n", "\r\n"]).unwrap();
        let count = random.usize(0..9);
        let mut message = bstr::join(newline, (0..count).map(|_| random.choice(lines).unwrap()));
        message.extend(random.choice([newline, newline, ""]).unwrap().bytes());
        let style = Style::new(cleanup, comment);
        let case = format!("{mode} {comment} {:?}", message.as_bstr());

        let plain = commit(&repo, &message, mode, comment);
        if would_abort(&message, None, &style) {
            let is_blank = |(text, _): (BString, _)| text.trim_ascii().is_empty();
            assert!(plain.is_none_or(is_blank), "{case}");
            aborted += 1;
            continue;
        }
        let (_, mut trailers) = plain.unwrap_or_else(|| panic!("git refused {case}"));
        joined += usize::from(!trailers.is_empty());
        let added = add_trailer(&message, "Ours", "1", &style);
        trailers.extend(b"Ours: 1\n");
        assert_eq!(commit(&repo, &added, mode, comment).unwrap().1, trailers, "{case}");
        assert_eq!(trailer_values(&added, "ours", &style), ["1"], "{case}");
        assert_eq!(add_trailer(&added, "Ours", "1", &style), added, "{case}");
    }
    assert!(aborted > 20 && joined > 20, "{aborted} aborted, {joined} joined");
}

/// The stored message and the trailers that git finds in it, unless git refuses it.
fn commit(
    repo: &TestRepo,
    message: &[u8],
    mode: &str,
    comment: &str,
) -> Option<(BString, BString)> {
    let git = || {
        let mut git = repo.sandbox().command(repo.root(), "git");
        git.args(["-c", &format!("core.commentChar={comment}")]);
        git
    };
    let args = ["commit", "--quiet", "--allow-empty", "--file=-", "--cleanup", mode];
    let output = run_with_input(git().args(args), message);
    if output.code != Some(0) {
        assert!(output.stderr.contains("Aborting commit"), "{output}");
        return None;
    }
    let stored = run(git().args(["log", "-1", "--format=format:%B"])).success().raw_stdout;
    // Like `git log`, do not take blank lines at the top for the subject.
    let blank =
        stored.lines_with_terminator().take_while(|l| l.find_not_byteset(" \t\r\n").is_none());
    let text = &stored[blank.map(<[u8]>::len).sum()..];
    let parse = ["interpret-trailers", "--parse", "--no-divider"];
    let trailers = run_with_input(git().args(parse), text).success().raw_stdout;
    Some((stored.into(), trailers.into()))
}
