//! `wardroom export`: a stream as JSON Lines.

use wardroom_schema::chain::ExportLine;

use super::{
    args::Data,
    screen,
    stream::{Stream, StreamId},
};

#[derive(clap::Args)]
pub struct Export {
    /// A room, a unit, or a root or anything in its tree
    id: StreamId,
    #[command(flatten)]
    data: Data,
}

impl Export {
    pub fn run(self) -> anyhow::Result<()> {
        let links = Stream::stored(&self.data.data, self.id)?.links;
        let of = links.len().try_into()?;
        let stream = self.id.to_string();
        links.into_iter().try_for_each(|link| screen::print_json(&ExportLine::of(&stream, of, link)?))
    }
}
