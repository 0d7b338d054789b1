//! Several files of one session.

use std::fs;

use serde_json::json;

use super::{corpus, holding, import, listed, stored, transcript};
use crate::harness::Project;

#[test]
fn the_fullest_copy_is_kept_in_whatever_order_they_come() {
    for order in [&["."][..], &["2", "3", "1"], &["3", "1", "2"], &["1", "2", "3"]] {
        let project = Project::plain();
        for days in 1..=3 {
            project.write(format!("../in/{days}/full.jsonl"), transcript("s1", 1..=days));
        }
        for folder in order {
            import(&project, &[&format!("../in/{folder}")]);
        }
        assert_eq!(stored(&project, "s1"), transcript("s1", 1..=3), "{order:?}");
        assert_eq!(holding(&project, "Reply 1"), 1, "{order:?}");
        assert_eq!(listed(&project, "s1")["token_usage"]["api_call_count"], 3, "{order:?}");
        assert_eq!(import(&project, &["../in"]), ["unchanged s1"]);
    }
}

#[test]
fn a_copy_with_lines_of_its_own_is_kept_beside_the_fullest() {
    let project = Project::plain();
    project.write("../in/a.jsonl", transcript("s1", [1, 5]));
    project.write("../in/b.jsonl", transcript("s1", 1..=3));
    project.write("../in/middle.jsonl", transcript("s1", [2]));
    assert_eq!(import(&project, &["../in"]), ["imported s1"]);
    assert_eq!(stored(&project, "s1"), transcript("s1", 1..=3));
    let session = listed(&project, "s1");
    let others = session["other_copies"].as_array().unwrap().iter();
    let others: Vec<_> =
        others.map(|path| fs::read_to_string(path.as_str().unwrap()).unwrap()).collect();
    assert_eq!(others, [transcript("s1", [1, 5])]);

    let before = corpus(&project);
    assert_eq!(import(&project, &["../in"]), ["unchanged s1"]);
    assert_eq!(corpus(&project), before);
}

#[test]
fn a_fuller_copy_that_comes_later_starts_a_generation() {
    let project = Project::plain();
    project.write("../early.jsonl", transcript("s1", [1]));
    project.write("../late.jsonl", transcript("s1", 2..=3));
    for file in ["../early.jsonl", "../late.jsonl"] {
        assert_eq!(import(&project, &[file]), ["imported s1"]);
    }
    assert_eq!(import(&project, &["../early.jsonl", "../late.jsonl"]), ["unchanged s1"]);
    assert_eq!(stored(&project, "s1"), transcript("s1", 2..=3));
    assert_eq!(holding(&project, "Reply 1"), 1);
    let session = listed(&project, "s1");
    let found =
        [&session["generation"], &session["title"], &session["token_usage"]["api_call_count"]];
    assert_eq!(json!(found), json!([2, "Prompt 1", 3]));
}

#[test]
fn a_damaged_record_is_made_whole_again() {
    let project = Project::plain();
    project.write("../s1.jsonl", transcript("s1", 1..=2));
    import(&project, &["../s1.jsonl"]);
    fs::write(listed(&project, "s1")["path"].as_str().unwrap(), "").unwrap();
    assert_eq!(
        import(&project, &["../s1.jsonl"]),
        ["imported s1", "warnings s1.jsonl record-damaged"]
    );
    assert_eq!(stored(&project, "s1"), transcript("s1", 1..=2));
    assert_eq!(listed(&project, "s1")["token_usage"]["api_call_count"], 2);
}

#[test]
fn of_two_lanes_that_become_one_the_copy_that_went_on_longer_is_read() {
    for (in_whole, in_shallow) in [(3, 1), (1, 3)] {
        for shallow_first in [false, true] {
            let whole = Project::plain();
            whole.commit_all("Second");
            whole.git(&["clone", "--quiet", "--no-local", "--depth=1", ".", "../shallow"]);
            let shallow = Project(whole.sandbox().open_repo("home/shallow"));
            let mut clones = [(&whole, in_whole), (&shallow, in_shallow)];
            clones.rotate_left(shallow_first.into());
            for (clone, days) in clones {
                clone.write("../copy.jsonl", transcript("cart", 1..=days));
                assert_eq!(import(clone, &["../copy.jsonl"]), ["imported cart"]);
            }

            shallow.git(&["fetch", "--quiet", "--unshallow"]);
            assert_eq!(stored(&shallow, "cart"), transcript("cart", 1..=3));
            assert_eq!(listed(&whole, "cart")["token_usage"]["api_call_count"], 3);
            assert_eq!(holding(&whole, "Reply 1"), 2);
        }
    }
}

#[test]
fn a_copy_that_was_cut_off_within_a_line_adds_nothing_to_the_whole() {
    let project = Project::plain();
    let whole = transcript("cart", 1..=3);
    let cut = &whole[..whole.find("Prompt 3").unwrap()];
    for (name, text) in [("whole", &*whole), ("cut", cut), ("other", &format!("{cut}Unheard"))] {
        project.write(format!("../{name}"), text);
        project.shell(&format!("touch -t 202503040000 ../{name}"));
    }
    import(&project, &["../whole"]);
    let before = corpus(&project);
    assert_eq!(import(&project, &["../cut"]), ["unchanged cart"]);
    assert_eq!(corpus(&project), before);
    assert_eq!(import(&project, &["../other"]), ["imported cart"]);
    assert_eq!(holding(&project, "Unheard"), 1);
}
