//! Backtrail's per-user transcript store (internal).
