//! Backtrail's file primitives (internal).
