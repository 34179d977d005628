//! Servers on loopback that cannot prove what they claim, or that break the protocol.

use std::io::{self, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::{Arc, mpsc};
use std::thread;

use rcgen::{KeyPair, PublicKeyData};
use resplet_embassy::Cause;
use resplet_embassy::tls::Trust;
use ring::{aead, agreement, digest, hmac, rand::SystemRandom};
use rustls::sign::{CertifiedKey, SingleCertAndKey};
use rustls::{ServerConfig, ServerConnection, pki_types::PrivateKeyDer};

use crate::clients::{device, host, reach, trusting};
use crate::pki::Draft;

/// Serves one connection, and keeps it open until the client has gone.
fn serve_once(serve: impl FnOnce(&mut TcpStream) + Send + 'static) -> u16 {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let port = listener.local_addr().unwrap().port();
    thread::spawn(move || {
        let (mut stream, _) = listener.accept().unwrap();
        serve(&mut stream);
        let _ = stream.shutdown(std::net::Shutdown::Write);
        let _ = io::copy(&mut stream, &mut io::sink());
    });
    port
}

/// Shows `certificate` and signs with `key`, whether or not they match. Reports the SNI.
#[expect(deprecated, reason = "ring has no post-quantum key exchange")]
pub fn showing(certificate: Vec<u8>, key: &KeyPair) -> (u16, mpsc::Receiver<Option<String>>) {
    let provider = rustls::crypto::ring::default_provider();
    let key = PrivateKeyDer::try_from(key.serialize_der()).unwrap();
    let key = provider.key_provider.load_private_key(key).unwrap();
    let pair = SingleCertAndKey::from(CertifiedKey::new(vec![certificate.into()], key));
    let config = ServerConfig::builder_with_provider(provider.into())
        .with_safe_default_protocol_versions()
        .unwrap()
        .with_no_client_auth()
        .with_cert_resolver(Arc::new(pair));
    let (report, names) = mpsc::channel();
    let port = serve_once(move |stream| {
        let mut tls = ServerConnection::new(config.into()).unwrap();
        let _ = tls.complete_io(stream);
        let _ = report.send(tls.server_name().map(str::to_owned));
    });
    (port, names)
}

#[tokio::test]
async fn a_copy_of_the_certificate_is_no_use_without_its_key() {
    let root = Draft::authority("root").self_signed();
    let genuine = Draft::leaf("localhost").signed_by(&root);
    let port = || showing(genuine.der().to_vec(), &Draft::leaf("thief").key).0;
    let key = genuine.key.subject_public_key_info();
    for trust in [trusting(&root), Trust::pinned_keys(&[&key])] {
        assert_eq!(
            reach(device(trust), port()).await,
            Err(Cause::UntrustedServer)
        );
    }
    assert_eq!(reach(host(&root), port()).await, Err(Cause::BadCertificate));
}

#[tokio::test]
async fn the_server_is_told_its_name_but_not_an_address() {
    let own = Draft::leaf("localhost").self_signed();
    let server = || showing(own.der().to_vec(), &own.key);
    for (name, sent) in [("redis.test", Some("redis.test")), ("127.0.0.1", None)] {
        let (port, names) = server();
        let _ = reach(device(trusting(&own)).with_server_name(name), port).await;
        assert_eq!(names.recv().unwrap().as_deref(), sent);
    }
    let (port, names) = server();
    let _ = reach(host(&own), port).await;
    assert_eq!(names.recv().unwrap().as_deref(), Some("localhost"));
}

#[tokio::test]
async fn a_server_that_speaks_no_tls_fails_the_handshake() {
    let root = Draft::authority("root").self_signed();
    let port = || serve_once(|stream| stream.write_all(b"-ERR unknown command\r\n").unwrap());
    assert_eq!(
        reach(device(trusting(&root)), port()).await,
        Err(Cause::TlsHandshake)
    );
    assert_eq!(reach(host(&root), port()).await, Err(Cause::TlsHandshake));
}

#[tokio::test]
async fn a_server_cannot_skip_its_proof() {
    let root = Draft::authority("root").self_signed();
    let genuine = Draft::leaf("localhost").signed_by(&root);
    let entry = [framed(3, genuine.der()), vec![0, 0]].concat();
    let certificate = message(11, &[vec![0], framed(3, &entry)].concat());
    for shown in [Vec::new(), certificate] {
        let port = answer_hello(move |secret, mut transcript| {
            let flight = [message(8, &[0, 0]), shown].concat();
            transcript.extend(&flight);
            let finished = mac(&expand(secret, "finished", &[], 32), &hash(&transcript));
            [flight, message(20, &finished), vec![HANDSHAKE]].concat()
        });
        assert_eq!(
            reach(device(trusting(&root)), port).await,
            Err(Cause::UntrustedServer)
        );
    }
}

#[tokio::test]
async fn an_empty_record_is_an_error_and_no_panic() {
    let port = answer_hello(|_, _| Vec::new());
    let verdict = reach(device(Trust::pinned_keys(&[])), port).await;
    assert_eq!(verdict, Err(Cause::TlsHandshake));
}

#[tokio::test]
async fn a_late_handshake_record_in_plain_text_is_an_error_and_no_panic() {
    let own = Draft::leaf("localhost").self_signed();
    let (server, done) = showing(own.der().to_vec(), &own.key);
    let port = serve_once(move |client| {
        let mut server = TcpStream::connect(("127.0.0.1", server)).unwrap();
        let (mut from, mut to) = (client.try_clone().unwrap(), server.try_clone().unwrap());
        thread::spawn(move || io::copy(&mut from, &mut to));
        io::copy(&mut server, client).unwrap();
        done.recv().unwrap();
        client
            .write_all(&record(HANDSHAKE, &message(8, &[0, 0])))
            .unwrap();
    });
    let key = own.key.subject_public_key_info();
    assert_eq!(
        reach(device(Trust::pinned_keys(&[&key])), port).await,
        Err(Cause::Io)
    );
}

const HANDSHAKE: u8 = 22;
const ENCRYPTED: u8 = 23;

/// Agrees on keys as RFC 8446 says, then encrypts what `flight` makes of the server's handshake
/// secret and the transcript.
fn answer_hello(flight: impl FnOnce(&[u8], Vec<u8>) -> Vec<u8> + Send + 'static) -> u16 {
    const P256_SHARE: [u8; 4] = [0, 23, 0, 65];
    serve_once(|stream| {
        let mut header = [0; 5];
        stream.read_exact(&mut header).unwrap();
        let mut hello = vec![0; u16::from_be_bytes([header[3], header[4]]).into()];
        stream.read_exact(&mut hello).unwrap();
        let share = hello.windows(69).find(|it| it.starts_with(&P256_SHARE));
        let theirs = agreement::UnparsedPublicKey::new(&agreement::ECDH_P256, &share.unwrap()[4..]);
        let ours =
            agreement::EphemeralPrivateKey::generate(&agreement::ECDH_P256, &SystemRandom::new());
        let ours = ours.unwrap();
        let public = ours.compute_public_key().unwrap();
        let shared = agreement::agree_ephemeral(ours, &theirs, <[u8]>::to_vec).unwrap();

        let (version, key_share) = ([0, 43, 0, 2, 3, 4], [0, 51, 0, 69]);
        let extensions = framed(
            2,
            &[&version[..], &key_share, &P256_SHARE, public.as_ref()].concat(),
        );
        let answer = message(
            2,
            &[&[3, 3][..], &[7; 32], &[0, 0x13, 1, 0], &extensions].concat(),
        );
        let transcript = [&hello[..], &answer].concat();
        let salt = expand(&mac(&[0; 32], &[0; 32]), "derived", &hash(&[]), 32);
        let secret = expand(&mac(&salt, &shared), "s hs traffic", &hash(&transcript), 32);

        let mut body = flight(&secret, transcript);
        let key = aead::UnboundKey::new(&aead::AES_128_GCM, &expand(&secret, "key", &[], 16));
        let nonce = aead::Nonce::try_assume_unique_for_key(&expand(&secret, "iv", &[], 12));
        let header = record(ENCRYPTED, &vec![0; body.len() + 16]);
        aead::LessSafeKey::new(key.unwrap())
            .seal_in_place_append_tag(nonce.unwrap(), aead::Aad::from(&header[..5]), &mut body)
            .unwrap();
        let records = [record(HANDSHAKE, &answer), record(ENCRYPTED, &body)];
        stream.write_all(&records.concat()).unwrap();
    })
}

fn framed(width: usize, bytes: &[u8]) -> Vec<u8> {
    [&(bytes.len() as u32).to_be_bytes()[4 - width..], bytes].concat()
}

fn message(kind: u8, body: &[u8]) -> Vec<u8> {
    [vec![kind], framed(3, body)].concat()
}

fn record(kind: u8, body: &[u8]) -> Vec<u8> {
    [vec![kind, 3, 3], framed(2, body)].concat()
}

fn hash(bytes: &[u8]) -> Vec<u8> {
    digest::digest(&digest::SHA256, bytes).as_ref().to_vec()
}

fn mac(key: &[u8], bytes: &[u8]) -> Vec<u8> {
    hmac::sign(&hmac::Key::new(hmac::HMAC_SHA256, key), bytes)
        .as_ref()
        .to_vec()
}

fn expand(secret: &[u8], label: &str, context: &[u8], len: u8) -> Vec<u8> {
    let label = framed(1, format!("tls13 {label}").as_bytes());
    mac(
        secret,
        &[vec![0, len], label, framed(1, context), vec![1]].concat(),
    )[..len.into()]
        .to_vec()
}
