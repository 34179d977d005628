//! Reading a page's requests and deciding which reach the server.
//!
//! The grammar is far narrower than RESP, so that the server cannot read the same bytes as other
//! commands: an array of one or more bulk strings, each length in its shortest decimal form.
//! Only a command's first two words are ever held back; the rest streams through.

use resp_nostd::CRLF;

use crate::policy::{self, MAX_NAME_BYTES, Policy, Words};
use crate::refusal::{self, Refusal};

/// The most arguments in one request, its name included.
const MAX_ARGUMENTS: usize = 1 << 20;

/// The most bytes in all the arguments of one request.
const MAX_REQUEST_BYTES: usize = 512 << 20;

/// A request after which the stream cannot be read on.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum BadRequest {
    #[error("malformed request: each command must be a RESP array of bulk strings")]
    Malformed,
    #[error("a request has over {MAX_ARGUMENTS} arguments")]
    TooManyArguments,
    #[error("a request is over {} MiB", MAX_REQUEST_BYTES >> 20)]
    TooLarge,
}

/// Why the next part of a request cannot be taken.
enum Stop {
    NeedMore,
    Bad(BadRequest),
}

/// What comes next in the stream.
#[derive(Clone, Copy)]
enum Next {
    Command,
    Argument,
    /// This many more bytes of an argument, then CR LF.
    Bytes(usize),
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Transaction {
    None,
    Open,
    /// A command in it was refused.
    Doomed,
}

/// Turns what a page sends into what the server is sent.
pub struct RequestFilter<'a> {
    policy: &'a Policy,
    next: Next,
    /// Whether the current command goes to the server.
    forwarding: bool,
    arguments_left: usize,
    bytes_allowed: usize,
    transaction: Transaction,
}

impl<'a> RequestFilter<'a> {
    pub fn new(policy: &'a Policy) -> Self {
        Self {
            policy,
            next: Next::Command,
            forwarding: true,
            arguments_left: 0,
            bytes_allowed: 0,
            transaction: Transaction::None,
        }
    }

    /// Reads from the front of `input` and appends what the server must get to `output`. It stops
    /// at each command that is refused, or else with a few bytes left that must be offered again.
    ///
    /// After an error, `output` still holds the commands that came before the bad one.
    pub fn filter(
        &mut self,
        input: &mut &[u8],
        output: &mut Vec<u8>,
    ) -> Result<Option<Refusal>, BadRequest> {
        // Bytes that pass unchanged are copied in one run.
        let mut run = *input;
        loop {
            let mut rest = *input;
            let step = self.step(&mut rest);
            if let Ok(None) = step {
                *input = rest;
                if !self.forwarding {
                    run = rest;
                }
                continue;
            }
            output.extend_from_slice(&run[..run.len() - input.len()]);
            return match step {
                Ok(refusal) => {
                    *input = rest;
                    Ok(refusal)
                }
                Err(Stop::NeedMore) => Ok(None),
                Err(Stop::Bad(error)) => Err(error),
            };
        }
    }

    /// Takes one part of a request. On `Err` the state is unchanged.
    fn step(&mut self, input: &mut &[u8]) -> Result<Option<Refusal>, Stop> {
        match self.next {
            Next::Command => return self.start_command(input),
            Next::Argument => {
                let len = argument_header(input, self.bytes_allowed)?;
                self.bytes_allowed -= len;
                self.arguments_left -= 1;
                self.next = Next::Bytes(len);
            }
            // The server runs a command on its last CR LF, which is checked before it is sent.
            Next::Bytes(0) => {
                crlf(input)?;
                self.next = match self.arguments_left {
                    0 => Next::Command,
                    _ => Next::Argument,
                };
            }
            Next::Bytes(_) if input.is_empty() => return Err(Stop::NeedMore),
            Next::Bytes(left) => {
                let here = left.min(input.len());
                *input = &input[here..];
                self.next = Next::Bytes(left - here);
            }
        }
        Ok(None)
    }

