//! The contract of Backtrail's checkpoint stores.
