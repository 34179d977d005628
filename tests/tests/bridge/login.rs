//! The credentials and the database in the backend's URL.

use resplet_tests::{Kind, Server};

use crate::harness::{Bridge, bulk, commands};

fn bridge_to(server: &Server, credentials: &str, path: &str) -> Bridge {
    let url = format!("redis://{credentials}@{}{path}", server.address());
    Bridge::start(&url, &["--allow", "ACL WHOAMI"])
}

#[test]
fn the_bridge_logs_in_and_selects_before_it_forwards() {
    for kind in Kind::ALL {
        let server = Server::start(kind, &["--requirepass", "hunter2@/"]);
        server.run(&["ACL", "SETUSER", "app", "on", ">hunter2", "~*", "+@all"]);
        for (credentials, user, database) in
            [(":hunter2%40%2F", "default", 3), ("app:hunter2", "app", 5)]
        {
            let bridge = bridge_to(&server, credentials, &format!("/{database}"));
            let mut page = bridge.page();
            page.send(commands(&["ACL WHOAMI", "INCR n"]));
            page.expect(&(bulk(user) + ":1\r\n"));
            let keyspace: String = server.command(&["INFO", "keyspace"]);
            assert!(keyspace.contains(&format!("db{database}:keys=1")));
            assert!(!bridge.log().contains("hunter2"));
        }
    }
}

#[test]
fn a_refused_login_forwards_nothing_and_says_why() {
    let server = Server::start(Kind::Redis, &["--requirepass", "secret"]);
    for (credentials, path, cause) in [
        (":hunter2", "", "AUTH with WRONGPASS"),
        (":secret", "/99", "SELECT with ERR"),
    ] {
        let bridge = bridge_to(&server, credentials, path);
        let mut page = bridge.page();
        page.send(commands(&["AUTH secret", "INCR n"]));
        let reason = page.expect_close(4002);
        assert!(reason.contains(cause), "{reason}");
        assert_eq!(server.command::<u32>(&["DBSIZE"]), 0);
    }
}
