//! Pull requests, their reviews and their comments, in the shapes that both forges give them.

use std::collections::BTreeMap;

use reqwest::Method;
use serde_json::{Value, json};
use wardroom_core::text::{MAX_NOTE_BYTES, truncate};
use wardroom_schema::{
    Text,
    unit::{Finding, PullLink, Severity},
};
use wardroom_unit::{
    ChangeRequests, ChecksVerdict, MergeBlock, OutsideError, OutsideResult, Pull, PullState, WriteOutcome,
};

use super::{
    api::{ForgeApi, MAX_NAME_BYTES, text, unreadable},
    dialect::PermissionSource,
    git::is_commit,
};

const MAX_CHANGE_REQUESTS: usize = 20;
/// Anyone can review a public pull request, and each reviewer costs a request at every reading.
const MAX_PERMISSION_READS: usize = 20;

fn read_pull(pull: &Value) -> Option<Pull> {
    let (head, base) = (&pull["head"], &pull["base"]);
    let state = match pull["state"].as_str()? {
        _ if pull["merged"] == true || pull["merged_at"].is_string() => PullState::Merged,
        "open" => PullState::Open,
        _ => PullState::Closed,
    };
    // Once a branch is deleted, Gitea keeps its name only as the label.
    let branch = text(&head["ref"]).filter(|name| !name.starts_with("refs/pull/")).or(text(&head["label"]))?;
    Some(Pull {
        link: PullLink { number: pull["number"].as_u64()?, url: text(&pull["html_url"])? },
        title: text(&pull["title"]).unwrap_or_default(),
        body: text(&pull["body"]).unwrap_or_default(),
        state,
        branch,
        head: text(&head["sha"]).filter(|sha| is_commit(sha)).unwrap_or_default(),
        base: text(&base["ref"])?,
        fork: head["repo"]["id"].is_null() || head["repo"]["id"] != base["repo"]["id"],
        draft: pull["draft"] == true,
        mergeable: pull["mergeable"] == true,
        block: match pull["mergeable_state"].as_str() {
            Some("blocked") => Some(MergeBlock::Protection),
            Some("behind") => Some(MergeBlock::Behind),
            _ => None,
        },
        checks_verdict: match pull["mergeable_state"].as_str() {
            Some("clean" | "has_hooks") => ChecksVerdict::Passed,
            Some("unstable") => ChecksVerdict::NotPassed,
            Some("blocked" | "behind") => ChecksVerdict::Withheld,
            _ if pull["draft"] == true || pull["mergeable"] == false => ChecksVerdict::Withheld,
            _ => ChecksVerdict::Unknown,
        },
        // Only Gitea gives the merge base.
        is_behind: text(&pull["merge_base"]).is_some_and(|commit| base["sha"] != *commit),
    })
}

/// Maps a read that fails for good to `None`, so that no reviewer can end a unit. A retryable failure stays an error.
fn if_answered<T>(read: OutsideResult<T>) -> OutsideResult<Option<T>> {
    match read {
        Err(error @ OutsideError::Transient { .. }) => Err(error),
        read => Ok(read.ok()),
    }
}

