//! How Claude Code is asked a question, and allowed to do nothing else.

use crate::Headless;

/// `--bare` would do much of this, but it also ignores the login of a subscriber.
pub(super) const HEADLESS: Headless = Headless {
    program: "claude",
    args: &[
        "--print",
        "--output-format=text",
        "--tools=",
        "--strict-mcp-config",
        "--disable-slash-commands",
        "--no-session-persistence",
        "--setting-sources=user",
        r#"--settings={"disableAllHooks":true}"#,
        "--system-prompt=You describe programming work accurately, in the form that is asked for.",
    ],
    set: &[
        // Even with no tools, `@path` in a prompt would send that file to the model.
        ("CLAUDE_CODE_DISABLE_ATTACHMENTS", "1"),
        ("CLAUDE_CODE_DISABLE_AUTO_MEMORY", "1"),
        ("CLAUDE_CODE_DISABLE_CLAUDE_MDS", "1"),
    ],
    unset: &[
        "CLAUDECODE",
        "CLAUDE_CODE_ENTRYPOINT",
        "CLAUDE_CODE_SESSION_ID",
        "CLAUDE_CODE_SSE_PORT",
        "CLAUDE_ENV_FILE",
        "CLAUDE_PID",
        "CLAUDE_PROJECT_DIR",
    ],
};
