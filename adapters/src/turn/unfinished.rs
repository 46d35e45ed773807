//! Telling a model or an agent that its answer was cut, or that a request which it remembers was ended before it was done.

use wardroom_core::{Fault, Result};
use wardroom_schema::{AssignmentId, runtime::Outcome};

use super::running::EngineTurn;

pub const CONTINUE_ANSWER: &str = "[From Wardroom (runtime) · your answer was cut · information only]\n\n\
    Your answer was stopped before its end. Go on from its last character and repeat nothing: the parts are joined as they are.";

/// What has become of an assignment that had an earlier turn in this thread.
pub enum EarlierAssignment {
    Live,
    Done,
    /// Ended without finishing. Holds the note that withdraws its request.
    Unfinished(String),
}

pub async fn check_earlier_assignment(running: &EngineTurn, id: AssignmentId) -> Result<EarlierAssignment> {
    let how = match running.assignment_record(id).await.map(|record| record.outcome) {
        Ok(None) => return Ok(EarlierAssignment::Live),
        Ok(Some(Outcome::Done)) => return Ok(EarlierAssignment::Done),
        Ok(Some(Outcome::Stopped)) => "was stopped before it was finished".into(),
        Ok(Some(outcome)) => format!("failed ({outcome}) before it was finished"),
        Err(Fault::Unavailable) => return Err(Fault::Unavailable),
        // Its tree has been deleted or is damaged, and either way it has no more turns.
        Err(_) => "is over".into(),
    };
    Ok(EarlierAssignment::Unfinished(format!(
        "[From Wardroom (runtime) · end of assignment {id} · information only]\n\n\
         Assignment {id} {how}. Its request, with any addition to it, no longer stands. Do no more of it unless a later \
         message asks for it again."
    )))
}
