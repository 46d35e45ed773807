//! What a query finds, and where it says that is.

use super::*;
use crate::{
    operations::succeeds,
    support::checks::{assert_has, assert_says},
};

#[test]
fn each_text_of_a_tree_finds_it_and_says_where() {
    let server = TestServer::start(BOTS);
    server.begin(OPERATOR, "c", "Something else");
    let root = server.begin(OPERATOR, "a", "Where is my teapot?");
    let turn = server.claim("a");
    let steer = json!({"text": "It was cerulean", "thread": turn["thread_id"]});
    assert_has(&server.post(OPERATOR, "/v1/bots/a/messages", steer).ok(), json!({"delivery": "steer"}));
    let child = server.hand(&turn, "b", "Ask the warehouse");
    server.complete(&server.claim("b"), &format!("{}It is lost_in_depot.", "Long preamble. ".repeat(500)));
    let asking = server.begin(OPERATOR, "b", "Order one");
    server.complete(&server.claim("b"), "NEEDS INPUT: Porcelain or stoneware?");
    server.reply_to(&asking, json!({"text": "Enamel, please"})).ok();
    server.in_turn(&server.claim("b"), "end", json!({"kind": "failed", "text": "The kiln exploded"})).ok();

    for (q, tree, assignment, field, quote) in [
        ("TEAPOT", &root, &root, "brief", "Where is my teapot?"),
        ("cerulean", &root, &root, "message", "It was cerulean"),
        ("warehouse", &root, &child, "brief", "Ask the warehouse"),
        ("lost_in_depot", &root, &child, "result", "preamble. It is lost_in_depot."),
        ("stoneware", &asking, &asking, "question", "Porcelain or stoneware?"),
        ("enamel", &asking, &asking, "answer", "Enamel, please"),
        ("kiln", &asking, &asking, "detail", "The kiln exploded"),
        (&child, &root, &root, "name", &root),
    ] {
        let page = page(&server, OPERATOR, "roots", &[("q", q)]);
        assert_has(&page, json!({"roots": [{"id": tree}], "next": null}));
        let hits = page["hits"][tree].as_array().unwrap();
        let hit = hits.iter().find(|hit| hit["field"] == field).unwrap_or_else(|| panic!("{q}: {hits:?}"));
        assert_has(hit, json!({"assignment_id": assignment, "step_id": null}));
        assert_says(&text(&hit["snippet"]), quote);
        assert!(text(&hit["snippet"]).chars().count() <= 162);
        let event = &server.events_of(tree)[hit["seq"].as_u64().unwrap() as usize - 1];
        assert_says(&event.to_string(), quote);
    }
    // The words are of different assignments, and of different batches of the index.
    server.in_turn(&turn, "end", json!({"kind": "completed", "text": "Apologies"})).ok();
    assert!(found(&server, OPERATOR, "roots", "depot teapot apologies") == [&*root]);
    assert_eq!(found(&server, OPERATOR, "roots", "teapot kiln"), NONE);
    assert_eq!(found(&server, OPERATOR, "roots", "depot_in_lost"), NONE);

    let printed = succeeds(&server, &["roots", "--search", "warehouse", "--since", "1h"]);
    assert_says(&printed, &child);
    assert!(printed.contains("Ask the warehouse") && !printed.contains(&asking), "{printed}");
    server.assert_sound();
}

#[test]
fn a_query_is_words_in_any_script_and_never_syntax() {
    let server = TestServer::start(BOTS);
    let plain = server.begin(OPERATOR, "a", "Tea or coffee, not milk, near the CAFÉ");
    let chinese = server.begin(OPERATOR, "a", "我的茶壶在哪里");
    server.begin(OPERATOR, "a", "Tea alone");
    for q in
        ["tea OR coffee", "\"tea\" NOT milk", "NEAR(the cafe)", "^coffee*", "-milk", "coffee'; --", "{tea}: +cafe\0"]
    {
        assert_eq!(found(&server, OPERATOR, "roots", q), [&*plain], "{q}");
    }
    for q in ["\"", "*", "cof*", "terms:tea", "壶茶", "%"] {
        assert_eq!(found(&server, OPERATOR, "roots", q), NONE, "{q}");
    }
    assert_eq!(found(&server, OPERATOR, "roots", "茶壶"), [chinese]);
    let blank = page(&server, OPERATOR, "roots", &[("q", " ")]);
    assert!(column(&blank["roots"], "id").len() == 3 && blank.get("hits").is_none(), "{blank}");
    for listing in ["roots", "rooms", "units"] {
        for q in ["é".repeat(257), "a ".repeat(17)] {
            let refusal = server.get(OPERATOR, &path(listing, &[("q", &q)])).refused(400, "invalid_arguments");
            assert_says(&refusal, "256 characters and 16 words");
        }
    }
}

#[test]
fn people_and_refs_are_found_by_part() {
    let server = TestServer::start(BOTS);
    let joanna = server.person("joanna.smith@example.com");
    let root = server.begin(&joanna, "a", "Hello");
    server.begin(OPERATOR, "a", "Hello");
    let (room, _) = open_room(&server, &joanna, "Dinner on Friday", "order-20931");
    open_room(&server, OPERATOR, "Lunch on Monday", "order-11111");
    for q in ["joanna", "anna", "smith@exam"] {
        assert_eq!(found(&server, OPERATOR, "roots", q), [&*root], "{q}");
    }
    assert_eq!(found(&server, OPERATOR, "roots", "opera"), NONE);
    assert_eq!(found(&server, &joanna, "roots", "anna"), NONE);
    for (token, q) in [(OPERATOR, "0931"), (&joanna, "der-209"), (OPERATOR, "friday"), (OPERATOR, &room)] {
        assert_eq!(found(&server, token, "rooms", q), [&*room], "{q}");
    }
}

#[test]
fn pages_of_a_search_follow_the_listing_under_any_filter() {
    let server = TestServer::start(BOTS);
    let begin = |n: usize| {
        let words = [(2, "even "), (3, "third ")].map(|(step, word)| if n.is_multiple_of(step) { word } else { "" });
        server.begin(OPERATOR, if n.is_multiple_of(5) { "a" } else { "b" }, &format!("{}parcel", words.concat()))
    };
    let all: Vec<_> = std::thread::scope(|scope| {
        let threads = [0, 1, 2, 3]
            .map(|thread| scope.spawn(move || Vec::from_iter((thread * 80..(thread + 1) * 80).map(|n| (begin(n), n)))));
        threads.into_iter().flat_map(|thread| thread.join().unwrap()).collect()
    });
    for (q, bot, step) in [("parcel", "", 1), ("even third", "", 6), ("third parcel", "a", 15)] {
        let mut expected: Vec<_> = all.iter().filter(|(_, n)| n % step == 0).map(|(id, _)| id.clone()).collect();
        expected.sort_by(|one, other| other.cmp(one));
        let (mut listed, mut after) = (Vec::new(), Some(String::new()));
        while let Some(cursor) = after {
            let page = page(&server, OPERATOR, "roots", &[("q", q), ("bot", bot), ("limit", "7"), ("after", &cursor)]);
            listed.extend(column(&page["roots"], "id"));
            after = page["next"].as_str().map(String::from);
        }
        assert_eq!(listed, expected, "{q}");
        assert_eq!(roots(&server, &[("q", q), ("bot", bot), ("limit", "500")]), expected, "{q}");
    }
}
