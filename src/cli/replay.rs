//! `wardroom replay`: a stream's timeline and state, folded from its events alone.

use std::path::PathBuf;

use anyhow::bail;
use wardroom_core::History;
use wardroom_room::{audit::check_signatures, view::has_seat};
use wardroom_scenarios::story;
use wardroom_schema::{RootId, SeatId, Timestamp};
use wardroom_tree::Tree;

use super::{
    args::DataArgs,
    narrator::{EventDescription, MAX_QUOTE_CHARS, MAX_QUOTED_LINES, StreamNarrator},
    room_narration::RoomNarrator,
    screen,
    screen::{clipped, count, format_duration, padded, print},
    step_narration::StepQuoter,
    step_reader::StepReader,
    stream::{StreamId, VerifiedStream},
    tree_narration::TreeNarrator,
    unit_narration::UnitNarrator,
    untrusted,
};

/// Caps the name column, so that one long name does not push every row to the right.
const MAX_NAME_COLUMN_CHARS: usize = 32;

#[derive(clap::Args)]
pub struct ReplayArgs {
    /// A room, a unit, or a root or anything in its tree
    #[arg(required_unless_present = "file")]
    id: Option<StreamId>,
    /// Read what `wardroom export` wrote, in place of a data folder
    #[arg(long, value_name = "FILE", conflicts_with_all = ["id", "data"])]
    file: Option<PathBuf>,
    /// Stop after this event
    #[arg(long, value_name = "SEQ", value_parser = clap::value_parser!(u32).range(1..))]
    until: Option<u32>,
    /// Show a room as this seat saw it, less its vault
    #[arg(long = "as", value_name = "SEAT", conflicts_with = "as_scenario")]
    seat: Option<SeatId>,
    /// Print only the state, as the API gives it
    #[arg(long)]
    json: bool,
    /// Show briefs, results and steps' inputs and outputs whole, and each model request as it was sent
    #[arg(long, conflicts_with = "json")]
    full: bool,
    /// Print the tree's history as a scenario file, which `wardroom scenario` runs
    #[arg(long, conflicts_with_all = ["json", "full"])]
    as_scenario: bool,
    #[command(flatten)]
    data: DataArgs,
}

impl ReplayArgs {
    pub fn run(self) -> anyhow::Result<()> {
        let stream = match (&self.file, self.id) {
            (Some(file), _) => VerifiedStream::from_export(file)?,
            (None, id) => VerifiedStream::load(&self.data.data, id.expect("clap requires an id or a file"))?,
        };
        untrusted::catch_panics(|| self.replay_stream(&stream))
    }

    fn replay_stream(&self, stream: &VerifiedStream) -> anyhow::Result<()> {
        match stream.id {
            StreamId::Root(id) if self.as_scenario => {
                let mut history = stream.history(id)?;
                history.events.retain(|logged| self.until.is_none_or(|until| logged.seq <= until));
                print(story::from_history(&history)?.trim_end())
            }
            StreamId::Root(_) | StreamId::Unit(_) if self.seat.is_some() => {
                bail!("--as takes a room, and this is none")
            }
            StreamId::Root(id) => self.show_tree(stream, id),
            StreamId::Room(_) if self.as_scenario => bail!("--as-scenario takes a root, and this is a room"),
            StreamId::Unit(_) if self.as_scenario => bail!("--as-scenario takes a root, and this is a unit"),
            StreamId::Unit(id) => self.show(&mut UnitNarrator(id.n), &stream.history(id.shipment())?),
            StreamId::Room(id) => {
                let history = stream.history(id)?;
                if let Some(forged) = check_signatures(&history).first() {
                    bail!("{id} is damaged: {forged}");
                }
                if let Some(seat) = self.seat.filter(|seat| !has_seat(&history, *seat)) {
                    bail!("nobody has sat in {seat} of {id}; without --as, the seats are listed at the end");
                }
                self.show(&mut RoomNarrator { seat: self.seat }, &history)
            }
        }
    }

    /// A step whose content is damaged fails the command only at its end, since the rest is still worth reading.
    fn show_tree(&self, stream: &VerifiedStream, id: RootId) -> anyhow::Result<()> {
        let history = stream.history::<Tree>(id)?;
        let reader = StepReader::new(stream, &history.fold(None).or_else(|_| history.fold(self.until))?);
        let mut narrator = TreeNarrator::quoting(StepQuoter { reader, is_full: self.full });
        self.show(&mut narrator, &history)?;
        narrator.first_damage().map_or(Ok(()), |damage| bail!("{id} is damaged: {damage}"))
    }

    fn show<N: StreamNarrator>(&self, narrator: &mut N, history: &History<N::State>) -> anyhow::Result<()> {
        if self.json {
            return screen::print_json(&narrator.view(&history.fold(self.until)?));
        }
        let mut rows = Vec::new();
        let state = history
            .walk(self.until, |state, logged| rows.push((logged.seq, logged.at, narrator.describe(state, logged))))?;
        let began = rows[0].1;
        let (seq, at, _) = &rows[rows.len() - 1];
        let events = count(history.head.version, "event");
        let shown = if *seq < history.head.version { format!("{seq} of {events}") } else { events };
        print(format!("{}: {shown} in {}\n", history.id, format_duration(at.since(began))))?;
        self.print_timeline(&rows)?;
        print(format!("\nAfter event {seq}:"))?;
        narrator.outline(&state).iter().try_for_each(print)
    }

    fn print_timeline(&self, rows: &[(u32, Timestamp, EventDescription)]) -> anyhow::Result<()> {
        let width = rows
            .iter()
            .map(|(.., description)| description.who.chars().count())
            .max()
            .unwrap_or(0)
            .min(MAX_NAME_COLUMN_CHARS);
        let row = |seq: &str, time: &str, gap: &str, who: &str, what: &str| {
            print(format!("{seq:>4}  {time:12}  {gap:>8}  {}  {what}", padded(who, width)).trim_end())
        };
        let mut day = String::new();
        let mut before = rows[0].1;
        for (seq, at, EventDescription { who, what, quote }) in rows {
            let instant = at.to_string();
            let (date, time) = instant.trim_end_matches('Z').split_once('T').unwrap_or_default();
            if date != day {
                day = date.into();
                print(format!(" seq  {date} UTC     gap"))?;
            }
            let gap = if *at > before { format!("+{}", format_duration(at.since(before))) } else { String::new() };
            before = *at;
            row(&seq.to_string(), time, &gap, &screen::line(who), &screen::line(what))?;
            self.quote_lines(quote.as_deref().unwrap_or_default())
                .iter()
                .try_for_each(|line| row("", "", "", "", line))?;
        }
        Ok(())
    }

    fn quote_lines(&self, quote: &str) -> Vec<String> {
        let lines = screen::quoted(quote);
        if self.full {
            return lines;
        }
        let rest = lines.len().saturating_sub(MAX_QUOTED_LINES);
        let more = (rest > 0).then(|| format!("… and {}, which --full shows", count(rest, "more line")));
        lines.iter().take(MAX_QUOTED_LINES).map(|line| clipped(line, MAX_QUOTE_CHARS)).chain(more).collect()
    }
}
