//! Placing keys in sharded fleets.

use std::num::NonZeroU16;

use resplet_router::sharding::{
    Codis, Jedis, JedisHash, JedisVersion, Modulo, Point, Ring, RingError, Scheme, Shard, Sharding,
    Twemproxy, codis_slot,
};

const UNNAMED: [Shard; 3] = [
    Shard::new("a:1"),
    Shard::new("b:1"),
    Shard::new("c:1").weight(2),
];
const NAMED: [Shard; 3] = [
    UNNAMED[0].name("alpha"),
    UNNAMED[1].name("beta"),
    UNNAMED[2].name("gamma"),
];
const TAGGED_JEDIS: Jedis = Jedis {
    key_tags: true,
    ..Jedis::DEFAULT
};
const TAGGED_TWEMPROXY: Twemproxy = Twemproxy {
    hash_tag: Some(*b"{}"),
    ..Twemproxy::X86
};

fn ring<S: Scheme>(scheme: S, shards: &[Shard]) -> Ring<S, Vec<Point>> {
    Ring::build(scheme, shards, vec![Point::EMPTY; 1000]).unwrap()
}

#[test]
fn rings_agree_with_recorded_placements() {
    let old = Jedis {
        version: JedisVersion::Before2_10,
        ..Jedis::DEFAULT
    };
    let columns: [&dyn Sharding; 5] = [
        &ring(Jedis::DEFAULT, &UNNAMED),
        &ring(TAGGED_JEDIS, &UNNAMED),
        &ring(Jedis::DEFAULT, &NAMED),
        &ring(old, &NAMED),
        &ring(TAGGED_TWEMPROXY, &NAMED),
    ];
    let lines = include_str!("data/placements.tsv").lines();
    let rows: Vec<_> = lines.filter(|line| !line.starts_with('#')).collect();
    assert_eq!(rows.len(), 100);
    for row in rows {
        let (key, expected) = row.split_once('\t').unwrap();
        let found = columns.map(|ring| ring.shard(key.as_bytes()).to_string());
        assert_eq!(found.join("\t"), expected, "{key}");
    }
}

#[test]
fn a_key_goes_to_the_point_at_or_after_it_and_wraps() {
    let hash = Twemproxy::X86.hash(b"k");
    for (points, expected) in [
        ([Point(hash - 1, 0), Point(hash, 1), Point(hash + 1, 2)], 1),
        ([Point(0, 0), Point(hash - 1, 1), Point(hash + 1, 2)], 2),
        ([Point(0, 7), Point(1, 1), Point(hash - 1, 2)], 7),
    ] {
        let ring = Ring::from_points(Twemproxy::X86, &points).unwrap();
        assert_eq!(ring.shard(b"k"), expected);
    }
}

#[test]
fn stored_points_must_be_a_ring() {
    let built = ring(Jedis::DEFAULT, &NAMED);
    let stored = Ring::from_points(Jedis::DEFAULT, built.points()).unwrap();
    assert_eq!(stored.points().len(), 640);
    assert!(Ring::from_points(Jedis::DEFAULT, &[]).is_none());
    assert!(Ring::from_points(Jedis::DEFAULT, &[Point(2, 0), Point(1, 0)]).is_none());
    assert_eq!(format!("{:?}", [Point(5, 1)]), "[Point(5, 1)]");
    assert_eq!(size_of::<Point>(), 10);
}

#[test]
fn of_equal_jedis_points_the_later_server_wins() {
    let ring = ring(Jedis::DEFAULT, &[NAMED[0], NAMED[0]]);
    assert!((0..=255).all(|byte| ring.shard(&[byte]) == 1));
}

#[test]
fn jedis_md5_is_the_first_word_of_the_digest() {
    let md5 = Jedis {
        hash: JedisHash::Md5,
        ..Jedis::DEFAULT
    };
    // RFC 1321: the digest of "abc" begins 90 01 50 98.
    assert_eq!(md5.hash(b"abc"), 0x9850_0190);
    let first_label = Point(md5.hash(b"SHARD-0-NODE-0"), 0);
    assert!(ring(md5, &UNNAMED).points().contains(&first_label));
}

