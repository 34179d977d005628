//! The browser's classes that a link uses.
//!
//! js-sys and web-sys would add the adapters of all their callbacks to the download, used or not.

use alloc::string::String;

use wasm_bindgen::prelude::*;

#[wasm_bindgen]
extern "C" {
    pub type WebSocket;

    #[wasm_bindgen(method, setter = binaryType)]
    pub fn set_binary_type(this: &WebSocket, name: &str);

    /// Sets the handler with this name, such as `onopen`.
    #[wasm_bindgen(method, indexing_setter)]
    pub fn set_handler(this: &WebSocket, name: &str, handler: &JsValue);

    #[wasm_bindgen(method, getter = bufferedAmount)]
    pub fn buffered_amount(this: &WebSocket) -> u32;

    #[wasm_bindgen(method, catch)]
    pub fn send(this: &WebSocket, bytes: &[u8]) -> Result<(), JsValue>;

    #[wasm_bindgen(method, catch)]
    pub fn close(this: &WebSocket) -> Result<(), JsValue>;

    pub type MessageEvent;

    #[wasm_bindgen(method, getter)]
    pub fn data(this: &MessageEvent) -> JsValue;

    pub type CloseEvent;

    #[wasm_bindgen(method, getter)]
    pub fn code(this: &CloseEvent) -> u16;

    #[wasm_bindgen(method, getter)]
    pub fn reason(this: &CloseEvent) -> String;

    pub type Error;

    #[wasm_bindgen(method, getter)]
    pub fn message(this: &Error) -> String;

    pub type Uint8Array;

    #[wasm_bindgen(constructor)]
    pub fn new(buffer: &JsValue) -> Uint8Array;

    #[wasm_bindgen(method, getter)]
    pub fn length(this: &Uint8Array) -> u32;

    /// `room` must be no shorter than `bytes`.
    #[wasm_bindgen(js_namespace = ["Uint8Array", "prototype", "set"], js_name = call)]
    pub fn copy_into(room: &mut [u8], bytes: &Uint8Array);
}
