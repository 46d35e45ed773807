//! How each event changes the `WorkState`. Nothing here checks a rule.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
};

use jiff::tz::TimeZone;
use wardroom_schema::{
    EventId, NeedId, PlanId, SeatId, Text,
    chain::{Digest, Logged},
    lossy_json,
    room::{
        Act, AskKind, CallStatus, ChangeView, Charter, Consent, Minting, Need, NeedStatus, Observed, Proposed,
        PublicKey, ResultDocument, Revised, RoomEvent, RoomStage, SeatRole, Sender, Service, SetState, Source, Step,
        TalkLine, TalkStage, TurnStanding,
    },
};

use super::{
    asks::{AskEvent, AskSubject, parse_ask_subject},
    names,
    quotas::Quota,
    signer::canonical_json,
    work_state::{
        AnnouncedChange, Comparison, LinkState, LogPosition, MAX_REPLACED_RESULT_BYTES, OpenerClaim, Proposal,
        ResultEntry, SeatRecord, StoredResult, Task, TaskHolder, WorkStage, WorkState,
    },
};

fn ask_from_event(logged: &Logged<RoomEvent>, revision: u32) -> AskEvent {
    let event = logged.event.statement.id;
    let terms = Digest::of(canonical_json(&logged.event));
    AskEvent { event, terms, revision, waiting_since: logged.at }
}

impl WorkState {
    /// The state before any event. The charter is then applied again as the first event, which sets the timestamps.
    pub fn initial(charter: &Charter, first: &RoomEvent) -> Self {
        let at = Default::default();
        Self {
            charter: charter.clone(),
            charter_ask: AskEvent {
                event: first.statement.id,
                terms: Digest::of(canonical_json(first)),
                revision: 1,
                waiting_since: at,
            },
            zone: TimeZone::get(&charter.timezone).unwrap_or(TimeZone::UTC),
            opened: at,
            at,
            capacity: charter.seats,
            seats: BTreeMap::new(),
            claim: None,
            links: Default::default(),
            quotas: Default::default(),
            stage: if charter.kind.is_plan() { WorkStage::Gather } else { WorkStage::Idle },
            round: None,
            sets: Vec::new(),
            searches: Default::default(),
            devices: Default::default(),
            bots: Default::default(),
            tasks: BTreeMap::new(),
            slots: Vec::new(),
            comparison: None,
            talks: Default::default(),
            proposal: None,
            proposals: 0,
            plans_proposed: 0,
            settled: false,
            refused: Vec::new(),
            results: Vec::new(),
            changes: Vec::new(),
            change: None,
            calls: Default::default(),
            meter: Default::default(),
            ended: None,
        }
    }

