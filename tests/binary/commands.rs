//! The commands, as a person at a terminal or a script runs them.

use std::{
    fs::{self, File},
    io::Write,
    process::{Child, Command, Output, Stdio},
};

use serde_json::{Value, json};
use tempfile::NamedTempFile;

use crate::support::{OPERATOR, TestServer, eventually, text};

const BOTS: &str = "[bots.lead]\n[bots.scout]\n[bots.mailer]\n[bots.idle]";

/// A command in the background. Killed when dropped.
pub struct BackgroundCommand {
    process: Child,
    stdout: NamedTempFile,
    stderr: NamedTempFile,
}

impl BackgroundCommand {
    pub fn start(mut command: Command) -> Self {
        let (stdout, stderr) = (NamedTempFile::new().unwrap(), NamedTempFile::new().unwrap());
        command.stdin(Stdio::piped()).stdout(stdout.reopen().unwrap()).stderr(stderr.reopen().unwrap());
        Self { process: command.spawn().unwrap(), stdout, stderr }
    }

    /// All of its input.
    pub fn given(mut self, input: &str) -> Self {
        self.process.stdin.take().unwrap().write_all(input.as_bytes()).unwrap();
        self
    }

    #[track_caller]
    pub fn says(&self, words: &str) {
        eventually(|| String::from_utf8_lossy(&fs::read(&self.stderr).unwrap()).contains(words).then_some(()));
    }

    #[track_caller]
    pub fn finish(mut self) -> Output {
        let status = eventually(|| self.process.try_wait().unwrap());
        Output { status, stdout: fs::read(&self.stdout).unwrap(), stderr: fs::read(&self.stderr).unwrap() }
    }
}

impl Drop for BackgroundCommand {
    fn drop(&mut self) {
        self.process.kill().ok();
        self.process.wait().ok();
    }
}

/// What a command that must succeed printed.
#[track_caller]
pub fn printed(output: Output) -> String {
    assert!(output.status.success(), "{output:?}");
    String::from_utf8(output.stdout).unwrap()
}

/// What a command that must fail said.
#[track_caller]
pub fn complaint(output: Output) -> String {
    assert_eq!((output.status.code(), &*output.stdout), (Some(1), &[][..]), "{output:?}");
    String::from_utf8(output.stderr).unwrap()
}

#[track_caller]
fn assert_has(text: &str, parts: &[&str]) {
    parts.iter().for_each(|part| assert!(text.contains(part), "{part:?} is not in:\n{text}"));
}

#[track_caller]
fn json_of(server: &TestServer, args: &[&str]) -> Value {
    serde_json::from_str(&printed(server.run(&[args, &["--json"]].concat()))).unwrap()
}

fn ask(server: &TestServer, args: &[&str]) -> BackgroundCommand {
    BackgroundCommand::start(server.command(&[&["ask"], args].concat()))
}

fn park_on(server: &TestServer, bot: &str, cards: Value) {
    server.in_turn(&server.claim(bot), "end", json!({"kind": "needs_input", "cards": cards})).ok();
}

/// A live tree after a restart: one child done, one that failed with an uncertain effect, and one never claimed.
fn eventful_tree(server: &mut TestServer) -> String {
    let root = server.ask("lead", "Close the books");
    server.complete(&server.claim("lead"), "NEEDS INPUT: Which year?\nDefault: 2025");
    server.post(OPERATOR, &format!("/v1/assignments/{root}/answer"), json!({"text": "2026"})).ok();
    let lead = server.claim("lead");
    let [_, mailer, _] = ["scout", "mailer", "idle"].map(|bot| server.hand(&lead, bot, "Do your part, café"));
    server.complete(&lead, "Handed out");
    server.complete(&server.claim("scout"), "Counted");
    server.in_turn(&server.claim("mailer"), "effects", json!({"label": "mail.send", "args": {"sum": 0.1}})).ok();
    // The mailer's worker never returns, so the lease that the boot gives it lapses.
    server.configure(&format!("limits.worker_lease = '50ms'\n{BOTS}"));
    server.restart();
    server.await_end(&mailer);
    server.reload(BOTS).ok();
    root
}

