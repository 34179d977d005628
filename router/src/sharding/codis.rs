//! Codis's 1,024 slots.

use core::borrow::Borrow;

use super::{Sharding, crc32, enclosed};

/// The number of slots in a Codis fleet.
pub const CODIS_SLOT_COUNT: usize = 1024;

/// Places keys by a Codis fleet's table, or a reference to one: for each slot, the position of its
/// server in your list. Codis's operator manages that table, so no formula gives it.
#[derive(Clone, Copy, Debug)]
pub struct Codis<T>(pub T);

impl<T: Borrow<[u16; CODIS_SLOT_COUNT]>> Sharding for Codis<T> {
    #[expect(clippy::indexing_slicing, reason = "a slot is a remainder")]
    fn shard(&self, key: &[u8]) -> usize {
        self.0.borrow()[codis_slot(key)].into()
    }
}

/// The Codis slot of `key`. Unlike in Redis Cluster, an empty `{}` counts as a tag.
#[inline]
pub fn codis_slot(key: &[u8]) -> usize {
    crc32(enclosed(key, *b"{}").unwrap_or(key)) as usize % CODIS_SLOT_COUNT
}
