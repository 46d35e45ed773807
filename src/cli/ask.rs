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
use wardroom_tree::{Raised, Tree};

use super::{
    cards,
    client::{Client, Failure, Remote},
    follow::{Follower, Heard},
    narrator::{Narrator, Told},
    outline::{self, outline},
    retry::Keyed,
    screen::{self, note},
    tree_narration::TreeNarrator,
};

#[derive(clap::Args)]
pub struct Ask {
    /// A bot in the configuration
    bot: String,
    /// The message
    text: Text,
    /// `standing`, your one lasting chat with the bot; `new`; or a thread's id
    #[arg(long, default_value = "standing")]
    thread: String,
    #[command(flatten)]
    remote: Remote,
}

impl Ask {
    pub fn run(self) -> anyhow::Result<()> {
        let mut client = self.remote.client()?;
        let Accepted { mut id, thread_id, delivery } = self.send(&mut client)?;
        note(match delivery {
            Delivery::Work => format!("Began {id} in thread {thread_id}"),
            Delivery::Answer => format!("That answered the open question of {id}; --thread new begins other work"),
            Delivery::Steer => format!("That went into the running turn of {id}; --thread new begins other work"),
        });
        let mut steer = (delivery == Delivery::Steer).then_some(self.text);
        loop {
            match Watch::new(client.clone(), id, steer.take(), self.remote.flags()).run()? {
                Finish::Ended(record) => return print_result(&record),
                Finish::Forwarded(to) => id = to,
            }
        }
    }

    fn send(&self, client: &mut Client) -> Result<Accepted, Failure> {
        let path = ["bots", &self.bot, "messages"];
        let message = Message { text: self.text.clone(), thread: Some(self.thread.clone()) };
        let post = Keyed::new(&path, &message);
        match post.try_once(client) {
            // Nothing was sent, and a server that was never there is more likely a mistake than a restart.
            Err(failure @ Failure::Unreachable { .. }) => Err(failure),
            Err(failure) if failure.is_passing() => post.persist(client),
            answer => answer,
        }
    }
}

fn print_result(record: &Record) -> anyhow::Result<()> {
    if record.status != Status::Completed {
        let why = record.outcome_detail.as_ref().map(|why| format!(": {}", screen::line(why))).unwrap_or_default();
        bail!("{} ended as {}{why}", record.id, outline::status(record));
    }
    let result = record.result.as_deref().unwrap_or_default();
    let result = result.strip_suffix('\n').unwrap_or(result);
    // Output to a file or a pipe is not escaped.
    if io::stdout().is_terminal() { screen::print(screen::block(result)) } else { screen::print(result) }
}

enum Finish {
    Ended(Box<Record>),
    /// The turn never read the message, which became this work.
    Forwarded(AssignmentId),
}

/// Follows one assignment to its end, folding the tree's events locally as a replay does.
struct Watch {
    client: Client,
    follower: Follower,
    id: AssignmentId,
    /// The message, if it went into a running turn.
    steer: Option<Text>,
    /// The assignment that the message became, if no turn read it.
    forwarded: Option<AssignmentId>,
    flags: String,
    tree: Option<Tree>,
    narrator: TreeNarrator,
    explained: BTreeSet<(AssignmentId, Timestamp)>,
    /// The card on screen, the card for which a line is being read, and the cards that are already decided.
    asking: Option<CardId>,
    reading_for: Option<CardId>,
    decided: BTreeSet<CardId>,
}

impl Watch {
    fn new(client: Client, id: AssignmentId, steer: Option<Text>, flags: String) -> Self {
        Self {
            follower: Follower::of(client.clone(), id.root),
            client,
            id,
            steer,
            forwarded: None,
            flags,
            tree: None,
            narrator: TreeNarrator::default(),
            explained: BTreeSet::new(),
            asking: None,
            reading_for: None,
            decided: BTreeSet::new(),
        }
    }

    fn run(mut self) -> anyhow::Result<Finish> {
        loop {
            match self.follower.next() {
                Heard::Events(events, latest) => {
                    events.iter().try_for_each(|logged| self.absorb(logged))?;
                    if !latest {
                        continue;
                    }
                }
                Heard::Quiet(view) => self.explain(&view),
                Heard::Line(line) => self.take(line)?,
                Heard::Failed(error) => return Err(error),
            }
            if let Some(to) = self.forwarded {
                return Ok(Finish::Forwarded(to));
            }
            if let Some(tree) = self.tree.as_ref().filter(|tree| tree.find(self.id).is_ok_and(|node| !node.is_live())) {
                note(format!("\n{}\n", outline(tree, self.id.n).join("\n")));
                return Ok(Finish::Ended(tree.record(self.id.n).into()));
            }
            self.prompt();
        }
    }

