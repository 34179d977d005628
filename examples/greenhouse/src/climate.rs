//! The simulated air of the greenhouse, where a real board would have a sensor and a relay.

use core::fmt;

const START_MILLIDEGREES: u32 = 21_500;
const STILL_AIR_MILLIDEGREES: u32 = 27_000;
const MOVING_AIR_MILLIDEGREES: u32 = 13_000;
/// At each step the air goes this fraction of the way to where it will settle.
const INERTIA: u32 = 32;

pub struct Climate<'a>(Reading<'a>);

/// Displays as JSON.
#[derive(Clone, Copy)]
pub struct Reading<'a> {
    device: &'a str,
    sequence: u64,
    millidegrees: u32,
    fan: bool,
}

impl<'a> Climate<'a> {
    pub fn new(device: &'a str) -> Self {
        Self(Reading {
            device,
            sequence: 0,
            millidegrees: START_MILLIDEGREES,
            fan: false,
        })
    }

    pub fn switch_fan(&mut self, on: bool) {
        self.0.fan = on;
    }

    pub fn let_time_pass(&mut self, sunshine_millidegrees: u8) {
        let settled = if self.0.fan {
            MOVING_AIR_MILLIDEGREES
        } else {
            STILL_AIR_MILLIDEGREES
        };
        self.0.millidegrees = (self.0.millidegrees * (INERTIA - 1) + settled) / INERTIA
            + u32::from(sunshine_millidegrees);
    }

    pub fn read(&mut self) -> Reading<'a> {
        self.0.sequence += 1;
        self.0
    }
}

impl fmt::Display for Reading<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self {
            device,
            sequence,
            millidegrees,
            fan,
        } = self;
        let (whole, tenths) = (millidegrees / 1000, millidegrees / 100 % 10);
        write!(
            f,
            r#"{{"device":"{device}","sequence":{sequence},"celsius":{whole}.{tenths},"fan":{fan}}}"#
        )
    }
}
