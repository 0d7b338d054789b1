//! Seeded transcripts, from nearly sound to senseless.

use std::collections::HashSet;

use backtrail_transcript::recovery::{Loader, ModelView, NIL_UUID, Record};
use fastrand::Rng;
use serde_json::{Value, json};

use crate::log::{DIALECTS, Log, load};

const ROUNDS: u64 = 1500;

/// Makes a transcript. Of a hundred links, ids and lines, about `chaos` are wrong.
fn transcript(rng: &mut Rng, chaos: u32) -> String {
    let (mut log, length) = (Log::default(), rng.usize(1..20));
    for at in 0..length {
        let near = |rng: &mut Rng| match rng.u32(..100) < chaos {
            true => format!("n{}", rng.usize(..=length)),
            false => format!("n{}", at.saturating_sub(rng.usize(1..4))),
        };
        let uuid = if rng.u32(..100) < chaos { near(rng) } else { format!("n{at}") };
        let (one, other, next) = (near(rng), near(rng), format!("n{}", at + rng.usize(..2)));
        let (both, response) = (format!("{one} {other}"), format!("m{}", rng.u8(..3)));
        log = match rng.u8(..20) {
            0..3 => log.under(&near(rng)),
            3 => log.root(),
            4 => log.note(&near(rng)),
            5 => log.order(rng.choice([None, Some(NIL_UUID), Some(&one), Some(&other)]).flatten()),
            _ => log,
        };
        log = log.after(rng.i64(-2000..8000));
        log = match rng.u8(..20) {
            0..3 => log.add("user", &uuid),
            3 => log.thinking(&response, &uuid),
            4..7 => log.call(&response, &uuid),
            7 | 8 => log.result(&uuid, &one),
            9 => log.results(&uuid, &both),
            10 | 11 => log.add("progress", &uuid),
            12 => log.add(["attachment", "novel"][rng.usize(..2)], &uuid),
            13 => log.aside("x", &uuid),
            14 => log.snip(&uuid, &both),
            15 | 16 => log.boundary(&uuid),
            17 => log.boundary(&uuid).keeping(&one, &other, &next),
            18 => log.boundary(&uuid).listing(&both, &next),
            _ => log.system("turn_duration", &uuid).with(json!({"messageCount": at})),
        };
        if rng.u32(..400) < chaos {
            let key = ["parentUuid", "isSidechain", "timestamp", "message"][rng.usize(..4)];
            log = log.with(json!({key: rng.choice([json!(true), json!(one), json!([{}])])}));
        }
        if rng.u8(..8) == 0 {
            log = log
                .line(json!({"type": "file-history-snapshot", "messageId": one, "snapshot": at}));
        }
    }
    let damage = |line: &str| match rng.u32(..100) < chaos / 2 {
        true if rng.bool() => line.repeat(2),
        true => line[..rng.usize(..line.len())].to_owned(),
        false => line.to_owned(),
    };
    log.text().split_inclusive('\n').map(damage).collect()
}

/// Calls `check` with transcripts and the ways to load them.
fn for_each_case(seed: u64, check: impl Fn(&Loader, &str)) {
    let mut rng = Rng::with_seed(seed);
    for round in 0..ROUNDS {
        let text = transcript(&mut rng, [0, 10, 50][round as usize % 3]);
        for loader in DIALECTS.map(Loader::new) {
            let loader = match rng.u8(..8) {
                0 => loader.leaf(&format!("n{}", rng.u8(..20))),
                1 => loader.agent("x"),
                2 => loader.all_leaves(),
                _ => loader,
            };
            check(&loader, &text);
        }
    }
}

#[test]
fn shortcuts_change_nothing_and_no_record_comes_twice() {
    for_each_case(1, |loader, text| {
        let recovered = load(loader, text);
        let uuids: HashSet<_> = recovered.conversation.iter().map(Record::uuid).collect();
        assert_eq!(uuids.len(), recovered.conversation.len(), "{loader:?} on\n{text}");
        assert!(recovered.leaf.map_or(uuids.is_empty(), |leaf| uuids.contains(&*leaf)), "{text}");
    });
}

#[test]
fn in_the_model_view_every_call_has_one_result_after_it() {
    for_each_case(2, |loader, text| {
        let conversation = loader.load(&text.as_bytes()).unwrap().conversation;
        let (view, mut open) = (ModelView::of(&conversation), Vec::<&Value>::new());
        let contents = view.records.iter().map(|record| &record.value["message"]["content"]);
        for block in contents.filter_map(Value::as_array).flatten() {
            if block["type"] == "tool_use" {
                open.push(&block["id"]);
            } else if block["type"] == "tool_result" {
                let call = open.iter().position(|id| **id == block["tool_use_id"]);
                open.remove(call.unwrap_or_else(|| panic!("a stray result in\n{text}")));
            }
        }
        assert!(open.is_empty(), "an open call in\n{text}");
    });
}
