//! `examples/worker.py` with its own configuration, from `wardroom ask` to the merged report.

use std::{
    ffi::OsStr,
    fs,
    os::unix::{ffi::OsStrExt, fs::symlink},
    path::{Path, PathBuf},
    process::Command,
};

use serde_json::{Value, json};

use crate::{
    commands::{BackgroundCommand, complaint, printed},
    support::{OPERATOR, TestServer, eventually, text},
};

fn start(flags: &[&str]) -> (TestServer, BackgroundCommand) {
    let server = TestServer::start(include_str!("../../../examples/wardroom.toml"));
    let worker = start_worker(&server, flags);
    (server, worker)
}

fn start_worker(server: &TestServer, flags: &[&str]) -> BackgroundCommand {
    let mut worker = Command::new("python3");
    worker.arg(concat!(env!("CARGO_MANIFEST_DIR"), "/examples/worker.py")).args(flags);
    worker.current_dir(server.home.path()).env("WARDROOM_ADMIN_TOKEN", OPERATOR);
    BackgroundCommand::start(worker)
}

fn write(folder: &Path, name: impl AsRef<Path>, contents: impl AsRef<[u8]>) {
    let path = folder.join(name);
    fs::create_dir_all(path.parent().unwrap()).unwrap();
    fs::write(path, contents).unwrap();
}

/// A folder with all that a survey must cope with, and its report.
fn project(server: &TestServer) -> (PathBuf, String) {
    let folder = server.home.path().canonicalize().unwrap().join("my project");
    write(&folder, "src/main.rs", "// TODO: parse\nfn main() {}\n// TODOS, MASTODON\n");
    write(&folder, "src/deep/notes.txt", "one\r\nTODO. NEEDS INPUT: who?\r\n");
    write(&folder, "latin.txt", b"caf\xe9 TODO");
    write(&folder, "logo.png", b"\x89PNG\0 TODO\n");
    write(&folder, "odd\n\u{1b}name", "TODO\n");
    write(&folder, "empty", "");
    write(&folder, ".git/config", "TODO\n");
    write(&folder, "src/target/out.rs", "TODO\n");
    for (to, name) in [(".", "loop"), ("src/main.rs", "alias"), ("nowhere", "broken")] {
        symlink(to, folder.join(name)).unwrap();
    }
    let report = format!(
        r"Survey of {}
Files: 6, bytes: 102, lines: 6
Largest files:
         47  src/main.rs
         30  src/deep/notes.txt
         11  logo.png
          9  latin.txt
          5  odd\n\x1bname
TODO lines: 4
  latin.txt:1: caf� TODO
  odd\n\x1bname:1: TODO
  src/deep/notes.txt:2: TODO. NEEDS INPUT: who?
  src/main.rs:1: // TODO: parse

Skipped folders: .git, target
Skipped links and special files: 3, unreadable: 0
Sized but not searched (binary, or over 16 MiB): 1
",
        folder.display()
    );
    (folder, report)
}

/// Waits until the scouts of the newest tree have these statuses, and gives its records.
fn once_scouts_are(server: &TestServer, statuses: [&str; 3]) -> Vec<Value> {
    eventually(|| {
        let roots = server.get(OPERATOR, "/v1/roots").ok();
        let tree = server.get(OPERATOR, &format!("/v1/roots/{}", roots["roots"][0]["id"].as_str()?)).ok();
        let records = tree["assignments"].as_array()?;
        records.iter().skip(1).map(|scout| text(&scout["status"])).eq(statuses).then(|| records.clone())
    })
}

/// The steps of the newest tree.
fn steps(server: &TestServer) -> Vec<Value> {
    let root = text(&server.get(OPERATOR, "/v1/roots").ok()["roots"][0]["id"]);
    server.get(OPERATOR, &format!("/v1/roots/{root}/steps")).ok()["steps"].as_array().unwrap().clone()
}

fn count_steps(server: &TestServer, name: &str, state: &str) -> usize {
    steps(server).iter().filter(|step| step["name"] == name && step["state"] == state).count()
}

/// Asks for a survey, and waits until two scouts are in their second steps.
fn ask_until_halfway(server: &TestServer) -> BackgroundCommand {
    let asking = BackgroundCommand::start(server.command(&["ask", "lead", "Survey my project"]));
    once_scouts_are(server, ["completed", "running", "running"]);
    eventually(|| (count_steps(server, "find_todos", "running") == 2).then_some(()));
    asking
}

