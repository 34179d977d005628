//! How the client reaches a server.

use embedded_io_async::{ErrorType, Read, Write};
use resplet_core::{Cause, config::Address};

use crate::Clock;

/// Makes one connection at a time, over any transport.
///
/// The runner bounds `connect` by the client's timeout, and drops its future when that has passed.
#[expect(async_fn_in_trait, reason = "embassy's futures are not `Send`")]
pub trait Connector {
    /// The clock of the executor that this connector runs on.
    type Clock: Clock;

    /// Whether it uses TLS where [`Address::tls`] asks for it. If not, it is never given such an
    /// address: the link fails with [`Cause::NoTls`].
    const HAS_TLS: bool = false;

    /// Connects, or says why it cannot: usually [`Cause::UnknownHost`] or [`Cause::Unreachable`].
    async fn connect(&mut self, address: Address<'_>) -> Result<impl Connection, Cause>;

    /// Cleans up after each `connect`, once its future or its connection has been dropped. What
    /// must be awaited belongs at the start of the next `connect`, where it has a deadline.
    fn disconnect(&mut self) {}

    /// Waits until the server has been told of the last `disconnect`, so that the network can be
    /// switched off. Only [`Runner::run_once`](crate::Runner::run_once) calls it.
    async fn finish(&mut self) {}
}

/// A byte stream that can be read and written at the same time.
///
/// A read or a write is cancelled only to close the connection, so neither needs to be
/// cancel-safe. A pair of a reader and a writer is one; see also [`Unsplit`](crate::Unsplit).
pub trait Connection {
    /// The two halves. A connector that wraps this one may ask again, once it has dropped them.
    fn split(&mut self) -> (impl Read, impl Write);

    /// Why the connection has ended, if it knows better than `seen`.
    fn explain(&mut self, seen: Cause) -> Cause {
        seen
    }
}

impl<R: Read, W: Write> Connection for (R, W) {
    fn split(&mut self) -> (impl Read, impl Write) {
        (Lent(&mut self.0), Lent(&mut self.1))
    }
}

/// `&mut T`, without the state machine that its own methods put around each future.
struct Lent<'a, T>(&'a mut T);

impl<T: ErrorType> ErrorType for Lent<'_, T> {
    type Error = T::Error;
}

impl<T: Read> Read for Lent<'_, T> {
    fn read(&mut self, buffer: &mut [u8]) -> impl Future<Output = Result<usize, T::Error>> {
        self.0.read(buffer)
    }
}

impl<T: Write> Write for Lent<'_, T> {
    fn write(&mut self, bytes: &[u8]) -> impl Future<Output = Result<usize, T::Error>> {
        self.0.write(bytes)
    }

    fn flush(&mut self) -> impl Future<Output = Result<(), T::Error>> {
        self.0.flush()
    }
}

/// One [`Connector`] for a client with one link, or an array of them for several.
pub trait Connectors<const LINKS: usize> {
    /// The kind of connector.
    type Connector: Connector;

    /// One for each link.
    fn into_array(self) -> [Self::Connector; LINKS];
}

impl<C: Connector> Connectors<1> for C {
    type Connector = C;

    fn into_array(self) -> [C; 1] {
        [self]
    }
}

impl<C: Connector, const LINKS: usize> Connectors<LINKS> for [C; LINKS] {
    type Connector = C;

    fn into_array(self) -> Self {
        self
    }
}
