//! The id of a stream's entry.

use core::fmt;

use super::{DecodeError, FromReply, Item, scalars::append_digits};
use crate::args::{ArgWriter, ToArg};

/// The id of an entry in a stream, such as `1700000000000-0`. Later entries have greater ids.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct StreamId {
    /// When the entry was added, in milliseconds since 1970, unless its writer chose the id.
    pub millis: u64,
    /// Its number among the entries of that millisecond.
    pub sequence: u64,
}

impl StreamId {
    /// `0-0`, which is before every entry.
    pub const ZERO: Self = Self::new(0, 0);

    /// The id `millis-sequence`.
    pub const fn new(millis: u64, sequence: u64) -> Self {
        Self { millis, sequence }
    }
}

impl FromReply for StreamId {
    /// The number before the dash, and the digits since.
    type State = (Option<u64>, Option<u64>);

    fn feed(
        (millis, number): &mut Self::State,
        item: Item<'_>,
    ) -> Result<Option<Self>, DecodeError> {
        let Item::Bytes(chunk) = item else {
            return Err(DecodeError::OtherKind);
        };
        for (dashes, digits) in chunk.bytes.split(|&byte| byte == b'-').enumerate() {
            if dashes > 0 {
                let first = number.take().filter(|_| millis.is_none());
                *millis = Some(first.ok_or(DecodeError::OtherKind)?);
            }
            if !digits.is_empty() {
                let longer = append_digits(number.unwrap_or(0), digits);
                *number = Some(longer.ok_or(DecodeError::OtherKind)?);
            }
        }
        match (chunk.last, *millis, *number) {
            (false, ..) => Ok(None),
            (true, Some(millis), Some(sequence)) => Ok(Some(Self { millis, sequence })),
            _ => Err(DecodeError::OtherKind),
        }
    }
}

impl ToArg for StreamId {
    fn write_arg(&self, out: &mut ArgWriter<'_>) {
        out.pieces(&|emit| {
            emit(itoa::Buffer::new().format(self.millis).as_bytes());
            emit(b"-");
            emit(itoa::Buffer::new().format(self.sequence).as_bytes());
            true
        });
    }
}

impl fmt::Display for StreamId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}-{}", self.millis, self.sequence)
    }
}