    pub fn apply(&mut self, logged: &Logged<RoomEvent>, position: impl Fn(&EventId) -> Option<LogPosition>) {
        let &Logged { seq, at, ref event } = logged;
        let id = event.statement.id;
        let sender = event.statement.sender;
        let seat = || sender.seat().expect("only a seat sends such an event");
        if self.renews_quotas(at) {
            self.quotas.renew();
        }
        self.at = at;
        match &event.statement.act {
            Act::Charter(charter) => {
                if seq == 1 {
                    self.opened = at;
                }
                (self.charter, self.charter_ask) = (charter.clone(), ask_from_event(logged, charter.revision));
            }
            Act::Join { label, role, .. } => self.add_seat(seat(), label, *role, None),
            Act::Admit { seat, label, public_key } => self.add_seat(*seat, label, SeatRole::Member, Some(*public_key)),
            Act::Leave { seat } => self.leave(*seat, seq),
            Act::Succeed { seat } => {
                for former in self.seats.values_mut().filter(|seat| seat.role == SeatRole::Owner) {
                    (former.role, former.deposed) = (SeatRole::Member, true);
                }
                let heir = self.seat_mut(*seat);
                (heir.role, heir.since) = (SeatRole::Owner, at);
            }
            Act::Relink { seat, erased } => self.relink(*seat, *erased),
            Act::Claim { seat, credential } => {
                self.claim = Some(OpenerClaim { seat: *seat, credential: credential.clone() })
            }
            Act::Unclaim { .. } => self.claim = None,
            Act::Rotate {} => {
                self.links = LinkState {
                    replaced_by: Some(id),
                    replacements: self.links.replacements + 1,
                    joins: 0,
                    ..self.links
                };
                self.quotas.forget_leavers();
            }
            Act::Decide(consent) => self.apply_decision(seat(), consent, id),
            Act::Need { need, source, succeeds } => self.add_need(need, *source, *succeeds, id),
            Act::Slots { slots, .. } => self.slots = slots.clone(),
            Act::Begin { helpers } => self.stage = WorkStage::Begun { helpers: *helpers },
            Act::Stage(stage) => {
                self.round = Some((id, at));
                self.enter_stage(stage);
            }
            Act::Pass {} => self.stop_waiting(seat()),
            Act::Lapse { seats } => {
                for seat in seats {
                    self.stop_waiting(*seat);
                }
            }
            Act::Ready {} => self.seat_mut(seat()).ready = true,
            Act::Offer { need, terms, .. } => {
                let task = self.task_mut(*need);
                match terms {
                    Some(terms) => drop((task.offers.insert(seat(), (*terms, id)), task.declined.remove(&seat()))),
                    None => drop((task.offers.remove(&seat()), task.declined.insert(seat()))),
                }
                let answered =
                    |need| self.tasks[need].offers.contains_key(&seat()) || self.tasks[need].declined.contains(&seat());
                match &self.stage {
                    WorkStage::Talk { .. } => self.note_revision(seat(), *need),
                    WorkStage::Offer { needs, .. } if self.is_outside(seat()) && needs.iter().all(answered) => {
                        self.stop_waiting(seat())
                    }
                    _ => {}
                }
            }
            Act::Query { set: Some(set), .. } => self.begin_set_comparison(set),
            Act::Query { set: None, .. } => {
                for seat in self.seats.values_mut() {
                    seat.compared = false;
                }
            }
            Act::Answer { gave } => match self.active_set_mut().map(|set| set.id.clone()) {
                Some(set) => self.seat_mut(seat()).answered_sets.extend(gave.then_some(set)),
                None => self.seat_mut(seat()).compared = *gave,
            },
            Act::Match { compared } if let Some(set) = self.active_set_mut() => {
                (set.state, set.compared) = (SetState::Crossing, *compared)
            }
            Act::Observe { source: Observed::Set, content, .. } => self.publish_set(content, id),
            Act::Observe { source: Observed::Device, content, .. } => self.devices.apply_reading(seat(), content, at),
            // Times that were agreed stand, even once too few are left to compare them again.
            Act::Match { compared: 0 | 1 } if self.overlap().is_some() => {}
            Act::Match { compared } => self.comparison = Some(Comparison { compared: *compared, overlap: None }),
            Act::Observe { source: Observed::Overlap, content, .. } => {
                let slots = serde_json::from_str(content).expect("an overlap is a list of slots");
                self.comparison.as_mut().expect("an overlap follows a match").overlap = Some((slots, id));
            }
            Act::Observe { source: Observed::Document, content, .. } => {
                let mut document: ResultDocument = lossy_json::from_str(content).expect("a document is a result");
                let components = serde_json::Value::from(std::mem::take(&mut document.components)).to_string().into();
                let positions = document.sources.iter().filter_map(position).collect();
                let by = self.task_mut(document.need_id).holder.expect("a result is its assignee's").seat;
                if self.is_outside(by) && sender != Sender::Host {
                    self.task_mut(document.need_id).outside_results += 1;
                }
                self.add_result(StoredResult {
                    id,
                    seq,
                    at,
                    by,
                    bytes: content.len(),
                    document,
                    positions,
                    components,
                });
            }
            Act::Say { to, intent, text, source } => {
                self.talks.spoke = true;
                if self.is_outside(seat()) {
                    self.stop_waiting(seat());
                }
                self.talks.thread.push(Arc::new(TalkLine {
                    seq,
                    id,
                    from: seat(),
                    to: to.map_or("room".into(), |to| to.to_string().into()),
                    intent: *intent,
                    text: text.clone(),
                    re: event.statement.causation_id,
                    stage: self.talks.stage.expect("an agent speaks in a talk"),
                    source: *source,
                }));
            }
            Act::Propose(proposed) => self.propose(proposed, ask_from_event(logged, proposed.revision)),
            Act::Unmet { needs } => {
                for need in needs {
                    self.task_mut(*need).status = NeedStatus::NoOffers;
                }
                if self.with_status(NeedStatus::Open).next().is_none() {
                    self.stage = WorkStage::Idle;
                }
            }
            Act::Tension { .. } => {
                let proposal = self.proposal_mut();
                proposal.tension = Some(ask_from_event(logged, proposal.ask.revision));
                proposal.votes.clear();
            }
            Act::Settle { plan } => self.settle(*plan),
            Act::Commit { need, revision, .. } => {
                let by_helper = sender.seat().is_some_and(|seat| !self.is_person(seat));
                let task = self.task_mut(*need);
                task.commitments = *revision;
                task.holder.as_mut().expect("a commit follows a plan").commit = Some(ask_from_event(logged, *revision));
                if by_helper {
                    task.status = NeedStatus::Committed;
                }
            }
            Act::Done { task_id, .. } => {
                let task = self.task_mut(*task_id);
                (task.status, task.done) = (NeedStatus::Done, Some(id));
            }
            Act::Ripple { text, needs, withdraws, .. } => self.apply_change(sender.seat(), text, needs, *withdraws, id),
            Act::Tool(call) => {
                let agent = sender.seat().map_or("Host".into(), |seat| self.label(seat));
                self.calls.record(logged, call, agent);
                if (call.tool, call.status) == (Step::RouteLine, CallStatus::Started) {
                    self.quotas.count(Quota::RoutedLines, sender.seat());
                }
                match (call.status, sender) {
                    (CallStatus::Done, Sender::Seat(seat)) => self.mark_step_taken(seat, call.tool),
                    (CallStatus::Done, Sender::Host) if call.tool == Step::CompareSet => {
                        if let Some(set) = self.active_set_mut() {
                            set.state = SetState::Done;
                        }
                    }
                    _ => {}
                }
            }
            Act::Search { need, provider, query, stopped } => {
                self.begin_search(id, *need, *provider, query, stopped.as_ref())
            }
            Act::Found { need, ran, pages, failed } => self.end_search(*need, ran, pages, failed.as_ref()),
            Act::Drawn { need, picture, failed } => {
                self.task_mut(*need).picture = Some(picture.clone().ok_or(failed.clone().unwrap_or_default()));
            }
            Act::Mint { device, step } => {
                if matches!(step, Minting::Read { .. }) {
                    self.quotas.count(Quota::Devices, sender.seat());
                }
                self.devices.apply_mint(*device, sender.seat(), step, at);
            }
            Act::Hold { n, hold } => self.devices.apply_hold(seat(), *n, *hold),
            Act::Offline { device } => self.devices.mark_offline(|id, _| id == *device),
            Act::Cue(cue) => {
                self.quotas.count(Quota::BotTurns, Some(cue.person));
                self.bots.apply_cue(cue);
            }
            Act::Turn { seat, assignment_id, state, why } => {
                if self.bots.is_new_hand_in(*assignment_id) {
                    self.quotas.count(Quota::BotTurns, self.bots.initiator_of(*assignment_id));
                }
                if self.is_chat() && *state == TurnStanding::Ended && why.is_none() {
                    self.bots.remember_reply(*assignment_id, at);
                }
                self.bots.apply_turn(*seat, *assignment_id, *state, seq);
                if self.is_chat() {
                    self.bots.forget_old_hand_ins();
                }
            }
            Act::Hush { of } => self.bots.apply_hush(*of),
            Act::Run(step) => self.bots.apply_run_step(id, sender.seat(), step),
            Act::Consult { vendor, service, seat } => {
                self.meter.count_calls(vendor, 1);
                self.meter.steps += u32::from(service.is_none());
                if matches!(service, Some(Service::Voice | Service::Photo)) {
                    self.quotas.count(Quota::Inputs, *seat);
                }
            }
            Act::Used { vendor, calls } => self.meter.count_calls(vendor, *calls),
            Act::Meter { millionths, currency } => {
                self.meter.add_cost(currency, *millionths);
                if &**currency == "USD" {
                    self.charge_design(event.statement.causation_id, *millionths);
                }
            }
            Act::Shift { millis } => self.shift_timers(*millis),
            Act::Dissolve { .. } => {
                for need in Vec::from_iter(self.tasks.keys().copied()) {
                    self.cancel_search(need);
                }
                (self.ended, self.stage) = (Some(id), WorkStage::Idle);
            }
            Act::Open { .. }
            | Act::Enrol { .. }
            | Act::Observe { source: Observed::Chat, .. }
            | Act::Note {}
            | Act::Keep { .. }
            | Act::Stop { .. } => {}
        }
    }

