//! The ketama ring of twemproxy.

use super::ring::hash_label;
use super::{RingError, Scheme, Shard, enclosed, md5_words};

const POINTS_PER_DIGEST: usize = 4;

/// The [`Scheme`] of twemproxy with its defaults, `distribution: ketama` and `hash: fnv1a_64`, and
/// no server ejected: about 160 points a server. A server's name places it, or else its address.
#[derive(Clone, Copy, Debug)]
pub struct Twemproxy {
    /// The pool's `hash_tag`, such as `*b"{}"`.
    pub hash_tag: Option<[u8; 2]>,
    /// Whether C's `char` is signed where the proxy runs: true on x86, false on ARM Linux.
    /// It decides where keys with bytes beyond ASCII go.
    pub signed_char: bool,
}

impl Twemproxy {
    /// A proxy on x86, without a hash tag.
    pub const X86: Self = Self {
        hash_tag: None,
        signed_char: true,
    };

    /// A proxy on ARM Linux, without a hash tag.
    pub const ARM: Self = Self {
        hash_tag: None,
        signed_char: false,
    };
}

impl Scheme for Twemproxy {
    /// In spite of its name, twemproxy's `fnv1a_64` keeps 32 bits of its constants and its state.
    fn hash(&self, key: &[u8]) -> u64 {
        if key.is_empty() {
            return 0;
        }
        let tag = self.hash_tag.and_then(|marks| enclosed(key, marks));
        let hashed = tag.filter(|tag| !tag.is_empty()).unwrap_or(key);
        let widen = |&byte: &u8| match self.signed_char {
            true => byte as i8 as u32,
            false => byte.into(),
        };
        let step = |hash: u32, byte| (hash ^ widen(byte)).wrapping_mul(0x1B3);
        hashed.iter().fold(0x8422_2325, step).into()
    }

    fn point_count(&self, shards: &[Shard<'_>]) -> Result<usize, RingError> {
        if let Some(shard) = shards.iter().position(|shard| shard.weight == 0) {
            return Err(RingError::ZeroWeight { shard });
        }
        Shard::total_weight(shards).ok_or(RingError::TooLarge)?;
        Ok(digest_counts(shards).sum::<usize>() * POINTS_PER_DIGEST)
    }

    fn points(&self, shards: &[Shard<'_>], mut put: impl FnMut(u64, usize)) {
        let mut digits = itoa::Buffer::new();
        for (at, (shard, digests)) in shards.iter().zip(digest_counts(shards)).enumerate() {
            // Like libmemcached, it leaves memcached's usual port out.
            let address = shard.address.strip_suffix(":11211");
            let name = shard.name.or(address).unwrap_or(shard.address);
            for number in 0..digests {
                for hash in hash_label(&[name, "-", digits.format(number)], md5_words) {
                    put(hash.into(), at);
                }
            }
        }
    }
}

/// The types and the order are twemproxy's: rounding gives 25 equal servers 39 digests, not 40.
fn digest_counts(shards: &[Shard<'_>]) -> impl Iterator<Item = usize> {
    let total = Shard::total_weight(shards).unwrap_or(u32::MAX) as f32;
    shards.iter().map(move |shard| {
        let digests = shard.weight as f32 / total * 160.0 / 4.0 * shards.len() as f32;
        // twemproxy adds 1e-10 first, which is too little to lift an `f32` to a whole number.
        digests as usize
    })
}
