//! The settings, each checked in one place whether it comes from a flag or a file.

use std::collections::BTreeMap;
use std::net::{Ipv4Addr, SocketAddr};
use std::path::Path;

use crate::backend::{Address, Node};
use crate::files::Files;
use crate::policy::Policy;

/// How a [`Bridge`](crate::Bridge) is set up. Every value that it holds is valid.
pub struct Settings {
    pub(crate) listen: SocketAddr,
    pub(crate) backends: Vec<Node>,
    pub(crate) rewrites: BTreeMap<Address, Address>,
    pub(crate) policy: Policy,
    pub(crate) files: Option<Files>,
}

/// Why a value cannot be used. It never quotes the backend's URL.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct SettingError(pub(crate) String);

impl Default for Settings {
    /// Listens on `127.0.0.1:7379` for the server at `127.0.0.1:6379`.
    fn default() -> Self {
        Self {
            listen: (Ipv4Addr::LOCALHOST, 7379).into(),
            backends: vec![Node::default()],
            rewrites: BTreeMap::new(),
            policy: Policy::default(),
            files: None,
        }
    }
}

impl Settings {
    /// Listens on this loopback address, such as `127.0.0.1:0`, `[::1]:7379` or `localhost:7379`.
    pub fn set_listen(&mut self, address: &str) -> Result<(), SettingError> {
        let numeric = address.trim().to_ascii_lowercase();
        let numeric = numeric.replace("localhost:", "127.0.0.1:");
        let address: SocketAddr = numeric.parse().map_err(|_| {
            SettingError("expected an IP address and a port, such as 127.0.0.1:7379".into())
        })?;
        if !address.ip().is_loopback() {
            return Err(SettingError(format!(
                "{} is not a loopback address; the bridge has no authentication, so it listens \
                 only on addresses such as 127.0.0.1 and [::1]",
                address.ip()
            )));
        }
        self.listen = address;
        Ok(())
    }

    /// Relays to the server at this `redis://` URL, logging in and selecting a database as it says.
    pub fn set_backend(&mut self, url: &str) -> Result<(), SettingError> {
        self.backends = vec![Node::from_url(url)?];
        Ok(())
    }

    /// Also relays to this server: another seed of the cluster, or another shard of the fleet.
    pub fn add_backend(&mut self, url: &str) -> Result<(), SettingError> {
        self.backends.push(Node::from_url(url)?);
        Ok(())
    }

    /// Dials `actual` for the member that the cluster announces as `announced`.
    pub fn rewrite(&mut self, announced: &str, actual: &str) -> Result<(), SettingError> {
        self.rewrites.insert(announced.parse()?, actual.parse()?);
        Ok(())
    }

    /// Also forwards this command (`flushdb`) or subcommand (`CONFIG GET`).
    pub fn allow(&mut self, command: &str) -> Result<(), SettingError> {
        self.policy.allow(command)
    }

    /// Serves the files in this folder.
    pub fn set_static(&mut self, folder: &Path) -> Result<(), SettingError> {
        self.files = Some(Files::open(folder)?);
        Ok(())
    }
}
