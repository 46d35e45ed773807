//! What a task makes: the data of each kind of result, and the document that carries it in the log.

use serde::{Deserialize, Serialize};
use serde_json::Value;
use utoipa::ToSchema;

use super::{Need, NeedKind, Source, WebPage};
use crate::{EventId, NeedId, Text, chain::Digest, words};

/// The `content` of an `observe` whose source is `document`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct ResultDocument {
    /// The version of this shape: 1.
    pub result: u32,
    pub need_id: NeedId,
    pub title: Text,
    pub source: Source,
    /// The events that it was made from.
    pub sources: Vec<EventId>,
    /// An A2UI v0.9 tree, as a flat list.
    pub components: Vec<Value>,
    #[serde(flatten)]
    pub made: Made,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(tag = "kind", content = "data", rename_all = "snake_case")]
pub enum Made {
    Place(Places),
    Schedule(Timetable),
    Budget(Budget),
    List(List),
    Draft(Letter),
    Image(Image),
}

words! {
    pub enum ResultKind { Place, Schedule, Budget, List, Draft, Image }
}

impl Made {
    /// A result that says no more than its need does.
    pub fn blank(need: &Need) -> Self {
        match need.kind {
            NeedKind::Place => Self::Place(Places::default()),
            NeedKind::Schedule => Self::Schedule(Timetable { items: Vec::new(), steps: Vec::new() }),
            NeedKind::Budget => Self::Budget(Budget { currency: "minutes".into(), ..Budget::default() }),
            NeedKind::List => Self::List(List::default()),
            NeedKind::Draft => Self::Draft(Letter { subject: need.title.clone(), body: need.title.clone() }),
        }
    }

    /// Whether it gives this person a share to pay, or something to bring.
    pub fn involves(&self, name: &Text) -> bool {
        match self {
            Self::Budget(budget) => budget.rows.iter().any(|row| row.who.as_ref() == Some(name)),
            Self::List(list) => list.items.iter().any(|item| item.who.as_ref() == Some(name)),
            Self::Place(_) | Self::Schedule(_) | Self::Draft(_) | Self::Image(_) => false,
        }
    }

    /// The web pages that a search returned for this result.
    pub fn web(&self) -> &[WebPage] {
        match self {
            Self::Place(Places { web, .. }) | Self::List(List { web, .. }) => web,
            Self::Schedule(_) | Self::Budget(_) | Self::Draft(_) | Self::Image(_) => &[],
        }
    }

    pub fn result_kind(&self) -> ResultKind {
        match self {
            Self::Place(_) => ResultKind::Place,
            Self::Schedule(_) => ResultKind::Schedule,
            Self::Budget(_) => ResultKind::Budget,
            Self::List(_) => ResultKind::List,
            Self::Draft(_) => ResultKind::Draft,
            Self::Image(_) => ResultKind::Image,
        }
    }

    /// The kind of need that this result meets.
    pub fn kind(&self) -> NeedKind {
        match self {
            Self::Place(_) => NeedKind::Place,
            Self::Schedule(_) => NeedKind::Schedule,
            Self::Budget(_) => NeedKind::Budget,
            Self::List(_) => NeedKind::List,
            Self::Draft(_) | Self::Image(_) => NeedKind::Draft,
        }
    }
}

words! {
    /// Where a part of a result came from.
    pub enum Provenance {
        Goal,
        /// A change that someone announced.
        Change,
        Offer,
        Search,
        /// Nobody said it: it is a suggestion.
        Estimate,
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Places {
    pub options: Vec<PlaceOption>,
    /// The name of one of the options.
    pub chosen: Option<Text>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub web: Vec<WebPage>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct PlaceOption {
    pub name: Text,
    pub why: Text,
    /// What to find out before relying on it.
    pub check: Text,
    pub provenance: Provenance,
    /// One that the search returned.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub url: Option<Text>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Timetable {
    pub items: Vec<Appointment>,
    pub steps: Vec<Text>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Appointment {
    pub title: Text,
    /// RFC 3339, with the offset that the room's zone has then.
    pub start: Text,
    pub end: Text,
    /// Empty if nobody has named a place.
    pub r#where: Text,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Budget {
    /// An ISO 4217 code, or `minutes` for a goal with no money in it.
    pub currency: Text,
    /// What there is to spend, or to raise.
    pub amount: Amount,
    pub rows: Vec<BudgetRow>,
    pub how_shared: Text,
    /// The minutes that each task was signed for.
    pub time: Vec<TimeRow>,
    pub time_total: u32,
    /// Rows that nobody has agreed to. They are no part of `total`.
    pub suggested: Vec<BudgetRow>,
    /// The sum of `rows`.
    pub total: Amount,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct BudgetRow {
    pub label: Text,
    pub amount: Amount,
    pub who: Option<Text>,
    pub provenance: Provenance,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct TimeRow {
    pub label: Text,
    pub amount: u32,
    pub provenance: Provenance,
    /// The `commit` event that holds these minutes.
    pub r#ref: EventId,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct List {
    pub items: Vec<ListItem>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub web: Vec<WebPage>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct ListItem {
    pub label: Text,
    pub who: Option<Text>,
    pub provenance: Provenance,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Letter {
    pub subject: Text,
    pub body: Text,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Image {
    /// Null if there is no picture, and `why` then says why.
    pub hash: Option<Digest>,
    pub alt: Text,
    pub prompt: Text,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub width: Option<u32>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub height: Option<u32>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub why: Option<Text>,
    /// The draft's text, to go with the picture.
    pub words: Text,
}

/// Money or minutes, in thousandths, so that sums are exact in every currency. In JSON it is a plain number.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, ToSchema)]
#[schema(value_type = f64)]
pub struct Amount(pub u64);

impl Amount {
    pub const ONE: u64 = 1000;
    /// The largest amount for which a JSON reader's double holds every thousandth.
    pub const MAX: Self = Self(999_999_999_999_999);

    pub const fn whole(units: u64) -> Self {
        Self(units * Self::ONE)
    }
}

impl Serialize for Amount {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match self.0 % Self::ONE {
            0 => serializer.serialize_u64(self.0 / Self::ONE),
            _ => serializer.serialize_f64(self.0 as f64 / Self::ONE as f64),
        }
    }
}

impl<'de> Deserialize<'de> for Amount {
    fn deserialize<D: serde::Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let thousandths = (crate::number::float(deserializer)? * Self::ONE as f64).round();
        let fits = (0.0..=Self::MAX.0 as f64).contains(&thousandths);
        fits.then_some(Self(thousandths as u64)).ok_or_else(|| serde::de::Error::custom("an amount is out of range"))
    }
}
