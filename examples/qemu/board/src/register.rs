//! Memory-mapped registers.

/// A 32-bit register of a peripheral.
#[derive(Clone, Copy)]
pub struct Register(*mut u32);

impl Register {
    /// The register at `address`, which must lie in the Cortex-M peripheral region.
    pub const fn at(address: usize) -> Self {
        assert!(address >= 0x4000_0000 && address < 0x6000_0000 && address.is_multiple_of(4));
        Self(address as *mut u32)
    }

    pub fn read(self) -> u32 {
        // SAFETY: `at` checked that the address is aligned and outside the program's memory.
        unsafe { self.0.read_volatile() }
    }

    pub fn write(self, value: u32) {
        // SAFETY: as in `read`; and none of the peripherals used here can write to memory.
        unsafe { self.0.write_volatile(value) }
    }
}
