//! Random valid streams, each with the events that it must give.
//!
//! The generator recurses over a tree, so it shares no reasoning with the parser's counter.

use fastrand::Rng;
use resp_nostd::{MAX_STREAMED_DEPTH, StringKind, Token};

use super::{Event, Value};

const MAX_DEPTH: usize = 5;

pub struct Stream {
    pub bytes: Vec<u8>,
    pub events: Vec<Event>,
    rng: Rng,
}

/// Where a value stands in the tree.
#[derive(Clone, Copy, Default)]
struct Place {
    depth: usize,
    streamed: usize,
    in_attribute: bool,
}

impl Stream {
    pub fn new(seed: u64) -> Self {
        let mut stream = Self {
            bytes: Vec::new(),
            events: Vec::new(),
            rng: Rng::with_seed(seed),
        };
        for _ in 0..stream.rng.usize(1..4) {
            stream.value(Place::default());
            stream.events.last_mut().unwrap().at_boundary = true;
        }
        stream
    }

    fn value(&mut self, place: Place) {
        let may_nest = place.depth < MAX_DEPTH;
        while may_nest && self.rng.u8(..8) == 0 {
            let (pairs, place) = (
                self.rng.u32(..3),
                Place {
                    in_attribute: true,
                    ..place
                },
            );
            self.token(&format!("|{pairs}"), Token::Attribute(pairs), place);
            self.elements(2 * pairs, place);
        }
        match self.rng.u8(..3) {
            0 if may_nest => self.aggregate(place),
            1 => self.scalar(place),
            _ => self.string(place),
        }
    }

    fn aggregate(&mut self, place: Place) {
        let len = self.rng.u32(..4);
        let counted = (place.streamed == MAX_STREAMED_DEPTH || self.rng.bool()).then_some(len);
        let (type_byte, token, elements) = match self.rng.u8(..4) {
            0 if place.depth == 0 && counted.is_some() => ('>', Token::Push(len), len),
            1 => ('~', Token::Set(counted), len),
            2 => ('%', Token::Map(counted), 2 * len),
            _ => ('*', Token::Array(counted), len),
        };
        if counted.is_some() {
            self.token(&format!("{type_byte}{len}"), token, place);
            self.elements(elements, place);
        } else {
            self.token(&format!("{type_byte}?"), token, place);
            self.elements(
                elements,
                Place {
                    streamed: place.streamed + 1,
                    ..place
                },
            );
            self.token(".", Token::End, place);
        }
    }

    fn elements(&mut self, count: u32, place: Place) {
        for _ in 0..count {
            self.value(Place {
                depth: place.depth + 1,
                ..place
            });
        }
    }

    fn scalar(&mut self, place: Place) {
        let integer = self.rng.i64(..) >> self.rng.u8(..64);
        match self.rng.u8(..9) {
            0 => self.token("_", Token::Null, place),
            1 => self.token("$-1", Token::Null, place),
            2 => self.token("*-1", Token::Null, place),
            3 => self.token("#t", Token::Boolean(true), place),
            4 => self.token("#f", Token::Boolean(false), place),
            5 => self.token(&format!(":{integer:+}"), Token::Integer(integer), place),
            _ => self.token(&format!(":{integer}"), Token::Integer(integer), place),
        }
    }

    fn string(&mut self, place: Place) {
        let len = self.rng.usize(..200) >> self.rng.u8(..8);
        let mut bytes: Vec<u8> = (0..len).map(|_| awkward_byte(&mut self.rng)).collect();
        let (kind, header) = match self.rng.u8(..10) {
            0 => (StringKind::Simple, "+".into()),
            1 => (StringKind::Error, "-".into()),
            2 => (StringKind::Double, ",".into()),
            3 => (StringKind::BigNumber, "(".into()),
            4 => (StringKind::Error, format!("!{len}\r\n")),
            5 => (StringKind::Verbatim, format!("={}\r\ntxt:", len + 4)),
            6 => return self.streamed_string(bytes, place),
            _ => (StringKind::Bulk, format!("${len}\r\n")),
        };
        if header.len() == 1 {
            bytes.retain(|byte| !b"\r\n".contains(byte));
        }
        self.bytes.extend(header.bytes());
        self.line(&bytes);
        self.event(Value::String(kind, bytes), place);
    }

    fn streamed_string(&mut self, bytes: Vec<u8>, place: Place) {
        self.line(b"$?");
        for chunk in bytes.chunks(self.rng.usize(1..50)) {
            self.line(format!(";{}", chunk.len()).as_bytes());
            self.line(chunk);
        }
        self.line(b";0");
        self.event(Value::String(StringKind::Bulk, bytes), place);
    }

    fn token(&mut self, line: &str, token: Token<'static>, place: Place) {
        self.line(line.as_bytes());
        self.event(Value::Other(token), place);
    }

    fn line(&mut self, bytes: &[u8]) {
        self.bytes.extend(bytes.iter().chain(b"\r\n"));
    }

    fn event(&mut self, value: Value, Place { in_attribute, .. }: Place) {
        let end = self.bytes.len();
        self.events.push(Event {
            value,
            end,
            at_boundary: false,
            in_attribute,
        });
    }
}

/// Any byte, but mostly one that means something in RESP.
pub fn awkward_byte(rng: &mut Rng) -> u8 {
    let any = rng.u8(..);
    let meaningful = b"\r\n\r\n+-:$*_#,(!=%~|>.;?0011239tf";
    if rng.u8(..4) == 0 {
        any
    } else {
        *rng.choice(meaningful).unwrap()
    }
}
