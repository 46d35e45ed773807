//! Printing a reply while it is being written, from its tree's feed.

use std::{
    io::{self, BufRead, BufReader, IsTerminal, Write},
    thread,
};

use reqwest::Method;
use serde_json::Value;
use wardroom_schema::AssignmentId;

use super::{client::ApiClient, retry::RETRY_DELAY, screen};

pub enum WordsEvent {
    /// A message begins, or begins again from its first word.
    Start,
    Words(String),
}

/// Hands one assignment's words to `send`, through restarts of the server, until that returns false. The words are a
/// courtesy, so a feed that fails is no error.
pub fn read_words(mut client: ApiClient, id: AssignmentId, mut send: impl FnMut(WordsEvent) -> bool) {
    let (root, id) = (id.root.to_string(), id.to_string());
    loop {
        let feed = client.request(Method::GET, &["roots", &root, "feed"]).send();
        let lines = feed.into_iter().flat_map(|feed| BufReader::new(feed).lines().map_while(Result::ok));
        let mut message_id = Value::Null;
        for mut event in lines.filter_map(|line| serde_json::from_str::<Value>(line.strip_prefix("data: ")?).ok()) {
            let update = match (event["type"].as_str(), event["delta"].as_str()) {
                (Some("TEXT_MESSAGE_START"), _) if event["metadata"]["assignment_id"] == *id => {
                    message_id = event["messageId"].take();
                    WordsEvent::Start
                }
                (Some("TEXT_MESSAGE_CONTENT"), Some(words)) if event["messageId"] == message_id => {
                    WordsEvent::Words(words.into())
                }
                _ => continue,
            };
            if !send(update) {
                return;
            }
        }
        thread::sleep(RETRY_DELAY);
        client.reload_url();
    }
}

/// Prints words on stderr, each line behind a bar.
#[derive(Default)]
pub struct WordsPrinter {
    /// The latest message, as far as it has been printed.
    printed: String,
    /// How much of `printed` the feed has sent since the message last began. A terminal cannot take words back, so a
    /// message that begins again with the same words is not printed twice.
    received_bytes: usize,
    is_mid_line: bool,
}

impl WordsPrinter {
    pub fn handle(&mut self, event: WordsEvent) {
        let WordsEvent::Words(words) = event else {
            self.received_bytes = 0;
            return;
        };
        let (received, ahead) = self.printed.split_at(self.received_bytes);
        self.received_bytes += words.len();
        if let Some(new) = words.strip_prefix(ahead) {
            self.printed.push_str(new);
            self.print(new);
        } else if !ahead.starts_with(&words) {
            self.printed = [received, &words].concat();
            self.end_line();
            self.print(&self.printed.clone());
        }
    }

    /// Call before printing anything else.
    pub fn end_line(&mut self) {
        if std::mem::take(&mut self.is_mid_line) {
            screen::note("");
        }
    }

    /// Whether the person has just read all of `result` on the terminal where it would be printed.
    pub fn has_shown(&self, result: &str) -> bool {
        io::stdout().is_terminal() && io::stderr().is_terminal() && self.printed.trim() == result.trim()
    }

    fn print(&mut self, words: &str) {
        let mut output = String::new();
        for line in screen::block(words).split_inclusive('\n') {
            output.extend([if self.is_mid_line { "" } else { "│ " }, line]);
            self.is_mid_line = !line.ends_with('\n');
        }
        io::stderr().write_all(output.as_bytes()).ok();
    }
}
