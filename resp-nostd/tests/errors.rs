//! Malformed input: what is wrong, and where.

mod support;

use resp_nostd::{
    MAX_LEN, MAX_STREAMED_DEPTH, ParseError, ParseErrorKind, ParseErrorKind::*, Parser,
};
use support::{METHODS, feed};

/// In each text a space stands for CR LF, and `^` marks the offset that the error must give.
#[track_caller]
fn assert_refused(kind: ParseErrorKind, texts: &[&str]) {
    for text in texts {
        let marked = format!("+OK {text}").replace(' ', "\r\n");
        let offset = marked.find('^').unwrap() as u64;
        let bytes = marked.replace('^', "").into_bytes();
        for (method, read) in METHODS
            .into_iter()
            .flat_map(|method| [(method, 1), (method, 999)])
        {
            let error = feed(&bytes, method, || read).error;
            assert_eq!(
                error,
                Some(ParseError { kind, offset }),
                "{text:?}, {method:?}, {read}"
            );
        }
    }
}

#[test]
fn unknown_types() {
    assert_refused(
        UnknownType,
        &["^PING ", "^ ", "^\0", "^é", "*2 :1 ^x", "^;1 a "],
    );
}

#[test]
fn only_cr_lf_ends_a_line() {
    assert_refused(
        ExpectedCrlf,
        &["+a^\nb ", "+a^\rb ", "-a^\r ", ",1^\n", "(1^\n"],
    );
    assert_refused(
        ExpectedCrlf,
        &[
            "^:1\n", "^*1\rx", "^$1\na ", "^_x", "^#tt", "^*?1", "^:1.5 ",
        ],
    );
    assert_refused(
        ExpectedCrlf,
        &["$1 a^b ", "$1 a^\n ", "$1 a^\rx", "$0 ^x", "$? ;1 a^b"],
    );
}

#[test]
fn malformed_numbers() {
    assert_refused(
        InvalidNumber,
        &["^: ", "^:- ", "^:--1", "^:x", "^:?", "^$ ", "^*\t1 "],
    );
    assert_refused(
        InvalidNumber,
        &["^$+1 ", "^$-2 ", "^*-0 ", "^%-1 ", "^!-1 ", "^>? ", "^|? "],
    );
    assert_refused(ExpectedCrlf, &["^$-10 "]);
}

#[test]
fn a_header_cannot_go_on_for_ever() {
    assert_refused(
        InvalidNumber,
        &["^:00", "^:-01", "^$01 a ", "^$001 a ", "^$0001 a ", "^*00 "],
    );
    assert_refused(
        Overflow,
        &["^:111111111111111111111", "^$999999999999999999999"],
    );
}

#[test]
fn integers_never_wrap() {
    let texts = [
        "^:9223372036854775808 ",
        "^:-9223372036854775809 ",
        "^:18446744073709551617 ",
    ];
    assert_refused(Overflow, &texts);
}

#[test]
fn malformed_resp3() {
    assert_refused(InvalidBoolean, &["^#x ", "^# ", "^#1 "]);
    assert_refused(InvalidVerbatim, &["^=3 txt ", "^=0  ", "^=5 txt-a "]);
    assert_refused(ExpectedChunk, &["$? ^+a ", "$? ;1 a ^. ", "$? ^$1 a "]);
}

#[test]
fn a_push_stands_only_between_frames() {
    let texts = [
        "*2 ^>1 ",
        "*1 ^>0 ",
        "*? ^>1 ",
        ">1 ^>1 ",
        "|1 ^>1 ",
        "|1 _ ^>1 ",
        "*1 |0 ^>1 ",
    ];
    assert_refused(NestedPush, &texts);
}

#[test]
fn an_end_marker_stands_only_between_streamed_entries() {
    let texts = [
        "^. ",
        "*1 ^. ",
        "*? *1 ^. ",
        "%? _ ^. ",
        "*? |0 ^. ",
        "*? . ^. ",
    ];
    assert_refused(UnexpectedEnd, &texts);
}

#[test]
fn limits() {
    let (over, pairs) = (MAX_LEN + 1, MAX_LEN / 2 + 1);
    assert_refused(
        TooLong,
        &[
            &format!("^${over} "),
            &format!("^*{over} "),
            "^$4294967297 a ",
        ],
    );
    assert_refused(
        TooLong,
        &[&format!("^%{pairs} "), &format!("*9 ^|{MAX_LEN} ")],
    );
    assert_refused(
        TooLong,
        &[&format!("*{MAX_LEN} ^*2 "), "*999999999 ^%999999999 "],
    );
    assert_refused(
        TooDeep,
        &[&format!("{}^~? ", "*? *1 ".repeat(MAX_STREAMED_DEPTH))],
    );
}

#[test]
fn the_message_names_the_cause_and_the_place() {
    let error = Parser::new().parse(&mut &b"$1\r\nab"[..]).unwrap_err();
    assert_eq!(error.to_string(), "invalid RESP at byte 5: expected CR LF");
}
