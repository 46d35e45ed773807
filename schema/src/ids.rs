//! Ids and names. Everything inside a tree carries its root's ULID, so an id alone finds the actor that owns it.

use std::{
    borrow::Borrow,
    fmt::{self, Write},
    ops::Deref,
    str::FromStr,
    sync::Arc,
};

use arrayvec::ArrayString;
use ulid::{ULID_LEN, Ulid};

use crate::as_string;

#[derive(Debug, PartialEq, thiserror::Error)]
#[error("not the id of {0}")]
pub struct BadId(&'static str);

/// Writes `prefix`, the ULID and, unless it is 0, `-n`. Ids are in every event, row and answer, so each is written in one
/// piece, which spares a `String` from growing twice.
fn write_id(f: &mut fmt::Formatter<'_>, prefix: &str, ulid: Ulid, n: u32) -> fmt::Result {
    let mut id = ArrayString::<48>::new();
    id.push_str(prefix);
    id.push_str(ulid.array_to_str(&mut [0; ULID_LEN]));
    if n > 0 {
        write!(id, "-{n}")?;
    }
    f.write_str(&id)
}

macro_rules! prefixed_id {
    (@write $f:ident, $prefix:literal, Ulid, $ulid:expr) => { write_id($f, $prefix, $ulid, 0) };
    (@write $f:ident, $prefix:literal, u32, $n:expr) => { write!($f, concat!($prefix, "{}"), $n) };
    ($(#[$meta:meta])* $name:ident($inner:tt), $prefix:literal, $what:literal) => {
        $(#[$meta])*
        #[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
        pub struct $name(pub $inner);

        impl fmt::Display for $name {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                prefixed_id!(@write f, $prefix, $inner, self.0)
            }
        }
        impl FromStr for $name {
            type Err = BadId;
            fn from_str(text: &str) -> Result<Self, BadId> {
                text.strip_prefix($prefix).and_then(|rest| rest.parse().ok()).map(Self).ok_or(BadId($what))
            }
        }
        as_string!($name);
    };
}

prefixed_id!(
    /// A tree's stream. It is written like the id of the tree's first assignment.
    RootId(Ulid), "as_", "a root"
);
prefixed_id!(ThreadId(Ulid), "th_", "a thread");
prefixed_id!(RoomId(Ulid), "rm_", "a room");
prefixed_id!(
    /// The stream of one request to ship. It is written like the id of its lone unit, or of its plan.
    ShipmentId(Ulid), "un_", "a shipment"
);
prefixed_id!(EventId(Ulid), "ev_", "an event");
prefixed_id!(TokenId(Ulid), "tk_", "a token");

prefixed_id!(
    /// The `n`th seat taken in a room, from 1. A seat that was left is never taken again.
    SeatId(u32), "st_", "a seat"
);
prefixed_id!(
    /// The `n`th need of a room, from 1. A task has the id of its need.
    NeedId(u32), "nd_", "a need"
);
prefixed_id!(
    /// The `n`th time slot of a room, from 1.
    SlotId(u32), "sl_", "a slot"
);
prefixed_id!(
    /// The `n`th plan proposed in a room, from 1.
    PlanId(u32), "pl_", "a plan"
);
prefixed_id!(
    /// The `n`th device minted in a room, from 1.
    DeviceId(u32), "dv_", "a device"
);

macro_rules! tree_id {
    ($(#[$meta:meta])* $name:ident, $prefix:literal, $what:literal) => {
        $(#[$meta])*
        #[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
        pub struct $name {
            pub root: RootId,
            pub n: u32,
        }

        impl fmt::Display for $name {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                write_id(f, $prefix, self.root.0, self.n)
            }
        }
        impl FromStr for $name {
            type Err = BadId;
            fn from_str(text: &str) -> Result<Self, BadId> {
                let (root, n) = text.strip_prefix($prefix).and_then(numbered).ok_or(BadId($what))?;
                Ok(Self { root, n })
            }
        }
        as_string!($name);
    };
}

fn numbered(text: &str) -> Option<(RootId, u32)> {
    let (ulid, n) = text.split_once('-').unwrap_or((text, "0"));
    Some((RootId(ulid.parse().ok()?), n.parse().ok()?))
}

tree_id!(
    /// The `n`th assignment of a tree; the root is number 0.
    AssignmentId, "as_", "an assignment"
);
tree_id!(
    /// The `n`th turn started in a tree, from 1.
    TurnId, "tn_", "a turn"
);
tree_id!(
    /// The `n`th effect of a shipment, or the `n`th step of a tree, which is outward. Both count from 1.
    EffectId, "ef_", "an effect"
);
tree_id!(
    /// The `n`th card raised in a tree, from 1. A question's id is its card's.
    CardId, "cd_", "a card"
);
tree_id!(
    /// The inbox item that a tree's `n`th event wrote.
    ItemId, "in_", "an inbox item"
);
tree_id!(
    /// The `n`th wait set in a tree, from 1.
    WaitId, "wt_", "a wait"
);

tree_id!(
    /// The `n`th unit of a shipment, whose ULID `root` holds. A lone unit, or a plan itself, is number 0.
    UnitId, "un_", "a unit"
);

/// The `n`th step of a tree, from 1. An outward step is an effect, and has that effect's id.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct StepId {
    pub root: RootId,
    pub n: u32,
    pub outward: bool,
}

impl StepId {
    pub fn effect(self) -> Option<EffectId> {
        self.outward.then_some(EffectId { root: self.root, n: self.n })
    }
}

impl From<EffectId> for StepId {
    fn from(EffectId { root, n }: EffectId) -> Self {
        Self { root, n, outward: true }
    }
}

impl fmt::Display for StepId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.effect() {
            Some(effect) => effect.fmt(f),
            None => write_id(f, "sp_", self.root.0, self.n),
        }
    }
}

