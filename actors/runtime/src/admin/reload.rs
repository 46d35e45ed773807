//! Reloading the configuration. A reload that drops something which live work needs is refused, unless it is forced.

use std::{collections::BTreeMap, sync::Arc};

use wardroom_core::{
    Result,
    policy::{Limits, Policy},
};
use wardroom_schema::{BotId, Refusal, Timestamp};
use wardroom_tree::Tree;

use crate::{
    context::RuntimeContext,
    routines::Routines,
    trees::{SweepScope, TreeActors},
    units::UnitRegistry,
};

/// A table that the new file lacks, and the kind of work that needs it.
type MissingConfig = (String, &'static str);

/// The service that puts a new policy in force.
#[derive(Clone)]
pub struct Reloader {
    pub(crate) context: RuntimeContext,
    pub(crate) actors: TreeActors,
    pub(crate) units: UnitRegistry,
    pub(crate) routines: Routines,
}

impl Reloader {
    /// Installs a new policy, and checks all live work against it. With `force`, work that needs what it lacks ends.
    pub async fn reload(&self, policy: Policy, force: bool) -> Result<()> {
        self.reload_with(policy, force, || ()).await.map(drop)
    }

    /// As `reload`. It calls `accepted` once the policy has passed its check, and before any rule sees it.
    /// Returns whether the policy changed.
    pub async fn reload_with(&self, policy: Policy, force: bool, accepted: impl FnOnce()) -> Result<bool> {
        if !force {
            self.check_reload(&policy).await?;
        }
        accepted();
        let changed = self.context.supervisor().change_policy(|old| Policy {
            stopped_tokens: old.stopped_tokens.clone(),
            forced: force,
            ..policy
        });
        if changed {
            self.context.supervisor().drop_claims();
            self.routines.wake();
            self.actors.revalidate(SweepScope::All).await;
            if force {
                // If this fails, each unit's driver notices within half a minute.
                self.units.survey(None).await.ok();
            }
            // If this fails, the routines' own task plans them before it runs any.
            self.routines.plan().await.ok();
        }
        Ok(changed)
    }

    /// The bots that work is waiting for, and that the configuration lacks.
    pub fn missing_bots(&self) -> Vec<BotId> {
        let policy = self.context.policy();
        self.context.supervisor().missing_bots(&policy)
    }

    /// Work that arrives after this check is not lost: without `force`, the work of a missing bot waits.
    async fn check_reload(&self, new: &Policy) -> Result<()> {
        let (old, new) = (self.context.policy(), Arc::new(new.clone()));
        let now = self.context.world().now();
        if !drops_anything(&old, &new) {
            return Ok(());
        }
        let policies = (old.clone(), new.clone());
        let (mut needs, all_read) = self
            .actors
            .survey_trees(SweepScope::All, move |tree| missing_config_for(tree, &policies.0, &policies.1, now))
            .await;
        all_read?;
        for (_, repo) in self.units.survey(None).await? {
            if old.missing_table_for_units(&repo).is_none() {
                needs.extend(new.missing_table_for_units(&repo).map(|table| (table, "unit")));
            }
        }
        for bot in self.context.store().rooms().seated_bots()? {
            if drops_bot(&old, &new, &bot) {
                needs.push((format!("[bots.{bot}]"), "open room"));
            }
        }
        if needs.is_empty() { Ok(()) } else { Err(Refusal::WouldEndWork { needs: describe(needs) }.into()) }
    }
}

fn drops_bot(old: &Policy, new: &Policy, bot: &BotId) -> bool {
    old.bots.contains_key(bot) && !new.bots.contains_key(bot)
}

/// Whether the limits have all gone back to their defaults, as they do when the file loses its `[limits]`.
fn drops_limits(old: &Policy, new: &Policy) -> bool {
    new.limits == Limits::default() && old.limits != new.limits
}

fn drops_anything(old: &Policy, new: &Policy) -> bool {
    old.bots.keys().any(|bot| !new.bots.contains_key(bot))
        || old.forges.keys().any(|forge| !new.forges.contains_key(forge))
        || (old.ship.is_some() && new.ship.is_none())
        || drops_limits(old, new)
}

/// One entry for each of a tree's live assignments and open waits that needs something which `new` drops.
fn missing_config_for(tree: &Tree, old: &Policy, new: &Policy, now: Timestamp) -> Vec<MissingConfig> {
    let assignments = tree.live.iter().map(|&n| (n, "assignment"));
    let waits = tree.open_waits().map(|wait| (wait.assignment_id.n, "wait"));
    let mut needs = Vec::new();
    for (n, kind) in assignments.chain(waits) {
        let work = &tree.node(n).work;
        if work.takes_turns() && drops_bot(old, new, &work.assignee.bot) {
            needs.push((format!("[bots.{}]", work.assignee.bot), kind));
        }
    }
    if drops_limits(old, new) && tree.would_expire_under(new.limits.clocks(), now) {
        needs.push(("[limits]".into(), "root"));
    }
    needs
}

/// Such as "[bots.lead] (2 assignments, 1 wait), [ship] (1 unit)".
fn describe(needs: Vec<MissingConfig>) -> String {
    let mut counts = BTreeMap::<String, BTreeMap<&str, usize>>::new();
    for (table, kind) in needs {
        *counts.entry(table).or_default().entry(kind).or_default() += 1;
    }
    let count = |(kind, count): (&str, usize)| format!("{count} {kind}{}", if count == 1 { "" } else { "s" });
    let tables = counts
        .into_iter()
        .map(|(table, kinds)| format!("{table} ({})", kinds.into_iter().map(count).collect::<Vec<_>>().join(", ")));
    tables.collect::<Vec<_>>().join(", ")
}
