//! Searching the web before a result is made. A query is screened before it leaves, and what comes back is only data.

use wardroom_schema::{
    EventId, NeedId, Text, Timestamp,
    room::{Act, NeedKind, SearchProvider, SearchView, Sender, StewardPolicy, WebPage},
};

use super::{
    calls::Job,
    clerk::Clerk,
    output::betrays,
    state::push_within,
    table::{Table, Task},
    text::{clip, count},
};

pub const LONGEST_QUERY: usize = 150;
const SHOWN: usize = 20;

/// How far a task's search has come, since it was last assigned.
#[derive(Clone, Default)]
pub enum Research {
    #[default]
    Unasked,
    Asked {
        query: Text,
        event: EventId,
        at: Timestamp,
    },
    /// The pages found. Empty if the search was refused or failed.
    Over(Vec<WebPage>),
}

#[derive(Debug)]
pub struct Searched {
    /// The queries that the provider says it ran.
    pub ran: Vec<Text>,
    pub pages: Vec<WebPage>,
}

pub fn suits(task: &Task) -> bool {
    matches!(task.need.kind, NeedKind::Place | NeedKind::List)
}

/// A rule-based query: the venue if one is named, and otherwise the occasion with what is known of it. It uses only
/// text that is public in the room.
pub fn by_rules(table: &Table, need: NeedId) -> Text {
    let facts = table.facts();
    let need = &table.tasks[&need].need;
    let places = facts.places.iter().filter(|place| place.is_possible());
    let query = match (need.kind, facts.venue()) {
        (NeedKind::Place, Some(venue)) if venue.is_a_home() => format!("{} at home", facts.topic),
        (NeedKind::Place, Some(venue)) if !venue.is_area => {
            let areas = places.filter(|place| place.is_area).map(|place| &*place.name);
            [&*venue.name].into_iter().chain(areas).collect::<Vec<_>>().join(" ")
        }
        (NeedKind::Place, _) => {
            let (shared, _) = table.suggestions(need);
            let near = places.map(|place| &*place.name).filter(|name| !facts.topic.contains(name));
            let words = shared.iter().take(1).map(|value| &**value).chain([&*facts.topic, "venue"]).chain(near);
            words.collect::<Vec<_>>().join(" ")
        }
        _ => format!("{} checklist", facts.topic),
    };
    clip(&query, LONGEST_QUERY).trim_end_matches('…').into()
}

/// Logs the query unless the Steward stops it, and returns the call's public result.
pub fn screen(clerk: &mut Clerk, job: Job, query: Text) -> &'static str {
    let (seat, need) = clerk.table().maker(job);
    let Some(provider) = clerk.policy.rooms.search.as_ref().map(|search| search.provider) else {
        return "There is no search any more";
    };
    let private = || betrays(clerk, &query, None).then(|| StewardPolicy::PrivateAnswer.as_str().into());
    let Some(policy) = clerk.table().breach(&query).or_else(private) else {
        clerk.tell(job.by, Act::Search { need, provider, query, stopped: None });
        return "Wrote a search query";
    };
    clerk.tell(Sender::Host, Act::Stop { seat: Some(seat), to: None, route: None, policy: policy.clone() });
    clerk.tell(job.by, Act::Search { need, provider, query: Text::default(), stopped: Some(policy) });
    "The search was refused"
}

pub fn publish(clerk: &mut Clerk, job: Job, searched: Result<Searched, String>) -> String {
    let (_, need) = clerk.table().maker(job);
    let (result, ran, pages, failed) = match searched {
        Ok(Searched { ran, pages }) => (format!("Found {}", count(pages.len(), "page")), ran, pages, None),
        Err(why) => (format!("No search: {why}"), Vec::new(), Vec::new(), Some(why.into())),
    };
    clerk.tell(Sender::Host, Act::Found { need, ran, pages, failed });
    result
}

impl Table {
    pub(super) fn begin_search(
        &mut self,
        id: EventId,
        need: NeedId,
        provider: SearchProvider,
        query: &Text,
        stopped: Option<&Text>,
    ) {
        let at = self.at;
        let stopped = stopped.map(|policy| self.explain(policy));
        let task = self.task(need);
        task.research = match stopped {
            None => Research::Asked { query: query.clone(), event: id, at },
            Some(_) => Research::Over(Vec::new()),
        };
        let seat = task.holder.expect("a search is its assignee's").seat;
        let need = Some(need);
        let query = query.clone();
        let view = SearchView {
            id,
            seat,
            need,
            query,
            provider,
            ran: Vec::new(),
            count: 0,
            first: Text::default(),
            ms: None,
            stopped,
        };
        push_within(&mut self.searches, view, SHOWN);
    }

    /// Ends a need's running search. Its answer, if one comes, is no longer wanted.
    pub(super) fn cut_search(&mut self, need: NeedId) {
        if let Research::Asked { .. } = self.tasks[&need].research {
            self.end_search(need, &[], &[], Some(&"it was cut short".into()));
        }
    }

    pub(super) fn end_search(&mut self, need: NeedId, ran: &[Text], pages: &[WebPage], failed: Option<&Text>) {
        let asked = std::mem::replace(&mut self.task(need).research, Research::Over(pages.into()));
        let Research::Asked { event, at, .. } = asked else { return };
        if let Some(view) = self.searches.iter_mut().find(|view| view.id == event) {
            (view.ran, view.count, view.stopped) = (ran.into(), pages.len(), failed.cloned());
            view.first = pages.first().map(|page| page.title.clone()).unwrap_or_default();
            view.ms = Some(self.at.since(at).as_millis() as u64);
        }
    }
}
