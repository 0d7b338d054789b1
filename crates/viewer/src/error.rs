//! What can go wrong while showing or exporting.

use std::io;

/// The result of showing or exporting something.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Why something could not be shown or exported.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// What was recorded could not be read.
    #[error(transparent)]
    Recorder(#[from] backtrail_recorder::Error),
    /// The output could not be written.
    #[error("cannot write the output")]
    Write(#[source] io::Error),
    /// The viewer could not have its port.
    #[error("cannot listen on port {port}")]
    Listen {
        /// The port, or 0 for any.
        port: u16,
        /// What the system said.
        source: io::Error,
    },
    /// The viewer could not take requests.
    #[error("cannot serve the viewer")]
    Serve(#[source] io::Error),
}
