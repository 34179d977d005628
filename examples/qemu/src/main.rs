//! The greenhouse controller on an emulated board.

#![no_std]
#![no_main]

use core::fmt;

use embassy_executor::Spawner;
use greenhouse::{Board, Config};

/// Where `run.sh` puts the host's server.
const CONFIG: Config = Config::expect_url("redis://10.0.2.100");

#[embassy_executor::main(executor = "qemu_board::Executor", entry = "qemu_board::entry")]
async fn main(spawner: Spawner) {
    let stack = qemu_board::network(spawner).await;
    let args = semihosting::experimental::env::args::<64>().expect("DEVICE_NAME is too long");
    let name = (&args).next().and_then(Result::ok).unwrap_or_default();
    greenhouse::run::<Host>(stack, CONFIG, name).await
}

struct Host;

impl Board for Host {
    fn print(line: fmt::Arguments<'_>) {
        semihosting::println!("device: {line}");
    }

    fn random() -> u64 {
        qemu_board::seed()
    }
}
