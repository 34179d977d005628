//! Which cluster slot a key belongs to.

use crc::{CRC_16_XMODEM, Crc, NoTable};

/// The number of slots in a cluster.
pub const SLOT_COUNT: u16 = 16384;

/// The cluster slot of `key`.
pub fn key_slot(key: &[u8]) -> u16 {
    const CRC: Crc<u16, NoTable> = Crc::<u16, NoTable>::new(&CRC_16_XMODEM);
    CRC.checksum(hash_tag(key).unwrap_or(key)) % SLOT_COUNT
}

/// What stands between the first `{` of `key` and the next `}`, unless that is nothing.
pub fn hash_tag(key: &[u8]) -> Option<&[u8]> {
    let after = key.get(key.iter().position(|&byte| byte == b'{')? + 1..)?;
    let tag = after.get(..after.iter().position(|&byte| byte == b'}')?)?;
    (!tag.is_empty()).then_some(tag)
}
