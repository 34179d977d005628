//! Passes bytes between embedded-tls and a connection that it does not own.
//!
//! embedded-tls wants a socket that can be cloned, which a connection's halves cannot. So its
//! socket is two small trays. Whenever it waits for one, the code that polls it fills or empties
//! that tray, and awaits the transport to the end: no read or write is ever cancelled.

use core::{cell::RefCell, convert::Infallible, future::poll_fn, ops::Range, pin::pin, task::Poll};

use embassy_futures::poll_once;
use embedded_io_async::{ErrorType, Read, Write};
use embedded_tls::TlsError;

use crate::Connection;

const TRAY_LEN: usize = 128;

pub(super) struct Hatch {
    incoming: RefCell<(Tray, Screen)>,
    outgoing: RefCell<Tray>,
}

/// Is filled only when it is empty, and emptied from the front.
struct Tray {
    bytes: [u8; TRAY_LEN],
    unread: Range<usize>,
}

impl Tray {
    const EMPTY: Self = Self {
        bytes: [0; TRAY_LEN],
        unread: 0..0,
    };

    fn put(&mut self, bytes: &[u8]) -> usize {
        if !self.unread.is_empty() {
            return 0;
        }
        self.unread = 0..copy(bytes, &mut self.bytes);
        self.unread.end
    }

    fn take(&mut self, room: &mut [u8]) -> usize {
        let len = copy(
            self.bytes.get(self.unread.clone()).unwrap_or_default(),
            room,
        );
        self.unread.start += len;
        len
    }
}

/// Copies as much as fits, and says how much that was.
fn copy(source: &[u8], target: &mut [u8]) -> usize {
    let len = source.len().min(target.len());
    if let Some((source, target)) = source.get(..len).zip(target.get_mut(..len)) {
        target.copy_from_slice(source);
    }
    len
}

impl Hatch {
    pub(super) const fn new() -> Self {
        Self {
            incoming: RefCell::new((Tray::EMPTY, Screen::START)),
            outgoing: RefCell::new(Tray::EMPTY),
        }
    }

    /// Runs a step of embedded-tls that writes and reads in turn.
    pub(super) async fn handshake(
        &self,
        step: impl Future<Output = Result<(), TlsError>>,
        transport: &mut impl Connection,
    ) -> Result<(), TlsError> {
        let (mut step, (mut reader, mut writer)) = (pin!(step), transport.split());
        loop {
            let progress = poll_once(step.as_mut());
            let has_written = self.empty(&mut writer).await?;
            if progress.is_ready() || !has_written {
                writer.flush().await.or(Err(TlsError::IoError))?;
                match progress {
                    Poll::Ready(result) => return result,
                    Poll::Pending => self.fill(&mut reader).await?,
                }
            }
        }
    }

    /// Runs a step that only reads.
    pub(super) async fn reading<T>(
        &self,
        step: impl Future<Output = Result<T, TlsError>>,
        reader: &mut impl Read,
    ) -> Result<T, TlsError> {
        let mut step = pin!(step);
        loop {
            match poll_once(step.as_mut()) {
                Poll::Ready(result) => return result,
                Poll::Pending => self.fill(reader).await?,
            }
        }
    }

    /// Runs a step that only writes.
    pub(super) async fn writing<T>(
        &self,
        step: impl Future<Output = Result<T, TlsError>>,
        writer: &mut impl Write,
    ) -> Result<T, TlsError> {
        let mut step = pin!(step);
        loop {
            let progress = poll_once(step.as_mut());
            self.empty(writer).await?;
            if let Poll::Ready(result) = progress {
                return result;
            }
        }
    }

    async fn fill(&self, reader: &mut impl Read) -> Result<(), TlsError> {
        let mut bytes = [0; TRAY_LEN];
        let len = match reader.read(&mut bytes).await {
            Ok(0) => return Err(TlsError::ConnectionClosed),
            Ok(len) => len,
            Err(_) => return Err(TlsError::IoError),
        };
        let (tray, screen) = &mut *self.incoming.borrow_mut();
        let bytes = bytes.get(..len).unwrap_or_default();
        if !screen.admits(bytes) {
            return Err(TlsError::InvalidRecord);
        }
        tray.put(bytes);
        Ok(())
    }

    /// Says whether there was anything to write.
    async fn empty(&self, writer: &mut impl Write) -> Result<bool, TlsError> {
        let mut bytes = [0; TRAY_LEN];
        let len = self.outgoing.borrow_mut().take(&mut bytes);
        let mut sent = 0;
        while let Some(rest @ [_, ..]) = bytes.get(sent..len) {
            let written = writer.write(rest).await.ok().filter(|len| *len > 0);
            sent += written.ok_or(TlsError::IoError)?;
        }
        Ok(len > 0)
    }
}

/// Pending until the hatch's next turn, which needs no waker.
async fn transfer(wanted: usize, mut attempt: impl FnMut() -> usize) -> Result<usize, Infallible> {
    poll_fn(|_| match attempt() {
        0 if wanted > 0 => Poll::Pending,
        len => Poll::Ready(Ok(len)),
    })
    .await
}

impl ErrorType for &Hatch {
    type Error = Infallible;
}

impl Read for &Hatch {
    async fn read(&mut self, buffer: &mut [u8]) -> Result<usize, Infallible> {
        transfer(buffer.len(), || self.incoming.borrow_mut().0.take(buffer)).await
    }
}

impl Write for &Hatch {
    async fn write(&mut self, bytes: &[u8]) -> Result<usize, Infallible> {
        transfer(bytes.len(), || self.outgoing.borrow_mut().put(bytes)).await
    }

    async fn flush(&mut self) -> Result<(), Infallible> {
        Ok(())
    }
}

/// Follows the records' headers, to keep out the two kinds that anyone on the path could send and
/// that make embedded-tls panic: a late handshake record in plain text, and an empty encrypted one.
struct Screen {
    header: heapless::Vec<u8, 5, u8>,
    body_left: usize,
    is_first: bool,
}

impl Screen {
    const START: Self = Self {
        header: heapless::Vec::new(),
        body_left: 0,
        is_first: true,
    };

    const HANDSHAKE: u8 = 22;
    const ENCRYPTED: u8 = 23;
    const TAG_LEN: usize = 16;

    fn admits(&mut self, mut bytes: &[u8]) -> bool {
        while let Some([byte, rest @ ..]) = bytes.get(self.body_left..) {
            (self.body_left, bytes) = (0, rest);
            if !self.admits_in_header(*byte) {
                return false;
            }
        }
        self.body_left -= bytes.len();
        true
    }

    fn admits_in_header(&mut self, byte: u8) -> bool {
        let _ = self.header.push(byte);
        let [kind, _, _, high, low] = *self.header else {
            return true;
        };
        self.header.clear();
        self.body_left = u16::from_be_bytes([high, low]).into();
        let is_first = core::mem::take(&mut self.is_first);
        match kind {
            Self::HANDSHAKE => is_first,
            Self::ENCRYPTED => self.body_left > Self::TAG_LEN,
            _ => true,
        }
    }
}
