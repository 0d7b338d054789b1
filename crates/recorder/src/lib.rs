//! Backtrail's hooks, queue, worker and commit linking (internal).
