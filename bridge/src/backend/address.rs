//! A server's host and port.

use std::fmt;
use std::str::FromStr;

use crate::SettingError;

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Address {
    /// In lower case, and without brackets. A cluster may announce an empty one.
    pub host: String,
    pub port: u16,
}

impl Address {
    pub fn new(host: &str, port: u16) -> Self {
        let host = host.trim_matches(['[', ']']).to_ascii_lowercase();
        Self { host, port }
    }
}

impl FromStr for Address {
    type Err = SettingError;

    fn from_str(text: &str) -> Result<Self, SettingError> {
        let is_host_byte = |byte: u8| byte.is_ascii_alphanumeric() || b".-_:[]".contains(&byte);
        let parts = text.trim().rsplit_once(':');
        let address = parts
            .filter(|(host, _)| host.len() <= 255 && host.bytes().all(is_host_byte))
            .and_then(|(host, port)| Some(Self::new(host, port.parse().ok()?)));
        address.ok_or_else(|| SettingError("expected host:port, such as 10.0.0.7:6379".into()))
    }
}

impl fmt::Display for Address {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.host.contains(':') {
            true => write!(f, "[{}]:{}", self.host, self.port),
            false => write!(f, "{}:{}", self.host, self.port),
        }
    }
}
