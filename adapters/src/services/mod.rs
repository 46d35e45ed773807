//! Clients of the services that a room may use: web search, transcription, reading photos and drawing pictures.
//!
//! Each call sends one request, and its caller sets the deadline. A room's members may read an error, so it is in fixed
//! words: it never holds a key, an address or anything that a provider wrote.

mod describe_photo;
mod draw;
mod format;
mod http;
mod metadata;
mod model;
mod search;
mod transcribe;
mod upload;

pub use upload::{Upload, UploadError};
use wardroom_room::results::{Picture, SearchResults};
use wardroom_schema::Text;

#[derive(Default)]
pub struct ServiceClients {
    clients: http::UnpooledClients,
}

pub struct PricedResult<T> {
    pub value: Result<T, String>,
    /// The amount and its currency, at the configured prices, if the service did the work. An unusable answer may cost.
    pub cost: Option<(f64, Text)>,
}

impl<T> PricedResult<T> {
    /// `price` is that of one call.
    fn failed(http::RequestFailure { why, accepted }: http::RequestFailure, price: Option<(f64, Text)>) -> Self {
        Self { value: Err(why), cost: if accepted { price } else { None } }
    }
}
