//! Backtrail's git checkpoint backend (internal).
