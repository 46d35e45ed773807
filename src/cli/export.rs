//! `wardroom export`: a stream as JSON Lines.

use wardroom_schema::chain::ExportLine;

use super::{
    args::DataArgs,
    screen,
    stream::{StreamId, VerifiedStream},
};

#[derive(clap::Args)]
pub struct ExportArgs {
    /// A room, a unit, or a root or anything in its tree
    id: StreamId,
    #[command(flatten)]
    data: DataArgs,
}

impl ExportArgs {
    pub fn run(self) -> anyhow::Result<()> {
        let verified = VerifiedStream::load(&self.data.data, self.id)?;
        let mut links = verified.whole_links();
        let of = links.len().try_into()?;
        let stream = self.id.to_string();
        links.try_for_each(|link| screen::print_json(&ExportLine::of(&stream, of, link?)?))
    }
}
