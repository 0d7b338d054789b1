//! Files that git stores otherwise than the work tree has them. See `scene.rs` for the scripts.

use crate::scene::{Scene, blame};

/// Stands in for Git LFS: the same pointers, with the files in the home.
const LFS: &str = r#"cat >~/clean <<'END'
cat >~/file.$$; oid=$({ sha256sum || shasum -a 256; } <~/file.$$ | cut -c-64); mv ~/file.$$ ~/$oid
printf 'version https://git-lfs.github.com/spec/v1\noid sha256:%s\nsize %d\n' $oid $(wc -c <~/$oid)
END
git config filter.large.clean 'sh ~/clean'; echo 'large filter=large' >.git/info/attributes
git config filter.large.smudge 'cat ~/$(sed -n "s/^oid sha256://p")'"#;

fn letters(scene: &Scene, file: &str) -> String {
    scene.letters(&blame(&scene.project, file))
}

#[test]
fn a_line_that_git_rewrites_is_nobodys_and_the_rest_keep_their_authors() {
    #[rustfmt::skip]
    let cases = [
        // The attributes, the clean filter, and the authors of the stored lines `a1 h1 a2`.
        ("text eol=crlf", "", "aha"),
        ("filter=ours", "cat", "aha"),
        ("filter=ours", "sed 's/^/  /'", "aha"),
        ("filter=ours", "sed s/a2/masked/", "aho"),
        ("filter=ours", "grep -v a1", "ha"),
    ];
    for (attributes, filter, stored) in cases {
        let mut scene = Scene::new(&[]);
        scene.project.write(".git/info/attributes", format!("new {attributes}\n"));
        scene.project.git(&["config", "filter.ours.clean", filter]);
        scene.play("a: add new top a1 a2\n add new a1 h1\n b: true");
        assert_eq!(letters(&scene, "new"), "aha", "{filter}, uncommitted");
        scene.project.commit_all("Filtered");
        let answers = scene.project.json(&["blame", "new", "--rev", "HEAD"]);
        assert_eq!(scene.letters(answers.as_array().unwrap()), stored, "{filter}");
        assert_eq!(scene.links("HEAD"), "a", "{filter}");
    }
}

#[test]
fn a_file_in_lfs_counts_as_a_whole() {
    check_lfs(r"\0binary", &[("a: ", "a", "a"), ("", "h", ""), ("b: ", "b", "b")]);
    check_lfs("text", &[("", "h", ""), ("a: ", "a", "a"), ("b: ", "b", "b")]);
}

/// Each of the `writers` adds to the file and commits: a script's prefix, a letter and the links.
fn check_lfs(content: &str, writers: &[(&str, &str, &str)]) {
    let mut scene = Scene::new(&[]);
    scene.project.shell(LFS);
    for &(who, author, links) in writers {
        scene.play(&format!(r"{who}printf '{content} by {author}\n' >>large"));
        assert_eq!(letters(&scene, "large"), author, "{content}, uncommitted");
        scene.project.commit_all("Large");
        assert!(scene.project.git(&["show", "HEAD:large"]).starts_with("version https"));
        assert_eq!(letters(&scene, "large"), author, "{content}");
        assert_eq!(scene.links("HEAD"), links, "{content} by {author}");
    }
}

#[test]
fn a_humans_change_to_an_agents_text_in_lfs_is_the_humans() {
    check_lfs("text", &[("a: ", "a", "a"), ("", "h", "")]);
}

#[test]
fn an_encrypted_file_is_linked_to_its_session_once() {
    let mut scene = Scene::new(&[]);
    scene.play(
        "echo 'new filter=secret' >.git/info/attributes
         git config filter.secret.clean 'tr a-z n-za-m'
         a: add new top a1
         git add new; git commit -m Theirs; add new a1 h1; git commit -am Mine",
    );
    assert_eq!([scene.links("HEAD~"), scene.links("HEAD")], ["a", ""]);
}
