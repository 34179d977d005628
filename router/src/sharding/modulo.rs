//! A hash modulo the number of servers.

use core::num::NonZeroU16;

use super::{Sharding, crc32};

/// Places a key by its hash modulo the number of servers. Changing that number moves most keys.
#[derive(Clone, Copy, Debug)]
pub struct Modulo {
    servers: NonZeroU16,
    hash: fn(&[u8]) -> u64,
}

impl Modulo {
    /// Uses zlib's CRC-32 of the whole key.
    pub const fn new(servers: NonZeroU16) -> Self {
        Self::with_hash(servers, |key| crc32(key).into())
    }

    /// Uses the hash that the fleet's other clients use.
    pub const fn with_hash(servers: NonZeroU16, hash: fn(&[u8]) -> u64) -> Self {
        Self { servers, hash }
    }
}

impl Sharding for Modulo {
    fn shard(&self, key: &[u8]) -> usize {
        ((self.hash)(key) % u64::from(self.servers.get())) as usize
    }
}
