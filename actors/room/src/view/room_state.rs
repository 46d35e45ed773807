//! Builds one viewer's `RoomState`, apart from `mine`.

use std::sync::Arc;

use wardroom_schema::{
    SeatId, Timestamp,
    room::{
        BeginView, Common, Lights, Measured, MyTalk, NeedStatus, NeedView, PlanView, QuestionStatus, ResultDocument,
        ResultView, RoomPhase, RoomState, RoomView, SeatKind, SeatRole, SeatState, SeatView, Talk, TurnStanding,
        WebLink,
    },
};

use super::{devices, mine::mine, viewer_state::ViewerState};
use crate::{
    negotiation::talk::{MAX_TALK_ROUNDS, has_turn_coming},
    results::a2ui,
    state::{
        asks::AskSubject,
        room::Room,
        viewer::Viewer,
        work_state::{ResultEntry, SeatRecord, Task, WorkStage, WorkState},
    },
};

/// Every snapshot lists the seats, so of the vacated ones it keeps only this many of the latest, and any that holds a
/// task.
const MAX_LEFT_SEATS_SHOWN: usize = 256;

impl ViewerState {
    /// The viewer's whole state. `now` is used only to end a `busy` that has lasted too long.
    pub fn state(&self, now: Timestamp) -> RoomState {
        self.state_with_results_after(0, now)
    }

    /// Like `state`, but the results up to `seq` come without their trees, data and messages, which are expensive to
    /// build and never change.
    pub fn state_with_results_after(&self, seq: u32, now: Timestamp) -> RoomState {
        let public = &self.public;
        let work = &*self.public.work;
        let phase = work.phase();
        let mine = mine(self);
        let has_turn = !mine.asks.is_empty()
            || self
                .viewer
                .seat()
                .is_some_and(|seat| work.is_outside(seat) && work.awaited_outside_seats().contains(&seat))
            || mine.brief.iter().any(|question| question.status == QuestionStatus::Open)
            || mine.tasks.iter().any(|task| task.can_mark_done);
        let owner = work.owner().filter(|owner| self.viewer == Viewer::Seat(*owner) && phase == RoomPhase::Gather);
        let proposal = work.proposal.iter();
        let notes = proposal.flat_map(|proposal| proposal.plans.iter().map(|plan| plan.id).zip(proposal.notes.clone()));
        let room = RoomView {
            kind: work.charter.kind,
            phase,
            lights: match phase {
                RoomPhase::Gather | RoomPhase::Ended => Lights::Day,
                _ if has_turn || work.is_chat() => Lights::Day,
                _ => Lights::Night,
            },
            goal: work.charter.goal.clone(),
            closes: work.charter.closes,
            chat: self.chat(),
            pack: work.pack().map(|pack| pack.title.clone()),
            sets: work.sets.clone(),
            seats: seats(work, self.viewer, now),
            opener: work.claim.as_ref().map(|claim| claim.seat),
            links_replaced: work.links.replaced_by,
            needs: needs(work),
            activity: public.activity.iter().map(|line| line.activity.clone()).collect(),
            tools: work.calls.visible_to(self.viewer),
            slots: work.slots.clone(),
            common: self.common(),
            plan_notes: notes.collect(),
            results: work.results.iter().map(|entry| result(entry, self.viewer, seq)).collect(),
            search: work.searches.iter().cloned().collect(),
            stops: public.stops.iter().cloned().collect(),
            checked: public.checked,
            change: work.change.clone(),
            begin: owner.map(|owner| BeginView { can: work.seats[&owner].has_signed(), open_seats: work.open_seats() }),
            measured: matches!(phase, RoomPhase::Live | RoomPhase::Ended).then(|| measured(work)),
            talk: self.talk(),
            mine,
            devices: devices::views(work, self.viewer),
            bots: work.bots.view(),
        };
        RoomState { room, plans: plans(work), cost_meter: work.meter.view() }
    }

    fn common(&self) -> Option<Common> {
        let work = &self.public.work;
        let comparison = work.comparison.as_ref()?;
        let (slots, _) = comparison.overlap.clone()?;
        let took_part = self.viewer.seat().and_then(|seat| work.seats.get(&seat)).is_some_and(|seat| seat.compared);
        let own = self.vault.as_ref().and_then(|vault| vault.times()).filter(|_| took_part);
        let count_private = own.map(|own| own.iter().filter(|slot| !slots.contains(slot)).count());
        Some(Common { slots, count_private, compared: comparison.compared })
    }

    fn talk(&self) -> Talk {
        let work = &self.public.work;
        let whisper = self.vault.as_ref().and_then(|vault| vault.papers.whisper.clone());
        let listening = self
            .viewer
            .seat()
            .is_some_and(|seat| work.is_person(seat) && !work.is_outside(seat) && has_turn_coming(work, seat));
        Talk {
            open: matches!(work.stage, WorkStage::Talk { .. }),
            round: work.talks.round,
            rounds: MAX_TALK_ROUNDS,
            stage: work.talks.stage,
            waiting_for: work.awaited_outside_seats(),
            thread: work.talks.thread.clone(),
            revised: work.talks.revised.clone(),
            mine: MyTalk { whisper, listening },
        }
    }
}

