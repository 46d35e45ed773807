//! Writes the steps for requests and answers. A sender from another tree is played by a stand-in.

use serde_json::json;
use wardroom_core::thread;
use wardroom_schema::{
    AssignmentId, BotId, CardId, Text,
    runtime::{Change, Decision, Line, Lineage, Mode, Reconciled, Requester, Speaker, ThreadKind, Work},
};
use wardroom_tree::{Node, Tree};

use super::{
    StoryBuilder, label,
    settings::bot_setting_path,
    writer::{field, inline, key},
};

/// The token of work that the operator started with a stored one.
const OPERATORS_TOKEN: &str = "admin";
/// The bot that answers in place of bots in other trees. It is separate, so that claiming its turn starts none of this
/// tree's.
const STAND_IN: &str = "stand-in";

impl StoryBuilder<'_> {
    /// The name of the token that starts the tree. The operator needs none.
    pub(super) fn starter_token(&self) -> Option<Text> {
        let origin = &self.final_tree.origin;
        let root = &self.final_tree.node(0).work;
        match &root.requester {
            Requester::ExternalRuntime { name } => Some(name.clone()),
            _ if origin.person.is_operator() => origin.token_id.map(|_| OPERATORS_TOKEN.into()),
            _ => Some((&*origin.person).into()),
        }
    }

    pub(super) fn begin(&mut self, tree: &Tree) {
        let work = &tree.node(0).work;
        let person = &tree.origin.person;
        self.set_clocks(&tree.clocks);
        if let Some(name) = self.starter_token() {
            let token = match (work.takes_turns(), person.is_operator()) {
                (false, _) => json!({ "kind": "runtime", "person": person }),
                (true, true) => json!({ "kind": "operator" }),
                (true, false) => json!({ "kind": "person" }),
            };
            self.writer.set(&format!("tokens.{}", key(&name)), &token);
        }
        // A job's root comes with its first hand-off.
        if !work.takes_turns() {
            return;
        }
        self.configure_for(work);
        if let Some(attempt) = &work.retry_of {
            let earlier = attempt.assignment_id;
            self.writer.comment(&format!("This was a retry of {earlier}. Here it is not told what that attempt did."));
        }
        if let Some(fork) = &work.fork {
            let source = fork.step_id;
            self.writer.comment(&format!(
                "This was a fork of {source}. Here it is a plain root, which raises its own approvals."
            ));
        }
        let rest = [
            field("from_bot", &work.requester.conversation().map(|(bot, _)| bot)),
            field("goal_run", &work.goal_run_id),
            field("mode", &Some(work.mode).filter(|mode| *mode != Mode::Work)),
            field("done_when", &work.done_when),
            field("new_thread", &(work.assignee.thread_kind != ThreadKind::Standing).then_some(true)),
        ];
        self.begin_as("root", work.brief.whole(), &work.assignee.bot, &rest.concat());
    }

    /// Begins a root of the tree's own origin.
    fn begin_as(&mut self, name: &str, brief: &str, bot: &BotId, rest: &str) {
        let lineage = match &self.final_tree.origin.lineage {
            Lineage::Person => String::new(),
            Lineage::Routine { name } => field("routine", name),
            Lineage::Outside { via, name } => field(via.as_str(), name),
        };
        let brief = inline(&brief);
        let bot = inline(bot);
        let by = field("by", &self.starter_token());
        self.writer.step(format!("begin = {brief}, to = {bot}{by}{lineage}{rest}, as = \"{name}\""));
    }

    /// Has the person be over their spending limit just while `id`, which that ended at the event `seq`, tries to go on.
    pub(super) fn reach_spending_limit(&mut self, id: AssignmentId, seq: u32) {
        const SETTING: &str = "limits.person_spend";
        let limit = |amount: u32| json!({ "amount": amount, "currency": "USD", "per": "1d" });
        let (name, stand_in) = (format!("spender-{}", id.n), BotId::from(STAND_IN));
        self.writer.comment("The person reached their spending limit here. A stand-in spends it.");
        self.writer.set(SETTING, &limit(u32::MAX));
        self.declare_bot(&stand_in);
        self.begin_as(&name, "Spend it", &stand_in, ", new_thread = true");
        self.writer.step(format!("turn = \"{name}\", step = \"spend\", kind = \"model\", usage.cost = 1"));
        self.writer.step(format!("turn = \"{name}\", completes = \"Spent\""));
        self.writer.set(SETTING, &limit(1));
        let earlier = self.events[..seq as usize].iter().rev().filter(|logged| logged.event.assignment_id == id);
        let had_turn = earlier.map(|logged| &logged.event.change).find_map(|change| match change {
            Change::Started { .. } => Some(true),
            Change::RestartReconciled { action, .. } if *action != Reconciled::Kept => Some(false),
            Change::TurnEnded { .. } | Change::Returned { .. } => Some(false),
            _ => None,
        });
        self.writer.step(if had_turn == Some(true) {
            format!("turn = {}, step = \"{name}\", kind = \"model\", refused = \"over_budget\"", label(id))
        } else {
            format!("claim = {}", inline(&self.final_tree.node(id.n).work.assignee.bot))
        });
        self.writer.set(SETTING, &limit(u32::MAX));
    }

    /// Writes one hand-off call, for `first` and the fan-out children that follow it.
    pub(super) fn hand_off(&mut self, tree: &Tree, seq: u32, first: AssignmentId) {
        let fanned =
            self.changes_after(seq).take_while(|(_, change)| matches!(change, Change::Enqueued { fan_out: true, .. }));
        let last = self.final_tree;
        let children: Vec<_> = [first].into_iter().chain(fanned.map(|(id, _)| id)).map(|id| last.node(id.n)).collect();
        for child in &children {
            self.configure_for(&child.work);
            self.begin_leader(child);
        }
        let work = &children[0].work;
        let parent = tree.node(children[0].parent().unwrap_or_default());
        let bots: Vec<_> = children.iter().map(|child| &child.work.assignee.bot).collect();
        // The log shows that it was new work, so it must not go into work that is under way.
        let busy = tree.live.range(..first.n).any(|&n| n != 0 && bots.contains(&&tree.node(n).work.assignee.bot));
        let rework = work.rework || (busy && !self.was_joined(first));
        let with = self.thread_choice(parent, children[0]).into_iter().map(|thread| format!(", thread = {thread}"));
        let with: String = with.chain([options(work), field("rework", &rework.then_some(true))]).collect();
        let with = with.strip_prefix(", ").map_or(String::new(), |with| format!(", with = {{ {with} }}"));
        let request = format!("{}, to = {}{with}", inline(&work.brief), inline(&bots));
        if let Some(attempt) = &work.retry_of {
            self.writer.comment(&format!("This hand-off stands in for a retry of {}.", attempt.assignment_id));
        }
        self.writer.step(if parent.work.takes_turns() {
            format!("turn = {}, asks = {request}", label(parent.id))
        } else {
            format!("job = {request}{}, as = \"root\"", field("by", &self.starter_token()))
        });
    }

    fn thread_choice(&mut self, parent: &Node, Node { id, work, .. }: &Node) -> Option<String> {
        let to = &work.assignee;
        let earlier = self.final_tree.nodes[..id.n as usize].iter().find(|earlier| earlier.work.assignee == *to);
        match earlier {
            _ if *to == thread::work(&to.bot, parent.work.assignee.thread_id) => None,
            _ if to.thread_kind == ThreadKind::Standing => Some(inline(&"standing")),
            Some(earlier) => Some(format!("\"${{root/{}.thread}}\"", earlier.id.n)),
            None => {
                if *to != thread::opened_by(&to.bot, *id) {
                    self.writer
                        .comment(&format!("A new thread stands in for {}, which another tree opened.", to.thread_id));
                }
                Some(inline(&"new"))
            }
        }
    }

    fn was_joined(&self, id: AssignmentId) -> bool {
        self.final_tree.node(id.n).has_joined
    }

    /// Makes the earlier request to which this one was joined.
    fn begin_leader(&mut self, Node { id, work, .. }: &Node) {
        if !self.was_joined(*id) {
            return;
        }
        let name = format!("asker-{}", id.n);
        let asker = BotId::from(&*name);
        self.writer
            .comment(&format!("{} shared the answer to another tree's request, for which this stands in.", label(*id)));
        self.writer.set_initial(&bot_setting_path(&work.assignee.bot, "share_answers"), &true);
        self.writer.set(&bot_setting_path(&asker, "chief"), &true);
        self.writer.set(&bot_setting_path(&asker, "level"), &work.level);
        self.begin_as(&name, "Ask the same", &asker, "");
        let brief = inline(&work.brief);
        let bot = inline(&work.assignee.bot);
        let with = format!("{{ thread = \"new\"{} }}", options(work));
        self.writer
            .step(format!("turn = \"{name}\", asks = {brief}, to = {bot}, with = {with}, as = \"leader-{}\"", id.n));
        self.writer.step(format!("turn = \"{name}\", completes = \"Asked\""));
        // While parked, the stand-in leader holds nothing and stalls nothing for as long as the real one took.
        let card = "{ kind = \"action\", title = \"Go on\" }";
        self.writer.step(format!("turn = \"leader-{}\", needs_input = \"\", cards = [{card}]", id.n));
    }

    /// Ends the request to which this one was joined, if it is still the one waited on.
    pub(super) fn end_leader(&mut self, id: AssignmentId, answer: Option<&Text>) {
        let leader = format!("\"leader-{}\"", id.n);
        match answer {
            _ if !self.was_joined(id) || !self.released.insert(id) => {}
            Some(answer) => {
                self.writer.step(format!("decide = {leader}, allow = true"));
                self.writer.step(format!("turn = {leader}, completes = {}", inline(answer)));
            }
            None => self.writer.step(format!("cancel = {leader}")),
        }
    }

    pub(super) fn decide(&mut self, id: AssignmentId, card: CardId, by: &Speaker, decision: &Decision) {
        let bot = inline(&self.final_tree.node(id.n).work.assignee.bot);
        let words = inline(&decision.words());
        let answer = format!("asks = {words}, to = {bot}, with = {{ answers = \"${{root/{}}}\" }}", id.n);
        match by {
            Speaker::Bot { assignment_id, .. } if assignment_id.root == id.root => {
                self.writer.step(format!("turn = {}, {answer}", label(*assignment_id)));
            }
            Speaker::Bot { bot, .. } | Speaker::Chief { bot } => {
                let name = format!("answerer-{}", card.n);
                self.writer.comment(&format!(
                    "{bot} answered from a turn that this log does not show. This stands in for it."
                ));
                self.declare_bot(&STAND_IN.into());
                self.begin_as(&name, "Answer the question", &STAND_IN.into(), "");
                self.writer.step(format!("turn = \"{name}\", {answer}"));
                self.writer.step(format!("turn = \"{name}\", completes = \"Answered\""));
            }
            Speaker::Runtime { name } => {
                self.writer.set(
                    &format!("tokens.{}", key(name)),
                    &json!({ "kind": "runtime", "person": self.final_tree.origin.person }),
                );
                self.writer.step(format!("answer = {}, text = {words}, by = {}", label(id), inline(name)));
            }
            Speaker::Person { .. } | Speaker::Default => {
                let Decision { allow, choice, text } = decision;
                let decision = [field("allow", allow), field("choice", choice), field("text", text)].concat();
                self.writer.step(format!("decide = \"root/{}\"{decision}", card.n));
            }
        }
    }

    /// Whether the stand-in gives an assignment's last answer.
    pub(super) fn stood_in_for(&self, id: AssignmentId) -> bool {
        let answerers = self.changes_after(0).filter_map(|(whose, change)| match change {
            Change::CardDecided { by, .. } if whose == id => Some(by),
            _ => None,
        });
        answerers.last().is_some_and(|by| match by {
            Speaker::Bot { assignment_id, .. } => assignment_id.root != id.root,
            Speaker::Chief { .. } => true,
            Speaker::Person { .. } | Speaker::Runtime { .. } | Speaker::Default => false,
        })
    }

    /// Whether the line sent at `seq` went unseen, and became work in this tree.
    fn becomes_child(&self, seq: u32, id: AssignmentId) -> bool {
        let Change::Steered { line: sent, .. } = self.events[seq as usize - 1].event.change else { return false };
        self.changes_after(seq).any(|(_, change)| matches!(change, Change::LineForwarded { line, to: Some(to) } if *line == sent && to.root == id.root))
    }

    pub(super) fn steer(&mut self, seq: u32, id: AssignmentId, Line { from, text, .. }: &Line) {
        // A line that tells of an overruled answer is the runtime's own, and follows that decision.
        if from.is_person()
            && self.events[seq as usize - 2].at == self.events[seq as usize - 1].at
            && matches!(&self.events[seq as usize - 2].event.change, Change::CardDecided { by, .. } if by == from)
        {
            return;
        }
        let text = inline(text);
        let bot = inline(&self.final_tree.node(id.n).work.assignee.bot);
        let thread = format!("thread = \"${{root/{}.thread}}\"", id.n);
        match from {
            Speaker::Bot { assignment_id, .. } if assignment_id.root == id.root => {
                self.writer.step(format!(
                    "turn = {}, asks = {text}, to = {bot}, with = {{ {thread} }}",
                    label(*assignment_id)
                ));
            }
            _ if self.final_tree.origin.is_outside() => {
                self.writer
                    .comment(&format!("{} sent a line from another tree, which is left out: {text}", from.name()));
            }
            Speaker::Bot { bot: sender, thread_id, .. }
                if self.becomes_child(seq, id)
                    && *thread_id == thread::standing(sender, &self.final_tree.origin).thread_id =>
            {
                let later = format!("\"later{seq}\"");
                let by = field("by", &self.starter_token());
                self.writer.comment(&format!("This root stands in for the tree from which {sender} sent a line."));
                self.writer.step(format!("begin = \"A later message\", to = {}{by}, as = {later}", inline(sender)));
                self.writer.step(format!("turn = {later}, asks = {text}, to = {bot}, with = {{ {thread} }}"));
                self.writer.step(format!("turn = {later}, completes = \"Passed on\""));
            }
            _ => {
                if !from.is_person() {
                    self.writer.comment(&format!(
                        "The person stands in for {}, who sent this from another tree.",
                        from.name()
                    ));
                }
                self.writer
                    .step(format!("message = {text}, to = {bot}, {thread}{}", field("by", &self.starter_token())));
            }
        }
    }
}

/// The arguments of a hand-off that say what kind of request it is.
fn options(work: &Work) -> String {
    let mode = match work.mode {
        Mode::Work => String::new(),
        Mode::Consult => field("consult", &true),
        Mode::Notify => field("reply", &"none"),
    };
    [mode, field("done_when", &work.done_when), field("reason", &work.reason)].concat()
}
