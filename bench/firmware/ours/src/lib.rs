//! Resplet with its default settings: both protocols, deadlines and reconnects.
//!
//! Each command returns whether it got the right result.

#![no_std]

use embedded_io_async::{Read, Write};
use harness::{CHANNEL, KEY, VALUE};
use heapless::String;
use resplet_embassy::{
    Address, Cause, Client, Config, Connection, Connector, EmbassyClock, LinkState, Resources,
};
use static_cell::ConstStaticCell;

pub const CONFIG: Config = Config::expect_url("redis://10.0.2.100");

pub static RESOURCES: ConstStaticCell<Resources<4, 256, 256>> =
    ConstStaticCell::new(Resources::new());

pub async fn set(redis: Client<'_>) -> bool {
    redis.set(KEY, VALUE).await.is_ok()
}

pub async fn get(redis: Client<'_>) -> bool {
    matches!(redis.get::<String<16>>(KEY).await, Ok(Some(value)) if value == VALUE)
}

pub async fn publish(redis: Client<'_>) -> bool {
    redis.publish(CHANNEL, VALUE).await.is_ok()
}

/// A network whose every connection is `T`.
pub struct Canned<T>(pub T);

impl<T: Copy + Read + Write> Connector for Canned<T> {
    type Clock = EmbassyClock;

    async fn connect(&mut self, _: Address<'_>) -> Result<impl Connection, Cause> {
        Ok((self.0, self.0))
    }
}

pub async fn until_ready(redis: Client<'_>) {
    while !matches!(redis.status().state, LinkState::Ready(_)) {
        embassy_futures::yield_now().await;
    }
}
