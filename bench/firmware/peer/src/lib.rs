//! embedded-redis at its cheapest: RESP2, no deadlines, no reconnects, static keys and values.

#![no_std]

use embedded_alloc::LlffHeap;
use embedded_io_async::{ErrorKind, Read, Write};
use embedded_nal_async::TcpConnect;
use embedded_redis::network::{self, ConnectionHandler, Resp2};
use embedded_time::fraction::Fraction;
use harness::{CHANNEL, KEY, SERVER, VALUE};

pub struct Client<'a, T: Read + Write>(pub network::Client<'a, T, NoClock, Resp2>);

pub async fn connect<N: TcpConnect>(network: &N) -> Client<'_, N::Connection<'_>> {
    let handler = ConnectionHandler::resp2(SERVER.into());
    let connected = handler.connect(network, None).await;
    Client(connected.unwrap_or_else(|_| harness::finish(false)))
}

/// Each method returns whether it got the right result.
impl<T: Read + Write> Client<'_, T> {
    pub async fn set(&self) -> bool {
        self.0.set(KEY, VALUE).await.is_ok()
    }

    pub async fn get(&self) -> bool {
        matches!(self.0.get(KEY).await, Ok(Some(value)) if value.as_str() == Some(VALUE))
    }

    pub async fn publish(&self) -> bool {
        self.0.publish(CHANNEL, VALUE).await.is_ok()
    }
}

/// Gives `heap` its memory, in a section that is not counted as static RAM.
///
/// # Safety
///
/// Call it once, before anything allocates.
pub unsafe fn init_heap(heap: &LlffHeap) {
    const SIZE: usize = 96 * 1024;
    #[unsafe(link_section = ".uninit.heap")]
    static mut MEMORY: core::mem::MaybeUninit<[u8; SIZE]> = core::mem::MaybeUninit::uninit();
    // SAFETY: nothing else uses `MEMORY`, and the caller hands it out only once.
    unsafe { heap.init(&raw mut MEMORY as usize, SIZE) }
}

/// A network whose every connection is `T`.
pub struct Connected<T>(pub T);

impl<T: Copy + Read<Error = ErrorKind> + Write> TcpConnect for Connected<T> {
    type Error = ErrorKind;
    type Connection<'a>
        = T
    where
        T: 'a;

    async fn connect(&self, _: core::net::SocketAddr) -> Result<T, ErrorKind> {
        Ok(self.0)
    }
}

/// The client's type needs a clock even when it is given none.
pub enum NoClock {}

impl embedded_time::Clock for NoClock {
    type T = u32;
    const SCALING_FACTOR: Fraction = Fraction::new(1, 1_000_000);

    fn try_now(&self) -> Result<embedded_time::Instant<Self>, embedded_time::clock::Error> {
        match *self {}
    }
}
