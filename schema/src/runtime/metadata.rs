//! A caller's own labels on a root, by which it finds that root again.

use std::{collections::BTreeMap, fmt, str::FromStr, sync::Arc};

use serde::{Deserialize, Serialize};
use serde_json::Value;
use utoipa::ToSchema;

use crate::{as_string, lossy_json};

const MAX_KEYS: usize = 16;
const MAX_KEY_BYTES: usize = 64;
const MAX_VALUE_BYTES: usize = 512;

/// Up to 16 keys, each with a string, a number or a boolean.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(transparent)]
#[schema(value_type = BTreeMap<String, Value>)]
pub struct Metadata(Arc<BTreeMap<String, Value>>);

impl Metadata {
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Each key with its value as a filter writes it: a string as it is, and anything else as JSON.
    pub fn pairs(&self) -> impl Iterator<Item = (&str, String)> {
        self.0.iter().map(|(key, value)| (&**key, value.as_str().map_or_else(|| value.to_string(), Into::into)))
    }

    /// Says what is wrong, if it is not small and flat.
    pub fn check(&self) -> Result<(), String> {
        if self.0.len() > MAX_KEYS {
            return Err(format!("metadata has at most {MAX_KEYS} keys"));
        }
        let is_key_byte = |byte: u8| byte.is_ascii_alphanumeric() || b"_-.:".contains(&byte);
        for (key, value) in self.0.iter() {
            if !(1..=MAX_KEY_BYTES).contains(&key.len()) || !key.bytes().all(is_key_byte) {
                return Err(format!(
                    "a metadata key is 1 to {MAX_KEY_BYTES} ASCII letters, digits and marks among _ - . :"
                ));
            }
            if !(value.is_string() || value.is_number() || value.is_boolean()) {
                return Err(format!("metadata.{key} must be a string, a number or a boolean"));
            }
        }
        if self.pairs().any(|(_, value)| value.len() > MAX_VALUE_BYTES) {
            return Err(format!("a metadata value is at most {MAX_VALUE_BYTES} bytes"));
        }
        Ok(())
    }
}

/// The values that a root's metadata must have. As one query parameter it is a JSON object.
#[derive(Clone)]
pub struct MetadataFilter(pub Metadata);

impl FromIterator<(String, String)> for MetadataFilter {
    fn from_iter<I: IntoIterator<Item = (String, String)>>(pairs: I) -> Self {
        Self(Metadata(Arc::new(pairs.into_iter().map(|(key, value)| (key, value.into())).collect())))
    }
}

impl fmt::Display for MetadataFilter {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&serde_json::to_string(&self.0).expect("metadata is plain data"))
    }
}

impl FromStr for MetadataFilter {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let metadata: Metadata = lossy_json::from_str(text).map_err(|_| "write meta.KEY=value, or a JSON object")?;
        metadata.check().map(|()| Self(metadata))
    }
}
as_string!(MetadataFilter);