fn export(server: &TestServer, id: &str) -> Vec<String> {
    printed(server.run(&["export", id])).lines().map(String::from).collect()
}

fn replay_file(server: &TestServer, contents: &str) -> Output {
    fs::write(server.home.path().join("tree.jsonl"), contents).unwrap();
    server.run(&["replay", "--file", "tree.jsonl", "--json"])
}

#[test]
fn a_replay_equals_the_record_at_every_event_with_or_without_a_server() {
    let mut server = TestServer::start(BOTS);
    let root = eventful_tree(&mut server);
    let live = server.get(OPERATOR, &format!("/v1/roots/{root}")).ok();
    assert_eq!(live["assignments"][3]["waiting_on"]["kind"], "worker");
    assert_eq!(json_of(&server, &["replay", &root]), live);

    server.complete(&server.claim("idle"), "At last");
    server.complete(&server.claim("lead"), "Closed");
    let finished = server.get(OPERATOR, &format!("/v1/roots/{root}")).ok();
    for seq in 1..=finished["seq"].as_u64().unwrap() {
        let then = server.get(OPERATOR, &format!("/v1/roots/{root}?at={seq}")).ok();
        assert_eq!(json_of(&server, &["replay", &root, "--until", &seq.to_string()]), then);
    }

    server.kill();
    assert_eq!(json_of(&server, &["replay", &root]), finished);
    assert_eq!(json_of(&server, &["replay", &format!("{root}-2")]), finished);
    let lines = export(&server, &root);
    fs::remove_dir_all(server.data()).unwrap();
    for contents in [lines.join("\n"), format!("\u{feff}{}\r\n\r\n \r\n", lines.join("\r\n"))] {
        assert_eq!(serde_json::from_str::<Value>(&printed(replay_file(&server, &contents))).unwrap(), finished);
    }
    let until = live["seq"].to_string();
    assert_eq!(json_of(&server, &["replay", "--file", "tree.jsonl", "--until", &until]), live);
    assert_has(&complaint(server.run(&["replay", &root])), &["no Wardroom database"]);
    assert!(!server.data().exists());
}

#[test]
fn the_timeline_says_what_happened_and_why_the_tree_waits() {
    let mut server = TestServer::start(BOTS);
    let root = eventful_tree(&mut server);
    assert_has(
        &printed(server.run(&["replay", &root])),
        &[
            "is given work by operator",
            "asks operator a question",
            "│ Default: 2025",
            "operator answers",
            "begins the effect mail.send",
            "is uncertain, says the server",
            "its worker did not return: its turn was cut after acting outward",
            "├─ #2 mailer  failed (interrupted)",
            "waits for a worker to claim idle's turn",
        ],
    );
    let early = printed(server.run(&["replay", &root, "--until", "2"]));
    assert!(early.contains("#0 lead  running") && !early.contains("scout"), "{early}");
    assert_has(&complaint(server.run(&["replay", "as_01ARZ3NDEKTSV4RRFFQ69G5FAV"])), &["there is no as_01ARZ"]);
}

