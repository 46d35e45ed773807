//! Retrying requests across a restart of the server.

use std::{thread, time::Duration};

use reqwest::Method;
use serde::{Serialize, de::DeserializeOwned};

use super::{
    client::{Client, Failure},
    screen,
};

pub const RETRY: Duration = Duration::from_millis(250);

/// Repeats `call` until the server answers, however long it is down.
pub fn persist<T>(client: &mut Client, mut call: impl FnMut(&Client) -> Result<T, Failure>) -> Result<T, Failure> {
    let mut told = false;
    loop {
        match call(client) {
            Err(failure) if failure.is_passing() => {
                if !std::mem::replace(&mut told, true) {
                    screen::note(format!("Waiting for the server to come back ({failure})"));
                }
                thread::sleep(RETRY);
                client.find_again();
            }
            answer => return answer,
        }
    }
}

/// A POST under one Idempotency-Key, so that however often it is sent, it takes effect once.
pub struct Keyed<'a, B> {
    path: &'a [&'a str],
    body: &'a B,
    key: String,
}

impl<'a, B: Serialize> Keyed<'a, B> {
    pub fn new(path: &'a [&'a str], body: &'a B) -> Self {
        Self { path, body, key: wardroom_runtime::system_world().id().to_string() }
    }

    pub fn try_once<T: DeserializeOwned>(&self, client: &Client) -> Result<T, Failure> {
        client.send(client.request(Method::POST, self.path).header("Idempotency-Key", &self.key).json(self.body))
    }

    pub fn persist<T: DeserializeOwned>(&self, client: &mut Client) -> Result<T, Failure> {
        persist(client, |client| self.try_once(client))
    }
}
