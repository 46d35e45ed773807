//! A pack: what a kind of room needs, forbids, compares and can mint. It is data, and names no seat, vault or audience.

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::{DeviceTemplate, NeedKind};
use crate::{EventId, Text, words};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct Pack {
    /// Its file's name, without `.toml`.
    #[serde(default)]
    pub id: Text,
    pub title: Text,
    #[serde(default)]
    pub description: Text,
    #[serde(default)]
    pub needs: Vec<NeedTemplate>,
    #[serde(default)]
    pub policies: Vec<PackPolicy>,
    #[serde(default)]
    pub compare: Vec<PrivateSet>,
    #[serde(default)]
    pub devices: Vec<DeviceTemplate>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct NeedTemplate {
    pub kind: NeedKind,
    pub title: Text,
    #[serde(default)]
    pub detail: Text,
    /// Suggestions for a place or a list.
    #[serde(default)]
    pub items: Vec<Text>,
    /// A set in `overlap` mode, whose shared values are suggested too.
    pub set: Option<Text>,
}

/// The Steward stops a line or a query that holds one of the words or phrases in `forbid`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct PackPolicy {
    pub id: Text,
    pub explain: Text,
    pub forbid: Vec<Text>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct PrivateSet {
    /// Also its question's id.
    pub id: Text,
    pub label: Text,
    pub question: Text,
    pub mode: SetMode,
    /// With fewer seats giving values, nothing is published.
    #[serde(default = "fewest_seats")]
    pub min_seats: u32,
}

fn fewest_seats() -> u32 {
    2
}

words! {
    /// What is published of the values that all share: the values, or their number.
    pub enum SetMode { Overlap, Count }
}
words! {
    pub enum SetState { Asking, Crossing, Done }
}

/// The `content` of an `observe` whose source is `set`.
#[derive(Debug, Serialize, Deserialize)]
pub struct SharedValues {
    pub set: Text,
    pub values: Option<Vec<Text>>,
    pub count: usize,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct SetView {
    pub id: Text,
    pub label: Text,
    pub mode: SetMode,
    pub state: SetState,
    /// Null in `count` mode, and if nothing was published.
    pub values: Option<Vec<Text>>,
    pub count: Option<usize>,
    /// How many seats gave values.
    pub compared: u32,
    pub event: Option<EventId>,
}

#[derive(Debug, Serialize, ToSchema)]
pub struct PackList {
    pub packs: Vec<std::sync::Arc<Pack>>,
}
