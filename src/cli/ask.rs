//! `wardroom ask`: sending a message, and staying with its work until there is a result.

use std::{
    collections::BTreeSet,
    io::{self, IsTerminal},
};

use anyhow::{Context, bail};
use reqwest::StatusCode;
use wardroom_core::Fold;
use wardroom_schema::{
    AssignmentId, CardId, Text, Timestamp,
    chain::Logged,
    runtime::{
        Accepted, Card, CardKind, CardState, Change, Delivery, Event, Message, Record, Status, TreeView, WaitKind,
    },
};
use wardroom_tree::{RaisedCard, Tree};

use super::{
    cards,
    client::{ApiClient, ApiError, RemoteArgs},
    follow::{FollowerEvent, TreeFollower},
    live_words::WordsPrinter,
    narrator::{EventDescription, StreamNarrator},
    outline::{self, outline},
    retry::IdempotentPost,
    screen::{self, note},
    tree_narration::TreeNarrator,
};

#[derive(clap::Args)]
pub struct AskArgs {
    /// A bot in the configuration
    bot: String,
    /// The message
    text: Text,
    /// `standing`, your one lasting chat with the bot; `new`; or a thread's id
    #[arg(long, default_value = "standing")]
    thread: String,
    #[command(flatten)]
    remote: RemoteArgs,
}

impl AskArgs {
    pub fn run(self) -> anyhow::Result<()> {
        let mut client = self.remote.client()?;
        let Accepted { id, thread_id, delivery } = self.send(&mut client)?;
        note(match delivery {
            Delivery::Work => format!("Began {id} in thread {thread_id}"),
            Delivery::Answer => format!("That answered the open question of {id}; --thread new begins other work"),
            Delivery::Steer => format!("That went into the running turn of {id}; --thread new begins other work"),
        });
        let steer = (delivery == Delivery::Steer).then_some(self.text);
        follow_to_result(&client, id, steer, &self.remote.flags())
    }

    fn send(&self, client: &mut ApiClient) -> Result<Accepted, ApiError> {
        let path = ["bots", &self.bot, "messages"];
        let message = Message { text: self.text.clone(), thread: Some(self.thread.clone()), ..Message::default() };
        let post = IdempotentPost::new(&path, &message);
        match post.try_once(client) {
            // Nothing was sent, and a server that was never there is more likely a mistake than a restart.
            Err(failure @ ApiError::Unreachable { .. }) => Err(failure),
            Err(failure) if failure.is_retryable() => post.send_with_retries(client),
            answer => answer,
        }
    }
}

/// Shows an assignment's events, takes the answers to its cards, and prints its result. `steer` is the message, if that went
/// into a running turn, and `flags` point another command at the same server.
pub fn follow_to_result(
    client: &ApiClient,
    mut id: AssignmentId,
    mut steer: Option<Text>,
    flags: &str,
) -> anyhow::Result<()> {
    loop {
        match AssignmentWatcher::new(client.clone(), id, steer.take(), flags.into()).run()? {
            WatchOutcome::Ended(record, words) => return print_result(&record, &words),
            WatchOutcome::Forwarded(to) => id = to,
        }
    }
}

fn print_result(record: &Record, words: &WordsPrinter) -> anyhow::Result<()> {
    if record.status != Status::Completed {
        let why =
            record.outcome_detail.as_ref().map(|why| format!(": {}", screen::line(why.whole()))).unwrap_or_default();
        bail!("{} ended as {}{why}", record.id, outline::status(record));
    }
    let result = record.result.as_ref().map_or("", |result| result.whole());
    let result = result.strip_suffix('\n').unwrap_or(result);
    if words.has_shown(result) {
        return Ok(());
    }
    // Output to a file or a pipe is not escaped.
    if io::stdout().is_terminal() { screen::print(screen::block(result)) } else { screen::print(result) }
}

enum WatchOutcome {
    Ended(Box<Record>, WordsPrinter),
    /// The turn never read the message, which became this work.
    Forwarded(AssignmentId),
}

/// Follows one assignment to its end, folding the tree's events locally as a replay does.
struct AssignmentWatcher {
    client: ApiClient,
    follower: TreeFollower,
    id: AssignmentId,
    /// The message, if it went into a running turn.
    steer: Option<Text>,
    /// The assignment that the message became, if no turn read it.
    forwarded: Option<AssignmentId>,
    flags: String,
    tree: Option<Tree>,
    narrator: TreeNarrator,
    words: WordsPrinter,
    explained: BTreeSet<(AssignmentId, Timestamp)>,
    /// The card on screen, the card for which a line is being read, and the cards that are already decided.
    shown_card: Option<CardId>,
    reading_for: Option<CardId>,
    decided: BTreeSet<CardId>,
}

impl AssignmentWatcher {
    fn new(client: ApiClient, id: AssignmentId, steer: Option<Text>, flags: String) -> Self {
        Self {
            follower: TreeFollower::spawn(client.clone(), id),
            client,
            id,
            steer,
            forwarded: None,
            flags,
            tree: None,
            narrator: TreeNarrator::default(),
            words: WordsPrinter::default(),
            explained: BTreeSet::new(),
            shown_card: None,
            reading_for: None,
            decided: BTreeSet::new(),
        }
    }

