//! Checks RSA signatures, after RFC 8017. The `rsa` crate needs a heap.
//!
//! Everything here is public, so nothing needs to take constant time.

use core::iter::repeat_n;

use crypto_bigint::{
    Encoding, U2048, U4096, Uint,
    modular::runtime_mod::{DynResidue, DynResidueParams},
};
use pkcs1::{RsaPublicKey, der::Decode};
use sha2::{Digest, digest::const_oid::AssociatedOid};

const MAX_LEN: usize = U4096::BYTES;
const MIN_LEN: usize = U2048::BYTES;

/// RSASSA-PKCS1-v1_5. The block is compared with the one that is expected, and never parsed.
pub(super) fn pkcs1<D: Digest + AssociatedOid>(
    key: &[u8],
    message: &[u8],
    signature: &[u8],
) -> Option<()> {
    let mut buffer = [0; MAX_LEN];
    let block = open(key, signature, &mut buffer)?;
    let (oid, hash) = (D::OID, D::digest(message));
    let (oid_len, hash_len) = (oid.as_bytes().len() as u8, hash.len() as u8);
    let digest_info = [
        &[
            0x30,
            oid_len + hash_len + 8,
            0x30,
            oid_len + 4,
            0x06,
            oid_len,
        ],
        oid.as_bytes(),
        &[0x05, 0x00, 0x04, hash_len],
        &hash,
    ];
    let digest_info = digest_info.into_iter().flatten();
    let padding = repeat_n(&0xff, block.len() - 3 - digest_info.clone().count());
    let expected = [0, 1].iter().chain(padding).chain(&[0]).chain(digest_info);
    expected.eq(&*block).then_some(())
}

/// RSASSA-PSS, with MGF1 and a salt as long as the hash.
pub(super) fn pss<D: Digest>(key: &[u8], message: &[u8], signature: &[u8]) -> Option<()> {
    let hash_len = <D as Digest>::output_size();
    let mut buffer = [0; MAX_LEN];
    let [body @ .., 0xbc] = open(key, signature, &mut buffer)? else {
        return None;
    };
    let (data, hash) = body.split_at_mut_checked(body.len() - hash_len)?;
    // The block has one bit less than the modulus.
    (*data.first()? < 0x80).then_some(())?;
    for (counter, chunk) in (0_u32..).zip(data.chunks_mut(hash_len)) {
        let mask = D::new_with_prefix(&hash).chain_update(counter.to_be_bytes());
        chunk
            .iter_mut()
            .zip(mask.finalize())
            .for_each(|(byte, mask)| *byte ^= mask);
    }
    *data.first_mut()? &= 0x7f;
    let ([zeros @ .., 1], salt) = data.split_at_checked(data.len() - hash_len)? else {
        return None;
    };
    let expected = D::new_with_prefix([0; 8]).chain_update(D::digest(message));
    let expected = expected.chain_update(salt).finalize();
    (zeros.iter().all(|byte| *byte == 0) && *expected == *hash).then_some(())
}

/// Raises the signature to the key's exponent, and gives a block as long as the modulus, which
/// must fill its bytes.
#[inline(never)]
fn open<'a>(key: &[u8], signature: &[u8], buffer: &'a mut [u8; MAX_LEN]) -> Option<&'a mut [u8]> {
    let key = RsaPublicKey::from_der(key).ok()?;
    let (modulus, exponent) = (key.modulus.as_bytes(), key.public_exponent.as_bytes());
    let is_odd = |number: &[u8]| number.last().is_some_and(|byte| byte % 2 == 1);
    let is_key =
        matches!(modulus, [0x80..=0xff, ..]) && modulus.len() >= MIN_LEN && is_odd(modulus);
    let is_exponent = exponent.len() <= 4 && exponent != [1] && is_odd(exponent);
    let is_signature = signature.len() == modulus.len() && signature < modulus;
    (is_key && is_exponent && is_signature).then_some(())?;

    let exponent = exponent
        .iter()
        .fold(0, |all, byte| all << 8 | u32::from(*byte));
    // The usual size has code of its own, which takes a quarter of the steps.
    match modulus.len() {
        MIN_LEN => raise::<{ U2048::LIMBS }>(signature, exponent, modulus, buffer),
        _ => raise::<{ U4096::LIMBS }>(signature, exponent, modulus, buffer),
    }
}

#[inline(never)]
fn raise<'a, const LIMBS: usize>(
    base: &[u8],
    exponent: u32,
    modulus: &[u8],
    buffer: &'a mut [u8],
) -> Option<&'a mut [u8]>
where
    Uint<LIMBS>: Encoding,
{
    let buffer = buffer.get_mut(..Uint::<LIMBS>::BYTES)?;
    let start = buffer.len().checked_sub(modulus.len())?;
    let mut number = |bytes| {
        buffer.get_mut(start..)?.copy_from_slice(bytes);
        Some(Uint::from_be_slice(buffer))
    };
    let modulus = DynResidueParams::new(&number(modulus)?);
    let base = DynResidue::new(&number(base)?, modulus);
    // The library's own `pow` keeps a table of 16 numbers on the stack.
    let mut power = base;
    for bit in (0..exponent.checked_ilog2()?).rev() {
        let factor = power;
        multiply(&mut power, &factor);
        if exponent >> bit & 1 == 1 {
            multiply(&mut power, &base);
        }
    }
    buffer.copy_from_slice(power.retrieve().to_be_bytes().as_ref());
    buffer.get_mut(start..)
}

/// Out of line, so that its temporaries take the stack once.
#[inline(never)]
fn multiply<const LIMBS: usize>(product: &mut DynResidue<LIMBS>, factor: &DynResidue<LIMBS>) {
    *product *= factor;
}
