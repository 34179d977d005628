//! The grammar of a page's requests.
//!
//! It is far narrower than RESP, so that the server cannot read the same bytes as other commands:
//! an array of one or more bulk strings, each length in its shortest decimal form.

mod run;

use std::ops::Range;

use resp_nostd::{Arguments, CRLF, encoded_len};

pub use run::Run;

/// The most arguments in one request, its name included.
const MAX_ARGUMENTS: usize = 1 << 20;

/// A request after which the stream cannot be read on.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum BadRequest {
    #[error("malformed request: each command must be a RESP array of bulk strings")]
    Malformed,
    #[error("a request has over {MAX_ARGUMENTS} arguments")]
    TooManyArguments,
    #[error("a request is over the bridge's limits.request_size")]
    TooLarge,
}

/// Why the next part of a request cannot be taken.
pub enum Stop {
    NeedMore,
    Bad(BadRequest),
}

/// The leading arguments of a request, which may be all of them. Its name is argument 0.
#[derive(Clone, Copy)]
pub struct Request<'a> {
    bytes: &'a [u8],
    spans: &'a [Range<usize>],
    /// How many arguments the whole request has.
    pub len: usize,
}

impl<'a> Request<'a> {
    #[inline]
    pub fn get(self, position: usize) -> Option<&'a [u8]> {
        self.bytes.get(self.spans.get(position)?.clone())
    }

    /// Empty if it is missing.
    #[inline]
    pub fn argument(self, position: usize) -> &'a [u8] {
        self.get(position).unwrap_or_default()
    }

    #[inline]
    pub fn has(self, position: usize, keyword: &str) -> bool {
        self.argument(position)
            .eq_ignore_ascii_case(keyword.as_bytes())
    }

    /// How many arguments have arrived.
    pub fn arrived(self) -> usize {
        self.spans.len()
    }

    /// The request as far as it has arrived within its first `bytes`.
    pub fn within(self, bytes: usize) -> Self {
        let spans = &self.spans[..self.spans.partition_point(|span| span.end <= bytes)];
        Self { spans, ..self }
    }
}

/// Finds the arguments at the start of a request, and keeps its place while more arrive.
#[derive(Default)]
pub struct Head {
    spans: Vec<Range<usize>>,
    /// 0 until the request's header is read.
    len: usize,
    /// Where the next argument starts.
    end: usize,
    bytes_allowed: usize,
}

impl Head {
    /// Reads on in `input`, which starts with the request. `Ok` means that all of it is there.
    #[inline]
    pub fn scan(&mut self, input: &[u8], max_bytes: usize) -> Result<(), Stop> {
        let mut rest = &input[self.end..];
        if self.len == 0 {
            self.len = count(&mut rest)?;
            self.end = input.len() - rest.len();
            self.bytes_allowed = max_bytes;
        }
        while self.spans.len() < self.len {
            let len = argument(&mut rest, self.bytes_allowed)?.len();
            self.end = input.len() - rest.len();
            let end = self.end - CRLF.len();
            self.spans.push(end - len..end);
            self.bytes_allowed -= len;
        }
        Ok(())
    }

    #[inline]
    pub fn request<'a>(&'a self, bytes: &'a [u8]) -> Request<'a> {
        let (spans, len) = (&self.spans[..], self.len);
        Request { bytes, spans, len }
    }

    /// Moves `input` past what has been scanned, and gives the rest of the request if there is any.
    #[inline]
    pub fn finish(&mut self, input: &mut &[u8]) -> Option<Tail> {
        let arguments_left = self.len - self.spans.len();
        *input = &input[self.end..];
        self.spans.clear();
        (self.len, self.end) = (0, 0);
        (arguments_left > 0).then_some(Tail {
            arguments_left,
            bytes_allowed: self.bytes_allowed,
            bytes_left: None,
        })
    }

    pub fn is_between_requests(&self) -> bool {
        self.len == 0
    }

    /// Gives back what a long request made it allocate.
    pub fn shrink(&mut self) {
        if self.is_between_requests() {
            self.spans.shrink_to(8);
        }
    }
}

/// The arguments that stream through once a request's fate is known.
pub struct Tail {
    arguments_left: usize,
    bytes_allowed: usize,
    /// Inside an argument, how many bytes come before its CR LF.
    bytes_left: Option<usize>,
}

