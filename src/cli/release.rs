//! `wardroom release`: letting work that a restore holds go on.

use wardroom_schema::{
    AssignmentId, UnitId,
    runtime::{Empty, Record, RootPage, RootQuery},
    unit::{UnitPage, UnitQuery, UnitRecord, UnitState},
};

use super::{
    client::{ApiClient, RemoteArgs},
    outline, screen,
};

#[derive(clap::Args)]
pub struct ReleaseArgs {
    /// A root, a unit or a plan
    #[arg(required_unless_present = "all", value_parser = held)]
    id: Option<HeldId>,
    /// Release everything that is held
    #[arg(long, conflicts_with = "id")]
    all: bool,
    #[command(flatten)]
    remote: RemoteArgs,
}

#[derive(Clone, Copy)]
enum HeldId {
    Tree(AssignmentId),
    Unit(UnitId),
}

fn held(id: &str) -> Result<HeldId, &'static str> {
    id.parse()
        .map(HeldId::Tree)
        .or_else(|_| id.parse().map(HeldId::Unit))
        .map_err(|_| "expected a root's or a unit's id")
}

impl HeldId {
    fn release(self, client: &ApiClient) -> anyhow::Result<()> {
        screen::print(match self {
            Self::Tree(id) => {
                let record: Record = client.post(&["assignments", &id.to_string(), "release"], &Empty {})?;
                format!("{id} is not held now, and is {}.", outline::status(&record))
            }
            Self::Unit(id) => {
                let record: UnitRecord = client.post(&["units", &id.to_string(), "release"], &Empty {})?;
                format!("{id} is not held now, and is {}.", record.state)
            }
        })
    }
}

/// The first page of held work. Units come first, since releasing one also releases its trees.
fn first_page(client: &ApiClient) -> anyhow::Result<Vec<HeldId>> {
    let UnitPage { units, .. } =
        client.get(&["units"], &UnitQuery { state: Some(UnitState::Held), ..UnitQuery::default() })?;
    if !units.is_empty() {
        return Ok(units.iter().map(|unit| HeldId::Unit(unit.id)).collect());
    }
    let RootPage { roots, .. } = client.get(&["roots"], &RootQuery { held: Some(true), ..RootQuery::default() })?;
    Ok(roots.iter().map(|root| HeldId::Tree(root.id)).collect())
}

impl ReleaseArgs {
    pub fn run(self) -> anyhow::Result<()> {
        let client = self.remote.client()?;
        if let Some(held) = self.id {
            return held.release(&client);
        }
        loop {
            let page = first_page(&client)?;
            if page.is_empty() {
                return screen::print("Nothing is held now.");
            }
            page.into_iter().try_for_each(|held| held.release(&client))?;
        }
    }
}
