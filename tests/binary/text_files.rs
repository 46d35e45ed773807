//! Configurations, packs, scenarios and exports, as editors and shells really save them.

use std::fs;

use crate::{
    commands::{complaint, printed},
    support::{OPERATOR, TestServer, checks::assert_says},
};

const CONFIG: &str = "[bots.lead]\nengine = \"worker\"\ninstructions = \"\"\"\nBe brief.\nSay “café”.\"\"\"\n";
const PACK: &str = "title = \"Club\"\ndescription = \"Books at the “café”.\"\n";
const STORY: &str = "about = \"Two lines\"\nbots.lead = {}\nsteps = [\n\
    { message = \"\"\"a\ncafé\"\"\", to = \"lead\", as = \"it\" }, { expect = \"it\", brief = \"a\\ncaf\\u00e9\" }]\n";

fn utf16(text: &str, order: fn(u16) -> [u8; 2]) -> Vec<u8> {
    text.encode_utf16().flat_map(order).collect()
}

fn forms(text: &str) -> [Vec<u8>; 5] {
    let windows = format!("\u{feff}{}", text.replace('\n', "\r\n"));
    let (little, big) = (utf16(&windows, u16::to_le_bytes), utf16(&windows, u16::to_be_bytes));
    [windows.into(), little, big, text.replace('\n', "\r").into(), text.trim_end().into()]
}

fn save(server: &TestServer, name: &str, contents: impl AsRef<[u8]>) {
    let path = server.home.path().join(name);
    fs::create_dir_all(path.parent().unwrap()).unwrap();
    fs::write(path, contents).unwrap();
}

#[test]
fn a_configuration_and_a_pack_mean_the_same_in_every_form() {
    let mut server = TestServer::start("");
    for (config, pack) in forms(CONFIG).into_iter().zip(forms(PACK)) {
        save(&server, "wardroom.toml", config);
        save(&server, "packs/club.toml", pack);
        server.restart();
        assert_eq!(server.get(OPERATOR, "/v1/packs").ok()["packs"][0]["description"], "Books at the “café”.");
        server.ask("lead", "Go");
        let turn = server.claim("lead");
        assert_eq!(turn["instructions"], "Be brief.\nSay “café”.");
        server.complete(&turn, "Done");
    }
}

#[test]
fn a_scenario_and_an_export_mean_the_same_in_every_form() {
    let server = TestServer::start("[bots.lead]");
    let root = server.ask("lead", "Find a café");
    server.complete(&server.claim("lead"), "Luigi’s");
    let [export, timeline] = ["export", "replay"].map(|command| printed(server.run(&[command, &root])));
    save(&server, "stories/._Story.toml", "\0");
    for (story, export) in forms(STORY).into_iter().zip(forms(&export)) {
        save(&server, "stories/Story.TOML", story);
        assert_says(&printed(server.run(&["scenario", "stories"])), "1 scenario passed");
        save(&server, "tree.jsonl", export);
        assert_eq!(printed(server.run(&["replay", "--file", "tree.jsonl"])), timeline);
    }
    save(&server, "tree.jsonl", utf16(&export, u16::to_le_bytes));
    assert_says(&complaint(server.run(&["replay", "--file", "tree.jsonl"])), "tree.jsonl: is not UTF-8 text");
}

#[test]
fn what_cannot_be_read_is_refused_with_its_cause() {
    let server = TestServer::start("");
    for (name, text, args, accent) in [
        ("wardroom.toml", CONFIG, &["check"][..], 5),
        ("packs/club.toml", PACK, &["check"], 2),
        ("story.toml", STORY, &["scenario", "story.toml"], 5),
    ] {
        let latin1: Vec<u8> = text.chars().filter_map(|c| c.try_into().ok()).collect();
        for (contents, cause) in [
            (latin1, &*format!("is not UTF-8 text, from line {accent} on")),
            (utf16(text, u16::to_le_bytes), "is not UTF-8 text"),
            (text.replacen('"', "“", 1).into(), "the curly quote “"),
            (text.replacen(" = ", "\u{a0}= ", 1).into(), "U+00A0, which only looks like a space"),
            (text.replacen('\n', "\n\u{feff}", 1).into(), "the invisible U+FEFF"),
            (format!("```toml\n{text}```").into(), "a Markdown fence"),
        ] {
            save(&server, name, contents);
            let output = server.run(args);
            assert_eq!(output.status.code(), Some(1), "{name}: {cause}");
            let said = String::from_utf8([output.stdout, output.stderr].concat()).unwrap();
            assert!(said.contains(name) && said.contains(cause), "{cause}: {said}");
        }
        save(&server, name, text);
    }
}
