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

use super::{
    Sight, Viewer, a2ui,
    advance::TALK_ROUNDS,
    devices,
    mine::mine,
    say::is_listening,
    table::{Filing, Matter, Seat, Stage, Table},
};

/// Every snapshot lists the seats, so of the vacated ones it keeps only this many of the latest, and any that holds a
/// task.
const MAX_LEFT_SEATS_SHOWN: usize = 256;

impl Sight {
    /// The viewer's whole state. `now` is used only to end a `busy` that has lasted too long.
    pub fn state(&self, now: Timestamp) -> RoomState {
        self.state_drawn_after(0, now)
    }

    /// Like `state`, but the results up to `seq` come without their trees, data and messages, which are expensive to
    /// build and never change.
    pub(crate) fn state_drawn_after(&self, seq: u32, now: Timestamp) -> RoomState {
        let scene = &self.scene;
        let table = &*self.scene.table;
        let phase = table.phase();
        let mine = mine(self);
        let has_turn = !mine.asks.is_empty()
            || self.viewer.seat().is_some_and(|seat| table.is_outside(seat) && table.awaited().contains(&seat))
            || mine.brief.iter().any(|question| question.status == QuestionStatus::Open)
            || mine.tasks.iter().any(|task| task.can_mark_done);
        let owner = table.owner().filter(|owner| self.viewer == Viewer::Seat(*owner) && phase == RoomPhase::Gather);
        let proposal = table.proposal.iter();
        let notes = proposal.flat_map(|proposal| proposal.plans.iter().map(|plan| plan.id).zip(proposal.notes.clone()));
        let room = RoomView {
            phase,
            lights: match phase {
                RoomPhase::Gather | RoomPhase::Ended => Lights::Day,
                _ if has_turn => Lights::Day,
                _ => Lights::Night,
            },
            goal: table.charter.goal.clone(),
            closes: table.charter.closes,
            pack: table.pack().map(|pack| pack.title.clone()),
            sets: table.sets.clone(),
            seats: seats(table, self.viewer, now),
            opener: table.claim.as_ref().map(|claim| claim.seat),
            links_replaced: table.links.replaced_by,
            needs: needs(table),
            activity: scene.activity.iter().map(|line| line.shown.clone()).collect(),
            tools: table.calls.seen_by(self.viewer),
            slots: table.slots.clone(),
            common: self.common(),
            plan_notes: notes.collect(),
            results: table.results.iter().map(|filing| result(filing, self.viewer, seq)).collect(),
            search: table.searches.iter().cloned().collect(),
            stops: scene.stops.iter().cloned().collect(),
            checked: scene.checked,
            change: table.change.clone(),
            begin: owner
                .map(|owner| BeginView { can: table.seats[&owner].has_signed(), open_seats: table.open_seats() }),
            measured: matches!(phase, RoomPhase::Live | RoomPhase::Ended).then(|| measured(table)),
            talk: self.talk(),
            mine,
            devices: devices::views(table, self.viewer),
            bots: table.bots.view(),
        };
        RoomState { room, plans: plans(table), cost_meter: table.meter.view() }
    }

    fn common(&self) -> Option<Common> {
        let table = &self.scene.table;
        let comparison = table.comparison.as_ref()?;
        let (slots, _) = comparison.overlap.clone()?;
        let took_part = self.viewer.seat().and_then(|seat| table.seats.get(&seat)).is_some_and(|seat| seat.compared);
        let own = self.vault.as_ref().and_then(|vault| vault.times()).filter(|_| took_part);
        let count_private = own.map(|own| own.iter().filter(|slot| !slots.contains(slot)).count());
        Some(Common { slots, count_private, compared: comparison.compared })
    }

    fn talk(&self) -> Talk {
        let table = &self.scene.table;
        let whisper = self.vault.as_ref().and_then(|vault| vault.papers.whisper.clone());
        let listening = self
            .viewer
            .seat()
            .is_some_and(|seat| table.is_person(seat) && !table.is_outside(seat) && is_listening(table, seat));
        Talk {
            open: matches!(table.stage, Stage::Talk { .. }),
            round: table.talks.round,
            rounds: TALK_ROUNDS,
            stage: table.talks.stage,
            waiting_for: table.awaited(),
            thread: table.talks.thread.clone(),
            revised: table.talks.revised.clone(),
            mine: MyTalk { whisper, listening },
        }
    }
}

