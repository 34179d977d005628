//! Moves bytes between one open connection and its link's buffers.
//!
//! While the transport uses a buffer, the buffer is on loan and an empty one stands in its place.
//! Callers then find no room or no input, and wait. No lock is held across an `await`.

use core::{future::poll_fn, mem, task::Poll};

use embassy_futures::select::{Either, select};
use embassy_sync::blocking_mutex::raw::RawMutex;
use embedded_io_async::{Read, Write};
use resplet_core::{Cause, config::Login};

use crate::shared::{Shared, State, Visit};

/// The buffers that the transport is using. They go back when the transfer ends or is dropped.
pub(crate) struct Transfer<'a, M: RawMutex> {
    shared: &'a Shared<'a, M>,
    link: usize,
    input: &'a mut [u8],
    output: &'a mut [u8],
}

impl<'a, M: RawMutex> Transfer<'a, M> {
    pub(crate) fn new(shared: &'a Shared<'a, M>, link: usize) -> Self {
        Self {
            shared,
            link,
            input: &mut [],
            output: &mut [],
        }
    }

    /// Reads and writes until either fails. The two go on independently: a server that has stopped
    /// reading because its output is full must still be read from.
    pub(crate) async fn run(
        &mut self,
        login: &Login<'_>,
        (mut reader, mut writer): (impl Read, impl Write),
    ) -> Cause {
        let (shared, link) = (self.shared, self.link);
        let (input, output) = (&mut self.input, &mut self.output);
        let receiving = async {
            let mut received = 0;
            loop {
                let lend = |state: &mut State<'a>| state.lend_input(link, input, &mut received);
                let start = until(shared, lend).await;
                match reader
                    .read(input.get_mut(start..).unwrap_or_default())
                    .await
                {
                    Ok(0) => return Cause::ClosedByPeer,
                    Ok(len) => received = len,
                    Err(_) => return Cause::Io,
                }
            }
        };
        let sending = async {
            loop {
                let len = until(shared, |state| state.lend_output(link, output, login)).await;
                let mut bytes = output.get(..len).unwrap_or_default();
                while !bytes.is_empty() {
                    // Not `write_all`, which panics when a transport takes nothing.
                    match writer.write(bytes).await {
                        Ok(len @ 1..) => bytes = bytes.get(len..).unwrap_or_default(),
                        Ok(0) | Err(_) => return Cause::Io,
                    }
                }
                if writer.flush().await.is_err() {
                    return Cause::Io;
                }
            }
        };
        // Reading comes first, so that nothing is written to a connection that is known to be closed.
        let (Either::First(cause) | Either::Second(cause)) = select(receiving, sending).await;
        cause
    }
}

impl<M: RawMutex> Drop for Transfer<'_, M> {
    fn drop(&mut self) {
        self.shared.lock(|state| {
            if let Some(buffers) = state.buffers.get_mut(self.link) {
                if !self.input.is_empty() {
                    buffers.input = mem::take(&mut self.input);
                }
                if !self.output.is_empty() {
                    buffers.outbox.swap(&mut self.output);
                }
                buffers.unread = 0..0;
                buffers.outbox.clear();
            }
        });
    }
}

/// Waits, within the runner's task, until `check` gives something.
pub(crate) fn until<'a, M: RawMutex, T>(
    shared: &Shared<'a, M>,
    mut check: impl FnMut(&mut State<'a>) -> Option<T>,
) -> impl Future<Output = T> {
    poll_fn(move |_| shared.lock(&mut check).map_or(Poll::Pending, Poll::Ready))
}

impl<'a> State<'a> {
    /// Takes back the buffer with the bytes that were `received`. Once they are parsed, lends it
    /// again and gives where its room starts.
    fn lend_input(
        &mut self,
        link: usize,
        loan: &mut &'a mut [u8],
        received: &mut usize,
    ) -> Option<usize> {
        if self.session.is_held(link) {
            return None;
        }
        let buffers = self.buffers.get_mut(link)?;
        let fresh = *received > 0;
        if fresh {
            buffers.input = mem::take(loan);
            buffers.unread.end += mem::take(received);
        }
        if fresh || buffers.has_tokens {
            self.parse_input(link, &mut Visit { call: None });
            if self.session.is_held(link) {
                return None;
            } else if fresh {
                // A flood of messages must not starve the writer or the other tasks.
                self.runner_yields = true;
                return None;
            }
        }
        let buffers = self.buffers.get_mut(link)?;
        let unread = mem::replace(&mut buffers.unread, 0..0);
        if unread.start > 0
            && buffers
                .input
                .get(unread.clone())
                .is_some_and(|rest| !rest.is_empty())
        {
            buffers.input.copy_within(unread.clone(), 0);
        }
        buffers.unread.end = unread.len();
        *loan = mem::take(&mut buffers.input);
        Some(unread.len())
    }

    /// Takes back the buffer that has been sent. Once it is worth sending, lends it again and gives
    /// its length.
    fn lend_output(
        &mut self,
        link: usize,
        loan: &mut &'a mut [u8],
        login: &Login<'_>,
    ) -> Option<usize> {
        let outbox = &mut self.buffers.get_mut(link)?.outbox;
        if !loan.is_empty() {
            outbox.swap(loan);
            self.session.handle_room(link);
        }
        self.session.poll_write(link, login, outbox).then(|| {
            self.session.handle_written(link);
            outbox.swap(loan)
        })
    }
}
