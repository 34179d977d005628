//! What Rust asks of JavaScript. `ts/connection.ts` implements it.

use alloc::{format, string::String};
use js_sys::Function;
use resplet_core::{config::Protocol, session::LinkState};
use wasm_bindgen::prelude::*;
use web_sys::WebSocket;

use crate::failure::Failure;

#[wasm_bindgen]
extern "C" {
    /// No method calls the engine before it returns. Of the application's functions, they run only
    /// those that map a key to a server or a server to a socket.
    #[derive(Clone)]
    pub type Host;

    #[wasm_bindgen(method, catch, js_name = openSocket)]
    pub fn open_socket(
        this: &Host,
        link: usize,
        node: Option<String>,
    ) -> Result<WebSocket, js_sys::Error>;

    #[wasm_bindgen(method, js_name = fleetHost)]
    pub fn fleet_host(this: &Host, server: usize) -> Option<String>;

    #[wasm_bindgen(method, js_name = fleetPort)]
    pub fn fleet_port(this: &Host, server: usize) -> u16;

    /// The position of the fleet's server that holds `key`.
    #[wasm_bindgen(method)]
    pub fn place(this: &Host, key: &[u8]) -> usize;

    #[wasm_bindgen(method, js_name = fetchCredentials)]
    fn fetch_credentials(this: &Host, link: usize, attempt: u32);

    #[wasm_bindgen(method)]
    pub fn replies(this: &Host, rows: &[u32], json: &[u8], bytes: &[u8]);

    #[wasm_bindgen(method)]
    pub fn messages(this: &Host, rows: &[u32], json: &[u8], bytes: &[u8]);

    #[wasm_bindgen(method)]
    fn error(
        this: &Host,
        code: &str,
        message: &str,
        reason: Option<String>,
        size: usize,
        unsupported: bool,
    ) -> JsValue;

    #[wasm_bindgen(method, js_name = callFailed)]
    fn call_failed(this: &Host, id: u32, error: JsValue);

    #[wasm_bindgen(method, js_name = subscriptionChanged)]
    fn subscription_changed(this: &Host, id: usize, change: Change, error: JsValue);

    #[wasm_bindgen(method, js_name = linkChanged)]
    fn link_changed(this: &Host, link: usize, state: &str, protocol: Option<u8>, error: JsValue);

    // web-sys reaches these only through a window or a worker's scope, and Node has neither.
    #[wasm_bindgen(js_namespace = performance)]
    pub fn now() -> f64;

    #[wasm_bindgen(js_namespace = crypto, js_name = getRandomValues)]
    pub fn fill_random(bytes: &mut [u8]);

    #[wasm_bindgen(js_name = setTimeout)]
    pub fn set_timeout(callback: &Function, millis: u32) -> JsValue;

    #[wasm_bindgen(js_name = clearTimeout)]
    pub fn clear_timeout(handle: &JsValue);
}

/// What has become of a subscription.
#[wasm_bindgen]
#[derive(Clone, Copy)]
pub enum Change {
    Subscribed,
    Gap,
    Failed,
    Left,
}

/// News for JavaScript that is too rare to need a tape. It waits until nothing is borrowed.
pub enum Event {
    CallFailed(u32, Failure),
    Subscription(usize, Change, Option<Failure>),
    Link(usize, LinkState, Option<Failure>),
    CredentialsWanted { link: usize, attempt: u32 },
}

impl Host {
    pub fn report(&self, event: Event) {
        match event {
            Event::CallFailed(id, failure) => self.call_failed(id, self.to_error(Some(failure))),
            Event::Subscription(id, change, failure) => {
                self.subscription_changed(id, change, self.to_error(failure));
            }
            Event::Link(link, state, failure) => {
                let (state, protocol) = match state {
                    LinkState::Idle => ("idle", None),
                    LinkState::Waiting => ("waiting", None),
                    LinkState::Connecting => ("connecting", None),
                    LinkState::Ready(Protocol::Resp2) => ("ready", Some(2)),
                    LinkState::Ready(Protocol::Resp3) => ("ready", Some(3)),
                };
                self.link_changed(link, state, protocol, self.to_error(failure));
            }
            Event::CredentialsWanted { link, attempt } => self.fetch_credentials(link, attempt),
        }
    }

    fn to_error(&self, failure: Option<Failure>) -> JsValue {
        failure.map_or(JsValue::UNDEFINED, |failure| {
            let reason = failure.cause.map(|cause| format!("{cause:?}"));
            self.error(
                &failure.code,
                &failure.message,
                reason,
                failure.size,
                failure.is_unsupported,
            )
        })
    }
}
