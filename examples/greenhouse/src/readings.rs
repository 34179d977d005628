//! Publishing what the sensor reads.

use embassy_futures::select::{Either, select};
use embassy_time::{Duration, Timer};
use resplet_embassy::Client;

use crate::{Board, climate::Climate, fan};

const CHANNEL: &str = "greenhouse:readings";
const INTERVAL: Duration = Duration::from_millis(500);

/// Publishes a reading at each interval, and at once when the fan has been switched.
pub async fn publish<B: Board>(redis: Client<'_>, name: &str, fan_order: &fan::Order) -> ! {
    let mut climate = Climate::new(name);
    loop {
        match select(Timer::after(INTERVAL), fan_order.wait()).await {
            Either::First(()) => climate.let_time_pass(B::random() as u8),
            Either::Second(on) => climate.switch_fan(on),
        }
        let reading = climate.read();
        if let Err(error) = redis.publish(CHANNEL, format_args!("{reading}")).await {
            B::print(format_args!("a reading was lost: {error}"));
        }
    }
}
