//! The embassy-net driver for the board's LAN9118, as far as QEMU models it.

use core::task::Context;

use embassy_net::driver::{Capabilities, Driver, HardwareAddress, LinkState, RxToken, TxToken};
use embassy_sync::waitqueue::AtomicWaker;

use crate::interrupt::Interrupt;
use crate::register::Register;

/// A locally administered address. The chip starts out accepting frames for any address.
const ADDRESS: [u8; 6] = [0x02, 0, 0, 0, 0, 0x01];
const LARGEST_FRAME: usize = 1514;
const CHECKSUM_SIZE: usize = 4;

const BASE: usize = 0x4020_0000;
const RX_DATA: Register = Register::at(BASE);
const TX_DATA: Register = Register::at(BASE + 0x20);
const RX_STATUS: Register = Register::at(BASE + 0x40);
const IRQ_CFG: Register = Register::at(BASE + 0x54);
const INT_STS: Register = Register::at(BASE + 0x58);
const INT_EN: Register = Register::at(BASE + 0x5c);
const TX_CFG: Register = Register::at(BASE + 0x70);
const RX_FIFO_INF: Register = Register::at(BASE + 0x7c);
const MAC_CSR_CMD: Register = Register::at(BASE + 0xa4);
const MAC_CSR_DATA: Register = Register::at(BASE + 0xa8);

const IRQ_PUSH_PULL: u32 = 1 << 0;
const IRQ_ACTIVE_HIGH: u32 = 1 << 4;
const IRQ_ENABLE: u32 = 1 << 8;
const INT_FRAME_RECEIVED: u32 = 1 << 3;
const TX_ON: u32 = 1 << 1;
const TX_IGNORE_STATUS: u32 = 1 << 2;
const TX_LAST_SEGMENT: u32 = 1 << 12;
const TX_FIRST_SEGMENT: u32 = 1 << 13;
const MAC_WRITE_CONTROL: u32 = 1 << 31 | 1;
const MAC_RX_ENABLE: u32 = 1 << 2;
const MAC_TX_ENABLE: u32 = 1 << 3;
const MAC_PROMISCUOUS: u32 = 1 << 18;

static RECEIVER: AtomicWaker = AtomicWaker::new();

pub fn on_interrupt() {
    INT_STS.write(INT_FRAME_RECEIVED);
    RECEIVER.wake();
}

/// A frame as the chip's queues hold it, in whole words.
type Words = [[u8; 4]; (LARGEST_FRAME + CHECKSUM_SIZE).div_ceil(4)];

pub struct Ethernet(());

impl Ethernet {
    pub fn new() -> Self {
        MAC_CSR_DATA.write(MAC_RX_ENABLE | MAC_TX_ENABLE | MAC_PROMISCUOUS);
        MAC_CSR_CMD.write(MAC_WRITE_CONTROL);
        TX_CFG.write(TX_ON | TX_IGNORE_STATUS);
        INT_EN.write(INT_FRAME_RECEIVED);
        IRQ_CFG.write(IRQ_ENABLE | IRQ_ACTIVE_HIGH | IRQ_PUSH_PULL);
        Interrupt::Ethernet.enable();
        Self(())
    }
}

impl Driver for Ethernet {
    type RxToken<'a> = Receive;
    type TxToken<'a> = Transmit;

    fn receive(&mut self, cx: &mut Context) -> Option<(Receive, Transmit)> {
        RECEIVER.register(cx.waker());
        let frames_waiting = (RX_FIFO_INF.read() >> 16) & 0xff;
        (frames_waiting > 0).then_some((Receive, Transmit))
    }

    fn transmit(&mut self, _: &mut Context) -> Option<Transmit> {
        // QEMU sends a frame as its last word is written, so the queue is always empty.
        Some(Transmit)
    }

    fn link_state(&mut self, _: &mut Context) -> LinkState {
        LinkState::Up
    }

    fn capabilities(&self) -> Capabilities {
        let mut capabilities = Capabilities::default();
        capabilities.max_transmission_unit = LARGEST_FRAME;
        capabilities
    }

    fn hardware_address(&self) -> HardwareAddress {
        HardwareAddress::Ethernet(ADDRESS)
    }
}

pub struct Receive;

impl RxToken for Receive {
    fn consume<R, F: FnOnce(&mut [u8]) -> R>(self, read: F) -> R {
        let size = (RX_STATUS.read() >> 16) as usize & 0x3fff;
        let mut words: Words = [[0; 4]; _];
        for index in 0..size.div_ceil(4) {
            // The end of an oversized frame must leave the queue too.
            let word = RX_DATA.read().to_le_bytes();
            if let Some(slot) = words.get_mut(index) {
                *slot = word;
            }
        }
        let size = size.saturating_sub(CHECKSUM_SIZE).min(LARGEST_FRAME);
        read(&mut words.as_flattened_mut()[..size])
    }
}

pub struct Transmit;

impl TxToken for Transmit {
    fn consume<R, F: FnOnce(&mut [u8]) -> R>(self, size: usize, write: F) -> R {
        let mut words: Words = [[0; 4]; _];
        let result = write(&mut words.as_flattened_mut()[..size]);
        // Two command words come first: the segment's size, then the frame's.
        TX_DATA.write(TX_FIRST_SEGMENT | TX_LAST_SEGMENT | size as u32);
        TX_DATA.write(size as u32);
        for word in &words[..size.div_ceil(4)] {
            TX_DATA.write(u32::from_le_bytes(*word));
        }
        result
    }
}
