//! Searching the web before a result is made. A query is screened before it leaves, and what comes back is only data.

use wardroom_goal::text::clip;
use wardroom_schema::{
    NeedId, Text,
    room::{Act, NeedKind, Sender, StewardPolicy, WebPage},
};

use crate::{
    state::{
        calls::StepJob,
        work_state::{Task, WorkState},
    },
    steward::leaks_private_text,
    text::pluralise,
    transaction::RoomTransaction,
};

pub const MAX_QUERY_CHARS: usize = 150;

#[derive(Debug)]
pub struct SearchResults {
    /// The queries that the provider says it ran.
    pub ran: Vec<Text>,
    pub pages: Vec<WebPage>,
}

pub fn is_searchable(task: &Task) -> bool {
    matches!(task.need.kind, NeedKind::Place | NeedKind::List)
}

/// A rule-based query: the venue if one is named, and otherwise the occasion with what is known of it. It uses only
/// text that is public in the room.
pub fn query_by_rules(work: &WorkState, need: NeedId) -> Text {
    let facts = work.facts();
    let need = &work.tasks[&need].need;
    let places = facts.places.iter().filter(|place| place.is_possible());
    let query = match (need.kind, facts.venue()) {
        (NeedKind::Place, Some(venue)) if venue.is_a_home() => format!("{} at home", facts.topic),
        (NeedKind::Place, Some(venue)) if !venue.is_area => {
            let areas = places.filter(|place| place.is_area).map(|place| &*place.name);
            [&*venue.name].into_iter().chain(areas).collect::<Vec<_>>().join(" ")
        }
        (NeedKind::Place, _) => {
            let (shared, _) = work.suggestions(need);
            let near = places.map(|place| &*place.name).filter(|name| !facts.topic.contains(name));
            let words = shared.iter().take(1).map(|value| &**value).chain([&*facts.topic, "venue"]).chain(near);
            words.collect::<Vec<_>>().join(" ")
        }
        _ => format!("{} checklist", facts.topic),
    };
    clip(&query, MAX_QUERY_CHARS).trim_end_matches('…').into()
}

/// Logs the query unless the Steward stops it, and returns the call's public result.
pub fn screen_query(tx: &mut RoomTransaction, job: StepJob, query: Text) -> &'static str {
    let (seat, need) = tx.work().holder_and_need(job);
    let Some(provider) = tx.policy.rooms.search.as_ref().map(|search| search.provider) else {
        return "There is no search any more";
    };
    let private = || leaks_private_text(tx, &query, None).then(|| StewardPolicy::PrivateAnswer.as_str().into());
    let Some(policy) = tx.work().breached_policy(&query).or_else(private) else {
        tx.emit_public(job.by, Act::Search { need, provider, query, stopped: None });
        return "Wrote a search query";
    };
    tx.emit_public(Sender::Host, Act::Stop { seat: Some(seat), to: None, route: None, policy: policy.clone() });
    tx.emit_public(job.by, Act::Search { need, provider, query: Text::default(), stopped: Some(policy) });
    "The search was refused"
}

pub fn publish(tx: &mut RoomTransaction, job: StepJob, searched: Result<SearchResults, String>) -> String {
    let (_, need) = tx.work().holder_and_need(job);
    let (result, ran, pages, failed) = match searched {
        Ok(SearchResults { ran, pages }) => (format!("Found {}", pluralise(pages.len(), "page")), ran, pages, None),
        Err(why) => (format!("No search: {why}"), Vec::new(), Vec::new(), Some(why.into())),
    };
    tx.emit_public(Sender::Host, Act::Found { need, ran, pages, failed });
    result
}