    fn seat_mut(&mut self, seat: SeatId) -> &mut SeatRecord {
        self.seats.get_mut(&seat).expect("a seat is named after it has joined")
    }

    /// Adds a seat. An outside seat has no brief, so it starts as briefed and ready.
    fn add_seat(&mut self, id: SeatId, label: &Text, role: SeatRole, own_key: Option<PublicKey>) {
        let taken = SeatRecord {
            label: names::logged_label(self, label),
            role,
            since: self.at,
            consent: None,
            late: self.stage != WorkStage::Gather && role == SeatRole::Member,
            left: false,
            left_at: 0,
            deposed: false,
            briefed: own_key.is_some(),
            ready: own_key.is_some(),
            compared: false,
            answered_sets: Vec::new(),
            own_key,
        };
        if taken.is_person() {
            self.links.joins += 1;
            self.quotas.join(id);
        }
        self.seats.insert(id, taken);
    }

    /// The new token's bearer may be someone else, so a seat is the opener's only if it is claimed again.
    fn relink(&mut self, id: SeatId, erased: bool) {
        self.claim.take_if(|claim| claim.seat == id);
        match self.devices.owner_of(id) {
            Some(owner) => self.quotas.count(Quota::DeviceTokens, Some(owner)),
            None => self.links.relinks += 1,
        }
        let seat = self.seat_mut(id);
        if erased && seat.own_key.is_none() {
            (seat.briefed, seat.ready, seat.compared, seat.answered_sets) = (false, false, false, Vec::new());
        }
    }