    fn run(mut self) -> anyhow::Result<WatchOutcome> {
        loop {
            let event = self.follower.next();
            if matches!(event, FollowerEvent::Events(..) | FollowerEvent::Failed(_)) {
                self.words.end_line();
            }
            match event {
                FollowerEvent::Words(words) => {
                    self.words.handle(words);
                    continue;
                }
                FollowerEvent::Events(events, latest) => {
                    events.iter().try_for_each(|logged| self.apply_event(logged))?;
                    if !latest {
                        continue;
                    }
                }
                FollowerEvent::Quiet(view) => self.explain_worker_waits(&view),
                FollowerEvent::Line(line) => self.handle_input_line(line)?,
                FollowerEvent::Failed(error) => return Err(error),
            }
            if let Some(to) = self.forwarded {
                return Ok(WatchOutcome::Forwarded(to));
            }
            if let Some(tree) = self.tree.as_ref().filter(|tree| tree.find(self.id).is_ok_and(|node| !node.is_live())) {
                note(format!("\n{}\n", outline(tree, self.id.n).join("\n")));
                return Ok(WatchOutcome::Ended(tree.record(self.id.n).into(), self.words));
            }
            self.prompt();
        }
    }

    fn apply_event(&mut self, logged: &Logged<Event>) -> anyhow::Result<()> {
        let tree = self.tree.take().or_else(|| Tree::initial_state(self.id.root, &logged.event));
        let tree = self.tree.insert(tree.context("the server's first event begins no tree")?);
        tree.apply(logged);
        let EventDescription { who, what, quote } = self.narrator.describe(tree, logged);
        match logged.event.change {
            // The neighbouring events already print the same information.
            Change::Reported { .. } | Change::Parked { .. } | Change::Answered { .. } => return Ok(()),
            Change::LineForwarded { line, to } if logged.event.assignment_id == self.id => {
                // The same text may have been sent before, so our line is the latest match.
                let own_line = tree.lines.iter().rposition(|sent| Some(sent.line.text.whole()) == self.steer.as_ref());
                if own_line == Some(line as usize - 1) {
                    self.forwarded = to.or(self.forwarded);
                }
            }
            Change::Steered { ref sent, .. } if Some(sent.text.whole()) == self.steer.as_ref() => self.forwarded = None,
            _ => {}
        }
        let quote = quote.filter(|quote| !quote.is_empty()).map(|quote| format!(" │ {}", screen::excerpt(&quote)));
        let elapsed = screen::format_duration(logged.at.since(tree.node(0).created_at));
        note(format!("{elapsed:>7}  {}{}", screen::line(&format!("{who}: {what}")), quote.unwrap_or_default()));
        Ok(())
    }

    /// Says which assignments wait for a worker. That is the only wait that writes no event.
    fn explain_worker_waits(&mut self, view: &TreeView) {
        for Record { id, assignee, waiting_on, .. } in &view.assignments {
            if let Some(on) = waiting_on.as_ref().filter(|on| on.kind == WaitKind::Worker)
                && self.explained.insert((*id, on.since))
            {
                let bot = screen::line(&assignee.bot);
                self.words.end_line();
                note(format!("{:7}  #{} {bot}: no worker has claimed its turn; is one running for {bot}?", "", id.n));
            }
        }
    }

    /// The cards that wait on the person, in the followed assignment or beneath it.
    fn open_cards(&self) -> impl Iterator<Item = &RaisedCard> {
        self.tree.iter().flat_map(move |tree| {
            tree.cards.iter().filter(move |RaisedCard { card, .. }| {
                card.state == CardState::Open
                    && (!card.for_approvers || card.person.is_operator())
                    && !self.decided.contains(&card.id)
                    && tree.self_and_ancestors(card.assignment_id.n).any(|above| above.id == self.id)
            })
        })
    }

    fn prompt(&mut self) {
        let Some(RaisedCard { card, asked_in_text, .. }) = self.open_cards().next().cloned() else { return };
        if self.shown_card.replace(card.id) != Some(card.id) {
            note(format!("\n{}\n{}", cards::render(&card).join("\n"), cards::prompt(&card, asked_in_text)));
        }
        if self.reading_for.is_none() {
            self.reading_for = Some(card.id);
            self.follower.read_line();
        }
    }

    fn handle_input_line(&mut self, line: Option<String>) -> anyhow::Result<()> {
        let prompted_card = self.reading_for.take();
        let Some(RaisedCard { card, asked_in_text, .. }) = self.open_cards().next().cloned() else {
            return Ok(());
        };
        let Some(line) = line else {
            let commands: Vec<_> =
                self.open_cards().map(|raised| cards::answer_command(&raised.card, &self.flags)).collect();
            bail!("the input ended, and {} still waits for you. Answer with:\n  {}", self.id, commands.join("\n  "));
        };
        // A "yes" that may have been meant for a card since decided elsewhere approves nothing.
        let is_for_this_card = card.kind != CardKind::Approval || prompted_card == Some(card.id);
        let decision = if is_for_this_card { cards::parse_decision(&card, asked_in_text, &line) } else { None };
        let Some(decision) = decision else {
            self.shown_card = None;
            return Ok(());
        };
        match IdempotentPost::new(&["cards", &card.id.to_string()], &decision)
            .send_with_retries::<Card>(&mut self.client)
        {
            Ok(_) => {}
            Err(failure) => match failure.status() {
                Some(StatusCode::CONFLICT) => note(failure),
                Some(StatusCode::BAD_REQUEST | StatusCode::PAYLOAD_TOO_LARGE) => {
                    note(failure);
                    self.shown_card = None;
                    return Ok(());
                }
                _ => return Err(failure.into()),
            },
        }
        self.decided.insert(card.id);
        Ok(())
    }
}
