//! The stored documents.
//!
//! Reading is tolerant: a key that is absent or null has its empty value, and old key names are
//! understood. Each object keeps the keys that this version does not know in `unknown`, and writes
//! them back.

mod assets;
mod attribution;
mod compact;
mod document;
mod field;
mod lines;
mod redaction;
mod root;
mod session;
mod skill;
mod summary;
mod task;

pub use assets::{Asset, AssetManifest};
pub use attribution::{Attribution, PromptAttribution};
pub use compact::{CompactBlock, CompactContent, CompactFile, CompactLine, CompactResult};
pub use document::{Document, DocumentError, FORMAT};
pub use lines::{FileLines, LineAuthor, LineRecord, LineRun, LineTurn};
pub use redaction::RedactionCounts;
pub use root::{LinkedCommit, RootRecord, SessionPaths};
pub use session::{SessionMetrics, SessionRecord};
pub use skill::{Skill, SkillCollapse, SkillEvent, SkillSource, TranscriptAnchor};
pub use summary::{CodeLearning, Learnings, Summary};
pub use task::{TaskCheckpoint, TaskRecord, TaskStep};

/// The keys of an object that this version does not know, in their stored order.
pub type Unknown = serde_json::Map<String, serde_json::Value>;
