//! How a base takes pull requests, and the merge itself.

use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use serde_json::{Value, json};
use wardroom_schema::unit::MergeMethod;
use wardroom_unit::{MergeRules, OutsideResult, RefusedMerge, WriteOutcome};

use super::api::{ForgeApi, unless_denied};

/// Narrows `rules` by one rule of a GitHub ruleset.
fn apply_ruleset_rule(rules: &mut MergeRules, rule: &Value) {
    match (rule["type"].as_str(), rule["parameters"]["allowed_merge_methods"].as_array()) {
        (Some("merge_queue"), _) => rules.has_queue = true,
        (Some("required_linear_history"), _) => rules.methods.retain(|method| *method != MergeMethod::Merge),
        (Some("pull_request"), Some(allowed)) => rules.methods.retain(|method| allowed.contains(&json!(method))),
        _ => {}
    }
}

/// Narrows `rules` by what GitHub said of a merge. Only an admin may read a classic branch protection, so its merge queue
/// and its linear history show in no other way.
fn apply_refusal(rules: &mut MergeRules, RefusedMerge { method, why }: &RefusedMerge) {
    let why = why.to_lowercase();
    rules.has_queue |= why.contains("merge queue");
    if ["are not allowed on this repository", "must not contain merge commits"].iter().any(|words| why.contains(words))
    {
        rules.methods.retain(|other| other != method);
    }
}

impl ForgeApi<'_> {
    pub async fn merge_rules(&self, base: &str, refused: &[RefusedMerge]) -> OutsideResult<MergeRules> {
        let repository = self.get("").await?;
        // GitHub leaves these settings out for some tokens. A method that it then refuses is dropped below.
        let allowed =
            self.dialect.merge_settings().iter().filter(|(method, setting)| {
                repository[setting].as_bool().unwrap_or(*method != MergeMethod::FastForward)
            });
        let mut rules = MergeRules { methods: allowed.map(|(method, _)| *method).collect(), has_queue: false };
        if self.dialect.has_rulesets() {
            let path = format!("/rules/branches/{}", utf8_percent_encode(base, NON_ALPHANUMERIC));
            // A private repository on a free plan has no rulesets, and answers 403.
            for rule in unless_denied(self.list(&path, &[], "").await)?.unwrap_or_default() {
                apply_ruleset_rule(&mut rules, &rule);
            }
        }
        for refusal in refused {
            apply_refusal(&mut rules, refusal);
        }
        Ok(rules)
    }

    pub async fn merge(&self, number: u64, head: &str, method: MergeMethod) -> WriteOutcome {
        let (verb, body) = self.dialect.merge(head, method);
        let merged = |answer: &Value| self.dialect.has_merged(answer).then_some(WriteOutcome::Accepted(None));
        self.write(verb, &format!("/pulls/{number}/merge"), body, merged).await
    }
}
