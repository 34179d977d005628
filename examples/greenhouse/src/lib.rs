//! A greenhouse controller. It publishes its readings, runs its fan as a web page asks, and moves
//! values far larger than its RAM. A board gives it a network, and calls [`run`].

#![no_std]

mod climate;
mod fan;
mod readings;
mod transfers;

use core::convert::Infallible;
use core::fmt;

use embassy_futures::join::join4;
use embassy_net::Stack;
use embassy_time::Timer;
pub use resplet_embassy::Config;
use resplet_embassy::{Error, Inboxes, Resources, TcpConnector};
use static_cell::{ConstStaticCell, StaticCell};

/// One link is shared. The other is for large values, so that they delay nothing else.
const LINKS: usize = 2;
/// The sockets that the stack needs: the links, DHCP and DNS.
pub const SOCKETS: usize = LINKS + 2;
/// The size of the client's buffers, and of each piece of a large value.
const BUFFER_SIZE: usize = 512;

static TCP_BUFFERS: ConstStaticCell<[[[u8; 1024]; 2]; LINKS]> =
    ConstStaticCell::new([[[0; _]; _]; _]);
static RESOURCES: ConstStaticCell<Resources<4, BUFFER_SIZE, BUFFER_SIZE, LINKS>> =
    ConstStaticCell::new(Resources::new());
static INBOXES: StaticCell<Inboxes<2, 128>> = StaticCell::new();

/// Where a board shows what happens.
pub trait Console {
    /// Prints one line.
    fn print(line: fmt::Arguments<'_>);
}

/// Runs the controller forever. The network and the server may come and go.
///
/// `seed` must come from real entropy.
///
/// # Panics
///
/// When called twice.
pub async fn run<C: Console>(stack: Stack<'static>, config: Config<'static>, seed: u64) -> ! {
    let buffers = TCP_BUFFERS.take().each_mut();
    let connectors = buffers.map(|[rx, tx]| TcpConnector::new(stack, rx, tx));
    let (redis, runner) = resplet_embassy::new(connectors, config, RESOURCES.take(), seed);
    let mut runner = runner
        .with_inboxes(INBOXES.init_with(Inboxes::new))
        .on_disconnect(|cause| C::print(format_args!("disconnected: {cause}")));

    let fan_order = fan::Order::new();
    join4(
        runner.run(),
        readings::publish::<C>(redis, &fan_order),
        keep_trying::<C>("settings", async || {
            fan::follow::<C>(redis, &fan_order).await
        }),
        keep_trying::<C>("orders", async || transfers::follow::<C>(redis).await),
    )
    .await
    .1
}

/// A subscription outlives its connection, but making one needs the server.
async fn keep_trying<C: Console>(what: &str, follow: impl AsyncFn() -> Result<Infallible, Error>) {
    loop {
        let Err(error) = follow().await;
        C::print(format_args!("cannot follow {what}: {error}"));
        Timer::after_secs(1).await;
    }
}
