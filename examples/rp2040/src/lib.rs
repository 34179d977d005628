//! What the two boards share: all but the network's driver.

#![no_std]

use core::fmt;
use core::panic::PanicInfo;

use defmt::Display2Format;
use defmt_rtt as _;
use embassy_net::driver::Driver;
use embassy_net::{Runner, Stack, StackResources};
use embassy_rp::clocks::RoscRng;
use greenhouse::{Board, Config};
use static_cell::StaticCell;

// A bad URL stops the build.
const CONFIG: Config = Config::expect_url(env!("REDIS_URL", "set REDIS_URL=redis://HOST"));

/// Makes a network stack that gets its address by DHCP, whenever its link comes up.
pub fn network<D: Driver>(driver: D) -> (Stack<'static>, Runner<'static, D>) {
    static SOCKETS: StaticCell<StackResources<{ greenhouse::SOCKETS }>> = StaticCell::new();
    let dhcp = embassy_net::Config::dhcpv4(Default::default());
    let sockets = SOCKETS.init_with(StackResources::new);
    embassy_net::new(driver, dhcp, sockets, seed())
}

/// Runs the application.
pub async fn run(stack: Stack<'static>) -> ! {
    greenhouse::run::<Probe>(stack, CONFIG, env!("DEVICE_NAME")).await
}

/// From the jitter of the ring oscillator: for ports, retry delays and owner tokens, but not
/// for keys.
pub fn seed() -> u64 {
    RoscRng.next_u64()
}

struct Probe;

impl Board for Probe {
    fn print(line: fmt::Arguments<'_>) {
        defmt::info!("{}", Display2Format(&line));
    }

    fn random() -> u64 {
        seed()
    }
}

/// After a panic has been printed, the device starts again.
#[panic_handler]
fn panic(info: &PanicInfo<'_>) -> ! {
    defmt::error!("{}", Display2Format(info));
    cortex_m::peripheral::SCB::sys_reset()
}
