//! What redaction must spare in a Claude Code transcript, so that it can still be resumed.

use std::sync::LazyLock;

use backtrail_redact::Places;

/// Where records occur: on a line of their own, and inside the `progress` records in which older
/// versions nest a subagent's messages.
const RECORDS: &[&str] = &["", "data.message.", "data.normalizedMessages[]."];

/// The ids of a record.
const IDS: &[&str] = &[
    "uuid",
    "parentUuid",
    "logicalParentUuid",
    "leafUuid",
    "lastRowUuid",
    "promptUuid",
    "sessionId",
    "requestSessionId",
    "agentId",
    "promptId",
    "turnPromptId",
    "summarizedTurnPromptUuids[]",
    "requestId",
    "requestRef",
    "messageId",
    "toolUseId",
    "toolUseID",
    "parentToolUseID",
    "sourceToolUseID",
    "sourceToolAssistantUUID",
    "snapshot.messageId",
    "data.agentId",
    "toolUseResult.agentId",
    "message.id",
    "message.content[].id",
    "message.content[].tool_use_id",
    "compactMetadata.preservedSegment.headUuid",
    "compactMetadata.preservedSegment.anchorUuid",
    "compactMetadata.preservedSegment.tailUuid",
    "compactMetadata.preservedMessages.anchorUuid",
    "compactMetadata.preservedMessages.uuids[]",
    "compactMetadata.preservedMessages.allUuids[]",
    "microcompactMetadata.compactedToolIds[]",
    "snipMetadata.removedUuids[]",
];

/// Redacted thinking, and the results of the API's own web search.
const ENCRYPTED: &[&str] = &[
    "message.content[].data",
    "message.content[].content[].encrypted_content",
    "message.content[].citations[].encrypted_index",
];

/// An image in a prompt, in a tool's result, and in the two copies of that result.
const IMAGES: &[&str] = &[
    "message.content[].source.data",
    "message.content[].content[].source.data",
    "toolUseResult.file.base64",
    "toolUseResult[].source.data",
];

/// Returns the table of places. Nothing in a tool's input is among them.
pub(super) fn places() -> &'static Places {
    static PLACES: LazyLock<Places> = LazyLock::new(|| {
        let mut places = Places::new();
        for record in RECORDS {
            places = places.signed(&format!("{record}message.content[]"), "thinking", "signature");
            for path in IDS {
                places = places.id(&format!("{record}{path}"));
            }
            for path in ENCRYPTED {
                places = places.encrypted(&format!("{record}{path}"));
            }
            for path in IMAGES {
                places = places.image(&format!("{record}{path}"));
            }
        }
        places
    });
    &PLACES
}

#[cfg(test)]
mod tests {
    use backtrail_redact::{Counts, Redactor, RuleSet};
    use serde_json::{Value, json};

    use super::places;

    const RANDOM: &str = "0a1b2c3d4e5f";

    /// Redacts with a rule that matches everything that the tests put in a place.
    fn redact(record: &Value) -> Value {
        let rules = RuleSet::from_toml(&format!("rules = [{{ id = 'a', regex = '{RANDOM}' }}]"));
        let redactor = Redactor::builder().rules(rules.unwrap()).build();
        let line = record.to_string();
        let line = redactor.line(line.as_bytes(), places(), &mut Counts::default()).unwrap();
        serde_json::from_slice(&line).unwrap()
    }

    #[test]
    fn ids_signatures_and_images_survive_but_not_in_a_tool_input() {
        let record = |input: &str, signature: &str| {
            let image = json!({"type": "image", "source": {"data": format!("/9j/{RANDOM}")}});
            let content = json!([
                {"type": "thinking", "thinking": "harmless", "signature": RANDOM},
                {"type": "thinking", "thinking": input, "signature": signature},
                {"type": "redacted_thinking", "data": RANDOM},
                {"type": "tool_use", "id": RANDOM, "input": {"id": input, "signature": input}},
                {"type": "tool_result", "tool_use_id": RANDOM, "content": [image]},
                image,
            ]);
            json!({"uuid": RANDOM, "message": {"id": RANDOM, "content": content}})
        };
        let (before, after) = (record(RANDOM, RANDOM), record("REDACTED", ""));
        assert_eq!(redact(&before), after);
        let progress = |record| json!({"type": "progress", "data": {"message": record}});
        assert_eq!(redact(&progress(before)), progress(after));
    }
}
