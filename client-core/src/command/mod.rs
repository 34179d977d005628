//! The typed client, written once over whatever carries its calls.

mod call;
mod raw;

use core::{
    pin::Pin,
    task::{Context, Poll},
};

pub use call::{Call, Exchange};
pub use raw::{Raw, check_raw};

use crate::{
    Error, Shape,
    args::{ArgWriter, ToArg, ToArgs},
    reply::FromReply,
    session::LinkStatus,
};

/// What the generated commands are made of.
pub(crate) mod prelude {
    pub(crate) use core::time::Duration;

    pub(crate) use super::{Call, Client, Driver, Excluded, Keyed, Keyword};
    pub(crate) use crate::{
        Shape, UnixTime,
        args::{ArgWriter, Millis, ToArg, ToArgs},
        reply::{Expiry, FromReply},
    };
}

/// A front end's handle: it carries calls to a [`Session`](crate::session::Session).
pub trait Driver: Copy {
    /// What the driver keeps inside a call's future. Dropping it abandons the call.
    type Pending;

    /// The state of a call that has not been polled.
    fn begin(self) -> Self::Pending;

    /// Moves a call on, until [`Exchange::feed`] ends it or it fails.
    fn poll(
        pending: Pin<&mut Self::Pending>,
        exchange: &mut Exchange<'_>,
        cx: &mut Context<'_>,
    ) -> Poll<Result<(), Error>>;

    /// How the link that commands share is doing.
    fn status(self) -> LinkStatus;
}

/// A [`Driver`] that can subscribe.
pub trait Subscribe: Driver {
    /// Where the messages of one channel arrive.
    type Subscription;

    /// See [`Client::subscribe`].
    fn subscribe(
        self,
        channel: impl ToArg,
    ) -> impl Future<Output = Result<Self::Subscription, Error>>;
}

/// A handle to a Redis client. Copy it to every task that needs it.
///
/// Each command is a [`Call`], which does nothing until it is awaited and is safe to drop at any
/// time. Calls that are awaited together are sent together, in the order in which they started.
#[derive(Clone, Copy)]
pub struct Client<D>(D);

impl<D: Driver> Client<D> {
    /// The client whose calls `driver` carries.
    pub const fn new(driver: D) -> Self {
        Self(driver)
    }

    /// Sends any command: `redis.call(("OBJECT", "FREQ", key))`.
    ///
    /// Commands that would block the shared connection or change its state, such as `BLPOP`,
    /// `MULTI` and `SELECT`, are refused.
    pub fn call<T: FromReply>(self, command: impl ToArgs) -> Call<D, impl ToArgs, T> {
        let verdict = check_raw(&command);
        self.start(
            Raw::new(command, verdict.err()),
            verdict.unwrap_or(Shape::Plain),
        )
    }

    /// Subscribes to `channel`, and returns once the server has confirmed it.
    ///
    /// The subscription is restored after each reconnect, and ends when it is dropped.
    pub fn subscribe(
        self,
        channel: impl ToArg,
    ) -> impl Future<Output = Result<D::Subscription, Error>>
    where
        D: Subscribe,
    {
        self.0.subscribe(channel)
    }

    /// How the connection is doing, and why it last closed.
    pub fn status(self) -> LinkStatus {
        self.0.status()
    }

    #[inline]
    pub(crate) fn start<A, R: FromReply>(self, args: A, shape: Shape) -> Call<D, A, R> {
        Call::new(self.0.begin(), args, shape)
    }
}

/// An option that has been given.
pub type Keyword = &'static str;

/// An option that has been given with a value.
pub type Keyed<T> = (Keyword, T);

/// An option that cannot be given, because of another one that has.
pub struct Excluded;

impl ToArgs for Excluded {
    fn write_args(&self, _: &mut ArgWriter<'_>) {}
}
