//! What surrounds every page and every exported file.

use askama::Template;
use base64::Engine as _;
use base64::engine::general_purpose::STANDARD;
use sha2::{Digest as _, Sha256};

use crate::html::Html;

pub(crate) const STYLE: &str = concat!(
    include_str!("../../assets/base.css"),
    include_str!("../../assets/lists.css"),
    include_str!("../../assets/conversation.css"),
    include_str!("../../assets/code.css"),
);

/// The parts of the viewer.
pub(crate) const TABS: [(&str, &str); 4] =
    [("Sessions", "./"), ("Commits", "commits"), ("Files", "files"), ("Stats", "stats")];

#[derive(Template)]
#[template(path = "page.html")]
pub(crate) struct PageFrame<'a> {
    pub(crate) title: &'a str,
    pub(crate) repository: &'a str,
    /// The name of the tab that the page belongs to.
    pub(crate) tab: &'a str,
    pub(crate) warnings: &'a [String],
    pub(crate) body: &'a Html,
}

#[derive(Template)]
#[template(path = "file.html")]
pub(crate) struct FileFrame<'a> {
    pub(crate) title: &'a str,
    pub(crate) notes: &'a [String],
    pub(crate) bodies: &'a [Html],
}

impl FileFrame<'_> {
    /// By this, the file's content policy allows its one stylesheet.
    fn style_hash(&self) -> String {
        STANDARD.encode(Sha256::digest(STYLE))
    }
}
