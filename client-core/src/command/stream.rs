//! Values larger than RAM, moved through a buffer of the caller's.

use core::{cell::Cell, fmt, future::poll_fn, pin::pin, task::Poll};

use super::{Blocking, Call, Driver, call::poll_single};
use crate::{
    Error, InvalidArgument,
    args::{ArgWriter, ToArg, ToArgs},
    reply::{Decode, DecodeError, Item, Reply},
};

/// Why a stream stopped.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum StreamError<E> {
    /// The call failed.
    Redis(Error),
    /// The application's source or sink failed. An upload that ends so has stored nothing.
    Local(E),
}

impl<D: Driver, A: ToArgs> Call<D, A, Reply<Option<()>>> {
    /// Hands the value to `sink` piece by piece, and gives its length if there is one.
    ///
    /// ```
    /// # use resplet_core::command::{Client, Driver, StreamError};
    /// # async fn example(redis: Client<impl Driver>) -> Result<(), StreamError<()>> {
    /// # async fn write_flash(_: &[u8]) -> Result<(), ()> { Ok(()) }
    /// let mut buffer = [0; 512];
    /// let len = redis.get("firmware").download(&mut buffer, write_flash).await?;
    /// # Ok(()) }
    /// ```
    ///
    /// `buffer` must be at least as large as the client's receive buffer. The timeout starts anew
    /// with each kibibyte. It needs a [spare link](super::Client::hold_spare_link), so that a slow
    /// sink delays nobody else.
    pub async fn download<E>(
        self,
        buffer: &mut [u8],
        mut sink: impl AsyncFnMut(&[u8]) -> Result<(), E>,
    ) -> Result<Option<u64>, StreamError<E>> {
        if buffer.len() < D::of(&self.pending).input_capacity() {
            return Err(Error::from(InvalidArgument::BufferTooSmall).into());
        }
        let mut call = pin!(self.map_driver(Blocking));
        let mut total = None;
        loop {
            let (mut len, mut found) = (0, false);
            let mut keep = |item: Item<'_>| {
                let Item::Bytes(chunk) = item else {
                    return (item == Item::Null)
                        .then_some(true)
                        .ok_or(DecodeError::OtherKind);
                };
                let size = len + chunk.bytes.len();
                let target = buffer
                    .get_mut(len..size)
                    .ok_or(DecodeError::TooLarge { size })?;
                target.copy_from_slice(chunk.bytes);
                (len, found) = (size, true);
                Ok(chunk.last)
            };
            let poll = poll_fn(|cx| {
                let this = call.as_mut().project();
                let mut fed = false;
                let mut feed = |item: Item<'_>| {
                    fed = true;
                    keep(item)
                };
                match poll_single::<Blocking<D>>(this.pending, this.terms, this.args, &mut feed, cx)
                {
                    Poll::Pending if !fed => Poll::Pending,
                    poll => Poll::Ready(poll),
                }
            });
            let done = poll.await?.is_ready();
            if found {
                *total.get_or_insert(0) += len as u64;
            }
            if let Some(piece @ [_, ..]) = buffer.get(..len) {
                sink(piece).await.map_err(StreamError::Local)?;
            }
            if done {
                return Ok(total);
            }
        }
    }
}

/// An argument whose bytes are fetched while it is sent.
///
/// ```
/// # use resplet_core::command::{Client, Driver, StreamError, Upload};
/// # async fn example(redis: Client<impl Driver>) -> Result<(), StreamError<()>> {
/// # async fn read_flash(_: usize, _: &mut [u8]) -> Result<(), ()> { Ok(()) }
/// let mut buffer = [0; 512];
/// let photo = Upload::new(1 << 20, &mut buffer);
/// photo.send(redis.set("photo", &photo), read_flash).await?;
/// # Ok(()) }
/// ```
pub struct Upload<'b> {
    len: usize,
    buffer: Cell<&'b mut [u8]>,
    /// Which of the value's bytes the buffer holds.
    loaded: Cell<(usize, usize)>,
    /// Whether the encoder has taken them all, and has room for more.
    drained: Cell<bool>,
    sending: Cell<bool>,
}

impl<'b> Upload<'b> {
    /// A value of `len` bytes, which will pass through `buffer`.
    pub fn new(len: usize, buffer: &'b mut [u8]) -> Self {
        Self {
            len,
            buffer: Cell::new(buffer),
            loaded: Cell::new((0, 0)),
            drained: Cell::new(false),
            sending: Cell::new(false),
        }
    }

    /// Runs `call`, which has this upload as one of its arguments.
    ///
    /// `source` is given each offset in turn, and must fill the whole slice with the bytes from
    /// there on. The timeout starts anew with each of them. It needs a
    /// [spare link](super::Client::hold_spare_link), so that a slow source delays nobody else.
    pub async fn send<D: Driver, X: Decode, E>(
        &self,
        call: Call<D, impl ToArgs, X>,
        mut source: impl AsyncFnMut(usize, &mut [u8]) -> Result<(), E>,
    ) -> Result<X::Output, StreamError<E>> {
        let mut call = pin!(call.map_driver(Blocking));
        let mut sending = Sending::start(self);
        let mut offset = 0;
        loop {
            let buffer = sending.buffer.insert(self.buffer.take());
            let len = buffer.len().min(self.len - offset);
            match buffer.get_mut(..len) {
                Some(piece @ [_, ..]) => source(offset, piece).await.map_err(StreamError::Local)?,
                _ if self.len == 0 => {}
                _ => return Err(Error::from(InvalidArgument::BufferTooSmall).into()),
            }
            sending.load(offset, len);
            offset += len;
            let poll = poll_fn(|cx| match call.as_mut().poll(cx) {
                Poll::Pending if offset == self.len || !self.drained.get() => Poll::Pending,
                poll => Poll::Ready(poll),
            });
            if let Poll::Ready(outcome) = poll.await {
                return Ok(outcome?);
            }
        }
    }
}

/// Leaves an upload ready to be sent again, however its sending ends.
struct Sending<'u, 'b> {
    upload: &'u Upload<'b>,
    /// The upload's buffer, while the source fills it.
    buffer: Option<&'b mut [u8]>,
}

impl<'u, 'b> Sending<'u, 'b> {
    fn start(upload: &'u Upload<'b>) -> Self {
        upload.sending.set(true);
        Self {
            upload,
            buffer: None,
        }
    }

    fn load(&mut self, offset: usize, len: usize) {
        if let Some(buffer) = self.buffer.take() {
            self.upload.buffer.set(buffer);
        }
        self.upload.loaded.set((offset, len));
        self.upload.drained.set(false);
    }
}

impl Drop for Sending<'_, '_> {
    fn drop(&mut self) {
        self.load(0, 0);
        self.upload.sending.set(false);
    }
}

impl ToArg for Upload<'_> {
    fn write_arg(&self, out: &mut ArgWriter<'_>) {
        if !self.sending.get() {
            return out.refuse(InvalidArgument::Unstable);
        }
        let (buffer, (offset, len)) = (self.buffer.take(), self.loaded.get());
        if out.part(buffer.get(..len).unwrap_or_default(), offset, self.len) {
            self.drained.set(true);
        }
        self.buffer.set(buffer);
    }
}

impl<E> From<Error> for StreamError<E> {
    fn from(error: Error) -> Self {
        Self::Redis(error)
    }
}

impl<E: fmt::Debug + fmt::Display> core::error::Error for StreamError<E> {}

impl<E: fmt::Display> fmt::Display for StreamError<E> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Redis(error) => error.fmt(f),
            Self::Local(error) => error.fmt(f),
        }
    }
}
