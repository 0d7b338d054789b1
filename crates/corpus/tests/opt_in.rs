#![expect(clippy::unwrap_used, reason = "a test's set-up")]

use std::fs::{self, Permissions};
use std::os::unix::fs::PermissionsExt as _;
use std::path::{Path, PathBuf};

use backtrail_corpus::{Note, Refusal};
use backtrail_testkit::{Sandbox, TestRepo};

use crate::fixture::{Fixture, files, lines, resolve};

fn write_list(home: &Path, text: &str) -> PathBuf {
    let list = home.join("local-transcript-roots");
    fs::create_dir_all(home).unwrap();
    fs::write(&list, text).unwrap();
    fs::set_permissions(&list, Permissions::from_mode(0o644)).unwrap();
    list
}

fn opt_in(repo: &TestRepo) -> PathBuf {
    let home = repo.sandbox().path("home/.backtrail.noindex");
    write_list(&home, &format!("{}\n", repo.root().display()))
}

/// Why the lane is the home's.
#[track_caller]
fn refusal(fixture: &Fixture) -> Refusal {
    let lane = resolve(&fixture.repo);
    let [Note::OptInIgnored { list, reason, instead }] = lane.notes() else { panic!("{lane:?}") };
    assert!(!lane.is_pulled_in() && list.ends_with("local-transcript-roots"));
    assert_eq!([lane.path(), instead], [fixture.lane.path(); 2]);
    reason.clone()
}

#[test]
fn an_entry_names_one_work_tree_however_it_is_spelled() {
    let Fixture { repo, .. } = Fixture::new();
    repo.shell("git worktree add -q ../linked; ln -s repo ../alias; mkdir sub");
    let (sandbox, home) = (repo.sandbox(), repo.sandbox().path("home/.backtrail.noindex"));
    let ignores_case = sandbox.path("REPO").exists();
    for (entry, expected) in [
        ("repo", true),
        ("repo/", true),
        ("alias", true),
        ("REPO", ignores_case),
        ("repo/sub", false),
        ("", false),
        ("gone", false),
    ] {
        write_list(&home, &format!("# mine\n\n  {}  \r\n", sandbox.path(entry).display()));
        let (main, linked) = (resolve(&repo), resolve(&sandbox.open_repo("linked")));
        assert_eq!((main.is_pulled_in(), linked.is_pulled_in()), (expected, false), "{entry}");
        assert!(main.notes().is_empty() && linked.notes().is_empty());
    }
}

#[test]
fn a_pulled_in_lane_is_private_and_hidden_and_opting_moves_nothing() {
    let mut fixture = Fixture::new();
    fixture.append(lines(0..1));
    fixture.capture();
    fixture.repo.shell("mkdir -p .backtrail/local; chmod -R 755 .backtrail");
    fixture.repo.write(".backtrail/local/.gitignore", "*\n!*.json");
    let (list, at_home) = (opt_in(&fixture.repo), fixture.lane.clone());

    fixture.lane = resolve(&fixture.repo);
    let expected = fixture.repo.path(format!(".backtrail/local/transcripts/{}", at_home.key()));
    assert_eq!((fixture.lane.path(), fixture.bodies()), (&*expected, vec![]));
    fixture.append(lines(1..2));
    fixture.capture();
    assert_eq!(fixture.repo.git(&["status", "--porcelain", "-uall"]), "");
    let mode = |name| fixture.repo.path(name).metadata().unwrap().permissions().mode() & 0o777;
    assert_eq!([".backtrail", ".backtrail/local"].map(mode), [0o755, 0o700]);

    let inside = files(&expected);
    fs::remove_file(list).unwrap();
    fixture.lane = resolve(&fixture.repo);
    assert_eq!((fixture.lane.notes(), fixture.bodies()), (&[][..], vec![lines(0..1)]));
    assert_eq!(files(&expected), inside);
}

