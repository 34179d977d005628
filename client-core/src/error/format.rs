//! The errors as `defmt` shows them, where a derive does not serve.

use defmt::{Format, Formatter, write};

use super::ServerError;
use crate::{command::StreamError, helpers::HelperError, queues::QueueError, reply::DecodeError};

impl Format for ServerError {
    fn format(&self, f: Formatter<'_>) {
        write!(f, "{=[u8]:a}", self.as_bytes());
    }
}

impl Format for DecodeError {
    fn format(&self, f: Formatter<'_>) {
        match self {
            Self::TooLarge { size } => write!(f, "TooLarge {{ size: {} }}", size),
            Self::NotText => write!(f, "NotText"),
            Self::NotThatNumber => write!(f, "NotThatNumber"),
            Self::OtherKind => write!(f, "OtherKind"),
            Self::TooDeep => write!(f, "TooDeep"),
            Self::Json { offset } => write!(f, "Json {{ offset: {} }}", offset),
            Self::JsonTooDeep => write!(f, "JsonTooDeep"),
        }
    }
}

impl Format for HelperError {
    fn format(&self, f: Formatter<'_>) {
        match self {
            Self::Call(error) => write!(f, "Call({})", error),
            Self::Busy => write!(f, "Busy"),
            Self::Conflict => write!(f, "Conflict"),
            Self::Invalid(rule) => write!(f, "Invalid({})", rule),
            Self::NoEntropy => write!(f, "NoEntropy"),
        }
    }
}

impl Format for QueueError {
    fn format(&self, f: Formatter<'_>) {
        match self {
            Self::Step(error) => write!(f, "Step({})", error),
            Self::Full => write!(f, "Full"),
            Self::NotLocked => write!(f, "NotLocked"),
            Self::Unsupported => write!(f, "Unsupported"),
            Self::OtherFormat => write!(f, "OtherFormat"),
        }
    }
}

impl<E: Format> Format for StreamError<E> {
    fn format(&self, f: Formatter<'_>) {
        match self {
            Self::Redis(error) => write!(f, "Redis({})", error),
            Self::Local(error) => write!(f, "Local({})", error),
        }
    }
}