#[test]
fn a_damaged_export_is_refused_by_its_line() {
    let mut server = TestServer::start(BOTS);
    let root = eventful_tree(&mut server);
    let (lines, other) = (export(&server, &root), export(&server, &server.ask("idle", "Other work")));
    let damaged = |damage: &dyn Fn(&mut Vec<String>)| {
        let mut lines = lines.clone();
        damage(&mut lines);
        complaint(replay_file(&server, &lines.join("\n")))
    };
    let last = lines.len();
    assert_has(&damaged(&|lines| lines[0] = lines[0].replace("books", "shop")), &["line 1: event 1 was changed"]);
    assert_has(&damaged(&|lines| drop(lines.remove(2))), &["line 3: event 3 is missing"]);
    assert_has(&damaged(&|lines| lines.insert(2, lines[1].clone())), &["line 3: event 2 is repeated"]);
    assert_has(&damaged(&|lines| lines[4].truncate(60)), &["line 5: this is not a line of"]);
    assert_has(&damaged(&|lines| lines.extend(other.clone())), &[&format!("line {}: this event is of", last + 1)]);
    assert_has(&damaged(&|lines| drop(lines.pop())), &[&format!("ends at line {}: event {last} is missing", last - 1)]);
    assert_has(&damaged(&Vec::clear), &["is empty"]);
}

#[test]
fn verify_passes_a_sound_folder_and_names_each_damage() {
    let mut server = TestServer::start(BOTS);
    let roots = ["One", "Two", "Three", "Four"].map(|words| {
        let root = server.ask("lead", words);
        server.complete(&server.claim("lead"), "Done");
        root
    });
    assert_has(&printed(server.run(&["verify"])), &["4 streams and 16 events"]);
    server.kill();
    assert_has(&printed(server.run(&["verify"])), &["4 streams and 16 events"]);

    let database = rusqlite::Connection::open(server.data().join("wardroom.db")).unwrap();
    let damage = [
        ("UPDATE assignment_events SET body = replace(body, 'Done', 'Gone') WHERE stream = ?", "event 4 was changed"),
        ("DELETE FROM assignment_events WHERE stream = ? AND seq = 2", "event 2 is missing"),
        ("DELETE FROM assignment_events WHERE stream = ? AND seq = 4", "event 4 is missing"),
        ("UPDATE roots SET status = 'failed' WHERE stream = ?", "row 0 of roots has status"),
    ];
    for (root, (sql, problem)) in roots.iter().zip(damage) {
        database.execute(sql, [root]).unwrap();
        assert_has(&complaint(server.run(&["verify"])), &[&format!("{root}: {problem}")]);
    }
    assert_has(&complaint(server.run(&["verify"])), &["found 4 problems"]);
    for (root, (_, problem)) in roots.iter().zip(&damage[..3]) {
        assert_has(&complaint(server.run(&["replay", root])), &[problem]);
        assert_has(&complaint(server.run(&["export", root])), &[problem]);
    }
}

#[test]
fn ask_takes_answers_and_decisions_from_its_input() {
    let server = TestServer::start(BOTS);
    let asking = ask(&server, &["lead", "Book the hall"]).given("Friday\r\n\nperhaps\nyes\n2\n");
    server.complete(&server.claim("lead"), "NEEDS INPUT: Which day?");
    let turn = server.claim("lead");
    assert_eq!(turn["answer"], "Friday");
    server.complete(&turn, "NEEDS INPUT: What time?\nDefault: Noon");
    let turn = server.claim("lead");
    assert_eq!(turn["answer"], "Noon");
    server.hand(&turn, "scout", "Pay the deposit");
    server.complete(&turn, "Handed out");

    let turn = server.claim("scout");
    let approval = json!({"kind": "approval", "title": "Pay?", "args": {"euros": 40}});
    let card = text(&server.in_turn(&turn, "cards", approval).ok()["id"]);
    let decided = server.get(OPERATOR, &format!("/v1/turns/{}/cards/{card}?wait=30", text(&turn["id"]))).ok();
    assert_eq!(decided["decision"], json!({"allow": true}));
    server.complete(&turn, "Paid");
    park_on(&server, "lead", json!([{"kind": "question", "title": "Which room?", "choices": ["East", "West"]}]));
    let turn = server.claim("lead");
    assert_eq!(turn["decided"][0]["decision"], json!({"choice": "West"}));
    server.complete(&turn, "Booked\n\tWest");

    asking.says("│   \"euros\": 40");
    assert_eq!(printed(asking.finish()), "Booked\n\tWest\n");
}

