//! Layout, listing, selection and deletion, on a real file system.

mod fixture;
mod kills;
