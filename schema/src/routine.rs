//! Routines as they are listed, and the records of their runs.

use serde::{Deserialize, Serialize};
use utoipa::{IntoParams, ToSchema};

use crate::{BotId, Person, RootId, Text, Timestamp, words};

words! {
    pub enum RoutineRunState {
        Started,
        /// The run before it was still under way.
        Skipped,
        /// It would have been 12 hours late, or more.
        Missed,
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct RoutineRun {
    pub due: Timestamp,
    /// Earlier than `due` when this one record stands for all the times from then on, as after downtime.
    pub first_due: Timestamp,
    /// When it was recorded.
    pub at: Timestamp,
    pub state: RoutineRunState,
    /// The root that it began, if it started.
    pub root_id: Option<RootId>,
}

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct RoutineView {
    pub name: Text,
    pub bot: BotId,
    pub cron: Text,
    pub timezone: Text,
    pub person: Person,
    pub next: Option<Timestamp>,
    pub last_run: Option<RoutineRun>,
}

#[derive(Debug, Serialize, Deserialize, ToSchema)]
pub struct RoutineList {
    pub routines: Vec<RoutineView>,
}

#[derive(Clone, Debug, Default, Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
pub struct RunQuery {
    /// The `next` of the page before.
    pub after: Option<u64>,
}

/// Runs, newest first.
#[derive(Debug, Serialize, Deserialize, ToSchema)]
pub struct RunPage {
    pub runs: Vec<RoutineRun>,
    pub next: Option<u64>,
}
