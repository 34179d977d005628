//! Flags and the TOML file.

use std::fs;
use std::process::Command;

use crate::files::get;
use crate::harness::{Bridge, commands};
use crate::scripted::{Rig, STAND_IN};

/// What the program says as it refuses to start. The last flag is wrong too, so that a mistake
/// that is overlooked fails the test and leaves no bridge running.
fn complaint(flags: &[&str]) -> String {
    let mut command = Command::new(crate::bridge_program());
    let output = command.args(flags).args(["--static", "no-such-folder"]);
    let output = output.output().unwrap();
    assert_eq!(output.status.code(), Some(1));
    let message = String::from_utf8(output.stderr).unwrap();
    assert!(!message.contains("hunter2"), "{message}");
    message
}

#[test]
fn a_wrong_flag_is_named_with_the_cause() {
    for (flag, value, cause) in [
        ("--listen", "0.0.0.0:0", "not a loopback address"),
        ("--listen", "[::]:0", "not a loopback address"),
        ("--listen", "7379", "such as 127.0.0.1:7379"),
        ("--backend", "rediss://:hunter2@localhost", "TLS"),
        ("--backend", "http://:hunter2@localhost", "redis://"),
        ("--backend", "redis://:hunter2@localhost:70000", "port"),
        ("--backend", "redis://:hunter2@localhost/first", "database"),
        ("--allow", "", "one command at a time"),
        ("--allow", "GET,SET", "one command at a time"),
        ("--allow", "FLUSHDB FLUSHALL", "FLUSHDB has no subcommands"),
        ("--allow", "CONFIG GET maxmemory", "one command at a time"),
        ("--allow", "*", "no pattern"),
        ("--allow", "client reply", "silence refusals"),
        ("--allow", "SCRIPT DEBUG", "debugger"),
        ("--allow", "psync", "not RESP"),
    ] {
        let message = complaint(&[flag, value]);
        assert!(message.starts_with(&format!("error: {flag}:")), "{message}");
        assert!(message.contains(cause), "{message}");
    }
    assert!(complaint(&[]).contains("--static: cannot open the folder \"no-such-folder\""));
    assert!(complaint(&["--config", "absent.toml"]).contains("cannot read absent.toml"));
}

#[test]
fn a_port_in_use_is_named() {
    let rig = Rig::start(&[]);
    let address = rig.bridge.address.to_string();
    let mut second = Command::new(crate::bridge_program());
    let output = second.args(["--listen", &address]).output().unwrap();
    let message = String::from_utf8(output.stderr).unwrap();
    assert!(message.contains(&format!("cannot listen on {address}")));
}

#[test]
fn a_mistake_in_the_file_is_named_with_its_line() {
    let file = tempfile::NamedTempFile::new().unwrap();
    for (text, expected) in [
        ("\nlisten = '0.0.0.0:0'", "line 2: listen: 0.0.0.0 is not"),
        ("listen = 7379", "line 1: listen: expected a string"),
        ("# é\r\nlisen = ''", "line 2: unknown setting \"lisen\""),
        ("[bridge]", "line 1: unknown setting \"bridge\""),
        ("allow = 'KEYS'", "line 1: allow: expected a list"),
        ("allow = [\n'KEYS',\n'*']", "line 3: allow: cannot allow"),
        ("allow = []\nallow = []", "line 2: allow: duplicate key"),
        ("backend = redis://:hunter2@localhost", "line 1: backend: "),
        ("backend = 'redis://:hunter2@h:x'", "line 1: backend: "),
        ("static = 'absent'", "line 1: static: cannot open"),
    ] {
        fs::write(&file, text).unwrap();
        let path = file.path().to_str().unwrap();
        let message = complaint(&["--config", path]);
        let expected = format!("{path}, {expected}");
        assert!(message.contains(&expected), "{message}");
    }
}

#[test]
fn flags_override_the_file_and_add_to_its_commands() {
    let folder = tempfile::tempdir().unwrap();
    fs::create_dir(folder.path().join("site")).unwrap();
    fs::write(folder.path().join("site/index.html"), "home").unwrap();
    let rig = Rig::with_url(|address| {
        let path = folder.path().join("bridge.toml");
        // As Notepad saves it: a byte order mark, and CR LF.
        let text = format!(
            "\u{feff}listen = 'localhost:1'\r\nbackend = 'redis://{address}'\r\n\
             static = 'site'\r\nallow = ['FlushDB', ' config  get ']\r\n"
        );
        fs::write(&path, text).unwrap();
        let path = path.to_str().unwrap();
        Bridge::with_flags(&["--config", path, "--listen=localhost:0", "--allow=acl|cat"])
    });
    assert_ne!(rig.bridge.address.port(), 1);
    assert!(get(&rig.bridge, "/").ends_with("home"));

    let (mut page, mut server) = rig.connect();
    let allowed = commands(&["flushdb", "CONFIG GET x", "ACL cat"]);
    page.send(allowed.clone() + &commands(&["CONFIG SET x y", "CONFIG", "FLUSHALL"]));
    server.expect(&(allowed + &commands(&[STAND_IN; 3])));
}
