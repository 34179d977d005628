//! Shows, by linking, that no input makes the codec panic on a chip.

use anyhow::{Result, ensure};

use crate::build;
use crate::process::Run;
use crate::tools::Tools;
use crate::tools::rust::THUMB;

pub const WORKSPACE: &str = "tests/no-panic";

pub fn check(tools: &mut Tools) -> Result<()> {
    let mut link = |features: &str| {
        let args = format!("build --locked --release {features}");
        build::firmware_cargo(tools, WORKSPACE, THUMB, &args)
    };
    link("")?.run()?;
    let control = link("--features control")?.output()?;
    ensure!(
        String::from_utf8_lossy(&control.stderr).contains("undefined symbol: a_panic_is_reachable"),
        "{WORKSPACE} no longer notices a panic"
    );
    Ok(())
}
