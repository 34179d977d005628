//! The long forms of the tests, which take hours together.

use anyhow::Result;

use super::need_browser;
use crate::process::Run;
use crate::tools::{Tools, programs};

/// The steps that the name `long` stands for.
pub const STEPS: &[&str] = &["seeds", "sanitizer", "soak", "fuzz"];

const EMBASSY_TEST: &str = "test --locked --package resplet-embassy --test";

pub fn million_seeds(tools: &mut Tools) -> Result<()> {
    let mut cargo = tools.cargo(&format!("{EMBASSY_TEST} simulation -- --nocapture"));
    // Unlike the release profile, this keeps the checks for overflow.
    cargo.env("CARGO_PROFILE_TEST_OPT_LEVEL", "3");
    cargo.env("RESPLET_SEEDS", "1000000").run()
}

pub fn sanitizer(tools: &mut Tools) -> Result<()> {
    // With a target named, build scripts and macros are left without the flag.
    let mut cargo = tools.cargo(&format!("{EMBASSY_TEST} threads --target host-tuple"));
    cargo.envs([
        ("RUSTC_BOOTSTRAP", "1"),
        ("RUSTFLAGS", "-Zsanitizer=address"),
        // The test's client lives for ever.
        ("ASAN_OPTIONS", "detect_leaks=0"),
    ]);
    cargo.run()
}

pub fn soak(tools: &mut Tools) -> Result<()> {
    need_browser(tools)?;
    let node = tools.need(&programs::NODE)?;
    let mut node = tools.command(node);
    node.args(["--test", "tests/browser/chaos.test.js"]);
    node.env("RESPLET_SOAK", "1").run()
}

pub fn fuzz(tools: &mut Tools) -> Result<()> {
    tools.command("fuzz/run.sh").arg("600").run()
}
