//! Adding to the `spend` table, and each person's running total, which the limit is checked against.

use std::{collections::HashMap, sync::Mutex};

use rusqlite::{Transaction, params};
use wardroom_core::{
    Result, lock,
    spend::{Charge, SpendPeriod},
};
use wardroom_schema::Person;

use crate::read::Store;

const ADD_TO_ROW: &str = "ON CONFLICT DO UPDATE SET cost = cost + excluded.cost,
    estimated = estimated + excluded.estimated, model_calls = model_calls + excluded.model_calls,
    input_tokens = input_tokens + excluded.input_tokens, output_tokens = output_tokens + excluded.output_tokens";

pub(super) fn store_charge(transaction: &Transaction, charge: &Charge) -> rusqlite::Result<()> {
    let Charge { person, bot, at, currency, cost, estimated, model_calls, input_tokens, output_tokens } = charge;
    let sql = format!("INSERT INTO spend VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?) {ADD_TO_ROW}");
    let values =
        params![&**person, at.0, &**bot, &**currency, cost, estimated, model_calls, input_tokens, output_tokens];
    transaction.prepare_cached(&sql)?.execute(values).map(drop)
}

/// Moves a person's rows to the empty name, so that the totals by bot and day stay as they are.
pub(super) fn anonymize(transaction: &Transaction, person: &str) -> rusqlite::Result<()> {
    let sql = format!(
        "INSERT INTO spend SELECT '', at, bot, currency, cost, estimated, model_calls, input_tokens, output_tokens
         FROM spend WHERE person = ? {ADD_TO_ROW}"
    );
    transaction.execute(&sql, [person])?;
    transaction.execute("DELETE FROM spend WHERE person = ?", [person]).map(drop)
}

/// The billionths that people have spent in one period, with the charges that wait to be committed. It holds those who
/// have been asked about in that period.
#[derive(Default)]
pub(super) struct SpendTotals(Mutex<(SpendPeriod, HashMap<Person, f64>)>);

impl SpendTotals {
    /// Reads the store once for each person and period.
    pub fn spent(&self, store: &Store, person: &Person, period: SpendPeriod) -> Result<f64> {
        let (known_period, totals) = &mut *lock(&self.0);
        if *known_period != period {
            (*known_period, *totals) = (period, HashMap::new());
        }
        if let Some(&spent) = totals.get(person) {
            return Ok(spent);
        }
        let spent = store.spend().of_person(person, period)?;
        totals.insert(person.clone(), spent);
        Ok(spent)
    }

    pub fn add(&self, charge: &Charge) {
        self.change(charge, charge.cost);
    }

    /// Takes back a charge whose commit failed.
    pub fn take_back(&self, charge: &Charge) {
        self.change(charge, -charge.cost);
    }

    fn change(&self, charge: &Charge, billionths: f64) {
        let (period, totals) = &mut *lock(&self.0);
        if period.contains(charge.at)
            && let Some(total) = totals.get_mut(&charge.person)
        {
            *total += billionths;
        }
    }

    pub fn forget(&self, person: &Person) {
        lock(&self.0).1.remove(person);
    }
}