#[test]
fn ask_says_how_to_answer_once_its_input_has_ended() {
    let server = TestServer::start(BOTS);
    let asking = ask(&server, &["lead", "Book the hall"]).given("");
    server.complete(&server.claim("lead"), "NEEDS INPUT: Which day?");
    let said = complaint(asking.finish());
    let command: Vec<_> = said.lines().last().unwrap().split_whitespace().skip(1).collect();
    printed(server.run(&command));
    assert_eq!(server.claim("lead")["answer"], "TEXT");
}

#[test]
fn ask_goes_on_when_its_question_is_answered_elsewhere() {
    let server = TestServer::start(BOTS);
    let asking = ask(&server, &["lead", "Book the hall"]);
    server.complete(&server.claim("lead"), "NEEDS INPUT: Which day?");
    asking.says("Type your answer");
    let answering = ask(&server, &["lead", "Friday"]);
    server.complete(&server.claim("lead"), "Booked");
    answering.says("That answered the open question");
    assert_eq!([asking, answering].map(|ask| printed(ask.finish())), ["Booked\n"; 2]);
}

#[test]
fn ask_outlasts_a_kill_and_says_why_work_waits() {
    let mut server = TestServer::start(BOTS);
    let asking = ask(&server, &["lead", "Close the books", "--thread", "new"]);
    asking.says("no worker has claimed its turn");
    let turn = server.claim("lead");
    server.kill();
    asking.says("Waiting for the server");
    server.boot();
    server.complete(&turn, "Closed");

    asking.says("the server restarted: its worker keeps turn 1");
    assert_eq!(printed(asking.finish()), "Closed\n");
    let roots = json_of(&server, &["roots"]);
    assert_eq!(roots["roots"].as_array().unwrap().len(), 1);
    assert_eq!(roots["roots"][0]["assignee"]["thread_kind"], "new");
}

#[test]
fn ask_follows_a_message_that_the_running_turn_never_read() {
    let server = TestServer::start(BOTS);
    server.ask("lead", "First");
    let first = server.claim("lead");
    let asking = ask(&server, &["lead", "Second"]);
    asking.says("went into the running turn");
    server.complete(&first, "First result");
    server.complete(&server.claim("lead"), "Second result");
    assert_eq!(printed(asking.finish()), "Second result\n");
}

#[test]
fn ask_fails_with_its_work_and_at_once_without_a_bot() {
    let server = TestServer::start(BOTS);
    let asking = ask(&server, &["lead", "Close the books"]);
    server.in_turn(&server.claim("lead"), "end", json!({"kind": "failed", "text": "No ledger"})).ok();
    assert_has(&complaint(asking.finish()), &["ended as failed (provider_error): No ledger"]);
    assert_has(&complaint(server.run(&["ask", "nobody", "Hello"])), &["wardroom: there is no bot named \"nobody\""]);
    assert_has(&complaint(server.run(&["ask", "lead", "Hello", "--data", "elsewhere"])), &["run `wardroom serve`"]);
}

#[test]
fn roots_filters_and_pages_and_cancel_stops_work() {
    let server = TestServer::start(BOTS);
    let [old, middle, new] = ["lead", "scout", "lead"].map(|bot| server.ask(bot, "Count"));
    assert_eq!(printed(server.run(&["cancel", &new])), format!("{new} is cancelled.\n"));
    server.complete(&server.claim("scout"), "Counted");
    assert_has(&printed(server.run(&["cancel", &middle])), &["already ended, and stays completed"]);

    let listed = |args: &[&str]| -> Vec<String> {
        let table = printed(server.run(&[&["roots"], args].concat()));
        table.lines().skip(1).map(|row| row.split(' ').next().unwrap().into()).collect()
    };
    assert_eq!(listed(&[]), [&*new, &middle, &old]);
    assert_eq!(listed(&["--bot", "lead", "--live"]), [&*old]);
    assert_eq!(listed(&["--status", "cancelled"]), [&*new]);
    assert_eq!(listed(&["--limit", "1", "--after", &new]), [&*middle]);
    assert_has(
        &String::from_utf8_lossy(&server.run(&["roots", "--limit", "2"]).stderr),
        &[&format!("--after {middle}")],
    );
    assert_eq!(json_of(&server, &["roots", "--limit", "2"]), server.get(OPERATOR, "/v1/roots?limit=2").ok());
}

