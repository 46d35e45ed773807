//! Merges a live tree's events and the person's input into one queue, which survives server restarts.

use std::{
    io,
    sync::mpsc::{Receiver, Sender, channel},
    thread,
};

use reqwest::StatusCode;
use serde::Deserialize;
use wardroom_schema::{
    RootId, Timestamp,
    chain::Logged,
    runtime::{Empty, Event, TreeView},
};

use super::{
    client::Client,
    retry::{RETRY, persist},
};

/// Seconds without an event before the person is told why, and the length of each poll after that.
const QUIET: u32 = 2;
const LONG_POLL: u32 = 25;
/// A root that another tree requests is created just after the event that names it, so a 404 is retried.
const MOST_TRIES_FOR_A_NEW_ROOT: u32 = 40;

pub enum Heard {
    /// The tree's next events, and whether they are its latest.
    Events(Vec<Logged<Event>>, bool),
    /// No event has arrived for a while. Holds the tree's current state.
    Quiet(TreeView),
    /// A line from stdin, or `None` at the end of input.
    Line(Option<String>),
    Failed(anyhow::Error),
}

#[derive(Deserialize)]
struct Page {
    events: Vec<Entry>,
    next: Option<u32>,
}

#[derive(Deserialize)]
struct Entry {
    seq: u32,
    at: Timestamp,
    #[serde(flatten)]
    event: Event,
}

/// Polls a tree and reads stdin on background threads, which end with the process or at their first send after a drop.
pub struct Follower {
    sender: Sender<Heard>,
    heard: Receiver<Heard>,
}

impl Follower {
    pub fn of(mut client: Client, root: RootId) -> Self {
        let (sender, heard) = channel();
        let news = sender.clone();
        thread::spawn(move || poll(&mut client, root, &news).map_err(|error| news.send(Heard::Failed(error)).ok()));
        Self { sender, heard }
    }

    /// Input is read only when there is a question, so `ask` can run in the background or in a script's loop.
    pub fn read_line(&self) {
        let typed = self.sender.clone();
        thread::spawn(move || {
            let line = io::stdin().lines().next().transpose();
            let unreadable = |error| Heard::Failed(anyhow::anyhow!("cannot read the answer: {error}"));
            typed.send(line.map_or_else(unreadable, Heard::Line)).ok()
        });
    }

    pub fn next(&self) -> Heard {
        self.heard.recv().expect("the follower holds a sender")
    }
}

fn poll(client: &mut Client, root: RootId, news: &Sender<Heard>) -> anyhow::Result<()> {
    let root = root.to_string();
    let mut after = 0;
    let mut wait = QUIET;
    let mut tries = 0;
    loop {
        let query = [("after", after), ("wait", wait)];
        let Page { events, next } = match persist(client, |client| client.get(&["roots", &root, "events"], &query)) {
            Err(failure)
                if after == 0
                    && failure.status() == Some(StatusCode::NOT_FOUND)
                    && tries < MOST_TRIES_FOR_A_NEW_ROOT =>
            {
                tries += 1;
                thread::sleep(RETRY);
                continue;
            }
            page => page?,
        };
        let heard = if let Some(last) = events.last() {
            (after, wait) = (last.seq, QUIET);
            let events = events.into_iter().map(|Entry { seq, at, event }| Logged { seq, at, event });
            Heard::Events(events.collect(), next.is_none())
        } else {
            wait = LONG_POLL;
            Heard::Quiet(persist(client, |client| client.get(&["roots", &root], &Empty {}))?)
        };
        if news.send(heard).is_err() {
            return Ok(());
        }
    }
}
