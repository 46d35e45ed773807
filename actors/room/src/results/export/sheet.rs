//! A budget or a list as CSV (RFC 4180).

use std::{borrow::Cow, sync::LazyLock};

use regex::Regex;
use wardroom_goal::{
    amounts::{MINUTES, format_amount},
    text::pattern,
};
use wardroom_schema::room::{Budget, List};

/// Where a formula could start: at a cell's beginning, or right after a semicolon, at which spreadsheets in much of
/// Europe split a line whatever its quotes.
static FORMULA: LazyLock<Regex> = LazyLock::new(|| pattern(r#"^([\s\pC]*[-=+@－＝＋＠]|[\t\r])|(;)("*[-=+@])"#));

struct Sheet(csv::Writer<Vec<u8>>);

impl Sheet {
    fn new(header: &[&str]) -> Self {
        // Without a byte order mark, Excel reads the file in the machine's own code page.
        let start = "\u{feff}".as_bytes().to_vec();
        let mut sheet = Self(csv::WriterBuilder::new().terminator(csv::Terminator::CRLF).from_writer(start));
        sheet.row(header);
        sheet
    }

    fn row(&mut self, cells: &[&str]) {
        let cells: Vec<Cow<str>> = cells.iter().map(|cell| FORMULA.replace_all(cell, "$2'$1$3")).collect();
        self.0.write_record(cells.iter().map(|cell| cell.as_bytes())).expect("every row has the header's length");
    }

    fn finish(self) -> String {
        String::from_utf8(self.0.into_inner().expect("memory takes every write")).expect("every cell was text")
    }
}

/// Only the budget's rows fill `Amount`, so that the column sums to the total. Every other figure is in `Not counted`.
pub fn budget_csv(budget: &Budget) -> String {
    let unit = &*budget.currency;
    let money = |amount| format_amount(amount, unit);
    let mut sheet = Sheet::new(&["Kind", "Item", "Amount", "Not counted", "Unit", "Who", "From"]);
    for row in &budget.rows {
        let who = row.who.as_deref().unwrap_or_default();
        sheet.row(&["row", &row.label, &money(row.amount), "", unit, who, row.provenance.as_str()]);
    }
    sheet.row(&["total", "Total of the rows", "", &money(budget.total), unit, "", ""]);
    if budget.amount.0 > 0 {
        sheet.row(&["budget", "Budget", "", &money(budget.amount), unit, "", ""]);
    }
    for row in &budget.suggested {
        let who = row.who.as_deref().unwrap_or_default();
        sheet.row(&["suggested", &row.label, "", &money(row.amount), unit, who, row.provenance.as_str()]);
    }
    for row in &budget.time {
        sheet.row(&["time", &row.label, "", &row.amount.to_string(), MINUTES, "", row.provenance.as_str()]);
    }
    if !budget.time.is_empty() {
        sheet.row(&["time total", "Total of the time", "", &budget.time_total.to_string(), MINUTES, "", ""]);
    }
    if !budget.how_shared.trim().is_empty() {
        sheet.row(&["how shared", &budget.how_shared, "", "", "", "", ""]);
    }
    sheet.finish()
}

pub fn list_csv(List { items, .. }: &List) -> String {
    let mut sheet = Sheet::new(&["Item", "Who", "From"]);
    for item in items {
        sheet.row(&[&item.label, item.who.as_deref().unwrap_or_default(), item.provenance.as_str()]);
    }
    sheet.finish()
}
