//! Asking a server for the members of its cluster.

use std::time::Duration;

use resplet_core::reply::Value;
use resplet_embassy::Error;
use tokio::time::timeout;
use tokio_rustls::TlsConnector;

use super::client::with_client;
use super::{Address, Node};

const TIMEOUT: Duration = Duration::from_secs(2);

/// Every name by which `node` may send a page to a member: none if it is in no cluster, and `None`
/// if it does not answer.
pub async fn announced_by(node: &Node, tls: &TlsConnector) -> Option<Vec<Address>> {
    // Only SLOTS has the names that the cluster prefers, and only NODES has a member that is just
    // being given its first slot.
    let ask = with_client(node, tls, async |redis| {
        let slots = redis.call::<Value>(("CLUSTER", "SLOTS")).await;
        let nodes = redis.call::<String>(("CLUSTER", "NODES")).await;
        (slots, nodes)
    });
    match timeout(TIMEOUT, ask).await.ok()? {
        (Ok(slots), nodes) => {
            let nodes = nodes.unwrap_or_default();
            let members = nodes.lines().flat_map(names_in_line);
            Some(members.chain(owners(&slots)).collect())
        }
        (Err(Error::Server(error)), _) if error.as_bytes().starts_with(b"ERR") => Some(Vec::new()),
        _ => None,
    }
}

/// The primaries and replicas in a reply to `CLUSTER SLOTS`.
fn owners(slots: &Value) -> impl Iterator<Item = Address> {
    fn items(value: &Value) -> &[Value] {
        match value {
            Value::List(items) => items,
            _ => &[],
        }
    }
    let owners = items(slots).iter().flat_map(items);
    owners.filter_map(|owner| match items(owner) {
        [host, Value::Integer(port), ..] => {
            let host = host.as_str().unwrap_or_default();
            Some(Address::new(host, u16::try_from(*port).ok()?))
        }
        _ => None,
    })
}

/// Reads `id ip:port@bus[,hostname] flags ..` from `CLUSTER NODES`.
fn names_in_line(line: &str) -> Vec<Address> {
    let [_, endpoint, flags, ..] = line.split(' ').collect::<Vec<_>>()[..] else {
        return Vec::new();
    };
    let mut names = endpoint.split(['@', ',']);
    let address = names.next().and_then(|text| text.parse::<Address>().ok());
    // Such a node has not shown that it belongs to the cluster.
    let is_stranger = flags.contains("handshake") || flags.contains("noaddr");
    let Some(address) = address.filter(|_| !is_stranger) else {
        return Vec::new();
    };
    let hostname = names.nth(1).filter(|name| !name.is_empty());
    let named = hostname.map(|name| Address::new(name, address.port));
    named.into_iter().chain([address]).collect()
}
