//! Every route, by who calls it.

mod batch;
mod browsers;
mod feeds;
mod hosting;
mod inputs;
mod members;
mod operator;
mod protocols;
mod rooms;
mod triggers;
mod units;
mod work;
mod workers;

use serde::Deserialize;
use utoipa::IntoParams;
use wardroom_schema::token::TokenKind::{Operator, Person, Runtime, Turn, Worker};

use super::{call::Tokens, table::Table};

const OPERATOR: Tokens = Tokens(&[Operator]);
const PEOPLE: Tokens = Tokens(&[Operator, Person]);
/// Those who start work, and so may read and stop it.
const REQUESTERS: Tokens = Tokens(&[Operator, Person, Runtime]);
const RUNTIMES: Tokens = Tokens(&[Runtime]);
const WORKERS: Tokens = Tokens(&[Operator, Worker]);
const TURNS: Tokens = Tokens(&[Operator, Worker, Turn]);

#[derive(Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
struct Wait {
    /// Seconds to wait, up to 300. 0 by default.
    wait: Option<f64>,
}

pub fn table() -> Table {
    let mut table = Table::default();
    workers::add(&mut table);
    batch::add(&mut table);
    work::add(&mut table);
    protocols::add(&mut table);
    triggers::add(&mut table);
    rooms::add(&mut table);
    members::add(&mut table);
    inputs::add(&mut table);
    feeds::add(&mut table);
    hosting::add(&mut table);
    units::add(&mut table);
    operator::add(&mut table);
    browsers::add(&mut table);
    table
}
