//! What coders and reviewers submit, and what a forge says of a head.

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::{Body, Person, Text, words};

words! {
    /// From the worst.
    pub enum Severity { Blocking, Major, Minor, Nit }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct Finding {
    /// A short name of your choosing, such as F1.
    pub id: Text,
    #[schema(inline)]
    pub severity: Severity,
    /// Empty if it is about no one file.
    #[serde(default, deserialize_with = "crate::or_default")]
    pub file: Text,
    pub line: Option<u32>,
    pub title: Text,
    pub detail: Option<Text>,
    /// Only a person can say what is right.
    #[serde(default, deserialize_with = "crate::or_default")]
    pub human_gated: bool,
}

words! {
    pub enum ReviewVerdict { Approve, RequestChanges }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct SubmitReview {
    #[schema(inline)]
    pub verdict: ReviewVerdict,
    #[serde(default, deserialize_with = "crate::or_default")]
    #[schema(value_type = Vec<Finding>, inline)]
    pub findings: Body<Vec<Finding>>,
}

words! {
    pub enum Handling { Fixed, Declined }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct Disposition {
    /// The finding's.
    #[serde(alias = "finding", alias = "finding_id")]
    pub id: Text,
    #[schema(inline)]
    pub disposition: Handling,
    /// Why, if it is declined.
    pub note: Option<Text>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct SubmitWork {
    /// Of the whole pull request, on one line. It replaces the last one, so do not name a fix alone.
    pub title: Text,
    /// Of the whole pull request, in Markdown. Leave it out to keep the last one.
    #[serde(default, deserialize_with = "crate::or_default")]
    #[schema(value_type = Text)]
    pub description: Body,
    /// Exactly one for each finding that you were given.
    #[serde(default, deserialize_with = "crate::or_default")]
    #[schema(value_type = Vec<Disposition>, inline)]
    pub dispositions: Body<Vec<Disposition>>,
}

impl SubmitWork {
    pub fn store_long_values(&mut self, owner: &Person) {
        self.description.store_if_long(owner);
        self.dispositions.store_if_long(owner);
    }
}

words! {
    pub enum CheckState { Pending, Passed, Failed, Skipped }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Check {
    pub name: Text,
    pub state: CheckState,
    pub url: Option<Text>,
    /// What a failed one said.
    pub output: Option<Text>,
}
