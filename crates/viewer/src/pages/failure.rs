//! Why there is no page, and the page that says so.

use askama::Template;
use axum::http::StatusCode;
use backtrail_recorder::{Error, describe, sentence};

use crate::html::Html;

#[derive(Debug)]
pub(super) enum Failure {
    Recorder(Error),
    Request(StatusCode, String),
}

#[derive(Template)]
#[template(path = "pages/failure.html")]
struct FailurePage<'a> {
    title: &'a str,
    message: String,
    hint: Option<String>,
}

impl Failure {
    pub(super) fn absent(message: impl Into<String>) -> Self {
        Self::Request(StatusCode::NOT_FOUND, message.into())
    }

    pub(super) fn malformed(message: impl Into<String>) -> Self {
        Self::Request(StatusCode::BAD_REQUEST, message.into())
    }

    /// Its status, title and body.
    pub(super) fn page(self) -> (StatusCode, String, Html) {
        let (status, message, hint) = match self {
            Self::Request(status, message) => (status, message, None),
            Self::Recorder(error) if is_absence(&error) => {
                (StatusCode::NOT_FOUND, describe(&error), None)
            }
            Self::Recorder(error) => {
                let hint = error.hint().unwrap_or_else(|| "Run `backtrail doctor`.".into());
                (StatusCode::INTERNAL_SERVER_ERROR, describe(&error), Some(hint))
            }
        };
        let title = match status {
            StatusCode::NOT_FOUND => "Not found",
            StatusCode::BAD_REQUEST => "This address is not valid",
            _ => "This cannot be shown",
        };
        (status, title.into(), Html::of(&FailurePage { title, message: sentence(&message), hint }))
    }
}

fn is_absence(error: &Error) -> bool {
    matches!(
        error,
        Error::UnknownSession { .. }
            | Error::NoParent { .. }
            | Error::NoSuchTurn { .. }
            | Error::Forgotten { .. }
            | Error::AmbiguousRef { .. }
            | Error::UnknownRevisions { .. }
            | Error::NoSuchFile { .. }
            | Error::NoSuchLine { .. }
    )
}

impl<E: Into<Error>> From<E> for Failure {
    fn from(error: E) -> Self {
        Self::Recorder(error.into())
    }
}
