//! What is deleted is not found, and a deleted room's words leave the files.

use reqwest::Method;
use wardroom_core::search::add_word_terms;

use super::*;
use crate::{operations::rows, support::HttpReply};

pub fn is_in_files(server: &TestServer, bytes: &[u8]) -> bool {
    server.data_files().any(|file| memchr::memmem::find(&std::fs::read(file).unwrap(), bytes).is_some())
}

/// Whether any file holds a word's hash, as a part has it or as FTS5 does.
pub fn is_term_in_files(server: &TestServer, word: &str) -> bool {
    let (mut terms, mut token) = (Vec::new(), String::new());
    add_word_terms(word, &mut terms);
    terms[0].write_to(&mut token);
    // FTS5 leaves out the characters that a token shares with the one before it.
    is_in_files(server, &terms[0].0) || is_in_files(server, &token.as_bytes()[2..])
}

pub fn delete_room(server: &TestServer, room: &str) {
    HttpReply::of(server.request(Method::DELETE, OPERATOR, &format!("/v1/rooms/{room}"))).ok();
}

#[test]
fn a_deleted_room_leaves_neither_its_words_nor_their_hashes() {
    let server = TestServer::start(BOTS);
    let (kept, kept_seat) = open_room(&server, OPERATOR, "Dinner on Friday", "one");
    let (gone, seat) = open_room(&server, OPERATOR, "Dinner with the quokka", "two");
    let word = |line: usize, n: usize| format!("word{line}x{n}");
    // More terms than one commit deletes, in enough batches for FTS5 to merge them.
    for line in 0..60 {
        say(&server, &seat, "room", &Vec::from_iter((0..40).map(|n| word(line, n))).join(" "));
        say(&server, &kept_seat, "room", &format!("Soup number{line}"));
        if line % 3 == 0 {
            assert_eq!(found(&server, OPERATOR, "rooms", &word(line, 7)), [&*gone]);
        }
    }
    assert_eq!(found(&server, OPERATOR, "rooms", "dinner"), [&*gone, &kept]);
    let markers = ["quokka".into(), word(0, 0), word(30, 1), word(59, 39)];
    assert!(markers.iter().all(|marker| is_term_in_files(&server, marker)));

    delete_room(&server, &gone);
    for marker in &markers {
        assert!(!is_in_files(&server, marker.as_bytes()) && !is_term_in_files(&server, marker), "{marker}");
        assert_eq!(found(&server, OPERATOR, "rooms", marker), NONE);
    }
    assert_eq!(found(&server, OPERATOR, "rooms", "dinner number59"), [kept]);
    server.assert_sound();
}

#[test]
fn events_that_take_the_places_of_deleted_ones_are_found() {
    let server = TestServer::start(BOTS);
    for round in 0..6 {
        let (room, _) = open_room(&server, OPERATOR, &format!("Dinner number{round}"), "one");
        // Some rooms are deleted before they are indexed.
        if round % 3 != 1 {
            assert_eq!(found(&server, OPERATOR, "rooms", "dinner"), [&*room]);
        }
        delete_room(&server, &room);
    }
    assert_eq!(rows(&server, "search_parts"), 0);
}

#[test]
fn retention_takes_a_tree_out_of_every_index() {
    let server = TestServer::start(BOTS);
    let message = json!({"text": "Find the teapot", "thread": "new", "metadata": {"order": 17}});
    let gone = text(&server.post(OPERATOR, "/v1/bots/a/messages", message).ok()["id"]);
    server.post(OPERATOR, &format!("/v1/assignments/{gone}/cancel"), json!({})).ok();
    let kept = server.begin(OPERATOR, "b", "Mend the teapot");
    assert_eq!(found(&server, OPERATOR, "roots", "teapot"), [&*kept, &gone]);

    server.reload(&format!("{BOTS}[retention]\nkeep = \"1ms\"")).ok();
    eventually(|| (rows(&server, &format!("search_parts WHERE stream = '{gone}'")) == 0).then_some(()));
    assert_eq!(found(&server, OPERATOR, "roots", "teapot"), [kept]);
    assert_eq!(rows(&server, "root_metadata") + rows(&server, "unsuccessful_assignments"), 0);
    server.assert_sound();
}
