//! `cargo xtask package`: everything that a release ships, in `dist/`.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

use crate::process::Run;
use crate::tools::Tools;
use crate::{announce, build};

pub const CRATES: [&str; 6] = [
    "resp-nostd",
    "resplet-router",
    "resplet-core",
    "resplet-embassy",
    "resplet-wasm",
    "resplet-bridge",
];
const VERSION: &str = env!("CARGO_PKG_VERSION");

pub fn run(tools: &mut Tools) -> Result<()> {
    let dist = Path::new("dist");
    empty_folder(dist)?;
    tarball(tools, dist)?;
    crates(tools, dist)?;
    let bridge = build::bridge(tools, "release")?;
    fs::copy(bridge, dist.join("resplet-bridge"))?;

    for entry in fs::read_dir(dist)? {
        println!("{}", entry?.path().display());
    }
    Ok(())
}

pub fn empty_folder(folder: &Path) -> Result<()> {
    let cannot = |what| format!("cannot {what} {}", folder.display());
    if folder.exists() {
        fs::remove_dir_all(folder).with_context(|| cannot("clear"))?;
    }
    fs::create_dir(folder).with_context(|| cannot("create"))
}

/// Writes the npm package into `folder`, and returns its path.
pub fn tarball(tools: &mut Tools, folder: &Path) -> Result<PathBuf> {
    build::web(tools)?;
    let mut npm = tools.command("npm");
    npm.args(["pack", "--silent", "./client-wasm", "--pack-destination"]);
    npm.arg(folder).run()?;
    Ok(folder.join(format!("resplet-{VERSION}.tgz")))
}

/// Writes the file of each of [`CRATES`] into `folder`, and returns their paths in that order.
/// The step `installs` builds from them.
pub fn crates(tools: &Tools, folder: &Path) -> Result<Vec<PathBuf>> {
    announce("Packing the crates");
    // Without `--quiet`, cargo warns of each test that it leaves out.
    let mut cargo = tools.cargo("package --quiet --allow-dirty --no-verify --target-dir target");
    cargo
        .args(CRATES.iter().flat_map(|name| ["--package", name]))
        .run()?;
    let fetch = |name| {
        let file = format!("{name}-{VERSION}.crate");
        fs::copy(Path::new("target/package").join(&file), folder.join(&file))
            .with_context(|| format!("cargo did not write {file}"))?;
        Ok(folder.join(file))
    };
    CRATES.into_iter().map(fetch).collect()
}