/// The seats to show. Open seats are listed until the room begins. After that vacated seats are, since tasks and lines
/// may name them.
fn seats(work: &WorkState, viewer: Viewer, now: Timestamp) -> Vec<SeatView> {
    let gathering = work.phase() == RoomPhase::Gather;
    let mut left_seqs: Vec<_> = work.seats.values().filter(|seat| seat.left).map(|seat| seat.left_at).collect();
    left_seqs.sort_unstable();
    let shown_since = left_seqs.iter().nth_back(MAX_LEFT_SEATS_SHOWN - 1).copied().unwrap_or(0);
    let is_shown = |id: SeatId, seat: &SeatRecord| {
        !seat.left || (!gathering && (seat.left_at >= shown_since || work.held_by(id).next().is_some()))
    };
    let taken = work.seats.iter().filter(|(id, seat)| is_shown(**id, seat)).map(|(&id, seat)| SeatView {
        seat: id,
        role: seat.role,
        label: seat.label.clone(),
        kind: match seat.role {
            SeatRole::Owner | SeatRole::Member => SeatKind::Person,
            SeatRole::Helper | SeatRole::Bot => SeatKind::Helper,
            SeatRole::Device => SeatKind::Device,
        },
        outside: seat.own_key.is_some(),
        you: viewer == Viewer::Seat(id),
        signed: seat.has_signed(),
        state: seat_state(work, id, seat),
        busy: work.calls.busy(id, viewer, now),
    });
    let open = (1..=if gathering { work.open_seats() } else { 0 }).map(|n| SeatView {
        seat: SeatId((work.seats.len() + n) as u32),
        role: SeatRole::Member,
        label: Default::default(),
        kind: SeatKind::Open,
        you: false,
        outside: false,
        signed: false,
        state: SeatState::Open,
        busy: None,
    });
    taken.chain(open).collect()
}

fn seat_state(work: &WorkState, id: SeatId, seat: &SeatRecord) -> SeatState {
    let asked = work.open_asks(id).into_iter().find_map(|(subject, _)| match subject {
        AskSubject::Charter => None,
        AskSubject::Plan(_) | AskSubject::Tension(_) => Some(SeatState::Deciding),
        AskSubject::Commitment(_) => Some(SeatState::Committing),
    });
    let briefing = work.phase() == RoomPhase::Brief && seat.is_person() && work.takes_part(id) && !seat.ready;
    let working = work.ended.is_none() && work.held_by(id).any(|task| task.status != NeedStatus::Done);
    let turn = work.bots.turn_state(id);
    match (asked, seat.consent) {
        _ if seat.left => SeatState::Left,
        (Some(state), _) => state,
        (None, None) => SeatState::Joined,
        (None, Some((false, _))) => SeatState::Declined,
        _ if briefing || (seat.own_key.is_some() && work.awaited_outside_seats().contains(&id)) => SeatState::Answering,
        _ if matches!(turn, Some(TurnStanding::Parked | TurnStanding::Asking)) => SeatState::Parked,
        _ if working || turn.is_some() => SeatState::Working,
        _ => SeatState::Signed,
    }
}

fn needs(work: &WorkState) -> Vec<NeedView> {
    let need = |task: &Task| NeedView {
        id: task.need.id,
        title: task.need.title.clone(),
        kind: task.need.kind,
        detail: task.need.detail.clone(),
        status: task.status,
        offers: task.offers.len(),
        assignee: task.holder.map(|holder| holder.seat),
        result: task.result,
        source: task.source,
    };
    work.tasks.values().map(need).collect()
}

fn plans(work: &WorkState) -> Vec<PlanView> {
    let Some(proposal) = &work.proposal else { return Vec::new() };
    let plans = proposal.plans.iter().map(|plan| PlanView {
        id: plan.id,
        revision: proposal.ask.revision,
        assignments: plan.assignments.clone(),
        scores: plan.scores,
        votes: proposal.voters(plan.id).collect(),
        chosen: proposal.chosen == Some(plan.id),
    });
    plans.collect()
}

fn result(
    ResultEntry { stored, redone_as, replaced_by }: &ResultEntry,
    viewer: Viewer,
    built_after: u32,
) -> ResultView {
    let document = &stored.document;
    let (mut tree, mut data, mut messages) = Default::default();
    if stored.seq > built_after {
        let components = serde_json::from_str(&stored.components).expect("they were written from JSON");
        let whole = ResultDocument { components, ..document.clone() };
        (messages, data) = (a2ui::result_messages(stored.id, &whole), serde_json::json!(whole.made)["data"].take());
        tree = whole.components;
    }
    let readable = stored.positions.iter().filter(|(_, only)| only.is_none() || *only == viewer.seat());
    let replaced_by = replaced_by.map(|id| id.to_string()).or(redone_as.map(|need| need.to_string()));
    ResultView {
        id: stored.id,
        need_id: document.need_id,
        kind: document.made.result_kind(),
        title: document.title.clone(),
        by: stored.by,
        seq: stored.seq,
        source: document.source,
        sources: document.sources.clone(),
        seqs: readable.map(|(seq, _)| *seq).collect(),
        tree: Arc::new(tree),
        data: Arc::new(data),
        messages: Arc::new(messages),
        replaced_by: replaced_by.map(Into::into),
        links: document
            .made
            .web()
            .iter()
            .map(|page| WebLink { title: page.title.clone(), url: page.url.clone() })
            .collect(),
    }
}

fn measured(work: &WorkState) -> Measured {
    Measured {
        calendars_shared: work.comparison.as_ref().map(|comparison| comparison.compared),
        minutes: work.at.since(work.opened).as_secs() / 60,
        cost: work.meter.total_text(),
        vendors: work.meter.vendors.len(),
        started_at: work.opened,
        ended: work.ended.is_some(),
    }
}

/// The state that a viewer's feed holds, without their vault.
pub fn state_for(room: &Room, viewer: Viewer) -> RoomState {
    ViewerState::without_vault(room.public.clone(), viewer).state(room.public.at)
}
