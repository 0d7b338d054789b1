use std::ffi::OsStr;
use std::fs;
use std::os::unix::ffi::OsStrExt as _;

use backtrail_git::{BlameLine, BlameSource, Error, Repository};
use backtrail_testkit::{Sandbox, TestRepo};
use fastrand::Rng;

use crate::{damage, id_of, open};

/// `old` is written, added to, re-indented and renamed to `new`, and then changed in the work tree.
fn history() -> TestRepo {
    let repo = Sandbox::new().init_repo("repo");
    repo.shell(
        r"printf 'one\ntwo\n' >old; git add old; git commit -m First -m Body
          printf 'zero\none\ntwo\n' >old; git commit -am Second --author='Zoë <z@example.com>'
          printf 'zero\n\tone\ntwo\n' >old; git commit -am Indent
          git mv old new; git commit -m Rename; chmod +x new; git commit -am Mode
          printf 'zero\n\tone\nfilename caf\351\r\ntwo\n' >new",
    );
    repo
}

fn picture(lines: Option<Vec<BlameLine>>) -> Vec<String> {
    let describe = |BlameLine { text, source, source_line }| match source {
        Some(source) => format!("{text:?} {} {}:{source_line}", source.subject, source.path),
        None => format!("{text:?}"),
    };
    lines.unwrap().into_iter().map(describe).collect()
}