#[test]
fn answer_lists_what_waits_and_decides_it() {
    let server = TestServer::start(BOTS);
    let root = server.ask("lead", "Book the hall");
    server.complete(&server.claim("lead"), "NEEDS INPUT: How warm?");
    server.ask("mailer", "Invite them");
    let approval = json!({"kind": "approval", "title": "Send it?", "args": {"to": "ann"}});
    park_on(&server, "mailer", json!([approval, {"kind": "question", "title": "Tone?", "choices": ["Dry", "Warm"]}]));
    assert_has(&printed(server.run(&["answer"])), &["How warm?", "approval  Send it?", "Tone?"]);
    let cards = json_of(&server, &["answer"]);
    let [approval, choice] = [1, 2].map(|at| text(&cards["cards"][at]["id"]));
    assert_has(&printed(server.run(&["answer", &approval])), &["\"to\": \"ann\"", "--allow"]);

    printed(server.run(&["answer", &root, "-5"]));
    assert_eq!(server.claim("lead")["answer"], "-5");
    assert_has(&complaint(server.run(&["answer", &root, "Again"])), &["no longer open"]);
    assert_has(&complaint(server.run(&["answer", &choice, "--choice", "Loud"])), &["not one of this card's choices"]);
    assert_eq!(json_of(&server, &["answer", &choice, "--choice", "Dry"])["decision"], json!({"choice": "Dry"}));
    assert_eq!(json_of(&server, &["answer", &approval, "--deny"])["decision"], json!({"allow": false}));
    assert_eq!(json_of(&server, &["answer"])["cards"], json!([]));
}

#[test]
fn effects_lists_an_uncertain_one_and_resolves_it() {
    let mut server = TestServer::start(BOTS);
    eventful_tree(&mut server);
    let uncertain = || json_of(&server, &["effects", "--state", "uncertain"])["effects"].clone();
    let id = text(&uncertain()[0]["id"]);
    assert_has(&printed(server.run(&["effects"])), &[&id, "mailer  uncertain  mail.send"]);
    let resolve = |result| server.run(&["effects", "resolve", &id, result, "--why", "It is in the sent folder"]);
    assert_eq!(printed(resolve("accepted")), format!("{id} is accepted.\n"));
    assert_eq!(uncertain(), json!([]));
    assert_has(&complaint(resolve("refused")), &["already recorded as accepted"]);
}

#[test]
fn a_token_works_from_its_creation_until_it_is_revoked() {
    let server = TestServer::start(BOTS);
    let token = printed(server.run(&["tokens", "create", "person", "Ann"]));
    printed(server.run(&["tokens", "create", "worker", "pool", "--bots", "lead,scout"]));
    assert_has(&printed(server.run(&["tokens"])), &["person  Ann", "worker  pool (for lead, scout)"]);
    let as_ann = || server.run(&["roots", "--url", &server.url, "--token", token.trim()]);
    printed(as_ann());

    let people = json_of(&server, &["tokens", "--kind", "person"]);
    assert_eq!(people["tokens"].as_array().unwrap().len(), 1);
    printed(server.run(&["tokens", "revoke", &text(&people["tokens"][0]["id"]), "--data", "wardroom-data"]));
    assert_eq!(complaint(as_ann()), "wardroom: this token is unknown, or was revoked\n");
}

