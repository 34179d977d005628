//! The quick way to the commonest tokens.

use resp_nostd::{Parser, Token};

#[test]
fn it_agrees_with_the_parser_on_every_short_input() {
    const BYTES: &[u8] = b"$:+-019\r\n";
    let mut taken = 0;
    for mut choice in 0..BYTES.len().pow(7) {
        let input = [(); 7].map(|()| {
            let byte = BYTES[choice % BYTES.len()];
            choice /= BYTES.len();
            byte
        });
        let (mut rest, mut left) = (&input[..], &input[..]);
        if let Some(token) = Parser::new().parse_scalar(&mut rest) {
            assert_eq!(Parser::new().parse(&mut left), Ok(Some(token)));
            taken += 1;
        }
        assert_eq!(left, rest);
    }
    assert!(taken > 10_000);
}

#[test]
fn it_leaves_ten_digits_to_the_parser() {
    let scalar = |mut input| Parser::new().parse_scalar(&mut input);
    assert_eq!(scalar(b":999999999\r\n"), Some(Token::Integer(999_999_999)));
    assert_eq!(scalar(b":4294967297\r\n"), None);
}

#[test]
fn it_keeps_the_parsers_place() {
    let (mut parser, mut input) = (Parser::new(), &b"*2\r\n:1\r\n$9\r\n:2"[..]);
    assert_eq!(parser.parse_scalar(&mut input), None);
    assert_eq!(parser.parse(&mut input), Ok(Some(Token::Array(Some(2)))));
    assert_eq!(parser.parse_scalar(&mut input), Some(Token::Integer(1)));
    assert!(matches!(
        parser.parse_piece(&mut input),
        Ok(Some(Token::Piece(_)))
    ));
    // These are the string's bytes, whatever they look like.
    assert_eq!(parser.parse_scalar(&mut &b":3\r\n"[..]), None);
}
