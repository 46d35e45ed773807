//! The options with which `roots` and `units` search, and how they show what was found.

use wardroom_schema::{
    Text,
    search::{Hits, TimeBound},
};

use super::screen;

#[derive(clap::Args)]
pub struct SearchArgs {
    /// Only those in which all of these words occur
    #[arg(long, value_name = "WORDS", allow_hyphen_values = true)]
    pub search: Option<Text>,
    /// Only those begun at or after this, such as 2027-01-02, yesterday or 2h (dates are in UTC)
    #[arg(long, value_name = "WHEN")]
    pub since: Option<TimeBound>,
    /// Only those begun before this time, or by the end of this day
    #[arg(long, value_name = "WHEN")]
    pub until: Option<TimeBound>,
}

/// Prints where each of `rows` has the words, beneath the listing's table.
pub fn print_hits(
    rows: impl Iterator<Item = String>,
    hits: Option<&Hits>,
    index_behind: Option<bool>,
) -> anyhow::Result<()> {
    if index_behind == Some(true) {
        screen::note("The search index is still catching up, so the latest work may be missing.");
    }
    let Some(hits) = hits.filter(|hits| !hits.is_empty()) else { return Ok(()) };
    let lines = rows.flat_map(|row| {
        hits.get(&row).into_iter().flatten().map(move |hit| {
            let place = hit.step_id.as_deref().map(Into::into).or(hit.assignment_id.map(|id| id.to_string()));
            [place.unwrap_or_else(|| row.clone()), hit.seq.to_string(), hit.field.to_string(), hit.snippet.clone()]
        })
    });
    screen::print("")?;
    screen::print_table(["FOUND IN", "EVENT", "FIELD", "TEXT"], lines, None::<&str>)
}
