//! Stores a greeting for the host program, and ends.

#![no_std]
#![no_main]

use core::time::Duration;

use embassy_executor::Spawner;
use embassy_futures::select::select;
use resplet_embassy::{Config, Resources, TcpConnector};

const CONFIG: Config =
    Config::expect_url("redis://10.0.2.100").with_timeout(Duration::from_secs(60));

#[embassy_executor::main(executor = "qemu_board::Executor", entry = "qemu_board::entry")]
async fn main(spawner: Spawner) {
    let stack = qemu_board::network(spawner).await;
    let (mut rx, mut tx) = ([0; 1024], [0; 1024]);
    let connector = TcpConnector::new(stack, &mut rx, &mut tx);
    let mut resources: Resources<4, 256, 256> = Resources::new();
    let (redis, mut runner) =
        resplet_embassy::new(connector, CONFIG, &mut resources, qemu_board::seed());
    let greet = async { redis.set("greeting", "hello from a chip").await.unwrap() };
    select(runner.run(), greet).await;
    semihosting::process::exit(0)
}