#[test]
fn a_list_that_another_could_have_written_does_not_count() {
    for (script, expected) in [
        ("chmod g+w $list", Refusal::Shared),
        ("chmod o+w $list", Refusal::Shared),
        ("mv $list real; ln -s real $list", Refusal::NotARegularFile),
        ("rm $list; mkfifo $list", Refusal::NotARegularFile),
        ("rm $list; mkdir $list", Refusal::NotARegularFile),
        ("yes '#' | head -c 65536 >>$list", Refusal::TooLarge),
        ("echo repo >>$list", Refusal::Relative { line: 2 }),
    ] {
        let fixture = Fixture::new();
        let list = opt_in(&fixture.repo);
        let script = format!("list=local-transcript-roots; {script}");
        fixture.repo.sandbox().shell(list.parent().unwrap(), &script).success();
        assert_eq!(refusal(&fixture), expected, "{script}");
        assert!(!fixture.repo.path(".backtrail").exists());
    }
}

/// Only root can give a file away, and only another user can be kept from reading one.
#[test]
fn a_list_that_is_foreign_or_unreadable_does_not_count() {
    let fixture = Fixture::new();
    let list = opt_in(&fixture.repo);
    if uzers::get_effective_uid() == 0 {
        std::os::unix::fs::chown(list, Some(12345), None).unwrap();
        assert_eq!(refusal(&fixture), Refusal::ForeignOwner);
    } else {
        fs::set_permissions(list, Permissions::from_mode(0o200)).unwrap();
        assert!(matches!(refusal(&fixture), Refusal::Unreadable(_)));
    }
}

#[test]
fn a_checkout_cannot_lead_its_lane_elsewhere_or_into_the_index() {
    for (script, expected) in [
        ("ln -s $out .backtrail", "/.backtrail is a link"),
        ("mkdir .backtrail; ln -s $out .backtrail/local", "/local is a link"),
        ("mkdir -p $local; ln -s $out $local/transcripts", "/transcripts is a link"),
        ("mkdir -p $local; ln -s $out/rules $local/.gitignore", "is not a regular file"),
        ("mkdir -p $local; touch $local/x; git add .", "git tracks files in"),
        ("mkdir -p .Backtrail/LOCAL; touch .Backtrail/LOCAL/x; git add .", "git tracks files in"),
    ] {
        let fixture = Fixture::new();
        opt_in(&fixture.repo);
        let setup = "out=$PWD/../out; mkdir $out; local=.backtrail/local";
        fixture.repo.shell(&format!("{setup}; {script}"));
        let reason = refusal(&fixture).to_string();
        assert!(reason.contains(expected), "{script}: {reason}");
        assert_eq!(fs::read_dir(fixture.path("out")).unwrap().count(), 0);
    }

    let Fixture { repo, .. } = Fixture::new();
    opt_in(&repo);
    repo.write(".backtrail/local-notes", "The user's own.\n");
    repo.commit_all("notes");
    assert!(resolve(&repo).is_pulled_in());
}

#[test]
fn a_list_under_a_refused_home_is_not_read() {
    for name in ["relative", "repo/store", "into/store"] {
        let sandbox = Sandbox::new();
        let home = if name == "relative" { "store".into() } else { sandbox.path(name) };
        let repo = sandbox.with_var("BACKTRAIL_HOME", home).init_repo("repo");
        repo.shell("ln -s repo ../into; mkdir -m 700 store");
        write_list(&repo.path("store"), &repo.root().display().to_string());
        assert!(resolve(&repo).path().starts_with(repo.sandbox().home()), "{name}");
    }
}

#[test]
fn each_provisional_lane_moves_on_its_own_side() {
    let mut fixture = Fixture::in_repo(Sandbox::new().init_repo("repo"));
    fixture.append(lines(0..1));
    fixture.capture();
    let list = opt_in(&fixture.repo);
    fixture.lane = resolve(&fixture.repo);
    fixture.append(lines(1..2));
    fixture.capture();

    fixture.repo.commit_all("first");
    fixture.lane = resolve(&fixture.repo);
    assert_eq!((fixture.lane.notes().len(), fixture.bodies()), (2, vec![lines(0..2)]));
    fs::remove_file(list).unwrap();
    fixture.lane = resolve(&fixture.repo);
    assert_eq!((fixture.lane.notes().len(), fixture.bodies()), (0, vec![lines(0..1)]));
}
