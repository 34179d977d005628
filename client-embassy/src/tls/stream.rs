//! An open TLS connection, and its halves.

use core::cell::Cell;

use embedded_io_async::{ErrorType, Read, Write};
use embedded_tls::{Aes128GcmSha256, TlsConnection, TlsError};
use resplet_core::Cause;

use super::hatch::Hatch;
use crate::Connection;

pub(super) struct Stream<'a, T> {
    tls: TlsConnection<'a, &'a Hatch, Aes128GcmSha256>,
    transport: T,
    hatch: &'a Hatch,
    /// The likely cause, should the connection end now.
    suspect: Cell<Option<Cause>>,
}

impl<'a, T> Stream<'a, T> {
    pub(super) fn new(
        tls: TlsConnection<'a, &'a Hatch, Aes128GcmSha256>,
        transport: T,
        hatch: &'a Hatch,
        was_asked_for_certificate: bool,
    ) -> Self {
        // The server judges the client after the handshake, and embedded-tls hides its alert.
        let suspect = was_asked_for_certificate.then_some(Cause::ClientCertificate);
        Self {
            tls,
            transport,
            hatch,
            suspect: Cell::new(suspect),
        }
    }
}

impl<T: Connection> Connection for Stream<'_, T> {
    fn split(&mut self) -> (impl Read, impl Write) {
        let (hatch, suspect) = (self.hatch, &self.suspect);
        let ((decrypted, encrypted), (reader, writer)) = (self.tls.split(), self.transport.split());
        (
            Half {
                tls: decrypted,
                transport: reader,
                hatch,
                suspect,
            },
            Half {
                tls: encrypted,
                transport: writer,
                hatch,
                suspect,
            },
        )
    }

    fn explain(&mut self, seen: Cause) -> Cause {
        self.suspect.get().unwrap_or(self.transport.explain(seen))
    }
}

struct Half<'a, H, T> {
    tls: H,
    transport: T,
    hatch: &'a Hatch,
    suspect: &'a Cell<Option<Cause>>,
}

impl<H, T> ErrorType for Half<'_, H, T> {
    type Error = TlsError;
}

impl<H: Read<Error = TlsError>, T: Read> Read for Half<'_, H, T> {
    async fn read(&mut self, buffer: &mut [u8]) -> Result<usize, TlsError> {
        let reading = self
            .hatch
            .reading(self.tls.read(buffer), &mut self.transport);
        let result = reading.await;
        match result {
            Ok(_) => self.suspect.set(None),
            Err(TlsError::InsufficientSpace) => self.suspect.set(Some(Cause::TlsBufferTooSmall)),
            Err(TlsError::ConnectionClosed) => return Ok(0),
            Err(_) => {}
        }
        result
    }
}

impl<H: Write<Error = TlsError>, T: Write> Write for Half<'_, H, T> {
    async fn write(&mut self, bytes: &[u8]) -> Result<usize, TlsError> {
        (self
            .hatch
            .writing(self.tls.write(bytes), &mut self.transport))
        .await
    }

    async fn flush(&mut self) -> Result<(), TlsError> {
        (self.hatch.writing(self.tls.flush(), &mut self.transport)).await?;
        self.transport.flush().await.or(Err(TlsError::IoError))
    }
}
