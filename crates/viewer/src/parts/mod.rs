//! What the pages and the exported files are made of.

mod call;
pub(crate) mod chart;
pub(crate) mod diff;
pub(crate) mod figures;
pub(crate) mod frame;
pub(crate) mod review;
pub(crate) mod session;
pub(crate) mod text;
mod thread;
pub(crate) mod titles;
pub(crate) mod trails;
pub(crate) mod turn;
pub(crate) mod view;
