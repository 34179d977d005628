//! The one future that all commands share.

use core::{
    pin::Pin,
    task::{Context, Poll},
    time::Duration,
};

use pin_project_lite::pin_project;

use super::Driver;
use crate::{
    Error, Instant, ServerError, Shape,
    args::ToArgs,
    reply::{DecodeError, FromReply, Item},
    session::{FrontEnd, Request, Session},
    time::Span,
};

pin_project! {
    /// A command with the arguments `A`, whose result is an `R`.
    ///
    /// Dropping it is safe at any time. Once it has been polled, its command may still run; its
    /// reply is then skipped. It must be polled when it is woken: see [`Cause::Stalled`].
    ///
    /// [`Cause::Stalled`]: crate::Cause::Stalled
    #[must_use = "a command is not sent until it is awaited"]
    pub struct Call<D: Driver, A, R: FromReply> {
        #[pin]
        pending: D::Pending,
        args: A,
        state: R::State,
        terms: Terms,
    }
}

#[derive(Clone, Copy)]
struct Terms {
    shape: Shape,
    timeout: Option<Span>,
}

impl<D: Driver, A, R: FromReply> Call<D, A, R> {
    #[inline]
    pub(super) fn new(pending: D::Pending, args: A, shape: Shape) -> Self {
        Self {
            pending,
            args,
            state: R::State::default(),
            terms: Terms {
                shape,
                timeout: None,
            },
        }
    }

    /// Gives this call its own deadline, counted from its first poll.
    pub fn timeout(mut self, timeout: impl Into<Duration>) -> Self {
        self.terms.timeout = Some(Span::new(timeout.into()));
        self
    }

    #[inline]
    pub(crate) fn map_args<B>(self, change: impl FnOnce(A) -> B) -> Call<D, B, R> {
        Call {
            pending: self.pending,
            args: change(self.args),
            state: self.state,
            terms: self.terms,
        }
    }

    pub(crate) fn map_reply<T: FromReply>(self, shape: Shape) -> Call<D, A, T> {
        Call {
            pending: self.pending,
            args: self.args,
            state: T::State::default(),
            terms: Terms {
                shape,
                ..self.terms
            },
        }
    }
}

impl<D: Driver, A: ToArgs, R: FromReply> Future for Call<D, A, R> {
    type Output = Result<R, Error>;

    // This is all that is compiled for each type of call; the rest is behind `dyn`.
    #[inline]
    fn poll(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Self::Output> {
        let this = self.project();
        let mut value = None;
        let mut exchange = Exchange {
            args: &*this.args,
            terms: this.terms,
            decode: &mut |item| {
                value = R::feed(this.state, item)?;
                Ok(value.is_some())
            },
        };
        D::poll(this.pending, &mut exchange, cx)
            .map(|outcome| outcome.and_then(|()| value.ok_or(DecodeError::OtherKind.into())))
    }
}

/// A [`Call`] without its types, as a [`Driver`] sees it.
pub struct Exchange<'a> {
    args: &'a dyn ToArgs,
    terms: &'a Terms,
    decode: &'a mut dyn FnMut(Item<'_>) -> Result<bool, DecodeError>,
}

impl Exchange<'_> {
    /// The command, name first.
    #[inline]
    pub fn args(&self) -> &dyn ToArgs {
        self.args
    }

    /// Checks the command, and starts its deadline at `now`.
    #[inline]
    pub fn prepare<F: FrontEnd>(
        &self,
        session: &mut Session<F>,
        now: Instant,
    ) -> Result<Request, Error> {
        session.handle_time(now);
        let deadline = match self.terms.timeout {
            Some(timeout) => now.after(timeout),
            None => session.deadline(None),
        };
        session.prepare(self.args, self.terms.shape, deadline)
    }

    /// Decodes the next item of the reply, and says whether that ends the call.
    #[inline]
    pub fn feed(&mut self, item: Item<'_>, last: bool) -> Result<bool, Error> {
        match item {
            Item::Error(error) => Err(Error::Server(ServerError::new(error.bytes))),
            _ => Ok((self.decode)(item)? || last),
        }
    }
}
