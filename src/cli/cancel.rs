//! `wardroom cancel`: stopping an assignment and all beneath it.

use wardroom_schema::{
    AssignmentId,
    runtime::{Empty, Record, Status},
};

use super::{client::RemoteArgs, outline, screen};

#[derive(clap::Args)]
pub struct CancelArgs {
    /// A root, or any assignment under one
    id: AssignmentId,
    /// Print the record as the API gives it
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    remote: RemoteArgs,
}

impl CancelArgs {
    pub fn run(self) -> anyhow::Result<()> {
        let record: Record = self.remote.client()?.post(&["assignments", &self.id.to_string(), "cancel"], &Empty {})?;
        match record.status {
            _ if self.json => screen::print_json(&record),
            Status::Cancelled => screen::print(format!("{} is cancelled.", record.id)),
            _ => screen::print(format!("{} had already ended, and stays {}.", record.id, outline::status(&record))),
        }
    }
}
