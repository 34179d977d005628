//! `cargo xtask package`: everything that a release ships, in `dist/`.

use std::fs;
use std::path::Path;

use anyhow::{Context, Result};

use crate::process::Run;
use crate::tools::Tools;
use crate::{announce, build};

const CRATES: [&str; 6] = [
    "resp-nostd",
    "resplet-router",
    "resplet-core",
    "resplet-embassy",
    "resplet-wasm",
    "resplet-bridge",
];

pub fn run(tools: &mut Tools) -> Result<()> {
    let dist = Path::new("dist");
    if dist.exists() {
        fs::remove_dir_all(dist)?;
    }
    fs::create_dir(dist)?;

    build::web(tools)?;
    let mut npm = tools.command("npm");
    npm.args(["pack", "./client-wasm", "--pack-destination"])
        .arg(dist)
        .run()?;

    fs::copy(
        build::bridge(tools, "release")?,
        dist.join("resplet-bridge"),
    )?;

    announce("Packing the crates, and building each from its package");
    let mut cargo = tools.cargo("package --allow-dirty --target-dir target");
    cargo
        .args(CRATES.iter().flat_map(|name| ["--package", name]))
        .run()?;
    for name in CRATES {
        let file = format!("{name}-{}.crate", env!("CARGO_PKG_VERSION"));
        fs::copy(Path::new("target/package").join(&file), dist.join(&file))
            .with_context(|| format!("cargo did not write {file}"))?;
    }

    for entry in fs::read_dir(dist)? {
        println!("{}", entry?.path().display());
    }
    Ok(())
}
