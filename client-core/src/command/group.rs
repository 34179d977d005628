//! One consumer of a stream's group.
//!
//! Pending entries are fetched with `XPENDING` and `XCLAIM`, because Ruvio's `XREADGROUP` reads
//! only new ones.

use core::{mem, time::Duration};

use super::{Blocking, Call, Client, Driver};
use crate::{
    Error,
    args::{Millis, ToArg, ToArgs},
    commands::{PendingEntry, StreamEntry},
    reply::{DecodeError, FromReply, Item, Reply, StreamId},
};

/// The server is asked again after this long, so that a dead connection is noticed.
const WAIT: Duration = Duration::from_secs(10);

/// How many pending entries are claimed at once. Ruvio takes 64 words in a command.
const CLAIMS: usize = 8;

/// Reads a stream as one consumer of a group, fetching up to `N` entries at a time.
///
/// It first gives the entries that this consumer was given earlier and has not acknowledged, then
/// new ones.
///
/// ```
/// # use resplet_core::{Error, command::{Client, Driver}};
/// # use heapless::{String, Vec};
/// # async fn example(redis: Client<impl Driver>) -> Result<(), Error> {
/// type Fields = Vec<(String<16>, i32), 4>;
///
/// let mut orders = redis.group_reader::<Fields, 1>("orders", "pumps", "pump-7").create_at_start();
/// loop {
///     let order = orders.next().await?;
///     if let Ok(fields) = order.fields { /* act on it */ }
///     orders.ack(order.id).await?;
/// }
/// # }
/// ```
#[must_use = "nothing is read until `next` is awaited"]
pub struct GroupReader<D, F, const N: usize, K, G, C> {
    client: Client<D>,
    key: K,
    group: G,
    consumer: C,
    /// Where the group starts, if it is to be created when it is missing.
    create_at: Option<&'static str>,
    /// Whether there may be pending entries after `newest` that have not been fetched.
    in_doubt: bool,
    newest: Option<StreamId>,
    /// In reverse.
    fetched: Entries<F, N>,
}

/// An entry that stays pending for its consumer until it is [acknowledged](GroupReader::ack).
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Delivery<F> {
    /// Its id in the stream.
    pub id: StreamId,
    /// Its fields and their values, or why they are not an `F`.
    pub fields: Result<F, DecodeError>,
}

/// Old servers answer a claim of a deleted entry with a null.
type Entries<F, const N: usize> = heapless::Vec<Option<StreamEntry<Caught<F>>>, N>;

impl<D: Driver> Client<D> {
    /// The [`GroupReader`] for `consumer` in `group` of the stream at `key`.
    pub fn group_reader<F: FromReply, const N: usize>(
        self,
        key: impl ToArg,
        group: impl ToArg,
        consumer: impl ToArg,
    ) -> GroupReader<D, F, N, impl ToArg, impl ToArg, impl ToArg> {
        const { assert!(N >= 1, "a reader must fetch at least one entry") };
        GroupReader {
            client: self,
            key,
            group,
            consumer,
            create_at: None,
            in_doubt: true,
            newest: None,
            fetched: Entries::new(),
        }
    }
}

