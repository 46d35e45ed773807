//! Starting, refusing to start, and stopping.

use std::{fs, net::TcpListener, os::unix::fs::PermissionsExt};

use serde_json::json;

use crate::support::{
    OPERATOR, TestServer,
    checks::{assert_has, assert_says},
    wire::read_reply,
};

/// What a server that must not start says.
#[track_caller]
fn refusal_to_serve(server: &TestServer, args: &[&str]) -> String {
    let output = server.run(&[&["serve"], args].concat());
    let said = String::from_utf8(output.stderr).unwrap();
    assert_eq!((output.status.code(), said.trim().lines().count()), (Some(1), 1), "{said}");
    said
}

const ANY_PORT: &[&str] = &["--listen", "127.0.0.1:0"];

#[test]
fn it_starts_with_nothing_and_makes_the_operators_token_once() {
    let mut server = TestServer::start("");
    server.kill();
    fs::remove_file(server.home.path().join("wardroom.toml")).unwrap();
    fs::remove_dir_all(server.data()).unwrap();
    let [first, second] = [(); 2].map(|()| {
        server.restart_with(|command| command.env_remove("WARDROOM_ADMIN_TOKEN"));
        fs::read_to_string(server.data().join("admin.token")).unwrap()
    });
    assert_eq!(first, second);
    assert_has(&server.get(first.trim(), "/v1/bots").ok(), json!({"bots": []}));
    server.get(OPERATOR, "/v1/bots").refused(401, "unauthorized");
    for open in ["/healthz", "/readyz"] {
        server.get("", open).ok();
    }

    let files = fs::read_dir(server.data()).unwrap().map(|file| (file.unwrap().path(), 0o600));
    for (path, mode) in files.chain([(server.data(), 0o700)]) {
        assert_eq!(path.metadata().unwrap().permissions().mode() & 0o777, mode, "{}", path.display());
    }
}

#[test]
fn a_bad_configuration_or_a_port_in_use_stops_it_and_loses_nothing() {
    let mut server = TestServer::start("[bots.a]");
    let root = server.ask("a", "Keep this");
    server.kill();

    let taken = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = taken.local_addr().unwrap().to_string();
    assert_says(&refusal_to_serve(&server, &["--listen", &address]), &address);
    assert_says(&refusal_to_serve(&server, &[ANY_PORT, &["--config", "absent.toml"]].concat()), "absent.toml");
    server.configure("[bots.a]\n\nslotz = 2");
    assert_says(&refusal_to_serve(&server, ANY_PORT), "wardroom.toml, line 3: unknown field `slotz`");

    server.configure("[bots.a]");
    server.boot();
    assert_has(&server.claim("a"), json!({"root_id": root, "kind": "first"}));
}

#[test]
fn a_second_server_on_the_folder_names_it_and_leaves_the_first_alone() {
    let server = TestServer::start("[bots.a]");
    let (root, turn) = (server.ask("a", "Work"), server.claim("a"));
    assert_says(&refusal_to_serve(&server, ANY_PORT), "wardroom-data");
    assert_eq!(fs::read_to_string(server.data().join("server.url")).unwrap().trim(), server.url);
    server.complete(&turn, "Done");
    assert_has(&server.record(&root), json!({"result": "Done", "restarts": 0}));
}

#[test]
fn a_newer_database_is_refused_untouched() {
    let mut server = TestServer::start("[bots.a]");
    server.ask("a", "Keep this");
    server.kill();
    let database = server.data().join("wardroom.db");
    rusqlite::Connection::open(&database).unwrap().pragma_update(None, "user_version", 9999).unwrap();
    let before = fs::read(&database).unwrap();
    assert_says(&refusal_to_serve(&server, ANY_PORT), "newer");
    assert!(fs::read(&database).unwrap() == before, "the database changed");
}

#[test]
fn sigterm_answers_an_open_long_poll_and_exits_cleanly() {
    let mut server = TestServer::start("[bots.a]\n[bots.b]");
    let root = server.ask("b", "Keep this");
    let claim = server.hold_claim("a");
    server.send_signal("TERM");
    read_reply(&claim).refused(503, "not_ready");
    drop(claim);
    assert!(server.await_exit().success());
    server.boot();
    assert_eq!(server.claim("b")["root_id"], root);
}
