//! The greenhouse controller on an emulated board.

#![no_std]
#![no_main]

use core::fmt;

use embassy_executor::Spawner;
use greenhouse::{Config, Console};

/// Where `run.sh` puts the host's server.
const CONFIG: Config = Config::expect_url("redis://10.0.2.100");

#[embassy_executor::main(executor = "qemu_board::Executor", entry = "qemu_board::entry")]
async fn main(spawner: Spawner) {
    let stack = qemu_board::network(spawner).await;
    greenhouse::run::<Host>(stack, CONFIG, qemu_board::seed()).await
}

struct Host;

impl Console for Host {
    fn print(line: fmt::Arguments<'_>) {
        semihosting::println!("device: {line}");
    }
}
