use std::fs;

use backtrail_corpus::{Format, Home, Key, Note};
use backtrail_git::Repository;
use backtrail_testkit::{Sandbox, TestRepo};

use crate::fixture::{Fixture, files, header_path, lines, resolve, state_dir};

fn key(repo: &TestRepo) -> String {
    resolve(repo).key().to_string()
}

fn quick_key(repo: &TestRepo) -> Key {
    let env = repo.sandbox().env();
    let (repo, head) = Repository::discover_with_head(&env, repo.root()).expect("a repository");
    let lane =
        Home::locate(&env).and_then(|home| home.resolve_quickly(&repo, &head, &state_dir(&repo)));
    lane.expect("a lane").key().clone()
}

#[test]
fn clones_and_moved_clones_share_a_lane() {
    for format in ["sha1", "sha256"] {
        let sandbox = Sandbox::new().with_var("GIT_DEFAULT_HASH", format);
        let repo = sandbox.init_repo("repo");
        let root = repo.commit_all("first");
        repo.commit_all("second");
        assert_eq!(key(&repo), root);
        sandbox.shell(sandbox.root(), "git clone -q repo clone; mv repo moved").success();
        assert_eq!(key(&sandbox.open_repo("clone")), root);
        assert_eq!(key(&sandbox.open_repo("moved")), root);
        let keys = Home::locate(&sandbox.env()).unwrap().keys().unwrap();
        assert_eq!(keys, [Key::Root(root.parse().unwrap())]);
    }
}

#[test]
fn the_cached_root_follows_head() {
    let repo = Sandbox::new().init_repo("repo");
    let root = repo.commit_all("first");
    assert_eq!(key(&repo), root);
    repo.git(&["checkout", "-q", "--orphan", "other"]);
    assert!(key(&repo).starts_with("pending-"));
    let other_root = repo.commit_all("unrelated");
    repo.commit_all("more");
    assert_eq!(key(&repo), other_root);

    for (script, expected) in [
        ("git checkout -q main", &root),
        ("git merge -q --allow-unrelated-histories -m merge other", &root),
        ("git checkout -q other", &other_root),
        ("git checkout -q main~1", &root),
        ("git replace --graft HEAD other; git commit -q --allow-empty -m grafted", &root),
        (
            "git checkout -q main; git reflog expire --expire=now --all; git gc -q --prune=now",
            &root,
        ),
        ("echo damaged >.git/backtrail/root-commit.json", &root),
    ] {
        repo.shell(script);
        assert_eq!(&key(&repo), expected, "{script}");
    }

    repo.git(&["worktree", "add", "-q", "../linked", "other"]);
    let linked = repo.sandbox().open_repo("linked");
    assert_eq!(key(&linked), other_root);
    assert_eq!((quick_key(&repo).to_string(), quick_key(&linked).to_string()), (root, other_root));
}

#[test]
fn known_history_is_not_walked_again() {
    let repo = Sandbox::new().init_repo("repo");
    let root = repo.commit_all("first");
    repo.shell("for n in $(seq 20); do GIT_COMMITTER_DATE=\"$((1800000000 + n)) +0000\" git commit -q --allow-empty -m $n; done");
    assert_eq!(key(&repo), root);
    fs::remove_file(repo.path(format!(".git/objects/{}/{}", &root[..2], &root[2..]))).unwrap();
    repo.shell("GIT_COMMITTER_DATE='1900000000 +0000' git commit -q --allow-empty -m next");
    assert_eq!(key(&repo), root);
}

#[test]
fn hooks_never_walk_history() {
    let repo = Sandbox::new().init_repo("repo");
    let root = repo.commit_all("first");
    assert!(matches!(quick_key(&repo), Key::Provisional(_)));
    resolve(&repo);
    assert_eq!(quick_key(&repo).to_string(), root);
}

