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
    let mut worker = Command::new("python3");
    worker.arg(concat!(env!("CARGO_MANIFEST_DIR"), "/examples/worker.py")).args(flags);
    worker.current_dir(server.home.path()).env("WARDROOM_ADMIN_TOKEN", OPERATOR);
    (server, BackgroundCommand::start(worker))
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

#[test]
fn a_survey_cut_by_a_kill_counts_everything_once() {
    let (mut server, worker) = start(&["--slow", "3600"]);
    let (folder, report) = project(&server);
    let asking = BackgroundCommand::start(server.command(&["ask", "lead", &format!("Survey {}", folder.display())]));
    once_scouts_are(&server, ["completed", "running", "running"]);

    server.restart();

    assert_eq!(printed(asking.finish()), report);
    let executions: Vec<_> =
        once_scouts_are(&server, ["completed"; 3]).iter().map(|r| r["executions"].clone()).collect();
    assert_eq!(executions, [2, 1, 2, 2]);
    worker.says("stopped by stale_turn");
    printed(server.run(&["verify"]));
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
