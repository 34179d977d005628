//! Turns the command table into source files. With `--check`, fails if one of them is stale.

mod router;
mod rust;
mod table;
mod typescript;

use std::{
    env, fs,
    io::Write,
    path::Path,
    process::{Command, Stdio},
};

use anyhow::{Context, Result, ensure};

const NOTICE: &str = "// @generated from commands/table by `cargo xtask generate`. Do not edit.";

fn main() -> Result<()> {
    let check = env::args().any(|argument| argument == "--check");
    let here = Path::new(env!("CARGO_MANIFEST_DIR"));
    for (path, source) in outputs(&table::load(&here.join("table"))?) {
        let mut source = format!("{NOTICE}\n\n{source}");
        if path.ends_with(".rs") {
            source = rustfmt(&source).with_context(|| format!("formatting {path}"))?;
        }
        let file = here.join("..").join(&path);
        if fs::read_to_string(&file).ok().as_ref() != Some(&source) {
            ensure!(!check, "{path} is stale: run `cargo xtask generate`");
            fs::write(&file, source).with_context(|| format!("writing {path}"))?;
        }
    }
    Ok(())
}

/// Each generated file's path from the project's root, with its source.
fn outputs(families: &[table::Family]) -> Vec<(String, String)> {
    let typed: Vec<_> = families
        .iter()
        .filter(|family| family.commands.iter().any(|c| c.reply.is_some()))
        .collect();
    let mut outputs = vec![
        ("router/src/table.rs".to_owned(), router::table(families)),
        (
            "client-core/src/commands/mod.rs".to_owned(),
            "//! The typed commands, by family.\n\n#![allow(clippy::type_complexity)]\n\n".to_owned() + &rust::index(&typed),
        ),
        (
            "client-wasm/ts/commands.ts".to_owned(),
            typescript::commands(&typed),
        ),
    ];
    outputs.extend(typed.iter().map(|family| {
        let path = format!("client-core/src/commands/{}.rs", family.name);
        (path, rust::family(family))
    }));
    outputs
}

fn rustfmt(source: &str) -> Result<String> {
    let mut rustfmt = Command::new("rustfmt")
        .args(["--edition", "2024"])
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .spawn()?;
    let mut input = rustfmt.stdin.take().context("rustfmt has no input")?;
    input.write_all(source.as_bytes())?;
    drop(input);
    let output = rustfmt.wait_with_output()?;
    ensure!(output.status.success(), "rustfmt refused the source");
    Ok(String::from_utf8(output.stdout)?)
}
