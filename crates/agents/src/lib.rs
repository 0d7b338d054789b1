//! Backtrail's knowledge of each coding agent (internal).
