//! Layout, listing, selection and deletion, on a real file system.

mod bounds;
mod claims;
mod concurrency;
mod deletion;
mod fixture;
mod interruptions;
mod kills;
mod layout;
mod listing;
mod parsers;
mod tampering;
