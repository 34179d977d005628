//! SHA-1 as FIPS 180-4 defines it, which names scripts.
//!
//! The crates that can compute it at compile time unroll its 80 rounds, and are three times as large.

#![expect(
    clippy::indexing_slicing,
    reason = "each index is tested, or a remainder"
)]

const BLOCK: usize = 64;

/// The digest of `message`, in lower-case hexadecimal.
pub(super) const fn hex(message: &[u8]) -> [u8; 40] {
    let mut state = [
        0x6745_2301,
        0xEFCD_AB89,
        0x98BA_DCFE,
        0x1032_5476,
        0xC3D2_E1F0,
    ];
    let bits = (message.len() as u64 * 8).to_be_bytes();
    let end = (message.len() + 1 + bits.len()).next_multiple_of(BLOCK);
    let (mut words, mut at) = ([0_u32; 16], 0);
    while at < end {
        let byte = match at + bits.len() {
            _ if at < message.len() => message[at],
            _ if at == message.len() => 0x80,
            reach if reach < end => 0,
            _ => bits[at % 8],
        };
        words[at / 4 % 16] = words[at / 4 % 16] << 8 | byte as u32;
        at += 1;
        if at % BLOCK == 0 {
            compress(&mut state, &mut words);
        }
    }
    let (mut hex, mut at) = ([0; 40], 0);
    while at < hex.len() {
        hex[at] = b"0123456789abcdef"[(state[at / 8] >> (28 - at % 8 * 4)) as usize % 16];
        at += 1;
    }
    hex
}

/// Mixes one block into `state`. `words` is the window over the message schedule.
const fn compress(state: &mut [u32; 5], words: &mut [u32; 16]) {
    let ([mut a, mut b, mut c, mut d, mut e], mut round) = (*state, 0);
    while round < 80 {
        let (mix, constant) = match round {
            ..20 => (b & c | !b & d, 0x5A82_7999),
            20..40 => (b ^ c ^ d, 0x6ED9_EBA1),
            40..60 => (b & c | b & d | c & d, 0x8F1B_BCDC),
            _ => (b ^ c ^ d, 0xCA62_C1D6),
        };
        let word = words[round % 16];
        let later = words[(round + 2) % 16] ^ words[(round + 8) % 16] ^ words[(round + 13) % 16];
        words[round % 16] = (word ^ later).rotate_left(1);
        let sum = a.rotate_left(5).wrapping_add(mix).wrapping_add(e);
        let next = sum.wrapping_add(constant).wrapping_add(word);
        (a, b, c, d, e) = (next, a, b.rotate_left(30), c, d);
        round += 1;
    }
    let (mixed, mut at) = ([a, b, c, d, e], 0);
    while at < mixed.len() {
        state[at] = state[at].wrapping_add(mixed[at]);
        at += 1;
    }
}
