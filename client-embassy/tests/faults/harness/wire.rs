//! The client's end of the in-memory transport.

use std::{
    cell::{Cell, RefCell},
    collections::VecDeque,
    future::{pending, poll_fn},
    rc::Rc,
    task::{Poll, Waker},
};

use embedded_io_async::{ErrorKind, ErrorType, Read, Write};
use resplet_embassy::{Address, Cause, Connection, Connector, HostClock};
use tokio::{sync::Notify, time::Instant};

/// One connection. A test changes its faults through [`Peer::pipe`](super::Peer::pipe).
#[derive(Default)]
pub struct Pipe {
    /// The most bytes that one read or write moves.
    pub step: Option<usize>,
    /// Writes wait while the server has this many bytes unread.
    pub window: Option<usize>,
    pub holds_until_flush: bool,
    pub flush_hangs: bool,
    /// The client reads what is left, then the end of the stream.
    pub closed: bool,
    /// Every operation of the client fails.
    pub reset: bool,
    pub flushes: usize,
    /// What the client dialled, as `host:port`.
    pub address: String,
    pub to_client: VecDeque<u8>,
    pub(super) to_server: Vec<u8>,
    pub(super) client: Option<Waker>,
    pub(super) client_left: bool,
    pub(super) server: Rc<Notify>,
    unflushed: Vec<u8>,
}

/// What becomes of attempts to connect.
#[derive(Clone, Copy, Default)]
pub enum Dial {
    #[default]
    Connects,
    Fails,
    Hangs,
}

/// What the client's connectors reach.
#[derive(Default)]
pub struct Network {
    pub dial: Cell<Dial>,
    /// The `host:port`s that refuse connections whatever `dial` says.
    pub unreachable: RefCell<Vec<String>>,
    /// When each attempt to connect began.
    pub attempts: RefCell<Vec<Instant>>,
    pub(super) backlog: RefCell<VecDeque<Rc<RefCell<Pipe>>>>,
    pub(super) arrival: Notify,
}

impl Network {
    pub async fn open(&self) -> Result<Stream, Cause> {
        self.attempts.borrow_mut().push(Instant::now());
        match self.dial.get() {
            Dial::Connects => {}
            Dial::Fails => return Err(Cause::Unreachable),
            Dial::Hangs => pending().await,
        }
        let pipe = Rc::<RefCell<Pipe>>::default();
        self.backlog.borrow_mut().push_back(pipe.clone());
        self.arrival.notify_one();
        Ok(Stream(pipe))
    }
}

#[derive(Clone)]
pub struct Wire(pub Rc<Network>);

impl Connector for Wire {
    type Clock = HostClock;

    async fn connect(&mut self, address: Address<'_>) -> Result<impl Connection, Cause> {
        let address = format!("{}:{}", address.host, address.port);
        if self.0.unreachable.borrow().contains(&address) {
            return Err(Cause::Unreachable);
        }
        let stream = self.0.open().await?;
        stream.0.borrow_mut().address = address;
        Ok((Stream(stream.0.clone()), stream))
    }
}

/// Dropping it closes the connection.
pub struct Stream(Rc<RefCell<Pipe>>);

impl Stream {
    /// Repeats `attempt` after each change to the pipe, until it gives a result.
    async fn when<T>(
        &self,
        mut attempt: impl FnMut(&mut Pipe) -> Option<T>,
    ) -> Result<T, ErrorKind> {
        poll_fn(|cx| {
            let pipe = &mut *self.0.borrow_mut();
            if pipe.reset {
                return Poll::Ready(Err(ErrorKind::ConnectionReset));
            }
            let Some(result) = attempt(pipe) else {
                pipe.client = Some(cx.waker().clone());
                return Poll::Pending;
            };
            pipe.server.notify_one();
            Poll::Ready(Ok(result))
        })
        .await
    }
}

impl Drop for Stream {
    fn drop(&mut self) {
        let mut pipe = self.0.borrow_mut();
        pipe.client_left = true;
        pipe.server.notify_one();
    }
}

impl ErrorType for Stream {
    type Error = ErrorKind;
}

impl Read for Stream {
    async fn read(&mut self, buffer: &mut [u8]) -> Result<usize, ErrorKind> {
        self.when(|pipe| {
            let most = buffer.len().min(pipe.step.unwrap_or(usize::MAX));
            let ready = pipe.closed || !pipe.to_client.is_empty();
            ready.then(|| std::io::Read::read(&mut pipe.to_client, &mut buffer[..most]).unwrap())
        })
        .await
    }
}

impl Write for Stream {
    async fn write(&mut self, bytes: &[u8]) -> Result<usize, ErrorKind> {
        self.when(|pipe| {
            let window = pipe.window.unwrap_or(usize::MAX);
            let room = window.saturating_sub(pipe.to_server.len());
            let len = bytes.len().min(room).min(pipe.step.unwrap_or(usize::MAX));
            match pipe.holds_until_flush {
                true => pipe.unflushed.extend(&bytes[..len]),
                false => pipe.to_server.extend(&bytes[..len]),
            }
            (len > 0).then_some(len)
        })
        .await
    }

    async fn flush(&mut self) -> Result<(), ErrorKind> {
        self.when(|pipe| {
            (!pipe.flush_hangs).then(|| {
                pipe.flushes += 1;
                pipe.to_server.append(&mut pipe.unflushed);
            })
        })
        .await
    }
}
