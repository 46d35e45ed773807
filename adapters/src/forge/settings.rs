//! The settings of forges and workspaces.

use std::{collections::BTreeMap, path::PathBuf};

use serde::Deserialize;
use wardroom_core::policy::ShipSettings;
use wardroom_schema::Text;

/// The settings that the forges read. A reload replaces them whole.
pub struct ForgeSettings {
    /// The folder from which a relative `workspaces` starts.
    pub home: PathBuf,
    pub forges: BTreeMap<Text, Forge>,
    pub ship: Option<ShipSettings>,
}

#[derive(Clone, Copy, Debug, PartialEq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Kind {
    GitHub,
    Gitea,
}

#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Forge {
    pub kind: Kind,
    /// Has no trailing slash after `resolve`.
    #[serde(default)]
    pub url: String,
    pub token_env: String,
    pub repos: Option<Vec<Text>>,
}
