//! Reading what was spent.

use rusqlite::{named_params, params};
use wardroom_core::{
    Result,
    spend::{BILLION, SpendPeriod},
};
use wardroom_schema::{
    Person,
    spend::{SpendGrouping, SpendQuery, SpendRow},
};

use super::{Store, pool::Readers};

pub struct SpendStore<'a>(&'a Readers);

impl Store {
    pub fn spend(&self) -> SpendStore<'_> {
        SpendStore(&self.readers)
    }
}

impl SpendStore<'_> {
    /// The billionths that a person has spent in a period, whatever their currency.
    pub(crate) fn of_person(&self, person: &Person, period: SpendPeriod) -> Result<f64> {
        let sql = "SELECT total(cost) FROM spend WHERE person = ? AND at >= ? AND at < ?";
        let spent = self.0.query_first(sql, params![&**person, period.start.0, period.end.0], |row| row.get(0))?;
        Ok(spent.unwrap_or_default())
    }

    /// Sums over the query's person and bot: `limit` rows, after the first `offset`.
    pub fn sums(
        &self,
        query: &SpendQuery,
        days: SpendPeriod,
        by: SpendGrouping,
        offset: u32,
        limit: u32,
    ) -> Result<Vec<SpendRow>> {
        let [person, bot, day] = [(by.person, "person"), (by.bot, "bot"), (by.day, "date(at / 1000, 'unixepoch')")]
            .map(|(is_grouped, column)| if is_grouped { column } else { "NULL" });
        let of_person = if query.person.is_some() { "person = :person" } else { ":person IS NULL" };
        let sql = format!(
            "SELECT {person}, {bot}, {day}, currency, total(cost), total(estimated), total(model_calls),
                    total(input_tokens), total(output_tokens)
             FROM spend WHERE at >= :start AND at < :end AND {of_person} AND bot = coalesce(:bot, bot)
             GROUP BY 1, 2, 3, 4 ORDER BY 3 DESC, 5 DESC, 1, 2, 4 LIMIT :limit OFFSET :offset"
        );
        let values = named_params! {
            ":start": days.start.0, ":end": days.end.0, ":person": query.person.as_deref(),
            ":bot": query.bot.as_deref(), ":limit": limit, ":offset": offset,
        };
        self.0.query_all(&sql, values, |row| {
            let text = |column| row.get::<_, Option<String>>(column);
            let sum = |column| row.get::<_, f64>(column);
            let currency = text(3)?.filter(|currency| !currency.is_empty());
            Ok(SpendRow {
                person: text(0)?.map(Into::into),
                bot: text(1)?.map(Into::into),
                day: text(2)?,
                cost: currency.is_some().then_some(sum(4)? / BILLION),
                currency: currency.map(Into::into),
                estimated: sum(5)? / BILLION,
                model_calls: sum(6)? as u64,
                input_tokens: sum(7)? as u64,
                output_tokens: sum(8)? as u64,
            })
        })
    }
}