#[test]
fn killing_the_server_and_the_worker_repeats_no_finished_step() {
    let (mut server, worker) = start(&["--slow", "3600"]);
    let (_, report) = project(&server);
    let asking = ask_until_halfway(&server);

    drop(worker);
    server.restart();
    let worker = start_worker(&server, &[]);

    assert_eq!(printed(asking.finish()), report);
    worker.says("measure_files is answered from its record");
    let counts = [("measure_files", "done"), ("find_todos", "done"), ("find_todos", "failed")];
    assert_eq!(counts.map(|(name, state)| count_steps(&server, name, state)), [3, 3, 2]);
    let replayed = printed(server.run(&["replay", &text(&steps(&server)[0]["id"])]));
    assert_eq!(replayed.matches("goes on from the last step").count(), 2, "{replayed}");
    printed(server.run(&["verify"]));
}

#[test]
fn killing_the_server_alone_cuts_no_turn() {
    let (mut server, _worker) = start(&["--slow", "8"]);
    let (_, report) = project(&server);
    let asking = ask_until_halfway(&server);
    server.restart();
    assert_eq!(printed(asking.finish()), report);
    assert!(steps(&server).iter().all(|step| step["state"] == "done"), "{:#?}", steps(&server));
}

#[test]
fn a_fork_surveys_another_folder_and_appends_only_if_it_is_allowed_to() {
    let (server, _worker) = start(&["--append-to", "reports.txt"]);
    let (folder, report) = project(&server);
    let appended = || fs::read_to_string(server.home.path().join("reports.txt")).unwrap();
    printed(BackgroundCommand::start(server.command(&["ask", "lead", "Survey my project"])).finish());
    assert_eq!(appended(), report);
    let find_folder = text(&steps(&server)[0]["id"]);
    let fork = |answer| {
        let forking = BackgroundCommand::start(server.command(&["fork", &find_folder, "--output", "my project/src"]));
        forking.says("for approval");
        assert_eq!(appended(), report);
        forking.given(answer).finish()
    };

    assert!(complaint(fork("no\n")).contains("denied this call"));
    let forked = printed(fork("yes\n"));
    assert!(forked.starts_with(&format!("Survey of {}/src\nFiles: 2,", folder.display())), "{forked}");
    assert_eq!(appended(), report + &forked);
}

#[test]
fn the_lead_asks_until_it_has_a_folder() {
    let (server, _worker) = start(&[]);
    let (_, report) = project(&server);
    let asking =
        BackgroundCommand::start(server.command(&["ask", "lead", "Survey nowhere"])).given("nor here\nmy project\n");
    asking.says("Which folder shall I survey?");
    assert_eq!(printed(asking.finish()), report);
}

#[test]
fn a_folder_too_big_to_list_is_still_counted_whole() {
    let (server, _worker) = start(&[]);
    let folder = server.home.path().join("big");
    for n in 0..1500 {
        write(&folder, format!("{n:0200}"), format!("TODO {}\n", "🙂".repeat(250)));
    }
    // Only some file systems take a name that is not UTF-8.
    let odd = usize::from(fs::write(folder.join(OsStr::from_bytes(b"!\xff")), "TODO\n").is_ok());
    let report = printed(BackgroundCommand::start(server.command(&["ask", "lead", "Survey big"])).finish());
    let (files, bytes) = (1500 + odd, 1500 * 1006 + odd * 5);
    assert!(report.contains(&format!("Files: {files}, bytes: {bytes}, lines: {files}\n")), "{report}");
    assert!(report.contains(&format!("TODO lines: {files}, the first 20 below\n")), "{report}");
}

#[test]
fn a_missing_share_fails_the_survey_and_gives_no_partial_count() {
    let (server, worker) = start(&["--slow", "3600"]);
    project(&server);
    let asking = BackgroundCommand::start(server.command(&["ask", "lead", "Survey my project"]));
    for scout in &once_scouts_are(&server, ["completed", "running", "running"])[2..] {
        server.post(OPERATOR, &format!("/v1/assignments/{}/cancel", text(&scout["id"])), json!({})).ok();
    }
    let said = complaint(asking.finish());
    assert!(said.contains("scout-2 did not finish its share"), "{said}");
    worker.says("stopped by stale_turn");
}
