//! An emulated chip, wired to a gateway whose network reaches one server and nothing else.

use std::path::Path;
use std::process::{Command, Stdio};

use resplet_tests::{Process, Server, eventually, program};
use tempfile::TempDir;

const RP2040: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/chips/rp2040/run.js");

#[derive(Clone, Copy)]
pub enum Chip {
    CortexM0,
    Rv32imc,
    Rp2040,
}

/// Stops when dropped. What the firmware prints goes to the test's own output.
pub struct Device {
    chip: Process,
    _gateway: Process,
    _folder: TempDir,
}

impl Device {
    pub fn start(chip: Chip, server: &Server) -> Self {
        let folder = TempDir::new().unwrap();
        let wire = folder.path().join("wire");
        let gateway = Process::spawn(&mut gateway(&wire, server));
        eventually("the gateway listens", || wire.exists());
        Self {
            chip: Process::spawn(chip.emulator(&wire).stdin(Stdio::null())),
            _gateway: gateway,
            _folder: folder,
        }
    }

    #[track_caller]
    pub fn assert_running(&mut self) {
        assert_eq!(self.chip.try_wait().unwrap(), None, "the chip has stopped");
    }
}

impl Chip {
    fn emulator(self, wire: &Path) -> Command {
        let on_qemu = |emulator, machine, firmware| {
            let mut qemu = qemu(emulator, machine);
            qemu.args(["-semihosting-config", "enable=on,target=native"]);
            qemu.args(["-serial", &format!("unix:{}", wire.display())]);
            qemu.arg("-kernel").arg(program(firmware));
            qemu
        };
        match self {
            Self::CortexM0 => on_qemu(
                "RESPLET_QEMU_ARM",
                "-machine microbit -global nrf51-soc.sram-size=32768",
                "RESPLET_M0_FIRMWARE",
            ),
            Self::Rv32imc => on_qemu(
                "RESPLET_QEMU_RISCV",
                "-machine virt -cpu rv32,a=false,f=false,d=false -bios none",
                "RESPLET_RISCV_FIRMWARE",
            ),
            Self::Rp2040 => {
                let mut node = Command::new("node");
                node.arg(RP2040).arg(program("RESPLET_W5500_FIRMWARE"));
                node.arg(wire);
                node
            }
        }
    }
}

/// QEMU's user network with no machine. As in `examples/qemu/run.sh`, each connection to
/// 10.0.2.100:6379 gets a socat of its own.
fn gateway(wire: &Path, server: &Server) -> Command {
    let (wire, server) = (wire.display(), server.address());
    let relay = format!("socat -lf /dev/null FD:0,,shut-down TCP:{server},,nodelay");
    let mut qemu = qemu("RESPLET_QEMU_ARM", "-machine none");
    for network in [
        format!("stream,id=wire,server=on,addr.type=unix,addr.path={wire}"),
        format!("user,id=user,restrict=on,ipv6=off,guestfwd=tcp:10.0.2.100:6379-cmd:{relay}"),
        "hubport,id=chip,hubid=0,netdev=wire".to_owned(),
        "hubport,id=uplink,hubid=0,netdev=user".to_owned(),
    ] {
        qemu.args(["-netdev", &network]);
    }
    qemu
}

fn qemu(variable: &str, machine: &str) -> Command {
    let mut qemu = Command::new(program(variable));
    qemu.args(machine.split(' '));
    qemu.args(["-nodefaults", "-display", "none"]);
    qemu
}