impl<D: Driver, F: FromReply, const N: usize, K: ToArg, G: ToArg, C: ToArg>
    GroupReader<D, F, N, K, G, C>
{
    /// Whenever a read finds the stream or the group missing, creates them. The group then gets
    /// every entry of the stream.
    pub fn create_at_start(mut self) -> Self {
        self.create_at = Some("0-0");
        self
    }

    /// Like [`GroupReader::create_at_start`], but the group gets only entries that are added later.
    pub fn create_at_end(mut self) -> Self {
        self.create_at = Some("$");
        self
    }

    /// The next entry, however long that takes. It waits on a [spare link](Client::hold_spare_link).
    ///
    /// After an error, or if the future is dropped, the next read first looks for entries whose
    /// reply was lost. One that the server hands out even later stays pending, for the next reader
    /// with this consumer's name.
    pub async fn next(&mut self) -> Result<Delivery<F>, Error> {
        loop {
            if let Some(delivery) = self.read(true).await? {
                return Ok(delivery);
            }
        }
    }

    /// Like [`GroupReader::next`], but gives `None` instead of waiting, and needs no spare link.
    pub async fn try_next(&mut self) -> Result<Option<Delivery<F>>, Error> {
        self.read(false).await
    }

    /// The next entry, if it came with an earlier one. Nothing is sent.
    pub fn next_fetched(&mut self) -> Option<Delivery<F>> {
        loop {
            if let Some(StreamEntry { id, fields }) = self.fetched.pop()? {
                let Caught(fields) = fields;
                return Some(Delivery { id, fields });
            }
        }
    }

    /// Marks an entry as done, and says whether it was still pending.
    pub fn ack(&self, id: StreamId) -> Call<D, impl ToArgs, Reply<bool>> {
        let command = ("XACK", &self.key, &self.group, id);
        self.client.start(command)
    }

    async fn read(&mut self, wait: bool) -> Result<Option<Delivery<F>>, Error> {
        let mut create_at = self.create_at;
        loop {
            if let Some(delivery) = self.next_fetched() {
                return Ok(Some(delivery));
            }
            let was_in_doubt = mem::replace(&mut self.in_doubt, true);
            let outcome = match was_in_doubt {
                true => self.fetch_pending().await,
                false => self.fetch_new(wait).await,
            };
            match outcome {
                Ok(()) if self.fetched.is_empty() && !was_in_doubt => return Ok(None),
                Ok(()) => self.fetched.reverse(),
                Err(error) if has_code(&error, b"NOGROUP") => {
                    // A group that is made anew may hand out lower ids.
                    self.newest = None;
                    self.create(create_at.take().ok_or(error)?).await?;
                }
                Err(error) => return Err(error),
            }
        }
    }

    async fn fetch_pending(&mut self) -> Result<(), Error> {
        let (key, group, consumer) = (&self.key, &self.group, &self.consumer);
        let Some(from) = self.newest.map_or(Some(StreamId::ZERO), successor) else {
            self.in_doubt = false;
            return Ok(());
        };
        let list = (self.client).xpending_range(key, group, from, "+", N.min(CLAIMS) as u64);
        let rows: heapless::Vec<PendingEntry<()>, CLAIMS> = list.consumer(consumer).await?;
        // An entry that another consumer claims meanwhile is then no longer idle enough.
        let Some(idle) = rows.iter().map(|row| row.idle).min() else {
            self.in_doubt = false;
            return Ok(());
        };
        let ids: heapless::Vec<_, CLAIMS> = rows.iter().map(|row| row.id).collect();
        self.fetched = self.client.xclaim(key, group, consumer, idle, &ids).await?;
        self.newest = ids.last().copied();
        Ok(())
    }

    async fn fetch_new(&mut self, wait: bool) -> Result<(), Error> {
        let command = (
            ("XREADGROUP", "GROUP", &self.group, &self.consumer),
            ("COUNT", N, wait.then_some(("BLOCK", Millis(WAIT)))),
            ("STREAMS", &self.key, ">"),
        );
        let spare = Client(Blocking(self.client.0));
        let streams: Option<heapless::Vec<((), Batch<F, N>), 1>> = match wait {
            true => spare.start(command).waiting(WAIT).await?,
            false => self.client.start(command).await?,
        };
        if let Some(((), Batch(entries))) = streams.and_then(|mut streams| streams.pop()) {
            let ids = entries.iter().flatten().map(|entry| entry.id);
            self.newest = ids.max().or(self.newest);
            self.fetched = entries;
        }
        self.in_doubt = false;
        Ok(())
    }

    async fn create(&mut self, at: &str) -> Result<(), Error> {
        let create = self.client.xgroup_create(&self.key, &self.group, at);
        match create.mkstream().await {
            // Another consumer was quicker.
            Err(error) if has_code(&error, b"BUSYGROUP") => Ok(()),
            outcome => outcome,
        }
    }
}

fn has_code(error: &Error, code: &[u8]) -> bool {
    matches!(error, Error::Server(error) if error.as_bytes().starts_with(code))
}

/// Ruvio has no exclusive ranges.
fn successor(StreamId { millis, sequence }: StreamId) -> Option<StreamId> {
    let (sequence, carry) = sequence.overflowing_add(1);
    let millis = millis.checked_add(carry.into())?;
    Some(StreamId { millis, sequence })
}

/// A value or its error, so that one bad entry neither hides the others nor its own id.
struct Caught<T>(Result<T, DecodeError>);

impl<T: FromReply> FromReply for Caught<T> {
    type State = (T::State, <() as FromReply>::State, Option<Self>);

    fn feed(state: &mut Self::State, item: Item<'_>) -> Result<Option<Self>, DecodeError> {
        let (value, rest, outcome) = state;
        if outcome.is_none() {
            *outcome = T::feed(value, item).transpose().map(Self);
        }
        let unfinished = Self(Err(DecodeError::OtherKind));
        Ok(<()>::feed(rest, item)?.map(|()| outcome.take().unwrap_or(unfinished)))
    }
}

/// The entries of one stream. When Ruvio wakes a waiting reader, it gives the entry without a list
/// around it, which shows in the second item.
struct Batch<F, const N: usize>(Entries<F, N>);

impl<F: FromReply, const N: usize> FromReply for Batch<F, N> {
    /// Whether the first item has come, whether it is held back, and the entries.
    type State = (bool, bool, <Entries<F, N> as FromReply>::State);

    fn feed(state: &mut Self::State, item: Item<'_>) -> Result<Option<Self>, DecodeError> {
        const TWO: Item<'_> = Item::List(Some(2));
        let (started, held, entries) = state;
        if !mem::replace(started, true) && item == TWO {
            *held = true;
            return Ok(None);
        }
        if mem::take(held) {
            if let Item::Bytes(_) = item {
                Entries::<F, N>::feed(entries, Item::List(Some(1)))?;
            }
            Entries::<F, N>::feed(entries, TWO)?;
        }
        Ok(Entries::feed(entries, item)?.map(Self))
    }
}
