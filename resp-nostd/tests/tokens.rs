//! Each type of RESP2 and RESP3, whole and in pieces.

mod support;

use resp_nostd::{MAX_LEN, MAX_STREAMED_DEPTH, Parser, Piece, StringKind, Token, Token::*};
use support::{Method, Value, edges, feed, resp, tokens};

#[track_caller]
fn assert_tokens(text: &str, expected: &[Token<'_>]) {
    assert_eq!(tokens(&resp(text)), expected);
}

fn piece(kind: StringKind, bytes: &[u8], first: bool, last: bool) -> Token<'_> {
    Token::Piece(Piece {
        kind,
        bytes,
        first,
        last,
    })
}

#[test]
fn scalars() {
    assert_tokens(
        "_ $-1 *-1 #t #f",
        &[Null, Null, Null, Boolean(true), Boolean(false)],
    );
    assert_tokens(":0 :-0 :+5 :-5", &[0, 0, 5, -5].map(Integer));
    assert_tokens(
        ",1.5e3 ,-inf ,nan",
        &[Double(b"1.5e3"), Double(b"-inf"), Double(b"nan")],
    );
    assert_tokens(
        "(-123456789012345678901",
        &[BigNumber(b"-123456789012345678901")],
    );
}

#[test]
fn integers_are_exact() {
    let signed = edges().map(|edge| edge as i64);
    for value in signed.flat_map(|value| [value, value.wrapping_neg()]) {
        assert_tokens(&format!(":{value}"), &[Integer(value)]);
        assert_tokens(&format!(":{value:+}"), &[Integer(value)]);
    }
}

#[test]
fn strings() {
    assert_tokens("+OK + -ERR", &[Simple(b"OK"), Simple(b""), Error(b"ERR")]);
    assert_tokens(
        "$2 hi $0  !4 A B",
        &[Bulk(b"hi"), Bulk(b""), Error(b"A\r\nB")],
    );
    assert_tokens(
        "=6 mkd:hi",
        &[Verbatim {
            format: *b"mkd",
            text: b"hi",
        }],
    );
    assert_tokens(
        "=4 txt:",
        &[Verbatim {
            format: *b"txt",
            text: b"",
        }],
    );
}

#[test]
fn a_bulk_string_holds_any_byte() {
    let value: Vec<u8> = (0..=255).collect();
    assert_eq!(
        tokens(&[b"$256\r\n", &value[..], b"\r\n"].concat()),
        [Bulk(&value)]
    );
}

#[test]
fn aggregates() {
    assert_tokens(
        "*0 ~0 %0 >0",
        &[Array(Some(0)), Set(Some(0)), Map(Some(0)), Push(0)],
    );
    assert_tokens("%1 _ ~1 _", &[Map(Some(1)), Null, Set(Some(1)), Null]);
    assert_tokens(
        "*? %? _ ~? . . .",
        &[Array(None), Map(None), Null, Set(None), End, End, End],
    );
    assert_tokens("|1 _ _ >1 _", &[Attribute(1), Null, Null, Push(1), Null]);
}

#[test]
fn an_attribute_is_no_element_and_ends_no_frame() {
    let events = feed(&resp("*2 :1 |1 +ttl *1 :9 :2 :3"), Method::Whole, || 1).events;
    let flags: Vec<_> = events
        .iter()
        .map(|event| (event.in_attribute, event.at_boundary))
        .collect();
    let (inside, attribute, last) = ((false, false), (true, false), (false, true));
    assert_eq!(
        flags,
        [
            inside, inside, attribute, attribute, attribute, attribute, last, last
        ]
    );
}

#[test]
fn a_streamed_string_comes_in_pieces_even_when_it_is_all_there() {
    let bulk = |bytes, first, last| piece(StringKind::Bulk, bytes, first, last);
    let expected = [
        bulk(b"", true, false),
        bulk(b"ab", false, false),
        bulk(b"", false, true),
    ];
    assert_tokens("$? ;2 ab ;0", &expected);
}

#[test]
fn parse_waits_where_parse_piece_hands_out_what_has_arrived() {
    let mut parser = Parser::new();
    let mut input = &b"=10\r\ntxt:ab"[..];
    let text = |bytes, first, last| Ok(Some(piece(StringKind::Verbatim, bytes, first, last)));
    assert_eq!(parser.parse(&mut input), Ok(None));
    assert_eq!(parser.parse_piece(&mut input), text(b"ab", true, false));
    assert_eq!(parser.parse(&mut &b"cd"[..]), text(b"cd", false, false));
    assert_eq!(parser.parse(&mut &b"ef\r\n"[..]), text(b"ef", false, true));
    assert_eq!(
        parser.parse_piece(&mut &b"$1\r\nx\r\n"[..]),
        Ok(Some(Bulk(b"x")))
    );
}

/// Scanning from the start at each call would take half a million million steps.
#[test]
fn a_long_line_is_scanned_once() {
    let line = "x".repeat(1 << 20);
    let events = feed(&resp(&format!("+{line}")), Method::Whole, || 1).events;
    assert!(events[0].value == Value::String(StringKind::Simple, line.into_bytes()));
}

#[test]
fn counted_aggregates_nest_to_any_depth() {
    let events = feed(
        &resp(&format!("{}:1", "*1 ".repeat(10_000))),
        Method::Whole,
        || 64,
    )
    .events;
    assert_eq!(
        events.iter().position(|event| event.at_boundary),
        Some(10_000)
    );
}

#[test]
fn what_is_at_a_limit_is_accepted() {
    let deepest = "*? ".repeat(MAX_STREAMED_DEPTH) + &". ".repeat(MAX_STREAMED_DEPTH);
    assert_eq!(
        tokens(&resp(deepest.trim_end())).len(),
        2 * MAX_STREAMED_DEPTH
    );
    for text in [format!("*{MAX_LEN} *1 %? _ _ ."), format!("${MAX_LEN} x")] {
        assert_eq!(
            feed(&resp(&text), Method::Pieces, || usize::MAX).error,
            None
        );
    }
}
