//! One assignment that a run follows.

use wardroom_core::Result;
use wardroom_schema::AssignmentId;

use super::{
    ChatClient, Chats,
    items::WorkState,
    narrator::{RunOutput, WorkNarrator},
    shared_work::SharedWork,
};
use crate::feed::{shared::SharedState, tree_watch::TreeWatch};

/// Why a run follows an assignment.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Interest {
    /// The run's message or answer went into it, after this event.
    Own { after: u32 },
    /// The run's message is the first line that was sent into its turn after this event.
    Steered { after: u32 },
    /// The client has left the run that asked for it, and is told all that it lacks.
    Earlier,
    /// It is in the thread that the run has connected to. A snapshot has what it has done so far.
    Connected,
}

impl Interest {
    pub fn of_message(after: u32, has_steered: bool) -> Self {
        if has_steered { Self::Steered { after } } else { Self::Own { after } }
    }
}

pub(super) struct FollowedWork {
    pub focus: AssignmentId,
    pub interest: Interest,
    pub watch: TreeWatch,
    shared: SharedState<AssignmentId, SharedWork>,
    /// `None` until the work has been read.
    pub narrator: Option<WorkNarrator>,
}

impl FollowedWork {
    pub fn open(chats: &Chats, client: &ChatClient, focus: AssignmentId, interest: Interest) -> Result<Self> {
        let watch = TreeWatch::open(&chats.trees.reads, client.caller.clone(), focus.root)?;
        Ok(Self { focus, interest, watch, shared: chats.shared_work(focus), narrator: None })
    }

    /// Tells what has been committed since the last call. Returns whether anything had.
    pub async fn catch_up(&mut self, output: &mut RunOutput) -> Result<bool> {
        if !self.watch.take_commit() {
            return Ok(false);
        }
        let told = self.state().map_or(0, |state| state.seq);
        let (state, items) = self.shared.lock().await.read(told).await?;
        let after = match self.interest {
            Interest::Own { after } | Interest::Steered { after } => after,
            Interest::Earlier => 0,
            Interest::Connected => state.seq,
        };
        match &mut self.narrator {
            Some(narrator) => narrator.catch_up(state, &items, output).await?,
            None => self.narrator = Some(WorkNarrator::begin(state, &items, after, output).await?),
        }
        Ok(true)
    }

    pub fn state(&self) -> Option<&WorkState> {
        self.narrator.as_ref().map(|narrator| &*narrator.state)
    }

    /// The work that the client's lines became, since the turn that they steered ended without seeing them.
    pub fn forwarded(&mut self, client: &ChatClient) -> Vec<(AssignmentId, Interest)> {
        let Some(narrator) = &self.narrator else { return Vec::new() };
        let lines = &narrator.state.lines;
        let own = lines.iter().find(|line| matches!(self.interest, Interest::Steered { after } if line.seq > after));
        let mut forwarded = Vec::new();
        for (line, to) in lines.iter().filter_map(|line| Some((line, line.forwarded_to?))) {
            if self.interest == Interest::Connected {
                forwarded.push((to, Interest::Connected));
            } else if own.is_some_and(|own| own.seq == line.seq) {
                forwarded.push((to, Interest::Own { after: 0 }));
                self.interest = Interest::Earlier;
            } else if line.client_id.as_ref().is_some_and(|id| client.messages.came_with(id)) {
                forwarded.push((to, Interest::Earlier));
            }
        }
        forwarded
    }

    /// Whether the run must stay open for it, unless the client is needed. Earlier work may wait days for staff.
    pub fn is_awaited(&self, client: &ChatClient) -> bool {
        self.state().is_none_or(|state| {
            let waits_for_staff =
                state.open_cards().next().is_some() && state.cards_for_client().next().is_none() && !state.is_writing();
            state.ending.is_none()
                && (!waits_for_staff || (client.waits_for_staff && self.interest != Interest::Earlier))
        })
    }
}
