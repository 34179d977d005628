//! The typed client, written once over whatever carries its calls.

mod batch;
mod call;
mod driver;
mod group;
mod held;
mod pipeline;
mod raw;
mod scan;
mod script;
mod stream;
mod subscribe;
mod transaction;
mod watch;

pub use batch::{Batch, Entries, Entry};
pub use call::Call;
pub use driver::{Driver, Exchange, Subscribe};
pub use group::{Delivery, GroupReader};
pub use held::{Blocking, Held};
pub use pipeline::{Batched, Pipeline};
pub use raw::{Raw, check_raw};
pub use scan::{Named, Page, PairScan, Scan};
pub use script::{Invocation, Script, ScriptCall};
pub use stream::StreamError;
pub use transaction::Transaction;

use crate::{
    Shape,
    args::{ArgWriter, ToArgs},
    reply::{FromReply, Reply},
    session::LinkStatus,
};

/// What the generated commands are made of.
pub(crate) mod prelude {
    pub(crate) use core::time::Duration;

    pub(crate) use super::{Call, Client, Driver, Excluded, Keyed, Keyword};
    pub(crate) use crate::{
        Shape, UnixTime,
        args::{ArgWriter, Millis, ToArg, ToArgs},
        reply::{Expiry, FromReply, Reply},
    };
}

/// A handle to a Redis client. Copy it to every task that needs it.
///
/// Each command is a [`Call`], which does nothing until it is awaited and is safe to drop at any
/// time. Calls that are awaited together are sent together, in the order in which they started.
#[derive(Clone, Copy)]
pub struct Client<D>(pub(crate) D);

impl<D: Driver> Client<D> {
    /// The client whose calls `driver` carries.
    pub const fn new(driver: D) -> Self {
        Self(driver)
    }

    /// Sends any command: `redis.call(("OBJECT", "FREQ", key))`.
    ///
    /// Commands that would block the shared connection or change its state, such as `BLPOP`,
    /// `MULTI` and `SELECT`, are refused.
    pub fn call<T: FromReply>(self, command: impl ToArgs) -> Call<D, impl ToArgs, Reply<T>> {
        let verdict = check_raw(&command);
        self.start(
            Raw::new(command, verdict.err()),
            verdict.unwrap_or(Shape::Plain),
        )
    }

    /// How the connection is doing, and why it last closed.
    pub fn status(self) -> LinkStatus {
        self.0.status()
    }

    #[inline]
    pub(crate) fn start<A, T: FromReply>(self, args: A, shape: Shape) -> Call<D, A, Reply<T>> {
        Call::new(self.0, args, Reply::new(shape))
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
