//! `rediss://` backends.

use resplet_tests::{Kind, Server, free_port};

use crate::harness::{Bridge, issue_certificate};

#[test]
fn a_backend_must_have_a_trusted_certificate_for_its_name() {
    let (own, other) = (tempfile::tempdir().unwrap(), tempfile::tempdir().unwrap());
    issue_certificate(own.path(), "localhost");
    issue_certificate(other.path(), "localhost");
    let [certificate, key, stranger] = [
        (&own, "certificate.pem"),
        (&own, "key.pem"),
        (&other, "certificate.pem"),
    ]
    .map(|(folder, name)| folder.path().join(name).display().to_string());
    let port = free_port().to_string();
    let _server = Server::start(
        Kind::Redis,
        &[
            "--tls-port",
            &port,
            "--tls-cert-file",
            &certificate,
            "--tls-key-file",
            &key,
            "--tls-auth-clients",
            "no",
            "--requirepass",
            "hunter2",
        ],
    );
    let bridge = |host: &str, flags: &[&str]| {
        Bridge::start(&format!("rediss://:hunter2@{host}:{port}"), flags)
    };

    assert_eq!(
        bridge("localhost", &["--backend-ca", &certificate])
            .page()
            .ask("INCR n"),
        ":1"
    );
    for bridge in [
        bridge("127.0.0.1", &["--backend-ca", &certificate]),
        bridge("localhost", &["--backend-ca", &stranger]),
        bridge("localhost", &[]),
    ] {
        let reason = bridge.page().expect_close(4001);
        assert!(reason.contains("certificate"), "{reason}");
    }
}
