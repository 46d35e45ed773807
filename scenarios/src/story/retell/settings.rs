//! The configuration that a log implies: its bots, their levels, who may reach whom, and the limits.

use serde_json::json;
use wardroom_core::policy::{Bot, Limits};
use wardroom_schema::{
    AssignmentId, BotId, Text,
    runtime::{Clocks, Level, LevelSource, Requester, Work},
};
use wardroom_tree::Tree;

use super::{
    Retelling, label,
    page::{inline, key},
};

pub fn of_bot(bot: &BotId, setting: &str) -> String {
    format!("bots.{}.{setting}", key(bot))
}

impl Retelling<'_> {
    pub(super) fn declare(&mut self, bot: &BotId) {
        self.page.set(&of_bot(bot, "engine"), &Bot::default().engine);
    }

    /// Writes the settings that give this work its route, its level and its resource.
    pub(super) fn provide_for(&mut self, work: &Work) {
        let bot = &work.assignee.bot;
        self.declare(bot);
        if let Requester::Bot { bot: sender, chief, .. } = &work.requester {
            self.declare(sender);
            self.page.set(&of_bot(sender, "chief"), chief);
            if self.page.has(&of_bot(sender, "teammates")) {
                self.page.set(&of_bot(sender, "teammates"), &self.bots_known_by(work));
            }
        }
        if self.last.origin.is_outside() {
            self.page.set(&of_bot(bot, "outside_level"), &work.level);
        } else if work.level_source == LevelSource::Own {
            self.page.set(&of_bot(bot, "level"), &work.level);
        } else {
            self.page.set(&of_bot(bot, "level"), &Level::Ask);
        }
        // An engine is given only the levels that it was seen to honour.
        if self.last.nodes.iter().any(|node| matches!(node.work.requester, Requester::Bot { chief: true, .. })) {
            let level = work.level;
            let (edits, auto, full) = (level > Level::Ask, level == Level::Auto, level == Level::Full);
            let honours = json!({ "edits": edits, "native_reviewer": auto, "full": full });
            self.page.set(&of_bot(bot, "capabilities"), &honours);
        }
        if let Some(resource) = &work.resource {
            self.page.set(&format!("resources.{}", key(resource)), &json!({}));
            self.page.set(&of_bot(bot, "resource"), resource);
        }
    }

    /// Every bot that the story has declared so far.
    fn bots_known_by(&self, work: &Work) -> Vec<BotId> {
        let mut bots: Vec<_> = self.last.nodes.iter().map(|node| node.work.assignee.bot.clone()).collect();
        bots.retain(|bot| *bot == work.assignee.bot || self.page.has(&of_bot(bot, "engine")));
        bots.sort();
        bots.dedup();
        bots
    }

    /// Raises each default limit that the tree has exceeded.
    pub(super) fn allow_for(&mut self, tree: &Tree) {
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
                self.page.raise(limit, used);
            }
        }
        let running = tree.live.iter().map(|&n| tree.node(n)).filter(|node| node.turn().is_some());
        let mut running: Vec<_> = running.map(|node| &node.work.assignee.bot).collect();
        running.sort();
        for turns in running.chunk_by(PartialEq::eq).filter(|turns| turns.len() as u32 > Bot::default().slots) {
            self.page.raise(&of_bot(turns[0], "slots"), turns.len() as u32);
        }
    }

    pub(super) fn set_clocks(&mut self, clocks: &Clocks) {
        self.page.set("limits.queue", &clocks.queue);
        self.page.set("limits.stall", &clocks.stall);
        self.page.set("limits.input_wait", &clocks.input_wait);
        self.page.set("limits.input_remind", &clocks.input_remind);
    }

    pub(super) fn stop_clocks(&mut self, who: &str) {
        self.page
            .comment(&format!("{who} was waiting for a missing bot. Long limits stand in for its stopped clocks."));
        for clock in ["limits.queue", "limits.stall"] {
            self.page.set(clock, &"1000d");
        }
    }

    /// Writes the limit and the claim that exhaust a budget. A budget is found spent only when a worker claims the turn
    /// that it will not cover.
    pub(super) fn run_out(&mut self, work: &Work, detail: &str) {
        if let Some(limit) = detail.split(' ').find_map(|word| word.parse::<u32>().ok()) {
            self.page.set(if detail.contains("woke") { "limits.wakes" } else { "limits.executions" }, &limit);
        }
        self.page.step(format!("claim = {}", inline(&work.assignee.bot)));
    }

    pub(super) fn close_access(&mut self, work: &Work, detail: &str) {
        self.page.comment(&format!("{detail} The next step stands in for that change."));
        let bot = &work.assignee.bot;
        match (&work.requester, self.starter()) {
            (_, Some(token)) if detail.contains("revoked") => {
                self.page.step(format!("revoke = {}, stop_work = true", inline(&token)))
            }
            (Requester::Bot { bot: sender, .. }, _) if sender != bot => {
                let path = of_bot(sender, "teammates");
                let mut teammates = self.bots_known_by(work);
                if !self.page.has(&path) {
                    self.page.open_with(&path, &teammates);
                }
                teammates.retain(|teammate| teammate != bot);
                self.page.set(&path, &teammates);
            }
            _ if detail.contains("among the people") => {
                self.page.step(format!("reload = {{ {} = [] }}", of_bot(bot, "people")));
            }
            // An earlier step may have taken the bot out already, so this one names it first.
            _ => {
                self.page.step(format!(
                    "reload = {{ bots.{} = {{}} }}, without = [{}], force = true",
                    key(bot),
                    inline(bot)
                ));
            }
        }
    }

    pub(super) fn select(&mut self, id: AssignmentId, resource: &Text) {
        self.page.set(&format!("resources.{}", key(resource)), &json!({}));
        self.page.set(&of_bot(&self.last.node(id.n).work.assignee.bot, "resources"), &[resource]);
        let with = inline(&json!({ "computer": resource }));
        self.page.step(format!("turn = {}, calls = \"select_computer\", with = {with}", label(id)));
    }
}
