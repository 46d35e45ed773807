//! Tracks the streams that were found damaged. Each is refused until a restart, so that nothing is decided on a partial
//! history.

use std::{
    collections::BTreeMap,
    sync::{Mutex, OnceLock},
};

use wardroom_core::{Fault, Result, lock};

use super::Store;

type Listener = Box<dyn Fn(&str) + Send + Sync>;

#[derive(Default)]
pub(super) struct DamagedStreams {
    /// What is wrong with each stream, by stream id.
    reasons: Mutex<BTreeMap<String, String>>,
    listener: OnceLock<Listener>,
}

impl Store {
    /// Runs a read of one stream, unless the stream is known to be damaged. Damage that the read finds is logged once.
    pub fn unless_damaged<T>(&self, stream: &str, read: impl FnOnce() -> Result<T>) -> Result<T> {
        let known = lock(&self.damaged.reasons).get(stream).cloned();
        let why = match known {
            Some(why) => why,
            None => match read() {
                Err(Fault::Damaged { why, .. }) => why,
                other => return other,
            },
        };
        let is_new = lock(&self.damaged.reasons).insert(stream.into(), why.clone()).is_none();
        if is_new {
            tracing::error!(stream, why, "this stream is damaged, and is left as it is; run `wardroom verify`");
        }
        if let Some(listener) = self.damaged.listener.get() {
            listener(stream);
        }
        Err(Fault::Damaged { stream: stream.into(), why })
    }

    /// Sets the one listener, which is given the id of a damaged stream whenever a read is refused for it.
    pub fn on_damage(&self, listener: impl Fn(&str) + Send + Sync + 'static) {
        self.damaged.listener.get_or_init(|| Box::new(listener));
    }

    pub fn is_damaged(&self, stream: &str) -> bool {
        lock(&self.damaged.reasons).contains_key(stream)
    }

    pub fn count_damaged(&self) -> usize {
        lock(&self.damaged.reasons).len()
    }

    /// Clears a stream's damage record. Call once the stream is deleted.
    pub fn forget_damage(&self, stream: &str) {
        lock(&self.damaged.reasons).remove(stream);
    }
}
