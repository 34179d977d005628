//! The one future that all commands share.

use core::{
    pin::Pin,
    task::{Context, Poll},
    time::Duration,
};

use pin_project_lite::pin_project;

use super::{Driver, Exchange};
use crate::{
    Error, ServerError,
    args::ToArgs,
    reply::{Decode, DecodeError, Item},
    session::{Flow, Terms},
};

pin_project! {
    /// A command with the arguments `A`, whose reply `X` decodes.
    ///
    /// Dropping it is safe at any time. Once it has been polled, its command may still run; its
    /// reply is then skipped. It must be polled when it is woken: see [`Cause::Stalled`].
    ///
    /// [`Cause::Stalled`]: crate::Cause::Stalled
    #[must_use = "a command is not sent until it is awaited"]
    pub struct Call<D: Driver, A, X> {
        #[pin]
        pub(super) pending: D::Pending,
        pub(super) terms: Terms,
        pub(super) args: A,
        pub(super) decoder: X,
    }
}

impl<D: Driver, A, X> Call<D, A, X> {
    /// The call of `args` through `driver`. Nothing is checked: see [`Client::call`](super::Client::call).
    #[inline]
    pub fn new(driver: D, args: A, decoder: X) -> Self {
        Self {
            pending: driver.begin(),
            terms: Terms::DEFAULT,
            args,
            decoder,
        }
    }

    /// Gives this call its own timeout, counted from its first poll.
    pub fn timeout(mut self, timeout: impl Into<Duration>) -> Self {
        self.terms = self.terms.with_timeout(timeout.into());
        self
    }

    /// Marks a command that the server may hold for `wait`, or for ever if that is zero.
    pub fn waiting(mut self, wait: Duration) -> Self {
        self.terms = self.terms.with_wait(wait);
        self
    }

    #[inline]
    pub(crate) fn map_args<B>(self, change: impl FnOnce(A) -> B) -> Call<D, B, X> {
        Call {
            pending: self.pending,
            terms: self.terms,
            args: change(self.args),
            decoder: self.decoder,
        }
    }

    #[inline]
    pub(crate) fn map_decoder<Y>(self, change: impl FnOnce(X) -> Y) -> Call<D, A, Y> {
        Call {
            pending: self.pending,
            terms: self.terms,
            args: self.args,
            decoder: change(self.decoder),
        }
    }

    /// The same call through another driver.
    pub(crate) fn map_driver<E: Driver>(self, change: impl FnOnce(D) -> E) -> Call<E, A, X> {
        Call {
            pending: change(D::of(&self.pending)).begin(),
            terms: self.terms,
            args: self.args,
            decoder: self.decoder,
        }
    }
}

impl<D: Driver, A: ToArgs, X: Decode> Future for Call<D, A, X> {
    type Output = Result<X::Output, Error>;

    // This is all that is compiled for each type of call; the rest is behind `dyn`.
    #[inline]
    fn poll(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Self::Output> {
        let this = self.project();
        let mut value = None;
        let mut decode = |item: Item<'_>| {
            value = this.decoder.feed(item)?;
            Ok(value.is_some())
        };
        poll_single::<D>(this.pending, this.terms, this.args, &mut decode, cx)
            .map(|outcome| outcome.and_then(|()| value.ok_or(DecodeError::OtherKind.into())))
    }
}

/// Takes an item, and says whether that completes the value.
pub(super) type Feed<'a> = dyn FnMut(Item<'_>) -> Result<bool, DecodeError> + 'a;

pub(super) fn poll_single<D: Driver>(
    pending: Pin<&mut D::Pending>,
    terms: &Terms,
    args: &dyn ToArgs,
    decode: &mut Feed<'_>,
    cx: &mut Context<'_>,
) -> Poll<Result<(), Error>> {
    let mut single = Single {
        args,
        decode,
        outcome: Ok(()),
    };
    match D::poll(pending, terms, &mut single, cx) {
        Poll::Ready(Ok(())) => Poll::Ready(single.outcome),
        other => other,
    }
}

struct Single<'a, 'f> {
    args: &'a dyn ToArgs,
    decode: &'a mut Feed<'f>,
    outcome: Result<(), Error>,
}

impl Exchange for Single<'_, '_> {
    fn command(&self, _: u32) -> &dyn ToArgs {
        self.args
    }

    fn feed(&mut self, item: Item<'_>, last: bool) -> Flow {
        let error = match item {
            Item::Error(error) => Error::Server(ServerError::new(error.bytes)),
            _ => match (self.decode)(item) {
                Ok(false) if !last => return Flow::More,
                Ok(_) => return Flow::Done,
                Err(error) => error.into(),
            },
        };
        self.outcome = Err(error);
        Flow::Done
    }
}
