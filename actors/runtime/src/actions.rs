//! Turning a command's checks into an answer about whether that command is available.

use wardroom_core::{Fault, Result};
use wardroom_schema::actions::Availability;

/// A refusal becomes the answer. The server's own failures stay errors.
pub(crate) fn availability(checked: Result<()>) -> Result<Availability> {
    match checked {
        Ok(()) => Ok(Ok(()).into()),
        Err(Fault::Refused(refusal)) => Ok(Err(refusal).into()),
        Err(fault) => Err(fault),
    }
}
