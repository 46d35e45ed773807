//! Tracks the streams that were found damaged. Each is refused until a restart, so that nothing is decided on a partial
//! history.

use std::{
    collections::BTreeMap,
    sync::{Mutex, OnceLock},
};

use wardroom_core::lock;

type Listener = Box<dyn Fn(&str) + Send + Sync>;

#[derive(Default)]
pub(super) struct DamagedStreams {
    /// What is wrong with each stream, by stream id.
    pub reasons: Mutex<BTreeMap<String, String>>,
    pub listener: OnceLock<Listener>,
}

impl DamagedStreams {
    /// Records the damage, logs it the first time, and tells the listener.
    pub fn report(&self, stream: &str, why: &str) {
        let is_new = lock(&self.reasons).insert(stream.into(), why.into()).is_none();
        if is_new {
            tracing::error!(stream, why, "this stream is damaged, and is left as it is; run `wardroom verify`");
        }
        if let Some(listener) = self.listener.get() {
            listener(stream);
        }
    }

    pub fn count(&self) -> usize {
        lock(&self.reasons).len()
    }
}
