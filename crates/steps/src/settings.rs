use serde::{Deserialize, Serialize};

/// What steps cover, and how long they are kept. Sizes are in bytes.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Settings {
    /// Ignored files to cover anyway, as `.gitignore` patterns.
    ///
    /// Only a pattern that ends in a slash names a folder, so that `.env*` does
    /// not take in a virtual environment called `.env`.
    pub include_ignored: Vec<String>,
    /// A larger file is not covered.
    pub max_file_size: u64,
    /// How many untracked files are covered.
    pub max_untracked_files: u64,
    /// How large the covered untracked files may be together.
    pub max_untracked_size: u64,
    /// If the covered files are larger than this together, no step is taken.
    pub max_work_tree_size: u64,
    /// Older steps expire.
    pub keep_days: u32,
    /// How much the store may hold beyond the latest state of each work tree.
    pub max_added_size: u64,
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            include_ignored: vec![".env*".to_owned()],
            max_file_size: 32 << 20,
            max_untracked_files: 20_000,
            max_untracked_size: 512 << 20,
            max_work_tree_size: 4 << 30,
            keep_days: 30,
            max_added_size: 2 << 30,
        }
    }
}
