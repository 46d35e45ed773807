//! How the events of a web search change the `WorkState`.

use wardroom_schema::{
    EventId, NeedId, Text,
    room::{SearchProvider, SearchView, WebPage},
};

use super::{
    window::push_bounded,
    work_state::{SearchProgress, WorkState},
};

const MAX_SEARCHES_SHOWN: usize = 20;

impl WorkState {
    pub(crate) fn begin_search(
        &mut self,
        id: EventId,
        need: NeedId,
        provider: SearchProvider,
        query: &Text,
        stopped: Option<&Text>,
    ) {
        let at = self.at;
        let stopped = stopped.map(|policy| self.explain_policy(policy));
        let task = self.task_mut(need);
        task.search = match stopped {
            None => SearchProgress::Running { query: query.clone(), event: id, at },
            Some(_) => SearchProgress::Finished(Vec::new()),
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
        push_bounded(&mut self.searches, view, MAX_SEARCHES_SHOWN);
    }

    /// Ends a need's running search. Its answer, if one comes, is no longer wanted.
    pub(crate) fn cancel_search(&mut self, need: NeedId) {
        if let SearchProgress::Running { .. } = self.tasks[&need].search {
            self.end_search(need, &[], &[], Some(&"it was cut short".into()));
        }
    }

    pub(crate) fn end_search(&mut self, need: NeedId, ran: &[Text], pages: &[WebPage], failed: Option<&Text>) {
        let asked = std::mem::replace(&mut self.task_mut(need).search, SearchProgress::Finished(pages.into()));
        let SearchProgress::Running { event, at, .. } = asked else { return };
        if let Some(view) = self.searches.iter_mut().find(|view| view.id == event) {
            (view.ran, view.count, view.stopped) = (ran.into(), pages.len(), failed.cloned());
            view.first = pages.first().map(|page| page.title.clone()).unwrap_or_default();
            view.ms = Some(self.at.since(at).as_millis() as u64);
        }
    }
}