    /// Takes a command's header, once the words that decide its fate have arrived behind it.
    fn start_command(&mut self, input: &mut &[u8]) -> Result<Option<Refusal>, Stop> {
        let arguments = header(input, b'*', MAX_ARGUMENTS, BadRequest::TooManyArguments)?;
        if arguments == 0 {
            return Err(Stop::Bad(BadRequest::Malformed));
        }
        let mut ahead = *input;
        let name = word(&mut ahead)?;
        let second = match name {
            Some(_) if arguments > 1 => word(&mut ahead)?,
            _ => None,
        };
        let name = name.unwrap_or_default();
        let refusal = self.judge(Words { name, second }, arguments);

        self.forwarding = refusal.is_none();
        self.arguments_left = arguments;
        self.bytes_allowed = MAX_REQUEST_BYTES;
        self.next = Next::Argument;
        Ok(refusal)
    }

    fn judge(&mut self, words: Words, arguments: usize) -> Option<Refusal> {
        if !self.policy.permits(words) {
            return Some(self.refuse(policy::noperm_reply(words)));
        }
        if refusal::mimics_stand_in(words, arguments) {
            return Some(self.refuse(refusal::BAD_AUTH.into()));
        }
        // These commands take no arguments; with any, the server only rejects them.
        if arguments == 1 {
            if words.is("MULTI") && self.transaction == Transaction::None {
                self.transaction = Transaction::Open;
            } else if words.is("EXEC") || words.is("DISCARD") || words.is("RESET") {
                let abort = self.transaction == Transaction::Doomed && words.is("EXEC");
                self.transaction = Transaction::None;
                return abort.then_some(Refusal::Transaction);
            }
        }
        None
    }

    fn refuse(&mut self, reply: Vec<u8>) -> Refusal {
        if self.transaction == Transaction::Open {
            self.transaction = Transaction::Doomed;
        }
        Refusal::Command(reply)
    }
}

/// Takes a whole argument, or only its header if it is too long to be a name.
fn word<'a>(input: &mut &'a [u8]) -> Result<Option<&'a [u8]>, Stop> {
    let len = argument_header(input, MAX_REQUEST_BYTES)?;
    if len > MAX_NAME_BYTES {
        return Ok(None);
    }
    let word = input.split_off(..len).ok_or(Stop::NeedMore)?;
    crlf(input)?;
    Ok(Some(word))
}

fn argument_header(input: &mut &[u8], limit: usize) -> Result<usize, Stop> {
    header(input, b'$', limit, BadRequest::TooLarge)
}

/// Takes a line such as `$12`, and fails at the first byte that makes it wrong or too large.
fn header(input: &mut &[u8], tag: u8, limit: usize, over: BadRequest) -> Result<usize, Stop> {
    expect(input, tag)?;
    let mut number = None;
    loop {
        match (*input.first().ok_or(Stop::NeedMore)?, number) {
            (b'\r', Some(number)) => return crlf(input).map(|()| number),
            (digit @ b'0'..=b'9', None | Some(1..)) => {
                let tens: usize = number.unwrap_or(0);
                let grown = tens
                    .saturating_mul(10)
                    .saturating_add((digit - b'0').into());
                if grown > limit {
                    return Err(Stop::Bad(over));
                }
                number = Some(grown);
                *input = &input[1..];
            }
            _ => return Err(Stop::Bad(BadRequest::Malformed)),
        }
    }
}

fn crlf(input: &mut &[u8]) -> Result<(), Stop> {
    CRLF.iter().try_for_each(|&byte| expect(input, byte))
}

fn expect(input: &mut &[u8], byte: u8) -> Result<(), Stop> {
    match input.split_off_first() {
        Some(&first) if first == byte => Ok(()),
        Some(_) => Err(Stop::Bad(BadRequest::Malformed)),
        None => Err(Stop::NeedMore),
    }
}
