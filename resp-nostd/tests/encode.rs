//! The encoder and the headers.

mod support;

use fastrand::Rng;
use resp_nostd::{
    Arguments, BufferTooSmall, Header, Token, encode, encoded_len, put_short_argument,
};
use support::{edges, resp, tokens};

/// Encodes into a buffer of exactly the measured size.
fn encoded(command: impl Arguments) -> Vec<u8> {
    let mut buffer = vec![0; encoded_len(&command)];
    assert_eq!(encode(&mut buffer, &command), Ok(buffer.len()));
    buffer
}

#[test]
fn text_bytes_and_integers() {
    assert_eq!(encoded("PING"), resp("*1 $4 PING"));
    assert_eq!(encoded(("SET", b"k", -7)), resp("*3 $3 SET $1 k $2 -7"));
    assert_eq!(encoded(("SET", "é", "")), resp("*3 $3 SET $2 é $0 "));
}

#[test]
fn lists_and_options_are_flattened() {
    let pairs = [("a", 1_u16), ("b", 2)];
    assert_eq!(
        encoded(("MSET", &pairs[..])),
        resp("*5 $4 MSET $1 a $1 1 $1 b $1 2")
    );
    assert_eq!(
        encoded(("X", None::<&str>, Some(("EX", 5)))),
        resp("*3 $1 X $2 EX $1 5")
    );
}

#[test]
fn integers_are_exact() {
    let bulk = |text: String| resp(&format!("*1 ${} {text}", text.len()));
    for value in edges() {
        assert_eq!(encoded(value), bulk(value.to_string()));
        for signed in [value as i64, (value as i64).wrapping_neg()] {
            assert_eq!(encoded(signed), bulk(signed.to_string()));
        }
    }
    assert_eq!(encoded(i8::MIN), bulk(i8::MIN.to_string()));
}

#[test]
fn a_command_is_written_whole_or_not_at_all() {
    let command = ("SET", "key", 1234);
    let expected = resp("*3 $3 SET $3 key $4 1234");
    let needed = expected.len();
    let mut buffer = [0xaa; 64];
    for len in 0..needed {
        assert_eq!(
            encode(&mut buffer[..len], command),
            Err(BufferTooSmall { needed })
        );
        assert_eq!(buffer, [0xaa; 64]);
    }
    assert_eq!(encode(&mut buffer, command), Ok(needed));
    assert_eq!(buffer[..needed], expected);
    assert!(buffer[needed..].iter().all(|&byte| byte == 0xaa));
}

#[test]
fn random_commands_parse_back() {
    let mut rng = Rng::with_seed(1);
    for _ in 0..300 {
        let mut arguments = vec![Vec::new(); rng.usize(1..15)];
        for argument in &mut arguments {
            argument.resize(rng.usize(..12_000) >> rng.u8(..14), 0);
            rng.fill(argument);
        }
        let arguments: Vec<&[u8]> = arguments.iter().map(Vec::as_slice).collect();
        let mut expected = vec![Token::Array(Some(arguments.len() as u32))];
        expected.extend(arguments.iter().copied().map(Token::Bulk));
        assert_eq!(tokens(&encoded(&arguments[..])), expected);
    }
}

#[test]
fn headers_are_exact() {
    let mut rng = Rng::with_seed(2);
    let random = (0..20_000).map(|_| rng.u64(..) >> rng.u8(..64));
    for len in (0..2000)
        .chain(edges())
        .chain(random)
        .map(|len| len as usize)
    {
        assert_eq!(
            Header::array(len).as_bytes(),
            format!("*{len}\r\n").as_bytes()
        );
        assert_eq!(
            Header::bulk(len).as_bytes(),
            format!("${len}\r\n").as_bytes()
        );
    }
}

#[test]
fn a_short_argument_is_put_whole_or_not_at_all() {
    for len in 0..1000 {
        let bytes = vec![b'x'; len];
        let expected = [Header::bulk(len).as_bytes(), &bytes, b"\r\n"].concat();
        let mut buffer = vec![0; expected.len() + 1];

        let mut room = &mut buffer[2..];
        assert!(!put_short_argument(&mut room, &bytes));
        assert_eq!(room, vec![0; expected.len() - 1]);

        let mut room = &mut buffer[..];
        assert!(put_short_argument(&mut room, &bytes));
        assert_eq!(room.len(), 1);
        assert_eq!(buffer[..expected.len()], expected);
    }
    let mut room = &mut [0; 2000][..];
    assert!(!put_short_argument(&mut room, &[0; 1000]));
}
