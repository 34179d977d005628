//! A server that plays a script, and whose own instructions are not counted.
//!
//! A script is the bytes of the replies, and these marks:
//!
//! | Mark | Meaning |
//! |---|---|
//! | `?` | Waits for a whole command |
//! | `#` | The size, in decimal |
//! | `{…}` | Is played as many times as the size says |
//! | `@` | A number that counts those times down from 199 to 100, over and over |
//! | `!` | Ends a read, and makes the next one wait for a poll |
//! | `>` | Opens a push or, for a client that has not said `HELLO`, an array |

use core::cell::RefCell;
use core::fmt::Write as _;
use core::future::poll_fn;
use core::task::{Poll, Waker};

use critical_section::Mutex;
use embedded_io_async::{ErrorKind, ErrorType, Read, Write};

use crate::counter::uncounted;

/// The connection to the one server.
#[derive(Clone, Copy)]
pub struct Server;

struct State {
    script: &'static [u8],
    size: usize,
    /// What follows the last `{`, and how often it has been played.
    refrain: &'static [u8],
    round: usize,
    /// The unread digits of a number.
    digits: heapless::String<10>,
    push: u8,
    is_paused: bool,
    requests: Requests,
    reader: Option<Waker>,
}

fn with<R>(action: impl FnOnce(&mut State) -> R) -> R {
    static STATE: Mutex<RefCell<State>> = Mutex::new(RefCell::new(State {
        script: &[],
        size: 0,
        refrain: &[],
        round: 0,
        digits: heapless::String::new(),
        push: b'*',
        is_paused: false,
        requests: Requests::NONE,
        reader: None,
    }));
    uncounted(|| critical_section::with(|cs| action(&mut STATE.borrow_ref_mut(cs))))
}

impl Server {
    /// Plays `script`. The last one must have ended, and have answered every command.
    pub fn play(script: &'static [u8], size: usize) {
        with(|state| {
            assert!(state.script.is_empty() && state.requests.unanswered == 0);
            (state.script, state.size) = (script, size);
            state.wake();
        });
    }

    /// Plays a handshake in RESP3.
    pub fn greet(script: &'static [u8]) {
        with(|state| state.push = b'>');
        Self::play(script, 1);
    }
}

impl State {
    fn wake(&mut self) {
        if let Some(reader) = self.reader.take() {
            reader.wake();
        }
    }

    /// The next byte of this read.
    fn next(&mut self) -> Option<u8> {
        while self.digits.is_empty() {
            let (&byte, rest) = self.script.split_first().filter(|_| !self.is_paused)?;
            if byte == b'?' {
                self.requests.unanswered = self.requests.unanswered.checked_sub(1)?;
            }
            self.script = rest;
            match byte {
                b'#' => write!(self.digits, "{}", self.size).ok()?,
                b'@' => write!(self.digits, "{}", 199 - self.round % 100).ok()?,
                b'{' => (self.refrain, self.round) = (rest, 0),
                b'}' if self.round + 1 < self.size => {
                    (self.script, self.round) = (self.refrain, self.round + 1);
                }
                b'!' => self.is_paused = true,
                b'?' | b'}' => {}
                b'>' => return Some(self.push),
                _ => return Some(byte),
            }
        }
        Some(self.digits.remove(0) as u8)
    }

    fn fill(&mut self, buffer: &mut [u8]) -> usize {
        let mut len = 0;
        while len < buffer.len() {
            // Megabytes of one letter would take the emulator long, a byte at a time.
            if let &[letter @ b'a'..=b'z', b'}', ..] = self.script
                && self.script.len() == self.refrain.len()
            {
                let run = (self.size - self.round - 1).min(buffer.len() - len - 1);
                buffer[len..][..run].fill(letter);
                (len, self.round) = (len + run, self.round + run);
            }
            let Some(byte) = self.next() else {
                break;
            };
            buffer[len] = byte;
            len += 1;
        }
        // A full buffer may have stopped short of a script's last mark.
        if self.script == b"}" && self.round + 1 == self.size {
            self.script = &[];
        }
        len
    }
}

/// Follows the framing of the commands, which must be sound.
struct Requests {
    unanswered: usize,
    arguments_left: usize,
    /// Of an argument, with its CR LF.
    bytes_left: usize,
    number: usize,
}

impl Requests {
    const NONE: Self = Self {
        unanswered: 0,
        arguments_left: 0,
        bytes_left: 0,
        number: 0,
    };

    fn follow(&mut self, mut bytes: &[u8]) {
        while let Some(&byte) = bytes.first() {
            let mut len = 1;
            match (byte, self.arguments_left) {
                _ if self.bytes_left > 0 => {
                    len = self.bytes_left.min(bytes.len());
                    self.bytes_left -= len;
                    if self.bytes_left == 0 {
                        assert!(bytes[len - 1] == b'\n');
                        self.arguments_left -= 1;
                        self.unanswered += usize::from(self.arguments_left == 0);
                    }
                }
                (b'*', 0) | (b'$', 1..) => self.number = 0,
                (b'0'..=b'9', _) => self.number = self.number * 10 + usize::from(byte - b'0'),
                (b'\n', 0) => self.arguments_left = self.number,
                (b'\n', _) => self.bytes_left = self.number + 2,
                _ => assert!(byte == b'\r'),
            }
            bytes = &bytes[len..];
        }
    }
}

impl ErrorType for Server {
    type Error = ErrorKind;
}

impl Read for Server {
    fn read(&mut self, buffer: &mut [u8]) -> impl Future<Output = Result<usize, ErrorKind>> {
        poll_fn(|cx| {
            with(|state| match state.fill(buffer) {
                0 => {
                    state.reader = Some(cx.waker().clone());
                    if core::mem::take(&mut state.is_paused) {
                        state.wake();
                    }
                    Poll::Pending
                }
                len => Poll::Ready(Ok(len)),
            })
        })
    }
}

impl Write for Server {
    async fn write(&mut self, bytes: &[u8]) -> Result<usize, ErrorKind> {
        with(|state| {
            state.requests.follow(bytes);
            if state.requests.unanswered > 0 {
                state.wake();
            }
        });
        Ok(bytes.len())
    }

    async fn flush(&mut self) -> Result<(), ErrorKind> {
        Ok(())
    }
}
