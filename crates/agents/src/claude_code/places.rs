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
