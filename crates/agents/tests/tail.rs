use std::fs::File;
use std::io::Write as _;

use serde_json::json;

use crate::claude;
use crate::records::*;

fn file_with(text: &str) -> File {
    let mut file = tempfile::tempfile().expect("a temporary file");
    file.write_all(text.as_bytes()).expect("it is writable");
    file
}

/// The offset just after this line.
fn after(text: &str, line: usize) -> u64 {
    text.split_inclusive('\n').take(line).map(|line| line.len() as u64).sum()
}

fn mark(reply: &str) -> backtrail_agents::ReplyMark {
    backtrail_agents::ReplyMark::of(reply).expect("the reply is not blank")
}

#[test]
fn the_last_reply_is_found_only_in_its_own_turn_and_once_it_is_whole() {
    let text = transcript([
        reply("m1", "Done."),
        prompt("Done."),
        reply("m2", "Done."),
        call("m2", "t", "Bash", json!({})),
        result("t", "Done.", false),
        reply("m3", "Done.\n"),
        prompt("next"),
        reply("m4", "Done."),
    ]);
    let find = |length: u64| {
        claude()
            .find_reply(&file_with(&text[..length as usize]), after(&text, 1), &mark("Done."))
            .unwrap()
    };
    let end = after(&text, 6);
    assert_eq!([after(&text, 2), after(&text, 5), end - 30, end - 1].map(find), [None; 4]);
    assert_eq!([end, after(&text, 8)].map(find), [Some(end); 2]);
}

#[test]
fn a_reply_may_be_several_blocks_or_an_error_in_a_rewritten_file() {
    let error = with(synthetic("API Error: 400"), json!({"isApiErrorMessage": true}));
    let text = transcript([reply("m1", "One."), reply("m1", "Two."), error]);
    let find = |start, reply| claude().find_reply(&file_with(&text), start, &mark(reply)).unwrap();
    assert_eq!(find(0, "One.\nTwo."), Some(after(&text, 2)));
    assert_eq!(find(1 << 30, "API Error: 400"), Some(after(&text, 3)));
}

#[test]
fn bookkeeping_and_later_prompts_are_no_sign_of_life() {
    let text = transcript([
        prompt("a"),
        call("m1", "t", "Bash", json!({})),
        result("t", &"long ".repeat(100_000), false),
        prompt("[Request interrupted by user]"),
        json!({"type": "system", "subtype": "away_summary", "content": "long ".repeat(100_000)}),
        with(result("t", "interrupted", true), json!({"toolCallEnded": "end_unknown"})),
        synthetic("No response requested."),
        prompt("b"),
    ]);
    let file = file_with(&text);
    let before = |line| claude().last_activity(&file, after(&text, line)).unwrap();
    assert_eq!([0, 1].map(before), [None; 2]);
    assert_eq!([2, 3, 4, 8].map(before), [2, 3, 4, 4].map(|line| Some(time(line))));
}
