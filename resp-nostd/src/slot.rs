//! Which cluster slot a key belongs to.

use crc::{CRC_16_XMODEM, Crc, Table};

/// The number of slots in a cluster.
pub const SLOT_COUNT: u16 = 16384;

/// Whether to read many bytes a step. The tables for that take 8 KiB, too much for firmware or for
/// a page to download.
const WIDE: bool = cfg!(target_pointer_width = "64");

/// The cluster slot of `key`: the CRC16 of its [`hash_tag`], or else of all of it, modulo
/// [`SLOT_COUNT`].
#[inline]
pub fn key_slot(key: &[u8]) -> u16 {
    let hashed = hash_tag(key).unwrap_or(key);
    let crc = if WIDE {
        crc_by_blocks(hashed)
    } else {
        crc_by_bytes(hashed)
    };
    crc % SLOT_COUNT
}

/// What stands between the first `{` of `key` and the next `}`, unless that is nothing.
#[inline]
pub fn hash_tag(key: &[u8]) -> Option<&[u8]> {
    let after = key.get(find(key, b'{')? + 1..)?;
    let tag = after.get(..find(after, b'}')?)?;
    (!tag.is_empty()).then_some(tag)
}

#[inline]
fn find(mut bytes: &[u8], wanted: u8) -> Option<usize> {
    const ONES: u64 = u64::from_ne_bytes([1; 8]);
    let mut skipped = 0;
    while WIDE && let Some((word, rest)) = bytes.split_first_chunk() {
        // A match becomes a zero byte, and the first of those is the first to borrow.
        let word = u64::from_le_bytes(*word) ^ (ONES * u64::from(wanted));
        let matches = word.wrapping_sub(ONES) & !word & (ONES << 7);
        if matches != 0 {
            return Some(skipped + matches.trailing_zeros() as usize / 8);
        }
        (bytes, skipped) = (rest, skipped + 8);
    }
    Some(skipped + bytes.iter().position(|&byte| byte == wanted)?)
}

/// CRC-16/XMODEM with no table: each shift is one term of its polynomial, x^12 + x^5 + 1.
fn crc_by_bytes(bytes: &[u8]) -> u16 {
    bytes.iter().fold(0, |crc, &byte| {
        let mut quotient = (crc >> 8) ^ u16::from(byte);
        quotient ^= quotient >> 4;
        (crc << 8) ^ (quotient << 12) ^ (quotient << 5) ^ quotient
    })
}

/// CRC-16/XMODEM, 16 bytes a step.
#[inline]
fn crc_by_blocks(bytes: &[u8]) -> u16 {
    static CRC: Crc<u16, Table<16>> = Crc::<u16, Table<16>>::new(&CRC_16_XMODEM);
    // Table `n` holds the CRC of a byte with `n` zeros behind it, and a CRC is the XOR of those of
    // its bytes. So no look-up waits for the one before.
    let block_crc = |block: &[u8]| {
        let lookups = block.iter().rev().zip(CRC.table());
        lookups.fold(0, |crc, (&byte, table)| crc ^ table[usize::from(byte)])
    };
    // The odd bytes go first, while there is no CRC to carry into them. `Crc::checksum` takes them
    // last and one by one, which is slow for a short tag.
    let (odd, blocks) = bytes.as_rchunks::<16>();
    blocks
        .iter()
        .fold(block_crc(odd), |crc, [first, second, rest @ ..]| {
            let [high, low] = crc.to_be_bytes();
            let [.., second_table, first_table] = CRC.table();
            block_crc(rest)
                ^ first_table[usize::from(first ^ high)]
                ^ second_table[usize::from(second ^ low)]
        })
}

#[cfg(test)]
mod tests {
    use super::{crc_by_blocks, crc_by_bytes};

    /// The tests of the public API reach only the form that the host uses.
    #[test]
    fn firmware_and_host_agree() {
        let bytes: [u8; 256] = core::array::from_fn(|index| (index * 167) as u8);
        for start in 0..bytes.len() {
            assert_eq!(
                crc_by_bytes(&bytes[start..]),
                crc_by_blocks(&bytes[start..])
            );
        }
    }
}
