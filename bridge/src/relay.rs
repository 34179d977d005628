//! One page's connection, from the upgrade to the close.
//!
//! Each direction reads only when its last write is done, which is all the flow control: a side
//! that stops reading stalls the other through TCP, and the opposite direction goes on.

use std::pin::pin;
use std::time::Duration;

use axum::extract::ws::{Message, WebSocket, WebSocketUpgrade};
use futures_util::stream::{SplitSink, SplitStream};
use futures_util::{SinkExt, StreamExt};
use tokio::io::{self, AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;
use tokio::net::tcp::{ReadHalf, WriteHalf};
use tokio::sync::mpsc::{self, Sender};
use tokio::time::{sleep, timeout};
use tokio_util::sync::CancellationToken;
use tracing::{info, warn};

use crate::Settings;
use crate::backend::{Address, Backends};
use crate::ending::Ending;
use crate::policy::Policy;
use crate::refusal::Refusal;
use crate::replies::ReplyFilter;
use crate::requests::RequestFilter;

/// The largest message that a page may send. A request may span any number of them.
pub const MAX_MESSAGE_BYTES: usize = 16 << 20;

/// The most that is read from the server for one message to the page.
const REPLY_BATCH_BYTES: usize = 256 << 10;

/// The most that is read from a page at once. Every connection keeps a buffer of this size.
const PAGE_READ_BYTES: usize = 8 << 10;

/// How much of a page's message is filtered for one write to the server.
const REQUEST_BATCH_BYTES: usize = 64 << 10;

/// With this many refusals waiting for their place, the page's next requests wait too.
const MAX_WAITING_REFUSALS: usize = 256;

/// How long one side gets to finish once the other is done.
const LINGER: Duration = Duration::from_secs(5);

type ToPage = SplitSink<WebSocket, Message>;
type FromPage = SplitStream<WebSocket>;

pub fn limit_buffers(upgrade: WebSocketUpgrade) -> WebSocketUpgrade {
    upgrade
        .max_frame_size(MAX_MESSAGE_BYTES)
        .max_message_size(MAX_MESSAGE_BYTES)
        .read_buffer_size(PAGE_READ_BYTES)
        .write_buffer_size(0)
        // Room for a batch that refusals have lengthened. It bounds the pongs that pile up for a
        // page that pings and does not read.
        .max_write_buffer_size(4 * REPLY_BATCH_BYTES)
}

pub async fn run(
    page: WebSocket,
    node: Option<Address>,
    backends: &Backends,
    settings: &Settings,
    stopping: &CancellationToken,
) {
    let (mut to_page, mut from_page) = page.split();
    // Dialled after the upgrade: a page can read why a socket closed, but not why it did not open.
    let ending = match backends.connect(node.as_ref()).await {
        Ok(server) => {
            let policy = &settings.policy;
            relay(&mut to_page, &mut from_page, server, policy, stopping).await
        }
        Err(ending) => ending,
    };
    match ending {
        Ending::PageClosed | Ending::PageLost | Ending::Stopping => info!("closed: {ending}"),
        _ => warn!(code = ending.code(), "closed: {ending}"),
    }

    // Closing a socket that has unread input resets it, which can destroy output still on its way.
    // Errors here mean that the page is gone already.
    let farewell = to_page.send(Message::Close(Some(ending.close_frame())));
    let drain = async { while from_page.next().await.is_some() {} };
    let _ = timeout(LINGER, async { tokio::join!(farewell, drain) }).await;
    if let Ending::MessageTooLarge = ending {
        // The rest of that message cannot be drained, so let the page read why before the reset.
        sleep(Duration::from_secs(1)).await;
    }
}

async fn relay(
    to_page: &mut ToPage,
    from_page: &mut FromPage,
    mut server: TcpStream,
    policy: &Policy,
    stopping: &CancellationToken,
) -> Ending {
    let (from_server, to_server) = server.split();
    let (refusals, waiting_refusals) = mpsc::channel(MAX_WAITING_REFUSALS);
    let mut requests = Requests {
        filter: RequestFilter::new(policy),
        unread: Vec::new(),
        to_server,
        refusals,
    };
    let filter = ReplyFilter::new(waiting_refusals);
    let mut replies = pin!(deliver_replies(from_server, filter, to_page));
    tokio::select! {
        biased;
        ending = requests.forward_all(from_page, stopping) => {
            // The server runs what it has been sent, answers, and then sees the end and closes.
            let _ = requests.to_server.shutdown().await;
            let _ = timeout(LINGER, replies).await;
            ending
        }
        ending = &mut replies => ending,
    }
}

/// The direction from the page to the server.
struct Requests<'a> {
    filter: RequestFilter<'a>,
    /// The start of a request that the last message cut short.
    unread: Vec<u8>,
    to_server: WriteHalf<'a>,
    refusals: Sender<Refusal>,
}

