//! A connection with one canned reply, which costs little enough to be counted with the client.

use core::cell::RefCell;
use core::future::poll_fn;
use core::task::{Poll, Waker};

use embedded_io_async::{ErrorKind, ErrorType, Read, Write};

use crate::counter;

const ROUNDS: usize = 100;

/// One command as a client must send it, and its reply.
pub struct Exchange {
    name: &'static str,
    request: &'static [u8],
    reply: &'static [u8],
}

pub const GET: Exchange = Exchange {
    name: "get",
    request: b"*2\r\n$3\r\nGET\r\n$8\r\nsensor:1\r\n",
    reply: b"$4\r\n21.5\r\n",
};
pub const SET: Exchange = Exchange {
    name: "set",
    request: b"*3\r\n$3\r\nSET\r\n$8\r\nsensor:1\r\n$4\r\n21.5\r\n",
    reply: b"+OK\r\n",
};
pub const PUBLISH: Exchange = Exchange {
    name: "publish",
    request: b"*3\r\n$7\r\nPUBLISH\r\n$8\r\nreadings\r\n$4\r\n21.5\r\n",
    reply: b":1\r\n",
};

/// What Redis answers to `HELLO 3`, and so the first reply of every [`Wire`].
const HELLO_REPLY: &[u8] = b"%7\r\n$6\r\nserver\r\n$5\r\nredis\r\n$7\r\nversion\r\n$5\r\n8.8.0\r\n\
    $5\r\nproto\r\n:3\r\n$2\r\nid\r\n:5\r\n$4\r\nmode\r\n$10\r\nstandalone\r\n\
    $4\r\nrole\r\n$6\r\nmaster\r\n$7\r\nmodules\r\n*0\r\n";

/// A connection that answers each flush at once with the current reply.
pub struct Wire(RefCell<State>);

struct State {
    reply: &'static [u8],
    unread: &'static [u8],
    bytes_written: usize,
    reader: Option<Waker>,
}

impl Default for Wire {
    fn default() -> Self {
        Self(RefCell::new(State {
            reply: HELLO_REPLY,
            unread: &[],
            bytes_written: 0,
            reader: None,
        }))
    }
}

impl Wire {
    /// Sets the reply to the commands that follow.
    pub fn expect(&self, exchange: &Exchange) {
        let mut state = self.0.borrow_mut();
        state.reply = exchange.reply;
        state.bytes_written = 0;
    }

    /// Prints the mean number of instructions that `call` takes, with the executor's and this
    /// wire's share. `call` returns whether it got the right result.
    pub async fn count(&self, exchange: &Exchange, mut call: impl AsyncFnMut() -> bool) {
        self.expect(exchange);
        counter::switch(true);
        for _ in 0..ROUNDS {
            assert!(call().await);
        }
        counter::report(exchange.name, counter::take() / ROUNDS as u64);
        assert!(self.0.borrow().bytes_written == exchange.request.len() * ROUNDS);
    }
}

impl ErrorType for &Wire {
    type Error = ErrorKind;
}

impl Read for &Wire {
    async fn read(&mut self, buffer: &mut [u8]) -> Result<usize, ErrorKind> {
        poll_fn(|cx| {
            let mut state = self.0.borrow_mut();
            if state.unread.is_empty() {
                state.reader = Some(cx.waker().clone());
                return Poll::Pending;
            }
            let (piece, rest) = state.unread.split_at(buffer.len().min(state.unread.len()));
            buffer[..piece.len()].copy_from_slice(piece);
            state.unread = rest;
            Poll::Ready(Ok(piece.len()))
        })
        .await
    }
}

impl Write for &Wire {
    async fn write(&mut self, bytes: &[u8]) -> Result<usize, ErrorKind> {
        self.0.borrow_mut().bytes_written += core::hint::black_box(bytes).len();
        Ok(bytes.len())
    }

    async fn flush(&mut self) -> Result<(), ErrorKind> {
        let mut state = self.0.borrow_mut();
        state.unread = state.reply;
        if let Some(reader) = state.reader.take() {
            reader.wake();
        }
        Ok(())
    }
}
