use std::io;
use std::time::Duration;

use backtrail_checkpoint::{CheckpointId, Error};

pub(crate) type Result<T> = std::result::Result<T, S3Error>;

/// What an [`Error::Backend`] from this store holds. It never quotes a credential or an object.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
#[expect(missing_docs, reason = "each message describes its variant")]
pub enum S3Error {
    #[error("the address of an S3 store must have the form s3://bucket[/prefix]")]
    InvalidUrl,
    #[error("{name} {reason}")]
    InvalidSetting { name: &'static str, reason: &'static str },
    #[error(
        "no S3 credentials: set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, or set AWS_PROFILE \
         to a profile that has keys"
    )]
    NoCredentials,
    #[error("the AWS profile {profile:?} does not exist")]
    UnknownProfile { profile: String },
    #[error(
        "the AWS profile {profile:?} has no keys of its own; `aws configure export-credentials \
         --format env` turns a role or a single sign-on into variables"
    )]
    ProfileWithoutKeys { profile: String },
    #[error("cannot start the S3 client")]
    Runtime(#[source] io::Error),
    #[error("cannot reach {url}")]
    Unreachable { url: String, source: Box<dyn std::error::Error + Send + Sync> },
    #[error("the bucket of {url} does not exist")]
    NoSuchBucket { url: String },
    #[error("the bucket of {url} is in another region; set AWS_REGION")]
    WrongRegion { url: String },
    #[error("access to {url} was denied ({code})")]
    Denied { url: String, code: String },
    #[error("the server refused a request for {url} with status {status} ({code})")]
    Refused { url: String, status: u16, code: String },
    #[error("the server of {url} ignores conditional writes, so writers would lose data")]
    NoConditionalWrites { url: String },
    #[error("cannot list {url}: a key in it has a control character, or an empty or dotted part")]
    OddKey { url: String },
    #[error("{url} is missing")]
    Missing { url: String },
    #[error("{url} is damaged")]
    Damaged { url: String },
    #[error("{url} is larger than the limit of {limit} bytes")]
    TooLarge { url: String, limit: u64 },
    #[error("other writers got to checkpoint {checkpoint} first, {attempts} times in a row")]
    Contended { checkpoint: CheckpointId, attempts: u32 },
    #[error("a purge has held {url} for over {waited:?}")]
    Busy { url: String, waited: Duration },
    #[error("the purge of {url} stalled and lost its turn; run it again")]
    LeaseLost { url: String },
    #[error("the name of a marker must be 12 lowercase hex digits")]
    InvalidMarkerName,
    #[error("{url} already exists with other content")]
    MarkerDiffers { url: String },
    /// A settings file is unreadable, or a stored document is malformed or too new.
    #[error(transparent)]
    File(#[from] backtrail_fs::Error),
}

impl S3Error {
    /// Finds it in an error of the store.
    pub fn of(error: &Error) -> Option<&Self> {
        match error {
            Error::Backend(error) => error.downcast_ref(),
            _ => None,
        }
    }

    /// Whether a request is unanswered, and so may yet take effect.
    pub(crate) fn is_outage(&self) -> bool {
        matches!(self, Self::Unreachable { .. })
    }
}

impl From<S3Error> for Error {
    fn from(error: S3Error) -> Self {
        Self::backend(error)
    }
}
