//! Reading what the services return with its long texts whole, as a client would get it.

use futures_util::FutureExt;
use serde::{Serialize, de::DeserializeOwned};
use wardroom_core::{History, Log, Result};
use wardroom_runtime::Services;
use wardroom_schema::RootId;
use wardroom_store::Store;
use wardroom_tree::Tree;

pub fn whole<T: DeserializeOwned>(services: &Services, answer: &impl Serialize) -> Result<T> {
    services.context.long_texts().whole(answer).now_or_never().expect("a database in memory is read at once")
}

/// A tree's events as an export has them.
pub fn whole_history(store: &Store, root: RootId) -> Result<History<Tree>> {
    let links = store.streams().checked_links(Log::Assignments, &root.to_string(), 0, u32::MAX)?;
    let links = links.into_iter().map(|link| store.bodies().whole_link(link)).collect::<Result<Vec<_>>>()?;
    History::from_links(root, &links)
}