impl ForgeApi<'_> {
    pub async fn default_branch(&self) -> OutsideResult<Text> {
        text(&self.get("").await?["default_branch"]).ok_or_else(|| unreadable("repository"))
    }

    pub async fn pull(&self, number: u64) -> OutsideResult<Pull> {
        read_pull(&self.get(&format!("/pulls/{number}")).await?).ok_or_else(|| unreadable("pull request"))
    }

    pub async fn pulls_from(&self, branches: &[Text]) -> OutsideResult<Vec<Pull>> {
        let owner = self.access.repo.name.split('/').next().unwrap_or_default();
        let mut listed = Vec::new();
        if self.dialect.filters_by_head() {
            for branch in branches {
                listed.extend(
                    self.list("/pulls", &[("state", "all"), ("head", &format!("{owner}:{branch}"))], "").await?,
                );
            }
        } else {
            listed = self.list("/pulls", &[("state", "all"), ("sort", "oldest")], "").await?;
        }
        Ok(listed.iter().filter_map(read_pull).filter(|pull| !pull.fork && branches.contains(&pull.branch)).collect())
    }

    /// The open requests for changes. Each reviewer's latest verdict counts, and a plain comment is not a verdict.
    pub async fn change_requests(&self, number: u64) -> OutsideResult<ChangeRequests> {
        let reviews = self.list(&format!("/pulls/{number}/reviews"), &[], "").await?;
        let asks = |review: &Value| matches!(review["state"].as_str(), Some("CHANGES_REQUESTED" | "REQUEST_CHANGES"));
        let verdicts = reviews
            .iter()
            .filter(|review| asks(review) || matches!(review["state"].as_str(), Some("APPROVED" | "DISMISSED")));
        let last: BTreeMap<_, _> =
            verdicts.filter_map(|review| Some((review["user"]["login"].as_str()?, review))).collect();
        let open = last.into_iter().filter(|(_, review)| asks(review) && review["dismissed"] != true);
        let (mut counted, others): (Vec<_>, Vec<_>) =
            open.partition(|(_, review)| self.dialect.is_by_collaborator(review));
        let logins: Vec<_> = others.iter().map(|(login, _)| *login).collect();
        let mut findings = Vec::new();
        let mut unverified = Vec::new();
        for ((login, review), may_write) in others.into_iter().zip(self.may_write(&logins).await?) {
            match may_write {
                Some(true) => counted.push((login, review)),
                Some(false) => {}
                None => unverified.push(truncate(&login.into(), MAX_NAME_BYTES)),
            }
        }
        for (login, review) in counted.into_iter().take(MAX_CHANGE_REQUESTS) {
            let id = review["id"].as_u64().ok_or_else(|| unreadable("review"))?;
            let comments = self.list(&format!("/pulls/{number}/reviews/{id}/comments"), &[], "").await?;
            let on_lines = comments
                .iter()
                .filter_map(|comment| Some(format!("{}: {}", text(&comment["path"])?, text(&comment["body"])?)));
            let said: Vec<_> = review["body"].as_str().map(String::from).into_iter().chain(on_lines).collect();
            findings.push(Finding {
                id: format!("request-{id}").into(),
                severity: Severity::Major,
                file: Text::default(),
                line: None,
                title: format!("{login} asks for changes").into(),
                detail: Some(truncate(&said.join("\n").trim().into(), MAX_NOTE_BYTES)),
                human_gated: false,
            });
        }
        Ok(ChangeRequests { findings, unverified })
    }

    /// Whether each of these people may write to the repository, or `None` where the forge does not say.
    async fn may_write(&self, logins: &[&str]) -> OutsideResult<Vec<Option<bool>>> {
        let mut answers = Vec::new();
        match self.dialect.permission_source() {
            _ if logins.is_empty() => {}
            PermissionSource::Assignees => {
                let writers = if_answered(self.list("/assignees", &[], "").await)?;
                let lists = |login: &&str| Some(writers.as_ref()?.iter().any(|writer| writer["login"] == *login));
                answers.extend(logins.iter().map(lists));
            }
            PermissionSource::Collaborator => {
                for login in logins.iter().take(MAX_PERMISSION_READS) {
                    answers.push(self.has_write_permission(login).await?);
                }
                answers.resize(logins.len(), None);
            }
        }
        Ok(answers)
    }

    /// GitHub gives `write` for a maintainer, and `read` to anyone at all on a public repository.
    async fn has_write_permission(&self, login: &str) -> OutsideResult<Option<bool>> {
        // The login goes into a path. An app's ends in `[bot]`.
        if !login.chars().all(|c| c.is_ascii_alphanumeric() || "-_[]".contains(c)) {
            return Ok(None);
        }
        match self.get(&format!("/collaborators/{login}/permission")).await {
            // There is no such user.
            Err(OutsideError::Missing(_)) => Ok(Some(false)),
            read => {
                Ok(if_answered(read)?
                    .and_then(|answer| Some(matches!(answer["permission"].as_str()?, "admin" | "write"))))
            }
        }
    }

    pub async fn comment_with(&self, number: u64, words: &str) -> OutsideResult<Option<Text>> {
        let comments = self.list(&format!("/issues/{number}/comments"), &[], "").await?;
        let marked = comments.iter().find(|comment| comment["body"].as_str().is_some_and(|body| body.contains(words)));
        Ok(marked.and_then(|comment| text(&comment["html_url"])))
    }

    pub async fn open_pull(&self, branch: &str, base: &str, title: &str, body: &str) -> WriteOutcome {
        let made = |answer: &Value| {
            let pull = read_pull(answer).filter(|pull| !pull.fork && (&*pull.branch, &*pull.base) == (branch, base))?;
            Some(WriteOutcome::Accepted(Some(pull.link)))
        };
        self.write(Method::POST, "/pulls", json!({"head": branch, "base": base, "title": title, "body": body}), made)
            .await
    }

    pub async fn update_pull(&self, number: u64, title: &str, body: &str) -> WriteOutcome {
        let updated = |answer: &Value| (answer["number"] == number).then_some(WriteOutcome::Accepted(None));
        self.write(Method::PATCH, &format!("/pulls/{number}"), json!({"title": title, "body": body}), updated).await
    }

    pub async fn comment(&self, number: u64, body: &str) -> WriteOutcome {
        let made = |answer: &Value| answer["id"].is_u64().then_some(WriteOutcome::Accepted(None));
        self.write(Method::POST, &format!("/issues/{number}/comments"), json!({ "body": body }), made).await
    }
}
