//! How a snapshot writes the values that JSON has no form for. Each module is for `#[serde(with)]`.

/// A map whose keys are not strings, as a list of pairs in the order of the keys.
pub mod pairs {
    use std::{borrow::Borrow, collections::BTreeMap};

    use serde::{Deserialize, Deserializer, Serialize, Serializer};

    pub fn serialize<K: Serialize, V: Serialize, S: Serializer>(
        map: &impl Borrow<BTreeMap<K, V>>,
        serializer: S,
    ) -> Result<S::Ok, S::Error> {
        serializer.collect_seq(map.borrow())
    }

    pub fn deserialize<'de, K, V, M, D>(deserializer: D) -> Result<M, D::Error>
    where
        K: Deserialize<'de> + Ord,
        V: Deserialize<'de>,
        M: Borrow<BTreeMap<K, V>> + From<BTreeMap<K, V>>,
        D: Deserializer<'de>,
    {
        Ok(BTreeMap::from_iter(Vec::<(K, V)>::deserialize(deserializer)?).into())
    }
}

/// A time zone, as its IANA name.
pub mod zone_name {
    use jiff::tz::TimeZone;
    use serde::{Deserialize, Deserializer, Serializer, de::Error};

    pub fn serialize<S: Serializer>(zone: &TimeZone, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(zone.iana_name().unwrap_or("Etc/Unknown"))
    }

    pub fn deserialize<'de, D: Deserializer<'de>>(deserializer: D) -> Result<TimeZone, D::Error> {
        TimeZone::get(&String::deserialize(deserializer)?).map_err(D::Error::custom)
    }
}
