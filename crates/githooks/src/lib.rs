//! Installs Backtrail's git hooks beside the user's own (internal).
