use backtrail_transcript::MessageKind;
use fastrand::Rng;
use serde_json::{Value, json};

use crate::{digest_of, messages_of, sample};

const TEXTS: [&str; 8] = [
    "<system-reminder>",
    "</system-reminder>",
    "\n<system-reminder>é</system-reminder>",
    "<command-message><command-name>",
    "</command-name>",
    "<bash-stdout>",
    "/tool-results/",
    "é",
];

/// Replaces some value within a record by one of another type, or by awkward text.
pub(crate) fn mutate(value: &mut Value, rng: &mut Rng) {
    let descend = rng.u8(..8) > 0;
    let child = match value {
        Value::Object(fields) if descend => rng.choice(fields.values_mut()),
        Value::Array(elements) if descend => rng.choice(elements.iter_mut()),
        _ => None,
    };
    if let Some(child) = child {
        return mutate(child, rng);
    }
    let text: String = (0..rng.usize(..4)).map(|_| TEXTS[rng.usize(..TEXTS.len())]).collect();
    let others =
        [json!(null), json!(u64::MAX), json!(-0.5), json!([[1], {}]), json!({}), json!(text)];
    *value = rng.choice(others).expect("there is a choice");
}

fn mutated(line: &str, rng: &mut Rng) -> String {
    let mut record: Value = serde_json::from_str(line).expect("the samples are JSON");
    for field in record.as_object_mut().expect("it is a record").values_mut() {
        if rng.u8(..4) == 0 {
            mutate(field, rng);
        }
    }
    // A change of session would make all before it inherited, which the digest leaves out.
    for key in ["sessionId", "requestSessionId"] {
        record.get_mut(key).filter(|id| id.is_string()).into_iter().for_each(|id| *id = "s".into());
    }
    format!("{record}\n")
}

#[test]
fn no_value_in_any_field_costs_a_record_and_both_readings_agree() {
    let mut rng = Rng::with_seed(1);
    let samples = ["plain.jsonl", "compacted.jsonl", "delegated.jsonl"].map(sample).concat();
    for _ in 0..60 {
        let file: String = samples.lines().map(|line| mutated(line, &mut rng)).collect();
        let digest = digest_of(&file);
        assert_eq!(digest.findings.kept(), []);
        let messages = messages_of(&file);
        let prompts = messages.iter().filter(|message| message.kind == MessageKind::Prompt);
        assert!(
            prompts.map(|m| (&m.text, m.line)).eq(digest.prompts.iter().map(|p| (&p.text, p.line)))
        );
        assert!(messages.is_sorted_by_key(|message| message.line));
    }
}

#[test]
fn no_payload_gets_an_unsafe_id_through_or_is_quoted() {
    let mut rng = Rng::with_seed(2);
    let payloads = sample("hooks.jsonl");
    for line in payloads.lines().cycle().take(3000) {
        match crate::parse_hook(mutated(line, &mut rng).as_bytes()) {
            Ok(event) => assert!(event.is_none_or(|event| line.contains(&event.session_id))),
            Err(error) => assert!(!format!("{error} {error:?}").contains(['<', '/', 'é'])),
        }
    }
}
