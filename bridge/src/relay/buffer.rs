//! Memory to read into, which a connection has only while it has bytes to move.

use std::cell::RefCell;
use std::future::poll_fn;
use std::ops::{Deref, DerefMut};
use std::pin::Pin;
use std::task::Poll;
use std::{io, mem};

use bytes::BufMut;
use tokio::io::AsyncRead;
use tokio_util::io::poll_read_buf;

/// The most that is read at once.
pub const CAPACITY: usize = 256 << 10;

const MAX_SPARES: usize = 4;

thread_local! {
    /// Reusing the same few keeps them in the processor's cache, and out of the allocator.
    static SPARES: RefCell<Vec<Vec<u8>>> = const { RefCell::new(Vec::new()) };
}

pub struct Buffer(Vec<u8>);

impl Buffer {
    /// Gives `start` followed by up to `limit` bytes from `source`. The stream's end is an error.
    pub async fn read(
        source: &mut (impl AsyncRead + Unpin),
        start: &[u8],
        limit: usize,
    ) -> io::Result<Self> {
        poll_fn(|cx| {
            let spare = SPARES.with_borrow_mut(Vec::pop);
            let mut buffer = Self(spare.unwrap_or_else(|| Vec::with_capacity(CAPACITY)));
            buffer.extend_from_slice(start);
            let mut room = (&mut buffer.0).limit(limit);
            match std::task::ready!(poll_read_buf(Pin::new(&mut *source), cx, &mut room))? {
                0 => Poll::Ready(Err(io::ErrorKind::UnexpectedEof.into())),
                _ => Poll::Ready(Ok(buffer)),
            }
        })
        .await
    }
}

impl Deref for Buffer {
    type Target = Vec<u8>;

    fn deref(&self) -> &Vec<u8> {
        &self.0
    }
}

impl DerefMut for Buffer {
    fn deref_mut(&mut self) -> &mut Vec<u8> {
        &mut self.0
    }
}

impl Drop for Buffer {
    fn drop(&mut self) {
        self.0.clear();
        SPARES.with_borrow_mut(|spares| {
            if spares.len() < MAX_SPARES && self.0.capacity() == CAPACITY {
                spares.push(mem::take(&mut self.0));
            }
        });
    }
}