#[test]
fn jedis_tags_follow_its_pattern() {
    for (key, hashed) in [
        ("a{b}{c}", "b"),
        ("{}", "{}"),
        ("a{}b}", "}b"),
        ("{{a}}", "{a"),
        ("{a", "{a"),
        ("{é}", "é"),
        ("{a\nb}", "{a\nb}"),
        ("{a\r{b}", "b"),
        ("{a\u{85}}{b}", "b"),
        ("{\u{2028}}{\u{2029}}{b}", "b"),
    ] {
        let expected = Jedis::DEFAULT.hash(hashed.as_bytes());
        assert_eq!(TAGGED_JEDIS.hash(key.as_bytes()), expected, "{key:?}");
    }
}

#[test]
fn twemproxy_hashes_by_its_machines_char() {
    assert_eq!(Twemproxy::X86.hash(b"apple"), 1_488_911_807);
    assert_eq!(Twemproxy::X86.hash("é".as_bytes()), 3_033_280_513);
    assert_eq!(Twemproxy::ARM.hash("é".as_bytes()), 3_071_811_073);
    assert_eq!(Twemproxy::X86.hash(b""), 0);
}

#[test]
fn twemproxy_leaves_out_memcacheds_port() {
    let ring = ring(Twemproxy::X86, &[Shard::new("server1:11211")]);
    for hash in [3_853_726_576, 2_667_054_752] {
        assert!(ring.points().contains(&Point(hash, 0)));
    }
}

#[test]
fn twemproxy_rounds_some_fleets_down() {
    let is_short = |&n: &usize| Twemproxy::X86.point_count(&vec![NAMED[0]; n]) != Ok(160 * n);
    let short: Vec<_> = (1..=100).filter(is_short).collect();
    assert_eq!(short, [25, 47, 50, 55, 61, 71, 94, 100]);
}

#[test]
fn a_ring_that_cannot_be_built_says_why() {
    fn refusal(scheme: impl Scheme, shards: &[Shard]) -> Option<RingError> {
        Ring::build(scheme, shards, [Point::EMPTY; 639]).err()
    }
    let (one, long) = (UNNAMED[0], "n".repeat(Jedis::MAX_NAME_LEN + 1));
    for (shards, expected) in [
        (&NAMED[..], RingError::BufferTooSmall { needed: 640 }),
        (&[], RingError::Empty),
        (&[one.weight(0)], RingError::Empty),
        (&[one.weight(u32::MAX)], RingError::TooLarge),
        (&vec![one; 65_536], RingError::TooLarge),
        (&[one, one.name(&long)], RingError::NameTooLong { shard: 1 }),
    ] {
        assert_eq!(refusal(Jedis::DEFAULT, shards), Some(expected));
    }
    for (shards, expected) in [
        (&[][..], RingError::Empty),
        (&[one, one.weight(0)], RingError::ZeroWeight { shard: 1 }),
        (&[one, one.weight(u32::MAX)], RingError::TooLarge),
    ] {
        assert_eq!(refusal(Twemproxy::X86, shards), Some(expected));
    }
}

#[test]
fn codis_looks_up_the_slot_of_the_tag() {
    // The CRC-32 of "123456789" is 0xCBF43926.
    assert_eq!(codis_slot(b"123456789"), 0x126);
    assert_eq!(codis_slot(b"a{123456789}{b}"), 0x126);
    assert_eq!(codis_slot(b"a{}b"), 0);
    assert_ne!(codis_slot(b"{123456789"), 0x126);
    let mut table = [0; 1024];
    table[0x126] = 7;
    assert_eq!(Codis(&table).shard(b"123456789"), 7);
    assert_eq!(Codis(table).shard(b"{}"), 0);
}

#[test]
fn modulo_divides_the_hash() {
    let servers = NonZeroU16::new(7).unwrap();
    assert_eq!(Modulo::new(servers).shard(b"123456789"), 0xCBF4_3926 % 7);
    let by_length = Modulo::with_hash(servers, |key| key.len() as u64);
    assert_eq!(by_length.shard(b"123456789"), 2);
}