#[test]
fn the_folders_token_goes_to_its_own_server_alone_and_through_no_proxy() {
    let (server, other) = (TestServer::start(BOTS), TestServer::start(BOTS));
    fs::write(server.data().join("admin.token"), format!("{OPERATOR}\n")).unwrap();
    let roots = |args: &[&str]| {
        let mut command = server.command(&[&["roots"], args].concat());
        command.env_remove("WARDROOM_ADMIN_TOKEN").env("http_proxy", &other.url).env("HTTP_PROXY", &other.url);
        command.env_remove("no_proxy").env_remove("NO_PROXY").output().unwrap()
    };
    let root = server.ask("lead", "Count");
    assert_has(&printed(roots(&[])), &[&root]);
    assert_has(&printed(roots(&["--url", &server.url])), &[&root]);
    assert_has(&complaint(roots(&["--url", &other.url])), &["is not the server on", "--token"]);
}

#[test]
fn nobodys_text_moves_the_cursor_or_forges_a_line() {
    const SLY: &str = "Hi\u{1b}[2J\u{9b}1A\rthere\nFORGED\u{2028}FORGED";
    let server = TestServer::start(BOTS);
    let asking = ask(&server, &["lead", SLY]).given("");
    let turn = server.claim("lead");
    server.in_turn(&turn, "effects", json!({"label": SLY, "args": SLY})).ok();
    let card = json!({"kind": "question", "title": SLY, "args": SLY, "choices": [SLY]});
    let card = text(&server.in_turn(&turn, "cards", card).ok()["id"]);

    let commands = [&["roots"][..], &["effects"], &["answer"], &["answer", &card], &["replay", &card, "--full"]];
    let screens = commands.map(|args| printed(server.run(args)));
    for screen in screens.into_iter().chain([complaint(asking.finish())]) {
        assert_has(&screen, &[r"Hi\u{1b}[2J"]);
        assert!(!screen.contains(['\u{1b}', '\u{9b}', '\r', '\u{2028}']), "{screen:?}");
        assert!(!screen.lines().any(|line| line.trim_start().starts_with("FORGED")), "{screen}");
    }
}

#[test]
fn a_closed_pipe_is_no_error_and_a_full_disk_is_one() {
    let server = TestServer::start(BOTS);
    let root = server.ask("lead", "Count");
    for args in [&["roots"][..], &["replay", &root], &["replay", &root, "--json"], &["export", &root], &["verify"]] {
        let (reader, writer) = std::io::pipe().unwrap();
        drop(reader);
        let output = server.command(args).stdout(writer).output().unwrap();
        assert!(output.status.success() && output.stderr.is_empty(), "{output:?}");
    }
    if cfg!(target_os = "linux") {
        let full = File::options().write(true).open("/dev/full").unwrap();
        assert_has(&complaint(server.command(&["export", &root]).stdout(full).output().unwrap()), &["os error 28"]);
    }
}

#[test]
fn a_stored_history_becomes_a_scenario_that_fails_when_its_ending_differs() {
    let mut server = TestServer::start(BOTS);
    let root = eventful_tree(&mut server);
    let story = printed(server.run(&["replay", &root, "--as-scenario"]));
    let run = |story: &str| {
        fs::write(server.home.path().join("incident.toml"), story).unwrap();
        server.run(&["scenario", "incident.toml"])
    };
    assert_has(&printed(run(&story)), &["incident.toml: ok", "1 scenario passed"]);
    assert_has(&printed(run(&printed(server.run(&["replay", &root, "--as-scenario", "--until", "9"])))), &[": ok"]);

    let failed = run(&story.replace("\"interrupted\"", "\"done\""));
    assert_eq!(failed.status.code(), Some(1));
    assert_has(&String::from_utf8(failed.stdout).unwrap(), &["incident.toml:", "interrupted"]);
    assert_has(&complaint(server.run(&["scenario", "nowhere"])), &["nowhere"]);
}
