//! Merges a live tree's events, an assignment's words and the person's input into one queue, which survives server restarts.

use std::{
    io,
    sync::mpsc::{Receiver, Sender, channel},
    thread,
};

use reqwest::StatusCode;
use serde::Deserialize;
use wardroom_schema::{
    AssignmentId, RootId, Timestamp,
    chain::Logged,
    runtime::{Empty, Event, TreeView},
};

use super::{
    client::ApiClient,
    live_words::{WordsEvent, read_words},
    retry::{RETRY_DELAY, retry_until_answered},
};

/// Seconds without an event before the person is told why, and the length of each poll after that.
const QUIET_AFTER_SECS: u32 = 2;
const LONG_POLL_SECS: u32 = 25;
/// A root that another tree requests is created just after the event that names it, so a 404 is retried.
const MAX_NEW_ROOT_RETRIES: u32 = 40;

pub enum FollowerEvent {
    /// The tree's next events, and whether they are its latest.
    Events(Vec<Logged<Event>>, bool),
    /// No event has arrived for a while. Holds the tree's current state.
    Quiet(TreeView),
    Words(WordsEvent),
    /// A line from stdin, or `None` at the end of input.
    Line(Option<String>),
    Failed(anyhow::Error),
}

#[derive(Deserialize)]
struct Page {
    events: Vec<PagedEvent>,
    next: Option<u32>,
}

/// `expecting` is how the error for an unreadable answer names this type.
#[derive(Deserialize)]
#[serde(expecting = "struct Entry")]
struct PagedEvent {
    seq: u32,
    at: Timestamp,
    #[serde(flatten)]
    event: Event,
}

/// Polls a tree and reads stdin on background threads, which end with the process or at their first send after a drop.
pub struct TreeFollower {
    sender: Sender<FollowerEvent>,
    receiver: Receiver<FollowerEvent>,
}

impl TreeFollower {
    pub fn spawn(mut client: ApiClient, id: AssignmentId) -> Self {
        let (sender, receiver) = channel();
        let (words_client, words_sender) = (client.clone(), sender.clone());
        thread::spawn(move || {
            read_words(words_client, id, |words| words_sender.send(FollowerEvent::Words(words)).is_ok())
        });
        let poll_sender = sender.clone();
        thread::spawn(move || {
            poll(&mut client, id.root, &poll_sender)
                .map_err(|error| poll_sender.send(FollowerEvent::Failed(error)).ok())
        });
        Self { sender, receiver }
    }

    /// Input is read only when there is a question, so `ask` can run in the background or in a script's loop.
    pub fn read_line(&self) {
        let sender = self.sender.clone();
        thread::spawn(move || {
            let line = io::stdin().lines().next().transpose();
            let unreadable = |error| FollowerEvent::Failed(anyhow::anyhow!("cannot read the answer: {error}"));
            sender.send(line.map_or_else(unreadable, FollowerEvent::Line)).ok()
        });
    }

    pub fn next(&self) -> FollowerEvent {
        self.receiver.recv().expect("the follower holds a sender")
    }
}

fn poll(client: &mut ApiClient, root: RootId, sender: &Sender<FollowerEvent>) -> anyhow::Result<()> {
    let root = root.to_string();
    let mut after = 0;
    let mut wait = QUIET_AFTER_SECS;
    let mut tries = 0;
    loop {
        let query = [("after", after), ("wait", wait)];
        let Page { events, next } = match retry_until_answered(client, |client| {
            client.get(&["roots", &root, "events"], &query)
        }) {
            Err(failure)
                if after == 0 && failure.status() == Some(StatusCode::NOT_FOUND) && tries < MAX_NEW_ROOT_RETRIES =>
            {
                tries += 1;
                thread::sleep(RETRY_DELAY);
                continue;
            }
            page => page?,
        };
        let update = if let Some(last) = events.last() {
            (after, wait) = (last.seq, QUIET_AFTER_SECS);
            let events = events.into_iter().map(|PagedEvent { seq, at, event }| Logged { seq, at, event });
            FollowerEvent::Events(events.collect(), next.is_none())
        } else {
            wait = LONG_POLL_SECS;
            FollowerEvent::Quiet(retry_until_answered(client, |client| client.get(&["roots", &root], &Empty {}))?)
        };
        if sender.send(update).is_err() {
            return Ok(());
        }
    }
}
