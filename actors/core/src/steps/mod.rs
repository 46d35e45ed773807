//! Steps' inputs, outputs and errors: how they are stored as bodies, and read back.

mod content;
mod request;

pub use content::{content_bodies, pack_content, read_content, read_value};
pub use request::{RecordedRequest, SentRequest};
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

/// What a step itself brought to its tree, for a search: its name, input, output and error. Of a request that is only the
/// messages which the one before did not have.
pub fn own_values(bodies: &BodyReader, record: &StepRecord) -> Result<Vec<Value>> {
    let input = match record.input {
        Some(input) if record.is_request() => read_content::<RecordedRequest>(bodies, input)?.into_new_messages(),
        Some(input) => vec![read_value(bodies, input)?],
        None => vec![bodies.read(&record.args)?],
    };
    let ending = record.output.into_iter().chain(record.error).map(|content| read_value(bodies, content));
    [Value::from(&*record.step.name)].into_iter().chain(input).map(Ok).chain(ending).collect()
}

/// `None` if what was read is no longer stored.
pub fn unless_erased<T>(read: Result<T>) -> Result<Option<T>> {
    match read {
        Err(Fault::Refused(_)) => Ok(None),
        read => read.map(Some),
    }
}
