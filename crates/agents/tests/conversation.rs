//! Which messages of a transcript make up its conversation.

use backtrail_agents::Extent;
use serde_json::{Value, json};

use crate::claude;
use crate::records::{boundary, prompt, reply, summary, transcript, under, with};

/// The texts within the conversation, then those outside it.
fn sorted(records: Vec<Value>, extent: Extent) -> [String; 2] {
    let (file, mut sides) = (transcript(records), [Vec::new(), Vec::new()]);
    let read = claude().conversation(&file.as_bytes(), extent, &mut |message, is_within| {
        sides[usize::from(!is_within)].push(message.text);
        Ok(())
    });
    read.expect("memory can be read");
    sides.map(|texts| texts.join(" "))
}

fn two_turns() -> Vec<Value> {
    vec![prompt("a"), reply("1", "A"), prompt("b"), reply("2", "B")]
}

#[test]
fn a_rewind_takes_turns_out_of_either_extent() {
    let by_prompt = vec![under(2, prompt("c"))];
    let by_note = vec![json!({"type": "last-prompt", "explicit": true, "leafUuid": "u2"})];
    let start = json!({"parentUuid": null, "turnPosition": {"turnIndex": 1}});
    let to_start = vec![with(prompt("c"), start)];
    for (rewind, expected) in
        [(by_prompt, ["a A c", "b B"]), (by_note, ["a A", "b B"]), (to_start, ["c", "a A b B"])]
    {
        for extent in [Extent::Remembered, Extent::Kept] {
            assert_eq!(sorted([two_turns(), rewind.clone()].concat(), extent), expected);
        }
    }
}

#[test]
fn what_a_compaction_or_a_break_takes_from_the_agent_is_still_kept() {
    let compacted = [two_turns(), vec![boundary(), summary("S"), prompt("c")]].concat();
    assert_eq!(sorted(compacted.clone(), Extent::Remembered), ["S c", "a A b B"]);
    assert_eq!(sorted(compacted, Extent::Kept), ["a A b B S c", ""]);

    let broken = [two_turns(), vec![with(prompt("c"), json!({"parentUuid": null}))]].concat();
    assert_eq!(sorted(broken.clone(), Extent::Remembered), ["c", "a A b B"]);
    assert_eq!(sorted(broken, Extent::Kept), ["a A b B c", ""]);
}