impl Requests<'_> {
    async fn forward_all(&mut self, page: &mut FromPage, stopping: &CancellationToken) -> Ending {
        let mut stopped = pin!(stopping.cancelled());
        loop {
            let message = tokio::select! {
                biased;
                () = &mut stopped => return Ending::Stopping,
                message = page.next() => message,
            };
            match message {
                Some(Ok(Message::Binary(bytes))) => {
                    for batch in bytes.chunks(REQUEST_BATCH_BYTES) {
                        if let Err(ending) = self.forward(batch).await {
                            return ending;
                        }
                    }
                }
                Some(Ok(Message::Ping(_) | Message::Pong(_))) => {}
                Some(Ok(Message::Text(_))) => return Ending::TextMessage,
                Some(Ok(Message::Close(_))) => return Ending::PageClosed,
                Some(Err(error)) => return socket_fault(error),
                None => return Ending::PageLost,
            }
        }
    }

    async fn forward(&mut self, batch: &[u8]) -> Result<(), Ending> {
        let joined;
        let mut input = batch;
        if !self.unread.is_empty() {
            joined = [&self.unread, batch].concat();
            input = &joined;
        }
        let mut output = Vec::with_capacity(input.len());
        loop {
            let outcome = self.filter.filter(&mut input, &mut output);
            let Ok(Some(refusal)) = outcome else {
                self.write(&mut output).await;
                input.clone_into(&mut self.unread);
                return outcome.map(drop).map_err(Ending::from);
            };
            // Only the answers to earlier stand-ins make room, so those must be on their way.
            if self.refusals.capacity() == 0 {
                self.write(&mut output).await;
            }
            output.extend_from_slice(refusal.stand_in());
            // Fails only when no more replies are delivered.
            let _ = self.refusals.send(refusal).await;
        }
    }

    async fn write(&mut self, output: &mut Vec<u8>) {
        // A server that is gone may have left replies. The other direction ends the relay, once
        // it has delivered them.
        let _ = self.to_server.write_all(output).await;
        output.clear();
    }
}

/// The direction from the server to the page.
async fn deliver_replies(
    mut server: ReadHalf<'_>,
    mut filter: ReplyFilter,
    page: &mut ToPage,
) -> Ending {
    // Waiting before allocating leaves an idle connection without a buffer.
    while server.readable().await.is_ok() {
        let mut batch = filter.new_batch(REPLY_BATCH_BYTES);
        if let Ok(0) | Err(_) = server.read_buf(&mut batch).await {
            break;
        }
        let outcome = filter.filter(&mut batch);
        if !batch.is_empty() && page.send(Message::binary(batch)).await.is_err() {
            // The page's last requests may still be on their way, and a server whose replies are
            // left unread may never get to them.
            drop(filter);
            let _ = timeout(LINGER, io::copy(&mut server, &mut io::sink())).await;
            return Ending::PageLost;
        }
        if let Err(error) = outcome {
            return error.into();
        }
    }
    Ending::BackendClosed
}

fn socket_fault(error: axum::Error) -> Ending {
    match error.into_inner().downcast_ref() {
        Some(tungstenite::Error::Capacity(_)) => Ending::MessageTooLarge,
        _ => Ending::PageLost,
    }
}
