//! Devices: a resource that is booked, or a sensor that reports. Each is a fixed template with its blanks filled.

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::{DeviceId, EventId, NeedId, SeatId, Text, Timestamp, chain::Digest, time::Period, words};

words! {
    pub enum DeviceKind { Resource, Device }
}

/// A pack's own, which fills some blanks of one of the two.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct DeviceTemplate {
    pub id: Text,
    pub label: Text,
    pub base: DeviceKind,
    #[serde(default)]
    pub fields: Vec<DeviceField>,
    pub minutes: Option<u32>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct DeviceField {
    pub id: Text,
    #[serde(default)]
    pub unit: Text,
    /// A reading that rises above it reopens the device's needs.
    #[serde(serialize_with = "crate::number::without_negative_zero", deserialize_with = "crate::number::float")]
    pub threshold: f64,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct Window {
    pub start: Timestamp,
    pub end: Timestamp,
}

impl Window {
    pub fn overlaps(self, other: Self) -> bool {
        self.start < other.end && other.start < self.end
    }
}

/// A form, or else a `sentence` for the room's model.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, ToSchema)]
#[serde(default, deny_unknown_fields)]
pub struct MintDevice {
    /// `resource`, `device`, or one of the pack's.
    pub template: Option<Text>,
    pub label: Option<Text>,
    /// What a device reports.
    pub fields: Option<Vec<DeviceField>>,
    /// When a resource can be booked.
    pub windows: Option<Vec<Window>>,
    /// The longest booking: 120 by default.
    pub minutes: Option<u32>,
    /// The name under which all of one opener's rooms know this resource. Its label by default.
    pub resource: Option<Text>,
    /// How long a device may be silent before it is offline: five minutes by default.
    pub silence: Option<Period>,
    /// By default a resource serves the needs for a place, and a device those for a place or a schedule.
    pub needs: Option<Vec<NeedId>>,
    pub sentence: Option<Text>,
}

/// All that a device is. Its owner approves the SHA-256 of this, as canonical JSON.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Manifest {
    pub template: Text,
    pub kind: DeviceKind,
    pub label: Text,
    pub needs: Vec<NeedId>,
    pub fields: Vec<DeviceField>,
    pub windows: Vec<Window>,
    pub minutes: Option<u32>,
    pub resource: Option<Text>,
    pub silence: Option<Period>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct SelfTest {
    pub name: Text,
    pub passed: bool,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(tag = "stage", rename_all = "snake_case")]
pub enum Minting {
    /// From its owner. `words` are its label, or the sentence.
    Read {
        words: Text,
    },
    Design {
        manifest: Manifest,
    },
    Attack {
        tests: Vec<SelfTest>,
    },
    Publish {
        manifest: Digest,
    },
    Failed {
        why: Text,
    },
    /// From its owner. The device has taken `seat`.
    Approved {
        manifest: Digest,
        seat: SeatId,
    },
}

words! {
    pub enum HoldState { Held, Confirmed, Released }
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Hold {
    pub need: NeedId,
    pub start: Timestamp,
    pub end: Timestamp,
    pub state: HoldState,
}

impl Hold {
    pub fn window(self) -> Window {
        Window { start: self.start, end: self.end }
    }
}

#[derive(Debug, Serialize, Deserialize, ToSchema)]
pub struct Minted {
    pub id: DeviceId,
}

#[derive(Debug, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct ApproveDevice {
    /// The hash that `devices[].manifest` shows.
    pub manifest: Text,
}

#[derive(Debug, Serialize, ToSchema)]
pub struct DeviceToken {
    pub token: String,
    pub seat: SeatId,
}

/// Also the `content` of an `observe` whose source is `device`, without its nonce.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct PostReading {
    pub field: Text,
    pub value: f64,
    /// A reading under a nonce that the device has used is refused.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub nonce: Option<Text>,
}

#[derive(Debug, Serialize, ToSchema)]
pub struct ReadingTaken {
    pub event_id: EventId,
    /// It crossed its threshold, and reopened the device's needs.
    pub rippled: bool,
}

words! {
    pub enum DeviceState { Minting, Approve, Seated, Failed }
}
words! {
    pub enum Health { Live, Offline }
}
words! {
    pub enum MintStage { Read, Design, Attack, Publish }
}
words! {
    pub enum MintProgress { Done, Running, Pending }
}

#[derive(Clone, Debug, PartialEq, Serialize, ToSchema)]
pub struct DeviceView {
    pub id: DeviceId,
    pub label: Text,
    /// Empty until a sentence has been read.
    pub template: Text,
    /// Its name across the opener's rooms, if it has one.
    pub resource: Option<Text>,
    pub state: DeviceState,
    pub health: Health,
    pub owner: SeatId,
    pub seat: Option<SeatId>,
    pub mine: bool,
    pub can_approve: bool,
    pub stages: Vec<StageView>,
    pub error: Option<Text>,
    pub tools: Vec<&'static str>,
    pub needs: Vec<NamedNeed>,
    pub attacks: Option<Attacks>,
    pub manifest: Option<Digest>,
    /// Null unless a model with prices in US dollars designed it.
    pub cost_micro_usd: Option<u64>,
    /// In milliseconds, from the request to the end of minting.
    pub elapsed: Option<u64>,
    pub fields: Vec<DeviceField>,
    pub windows: Vec<Window>,
    /// Each field's latest.
    pub reading: Option<Vec<LatestReading>>,
    /// The last 24.
    pub readings: Vec<std::sync::Arc<Reading>>,
    /// The latest that stands, or else the latest.
    pub hold: Option<Hold>,
}

#[derive(Clone, Debug, PartialEq, Serialize, ToSchema)]
pub struct StageView {
    pub name: MintStage,
    pub state: MintProgress,
    /// In milliseconds.
    pub took: Option<u64>,
}

#[derive(Clone, Debug, PartialEq, Serialize, ToSchema)]
pub struct NamedNeed {
    pub id: NeedId,
    pub title: Text,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Attacks {
    pub passed: usize,
    pub total: usize,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Reading {
    pub field: Text,
    pub value: f64,
    /// In Unix milliseconds.
    pub t: i64,
}

#[derive(Clone, Debug, PartialEq, Serialize, ToSchema)]
pub struct LatestReading {
    pub field: Text,
    pub value: f64,
    pub unit: Text,
    pub threshold: f64,
    pub over: bool,
    pub t: i64,
}
