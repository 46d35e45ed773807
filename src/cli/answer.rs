//! `wardroom answer`: answering a question, deciding a card, and listing those that wait.

use std::str::FromStr;

use anyhow::bail;
use wardroom_schema::{
    AssignmentId, CardId, Text,
    runtime::{self, Card, CardPage, Decision, Empty, Record},
};

use super::{
    cards,
    client::{ApiClient, RemoteArgs},
    outline, screen,
};

#[derive(Clone, Copy)]
enum AnswerTarget {
    Assignment(AssignmentId),
    Card(CardId),
}

impl FromStr for AnswerTarget {
    type Err = &'static str;
    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let asker = text.parse().map(Self::Assignment).or_else(|_| text.parse().map(Self::Card));
        asker.map_err(|_| "expected the id of an assignment or a card; `wardroom answer` lists them")
    }
}

#[derive(serde::Serialize)]
struct CardListQuery {
    after: Option<CardId>,
    limit: Option<u32>,
}

#[derive(clap::Args)]
#[command(group = clap::ArgGroup::new("decision").requires("id"))]
pub struct AnswerArgs {
    /// An assignment that asks, or a card. Leave it out to list what waits
    id: Option<AnswerTarget>,
    /// The answer, in words. With no answer, a card is shown whole
    #[arg(group = "decision", allow_negative_numbers = true)]
    text: Option<Text>,
    /// Approve, or say that an action is done
    #[arg(long, group = "decision")]
    allow: bool,
    /// Refuse an approval or an action
    #[arg(long, group = "decision")]
    deny: bool,
    /// One of the card's choices
    #[arg(long, group = "decision")]
    choice: Option<Text>,
    /// The last id of the page before
    #[arg(long, value_name = "ID", conflicts_with = "id")]
    after: Option<CardId>,
    /// The size of a page
    #[arg(long, value_name = "N", conflicts_with = "id")]
    limit: Option<u32>,
    /// Print the answer as the API gives it
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    remote: RemoteArgs,
}

impl AnswerArgs {
    pub fn run(self) -> anyhow::Result<()> {
        let client = self.remote.client()?;
        let allow = (self.allow || self.deny).then_some(self.allow);
        let decision = Decision { allow, choice: self.choice.clone(), text: self.text.clone().map(Into::into) };
        match self.id {
            None => self.list(&client),
            Some(AnswerTarget::Card(id)) if decision == Decision::default() => self.show(&client, id),
            Some(AnswerTarget::Card(id)) => {
                let card: Card = client.post(&["cards", &id.to_string()], &decision)?;
                if self.json { screen::print_json(&card) } else { screen::print(format!("{id} is {}.", card.state)) }
            }
            Some(AnswerTarget::Assignment(id)) => {
                let Some(text) = self.text else {
                    bail!("an assignment is answered in words; for a card, give the id that `wardroom answer` lists")
                };
                let answer = runtime::Answer { text, question_id: None };
                let record: Record = client.post(&["assignments", &id.to_string(), "answer"], &answer)?;
                if self.json {
                    return screen::print_json(&record);
                }
                screen::print(format!("{id} has its answer, and its status is {}.", outline::status(&record)))
            }
        }
    }

    fn show(&self, client: &ApiClient, id: CardId) -> anyhow::Result<()> {
        let card: Card = client.get(&["cards", &id.to_string()], &Empty {})?;
        if self.json {
            return screen::print_json(&card);
        }
        cards::render(&card).iter().try_for_each(screen::print)?;
        if card.state.awaits_answer() {
            screen::print(format!("Decide it with: {}", cards::answer_command(&card, &self.remote.flags())))
        } else {
            screen::print(format!("It is {}.", card.state))
        }
    }

    fn list(&self, client: &ApiClient) -> anyhow::Result<()> {
        let page: CardPage = client.get(&["cards"], &CardListQuery { after: self.after, limit: self.limit })?;
        if self.json {
            return screen::print_json(&page);
        }
        let rows = page.cards.iter().map(|card| {
            [
                card.id.to_string(),
                card.raised_at.to_string(),
                card.person.to_string(),
                card.bot.to_string(),
                card.kind.to_string(),
                screen::excerpt(card.title.whole()),
            ]
        });
        screen::print_table(["ID", "RAISED", "PERSON", "BOT", "KIND", "TITLE"], rows, page.next)
    }
}
