//! What helpers need besides a client: time and entropy.

use core::{
    future::poll_fn,
    pin::pin,
    task::{Poll, ready},
};

use super::HelperError;
use crate::{
    Instant,
    args::{ArgWriter, ToArg},
};

/// A front end's clock and source of entropy.
pub trait Runtime: Clone {
    /// The time on a monotonic clock. Guards are only right while it runs as the server's does.
    fn now(&self) -> Instant;

    /// Ends at `time`, or soon after.
    fn sleep_until(&self, time: Instant) -> impl Future<Output = ()>;

    /// Overwrites `bytes`, which come as zeros, with real entropy: two devices that draw the same
    /// bytes can free each other's locks. A source that fails leaves the zeros.
    fn fill_random(&self, bytes: &mut [u8]);
}

/// Names one owner: 128 random bits, sent as 32 hexadecimal digits.
#[derive(Clone, Copy)]
pub(crate) struct Token([u8; 16]);

impl Token {
    pub(crate) fn draw(runtime: &impl Runtime) -> Result<Self, HelperError> {
        let mut bytes = [0; 16];
        runtime.fill_random(&mut bytes);
        match bytes == [0; 16] {
            true => Err(HelperError::NoEntropy),
            false => Ok(Self(bytes)),
        }
    }

    pub(crate) fn digits(self) -> [[u8; 2]; 16] {
        let digit = |nibble| char::from_digit(u32::from(nibble), 16).map_or(0, |digit| digit as u8);
        self.0.map(|byte| [digit(byte >> 4), digit(byte & 0xf)])
    }
}

impl ToArg for Token {
    #[inline(never)]
    fn write_arg(&self, out: &mut ArgWriter<'_>) {
        out.bytes(self.digits().as_flattened());
    }
}

/// The output of `work`, or `None` if `limit` ends first. `limit` is polled first.
pub(crate) async fn until<T>(
    limit: impl Future<Output = ()>,
    work: impl Future<Output = T>,
) -> Option<T> {
    let (mut limit, mut work) = (pin!(limit), pin!(work));
    poll_fn(|cx| match limit.as_mut().poll(cx) {
        Poll::Ready(()) => Poll::Ready(None),
        Poll::Pending => Poll::Ready(Some(ready!(work.as_mut().poll(cx)))),
    })
    .await
}
