//! Backtrail's access to git (internal).
