//! The index on a small disk. Words that never recur make it larger than their text.

use super::*;
use crate::support::small_disk::SmallDisk;

fn distinct_words(numbers: std::ops::Range<usize>) -> String {
    numbers.map(|n| format!("{n:x} ")).collect()
}

#[test]
fn one_persons_words_leave_room_for_others() {
    let mut server = TestServer::start(BOTS);
    let Some(disk) = SmallDisk::mount(&mut server, 16) else { return };
    let (ann, bo) = (server.person("ann"), server.person("bo"));
    let is_accepted = |n: &usize| {
        let message = json!({"text": distinct_words(n * 9000..(n + 1) * 9000), "thread": "new"});
        server.post(&ann, "/v1/bots/a/messages", message).0 == 200
    };
    assert!((0..1000).take_while(is_accepted).count() < 1000);
    eventually(|| {
        let page = server.get(&ann, "/v1/roots?q=a1").ok();
        (page["index_behind"] == true && server.log().contains("nearly full")).then_some(())
    });
    server.begin(&bo, "b", "Mine");
    disk.assert_sound();
}

#[test]
fn an_indexed_room_is_deleted_from_a_full_disk() {
    let mut server = TestServer::start(BOTS);
    let Some(disk) = SmallDisk::mount(&mut server, 16) else { return };
    let rooms = ["one", "two"].map(|name| open_room(&server, OPERATOR, "Dinner on Friday", name));
    for line in 0..1000 {
        // Each word has a letter, so that no line passes for a telephone number.
        say(&server, &rooms[line % 2].1, "room", &distinct_words(0xa0000 + line * 70..0xa0000 + (line + 1) * 70));
    }
    assert_eq!(found(&server, OPERATOR, "rooms", "a0001"), [&*rooms[0].0]);
    disk.fill();
    erasure::delete_room(&server, &rooms[0].0);
    assert_eq!(found(&server, OPERATOR, "rooms", "dinner"), [&*rooms[1].0]);
    disk.free();
    disk.assert_sound();
}
