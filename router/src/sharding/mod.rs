//! Placing keys on servers that know nothing of each other, exactly as other programs do.

mod codis;
mod jedis;
mod modulo;
mod ring;
mod twemproxy;

pub use codis::{CODIS_SLOT_COUNT, Codis, codis_slot};
pub use jedis::{Jedis, JedisHash, JedisVersion};
pub use modulo::Modulo;
pub use ring::{Point, Ring, RingError, Scheme, Shard};
pub use twemproxy::Twemproxy;

/// A rule that places each key on one server of a fleet.
pub trait Sharding {
    /// The position, in the user's list of servers, of the one that holds `key`.
    fn shard(&self, key: &[u8]) -> usize;
}

/// CRC-32 as zlib computes it.
fn crc32(bytes: &[u8]) -> u32 {
    static CRC: crc::Crc<u32> = crc::Crc::<u32>::new(&crc::CRC_32_ISO_HDLC);
    CRC.checksum(bytes)
}

/// The MD5 digest, as little-endian words.
fn md5_words(bytes: &[u8]) -> [u32; 4] {
    let digest = u128::from_le_bytes(md5::compute(bytes).0);
    [0, 32, 64, 96].map(|shift| (digest >> shift) as u32)
}

/// What stands between the first `opener` and the next `closer`, even if that is nothing.
fn enclosed(key: &[u8], [opener, closer]: [u8; 2]) -> Option<&[u8]> {
    let after = key.splitn(2, |&byte| byte == opener).nth(1)?;
    after.get(..after.iter().position(|&byte| byte == closer)?)
}
