//! Moves bytes between one open connection and its link's buffers.

use core::{future::poll_fn, mem, task::Poll};

use embassy_futures::select::{Either, select};
use embassy_sync::blocking_mutex::raw::RawMutex;
use embedded_io_async::{Read, Write};
use resplet_core::{Cause, args::Outbox, config::Login};

use crate::shared::{Input, Shared};

/// Reads and writes until either fails. The two go on independently: a server that has stopped
/// reading because its output is full must still be read from.
pub(crate) async fn transfer<M: RawMutex>(
    shared: &Shared<'_, M>,
    link: usize,
    login: &Login<'_>,
    (reader, writer): (impl Read, impl Write),
) -> Cause {
    let mut loan = Loan {
        shared,
        link,
        input: None,
        outbox: None,
    };
    // Reading comes first, so that nothing is written to a connection that is known to be closed.
    let receiving = receive(shared, link, reader, &mut loan.input);
    let sending = send(shared, link, login, writer, &mut loan.outbox);
    let (Either::First(cause) | Either::Second(cause)) = select(receiving, sending).await;
    cause
}

async fn receive<'a, M: RawMutex>(
    shared: &Shared<'a, M>,
    link: usize,
    mut reader: impl Read,
    lent: &mut Option<Input<'a>>,
) -> Cause {
    loop {
        poll_fn(|cx| {
            shared.with(|state| {
                let fresh = lent.is_some();
                if let Some(buffers) = state.buffers.get_mut(link)
                    && let Some(input) = lent.take()
                {
                    buffers.input = input;
                }
                if !state.session.is_held(link) {
                    state.parse_input(link, None);
                }
                if state.session.is_held(link) {
                    return Poll::Pending;
                } else if fresh {
                    // A flood of messages must not starve the writer or the other tasks.
                    cx.waker().wake_by_ref();
                    return Poll::Pending;
                }
                *lent = state.buffers.get_mut(link).map(|b| mem::take(&mut b.input));
                Poll::Ready(())
            })
        })
        .await;
        let input = lent.get_or_insert_default();
        match reader.read(input.room()).await {
            Ok(0) => return Cause::ClosedByPeer,
            Ok(len) => input.commit(len),
            Err(_) => return Cause::Io,
        }
    }
}

async fn send<'a, M: RawMutex>(
    shared: &Shared<'a, M>,
    link: usize,
    login: &Login<'_>,
    mut writer: impl Write,
    lent: &mut Option<Outbox<'a>>,
) -> Cause {
    loop {
        poll_fn(|_| {
            shared.with(|state| {
                if let Some(buffers) = state.buffers.get_mut(link)
                    && state.session.poll_write(link, login, &mut buffers.outbox)
                {
                    state.session.handle_written(link);
                    *lent = Some(mem::take(&mut buffers.outbox));
                    return Poll::Ready(());
                }
                Poll::Pending
            })
        })
        .await;
        let mut bytes = lent.get_or_insert_default().bytes();
        while !bytes.is_empty() {
            // Not `write_all`, which panics when a transport takes nothing.
            match writer.write(bytes).await {
                Ok(len @ 1..) => bytes = bytes.get(len..).unwrap_or_default(),
                Ok(0) | Err(_) => return Cause::Io,
            }
        }
        shared.with(|state| {
            if let Some(buffers) = state.buffers.get_mut(link)
                && let Some(outbox) = lent.take()
            {
                buffers.outbox = outbox;
                buffers.outbox.clear();
                state.session.handle_room(link);
            }
        });
        if writer.flush().await.is_err() {
            return Cause::Io;
        }
    }
}

/// The buffers that the transport is using. They go back when the transfer ends or is dropped.
struct Loan<'s, 'a, M: RawMutex> {
    shared: &'s Shared<'a, M>,
    link: usize,
    input: Option<Input<'a>>,
    outbox: Option<Outbox<'a>>,
}

impl<M: RawMutex> Drop for Loan<'_, '_, M> {
    fn drop(&mut self) {
        self.shared.with(|state| {
            if let Some(buffers) = state.buffers.get_mut(self.link) {
                if let Some(input) = self.input.take() {
                    buffers.input = input;
                }
                if let Some(outbox) = self.outbox.take() {
                    buffers.outbox = outbox;
                }
            }
        });
    }
}
