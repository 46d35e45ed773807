//! Steps' inputs, outputs and errors: how they are stored as bodies, and read back.

mod content;
mod request;

pub use content::{content_bodies, pack_content, read_content, read_value};
pub use request::{RecordedRequest, RequestSettings, SentRequest, conversation_field};
use serde_json::Value;
use wardroom_schema::runtime::{ContentRef, StepContent, StepRecord};

use crate::{BodyReader, Fault, Result};

/// Reads all of a step's content. It is `withheld` if a part is gone, as from an owner's export or with a deleted room.
pub fn read_step(bodies: &BodyReader, record: &StepRecord) -> Result<StepContent> {
    let read = |content: Option<ContentRef>| content.map_or(Ok(Value::Null), |content| read_value(bodies, content));
    let whole = || {
        let (input, previous_id) = match record.input {
            Some(input) if record.is_request() => {
                let request = read_content::<RecordedRequest>(bodies, input)?;
                (request.body(bodies)?, request.previous_id())
            }
            Some(input) => (read_value(bodies, input)?, None),
            None => (bodies.read(&record.args)?, None),
        };
        let error = read(record.error)?.as_str().map(Into::into);
        Ok(StepContent { input, output: read(record.output)?, error, previous_id, withheld: false })
    };
    Ok(unless_erased(whole())?.unwrap_or(StepContent { withheld: true, ..StepContent::default() }))
}

/// `None` if what was read is no longer stored.
pub fn unless_erased<T>(read: Result<T>) -> Result<Option<T>> {
    match read {
        Err(Fault::Refused(_)) => Ok(None),
        read => read.map(Some),
    }
}
