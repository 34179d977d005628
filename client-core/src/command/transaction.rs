//! `MULTI` and `EXEC`.
//!
//! A transaction is one call: its commands go out in one unbroken run that ends with `EXEC`. If it
//! is abandoned before that, its link is closed, and the server forgets what it had queued.

use super::{Batch, Batched, Client, Driver, Entries, Exchange, pipeline::Plan};
use crate::{
    Cause, Error, ServerError,
    args::{self, ToArgs},
    reply::{DecodeError, FromReply, Item},
    session::Flow,
};

impl<D: Driver> Client<D> {
    /// Runs calls as one step, with no other client's commands between them, and gives one result
    /// for each. A command that fails as it runs does not undo the others.
    ///
    /// If Redis or Valkey refuses a command as it is queued, none runs and the error is that
    /// refusal. Ruvio runs the rest, and the refusal is that command's result.
    pub fn transaction<B: Batch<D>>(self, calls: B) -> Batched<D, Transaction<B::Entries>> {
        Batched::new(self.0, Transaction::new(calls.into_entries()))
    }
}

/// See [`Client::transaction`].
pub struct Transaction<E> {
    entries: E,
    stage: Stage,
    /// The entry that the next item is for.
    current: usize,
    /// Finds the end of each of `EXEC`'s results, whatever its entry makes of it.
    element: <() as FromReply>::State,
    /// Whether the next item starts a reply.
    fresh: bool,
    /// The first command that the server refused to queue, or else what it said to `EXEC`.
    error: Option<Error>,
    /// Whether the server accepted `MULTI`, and whether it ran any command that it did not queue.
    opened: bool,
    ran_alone: bool,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Stage {
    /// An argument is invalid, so nothing is sent.
    Invalid,
    Multi,
    Queueing,
    Exec,
    Results,
    Refused,
}

impl<E: Entries> Transaction<E> {
    /// The transaction of `entries`.
    pub fn new(entries: E) -> Self {
        let invalid = (0..entries.count())
            .filter_map(|index| entries.get(index))
            .find_map(|entry| args::count(entry.command()).err());
        Self {
            entries,
            stage: invalid.map_or(Stage::Multi, |_| Stage::Invalid),
            current: 0,
            element: Default::default(),
            fresh: true,
            error: invalid.map(Error::from),
            opened: false,
            ran_alone: false,
        }
    }

    fn note_error(&mut self, item: Item<'_>) {
        if let Item::Error(error) = item {
            self.error
                .get_or_insert_with(|| Error::Server(ServerError::new(error.bytes)));
        }
    }

    /// Any answer but `QUEUED` is the command's result, and `EXEC` will have none for it.
    fn feed_queueing(&mut self, item: Item<'_>, fresh: bool) {
        if fresh && self.opened && item == Item::whole(b"QUEUED") {
            return;
        }
        self.note_error(item);
        self.ran_alone |= fresh && !matches!(item, Item::Error(_));
        if let Some(entry) = self.entries.get_mut(self.current) {
            entry.feed(item);
        }
    }

    fn feed_exec(&mut self, item: Item<'_>) -> Flow {
        self.stage = Stage::Refused;
        match item {
            Item::List(_) if self.opened => {
                self.stage = Stage::Results;
                self.current = 0;
                self.skip_settled();
                return Flow::More;
            }
            Item::Null => self.error = Some(Error::Conflict),
            // A proxy that refuses `EXEC` leaves the server queueing everybody's commands.
            Item::Error(error) if self.opened && !ends_transaction(error.bytes) => {
                self.note_error(item);
                return Flow::Poisoned;
            }
            _ => self.note_error(item),
        }
        Flow::Done
    }

    fn feed_result(&mut self, item: Item<'_>) {
        if let Some(entry) = self.entries.get_mut(self.current) {
            entry.feed(item);
        }
        if <()>::feed(&mut self.element, item) == Ok(Some(())) {
            self.current += 1;
            self.skip_settled();
        }
    }

    fn skip_settled(&mut self) {
        while self
            .entries
            .get(self.current)
            .is_some_and(|entry| entry.is_settled())
        {
            self.current += 1;
        }
    }
}

fn ends_transaction(error: &[u8]) -> bool {
    error.starts_with(b"EXECABORT") || error.starts_with(b"CROSSSLOT")
}

impl<E: Entries> Exchange for Transaction<E> {
    fn command(&self, index: u32) -> &dyn ToArgs {
        match (index as usize).checked_sub(1) {
            None => &"MULTI",
            Some(index) => self
                .entries
                .get(index)
                .map_or(&"EXEC", |entry| entry.command()),
        }
    }

    fn feed(&mut self, item: Item<'_>, last: bool) -> Flow {
        let fresh = core::mem::replace(&mut self.fresh, last);
        match self.stage {
            Stage::Multi => {
                self.note_error(item);
                self.opened = self.error.is_none();
            }
            Stage::Queueing => self.feed_queueing(item, fresh),
            Stage::Exec if last && matches!(item, Item::List(_)) => {
                self.feed_exec(item);
                return Flow::Done;
            }
            Stage::Exec => return self.feed_exec(item),
            Stage::Results => {
                self.feed_result(item);
                return if last { Flow::Done } else { Flow::More };
            }
            Stage::Invalid | Stage::Refused => return Flow::Done,
        }
        if last {
            self.current += usize::from(self.stage == Stage::Queueing);
            self.stage = match self.current < self.entries.count() {
                true => Stage::Queueing,
                false => Stage::Exec,
            };
        }
        Flow::More
    }
}

impl<E: Entries> Plan for Transaction<E> {
    type Output = Result<E::Results, Error>;

    fn commands(&self) -> usize {
        match self.stage {
            Stage::Invalid => 0,
            _ => self.entries.count() + 2,
        }
    }

    fn finish(&mut self, driver: impl Driver, outcome: Result<(), Error>) -> Self::Output {
        outcome?;
        if let Some(lease) = driver.lease().filter(|_| self.opened) {
            // `EXEC` ends the watch, whatever it answers.
            driver.set_watching(lease, false);
        }
        match self.stage {
            Stage::Results => Ok(self.entries.take_results()),
            _ if self.ran_alone && !self.opened => Err(Error::OutcomeUnknown(Cause::NoTransaction)),
            _ => Err(self.error.take().unwrap_or(DecodeError::OtherKind.into())),
        }
    }
}