    fn stop_waiting(&mut self, seat: SeatId) {
        self.mark_step_taken(seat, Step::MakeOffers);
        self.mark_step_taken(seat, Step::TakeTurn);
    }

    fn charge_design(&mut self, call: Option<EventId>, millionths: u64) {
        let mut running = self.calls.running.iter().filter(|(job, _)| job.step == Step::DesignDevice);
        let owner = running.find(|(_, view)| Some(view.id) == call).and_then(|(job, _)| job.by.seat());
        let id = owner.and_then(|owner| self.devices.minting_for(owner)).map(|(id, _)| id);
        if let Some(device) = id.and_then(|id| self.devices.all.get_mut(&id)) {
            device.micro_usd = Some(device.micro_usd.unwrap_or(0).saturating_add(millionths));
        }
    }

    pub(crate) fn task_mut(&mut self, need: NeedId) -> &mut Task {
        self.tasks.get_mut(&need).expect("a need is named after it was published")
    }

    fn proposal_mut(&mut self) -> &mut Proposal {
        self.proposal.as_mut().expect("a vote follows a proposal")
    }

    /// Lets late seats that have signed take part at once if no other person does, since someone must offer and decide.
    fn admit_late_seats(&mut self) {
        if !self.people().any(|(seat, _)| self.takes_part(seat)) {
            for seat in self.seats.values_mut() {
                seat.late &= !seat.has_signed();
            }
        }
    }

    fn leave(&mut self, seat: SeatId, seq: u32) {
        let leaver = self.seat_mut(seat);
        (leaver.left, leaver.left_at) = (true, seq);
        self.claim.take_if(|claim| claim.seat == seat);
        self.quotas.leave(seat);
        self.admit_late_seats();
        for task in self.tasks.values_mut() {
            task.offers.retain(|other, _| *other != seat);
        }
        self.talks.seats.retain(|other| *other != seat);
        self.stop_waiting(seat);
        self.devices.mark_offline(|_, device| device.seat == Some(seat));
        if let Some(proposal) = self.proposal.as_mut().filter(|proposal| proposal.chosen.is_none()) {
            proposal.deciders.remove(&seat);
            proposal.votes.remove(&seat);
        }
    }

    fn mark_step_taken(&mut self, seat: SeatId, step: Step) {
        match (step, &mut self.stage) {
            (Step::AskBrief, _) => self.seat_mut(seat).briefed = true,
            (Step::MakeOffers, WorkStage::Offer { waiting, .. }) => drop(waiting.remove(&seat)),
            (Step::TakeTurn, WorkStage::Talk { waiting }) => waiting.retain(|other| *other != seat),
            (Step::AdviseOnPlans, _) => drop(self.proposal_mut().advised.insert(seat)),
            _ => {}
        }
    }

