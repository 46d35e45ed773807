//! Every reason for which Wardroom refuses a request. A refusal is an answer: nothing was written, and it says what to
//! do instead.

use crate::{AssignmentId, BotId, CardId, EffectId, StepId, Text, Timestamp, UnitId, runtime::Status};

#[derive(Clone, Debug, PartialEq, thiserror::Error, strum::IntoStaticStr)]
#[strum(serialize_all = "snake_case")]
pub enum Refusal {
    #[error("there is no such {what}; check the id")]
    NotFound { what: &'static str },
    #[error("{why}")]
    InvalidArguments { why: String },
    #[error("{what} is limited to {limit} bytes; shorten it, or pass a reference to it")]
    TooLarge { what: &'static str, limit: usize },
    #[error("this Idempotency-Key or runId was used with another body; use a new one for a new request")]
    IdempotencyConflict,
    #[error(
        "this file drops what live work needs: {needs}; put that back, or end the work with POST /v1/config/reload {{\"force\": true}}"
    )]
    WouldEndWork { needs: String },
    #[error("the server's disk is nearly full, so it takes nothing new; try again once its operator has made room")]
    DiskFull,
    #[error(
        "the person whose work or room this is has used up their storage; they can delete rooms, or ask the operator for more"
    )]
    StorageQuota,

    #[error("there is no bot named {bot:?}; use one that the configuration names, as list_bots shows them")]
    UnknownBot { bot: BotId },
    #[error("{why}")]
    NotAllowed { why: String },
    #[error(
        "{bot} is already in the chain that led to this work; answer it in your result instead of handing work back"
    )]
    BackToAncestor { bot: BotId },
    #[error("that conversation of {bot}'s is itself waiting on this one; use thread \"new\", or answer it first")]
    CircularWait { bot: BotId },
    #[error("work may be handed on {limit} times; do this part yourself")]
    TooDeep { limit: u32 },
    #[error("this tree made {limit} requests without finishing anything; end your turn and wait for what is under way")]
    Budget { limit: u32 },
    #[error("one call reaches at most {limit} teammates; split it into several calls")]
    TooManyBots { limit: usize },
    #[error("a tree holds at most {limit} {what}; finish this work and begin the rest anew")]
    TreeFull { what: &'static str, limit: usize },
    #[error(
        "that is not a thread that you opened on this bot; take an id from a receipt or from list_threads, or use \"new\""
    )]
    UnknownThread,
    #[error(
        "that thread holds work that came from outside, and takes only answers to its questions; write in another thread"
    )]
    OutsideThread,
    #[error("work is still under way in that thread; wait for it to end")]
    ThreadBusy,
    #[error("a consultation acts on nothing; answer from what you know or can read")]
    ConsultOnly,
    #[error("this turn has no tool named {name:?}; use one that its tool list shows")]
    UnknownTool { name: String },
    #[error("there is no computer named {name:?} that you may use; choose one of: {choices}")]
    UnknownComputer { name: Text, choices: String },

    #[error("this turn is over: it ended, or was cut, cancelled or stalled; stop working on it")]
    StaleTurn,
    #[error("{effect} was the same action and may have happened; do not repeat it until the operator resolves it")]
    UncertainEffect { effect: EffectId },
    #[error(
        "{label} was already done with these arguments in an earlier attempt, {attempt}; go on without doing it again"
    )]
    AlreadyDone { label: Text, attempt: AssignmentId },
    #[error("this effect is already recorded as {state}; that cannot be changed")]
    EffectSettled { state: &'static str },
    #[error("this effect's turn is still running and has yet to report it; wait, or cancel the work first")]
    EffectInFlight,
    #[error(
        "the key {key:?} was recorded as {step}, {name:?}, and now comes with another {part}; if the worker's code has \
         changed, give this step a new key, or cancel the work"
    )]
    StepConflict { key: Text, step: StepId, name: Text, part: &'static str },
    #[error("this call needs approval; wait for {card} to be decided, and send this again")]
    NeedsApproval { card: CardId },
    #[error("{whose} may have {limit} customers' tokens at once; use one for longer, or wait for some to expire")]
    TooManyTokens { whose: &'static str, limit: usize },
    #[error("this step cannot be forked: {why}")]
    NotForkable { why: &'static str },
    #[error("the result does not fit the output_schema that was asked for: {why}")]
    UnfitResult { why: String },

    #[error("that question is no longer open: it was answered, or its work ended; read the assignment to see which")]
    QuestionClosed,
    #[error("only the person can decide this; leave it to them and go on with the rest")]
    PersonOnly,
    #[error("several questions are open with that bot; name the one you mean in `answers`: {choices:?}")]
    AmbiguousAnswer { choices: Vec<AssignmentId> },
    #[error("only failed or cancelled work can be tried again, and this is {status}; send a new message instead")]
    NotRetryable { status: Status },
    #[error("this was already tried again as {by}; follow that attempt, and retry it if it fails too")]
    AlreadyRetried { by: AssignmentId },
    #[error("{id}, a part of the same work, is still under way and may yet act; wait for that to end, or cancel it")]
    StillUnderWay { id: AssignmentId },

    #[error("{owner} owns this pull request, branch or plan; wait until it has ended, or stop it")]
    Owned { owner: UnitId },
    #[error("no unit can work on this pull request: {why}")]
    UnfitPull { why: &'static str },
    #[error("the forge could not be read: {why}")]
    ForgeFailed { why: String },
    #[error("that wait was answered otherwise, or is over; read the unit again")]
    WaitClosed,
    #[error("this unit cannot be recovered: {why}")]
    NotRecoverable { why: &'static str },
    #[error("this source already recovered the unit with another text; use a new source for a new recovery")]
    RecoveryConflict,

    #[error("this release of Wardroom has no {what}; {instead}")]
    Unsupported { what: &'static str, instead: &'static str },
    #[error("this server has no {what}; its operator can name one as `{key}` under [rooms]")]
    ServiceUnset { what: &'static str, key: &'static str },
    #[error("{why}; try again, or type it")]
    ServiceFailed { why: String },
    #[error("{why}")]
    UnsupportedMedia { why: String },
    #[error("this event {why}")]
    BadEvent { why: &'static str },
    #[error("this {what} has been used before; if that was by you, it was taken then")]
    Replayed { what: &'static str },
    #[error("this seat's agent holds its own key; sign the event, and send it to POST /v1/room/events")]
    SignsForItself,
    #[error("that is not this device's manifest; approve the hash that `devices[].manifest` shows")]
    WrongManifest,
    #[error("a room takes at most {limit} {what}")]
    RoomLimit { what: &'static str, limit: usize },
    #[error("all {seats} seats of this room are taken; ask its owner for the watchers' token")]
    RoomFull { seats: u8 },
    #[error("this room closed at {closes}; it can still be read, and takes nothing more")]
    RoomClosed { closes: Timestamp },
    #[error("this is now at revision {current}; read it again, and decide on that")]
    StaleRevision { current: u32 },
    #[error("you have signed this revision, and a signature cannot be taken back")]
    AlreadySigned,
    #[error("you have already answered this, and the answer stands; announce a change if it no longer holds")]
    AlreadyDecided,
    #[error("this is no longer asked of you; read mine.asks again")]
    AskClosed,
    #[error("{why}")]
    NotYet { why: &'static str },
    #[error("{why}")]
    WrongRoomKind { why: String },
    #[error("a room takes at most {limit} changes; finish it and open a new one")]
    TooManyChanges { limit: usize },
    #[error("this input_id or Idempotency-Key was used for another line; use a new one for a new line")]
    #[strum(serialize = "idempotency_conflict")]
    InputReused,
    #[error("a seat says at most {limit} lines in one room; open a new room")]
    TooManyLines { limit: u32 },
    #[error("a room gives at most {limit} new links; open a new room")]
    TooManyLinks { limit: u32 },
    #[error("this token already has {limit} feeds open; close one first")]
    TooManyFeeds { limit: usize },
    #[error("this token may make {limit} requests a second; wait a moment")]
    RateLimited { limit: u32 },
    #[error("you may have {limit} assignments that have not ended; wait for some to end, or cancel them")]
    TooMuchWork { limit: u32 },
    #[error("the spending limit for this work has been reached; try again after {until}")]
    OverBudget { until: Timestamp, wait_seconds: u32 },
    #[error("this person is being erased; try again once that is done")]
    BeingErased,
}

impl Refusal {
    /// The stable name that clients match on.
    pub fn code(&self) -> &'static str {
        self.into()
    }

    pub fn invalid(why: impl Into<String>) -> Self {
        Self::InvalidArguments { why: why.into() }
    }

    pub fn not_allowed(why: impl Into<String>) -> Self {
        Self::NotAllowed { why: why.into() }
    }
}
