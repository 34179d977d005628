//! A RISC-V board that is linked and weighed, but never run.
//!
//! Its drivers are `black_box`, so the optimiser must keep all code that real ones could reach.

use core::cell::RefCell;
use core::hint::black_box;
use core::task::{Context, Waker};

use critical_section::Mutex;
use embassy_executor::Spawner;
use embassy_net::driver::{Capabilities, Driver, HardwareAddress, LinkState, RxToken, TxToken};
use embassy_net::{Config, Runner, Stack, StackResources};
use embassy_time_queue_utils::Queue;
use riscv as _;
use static_cell::StaticCell;

pub use embassy_executor::Executor;
pub use riscv_rt::entry;

pub fn seed() -> u64 {
    black_box(0)
}

pub async fn network(spawner: Spawner) -> Stack<'static> {
    static RESOURCES: StaticCell<StackResources<6>> = StaticCell::new();
    let resources = RESOURCES.init(StackResources::new());
    let (stack, runner) = embassy_net::new(
        Opaque,
        Config::dhcpv4(Default::default()),
        resources,
        seed(),
    );
    spawner.spawn(run(runner).unwrap_or_else(|_| crate::finish(false)));
    stack.wait_config_up().await;
    stack
}

#[embassy_executor::task]
async fn run(mut runner: Runner<'static, Opaque>) -> ! {
    runner.run().await
}

struct Opaque;

embassy_time_driver::time_driver_impl!(static CLOCK: Opaque = Opaque);

impl embassy_time_driver::Driver for Opaque {
    fn now(&self) -> u64 {
        black_box(0)
    }

    fn schedule_wake(&self, at: u64, waker: &Waker) {
        static SLEEPERS: Mutex<RefCell<Queue>> = Mutex::new(RefCell::new(Queue::new()));
        critical_section::with(|cs| {
            let mut sleepers = SLEEPERS.borrow_ref_mut(cs);
            sleepers.schedule_wake(at, waker);
            black_box(sleepers.next_expiration(self.now()));
        });
    }
}

impl Driver for Opaque {
    type RxToken<'a> = Self;
    type TxToken<'a> = Self;

    fn receive(&mut self, cx: &mut Context) -> Option<(Self, Self)> {
        black_box(cx);
        black_box(Some((Self, Self)))
    }

    fn transmit(&mut self, _: &mut Context) -> Option<Self> {
        black_box(Some(Self))
    }

    fn link_state(&mut self, _: &mut Context) -> LinkState {
        black_box(LinkState::Up)
    }

    fn capabilities(&self) -> Capabilities {
        black_box(Capabilities::default())
    }

    fn hardware_address(&self) -> HardwareAddress {
        HardwareAddress::Ethernet(black_box([0; 6]))
    }
}

impl RxToken for Opaque {
    fn consume<R, F: FnOnce(&mut [u8]) -> R>(self, read: F) -> R {
        read(black_box(&mut []))
    }
}

impl TxToken for Opaque {
    fn consume<R, F: FnOnce(&mut [u8]) -> R>(self, size: usize, write: F) -> R {
        write(black_box((&mut [][..], size)).0)
    }
}