#[test]
fn a_session_before_the_first_commit_moves_with_all_that_it_has() {
    let mut fixture = Fixture::in_repo(Sandbox::new().init_repo("repo")).with_refusing_rule();
    let provisional = fixture.lane.clone();
    assert!(matches!(provisional.notes(), [Note::Provisional { .. }]));
    fs::write(fixture.add_side_file("x.txt", Format::Text), "tripwire\n").unwrap();
    fixture.append(lines(0..2));
    let id = fixture.capture().id().to_owned();
    fixture.append(lines(2..3));
    fixture.stage().unwrap();
    fs::remove_file(fixture.transcript()).unwrap();

    fs::rename(fixture.repo.root(), fixture.path("renamed")).unwrap();
    fixture.repo = fixture.repo.sandbox().open_repo("renamed");
    fixture.repo.commit_all("first");
    fixture.lane = resolve(&fixture.repo);
    assert!(
        matches!(fixture.lane.notes(), [Note::Moved { moved: 9, left, .. }] if left.is_empty())
    );
    let tombstone = provisional.path().join("transcripts.moved");
    let mut left = files(provisional.path());
    left.retain(|file| file.metadata().unwrap().len() > 0);
    assert_eq!(left, std::slice::from_ref(&tombstone));
    assert_eq!(fixture.lane.quarantined().unwrap().items.len(), 1);
    assert_eq!(fixture.capture().id(), id);
    assert_eq!(fixture.bodies(), [lines(0..3)]);
    assert_eq!(resolve(&fixture.repo).notes(), []);

    // A process that found the provisional lane before the move still writes there.
    fixture.rewrite(lines(0..4));
    assert!(provisional.stage(&fixture.session, &fixture.sources[..1]).unwrap().entry.is_some());
    assert!(!tombstone.exists());
    fs::remove_file(fixture.transcript()).unwrap();
    assert!(matches!(resolve(&fixture.repo).notes(), [Note::Moved { moved: 2, .. }]));
    assert!(tombstone.exists());
    assert_eq!(fixture.capture().id(), id);
    assert_eq!(fixture.bodies(), [lines(0..4)]);
}

#[test]
fn a_shallow_clone_is_provisional_until_it_is_complete() {
    let sandbox = Sandbox::new();
    let origin = sandbox.init_repo("origin");
    let root = origin.commit_all("first");
    let clone = |name: &str| {
        origin.git(&["clone", "-q", "--no-local", "--depth=1", ".", &format!("../{name}")]);
        sandbox.open_repo(name)
    };
    assert_eq!(key(&clone("whole")), root);
    origin.commit_all("second");
    origin.commit_all("third");

    let mut fixture = Fixture::in_repo(clone("shallow"));
    let provisional = fixture.lane.key().to_string();
    assert!(provisional.starts_with("pending-"));
    assert!(matches!(fixture.lane.notes(), [Note::Provisional { .. }]));
    fixture.append(lines(0..1));
    fixture.capture();
    for script in ["git commit -q --allow-empty -m local", "git fetch -q --deepen=1"] {
        fixture.repo.shell(script);
        assert_eq!(key(&fixture.repo), provisional);
    }
    fixture.repo.git(&["fetch", "-q", "--unshallow"]);
    fixture.lane = resolve(&fixture.repo);
    assert_eq!(fixture.lane.key().to_string(), root);
    assert!(matches!(fixture.lane.notes(), [Note::Moved { moved: 3, .. }]));
    assert_eq!(fixture.bodies(), [lines(0..1)]);
}

#[test]
fn a_move_overwrites_nothing_and_is_tried_again() {
    let mut fixture = Fixture::in_repo(Sandbox::new().init_repo("repo"));
    fixture.append(lines(0..1));
    let record = fixture.capture();
    let old = header_path(&record).parent().unwrap().to_owned();
    let root = fixture.repo.commit_all("first");
    let new = fixture.lane.path().with_file_name(root).join("records/agent.session-1");
    fs::create_dir_all(&new).unwrap();
    fs::copy(record.body().path(), new.join(format!("{}.jsonl", record.id()))).unwrap();
    fs::write(old.join("conflict"), "ours").unwrap();
    fs::write(new.join("conflict"), "more").unwrap();
    std::os::unix::fs::symlink(fixture.transcript(), old.join("link")).unwrap();

    for expected in [3, 0] {
        fixture.lane = resolve(&fixture.repo);
        let [Note::Moved { moved, left, .. }] = fixture.lane.notes() else { panic!("no note") };
        assert_eq!((*moved, left.len()), (expected, 2));
    }
    assert_eq!(fixture.bodies(), [lines(0..1)]);
    assert_eq!(fs::read_to_string(old.join("conflict")).unwrap(), "ours");
    assert_eq!(fs::read_to_string(new.join("conflict")).unwrap(), "more");
}
