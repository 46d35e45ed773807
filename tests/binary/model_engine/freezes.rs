//! Time in which the server did not run counts against no timeout.

use std::{thread::sleep, time::Duration};

use super::{
    config,
    mock::{MockModel, MockReply},
    result_of,
};
use crate::support::TestServer;

#[test]
fn a_model_is_not_silent_while_the_server_is_frozen() {
    // The answer comes just after the thaw, so that it cannot win a race with the timer.
    let model = MockModel::start(|_| {
        sleep(Duration::from_millis(1700));
        MockReply::text("Here.")
    });
    let server = TestServer::start(&config(&(model.table("main", "openai") + "timeout = '1s'\nretries = 0"), ""));
    let root = server.ask("a", "Hello");
    model.await_request(0);
    server.send_signal("STOP");
    sleep(Duration::from_millis(1500));
    server.send_signal("CONT");
    assert_eq!(result_of(&server, &root), "Here.");
}
