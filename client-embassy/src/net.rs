//! TCP over embassy-net.

use core::net::Ipv4Addr;

use embassy_net::{
    IpAddress, Stack,
    tcp::{self, TcpSocket, TcpWriter},
};
use embassy_time::{Duration, with_timeout};
use embedded_io_async::{ErrorType, Read, Write};
use resplet_core::{Cause, config::Address};

use crate::{Connection, Connector, EmbassyClock};

/// How long a reset may take to leave. It leaves at once unless the network is down.
const RESET_TIMEOUT: Duration = Duration::from_millis(100);

/// Connects one link over an embassy-net stack, and takes one of its sockets.
///
/// The host is an IPv4 address or, with the `dns` feature, a name.
pub struct TcpConnector<'a> {
    stack: Stack<'a>,
    socket: TcpSocket<'a>,
}

impl<'a> TcpConnector<'a> {
    /// `rx_buffer` and `tx_buffer` are the socket's, as for [`TcpSocket::new`].
    pub fn new(stack: Stack<'a>, rx_buffer: &'a mut [u8], tx_buffer: &'a mut [u8]) -> Self {
        let mut socket = TcpSocket::new(stack, rx_buffer, tx_buffer);
        // The client does its own batching.
        socket.set_nagle_enabled(false);
        Self { stack, socket }
    }

    async fn resolve(&self, host: &str) -> Option<IpAddress> {
        if let Ok(address) = host.parse::<Ipv4Addr>() {
            return Some(address.into());
        }
        #[cfg(feature = "dns")]
        if let Ok(found) = self
            .stack
            .dns_query(host, embassy_net::dns::DnsQueryType::A)
            .await
        {
            return found.first().copied();
        }
        None
    }
}

impl Connector for TcpConnector<'_> {
    type Clock = EmbassyClock;

    async fn connect(&mut self, address: Address<'_>) -> Result<impl Connection, Cause> {
        if self.socket.state() != tcp::State::Closed {
            // An earlier runner was dropped with this connection open.
            self.disconnect().await;
        }
        self.stack.wait_config_up().await;
        let ip = self.resolve(address.host).await.ok_or(Cause::UnknownHost)?;
        let connected = self.socket.connect((ip, address.port)).await;
        connected.or(Err(Cause::Unreachable))?;
        Ok(Socket(&mut self.socket))
    }

    async fn disconnect(&mut self) {
        // A reset frees the server's client at once, and leaves no socket in TIME-WAIT here.
        self.socket.abort();
        let _ = with_timeout(RESET_TIMEOUT, self.socket.flush()).await;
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

    async fn flush(&mut self) -> Result<(), tcp::Error> {
        Ok(())
    }
}
