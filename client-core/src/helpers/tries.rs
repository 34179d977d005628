//! Waiting by trying again, which leaves the link free in between.

use core::time::Duration;

use super::{HelperError, Helpers, Runtime};
use crate::{Cause, Error, Instant, time::Span};

/// The tries of one wait.
pub(crate) struct Tries<'a, D, R> {
    helpers: &'a Helpers<D, R>,
    start: Instant,
    end: Instant,
    failures: u32,
    /// Whether a lost reply has been given its try beyond the wait.
    asked_again: bool,
}

impl<'a, D, R: Runtime> Tries<'a, D, R> {
    pub(crate) fn new(helpers: &'a Helpers<D, R>, wait: Duration) -> Self {
        let start = helpers.runtime.now();
        Self {
            helpers,
            start,
            end: start.after(Span::new(wait)),
            failures: 0,
            asked_again: false,
        }
    }

    /// Pauses after a try that was refused (`None`) or that failed, or says why there is no next.
    ///
    /// Only for steps that can be repeated: one whose reply was lost may have been granted, so it
    /// gets one more try even when the wait is over.
    pub(crate) async fn pause(&mut self, failure: Option<Error>) -> Result<(), HelperError> {
        let next = self.next(failure)?;
        self.helpers.runtime.sleep_until(next).await;
        Ok(())
    }

    fn next(&mut self, failure: Option<Error>) -> Result<Instant, HelperError> {
        let Helpers {
            runtime, backoff, ..
        } = self.helpers;
        let (now, mut random) = (runtime.now(), [0; 4]);
        runtime.fill_random(&mut random);
        self.failures = self.failures.saturating_add(1);
        let elapsed = now.since(self.start);
        let delay = backoff.span(self.failures, elapsed, u32::from_le_bytes(random));
        match (delay.filter(|_| now < self.end), failure) {
            (_, Some(error)) if !may_pass(&error) => Err(error.into()),
            (Some(delay), _) => Ok(now.after(delay).min(self.end)),
            (None, Some(Error::OutcomeUnknown(_))) if !self.asked_again => {
                self.asked_again = true;
                Ok(now)
            }
            (None, failure) => Err(failure.map_or(HelperError::Busy, HelperError::Call)),
        }
    }
}

/// Whether an error is of an outage, a restart or a slot's move.
pub(crate) fn may_pass(error: &Error) -> bool {
    let starts: [&[u8]; 4] = [
        b"LOADING ",
        b"TRYAGAIN ",
        b"CLUSTERDOWN ",
        b"ERR Script attempted to access a non local key",
    ];
    match error {
        Error::NotSent(cause) | Error::OutcomeUnknown(cause) => *cause != Cause::Stopped,
        Error::Server(error) => starts.iter().any(|it| error.as_bytes().starts_with(it)),
        _ => false,
    }
}
