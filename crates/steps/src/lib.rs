//! Backtrail's work tree snapshots and rewind (internal).