impl FromStr for StepId {
    type Err = BadId;
    fn from_str(text: &str) -> Result<Self, BadId> {
        match text.strip_prefix("sp_").and_then(numbered) {
            Some((root, n)) => Ok(Self { root, n, outward: false }),
            None => text.parse::<EffectId>().map(Self::from).map_err(|_| BadId("a step")),
        }
    }
}
as_string!(StepId);

impl ShipmentId {
    pub fn unit(self, n: u32) -> UnitId {
        UnitId { root: RootId(self.0), n }
    }
}

impl UnitId {
    pub fn shipment(self) -> ShipmentId {
        ShipmentId(self.root.0)
    }
}

impl RootId {
    pub fn assignment(self) -> AssignmentId {
        AssignmentId { root: self, n: 0 }
    }
}

macro_rules! shared_text {
    ($(#[$meta:meta])* $name:ident) => {
        $(#[$meta])*
        #[derive(Clone, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
        #[derive(serde::Serialize, serde::Deserialize, utoipa::ToSchema)]
        #[serde(transparent)]
        #[schema(value_type = String)]
        pub struct $name(Arc<str>);

        impl Deref for $name {
            type Target = str;
            fn deref(&self) -> &str {
                &self.0
            }
        }
        impl Borrow<str> for $name {
            fn borrow(&self) -> &str {
                &self.0
            }
        }
        impl From<&str> for $name {
            fn from(text: &str) -> Self {
                Self(text.into())
            }
        }
        impl From<String> for $name {
            fn from(text: String) -> Self {
                Self(text.into())
            }
        }
        impl fmt::Display for $name {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                self.0.fmt(f)
            }
        }
        impl fmt::Debug for $name {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                self.0.fmt(f)
            }
        }
    };
}

shared_text!(
    /// A bot's name in the configuration.
    BotId
);
shared_text!(
    /// A person is known by name, so all tokens of one name are one person's.
    Person
);
shared_text!(
    /// Text that is cheap to clone.
    Text
);

impl Person {
    const OPERATOR: &str = "operator";

    /// The person whom the operator's token acts as.
    pub fn operator() -> Self {
        Self::OPERATOR.into()
    }

    pub fn is_operator(&self) -> bool {
        &**self == Self::OPERATOR
    }

    /// The issuer whose customers have names like this one: `shop` for `shop/42`.
    pub fn issuer(&self) -> Option<&str> {
        self.split_once('/').map(|(issuer, _)| issuer)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn ids_round_trip_and_keep_their_kinds_apart() {
        let root = RootId(Ulid::from_parts(5, 7));
        let child = AssignmentId { root, n: 12 };
        assert_eq!(root.assignment().to_string(), root.to_string());
        assert_eq!(child.to_string().parse(), Ok(child));
        let last = AssignmentId { root, n: u32::MAX };
        assert_eq!(last.to_string(), "as_00000000050000000000000007-4294967295");
        assert!(child.to_string().parse::<RootId>().is_err());
        assert!(child.to_string().parse::<TurnId>().is_err());
        assert!(format!("{child}-1").parse::<AssignmentId>().is_err());
    }
}
