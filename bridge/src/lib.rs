//! Lets web pages reach a Redis server over WebSocket.
//!
//! One WebSocket maps to one server connection. The bridge reads every request and applies its
//! policy; replies pass through in order. The `resplet-bridge` program is a thin shell around
//! [`Bridge`]:
//!
//! ```no_run
//! # async fn run() -> Result<(), Box<dyn std::error::Error>> {
//! use resplet_bridge::{Bridge, Settings};
//!
//! let mut settings = Settings::default();
//! settings.set_backend("redis://127.0.0.1:6380")?;
//! settings.allow("CONFIG GET")?;
//! Bridge::bind(settings).await?.serve(std::future::pending()).await;
//! # Ok(())
//! # }
//! ```

mod backend;
mod config_file;
mod ending;
mod files;
mod guard;
mod policy;
mod refusal;
mod relay;
mod replies;
mod requests;
mod server;
mod settings;

pub use config_file::ConfigFileError;
pub use server::Bridge;
pub use settings::{SettingError, Settings};
