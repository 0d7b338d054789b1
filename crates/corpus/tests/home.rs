use std::fs::{self, Permissions};
use std::os::unix::fs::{PermissionsExt as _, symlink};
use std::path::{Path, PathBuf};

use backtrail_corpus::{Error, Format, Home, Note, Unsafe};
use backtrail_testkit::Sandbox;

use crate::fixture::{Fixture, files, lines, resolve, try_resolve};

fn mode(path: &Path) -> u32 {
    path.metadata().expect("it exists").permissions().mode() & 0o777
}

#[test]
fn locating_creates_nothing() {
    let sandbox = Sandbox::new();
    let home = Home::locate(&sandbox.env()).unwrap();
    assert_eq!(home.config_file(), sandbox.home().join(".backtrail.noindex/config.toml"));
    assert!(!home.is_override() && home.notes().is_empty() && !home.path().exists());
    home.create().unwrap();
    assert_eq!(fs::read_to_string(home.path().join(".gitignore")).unwrap(), "*\n");
}

#[test]
fn everything_is_private_and_wider_modes_are_narrowed() {
    let mut fixture = Fixture::new().with_refusing_rule();
    fs::write(fixture.add_side_file("x.txt", Format::Text), "tripwire").unwrap();
    fixture.capture();
    fixture.append(lines(0..1));
    fixture.stage().unwrap();

    let home = fixture.path("home/.backtrail.noindex");
    for dir in [&home, fixture.lane.path()] {
        fs::set_permissions(dir, Permissions::from_mode(0o755)).unwrap();
    }
    resolve(&fixture.repo);
    for file in files(&home) {
        assert_eq!(mode(&file), 0o600, "{file:?}");
        for dir in file.ancestors().skip(1).take_while(|dir| dir.starts_with(&home)) {
            assert_eq!(mode(dir), 0o700, "{dir:?}");
        }
    }
}

#[test]
fn an_override_is_created_or_keeps_its_mode() {
    let sandbox = Sandbox::new();
    let (new, existing) = (sandbox.path("deep/er/store"), sandbox.path("existing"));
    fs::create_dir(&existing).unwrap();
    fs::set_permissions(&existing, Permissions::from_mode(0o750)).unwrap();
    for (path, expected) in [(new, (0o700, true)), (existing, (0o750, false))] {
        let home = Home::locate(&sandbox.env().with("BACKTRAIL_HOME", &path)).unwrap();
        assert!(home.is_override() && home.path() == path);
        home.create().unwrap();
        assert_eq!((mode(&path), path.join(".gitignore").exists()), expected);
    }
}

#[test]
fn an_unsafe_override_is_ignored_with_a_note() {
    let sandbox = Sandbox::new();
    let repo = sandbox.init_repo("repo");
    repo.commit_all("first");
    let script = "git init -q --bare bare; git -C repo worktree add -q ../linked; mkdir repo/in
        mkdir -m 770 shared; mkdir -m 700 real; ln -s real link; ln -s repo/in into; touch file
        ln -s repo/later dangling";
    sandbox.shell(sandbox.root(), script).success();
    let inside = |name| Unsafe::InRepository(sandbox.path(name));
    let not_found = Unsafe::Unreachable(std::io::ErrorKind::NotFound);
    for (path, reason) in [
        (PathBuf::from("relative"), Unsafe::Relative),
        (repo.path("new/store"), inside("repo")),
        (repo.path(".git/store"), inside("repo/.git")),
        (sandbox.path("bare/store"), inside("bare")),
        (sandbox.path("linked/store"), inside("linked")),
        (sandbox.path("into/store"), inside("repo")),
        (sandbox.path("missing/../repo/store"), not_found.clone()),
        (sandbox.path("dangling/store"), not_found),
        (sandbox.path("link"), Unsafe::NotADirectory),
        (sandbox.path("link/"), Unsafe::NotADirectory),
        (sandbox.path("file"), Unsafe::NotADirectory),
        (sandbox.path("shared"), Unsafe::Shared),
    ] {
        let home = Home::locate(&sandbox.env().with("BACKTRAIL_HOME", &path)).unwrap();
        assert_eq!(home.notes(), [Note::OverrideIgnored { path, reason }]);
        assert!(!home.is_override() && home.path().starts_with(sandbox.home()));
    }
}

#[test]
fn home_cannot_point_into_a_checkout_either() {
    let repo = Sandbox::new().init_repo("repo");
    let locate = |home: &Path| Home::locate(&repo.sandbox().env().with("HOME", home));
    assert!(matches!(locate(repo.root()), Err(Error::UnsafeHome { .. })));
    assert!(matches!(locate(Path::new("relative")), Err(Error::NoHome)));
}

#[test]
fn nothing_is_written_through_a_link_at_any_level() {
    for level in 0..4 {
        let fixture = Fixture::new();
        let (records, elsewhere) = (fixture.lane.path().join("records"), fixture.path("elsewhere"));
        let level = records.ancestors().nth(level).unwrap();
        fs::create_dir(&elsewhere).unwrap();
        fs::remove_dir_all(level).unwrap();
        symlink(&elsewhere, level).unwrap();

        let message = try_resolve(&fixture.repo).unwrap_err().to_string();
        assert!(message.starts_with(&format!("{} is a link", level.display())), "{message}");
        assert_eq!(fs::read_dir(elsewhere).unwrap().count(), 0);
    }
}

#[test]
fn names_that_could_leave_the_lane_are_refused() {
    let mut fixture = Fixture::new();
    fixture.append(lines(0..1));
    for id in ["", "..", "a/b", "../x", "a\nb", &"x".repeat(300)] {
        fixture.session.id = id.into();
        let Fixture { lane, session, sources, .. } = &fixture;
        assert!(matches!(lane.stage(session, sources), Err(Error::UnsafeName { .. })));
        let captured = lane.capture(session, sources, fixture.options());
        assert!(matches!(captured, Err(Error::UnsafeName { .. })));
    }
}
