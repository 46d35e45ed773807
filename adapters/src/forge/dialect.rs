//! Where GitHub and Gitea differ. Their pull requests, comments and statuses are otherwise alike.

use base64::{Engine, engine::general_purpose::STANDARD};
use reqwest::Method;
use serde_json::{Value, json};
use wardroom_schema::unit::MergeMethod;

use super::settings::Kind;

pub enum PermissionSource {
    /// `/collaborators/{login}/permission`, which counts grants through teams and the organisation too.
    Collaborator,
    /// `/assignees`, which lists all who may write.
    Assignees,
}

pub trait Dialect: Sync {
    /// What goes before `/repos`, given the configured `url`.
    fn api_url(&self, url: &str) -> String;

    /// What goes before `/owner/name.git`.
    fn git_url(&self, url: &str) -> String;

    fn git_authorization(&self, token: &str) -> String;

    /// The query's field for the size of a page, and its largest value.
    fn page_size(&self) -> (&'static str, &'static str);

    /// Whether every listing says in `Link` that there is more. If not, pages are read until one brings nothing new.
    fn has_link_header(&self) -> bool;

    /// Whether pull requests can be listed by their head.
    fn filters_by_head(&self) -> bool;

    fn has_check_runs(&self) -> bool;

    /// Whether the review itself shows that its author is a collaborator, whose verdict counts.
    fn is_by_collaborator(&self, review: &Value) -> bool;

    /// How to learn whether the author of any other review may write.
    fn permission_source(&self) -> PermissionSource;

    /// The forge's merge methods, each with the field of a repository that allows it.
    fn merge_settings(&self) -> &'static [(MergeMethod, &'static str)];

    fn has_rulesets(&self) -> bool;

    /// The request that merges only while the pull request is at `head`.
    fn merge(&self, head: &str, method: MergeMethod) -> (Method, Value);

    fn has_merged(&self, answer: &Value) -> bool;
}

struct GitHub;

impl Dialect for GitHub {
    fn api_url(&self, url: &str) -> String {
        url.into()
    }

    fn git_url(&self, url: &str) -> String {
        // An Enterprise Server has its API under its own host.
        url.strip_suffix("/api/v3").map_or_else(|| url.replacen("://api.", "://", 1), Into::into)
    }

    fn git_authorization(&self, token: &str) -> String {
        format!("Basic {}", STANDARD.encode(format!("x-access-token:{token}")))
    }

    fn page_size(&self) -> (&'static str, &'static str) {
        ("per_page", "100")
    }

    fn has_link_header(&self) -> bool {
        true
    }

    fn filters_by_head(&self) -> bool {
        true
    }

    fn has_check_runs(&self) -> bool {
        true
    }

    fn is_by_collaborator(&self, review: &Value) -> bool {
        matches!(review["author_association"].as_str(), Some("OWNER" | "MEMBER" | "COLLABORATOR"))
    }

    /// A maintainer whose membership of the organisation is private shows as `CONTRIBUTOR` or `NONE`.
    fn permission_source(&self) -> PermissionSource {
        PermissionSource::Collaborator
    }

    fn merge_settings(&self) -> &'static [(MergeMethod, &'static str)] {
        &[
            (MergeMethod::Merge, "allow_merge_commit"),
            (MergeMethod::Squash, "allow_squash_merge"),
            (MergeMethod::Rebase, "allow_rebase_merge"),
        ]
    }

    fn has_rulesets(&self) -> bool {
        true
    }

    fn merge(&self, head: &str, method: MergeMethod) -> (Method, Value) {
        (Method::PUT, json!({"sha": head, "merge_method": method}))
    }

    fn has_merged(&self, answer: &Value) -> bool {
        answer["merged"] == true
    }
}

struct Gitea;

impl Dialect for Gitea {
    fn api_url(&self, url: &str) -> String {
        format!("{}/api/v1", self.git_url(url))
    }

    fn git_url(&self, url: &str) -> String {
        url.trim_end_matches("/api/v1").into()
    }

    fn git_authorization(&self, token: &str) -> String {
        format!("Bearer {token}")
    }

    fn page_size(&self) -> (&'static str, &'static str) {
        ("limit", "50")
    }

    fn has_link_header(&self) -> bool {
        false
    }

    fn filters_by_head(&self) -> bool {
        false
    }

    fn has_check_runs(&self) -> bool {
        false
    }

    fn is_by_collaborator(&self, review: &Value) -> bool {
        review["official"] == true
    }

    /// A list of approvers makes every other writer's review unofficial. Only an admin may ask for someone's permission,
    /// and `/collaborators` lacks the owner and teams.
    fn permission_source(&self) -> PermissionSource {
        PermissionSource::Assignees
    }

    fn merge_settings(&self) -> &'static [(MergeMethod, &'static str)] {
        &[
            (MergeMethod::Merge, "allow_merge_commits"),
            (MergeMethod::Squash, "allow_squash_merge"),
            (MergeMethod::Rebase, "allow_rebase"),
            (MergeMethod::RebaseMerge, "allow_rebase_explicit"),
            (MergeMethod::FastForward, "allow_fast_forward_only_merge"),
        ]
    }

    fn has_rulesets(&self) -> bool {
        false
    }

    /// Gitea ignores GitHub's `sha`, and would merge whatever the head had become.
    fn merge(&self, head: &str, method: MergeMethod) -> (Method, Value) {
        let style = match method {
            MergeMethod::Merge | MergeMethod::Squash | MergeMethod::Rebase => method.as_str(),
            MergeMethod::RebaseMerge => "rebase-merge",
            MergeMethod::FastForward => "fast-forward-only",
        };
        (Method::POST, json!({"Do": style, "head_commit_id": head}))
    }

    fn has_merged(&self, answer: &Value) -> bool {
        answer.is_null()
    }
}

impl Kind {
    pub(super) fn dialect(self) -> &'static dyn Dialect {
        match self {
            Self::GitHub => &GitHub,
            Self::Gitea => &Gitea,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn git_is_found_beside_the_api() {
        assert_eq!(GitHub.git_url("https://api.github.com"), "https://github.com");
        assert_eq!(GitHub.git_url("https://api.example.org/api/v3"), "https://api.example.org");
        for url in ["https://example.org/git", "https://example.org/git/api/v1"] {
            assert_eq!(
                [Gitea.git_url(url), Gitea.api_url(url)],
                ["https://example.org/git", "https://example.org/git/api/v1"]
            );
        }
    }
}