#[test]
fn lines_and_files_are_traced_through_renames_whatever_the_settings() {
    for setting in [
        "true",
        "git rev-parse HEAD~3 >.git/skip; git config blame.ignoreRevsFile .git/skip",
        "git config blame.ignoreRevsFile absent",
        "echo '* diff=upper' >.gitattributes; git config diff.upper.textconv 'tr a-z A-Z <'",
        "git config color.ui always; git config blame.showEmail true",
        "git config diff.renames false; git config log.showRoot false",
        "git config i18n.logOutputEncoding UTF-16",
    ] {
        let repo = history();
        let [first, second, head] = ["HEAD~4", "HEAD~3", "HEAD"].map(|name| id_of(&repo, name));
        repo.shell(setting);
        let found = open(&repo);
        let mut lines =
            vec![r#""zero" Second old:1"#, r#""\tone" First old:1"#, r#""two" First old:2"#];
        assert_eq!(picture(found.blame(Some(head), b"new").unwrap()), lines, "{setting}");
        lines.insert(2, r#""filename caf\xe9\r""#);
        assert_eq!(picture(found.blame(None, b"new").unwrap()), lines, "{setting}");

        let [path, author, subject] = ["old", "Zoë", "Second"].map(Into::into);
        let source = BlameSource { commit: second, path, author, time: 1_767_323_045, subject };
        let blamed = found.blame(Some(head), b"new").unwrap().unwrap().remove(0);
        assert_eq!(blamed.source.as_deref(), Some(&source), "{setting}");
        assert_eq!(found.last_change(second, b"old").unwrap(), Some(source), "{setting}");
        for (tip, path, subject) in [(head, b"new", "Indent"), (first, b"old", "First")] {
            let change = found.last_change(tip, path).unwrap().map(|one| (one.subject, one.path));
            assert_eq!(change, Some((subject.into(), "old".into())), "{setting}");
        }
    }
}

#[test]
fn a_file_may_have_any_name() {
    let names: &[&[u8]] = &[
        b"a b ",
        b"two\nlines",
        b"\"quoted\\\"",
        b"\x07\x08\t\x0b\x0c\r\x1b\x7f",
        "dir/é".as_bytes(),
        b"--all",
        b"*",
        b":(top)x",
        b"HEAD",
        // Other systems refuse such a name.
        #[cfg(target_os = "linux")]
        b"caf\xe9",
    ];
    let repo = Sandbox::new().init_repo("repo");
    let add = |name: &&[u8]| {
        repo.write(OsStr::from_bytes(name), format!("{}\n", name.escape_ascii()));
        repo.commit_all("Add").parse().unwrap()
    };
    let commits = Vec::from_iter(names.iter().map(add));
    let (found, head) = (open(&repo), id_of(&repo, "HEAD"));
    for quotes in ["true", "false"] {
        repo.git(&["config", "core.quotePath", quotes]);
        for (name, commit) in names.iter().zip(&commits) {
            let change = found.last_change(head, name).unwrap().unwrap();
            assert_eq!((&change.commit, &change.path), (commit, &(*name).into()));
            for place in [Some(head), None] {
                let lines = found.blame(place, name).unwrap().unwrap();
                assert_eq!(lines[0].source.as_deref(), Some(&change));
            }
        }
    }
}

#[test]
fn a_file_that_git_does_not_know_has_no_blame() {
    let repo = Sandbox::new().init_repo("repo");
    repo.shell("touch empty; echo a >staged; echo b >untracked");
    let found = open(&repo);
    assert_eq!(found.blame(None, b"untracked").unwrap(), None);
    repo.shell("git add empty; git commit -m Empty; git add staged");
    let head = id_of(&repo, "HEAD");
    assert_eq!(found.blame(Some(head), b"empty").unwrap(), Some(vec![]));
    assert_eq!(picture(found.blame(None, b"staged").unwrap()), [r#""a""#]);
    for (place, path) in [(None, "untracked"), (None, "absent"), (Some(head), "staged")] {
        assert_eq!(found.blame(place, path.as_bytes()).unwrap(), None, "{path}");
        assert_eq!(found.last_change(head, path.as_bytes()).unwrap(), None, "{path}");
    }
}

#[test]
fn the_last_change_is_the_one_that_a_merge_kept() {
    for (resolution, subject) in [
        ("git checkout --ours blob", "Ours"),
        ("git checkout --theirs blob", "Theirs"),
        (r"printf '\0Both' >blob", "Merge"),
    ] {
        let repo = Sandbox::new().init_repo("repo");
        repo.shell(&format!(
            r#"save() {{ printf "\0$1" >blob; git add blob; git commit -m $1; }}
               save Base; git switch -c side; save Theirs; git switch main; save Ours
               ! git merge side; {resolution}; git commit -am Merge
               git mv blob moved; git commit -m Rename"#
        ));
        let change = open(&repo).last_change(id_of(&repo, "HEAD"), b"moved").unwrap().unwrap();
        assert_eq!((change.subject, change.path), (subject.into(), "blob".into()));
    }
}

#[test]
fn damaged_output_is_an_error_or_an_answer_and_never_a_panic() {
    let repo = history();
    let name = "café\t\"";
    repo.git(&["mv", "new", name]);
    repo.commit_all("Odd");
    // This git keeps its first answer, and gives it again from then on.
    repo.shell(
        r#"mkdir ../fake; cat >../fake/git <<END
#!/bin/sh
test "\$1" = cat-file && exec '$(command -v git)' "\$@"
test -f ~/answer || '$(command -v git)' "\$@" >~/answer
cat ~/answer
END
           chmod +x ../fake/git"#,
    );
    let path = format!("{}:/usr/bin:/bin", repo.sandbox().path("fake").display());
    let env = repo.sandbox().env().with("PATH", path);
    let (found, head) = Repository::at_top(&env, repo.root()).unwrap();
    let blame = || found.blame(head.commit, name.as_bytes()).map(drop);
    let last_change = || found.last_change(head.commit.unwrap(), name.as_bytes()).map(drop);
    let answer = repo.sandbox().home().join("answer");
    for read in [&blame as &dyn Fn() -> Result<(), Error>, &last_change] {
        read().unwrap();
        let (sample, mut refused) = (fs::read(&answer).unwrap(), 0);
        for seed in 0..200 {
            repo.write(&answer, damage(&mut Rng::with_seed(seed), &sample));
            let Err(error) = read() else { continue };
            assert!(matches!(error, Error::Malformed { .. } | Error::Missing { .. }), "{error}");
            refused += 1;
        }
        assert!((1..200).contains(&refused), "{refused}");
        fs::remove_file(&answer).unwrap();
    }
}
