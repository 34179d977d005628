//! The bridge as a program, with scripted servers. `tests/tests/bridge` has it on real ones.

mod closing;
mod files;
mod flow;
mod guard;
mod harness;
mod requests;
mod scripted;
mod settings;

fn bridge_program() -> std::path::PathBuf {
    env!("CARGO_BIN_EXE_resplet-bridge").into()
}
