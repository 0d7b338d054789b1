//! Removes secrets from agent transcripts and plain text.
