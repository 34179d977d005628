//! Passing the server's replies on, with each stand-in's error swapped for its refusal.

use resp_nostd::{ParseError, Parser};
use tokio::sync::mpsc::Receiver;

use crate::refusal::{self, Refusal};

/// No line that is swapped is longer, so no longer line is held back.
const MAX_LINE_BYTES: usize = 64;

/// Turns what the server sends into what the page is sent.
pub struct ReplyFilter {
    /// Tells a reply from a stored value that looks like one.
    parser: Parser,
    /// One for each stand-in that is not yet answered, oldest first.
    refusals: Receiver<Refusal>,
    /// Whether the next reply is to a DISCARD that replaced an EXEC.
    discarding: bool,
}

impl ReplyFilter {
    pub fn new(refusals: Receiver<Refusal>) -> Self {
        Self {
            parser: Parser::new(),
            refusals,
            discarding: false,
        }
    }

    /// Reads from the front of `input` and appends what the page must get to `output`. The few
    /// bytes left in `input` must be offered again.
    ///
    /// After an error, `output` still holds what came before the fault.
    pub fn filter(&mut self, input: &mut &[u8], output: &mut Vec<u8>) -> Result<(), ParseError> {
        // Bytes that pass unchanged are copied a run at a time.
        let mut run = *input;
        let outcome = loop {
            if self.may_swap(input) {
                let start = &input[..input.len().min(MAX_LINE_BYTES)];
                match start.iter().position(|&byte| byte == b'\n') {
                    None if start.len() < MAX_LINE_BYTES => break Ok(()),
                    None => self.discarding &= !start.starts_with(b"-"),
                    Some(end) => {
                        if let Some(reply) = self.swap(&input[..=end]) {
                            output.extend_from_slice(&run[..run.len() - input.len()]);
                            output.extend_from_slice(&reply);
                            *input = &input[end + 1..];
                            run = *input;
                            continue;
                        }
                    }
                }
            }
            match self.parser.parse_piece(input) {
                Ok(Some(_)) => {}
                outcome => break outcome.map(drop),
            }
        };
        output.extend_from_slice(&run[..run.len() - input.len()]);
        outcome
    }

    /// Whether `input` starts a reply of a kind that is awaited.
    fn may_swap(&self, input: &[u8]) -> bool {
        let awaited = match input.first() {
            Some(b'-') => self.discarding || !self.refusals.is_empty(),
            Some(b'+') => self.discarding,
            _ => false,
        };
        awaited && self.parser.at_boundary()
    }

    /// What the page gets in place of this one-line reply, unless it gets the reply itself.
    fn swap(&mut self, line: &[u8]) -> Option<Vec<u8>> {
        if self.discarding {
            // An error is passed on: it says that there was no transaction to abort. Any other
            // line than these two comes from MONITOR, and the reply is still to come.
            let discarded = line == b"+OK\r\n";
            self.discarding = !discarded && !line.starts_with(b"-");
            return discarded.then(|| refusal::ABORTED.into());
        }
        if !refusal::is_stand_in_error(line) {
            return None;
        }
        match self.refusals.try_recv().ok()? {
            Refusal::Command(reply) => Some(reply),
            Refusal::Transaction => {
                self.discarding = true;
                Some(Vec::new())
            }
        }
    }
}
