//! The effect cell: the rules for one outward action, whether a bot's or a unit's.
//!
//! Its owner commits `begun`, makes the call once, and commits the result. `refused` needs proof that nothing ran. The
//! promise is at most once, with uncertainty shown.
//!
//! ```text
//! begun ──┬─────────────────► accepted or refused
//!         └─► uncertain ────► accepted or refused
//! ```
//!
//! The functions here only decide. Each owner logs the new state in an event of its own.

use wardroom_schema::{Refusal, runtime::EffectState};

use crate::text::{MAX_NOTE_BYTES, check_size};

/// What a result does to an effect: its new state, or `None` if it has that state already and nothing is to be logged.
pub type EffectTransition = Result<Option<EffectState>, Refusal>;

/// A call with no recorded answer may have arrived, so only a refusal rules it out.
pub fn may_have_happened(state: EffectState) -> bool {
    state != EffectState::Refused
}

/// Whether the effect's outcome is still unknown, so that a result can change it.
pub fn is_open(state: EffectState) -> bool {
    matches!(state, EffectState::Begun | EffectState::Uncertain)
}

/// Decides on a result from the one who made the call, or from evidence of it.
pub fn report(state: EffectState, result: EffectState, why: Option<&str>) -> EffectTransition {
    if result == EffectState::Begun {
        return Err(Refusal::invalid("an effect's result is accepted, refused or uncertain"));
    }
    check_why(why)?;
    settle(state, result)
}

/// Decides on the operator's resolution. It must be definite, say how they know, and wait until the call is over.
pub fn resolve(state: EffectState, result: EffectState, why: Option<&str>) -> EffectTransition {
    if is_open(result) || why.is_none_or(|why| why.trim().is_empty()) {
        return Err(Refusal::invalid("resolve an effect as accepted or refused, and say in `why` how you know"));
    }
    check_why(why)?;
    check_not_in_flight(state)?;
    settle(state, result)
}

/// The effect's new state when its turn is cut or the server restarts. A call in flight may have arrived, so it
/// becomes uncertain, and is never made again.
pub fn interrupt(state: EffectState) -> Option<EffectState> {
    (state == EffectState::Begun).then_some(EffectState::Uncertain)
}

/// Refuses to overrule a call whose own answer may still come.
pub fn check_not_in_flight(state: EffectState) -> Result<(), Refusal> {
    if state == EffectState::Begun { Err(Refusal::EffectInFlight) } else { Ok(()) }
}

fn check_why(why: Option<&str>) -> Result<(), Refusal> {
    check_size("why", why.unwrap_or_default(), MAX_NOTE_BYTES)
}

fn settle(state: EffectState, result: EffectState) -> EffectTransition {
    match state {
        _ if state == result => Ok(None),
        EffectState::Begun | EffectState::Uncertain => Ok(Some(result)),
        EffectState::Accepted | EffectState::Refused => Err(Refusal::EffectSettled { state: state.as_str() }),
    }
}

#[cfg(test)]
mod tests {
    use wardroom_schema::runtime::EffectState::{Accepted, Begun, Refused, Uncertain};

    use super::*;

    fn describe(transition: EffectTransition) -> &'static str {
        match transition {
            Ok(Some(state)) => state.as_str(),
            Ok(None) => "repeat",
            Err(Refusal::EffectInFlight) => "in flight",
            Err(Refusal::EffectSettled { state: "accepted" }) => "was accepted",
            Err(Refusal::EffectSettled { state: "refused" }) => "was refused",
            Err(Refusal::InvalidArguments { .. }) => "invalid",
            Err(Refusal::TooLarge { .. }) => "too large",
            Err(other) => panic!("unexpected refusal: {other}"),
        }
    }

    #[test]
    fn every_state_meets_every_result() {
        let table = [
            // The state, the result, and what becomes of it as a report and as a resolution.
            (Begun, Begun, "invalid", "invalid"),
            (Begun, Accepted, "accepted", "in flight"),
            (Begun, Refused, "refused", "in flight"),
            (Begun, Uncertain, "uncertain", "invalid"),
            (Uncertain, Begun, "invalid", "invalid"),
            (Uncertain, Accepted, "accepted", "accepted"),
            (Uncertain, Refused, "refused", "refused"),
            (Uncertain, Uncertain, "repeat", "invalid"),
            (Accepted, Begun, "invalid", "invalid"),
            (Accepted, Accepted, "repeat", "repeat"),
            (Accepted, Refused, "was accepted", "was accepted"),
            (Accepted, Uncertain, "was accepted", "invalid"),
            (Refused, Begun, "invalid", "invalid"),
            (Refused, Accepted, "was refused", "was refused"),
            (Refused, Refused, "repeat", "repeat"),
            (Refused, Uncertain, "was refused", "invalid"),
        ];
        assert_eq!(table.len(), EffectState::ALL.len().pow(2));
        for (state, result, reported, resolved) in table {
            assert_eq!(describe(report(state, result, None)), reported, "{state} reported as {result}");
            assert_eq!(describe(resolve(state, result, Some("I looked."))), resolved, "{state} resolved as {result}");
        }
    }

    #[test]
    fn every_state_says_what_is_known() {
        let table = [
            // The state, whether it may have happened, whether it is open, and what a cut makes of it.
            (Begun, true, true, Some(Uncertain)),
            (Uncertain, true, true, None),
            (Accepted, true, false, None),
            (Refused, false, false, None),
        ];
        for (state, happened, open, interrupted) in table {
            let found = (may_have_happened(state), is_open(state), interrupt(state));
            assert_eq!(found, (happened, open, interrupted), "{state}");
        }
    }

    #[test]
    fn the_reason_is_checked_before_the_state() {
        let long = "x".repeat(MAX_NOTE_BYTES + 1);
        for &state in EffectState::ALL {
            for (why, expected) in [(None, "invalid"), (Some(" \n"), "invalid"), (Some(&*long), "too large")] {
                assert_eq!(describe(resolve(state, Accepted, why)), expected, "{state}");
            }
            assert_eq!(describe(report(state, Accepted, Some(&long))), "too large", "{state}");
        }
    }
}
