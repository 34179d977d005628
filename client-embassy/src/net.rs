//! TCP over embassy-net.

use core::{future::poll_fn, mem, task::Poll};

use embassy_net::{
    IpAddress, Stack,
    tcp::{self, TcpSocket, TcpWriter},
};
use embedded_io_async::{ErrorType, Read, Write};
use resplet_core::{Cause, config::Address};

use crate::{Connection, Connector, EmbassyClock};

/// Connects one link over an embassy-net stack, and takes one of its sockets.
///
/// The host is an IPv4 address or, with the `dns` feature, a name.
pub struct TcpConnector<'a> {
    stack: Stack<'a>,
    socket: TcpSocket<'a>,
    owes_reset: bool,
}

impl<'a> TcpConnector<'a> {
    /// `rx_buffer` and `tx_buffer` are the socket's, as for [`TcpSocket::new`].
    pub fn new(stack: Stack<'a>, rx_buffer: &'a mut [u8], tx_buffer: &'a mut [u8]) -> Self {
        let mut socket = TcpSocket::new(stack, rx_buffer, tx_buffer);
        // The client does its own batching.
        socket.set_nagle_enabled(false);
        Self {
            stack,
            socket,
            owes_reset: false,
        }
    }

    #[cfg(feature = "dns")]
    async fn look_up(&self, host: &str) -> Option<IpAddress> {
        let query = self
            .stack
            .dns_query(host, embassy_net::dns::DnsQueryType::A);
        query.await.ok()?.first().copied()
    }
}

impl Connector for TcpConnector<'_> {
    type Clock = EmbassyClock;

    async fn connect(&mut self, address: Address<'_>) -> Result<impl Connection, Cause> {
        // A dropped runner leaves its connection open.
        self.disconnect();
        if mem::take(&mut self.owes_reset) {
            // Connecting would forget a reset that has not left. It gets this one attempt to leave.
            let _ = self.socket.flush().await;
        }
        self.stack.wait_config_up().await;
        let ip = match address.ipv4 {
            Some(ip) => IpAddress::from(ip),
            #[cfg(feature = "dns")]
            None => self.look_up(address.host).await.ok_or(Cause::UnknownHost)?,
            #[cfg(not(feature = "dns"))]
            None => return Err(Cause::UnknownHost),
        };
        let connected = self.socket.connect((ip, address.port)).await;
        connected.or(Err(Cause::Unreachable))?;
        self.owes_reset = true;
        Ok(Socket(&mut self.socket))
    }

    fn disconnect(&mut self) {
        // A reset frees the server's client at once, and leaves no socket in TIME-WAIT here.
        self.socket.abort();
    }

    async fn finish(&mut self) {
        if mem::take(&mut self.owes_reset) {
            let _ = self.socket.flush().await;
        }
    }
}

struct Socket<'s, 'a>(&'s mut TcpSocket<'a>);

impl Connection for Socket<'_, '_> {
    fn split(&mut self) -> (impl Read, impl Write) {
        let (reader, writer) = self.0.split();
        (reader, Unflushed(writer))
    }
}

/// The stack sends without being flushed, and its flush waits for the peer's acknowledgement,
/// which would hold each batch back for a round trip.
struct Unflushed<'a>(TcpWriter<'a>);

impl ErrorType for Unflushed<'_> {
    type Error = tcp::Error;
}

impl Write for Unflushed<'_> {
    async fn write(&mut self, bytes: &[u8]) -> Result<usize, tcp::Error> {
        self.0.write(bytes).await
    }

    fn flush(&mut self) -> impl Future<Output = Result<(), tcp::Error>> {
        poll_fn(|_| Poll::Ready(Ok(())))
    }
}
