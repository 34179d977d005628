//! One server: dialling it, and logging in before anything is forwarded.

use std::io;
use std::sync::Arc;
use std::time::Duration;

use resp_nostd::{Arguments, CRLF, encode, encoded_len};
use resplet_core::config::{Config, Protocol, RetryPolicy, Secret};
use resplet_embassy::{Client, HostConnector, Resources};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;
use tokio::time::timeout;

use super::Address;
use crate::SettingError;
use crate::ending::Ending;

/// For the name lookup, the connection and the login together.
const CONNECT_TIMEOUT: Duration = Duration::from_secs(5);

/// Enough of a reply to a login to hold its error code.
const MAX_STATUS_BYTES: usize = 32;

/// Not `Debug`, since it may hold a password.
#[derive(Clone)]
pub struct Node {
    pub address: Address,
    access: Arc<Access>,
}

/// What a backend's URL says beside its address. The members that it announces inherit it.
#[derive(Default)]
struct Access {
    user: Option<Vec<u8>>,
    password: Option<Vec<u8>>,
    database: u32,
}

impl Default for Node {
    fn default() -> Self {
        Self {
            address: Address::new("127.0.0.1", 6379),
            access: Arc::default(),
        }
    }
}

impl Node {
    pub fn from_url(url: &str) -> Result<Self, SettingError> {
        let config = Config::from_url(url).map_err(|error| SettingError(error.to_string()))?;
        let decode = |secret: Secret| secret.bytes().collect();
        Ok(Self {
            address: Address::new(config.address.host, config.address.port),
            access: Arc::new(Access {
                user: config.login.user().map(decode),
                password: config.login.password().map(decode),
                database: config.settings.database(),
            }),
        })
    }

    /// Another server, with the same login.
    pub fn sibling(&self, address: Address) -> Self {
        let access = Arc::clone(&self.access);
        Self { address, access }
    }

    /// A connection that is logged in and has no reply outstanding.
    pub async fn connect(&self) -> Result<TcpStream, Ending> {
        let (Address { host, port }, access) = (&self.address, &self.access);
        let connect = async {
            let mut server = TcpStream::connect((host.as_str(), *port)).await?;
            server.set_nodelay(true)?;
            if let Some(password) = access.password.as_deref() {
                run(&mut server, "AUTH", (access.user.as_deref(), password)).await?;
            }
            if access.database != 0 {
                run(&mut server, "SELECT", access.database).await?;
            }
            Ok(server)
        };
        let timed = timeout(CONNECT_TIMEOUT, connect).await;
        timed.map_err(io::Error::from)?
    }

    /// Runs the bridge's own commands, on a connection of their own.
    pub async fn with_client<T>(&self, body: impl AsyncFnOnce(Client<'_>) -> T) -> T {
        let (Address { host, port }, access) = (&self.address, &self.access);
        let mut config = Config::new(host, *port).with_protocol(Protocol::Resp2);
        if let Some(password) = &access.password {
            config = config.with_credentials(access.user.as_deref(), password);
        }
        let config = config.with_retry(RetryPolicy::DEFAULT.with_max_tries(1));
        let mut resources = Box::new(Resources::<4, 1024, 4096>::new());
        let seed = fastrand::u64(..);
        let (client, mut runner) =
            resplet_embassy::new(HostConnector, config, &mut resources, seed);
        tokio::select! {
            output = body(client) => output,
            never = runner.run() => match never {},
        }
    }
}

async fn run(
    server: &mut TcpStream,
    command: &'static str,
    arguments: impl Arguments,
) -> Result<(), Ending> {
    let words = (command, arguments);
    let mut request = vec![0; encoded_len(&words)];
    encode(&mut request, &words).expect("the buffer was measured");
    server.write_all(&request).await?;
    expect_ok(server, command).await
}

/// Reads `+OK` and not a byte more. Of an error it keeps only the code, as the rest may quote the
/// password.
async fn expect_ok(server: &mut TcpStream, command: &'static str) -> Result<(), Ending> {
    let mut status = Vec::new();
    while !status.ends_with(CRLF) && status.len() < MAX_STATUS_BYTES {
        status.push(server.read_u8().await?);
    }
    let code = match &status[..] {
        b"+OK\r\n" => return Ok(()),
        [b'-', error @ ..] => {
            let code = error.iter().take_while(|byte| byte.is_ascii_uppercase());
            code.copied().map(char::from).collect()
        }
        _ => "an unexpected reply".into(),
    };
    Err(Ending::LoginRefused { command, code })
}
