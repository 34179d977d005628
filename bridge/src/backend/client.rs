//! A client for the bridge's own commands.

#![expect(
    refining_impl_trait,
    reason = "concrete types let the runner be `Send`"
)]

use embedded_io_adapters::tokio_1::FromTokio;
use resplet_core::Cause;
use resplet_core::config::{Address, Config, Protocol, RetryPolicy};
use resplet_embassy::{Client, Connection, Connector, HostClock, Resources};
use tokio::io::{self, ReadHalf, WriteHalf};
use tokio_rustls::TlsConnector;

use super::{Node, Stream};
use crate::filter::Credentials;

/// Runs `body` on one connection to `node`, which is not opened again if it fails.
pub async fn with_client<T>(
    node: &Node,
    tls: &TlsConnector,
    body: impl AsyncFnOnce(Client<'_>) -> T,
) -> T {
    let mut config = Config::new(&node.address.host, node.address.port)
        .with_protocol(Protocol::Resp2)
        .with_retry(RetryPolicy::DEFAULT.with_max_tries(1));
    if let Some(Credentials { user, password }) = &node.access.credentials {
        config = config.with_credentials(user.as_deref(), password);
    }
    let mut resources = Box::new(Resources::<4, 1024, 4096>::new());
    let dialler = Dialler(node.clone(), tls.clone());
    let (client, mut runner) =
        resplet_embassy::new(dialler, config, &mut resources, fastrand::u64(..));
    tokio::select! {
        output = body(client) => output,
        never = runner.run() => match never {},
    }
}

/// Dials its node and no other.
struct Dialler(Node, TlsConnector);

pub struct Link(pub Stream);

impl Connector for Dialler {
    type Clock = HostClock;

    async fn connect(&mut self, _: Address<'_>) -> Result<Link, Cause> {
        self.0
            .dial(&self.1)
            .await
            .map(Link)
            .or(Err(Cause::Unreachable))
    }
}

impl Connection for Link {
    fn split(
        &mut self,
    ) -> (
        FromTokio<ReadHalf<&mut Stream>>,
        FromTokio<WriteHalf<&mut Stream>>,
    ) {
        let (reader, writer) = io::split(&mut self.0);
        (FromTokio::new(reader), FromTokio::new(writer))
    }
}
