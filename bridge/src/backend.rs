//! Dialling the server, and logging in before anything is forwarded.

use std::time::Duration;
use std::{fmt, io};

use resp_nostd::{Arguments, CRLF, encode, encoded_len};
use resplet_core::config::{Config, Secret};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;
use tokio::time::timeout;

use crate::SettingError;
use crate::ending::Ending;

/// For the name lookup, the connection and the login together.
const CONNECT_TIMEOUT: Duration = Duration::from_secs(5);

/// Enough of a reply to a login to hold its error code.
const MAX_STATUS_BYTES: usize = 32;

/// The server. Not `Debug`, since it may hold a password.
pub struct Backend {
    host: String,
    port: u16,
    /// The commands that open each connection, by name and encoded.
    login: Vec<(&'static str, Vec<u8>)>,
}

impl Default for Backend {
    fn default() -> Self {
        Self {
            host: "127.0.0.1".into(),
            port: 6379,
            login: Vec::new(),
        }
    }
}

impl Backend {
    pub fn from_url(url: &str) -> Result<Self, SettingError> {
        let config = Config::from_url(url).map_err(|error| SettingError(error.to_string()))?;
        let mut backend = Self {
            host: config.address.host.into(),
            port: config.address.port,
            login: Vec::new(),
        };
        let decode = |secret: Secret| secret.bytes().collect::<Vec<_>>();
        let user = config.login.user().map(decode);
        if let Some(password) = config.login.password().map(decode) {
            backend.log_in_with("AUTH", (user.as_deref(), password.as_slice()));
        }
        let database = config.settings.database();
        if database != 0 {
            backend.log_in_with("SELECT", database);
        }
        Ok(backend)
    }

    fn log_in_with(&mut self, command: &'static str, arguments: impl Arguments) {
        let words = (command, arguments);
        let mut request = vec![0; encoded_len(&words)];
        encode(&mut request, &words).expect("the buffer was measured");
        self.login.push((command, request));
    }

    /// A connection that is logged in and has no reply outstanding.
    pub async fn connect(&self) -> Result<TcpStream, Ending> {
        let connect = async {
            let mut server = TcpStream::connect((self.host.as_str(), self.port)).await?;
            server.set_nodelay(true)?;
            for (command, request) in &self.login {
                server.write_all(request).await?;
                expect_ok(&mut server, command).await?;
            }
            Ok(server)
        };
        let timed = timeout(CONNECT_TIMEOUT, connect).await;
        timed.map_err(io::Error::from)?
    }
}

/// Where the server is, without the credentials.
impl fmt::Display for Backend {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} port {}", self.host, self.port)
    }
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
