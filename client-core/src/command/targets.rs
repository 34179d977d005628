//! Other places for a reply to go than a value: the caller's buffer, or a closure.

use core::mem;

use super::{Call, Driver};
use crate::reply::{Collecting, Decode, DecodeError, FromReply, Item, Reply, Shaped};

impl<D: Driver, A> Call<D, A, Reply<Option<()>>> {
    /// Puts the value at the front of `buffer`, and gives that part of it.
    ///
    /// ```
    /// # use resplet_core::{Error, command::{Client, Driver}};
    /// # async fn example(redis: Client<impl Driver>) -> Result<(), Error> {
    /// let mut buffer = [0; 64];
    /// let name: Option<&[u8]> = redis.get("name").into_buffer(&mut buffer).await?;
    /// # Ok(()) }
    /// ```
    pub fn into_buffer(self, buffer: &mut [u8]) -> Call<D, A, IntoBuffer<'_>> {
        self.map_decoder(|_| IntoBuffer { buffer, size: 0 })
    }
}

impl<D: Driver, A> Call<D, A, Reply<()>> {
    /// Hands each element of a list to `visit` as it arrives, and gives how many there were.
    ///
    /// ```
    /// # use resplet_core::{Error, command::{Client, Driver}};
    /// # async fn example(redis: Client<impl Driver>) -> Result<(), Error> {
    /// let mut sum = 0;
    /// redis.lrange("readings", 0, -1).for_each(|reading: i64| sum += reading).await?;
    /// # Ok(()) }
    /// ```
    ///
    /// `visit` runs under the client's lock: it must be quick, and must not use the client.
    pub fn for_each<T: FromReply, F: FnMut(T)>(self, visit: F) -> Call<D, A, ForEach<T, F>> {
        self.map_decoder(|_| ForEach::new(visit))
    }
}

impl<D: Driver, A> Call<D, A, Shaped<Reply<()>>> {
    /// Hands each record of a list, or each pair of a map, to `visit` as it arrives, and gives how
    /// many there were.
    ///
    /// `visit` runs under the client's lock: it must be quick, and must not use the client.
    pub fn for_each<T: FromReply, F: FnMut(T)>(
        self,
        visit: F,
    ) -> Call<D, A, Shaped<ForEach<T, F>>> {
        self.map_decoder(|shaped| shaped.with(ForEach::new(visit)))
    }
}

/// The decoder of `into_buffer`.
pub struct IntoBuffer<'b> {
    buffer: &'b mut [u8],
    size: usize,
}

impl<'b> Decode for IntoBuffer<'b> {
    type Output = Option<&'b [u8]>;

    fn feed(&mut self, item: Item<'_>) -> Result<Option<Self::Output>, DecodeError> {
        let chunk = match item {
            Item::Null => return Ok(Some(None)),
            Item::Bytes(chunk) => chunk,
            _ => return Err(DecodeError::OtherKind),
        };
        // A string that is too long is still read to its end, to report its size.
        let (start, size) = (self.size, self.size.saturating_add(chunk.bytes.len()));
        self.size = size;
        if let Some(target) = self.buffer.get_mut(start..size) {
            target.copy_from_slice(chunk.bytes);
        }
        if !chunk.last {
            return Ok(None);
        }
        let buffer = &*mem::take(&mut self.buffer);
        buffer
            .get(..size)
            .map(|value| Some(Some(value)))
            .ok_or(DecodeError::TooLarge { size })
    }
}

/// The decoder of `for_each`.
pub struct ForEach<T: FromReply, F> {
    elements: Collecting<usize, T>,
    visit: F,
}

impl<T: FromReply, F> ForEach<T, F> {
    fn new(visit: F) -> Self {
        Self {
            elements: Collecting::default(),
            visit,
        }
    }
}

impl<T: FromReply, F: FnMut(T)> Decode for ForEach<T, F> {
    type Output = usize;

    fn feed(&mut self, item: Item<'_>) -> Result<Option<usize>, DecodeError> {
        self.elements.feed(item, |count, element| {
            (self.visit)(element);
            *count += 1;
            true
        })
    }
}
