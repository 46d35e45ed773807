//! What Wardroom stores and sends: ids, records, events, refusals and the SQL that holds them.
//!
//! This crate is internal and has no stable API. It knows no behaviour and does no I/O.

pub mod actions;
pub mod body;
pub mod chain;
pub mod ids;
pub mod json_schema;
pub mod lossy_json;
pub mod notice;
pub mod number;
pub mod people;
pub mod refusal;
pub mod room;
pub mod routine;
pub mod runtime;
pub mod search;
pub mod spend;
pub mod time;
pub mod token;
pub mod unit;

pub use body::Body;
pub use ids::*;
pub use refusal::Refusal;
pub use time::Timestamp;

/// The SQL that takes a database from each format version to the next. A database's `user_version` counts those it has had.
pub const MIGRATIONS: &[&str] =
    &[include_str!("../migrations/0001_initial.sql"), include_str!("../migrations/0002_format_2.sql")];

/// The components of which a result's tree may be made.
pub const A2UI_CATALOG: &str = include_str!("../a2ui-catalog.json");

/// Gives a type with `Display` and `FromStr` that text as its JSON form and schema.
macro_rules! as_string {
    ($name:ident) => {
        impl serde::Serialize for $name {
            fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
                serializer.collect_str(self)
            }
        }
        impl<'de> serde::Deserialize<'de> for $name {
            fn deserialize<D: serde::Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
                String::deserialize(deserializer)?.parse().map_err(serde::de::Error::custom)
            }
        }
        impl std::fmt::Debug for $name {
            fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                std::fmt::Display::fmt(self, f)
            }
        }
        impl utoipa::PartialSchema for $name {
            fn schema() -> utoipa::openapi::RefOr<utoipa::openapi::Schema> {
                <String as utoipa::PartialSchema>::schema()
            }
        }
        impl utoipa::ToSchema for $name {}
    };
}
pub(crate) use as_string;

/// Declares an array of bytes that is written in hexadecimal.
macro_rules! hex_bytes {
    ($(#[$meta:meta])* $name:ident, $length:literal) => {
        $(#[$meta])*
        #[derive(Clone, Copy, PartialEq, Eq)]
        pub struct $name(pub [u8; $length]);

        impl std::fmt::Display for $name {
            fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                let mut digits = [0; 2 * $length];
                hex::encode_to_slice(self.0, &mut digits).expect("each byte has two digits");
                f.write_str(str::from_utf8(&digits).expect("hexadecimal is ASCII"))
            }
        }
        impl std::str::FromStr for $name {
            type Err = hex::FromHexError;
            fn from_str(text: &str) -> Result<Self, Self::Err> {
                hex::FromHex::from_hex(text).map(Self)
            }
        }
        $crate::as_string!($name);
    };
}
pub(crate) use hex_bytes;

/// Declares an enum whose variants are `snake_case` words in JSON, in SQL and on screen.
macro_rules! words {
    ($(#[$meta:meta])* pub enum $name:ident { $($body:tt)* }) => {
        $(#[$meta])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
        #[derive(serde::Serialize, serde::Deserialize, utoipa::ToSchema)]
        #[derive(strum::Display, strum::EnumString, strum::IntoStaticStr, strum::VariantArray)]
        #[serde(rename_all = "snake_case")]
        #[strum(serialize_all = "snake_case")]
        pub enum $name { $($body)* }

        impl $name {
            pub const ALL: &'static [Self] = <Self as strum::VariantArray>::VARIANTS;

            pub fn as_str(self) -> &'static str {
                self.into()
            }
        }
    };
}
pub(crate) use words;

/// Reads null like a field that was left out, since many languages write an empty list or text that way.
pub(crate) fn or_default<'de, D, T>(deserializer: D) -> Result<T, D::Error>
where
    D: serde::Deserializer<'de>,
    T: serde::Deserialize<'de> + Default,
{
    <Option<T> as serde::Deserialize>::deserialize(deserializer).map(Option::unwrap_or_default)
}
