//! A greenhouse controller: it publishes its readings, and runs its fan as a web page asks.

#![no_std]
#![no_main]

mod greenhouse;

use core::convert::Infallible;

use embassy_executor::Spawner;
use embassy_futures::select::{Either, select};
use embassy_sync::blocking_mutex::raw::CriticalSectionRawMutex;
use embassy_sync::signal::Signal;
use embassy_time::{Duration, Timer};
use heapless::String;
use resplet_embassy::{Client, Config, Error, Event, Inboxes, Resources, Runner, TcpConnector};
use semihosting::println;
use static_cell::{ConstStaticCell, StaticCell};

use greenhouse::Greenhouse;

/// Where `run.sh` puts the host's server.
const CONFIG: Config = Config::expect_url("redis://10.0.2.100");
const READINGS: &str = "greenhouse:readings";
/// The key that holds `on` or `off`, and the channel that announces each change.
const FAN_WANTED: &str = "greenhouse:fan:wanted";
const READING_INTERVAL: Duration = Duration::from_millis(500);

static TCP_BUFFERS: StaticCell<[[u8; 1024]; 2]> = StaticCell::new();
static RESOURCES: ConstStaticCell<Resources<4, 256, 256>> = ConstStaticCell::new(Resources::new());
static INBOXES: StaticCell<Inboxes<1, 128>> = StaticCell::new();
static FAN_ORDER: Signal<CriticalSectionRawMutex, bool> = Signal::new();

#[embassy_executor::main(executor = "qemu_board::Executor", entry = "qemu_board::entry")]
async fn main(spawner: Spawner) {
    let stack = qemu_board::network(spawner).await;

    let [rx, tx] = TCP_BUFFERS.init([[0; _]; _]);
    let connector = TcpConnector::new(stack, rx, tx);
    let resources = RESOURCES.take();
    let (redis, runner) = resplet_embassy::new(connector, CONFIG, resources, qemu_board::seed());
    let runner = runner
        .with_inboxes(INBOXES.init(Inboxes::new()))
        .on_disconnect(|cause| println!("device: disconnected: {cause}"));

    spawner.spawn(redis_task(runner).unwrap());
    spawner.spawn(readings_task(redis).unwrap());
    spawner.spawn(orders_task(redis).unwrap());
}

#[embassy_executor::task]
async fn redis_task(mut runner: Runner<'static, TcpConnector<'static>>) {
    runner.run().await;
}

/// Publishes a reading at each interval, and at once when the fan has been switched.
#[embassy_executor::task]
async fn readings_task(redis: Client<'static>) {
    let mut greenhouse = Greenhouse::new();
    loop {
        match select(Timer::after(READING_INTERVAL), FAN_ORDER.wait()).await {
            Either::First(()) => greenhouse.let_time_pass(),
            Either::Second(on) => greenhouse.switch_fan(on),
        }
        let reading = greenhouse.read();
        if let Err(error) = redis.publish(READINGS, format_args!("{reading}")).await {
            println!("device: a reading was lost: {error}");
        }
    }
}

#[embassy_executor::task]
async fn orders_task(redis: Client<'static>) {
    loop {
        let Err(error) = follow_orders(redis).await;
        println!("device: cannot follow orders: {error}");
        Timer::after_secs(1).await;
    }
}

async fn follow_orders(redis: Client<'_>) -> Result<Infallible, Error> {
    // Subscribing comes before reading the key, so that no change can fall between the two.
    let mut orders = redis.subscribe(FAN_WANTED).await?;
    obey(redis.get(FAN_WANTED).await)?;
    loop {
        obey(match orders.next().await {
            Ok(Event::Message(word)) => Ok(Some(word)),
            // An order may have been missed, but the key holds the latest.
            Ok(Event::Gap | Event::Dropped(_)) => redis.get(FAN_WANTED).await,
            Err(error) => Err(error),
        })?;
    }
}

/// Passes an order on to the fan. Whatever is not an order is ignored; other errors are returned.
fn obey(order: Result<Option<String<3>>, Error>) -> Result<(), Error> {
    match order {
        Ok(Some(word)) if word == "on" || word == "off" => FAN_ORDER.signal(word == "on"),
        Ok(Some(_)) | Err(Error::Decode(_)) => println!("device: an order must be `on` or `off`"),
        Ok(None) => {}
        Err(error) => return Err(error),
    }
    Ok(())
}