    fn absorb(&mut self, logged: &Logged<Event>) -> anyhow::Result<()> {
        let tree = self.tree.take().or_else(|| Tree::before(self.id.root, &logged.event));
        let tree = self.tree.insert(tree.context("the server's first event begins no tree")?);
        tree.apply(logged);
        let Told { who, what, quote } = self.narrator.tell(tree, logged);
        match logged.event.change {
            // The neighbouring events already print the same information.
            Change::Reported { .. } | Change::Parked { .. } | Change::Answered { .. } => return Ok(()),
            Change::LineForwarded { line, to } if logged.event.assignment_id == self.id => {
                // The same text may have been sent before, so our line is the latest match.
                let ours = tree.lines.iter().rposition(|sent| Some(&sent.line.text) == self.steer.as_ref());
                self.forwarded = to.filter(|_| ours == Some(line as usize - 1)).or(self.forwarded);
            }
            Change::Steered { ref sent, .. } if Some(&sent.text) == self.steer.as_ref() => self.forwarded = None,
            _ => {}
        }
        let quote = quote.filter(|quote| !quote.is_empty()).map(|quote| format!(" │ {}", screen::excerpt(&quote)));
        let elapsed = screen::span(logged.at.since(tree.node(0).created_at));
        note(format!("{elapsed:>7}  {}{}", screen::line(&format!("{who}: {what}")), quote.unwrap_or_default()));
        Ok(())
    }

    /// Says which assignments wait for a worker. That is the only wait that writes no event.
    fn explain(&mut self, view: &TreeView) {
        for Record { id, assignee, waiting_on, .. } in &view.assignments {
            if let Some(on) = waiting_on.as_ref().filter(|on| on.kind == WaitKind::Worker)
                && self.explained.insert((*id, on.since))
            {
                let bot = screen::line(&assignee.bot);
                note(format!("{:7}  #{} {bot}: no worker has claimed its turn; is one running for {bot}?", "", id.n));
            }
        }
    }

    /// The cards that wait on the person, in the followed assignment or beneath it.
    fn open_cards(&self) -> impl Iterator<Item = &Raised> {
        self.tree.iter().flat_map(move |tree| {
            tree.cards.iter().filter(move |Raised { card, .. }| {
                card.state == CardState::Open
                    && !self.decided.contains(&card.id)
                    && tree.chain(card.assignment_id.n).any(|above| above.id == self.id)
            })
        })
    }

    fn prompt(&mut self) {
        let Some(Raised { card, typed, .. }) = self.open_cards().next().cloned() else { return };
        if self.asking.replace(card.id) != Some(card.id) {
            note(format!("\n{}\n{}", cards::shown(&card).join("\n"), cards::prompt(&card, typed)));
        }
        if self.reading_for.is_none() {
            self.reading_for = Some(card.id);
            self.follower.read_line();
        }
    }

    fn take(&mut self, line: Option<String>) -> anyhow::Result<()> {
        let begun_for = self.reading_for.take();
        let Some(Raised { card, typed, .. }) = self.open_cards().next().cloned() else { return Ok(()) };
        let Some(line) = line else {
            let commands: Vec<_> = self.open_cards().map(|raised| cards::command(&raised.card, &self.flags)).collect();
            bail!("the input ended, and {} still waits for you. Answer with:\n  {}", self.id, commands.join("\n  "));
        };
        // A "yes" that may have been meant for a card since decided elsewhere approves nothing.
        let meant = card.kind != CardKind::Approval || begun_for == Some(card.id);
        let Some(decision) = cards::decision(&card, typed, &line).filter(|_| meant) else {
            self.asking = None;
            return Ok(());
        };
        match Keyed::new(&["cards", &card.id.to_string()], &decision).persist::<Card>(&mut self.client) {
            Ok(_) => {}
            Err(failure) => match failure.status() {
                Some(StatusCode::CONFLICT) => note(failure),
                Some(StatusCode::BAD_REQUEST | StatusCode::PAYLOAD_TOO_LARGE) => {
                    note(failure);
                    self.asking = None;
                    return Ok(());
                }
                _ => return Err(failure.into()),
            },
        }
        self.decided.insert(card.id);
        Ok(())
    }
}
