//! Retrying requests across a restart of the server.

use std::{thread, time::Duration};

use reqwest::Method;
use serde::{Serialize, de::DeserializeOwned};
use wardroom_runtime::system_world;

use super::{
    client::{ApiClient, ApiError},
    screen,
};

pub const RETRY_DELAY: Duration = Duration::from_millis(250);

/// Repeats `call` until the server answers, however long it is down.
pub fn retry_until_answered<T>(
    client: &mut ApiClient,
    mut call: impl FnMut(&ApiClient) -> Result<T, ApiError>,
) -> Result<T, ApiError> {
    let mut has_warned = false;
    loop {
        match call(client) {
            Err(failure) if failure.is_retryable() => {
                if !std::mem::replace(&mut has_warned, true) {
                    screen::note(format!("Waiting for the server to come back ({failure})"));
                }
                thread::sleep(RETRY_DELAY);
                client.reload_url();
            }
            answer => return answer,
        }
    }
}

/// A POST under one Idempotency-Key, so that however often it is sent, it takes effect once.
pub struct IdempotentPost<'a, B> {
    path: &'a [&'a str],
    body: &'a B,
    key: String,
}

impl<'a, B: Serialize> IdempotentPost<'a, B> {
    pub fn new(path: &'a [&'a str], body: &'a B) -> Self {
        Self { path, body, key: system_world().id().to_string() }
    }

    pub fn try_once<T: DeserializeOwned>(&self, client: &ApiClient) -> Result<T, ApiError> {
        client.send(client.request(Method::POST, self.path).header("Idempotency-Key", &self.key).json(self.body))
    }

    pub fn send_with_retries<T: DeserializeOwned>(&self, client: &mut ApiClient) -> Result<T, ApiError> {
        retry_until_answered(client, |client| self.try_once(client))
    }
}
