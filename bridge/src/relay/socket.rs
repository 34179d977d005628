//! A page's WebSocket as a stream of bytes (RFC 6455, section 5).
//!
//! Only the frame headers come from the WebSocket library. Its sockets gather whole messages, copy
//! what they send, and keep buffers as large as the largest message for as long as they are open.

use std::io::{self, Cursor};

use bytes::Buf;
use hyper::upgrade::Upgraded;
use hyper_util::rt::TokioIo;
use tokio::io::{AsyncWriteExt, ReadHalf, WriteHalf};
use tokio::sync::Mutex;
use tungstenite::protocol::frame::FrameHeader;
use tungstenite::protocol::frame::coding::{Control, Data, OpCode};

use super::buffer::Buffer;
use crate::ending::Ending;

/// The most that is read from a page at once.
const READ_BYTES: usize = 64 << 10;

const MAX_HEADER_BYTES: usize = 10;
const MAX_CONTROL_BYTES: usize = 125;

pub fn split(page: Upgraded) -> (FromPage, ToPage) {
    let (source, sink) = tokio::io::split(TokioIo::new(page));
    let from_page = FromPage {
        source,
        cut_short: Vec::new(),
        payload_left: 0,
        mask: [0; 4],
        in_message: false,
        ending: None,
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
    payload_left: u64,
    /// Turned so that it starts at the next byte of the payload.
    mask: [u8; 4],
    in_message: bool,
    /// What came behind the bytes that were last handed out.
    ending: Option<Ending>,
}

impl FromPage {
    /// Appends the bytes that come next, and gives the payload of a ping among them. Cancel-safe.
    pub async fn read(&mut self, bytes: &mut Vec<u8>) -> Result<Option<Vec<u8>>, Ending> {
        if let Some(ending) = self.ending.take() {
            return Err(ending);
        }
        let buffer = Buffer::read(&mut self.source, &self.cut_short, READ_BYTES).await;
        let buffer = buffer.or(Err(Ending::PageLost))?;
        let (mut input, mut ping) = (&buffer[..], None);
        match self.unframe(&mut input, bytes, &mut ping) {
            Ok(()) => input.clone_into(&mut self.cut_short),
            Err(ending) => self.ending = Some(ending),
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

    fn unframe(
        &mut self,
        input: &mut &[u8],
        bytes: &mut Vec<u8>,
        ping: &mut Option<Vec<u8>>,
    ) -> Result<(), Ending> {
        loop {
            let (payload, rest) =
                input.split_at(self.payload_left.min(input.len() as u64) as usize);
            unmask(payload, self.mask, bytes);
            self.mask.rotate_left(payload.len() % 4);
            self.payload_left -= payload.len() as u64;
            *input = rest;

            let mut cursor = Cursor::new(rest);
            let Some((header, len)) = FrameHeader::parse(&mut cursor).or(Err(Ending::BadFrame))?
            else {
                return Ok(());
            };
            let rest = &rest[cursor.position() as usize..];
            let is_extended = header.rsv1 || header.rsv2 || header.rsv3;
            let mask = header
                .mask
                .filter(|_| !is_extended)
                .ok_or(Ending::BadFrame)?;
            match (header.opcode, self.in_message) {
                (OpCode::Data(Data::Binary), false) | (OpCode::Data(Data::Continue), true) => {
                    (self.payload_left, self.mask, self.in_message) = (len, mask, !header.is_final);
                    *input = rest;
                }
                (OpCode::Data(Data::Text), _) => return Err(Ending::TextMessage),
                (OpCode::Control(kind), _)
                    if header.is_final && len <= MAX_CONTROL_BYTES as u64 =>
                {
                    let Some((payload, rest)) = rest.split_at_checked(len as usize) else {
                        return Ok(());
                    };
                    match kind {
                        Control::Close => return Err(Ending::PageClosed),
                        // Of several pings, only the last needs an answer.
                        Control::Ping => unmask(payload, mask, ping.insert(Vec::new())),
                        _ => {}
                    }
                    *input = rest;
                }
                _ => return Err(Ending::BadFrame),
            }
        }
    }
}

fn unmask(payload: &[u8], mask: [u8; 4], bytes: &mut Vec<u8>) {
    let start = bytes.len();
    bytes.extend_from_slice(payload);
    let (words, rest) = bytes[start..].as_chunks_mut::<4>();
    for word in words {
        *word = (u32::from_ne_bytes(*word) ^ u32::from_ne_bytes(mask)).to_ne_bytes();
    }
    rest.iter_mut()
        .zip(mask)
        .for_each(|(byte, mask)| *byte ^= mask);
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
