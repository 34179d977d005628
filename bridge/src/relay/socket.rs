//! A page's WebSocket as a stream of bytes.
//!
//! Only the frame headers come from the WebSocket library. Its sockets gather whole messages, copy
//! what they send, and keep buffers as large as the largest message for as long as they are open.

use std::io;

use bytes::Buf;
use hyper::upgrade::Upgraded;
use hyper_util::rt::TokioIo;
use tokio::io::{AsyncWriteExt, ReadHalf, WriteHalf};
use tokio::sync::Mutex;
use tungstenite::protocol::frame::FrameHeader;
use tungstenite::protocol::frame::coding::{Control, Data, OpCode};

use super::buffer::Buffer;
use super::frames::{Hangup, MAX_CONTROL_BYTES, Unframer};
use crate::ending::Ending;

/// The most that is read from a page at once.
const READ_BYTES: usize = 64 << 10;

const MAX_HEADER_BYTES: usize = 10;

pub fn split(page: Upgraded) -> (FromPage, ToPage) {
    let (source, sink) = tokio::io::split(TokioIo::new(page));
    let from_page = FromPage {
        source,
        cut_short: Vec::new(),
        unframer: Unframer::default(),
        hangup: None,
    };
    (
        from_page,
        ToPage(Mutex::new(Sink {
            sink,
            in_frame: false,
        })),
    )
}

pub struct FromPage {
    source: ReadHalf<TokioIo<Upgraded>>,
    /// The start of a header or of a control frame.
    cut_short: Vec<u8>,
    unframer: Unframer,
    /// What came behind the bytes that were last handed out.
    hangup: Option<Hangup>,
}

impl FromPage {
    /// Appends the bytes that come next, and gives the payload of a ping among them. Cancel-safe.
    pub async fn read(&mut self, bytes: &mut Vec<u8>) -> Result<Option<Vec<u8>>, Ending> {
        if let Some(hangup) = self.hangup {
            return Err(hangup.into());
        }
        let buffer = Buffer::read(&mut self.source, &self.cut_short, READ_BYTES).await;
        let buffer = buffer.or(Err(Ending::PageLost))?;
        let (mut input, mut ping) = (&buffer[..], None);
        match self.unframer.unframe(&mut input, bytes, &mut ping) {
            Ok(()) => input.clone_into(&mut self.cut_short),
            Err(hangup) => self.hangup = Some(hangup),
        }
        Ok(ping)
    }

    /// Reads until the page hangs up.
    pub async fn discard(&mut self) {
        while Buffer::read(&mut self.source, &[], READ_BYTES)
            .await
            .is_ok()
        {}
    }
}

/// Both directions of a relay write here: one the replies, the other the pongs.
pub struct ToPage(Mutex<Sink>);

struct Sink {
    sink: WriteHalf<TokioIo<Upgraded>>,
    /// Still set after a write that was given up, which nothing can follow.
    in_frame: bool,
}

impl ToPage {
    pub async fn send(&self, bytes: &[u8]) -> io::Result<()> {
        self.write(OpCode::Data(Data::Binary), bytes).await
    }

    pub async fn pong(&self, payload: &[u8]) -> io::Result<()> {
        self.write(OpCode::Control(Control::Pong), payload).await
    }

    pub async fn close(&self, code: u16, reason: &str) -> io::Result<()> {
        let reason = &reason[..reason.floor_char_boundary(MAX_CONTROL_BYTES - 2)];
        let payload = [&code.to_be_bytes(), reason.as_bytes()].concat();
        let written = self.write(OpCode::Control(Control::Close), &payload).await;
        self.0.lock().await.sink.shutdown().await.and(written)
    }

    async fn write(&self, opcode: OpCode, payload: &[u8]) -> io::Result<()> {
        let (header, len) = (
            FrameHeader {
                opcode,
                ..FrameHeader::default()
            },
            payload.len() as u64,
        );
        let mut head = [0; MAX_HEADER_BYTES];
        header
            .format(len, &mut &mut head[..])
            .map_err(io::Error::other)?;
        let mut page = self.0.lock().await;
        if std::mem::replace(&mut page.in_frame, true) {
            return Err(io::ErrorKind::BrokenPipe.into());
        }
        page.sink
            .write_all_buf(&mut head[..header.len(len)].chain(payload))
            .await?;
        page.in_frame = false;
        page.sink.flush().await
    }
}
