//! Copies a string and looks for what JSON must escape, in one pass of 16 bytes at a time.

#[inline(always)]
pub fn needs_escape(byte: u8) -> bool {
    byte < b' ' || byte == b'"' || byte == b'\\'
}

/// Copies between slices of one length, and says whether the bytes can stand in a JSON string.
///
/// The first and the last bytes are taken as blocks that may overlap the others, so that none are
/// left to take one by one.
#[inline(always)]
pub fn copy_if_plain(to: &mut [u8], from: &[u8]) -> bool {
    if let (Some(to_last), Some(last)) = (to.last_chunk_mut(), from.last_chunk()) {
        *to_last = *last;
        let mut plain = is_plain(u128::from_le_bytes(*last));
        let blocks = from[..from.len() - 1].as_chunks().0;
        for (to, block) in to.as_chunks_mut().0.iter_mut().zip(blocks) {
            *to = *block;
            plain &= is_plain(u128::from_le_bytes(*block));
        }
        plain
    } else if let Some([first, last]) = copy_ends(to, from) {
        let (first, last) = (u64::from_le_bytes(first), u64::from_le_bytes(last));
        is_plain(u128::from(first) | u128::from(last) << 64)
    } else if let Some([first, last]) = copy_ends(to, from) {
        let (first, last) = (u32::from_le_bytes(first), u32::from_le_bytes(last));
        let both = u128::from(first) | u128::from(last) << 32;
        is_plain(both | both << 64)
    } else {
        to.iter_mut().zip(from).all(|(to, &from)| {
            *to = from;
            !needs_escape(from)
        })
    }
}

#[inline(always)]
fn copy_ends<const N: usize>(to: &mut [u8], from: &[u8]) -> Option<[[u8; N]; 2]> {
    let (first, last) = (*from.first_chunk()?, *from.last_chunk()?);
    *to.first_chunk_mut()? = first;
    *to.last_chunk_mut()? = last;
    Some([first, last])
}

#[cfg(target_feature = "simd128")]
#[inline(always)]
fn is_plain(block: u128) -> bool {
    use core::arch::wasm32::{u8x16_eq, u8x16_lt, u8x16_splat, u64x2, v128_any_true, v128_or};

    let bytes = u64x2(block as u64, (block >> 64) as u64);
    let quote = u8x16_eq(bytes, u8x16_splat(b'"'));
    let backslash = u8x16_eq(bytes, u8x16_splat(b'\\'));
    let control = u8x16_lt(bytes, u8x16_splat(b' '));
    !v128_any_true(v128_or(control, v128_or(quote, backslash)))
}

#[cfg(not(target_feature = "simd128"))]
fn is_plain(block: u128) -> bool {
    !block.to_le_bytes().into_iter().any(needs_escape)
}
