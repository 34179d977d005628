//! Following a setting, with no change lost to a reconnect.

use core::convert::Infallible;

use embassy_sync::{blocking_mutex::raw::NoopRawMutex, signal::Signal};
use heapless::String;
use resplet_embassy::{Client, Error, Event};

use crate::Console;

/// The key that holds `on` or `off`, and the channel that announces each change.
const WANTED: &str = "greenhouse:fan:wanted";

/// Whether the fan is to run.
pub type Order = Signal<NoopRawMutex, bool>;

pub async fn follow<C: Console>(redis: Client<'_>, order: &Order) -> Result<Infallible, Error> {
    // Subscribing comes before reading the key, so that no change can fall between the two.
    let mut changes = redis.subscribe(WANTED).await?;
    let mut wanted: Result<Option<String<3>>, _> = redis.get(WANTED).await;
    loop {
        match wanted {
            Ok(Some(word)) if word == "on" || word == "off" => order.signal(word == "on"),
            Ok(Some(_)) | Err(Error::Decode(_)) => {
                C::print(format_args!("{WANTED} must be `on` or `off`"));
            }
            Ok(None) => {}
            Err(error) => return Err(error),
        }
        wanted = match changes.next().await {
            Ok(Event::Message(word)) => Ok(Some(word)),
            // A change may have been missed, but the key holds the latest.
            Ok(Event::Gap | Event::Dropped(_)) => redis.get(WANTED).await,
            Err(error) => Err(error),
        };
    }
}
