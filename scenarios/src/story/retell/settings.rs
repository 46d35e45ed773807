//! The configuration that a log implies: its bots, their levels, who may reach whom, and the limits.

use serde_json::json;
use wardroom_core::policy::{Bot, Limits};
use wardroom_schema::{
    AssignmentId, BotId, Text,
    chain::Logged,
    runtime::{CardState, Change, Clocks, Event, Level, LevelSource, Requester, Work},
};
use wardroom_tree::{Tree, TurnState};

use super::{
    StoryBuilder, label,
    writer::{inline, key},
};

pub fn bot_setting_path(bot: &BotId, setting: &str) -> String {
    format!("bots.{}.{setting}", key(bot))
}

impl StoryBuilder<'_> {
    pub(super) fn declare_bot(&mut self, bot: &BotId) {
        self.writer.set(&bot_setting_path(bot, "engine"), &Bot::default().engine);
    }

    /// Writes the settings that give this work its route, its level and its resource.
    pub(super) fn configure_for(&mut self, work: &Work) {
        let bot = &work.assignee.bot;
        self.declare_bot(bot);
        if let Requester::Bot { bot: sender, chief, .. } = &work.requester {
            self.declare_bot(sender);
            self.writer.set(&bot_setting_path(sender, "chief"), chief);
            if self.writer.has(&bot_setting_path(sender, "teammates")) {
                self.writer.set(&bot_setting_path(sender, "teammates"), &self.bots_known_by(work));
            }
        }
        if self.final_tree.origin.is_outside() {
            self.writer.set(&bot_setting_path(bot, "outside_level"), &work.level);
        } else if work.level_source == LevelSource::Own {
            self.writer.set(&bot_setting_path(bot, "level"), &work.level);
        } else {
            self.writer.set(&bot_setting_path(bot, "level"), &Level::Ask);
        }
        // An engine is given only the levels that it was seen to honour.
        if self.final_tree.nodes.iter().any(|node| matches!(node.work.requester, Requester::Bot { chief: true, .. })) {
            let level = work.level;
            let (edits, auto, full) = (level > Level::Ask, level == Level::Auto, level == Level::Full);
            let honours = json!({ "edits": edits, "native_reviewer": auto, "full": full });
            self.writer.set(&bot_setting_path(bot, "capabilities"), &honours);
        }
        if let Some(resource) = &work.resource {
            self.writer.set(&format!("resources.{}", key(resource)), &json!({}));
            self.writer.set(&bot_setting_path(bot, "resource"), resource);
        }
    }

    /// Every bot that the story has declared so far.
    fn bots_known_by(&self, work: &Work) -> Vec<BotId> {
        let mut bots: Vec<_> = self.final_tree.nodes.iter().map(|node| node.work.assignee.bot.clone()).collect();
        bots.retain(|bot| *bot == work.assignee.bot || self.writer.has(&bot_setting_path(bot, "engine")));
        bots.sort();
        bots.dedup();
        bots
    }

    /// Raises each default limit that the tree has exceeded.
    pub(super) fn raise_limits_for(&mut self, tree: &Tree) {
        let usual = Limits::default();
        let spent = tree.spent;
        let depth = tree.nodes.last().map_or(0, |node| node.depth);
        for (limit, used, usual) in [
            ("limits.depth", depth, usual.depth),
            ("limits.requests", spent.requests, usual.requests),
            ("limits.executions", spent.executions, usual.executions),
            ("limits.wakes", spent.wakes, usual.wakes),
        ] {
            if used > usual {
                self.writer.raise_limit(limit, used);
            }
        }
        let running = tree.live.iter().map(|&n| tree.node(n)).filter(|node| node.turn().is_some());
        let mut running: Vec<_> = running.map(|node| &node.work.assignee.bot).collect();
        running.sort();
        for turns in running.chunk_by(PartialEq::eq).filter(|turns| turns.len() as u32 > Bot::default().slots) {
            self.writer.raise_limit(&bot_setting_path(turns[0], "slots"), turns.len() as u32);
        }
    }

    /// Gives a bot approvers at the first event that shows that it has any. The operator stands in for them.
    pub(super) fn name_approvers(&mut self, tree: &Tree, seq: u32) {
        let events = &self.events[seq as usize - 1..];
        let (at, id) = (events[0].at, events[0].event.assignment_id);
        let raises_their_card = || {
            let at_once = events.iter().take_while(|logged| logged.at == at).map(|logged| &logged.event);
            let mut own = at_once.filter(|event| event.assignment_id == id);
            own.any(|event| matches!(event.change, Change::CardRaised { for_approvers: true, .. }))
        };
        let node = tree.node(id.n);
        let has_live_turn = node.turn().is_some_and(|n| tree.turn(n).state == TurnState::Live);
        let shows_approvers = match events[0].event.change {
            Change::TurnEnded { .. } | Change::CardRaised { .. } => raises_their_card(),
            Change::CardClosed { state: CardState::Closed, .. } => {
                // Unless its work is ending, only new approvers close a card under a live turn.
                let ends = |logged: &Logged<Event>| {
                    logged.event.assignment_id == id
                        && matches!(
                            logged.event.change,
                            Change::Settled { .. } | Change::RestartReconciled { .. } | Change::Stalled { .. }
                        )
                };
                raises_their_card() || (has_live_turn && !events.iter().take_while(|logged| logged.at == at).any(ends))
            }
            _ => false,
        };
        let bot = &node.work.assignee.bot;
        if shows_approvers && self.with_approvers.insert(bot.clone()) {
            self.writer.step(format!("reload = {{ {} = [\"operator\"] }}", bot_setting_path(bot, "approvers")));
        }
    }

    pub(super) fn set_clocks(&mut self, clocks: &Clocks) {
        self.writer.set("limits.queue", &clocks.queue);
        self.writer.set("limits.stall", &clocks.stall);
        self.writer.set("limits.input_wait", &clocks.input_wait);
        self.writer.set("limits.input_remind", &clocks.input_remind);
    }

    pub(super) fn stop_clocks(&mut self, who: &str) {
        self.writer
            .comment(&format!("{who} was waiting for a missing bot. Long limits stand in for its stopped clocks."));
        for clock in ["limits.queue", "limits.stall"] {
            self.writer.set(clock, &"1000d");
        }
    }

    /// Writes the limit and the claim that exhaust a budget. A budget is found spent only when a worker claims the turn
    /// that it will not cover.
    pub(super) fn exhaust_budget(&mut self, work: &Work, detail: &str) {
        if let Some(limit) = detail.split(' ').find_map(|word| word.parse::<u32>().ok()) {
            self.writer.set(if detail.contains("woke") { "limits.wakes" } else { "limits.executions" }, &limit);
        }
        self.writer.step(format!("claim = {}", inline(&work.assignee.bot)));
    }

    pub(super) fn close_access(&mut self, work: &Work, detail: &str) {
        self.writer.comment(&format!("{detail} The next step stands in for that change."));
        let bot = &work.assignee.bot;
        match (&work.requester, self.starter_token()) {
            (_, Some(token)) if detail.contains("revoked") => {
                self.writer.step(format!("revoke = {}, stop_work = true", inline(&token)))
            }
            (Requester::Bot { bot: sender, .. }, _) if sender != bot => {
                let path = bot_setting_path(sender, "teammates");
                let mut teammates = self.bots_known_by(work);
                if !self.writer.has(&path) {
                    self.writer.set_initial(&path, &teammates);
                }
                teammates.retain(|teammate| teammate != bot);
                self.writer.set(&path, &teammates);
            }
            _ if detail.contains("among the people") => {
                self.writer.step(format!("reload = {{ {} = [] }}", bot_setting_path(bot, "people")));
            }
            // An earlier step may have taken the bot out already, so this one names it first.
            _ => {
                self.writer.step(format!(
                    "reload = {{ bots.{} = {{}} }}, without = [{}], force = true",
                    key(bot),
                    inline(bot)
                ));
            }
        }
    }

    pub(super) fn select_resource(&mut self, id: AssignmentId, resource: &Text) {
        self.writer.set(&format!("resources.{}", key(resource)), &json!({}));
        self.writer.set(&bot_setting_path(&self.final_tree.node(id.n).work.assignee.bot, "resources"), &[resource]);
        let with = inline(&json!({ "computer": resource }));
        self.writer.step(format!("turn = {}, calls = \"select_computer\", with = {with}", label(id)));
    }
}
