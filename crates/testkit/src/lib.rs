//! Backtrail's hermetic test harness.
