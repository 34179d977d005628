//! Lets web pages reach a Redis server over WebSocket.

fn main() {}
