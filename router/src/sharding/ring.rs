//! What all weighted hash rings share.

use core::cmp::Reverse;
use core::fmt;

use super::Sharding;

/// A server, as the fleet's other clients are told of it.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Shard<'a> {
    /// Its `host:port`, spelled as in their settings.
    pub address: &'a str,
    /// Its name, if they give it one.
    pub name: Option<&'a str>,
    /// Its share of the keys.
    pub weight: u32,
}

impl<'a> Shard<'a> {
    /// An unnamed server of weight 1.
    pub const fn new(address: &'a str) -> Self {
        Self {
            address,
            name: None,
            weight: 1,
        }
    }

    /// Sets its name.
    #[must_use]
    pub const fn name(mut self, name: &'a str) -> Self {
        self.name = Some(name);
        self
    }

    /// Sets its weight.
    #[must_use]
    pub const fn weight(mut self, weight: u32) -> Self {
        self.weight = weight;
        self
    }

    pub(super) fn total_weight(shards: &[Self]) -> Option<u32> {
        let mut weights = shards.iter().map(|shard| shard.weight);
        weights.try_fold(0, u32::checked_add)
    }
}

/// A hash on a ring and the position of its server, in 10 bytes. Its `Debug` form is Rust source.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(C, packed(2))]
pub struct Point(pub u64, pub u16);

impl Point {
    /// Unused room: all zeros.
    pub const EMPTY: Self = Self(0, 0);
}

/// One program's way of putting servers and keys on a [`Ring`].
pub trait Scheme {
    /// Where `key` lies.
    fn hash(&self, key: &[u8]) -> u64;

    /// How many points the ring of `shards` has.
    fn point_count(&self, shards: &[Shard<'_>]) -> Result<usize, RingError>;

    /// Calls `put` with the hash and the server's position for each of those points.
    fn points(&self, shards: &[Shard<'_>], put: impl FnMut(u64, usize));
}

/// Places a key on the server of the first point at or after its hash, in logarithmic time.
#[derive(Clone, Copy, Debug)]
pub struct Ring<S, P> {
    scheme: S,
    storage: P,
    len: usize,
}

impl<S: Scheme, P: AsRef<[Point]> + AsMut<[Point]>> Ring<S, P> {
    /// Computes the ring of `shards` into `storage`: an array, a `&mut` to one, a `Vec`.
    /// It needs [`Scheme::point_count`] points.
    pub fn build(scheme: S, shards: &[Shard<'_>], mut storage: P) -> Result<Self, RingError> {
        if shards.len() > usize::from(u16::MAX) {
            return Err(RingError::TooLarge);
        }
        let len = scheme.point_count(shards)?;
        if len == 0 {
            return Err(RingError::Empty);
        }
        let points = storage.as_mut().get_mut(..len);
        let points = points.ok_or(RingError::BufferTooSmall { needed: len })?;
        let mut room = points.iter_mut();
        scheme.points(shards, |hash, shard| {
            if let Some(point) = room.next() {
                *point = Point(hash, shard as u16);
            }
        });
        // Of equal points, Jedis keeps the later server's. twemproxy leaves it open.
        points.sort_unstable_by_key(|&Point(hash, shard)| (hash, Reverse(shard)));
        Ok(Self {
            scheme,
            storage,
            len,
        })
    }
}

impl<'a, S: Scheme + Copy> Ring<S, &'a [Point]> {
    /// A ring over the [`points`](Self::points) of one that was built earlier with the same
    /// `scheme`, such as by a build script. `None` if they are not sorted or there are none.
    pub const fn from_points(scheme: S, points: &'a [Point]) -> Option<Self> {
        let mut rest = points;
        while let [point, tail @ ..] = rest {
            match tail {
                [next, ..] if next.0 < point.0 => return None,
                _ => rest = tail,
            }
        }
        match points.len() {
            0 => None,
            len => Some(Self {
                scheme,
                storage: points,
                len,
            }),
        }
    }
}

impl<S, P: AsRef<[Point]>> Ring<S, P> {
    /// The points, sorted by hash.
    pub fn points(&self) -> &[Point] {
        self.storage.as_ref().get(..self.len).unwrap_or_default()
    }
}

impl<S: Scheme, P: AsRef<[Point]>> Sharding for Ring<S, P> {
    fn shard(&self, key: &[u8]) -> usize {
        let (hash, points) = (self.scheme.hash(key), self.points());
        let next = points.get(points.partition_point(|point| point.0 < hash));
        next.or(points.first()).map_or(0, |point| point.1.into())
    }
}

/// Why a [`Ring`] cannot be built.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum RingError {
    /// The storage is too short.
    BufferTooSmall {
        /// How many points it must hold.
        needed: usize,
    },
    /// There is no server with any weight.
    Empty,
    /// There are over 65,535 servers, or their weights overflow.
    TooLarge,
    /// twemproxy refuses a weight of 0.
    ZeroWeight {
        /// The server's position.
        shard: usize,
    },
    /// A name on a Jedis ring is over [`Jedis::MAX_NAME_LEN`](super::Jedis::MAX_NAME_LEN) bytes.
    NameTooLong {
        /// The server's position.
        shard: usize,
    },
}

impl fmt::Display for RingError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::BufferTooSmall { needed } => write!(f, "the ring needs room for {needed} points"),
            Self::Empty => f.write_str("the ring has no server with any weight"),
            Self::TooLarge => f.write_str("the ring has too many servers or too much weight"),
            Self::ZeroWeight { shard } => write!(f, "server {shard} has a weight of 0"),
            Self::NameTooLong { shard } => write!(f, "the name of server {shard} is too long"),
        }
    }
}

impl core::error::Error for RingError {}

/// Hashes `parts` run together and cut, as twemproxy cuts them, to 272 bytes.
pub(super) fn hash_label<T>(parts: &[&str], hash: impl FnOnce(&[u8]) -> T) -> T {
    let mut label = [0; 272];
    let mut len = 0;
    for (room, byte) in label.iter_mut().zip(parts.iter().flat_map(|it| it.bytes())) {
        *room = byte;
        len += 1;
    }
    hash(label.get(..len).unwrap_or_default())
}
