//! `wardroom roots`: listing trees.

use wardroom_schema::{
    BotId, Person, RootId, ThreadId,
    runtime::{Outcome, RootPage, RootQuery, Status},
};

use super::{
    args::one_of,
    client::RemoteArgs,
    outline, screen,
    search::{SearchArgs, print_hits},
};

#[derive(clap::Args)]
pub struct RootsArgs {
    /// Only roots with this status
    #[arg(long, value_parser = one_of(Status::ALL))]
    status: Option<Status>,
    /// Only roots that ended so
    #[arg(long, value_parser = one_of(Outcome::ALL))]
    outcome: Option<Outcome>,
    /// Only this bot's
    #[arg(long)]
    bot: Option<BotId>,
    /// Only this person's
    #[arg(long, value_name = "NAME")]
    person: Option<Person>,
    /// Only those in this thread
    #[arg(long, value_name = "ID")]
    thread: Option<ThreadId>,
    /// Only trees in which something has yet to end
    #[arg(long)]
    live: bool,
    /// Only trees that a restore holds
    #[arg(long)]
    held: bool,
    /// Only trees in which some assignment has this status
    #[arg(long, value_name = "STATUS", value_parser = one_of(Status::ALL))]
    any_status: Option<Status>,
    /// Only trees in which some assignment ended so
    #[arg(long, value_name = "OUTCOME", value_parser = one_of(Outcome::ALL))]
    any_outcome: Option<Outcome>,
    /// Only trees in which this bot has an assignment
    #[arg(long, value_name = "BOT")]
    any_bot: Option<BotId>,
    /// Only trees with an uncertain effect
    #[arg(long)]
    uncertain: bool,
    /// Only the forks of this tree's steps
    #[arg(long, value_name = "ROOT")]
    fork_of: Option<RootId>,
    /// Only roots whose metadata has this value; may be repeated
    #[arg(long, value_name = "KEY=VALUE", value_parser = key_and_value)]
    meta: Vec<(String, String)>,
    #[command(flatten)]
    search: SearchArgs,
    /// The last id of the page before
    #[arg(long, value_name = "ID")]
    after: Option<RootId>,
    /// The size of a page
    #[arg(long, value_name = "N")]
    limit: Option<u32>,
    /// Print the page as the API gives it
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    remote: RemoteArgs,
}

fn key_and_value(text: &str) -> Result<(String, String), &'static str> {
    text.split_once('=').map(|(key, value)| (key.into(), value.into())).ok_or("write KEY=VALUE")
}

impl RootsArgs {
    pub fn run(self) -> anyhow::Result<()> {
        let query = RootQuery {
            status: self.status,
            outcome: self.outcome,
            bot: self.bot,
            person: self.person,
            thread: self.thread,
            live: self.live.then_some(true),
            held: self.held.then_some(true),
            any_status: self.any_status,
            any_outcome: self.any_outcome,
            any_bot: self.any_bot,
            uncertain: self.uncertain.then_some(true),
            fork_of: self.fork_of,
            meta: (!self.meta.is_empty()).then(|| self.meta.into_iter().collect()),
            q: self.search.search,
            since: self.search.since,
            until: self.search.until,
            after: self.after,
            limit: self.limit,
        };
        let page: RootPage = self.remote.client()?.get(&["roots"], &query)?;
        if self.json {
            return screen::print_json(&page);
        }
        let rows = page.roots.iter().map(|root| {
            [
                root.id.to_string(),
                root.created_at.to_string(),
                root.origin.person.to_string(),
                root.assignee.bot.to_string(),
                outline::status(root),
                root.waiting_on.as_ref().map_or("-".into(), |on| on.kind.to_string()),
                screen::excerpt(root.brief.whole()),
            ]
        });
        screen::print_table(["ID", "CREATED", "PERSON", "BOT", "STATUS", "WAITS ON", "BRIEF"], rows, page.next)?;
        print_hits(page.roots.iter().map(|root| root.id.to_string()), page.hits.as_ref(), page.index_behind)
    }
}