impl Tail {
    /// Moves `input` past all that is valid. `Ok` means that the request has ended.
    pub fn skip(&mut self, input: &mut &[u8]) -> Result<(), Stop> {
        while self.arguments_left > 0 {
            let mut rest = *input;
            match self.bytes_left {
                None => {
                    let len = header(&mut rest, b'$', self.bytes_allowed, BadRequest::TooLarge)?;
                    self.bytes_allowed -= len;
                    self.bytes_left = Some(len);
                }
                // The server runs a command on its last CR LF, which is checked before it is sent.
                Some(0) => {
                    crlf(&mut rest)?;
                    self.arguments_left -= 1;
                    self.bytes_left = None;
                }
                Some(_) if rest.is_empty() => return Err(Stop::NeedMore),
                Some(left) => {
                    let here = left.min(rest.len());
                    rest = &rest[here..];
                    self.bytes_left = Some(left - here);
                }
            }
            *input = rest;
        }
        Ok(())
    }
}

pub fn encode(words: impl Arguments) -> Vec<u8> {
    let mut request = vec![0; encoded_len(&words)];
    resp_nostd::encode(&mut request, &words).expect("the buffer was measured");
    request
}

/// Takes the line that says how many arguments a request has.
#[inline(always)]
fn count(input: &mut &[u8]) -> Result<usize, Stop> {
    match header(input, b'*', MAX_ARGUMENTS, BadRequest::TooManyArguments)? {
        0 => Err(Stop::Bad(BadRequest::Malformed)),
        len => Ok(len),
    }
}

#[inline(always)]
fn argument<'a>(input: &mut &'a [u8], max_bytes: usize) -> Result<&'a [u8], Stop> {
    let len = header(input, b'$', max_bytes, BadRequest::TooLarge)?;
    let bytes = input.split_off(..len).ok_or(Stop::NeedMore)?;
    crlf(input).map(|()| bytes)
}

/// Takes a line such as `$12`, and fails at the first byte that makes it wrong or too large.
#[inline(always)]
fn header(input: &mut &[u8], tag: u8, limit: usize, over: BadRequest) -> Result<usize, Stop> {
    let value = |digit: &u8| usize::from(digit - b'0');
    let (number, rest) = match *input {
        [first, ones @ b'0'..=b'9', b'\r', b'\n', rest @ ..] if *first == tag => {
            (value(ones), rest)
        }
        [
            first,
            tens @ b'1'..=b'9',
            ones @ b'0'..=b'9',
            b'\r',
            b'\n',
            rest @ ..,
        ] if *first == tag => (10 * value(tens) + value(ones), rest),
        other => any_header(other, tag, limit, over)?,
    };
    *input = rest;
    (number <= limit).then_some(number).ok_or(Stop::Bad(over))
}

fn any_header(
    mut input: &[u8],
    tag: u8,
    limit: usize,
    over: BadRequest,
) -> Result<(usize, &[u8]), Stop> {
    match input.split_off_first() {
        Some(&first) if first == tag => {}
        Some(_) => return Err(Stop::Bad(BadRequest::Malformed)),
        None => return Err(Stop::NeedMore),
    }
    let mut number = None;
    loop {
        match (*input.first().ok_or(Stop::NeedMore)?, number) {
            (b'\r', Some(number)) => return crlf(&mut input).map(|()| (number, input)),
            (digit @ b'0'..=b'9', None | Some(1..)) => {
                let tens: usize = number.unwrap_or(0);
                let grown = tens
                    .saturating_mul(10)
                    .saturating_add((digit - b'0').into());
                if grown > limit {
                    return Err(Stop::Bad(over));
                }
                number = Some(grown);
                input = &input[1..];
            }
            _ => return Err(Stop::Bad(BadRequest::Malformed)),
        }
    }
}

#[inline(always)]
fn crlf(input: &mut &[u8]) -> Result<(), Stop> {
    match *input {
        [b'\r', b'\n', rest @ ..] => *input = rest,
        [] | [b'\r'] => return Err(Stop::NeedMore),
        _ => return Err(Stop::Bad(BadRequest::Malformed)),
    }
    Ok(())
}
