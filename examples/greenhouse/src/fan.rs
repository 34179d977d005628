//! Following a setting, with no change lost to a reconnect.

use core::convert::Infallible;

use embassy_sync::{blocking_mutex::raw::NoopRawMutex, signal::Signal};
use heapless::String;
use resplet_embassy::{Client, Error, Event};

use crate::Board;

/// Whether the fan is to run.
pub type Order = Signal<NoopRawMutex, bool>;

pub async fn follow<B: Board>(
    redis: Client<'_>,
    name: &str,
    order: &Order,
) -> Result<Infallible, Error> {
    // The key that holds `on` or `off`, and the channel that announces each change.
    let key = format_args!("greenhouse:{name}:fan");
    // Subscribing comes before reading the key, so that no change can fall between the two.
    let mut changes = redis.subscribe(key).await?;
    let mut wanted: Result<Option<String<3>>, _> = redis.get(key).await;
    loop {
        match wanted {
            Ok(Some(word)) if word == "on" || word == "off" => order.signal(word == "on"),
            Ok(Some(_)) | Err(Error::Decode(_)) => {
                B::print(format_args!("{key} must be `on` or `off`"));
            }
            Ok(None) => {}
            Err(error) => return Err(error),
        }
        wanted = match changes.next().await {
            Ok(Event::Message(word)) => Ok(Some(word)),
            // A change may have been missed, but the key holds the latest.
            Ok(Event::Gap | Event::Dropped(_)) => redis.get(key).await,
            Err(error) => Err(error),
        };
    }
}
