//! Puts an agent back in its mode when it leaves it during a prompt.
//!
//! An agent may announce one move several times: Claude Code does so up to four times. So all that it announces before it
//! answers the correction counts as one move, within bounds on their number and on the wait.

use std::time::Duration;

use agent_client_protocol::v1::schema::{SessionId, SessionUpdate};
use futures_util::{FutureExt, future::LocalBoxFuture};

use super::{AgentError, agent::AgentHandle, modes::RequiredMode};
use crate::timeout::timeout;

/// How often an agent is put back in its mode before its turn fails.
const MAX_MOVES: u32 = 3;
/// Each time that this many announcements have come during one correction, they count as a further move.
const ANNOUNCEMENTS_PER_MOVE: u32 = 10;
/// How long an agent may work on in a forbidden mode without answering the correction.
const CORRECTION_TIMEOUT: Duration = Duration::from_secs(10);

pub struct ModeKeeper {
    required: Option<RequiredMode>,
    handle: AgentHandle,
    session: SessionId,
    moves: u32,
    correction: Option<Correction>,
}

/// A request to take the required mode.
struct Correction {
    answer: LocalBoxFuture<'static, Result<(), AgentError>>,
    /// A forbidden mode that was announced after the request. It may be the same move again, or a new one.
    announced_since: Option<String>,
    announcements: u32,
    is_repeat: bool,
}

impl ModeKeeper {
    pub fn new(required: Option<RequiredMode>, handle: AgentHandle, session: SessionId) -> Self {
        Self { required, handle, session, moves: 0, correction: None }
    }

    pub fn handle_update(&mut self, update: &SessionUpdate) -> Result<(), AgentError> {
        let Some(mode) = self.required.as_ref().and_then(|it| it.forbidden_mode_in(update)) else { return Ok(()) };
        if let Some(correction) = &mut self.correction {
            correction.announced_since = Some(mode.clone());
            correction.announcements += 1;
            let is_further_move = correction.announcements.is_multiple_of(ANNOUNCEMENTS_PER_MOVE);
            return if is_further_move { self.count_move(&mode) } else { Ok(()) };
        }
        self.count_move(&mode)?;
        self.correct(false);
        Ok(())
    }

    /// Waits for the agent to answer the open correction, and returns `None` at once if there is none. The caller must then
    /// pass on the updates that came before the answer, and call `finish_correction`.
    pub async fn next_answer(&mut self) -> Option<Result<(), AgentError>> {
        Some((&mut self.correction.as_mut()?.answer).await)
    }

    /// Repeats a correction that a later move may have undone. Only the first repeat is free.
    pub fn finish_correction(&mut self) -> Result<(), AgentError> {
        if let Some(Correction { announced_since: Some(mode), is_repeat, .. }) = self.correction.take() {
            if is_repeat {
                self.count_move(&mode)?;
            }
            self.correct(true);
        }
        Ok(())
    }

    fn count_move(&mut self, mode: &str) -> Result<(), AgentError> {
        self.moves += 1;
        if self.moves > MAX_MOVES {
            let why = format!("kept moving to the mode {mode:?}, which its level does not name.");
            return Err(AgentError::Declined(why));
        }
        Ok(())
    }

    fn correct(&mut self, is_repeat: bool) {
        self.correction = self.required.clone().map(|required| Correction {
            answer: timeout(CORRECTION_TIMEOUT, required.set(self.handle.clone(), self.session.clone()))
                .map(|answer| answer.unwrap_or_else(|_| Err(unanswered())))
                .boxed_local(),
            announcements: 0,
            announced_since: None,
            is_repeat,
        });
    }
}

fn unanswered() -> AgentError {
    let seconds = CORRECTION_TIMEOUT.as_secs();
    AgentError::Lost(format!("left its mode, and did not answer the request to go back within {seconds} seconds"))
}
