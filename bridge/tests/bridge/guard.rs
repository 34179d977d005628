//! Who gets in, to the WebSocket and to the files alike.

use std::fs;
use std::io::{BufRead, BufReader, Write};

use crate::scripted::Rig;

const UPGRADE: &str = "Connection: Upgrade\r\nUpgrade: websocket\r\nSec-WebSocket-Version: 13\r\n\
                       Sec-WebSocket-Key: AAAAAAAAAAAAAAAAAAAAAA==\r\n";

/// Asserts the status for a file and for a WebSocket, asked for with each set of headers.
fn check(target: &str, header_sets: &[String], statuses: [&str; 2]) {
    let folder = tempfile::tempdir().unwrap();
    fs::write(folder.path().join("index.html"), "home").unwrap();
    let rig = Rig::start(&["--static", folder.path().to_str().unwrap()]);
    for headers in header_sets {
        for (upgrade, status) in ["", UPGRADE].into_iter().zip(statuses) {
            let mut stream = rig.bridge.dial();
            let request = format!("GET {target} HTTP/1.1\r\n{upgrade}{headers}\r\n\r\n");
            stream.write_all(request.as_bytes()).unwrap();
            let line = BufReader::new(stream).lines().next().unwrap().unwrap();
            assert_eq!(line.split(' ').nth(1), Some(status), "{request}");
        }
    }
}

const SERVED: [&str; 2] = ["200", "101"];
const REFUSED: [&str; 2] = ["403", "403"];

fn host(host: &str) -> String {
    format!("Host: {host}")
}

fn origin(origin: &str) -> String {
    format!("Host: localhost\r\nOrigin: {origin}")
}

#[test]
fn only_loopback_host_names_are_served() {
    let loopback = ["localhost", "LocalHost:80", "127.0.0.1:7379", "[::1]:7379"];
    check("/", &loopback.map(host), SERVED);
    let others = [
        "example.test",
        "localhost.example.test",
        "127.0.0.1.example.test:7379",
        "example.test@localhost",
        "localhost@example.test",
        "192.0.2.1",
        "0.0.0.0:7379",
        "",
        "localhost\r\nHost: example.test",
    ];
    check("/", &others.map(host), REFUSED);
    check("/", &["Accept: */*".into()], REFUSED);
    check("http://example.test/", &[host("localhost")], REFUSED);
}

#[test]
fn only_loopback_origins_are_served() {
    let loopback = ["http://localhost:5173", "https://127.0.0.1", "http://[::1]"];
    check("/", &loopback.map(origin), SERVED);
    let others = [
        "https://example.test",
        "http://localhost.example.test",
        "http://example.test/localhost",
        "http://localhost:80@example.test",
        "chrome-extension://localhost",
        "null",
        "",
        "http://localhost\r\nOrigin: https://example.test",
    ];
    check("/", &others.map(origin), REFUSED);
}

#[test]
fn requests_that_came_through_a_proxy_are_refused() {
    let headers = [
        "Forwarded",
        "X-Forwarded-For",
        "x-forwarded-host",
        "X-Forwarded-Proto",
        "X-Real-IP",
        "Via",
        "CF-Connecting-IP",
    ];
    let proxied = headers.map(|name| format!("Host: localhost\r\n{name}: 127.0.0.1"));
    check("/", &proxied, REFUSED);
}

#[test]
fn the_websocket_is_only_at_the_root() {
    check("/index.html", &[host("localhost")], ["200", "404"]);
}

#[test]
fn with_authentication_only_the_listed_origins_open_a_socket() {
    let listed = [
        "--origins=HTTPS://App.example.test:443/",
        "--origins=http://example.test:8080",
    ];
    let rig = Rig::with_tokens(&listed);
    let status = |origin: &str| {
        let mut stream = rig.bridge.dial();
        let headers = format!("Host: bridge.example.test\r\nVia: proxy\r\n{UPGRADE}{origin}");
        write!(stream, "GET / HTTP/1.1\r\n{headers}\r\n").unwrap();
        BufReader::new(stream).lines().next().unwrap().unwrap()
    };
    assert!(status("").contains("101"));
    for (origin, expected) in [
        ("https://app.example.test", "101"),
        ("http://example.test:8080", "101"),
        ("http://app.example.test", "403"),
        ("https://app.example.test.other.test", "403"),
        ("http://example.test", "403"),
        ("http://localhost", "403"),
        ("null", "403"),
    ] {
        assert!(
            status(&format!("Origin: {origin}\r\n")).contains(expected),
            "{origin}"
        );
    }
}
