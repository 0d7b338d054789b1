//! Tolerant reading of coding agents' transcripts.
