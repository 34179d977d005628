//! Resplet with its default settings: both protocols, deadlines and reconnects.
//!
//! Each function returns whether it got the right result.

#![no_std]

use harness::{CHANNEL, KEY, VALUE};
use heapless::String;
use resplet_embassy::{Client, Config, Resources};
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
