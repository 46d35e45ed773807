//! Index rows in SQL: binding and reading their cells, and the statement that writes a row.

use std::collections::HashMap;

use rusqlite::types::{Value, ValueRef};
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

pub fn read(row: &rusqlite::Row, column: usize) -> rusqlite::Result<Cell> {
    Ok(match row.get(column)? {
        Value::Null => Cell::Null,
        Value::Integer(number) => Cell::Integer(number),
        Value::Text(text) => Cell::Text(text),
        Value::Real(number) => Cell::Real(number),
        Value::Blob(bytes) => Cell::Blob(bytes),
    })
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
            let places = ", ?".repeat(columns.len());
            format!(
                "INSERT INTO {} (stream, n, {}) VALUES (?, ?{places}) ON CONFLICT DO {action}",
                table.name,
                columns.join(", ")
            )
        })
    }
}
