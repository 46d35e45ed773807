//! A search finds nothing that its caller could not read.

use super::*;

#[test]
fn a_person_learns_nothing_of_anothers_work() {
    let server = TestServer::start(BOTS);
    let (ann, bo) = (server.person("ann"), server.person("bo"));
    let own = server.begin(&ann, "a", "My parcel");
    let ask = |listing, q| page(&server, &ann, listing, &[("q", q), ("limit", "1")]);
    let questions = [("roots", "parcel"), ("roots", "zebrafish"), ("rooms", "zebrafish"), ("rooms", "secret")];
    let ask_all = || questions.map(|(listing, q)| ask(listing, q)).map(|page| json!([page["hits"], page["next"]]));
    let before = ask_all();
    let others = [(); 3].map(|()| server.begin(&bo, "b", "My parcel holds a zebrafish"));
    let (room, _) = open_room(&server, &bo, "Buy a zebrafish", "secret-ref");

    assert_eq!(ask_all(), before);
    assert_eq!(found(&server, &ann, "roots", "parcel"), [own]);
    assert_eq!(found(&server, &ann, "roots", &others[0]), NONE);
    assert_eq!(page(&server, &ann, "roots", &[("q", "zebrafish"), ("person", "bo")])["roots"], json!([]));
    for token in [OPERATOR, &bo] {
        assert_eq!(found(&server, token, "roots", "zebrafish").len(), 3);
        assert_eq!(found(&server, token, "rooms", "zebrafish"), [&*room]);
    }
}

#[test]
fn no_one_finds_a_private_line() {
    let server = TestServer::start(BOTS);
    let opener = server.person("ann");
    let (room, seat) = open_room(&server, &opener, "Dinner on Friday", "order-17");
    say(&server, &seat, "room", "I will bring the samovar");
    say(&server, &seat, "private", "I cannot stand marzipan");
    for token in [OPERATOR, &opener] {
        let page = page(&server, token, "rooms", &[("q", "samovar")]);
        assert_eq!(page["hits"][&room][0]["snippet"], "I will bring the samovar");
        assert_eq!(page["hits"][&room][0]["field"], "message");
        for listing in ["rooms", "roots"] {
            assert_eq!(found(&server, token, listing, "marzipan"), NONE);
        }
    }
    assert!(erasure::is_term_in_files(&server, "samovar") && !erasure::is_term_in_files(&server, "marzipan"));
}
