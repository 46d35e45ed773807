//! `wardroom spend`: what was spent, by person, bot and day.

use wardroom_schema::{
    BotId, Person,
    search::TimeBound,
    spend::{SpendGrouping, SpendQuery, SpendReport, SpendRow},
};

use super::{client::RemoteArgs, screen};

#[derive(clap::Args)]
pub struct SpendArgs {
    /// What a row stands for: any of person, bot and day [default: all three]
    #[arg(long, value_name = "GROUP,...")]
    by: Option<SpendGrouping>,
    /// Only this person's
    #[arg(long, value_name = "NAME")]
    person: Option<Person>,
    /// Only this bot's
    #[arg(long)]
    bot: Option<BotId>,
    /// The first day, such as 2027-01-02, today or 7d (days are in UTC) [default: 30 days in all]
    #[arg(long, value_name = "WHEN")]
    since: Option<TimeBound>,
    /// The last day [default: today]
    #[arg(long, value_name = "WHEN")]
    until: Option<TimeBound>,
    /// How many rows the pages before had
    #[arg(long, value_name = "N")]
    after: Option<u32>,
    /// The size of a page
    #[arg(long, value_name = "N")]
    limit: Option<u32>,
    /// Print the page as the API gives it
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    remote: RemoteArgs,
}

impl SpendArgs {
    pub fn run(self) -> anyhow::Result<()> {
        let Self { by, person, bot, since, until, after, limit, json, remote } = self;
        let query = SpendQuery { by, person, bot, since, until, after, limit };
        let report: SpendReport = remote.client()?.get(&["spend"], &query)?;
        if json {
            return screen::print_json(&report);
        }
        let rows = report.rows.iter().map(|row| cells(row.day.as_deref().unwrap_or("-"), row));
        let totals = report.totals.iter().map(|row| cells("total", row));
        let heading = ["DAY", "PERSON", "BOT", "COST", "CALLS", "TOKENS IN", "TOKENS OUT"];
        screen::print_table(heading, rows.chain(totals), report.next)
    }
}

fn cells(day: &str, row: &SpendRow) -> [String; 7] {
    let person = row.person.as_deref().map_or("-", |person| if person.is_empty() { "(erased)" } else { person });
    let about = if row.estimated > 0.0 { "about " } else { "" };
    let cost = row.cost.zip(row.currency.as_deref()).map(|(cost, currency)| format!("{about}{cost:.4} {currency}"));
    [
        day.into(),
        person.into(),
        row.bot.as_deref().unwrap_or("-").into(),
        cost.unwrap_or_else(|| "unknown".into()),
        row.model_calls.to_string(),
        row.input_tokens.to_string(),
        row.output_tokens.to_string(),
    ]
}
