//! `wardroom roots`: listing trees.

use wardroom_schema::{
    BotId, Person, RootId, ThreadId,
    runtime::{Outcome, RootPage, RootQuery, Status},
};

use super::{args::one_of, client::RemoteArgs, outline, screen};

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

impl RootsArgs {
    pub fn run(self) -> anyhow::Result<()> {
        let Self { status, outcome, bot, person, thread, live, held, after, limit, json, remote } = self;
        let (live, held) = (live.then_some(true), held.then_some(true));
        let query = RootQuery { status, outcome, bot, person, thread, live, held, after, limit };
        let page: RootPage = remote.client()?.get(&["roots"], &query)?;
        if json {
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
        screen::print_table(["ID", "CREATED", "PERSON", "BOT", "STATUS", "WAITS ON", "BRIEF"], rows, page.next)
    }
}
