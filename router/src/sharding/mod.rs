//! Placing keys on servers that know nothing of each other.

/// A rule that places each key on one server of a fleet.
pub trait Sharding {
    /// The position, in the user's list of servers, of the one that holds `key`.
    fn shard(&self, key: &[u8]) -> usize;
}