    fn apply_decision(
        &mut self,
        seat: SeatId,
        &Consent { kind, ref id, consent, choice, .. }: &Consent,
        event: EventId,
    ) {
        match parse_ask_subject(kind, id).expect("a decision names what was asked") {
            // The decision on the commitment, just before this event, has already been applied.
            _ if kind == AskKind::Task => {}
            AskSubject::Charter => {
                self.seat_mut(seat).consent = Some((consent, event));
                self.admit_late_seats();
            }
            AskSubject::Plan(plan) if consent => drop(self.proposal_mut().votes.insert(seat, plan)),
            AskSubject::Plan(plan) => drop(self.proposal_mut().refusals.insert((seat, plan))),
            AskSubject::Tension(_) => {
                let proposal = self.proposal_mut();
                match choice {
                    Some(plan) => drop(proposal.votes.insert(seat, plan)),
                    None => proposal.refusals.extend(proposal.plans.iter().map(|plan| (seat, plan.id))),
                }
            }
            AskSubject::Commitment(need) if consent => self.task_mut(need).status = NeedStatus::Committed,
            AskSubject::Commitment(need) => {
                let task = self.task_mut(need);
                (task.status, task.holder) = (NeedStatus::Open, None);
                task.offers.remove(&seat);
                task.declined.insert(seat);
            }
        }
    }

    fn add_need(&mut self, need: &Need, source: Source, succeeds: Option<NeedId>, event: EventId) {
        let mut task = Task {
            need: need.clone(),
            source,
            event,
            status: NeedStatus::Open,
            wants_offers: true,
            offers: BTreeMap::new(),
            declined: BTreeSet::new(),
            holder: None,
            former_holder: None,
            commitments: 0,
            search: Default::default(),
            picture: None,
            result: None,
            outside_results: 0,
            done: None,
            outdated: false,
            successor: None,
        };
        if let Some(done) = succeeds {
            let done = self.task_mut(done);
            (done.successor, task.former_holder, task.declined) =
                (Some(need.id), done.former_holder, done.declined.clone());
            let result = done.result;
            self.mark_superseded(result, need.id);
        }
        self.tasks.insert(need.id, task);
    }

    fn mark_superseded(&mut self, result: Option<EventId>, need: NeedId) {
        if let Some(entry) = self.results.iter_mut().find(|entry| Some(entry.stored.id) == result) {
            entry.redone_as = Some(need);
        }
    }

    fn enter_stage(&mut self, stage: &RoomStage) {
        self.stage = match stage {
            RoomStage::Brief { closes } => WorkStage::Brief { closes: *closes },
            RoomStage::Offer { needs, seats } => {
                self.withdraw_proposal(&[]);
                for seat in self.seats.values_mut() {
                    seat.late |= !seat.has_signed();
                }
                let resources: Vec<_> = self.devices.all.values().filter_map(|device| device.seat).collect();
                for need in needs {
                    let task = self.task_mut(*need);
                    task.wants_offers = false;
                    // A resource that was fully booked may be free by now.
                    task.declined.retain(|seat| !resources.contains(seat));
                    task.offers.clear();
                }
                WorkStage::Offer { needs: needs.clone(), waiting: seats.iter().copied().collect() }
            }
            RoomStage::Talk { round, seats } => {
                let talks = &mut self.talks;
                (talks.round, talks.seats, talks.spoke, talks.since) = (*round, seats.clone(), false, self.at);
                if *round == 1 {
                    let first = self.proposals == 0 && talks.stage.is_none();
                    talks.stage = Some(if first { TalkStage::Start } else { TalkStage::Change });
                    talks.revised.clear();
                }
                WorkStage::Talk { waiting: seats.iter().copied().collect() }
            }
            RoomStage::Plan { refused } => {
                self.withdraw_proposal(refused);
                WorkStage::Plan
            }
        };
    }

    fn withdraw_proposal(&mut self, refused: &[PlanId]) {
        let plans = self.proposal.take().into_iter().flat_map(|proposal| proposal.plans);
        self.refused.extend(plans.filter(|plan| refused.contains(&plan.id)).map(|plan| plan.assignments));
        for task in self.tasks.values_mut().filter(|task| task.status == NeedStatus::Proposed) {
            task.status = NeedStatus::Open;
        }
    }

