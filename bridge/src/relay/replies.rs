//! Passing the server's replies on, with each stand-in's error swapped for its refusal.

use std::borrow::Cow;

use resp_nostd::ParseError;
use tokio::sync::mpsc::Receiver;

use super::boundaries::Boundaries;
use crate::filter::refusal::{self, Refusal};

/// No line that is swapped is longer, so no longer line is held back.
const MAX_LINE_BYTES: usize = 64;

/// Turns what the server sends into what the page is sent.
pub struct ReplyFilter {
    boundaries: Boundaries,
    /// One for each stand-in that is not yet answered, oldest first.
    refusals: Receiver<Refusal>,
    /// Whether the next reply is to a DISCARD that replaced an EXEC.
    discarding: bool,
    is_drained: bool,
    /// The few bytes at the end of the last batch that could not be judged yet.
    held_back: Vec<u8>,
}

impl ReplyFilter {
    pub fn new(refusals: Receiver<Refusal>) -> Self {
        Self {
            boundaries: Boundaries::default(),
            refusals,
            discarding: false,
            is_drained: false,
            held_back: Vec::new(),
        }
    }

    /// What the next batch must start with.
    pub fn held_back(&self) -> &[u8] {
        &self.held_back
    }

    /// Whether everything before a [`Refusal::Rest`] has been answered.
    pub fn is_drained(&self) -> bool {
        self.is_drained
    }

    pub fn awaits_stand_in(&self) -> bool {
        !self.refusals.is_empty()
    }

    /// What the page must get of `batch`; after an error, what came before the fault.
    pub fn filter<'a>(&mut self, batch: &'a [u8]) -> (Cow<'a, [u8]>, Result<(), ParseError>) {
        let mut input = batch;
        // Only a batch with a swap is copied. `run` starts behind the last swap.
        let mut edited = Vec::new();
        let mut run = input;
        let outcome = loop {
            if self.may_swap(input) {
                let start = &input[..input.len().min(MAX_LINE_BYTES)];
                let line = match start.iter().position(|&byte| byte == b'\n') {
                    Some(end) => &start[..=end],
                    None if start.len() == MAX_LINE_BYTES => start,
                    None => break Ok(()),
                };
                if let Some(reply) = self.swap(line) {
                    edited.extend_from_slice(&run[..run.len() - input.len()]);
                    edited.extend_from_slice(&reply);
                    input = &input[line.len()..];
                    if self.is_drained {
                        // Only messages can follow, and half of one would spoil the ending.
                        input = &[];
                    }
                    run = input;
                    continue;
                }
            }
            match self.boundaries.seek(&mut input, self.discarding) {
                Ok(true) => {}
                outcome => break outcome.map(drop),
            }
        };
        input.clone_into(&mut self.held_back);
        let unchanged = &run[..run.len() - input.len()];
        if run.len() == batch.len() {
            return (unchanged.into(), outcome);
        }
        edited.extend_from_slice(unchanged);
        (edited.into(), outcome)
    }

    /// Whether `input` starts a reply of a kind that is awaited.
    fn may_swap(&self, input: &[u8]) -> bool {
        let awaited = match input.first() {
            Some(b'-') => self.discarding || self.awaits_stand_in(),
            Some(b'+') => self.discarding,
            _ => false,
        };
        awaited && self.boundaries.is_between_replies()
    }

    /// What the page gets in place of the reply that starts with `line`, unless it gets the reply itself.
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
            Refusal::Rest => {
                self.is_drained = true;
                Some(Vec::new())
            }
        }
    }
}
