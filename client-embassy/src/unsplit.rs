//! Two halves for a stream that has only one.

use core::{cell::RefCell, future::poll_fn, pin::pin};

use embedded_io_async::{ErrorType, Read, Write};

use crate::Connection;

/// Makes a [`Connection`] of a stream that cannot be split.
///
/// Each poll starts the read, write or flush anew and drops it if it is not ready. So the stream
/// must promise more than `embedded-io-async` does: an operation that is dropped before it is
/// ready has moved no bytes, and still wakes the task when it can go on. Sockets that poll a
/// buffer, such as embassy-net's, do; drivers that start a DMA transfer, and TLS streams, do not.
pub struct Unsplit<S>(RefCell<S>);

impl<S: Read + Write> Unsplit<S> {
    /// Wraps a stream that keeps the promise above.
    pub const fn new(stream: S) -> Self {
        Self(RefCell::new(stream))
    }
}

impl<S: Read + Write> Connection for Unsplit<S> {
    fn split(&mut self) -> (impl Read, impl Write) {
        (Half(&self.0), Half(&self.0))
    }
}

struct Half<'a, S>(&'a RefCell<S>);

impl<S: ErrorType> ErrorType for Half<'_, S> {
    type Error = S::Error;
}

impl<S: Read> Read for Half<'_, S> {
    async fn read(&mut self, buffer: &mut [u8]) -> Result<usize, S::Error> {
        poll_fn(|cx| pin!(self.0.borrow_mut().read(buffer)).poll(cx)).await
    }
}

impl<S: Write> Write for Half<'_, S> {
    async fn write(&mut self, bytes: &[u8]) -> Result<usize, S::Error> {
        poll_fn(|cx| pin!(self.0.borrow_mut().write(bytes)).poll(cx)).await
    }

    async fn flush(&mut self) -> Result<(), S::Error> {
        poll_fn(|cx| pin!(self.0.borrow_mut().flush()).poll(cx)).await
    }
}
