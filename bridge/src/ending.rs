//! Why a connection ends, and how the page is told.

use std::io;

use axum::extract::ws::{CloseFrame, close_code};
use resp_nostd::ParseError;

use crate::relay::MAX_MESSAGE_BYTES;
use crate::requests::BadRequest;

/// All that a close frame has room for (RFC 6455, section 5.5).
const MAX_REASON_BYTES: usize = 123;

/// The text goes to the page and the log, so it never holds a credential or a request's bytes.
#[derive(Debug, thiserror::Error)]
pub enum Ending {
    #[error("the page closed the connection")]
    PageClosed,
    #[error("the WebSocket broke")]
    PageLost,
    #[error("the bridge is shutting down")]
    Stopping,
    #[error("send RESP in binary messages, not in text messages")]
    TextMessage,
    #[error("a WebSocket message is over {} MiB; send it in smaller ones", MAX_MESSAGE_BYTES >> 20)]
    MessageTooLarge,
    #[error(transparent)]
    BadRequest(#[from] BadRequest),
    #[error("the bridge cannot reach its backend: {0}")]
    Unreachable(#[from] io::Error),
    #[error("the backend refused the bridge's {command} with {code}; check the backend URL")]
    LoginRefused { command: &'static str, code: String },
    #[error("that node is neither a backend of the bridge nor a member of their cluster")]
    UnknownNode,
    #[error("the backend closed the connection")]
    BackendClosed,
    #[error("the backend sent {0}")]
    BadReply(#[from] ParseError),
}

impl Ending {
    /// 4000 is missing on purpose: it promises that nothing unanswered was forwarded.
    pub fn code(&self) -> u16 {
        match self {
            Self::PageClosed => close_code::NORMAL,
            Self::Stopping => close_code::AWAY,
            Self::PageLost => close_code::PROTOCOL,
            Self::TextMessage => close_code::UNSUPPORTED,
            Self::BadRequest(BadRequest::Malformed) => close_code::POLICY,
            Self::BadRequest(_) | Self::MessageTooLarge => close_code::SIZE,
            Self::Unreachable(_) | Self::UnknownNode => 4001,
            Self::LoginRefused { .. } => 4002,
            Self::BackendClosed => 4003,
            Self::BadReply(_) => 4004,
        }
    }

    pub fn close_frame(&self) -> CloseFrame {
        let mut reason = self.to_string();
        reason.truncate(reason.floor_char_boundary(MAX_REASON_BYTES));
        CloseFrame {
            code: self.code(),
            reason: reason.into(),
        }
    }
}
