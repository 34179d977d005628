//! Counts a connector's traffic.

use core::{
    cell::Cell,
    sync::atomic::{AtomicBool, Ordering::Relaxed},
};

use embassy_sync::blocking_mutex::CriticalSectionMutex;
use embedded_io_async::{ErrorType, Read, Write};
use resplet_core::{Cause, config::Address};

use crate::{Connection, Connector};

/// What has passed through the connectors of one [`Meter`]. Each count wraps around.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
#[non_exhaustive]
pub struct Counters {
    /// Attempts to connect.
    pub attempts: u32,
    /// The attempts that gave a connection.
    pub connections: u32,
    /// How often bytes came in after bytes had gone out.
    pub round_trips: u32,
    /// Bytes that the transport has taken.
    pub bytes_sent: u64,
    /// Bytes that the transport has delivered.
    pub bytes_received: u64,
}

/// Holds [`Counters`] where any task can read them. It can be a `static`.
pub struct Meter(CriticalSectionMutex<Cell<Counters>>);

impl Meter {
    /// A meter at zero.
    pub const fn new() -> Self {
        Self(CriticalSectionMutex::new(Cell::new(Counters {
            attempts: 0,
            connections: 0,
            round_trips: 0,
            bytes_sent: 0,
            bytes_received: 0,
        })))
    }

    /// Counts the traffic of `connector`. Inside a TLS connector, it counts encrypted bytes.
    pub const fn watch<C: Connector>(&self, connector: C) -> Metered<'_, C> {
        Metered {
            inner: connector,
            meter: self,
            awaits_answer: AtomicBool::new(false),
        }
    }

    /// The counts so far.
    pub fn read(&self) -> Counters {
        self.0.lock(Cell::get)
    }

    /// The counts so far, which start again from zero.
    pub fn take(&self) -> Counters {
        self.0.lock(Cell::take)
    }

    fn count(&self, change: impl FnOnce(&mut Counters)) {
        self.0.lock(|cell| {
            let mut counters = cell.get();
            change(&mut counters);
            cell.set(counters);
        });
    }
}

impl Default for Meter {
    fn default() -> Self {
        Self::new()
    }
}

/// A connector that a [`Meter`] watches.
pub struct Metered<'a, C> {
    inner: C,
    meter: &'a Meter,
    /// Only the runner uses it; a `Cell` would keep the runner from being `Send`.
    awaits_answer: AtomicBool,
}

impl<C: Connector> Connector for Metered<'_, C> {
    type Clock = C::Clock;

    const HAS_TLS: bool = C::HAS_TLS;

    async fn connect(&mut self, address: Address<'_>) -> Result<impl Connection, Cause> {
        let (meter, awaits_answer) = (self.meter, &self.awaits_answer);
        meter.count(|all| all.attempts = all.attempts.wrapping_add(1));
        let inner = self.inner.connect(address).await?;
        meter.count(|all| all.connections = all.connections.wrapping_add(1));
        awaits_answer.store(false, Relaxed);
        Ok(Tap {
            inner,
            meter,
            awaits_answer,
        })
    }

    fn disconnect(&mut self) {
        self.inner.disconnect();
    }

    async fn finish(&mut self) {
        self.inner.finish().await;
    }
}

/// A connection, or one of its halves.
struct Tap<'a, T> {
    inner: T,
    meter: &'a Meter,
    awaits_answer: &'a AtomicBool,
}

impl<T: Connection> Connection for Tap<'_, T> {
    fn split(&mut self) -> (impl Read, impl Write) {
        let (meter, awaits_answer) = (self.meter, self.awaits_answer);
        let (reader, writer) = self.inner.split();
        (
            Tap {
                inner: reader,
                meter,
                awaits_answer,
            },
            Tap {
                inner: writer,
                meter,
                awaits_answer,
            },
        )
    }

    fn explain(&mut self, seen: Cause) -> Cause {
        self.inner.explain(seen)
    }
}

impl<T: ErrorType> ErrorType for Tap<'_, T> {
    type Error = T::Error;
}

impl<T: Read> Read for Tap<'_, T> {
    async fn read(&mut self, buffer: &mut [u8]) -> Result<usize, T::Error> {
        let len = self.inner.read(buffer).await?;
        let is_answer = len > 0 && self.awaits_answer.load(Relaxed);
        self.awaits_answer.store(false, Relaxed);
        self.meter.count(|all| {
            all.bytes_received = all.bytes_received.wrapping_add(len as u64);
            all.round_trips = all.round_trips.wrapping_add(is_answer.into());
        });
        Ok(len)
    }
}

impl<T: Write> Write for Tap<'_, T> {
    async fn write(&mut self, bytes: &[u8]) -> Result<usize, T::Error> {
        let len = self.inner.write(bytes).await?;
        self.awaits_answer.store(true, Relaxed);
        (self.meter).count(|all| all.bytes_sent = all.bytes_sent.wrapping_add(len as u64));
        Ok(len)
    }

    async fn flush(&mut self) -> Result<(), T::Error> {
        self.inner.flush().await
    }
}
