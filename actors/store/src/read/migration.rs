//! How far a data folder has been migrated. Its tables change in one transaction, and its streams then one by one.

use wardroom_core::Result;

use super::Store;

/// The formats that a data folder's tables and streams are in.
pub struct FolderFormat {
    /// The format of the tables.
    pub tables: usize,
    /// While streams remain in the format before that, the id of the last that has been migrated.
    pub migrated_through: Option<String>,
}

impl FolderFormat {
    pub fn of_stream(&self, stream: &str) -> usize {
        self.tables - usize::from(self.migrated_through.as_deref().is_some_and(|through| stream > through))
    }
}

impl Store {
    pub fn format(&self) -> Result<FolderFormat> {
        let tables = self.readers.with_connection(crate::folder::format_version)?;
        let progress = || self.readers.query_first("SELECT through FROM migration", [], |row| row.get(0));
        Ok(FolderFormat { tables, migrated_through: if tables > 1 { progress()? } else { None } })
    }

    /// A page of the streams' ids, in order. One that is damaged so that it could be no id is passed over.
    pub fn streams_to_migrate(&self, after: &str, limit: u32) -> Result<Vec<String>> {
        let sql = "SELECT id FROM streams WHERE id > ? AND id NOT GLOB '*[^0-9A-Za-z_]*' ORDER BY id LIMIT ?";
        self.readers.query_all(sql, (after, limit), |row| row.get(0))
    }

    /// How many streams have an id past `after`.
    pub fn count_streams(&self, after: &str) -> Result<u64> {
        let count = self.readers.query_first("SELECT count(*) FROM streams WHERE id > ?", [after], |row| row.get(0))?;
        Ok(count.unwrap_or(0))
    }
}
