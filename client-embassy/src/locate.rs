//! Which address a link dials.

use embassy_sync::blocking_mutex::raw::RawMutex;
use resplet_core::{Cause, command::Routes, config::Address, session::Host};

use crate::Handle;

/// Finds a link's server. It is a type so that a client of one server keeps no name in its runner.
pub trait Locate {
    /// What a connection keeps of its server's name.
    type Place;

    fn locate(&self, client: Handle<'_, impl RawMutex>, link: usize) -> Result<Self::Place, Cause>;

    fn address<'a>(&self, place: &'a Self::Place, configured: Address<'a>) -> Address<'a>;
}

/// Every link dials the configured address.
pub struct Configured;

impl Locate for Configured {
    type Place = ();

    fn locate(&self, _: Handle<'_, impl RawMutex>, _: usize) -> Result<(), Cause> {
        Ok(())
    }

    fn address<'a>(&self, (): &(), configured: Address<'a>) -> Address<'a> {
        configured
    }
}

/// Each link dials the node that it has been lent to, at the address that this gives for it.
#[derive(Clone, Copy)]
pub struct Announced<'a>(pub(crate) &'a (dyn Fn(Address<'_>) -> Address<'_> + Sync));

impl Locate for Announced<'_> {
    /// A copy, as the connector needs it outside the lock.
    type Place = (Host, u16);

    fn locate(&self, client: Handle<'_, impl RawMutex>, link: usize) -> Result<Self::Place, Cause> {
        let place = client.with_atlas(|atlas| {
            let address = atlas.node_of_link(link)?.address;
            Some((Host::new(address.host.as_bytes())?, address.port))
        });
        place.flatten().ok_or(Cause::UnknownNode)
    }

    fn address<'a>(&self, (host, port): &'a Self::Place, configured: Address<'a>) -> Address<'a> {
        let mut address = (self.0)(Address::new(host.as_str(), *port));
        // Neither a node nor a rewrite can take TLS away.
        address.tls |= configured.tls;
        address
    }
}
