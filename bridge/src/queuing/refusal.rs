//! Why a request was not carried out.

use axum::Json;
use axum::http::StatusCode;
use axum::response::{IntoResponse, Response};
use resplet_core::Error;
use resplet_core::helpers::HelperError;
use resplet_core::queues::QueueError;
use serde_json::json;

/// A status and its cause.
pub struct Refusal(pub StatusCode, pub String);

impl Refusal {
    pub fn bad(cause: impl ToString) -> Self {
        Self(StatusCode::BAD_REQUEST, cause.to_string())
    }

    pub fn missing(what: &str) -> Self {
        Self(StatusCode::NOT_FOUND, format!("there is no such {what}"))
    }
}

impl From<QueueError> for Refusal {
    fn from(error: QueueError) -> Self {
        let status = match &error {
            QueueError::NotLocked | QueueError::OtherFormat => StatusCode::CONFLICT,
            QueueError::Full => StatusCode::TOO_MANY_REQUESTS,
            QueueError::Unsupported => StatusCode::NOT_IMPLEMENTED,
            QueueError::Step(HelperError::Invalid(_)) => StatusCode::BAD_REQUEST,
            QueueError::Step(HelperError::Call(Error::NotSent(_))) => {
                StatusCode::SERVICE_UNAVAILABLE
            }
            QueueError::Step(HelperError::Call(Error::OutcomeUnknown(_))) => {
                StatusCode::GATEWAY_TIMEOUT
            }
            _ => StatusCode::BAD_GATEWAY,
        };
        Self(status, error.to_string())
    }
}

impl IntoResponse for Refusal {
    fn into_response(self) -> Response {
        (self.0, Json(json!({ "error": self.1 }))).into_response()
    }
}
