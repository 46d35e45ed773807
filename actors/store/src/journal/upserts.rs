//! Writing index rows: binding their cells, and the statement that writes a row.

use std::collections::HashMap;

use rusqlite::types::ValueRef;
use wardroom_core::index::{Cell, IndexTable};

pub fn bind(cell: &Cell) -> ValueRef<'_> {
    match cell {
        Cell::Null => ValueRef::Null,
        Cell::Integer(number) => ValueRef::Integer(*number),
        Cell::Text(text) => ValueRef::Text(text.as_bytes()),
        Cell::Real(number) => ValueRef::Real(*number),
        Cell::Blob(bytes) => ValueRef::Blob(bytes),
    }
}

/// The statement that inserts or updates a row, for each index table that has been written.
#[derive(Default)]
pub struct Upserts(HashMap<&'static str, String>);

impl Upserts {
    pub fn sql(&mut self, table: &IndexTable) -> &str {
        self.0.entry(table.name).or_insert_with(|| {
            let columns = table.columns();
            let updates: Vec<_> = table.changing.iter().map(|column| format!("{column} = excluded.{column}")).collect();
            let action =
                if updates.is_empty() { "NOTHING".into() } else { format!("UPDATE SET {}", updates.join(", ")) };
            let placeholders = ", ?".repeat(columns.len());
            format!(
                "INSERT INTO {} (stream, n, {}) VALUES (?, ?{placeholders}) ON CONFLICT DO {action}",
                table.name,
                columns.join(", ")
            )
        })
    }
}