/// The seats to show. Open seats are listed until the room begins. After that vacated seats are, since tasks and lines
/// may name them.
fn seats(table: &Table, viewer: Viewer, now: Timestamp) -> Vec<SeatView> {
    let gathering = table.phase() == RoomPhase::Gather;
    let mut leavings: Vec<_> = table.seats.values().filter(|seat| seat.left).map(|seat| seat.left_at).collect();
    leavings.sort_unstable();
    let shown_since = leavings.iter().nth_back(MAX_LEFT_SEATS_SHOWN - 1).copied().unwrap_or(0);
    let is_shown = |id: SeatId, seat: &Seat| {
        !seat.left || (!gathering && (seat.left_at >= shown_since || table.held_by(id).next().is_some()))
    };
    let taken = table.seats.iter().filter(|(id, seat)| is_shown(**id, seat)).map(|(&id, seat)| SeatView {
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
        state: seat_state(table, id, seat),
        busy: table.calls.busy(id, viewer, now),
    });
    let open = (1..=if gathering { table.open_seats() } else { 0 }).map(|n| SeatView {
        seat: SeatId((table.seats.len() + n) as u32),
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

fn seat_state(table: &Table, id: SeatId, seat: &Seat) -> SeatState {
    let asked = table.asks(id).into_iter().find_map(|(matter, _)| match matter {
        Matter::Charter => None,
        Matter::Plan(_) | Matter::Tension(_) => Some(SeatState::Deciding),
        Matter::Commitment(_) => Some(SeatState::Committing),
    });
    let briefing = table.phase() == RoomPhase::Brief && seat.is_person() && table.takes_part(id) && !seat.ready;
    let working = table.ended.is_none() && table.held_by(id).any(|task| task.status != NeedStatus::Done);
    let turn = table.bots.standing(id);
    match (asked, seat.consent) {
        _ if seat.left => SeatState::Left,
        (Some(state), _) => state,
        (None, None) => SeatState::Joined,
        (None, Some((false, _))) => SeatState::Declined,
        _ if briefing || (seat.own_key.is_some() && table.awaited().contains(&id)) => SeatState::Answering,
        _ if matches!(turn, Some(TurnStanding::Parked | TurnStanding::Asking)) => SeatState::Parked,
        _ if working || turn.is_some() => SeatState::Working,
        _ => SeatState::Signed,
    }
}

fn needs(table: &Table) -> Vec<NeedView> {
    let need = |task: &super::table::Task| NeedView {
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
    table.tasks.values().map(need).collect()
}

fn plans(table: &Table) -> Vec<PlanView> {
    let Some(proposal) = &table.proposal else { return Vec::new() };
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

fn result(Filing { filed, redone_as, replaced_by }: &Filing, viewer: Viewer, drawn_after: u32) -> ResultView {
    let document = &filed.document;
    let (mut tree, mut data, mut messages) = Default::default();
    if filed.seq > drawn_after {
        let components = serde_json::from_str(&filed.components).expect("they were written from JSON");
        let whole = ResultDocument { components, ..document.clone() };
        (messages, data) = (a2ui::result_messages(filed.id, &whole), serde_json::json!(whole.made)["data"].take());
        tree = whole.components;
    }
    let readable = filed.positions.iter().filter(|(_, only)| only.is_none() || *only == viewer.seat());
    let replaced_by = replaced_by.map(|id| id.to_string()).or(redone_as.map(|need| need.to_string()));
    ResultView {
        id: filed.id,
        need_id: document.need_id,
        kind: document.made.shown_as(),
        title: document.title.clone(),
        by: filed.by,
        seq: filed.seq,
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

fn measured(table: &Table) -> Measured {
    Measured {
        calendars_shared: table.comparison.as_ref().map(|comparison| comparison.compared),
        minutes: table.at.since(table.opened).as_secs() / 60,
        cost: table.meter.in_words(),
        vendors: table.meter.vendors.len(),
        started_at: table.opened,
        ended: table.ended.is_some(),
    }
}
