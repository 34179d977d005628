//! `cargo xtask demo`: a device and a page share data through a real server.

use std::time::Duration;

use anyhow::{Context, Result};

use crate::process::{Process, interrupted, wait_until};
use crate::server::Server;
use crate::tools::rust::THUMB;
use crate::tools::{Tools, programs};
use crate::{announce, build};

const BRIDGE_PORT: u16 = 7379;
const PAGE_FOLDER: &str = "examples/browser/dist";
const CHECK_LIMIT: Duration = Duration::from_secs(180);

/// Runs the demo until it is interrupted.
pub fn serve(tools: &mut Tools) -> Result<()> {
    let mut demo = Demo::start(tools, BRIDGE_PORT)?;
    println!(
        "\nOpen {} in a browser. Ctrl-C stops the demo.\n",
        demo.url()
    );
    let ended = wait_until(Duration::MAX, || demo.ensure_running().map(|()| false));
    if interrupted() { Ok(()) } else { ended }
}

/// Has headless Chromium prove that data goes both ways.
pub fn check(tools: &mut Tools) -> Result<()> {
    tools.need(&programs::CHROMIUM)?;
    let mut demo = Demo::start(tools, 0)?;
    announce("Checking the page in Chromium");
    let mut browser = Process::job(tools.npm_script("demo-check")?.arg(demo.url()))?;
    wait_until(CHECK_LIMIT, || {
        demo.ensure_running()?;
        browser.finished()
    })
    .context("the demo's check failed")
}

/// The fields are dropped, and so stopped, in this order.
struct Demo {
    device: Process,
    bridge: Server,
    database: Server,
}

impl Demo {
    fn start(tools: &mut Tools, preferred_port: u16) -> Result<Self> {
        // What may need the user's password or help comes before the long builds.
        build::need_emulator(tools)?;
        tools.need_either(&programs::REDIS, &programs::VALKEY)?;
        let firmware = build::firmware(tools, "examples/qemu", THUMB, "")?;
        build::web(tools)?;
        let bridge = build::bridge(tools, "release")?;

        let database = Server::database(tools)?;
        let backend = format!("redis://127.0.0.1:{}", database.port);
        announce(format_args!("The database is at {backend}"));
        let bridge = Server::start("the bridge", preferred_port, |port| {
            let mut command = tools.command(bridge);
            command.args(["--listen", &format!("127.0.0.1:{port}")]);
            command.args(["--backend", &backend, "--static", PAGE_FOLDER]);
            command
        })?;
        let mut emulator = build::emulator(tools, &firmware)?;
        emulator.env("REDIS_PORT", database.port.to_string());
        let device = Process::service("the device", &mut emulator)?;
        Ok(Self {
            device,
            bridge,
            database,
        })
    }

    fn url(&self) -> String {
        format!("http://127.0.0.1:{}/", self.bridge.port)
    }

    fn ensure_running(&mut self) -> Result<()> {
        self.database.process.ensure_running()?;
        self.bridge.process.ensure_running()?;
        self.device.ensure_running()
    }
}
