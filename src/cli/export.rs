//! `wardroom export`: a stream as JSON Lines.

use wardroom_runtime::trees::TreeExporter;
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
        let of = verified.links().len().try_into()?;
        if let StreamId::Root(root) = self.id {
            let mut exporter = TreeExporter::new(root, of);
            let mut lines = verified.links().iter().map(|link| exporter.line(verified.bodies(), link.clone()));
            return lines.try_for_each(|line| screen::print_json(&line?));
        }
        let stream = self.id.to_string();
        verified.whole_links().try_for_each(|link| screen::print_json(&ExportLine::of(&stream, of, link?)?))
    }
}