    fn note_revision(&mut self, seat: SeatId, need: NeedId) {
        let revised = &mut self.talks.revised;
        match revised.iter_mut().find(|revised| revised.seat == seat) {
            Some(earlier) => {
                earlier.needs.retain(|other| *other != need);
                earlier.needs.push(need);
                earlier.at = self.at;
            }
            None => revised.push(Revised { seat, needs: vec![need], at: self.at }),
        }
    }

    fn propose(&mut self, Proposed { revision, plans, notes, deciders }: &Proposed, ask: AskEvent) {
        for share in &plans[0].assignments {
            self.task_mut(share.need).status = NeedStatus::Proposed;
        }
        (self.stage, self.proposals) = (WorkStage::Idle, *revision);
        self.plans_proposed += plans.len() as u32;
        if let Some(change) = &mut self.change {
            change.asked = deciders.clone();
        }
        self.proposal = Some(Proposal {
            ask,
            plans: plans.clone(),
            notes: notes.clone(),
            deciders: deciders.iter().copied().collect(),
            votes: BTreeMap::new(),
            refusals: BTreeSet::new(),
            tension: None,
            advised: BTreeSet::new(),
            chosen: None,
        });
    }

    fn settle(&mut self, chosen: PlanId) {
        let proposal = self.proposal_mut();
        proposal.chosen = Some(chosen);
        let plan = proposal.plans.iter().find(|plan| plan.id == chosen).expect("a decided plan was proposed");
        for share in plan.assignments.clone() {
            let task = self.task_mut(share.need);
            let holder = TaskHolder { seat: share.seat, minutes: share.minutes, commit: None };
            (task.status, task.holder, task.former_holder) = (NeedStatus::Assigned, Some(holder), None);
            (task.search, task.picture) = Default::default();
        }
        self.settled = true;
    }

    fn add_result(&mut self, stored: StoredResult) {
        let need = stored.document.need_id;
        self.mark_superseded(self.tasks[&need].result, need);
        for earlier in self.results.iter_mut().filter(|earlier| earlier.redone_as == Some(need)) {
            earlier.replaced_by.get_or_insert(stored.id);
        }
        let task = self.task_mut(need);
        (task.status, task.result) = (NeedStatus::Ready, Some(stored.id));
        self.results.push(ResultEntry { stored: Arc::new(stored), redone_as: None, replaced_by: None });
        self.drop_oldest_replaced_results();
    }

    fn drop_oldest_replaced_results(&mut self) {
        let replaced = self.results.iter().filter(|entry| entry.replaced_by.is_some());
        let mut bytes: usize = replaced.map(|entry| entry.stored.bytes).sum();
        self.results.retain(|entry| {
            let is_dropped = entry.replaced_by.is_some() && bytes > MAX_REPLACED_RESULT_BYTES;
            if is_dropped {
                bytes -= entry.stored.bytes;
            }
            !is_dropped
        });
    }

    fn apply_change(&mut self, from: Option<SeatId>, text: &Text, needs: &[NeedId], withdraws: bool, event: EventId) {
        let untouched = self.live_tasks().count() - needs.len();
        let mut asked = BTreeSet::new();
        for &need in needs {
            self.cancel_search(need);
            let task = self.task_mut(need);
            task.former_holder = task.holder.map(|holder| holder.seat).or(task.former_holder);
            asked.extend(task.former_holder);
            match from {
                Some(seat) if withdraws => drop(task.declined.insert(seat)),
                Some(seat) if task.status == NeedStatus::NoOffers => drop(task.declined.remove(&seat)),
                _ => {}
            }
            if task.status == NeedStatus::Done {
                task.outdated = true;
            } else {
                (task.status, task.holder, task.wants_offers) = (NeedStatus::Open, None, true);
                let result = task.result.take();
                self.mark_superseded(result, need);
            }
        }
        self.refused.clear();
        if self.has_offered() {
            for seat in self.seats.values_mut() {
                seat.late = !seat.has_signed();
            }
        }
        match from {
            Some(person) if self.is_person(person) => {
                self.changes.push(AnnouncedChange { event, at: self.at, text: text.clone() });
                self.quotas.count(Quota::Changes, from);
            }
            Some(device) => self.quotas.count(Quota::DeviceChanges, self.devices.owner_of(device)),
            None => {}
        }
        let asked = asked.into_iter().filter(|seat| self.is_person(*seat)).collect();
        self.change = Some(ChangeView { from, text: text.clone(), moved: needs.into(), asked, untouched });
    }
}
