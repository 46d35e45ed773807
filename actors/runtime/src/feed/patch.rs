//! Writing a JSON Patch whose lists slide. A general diff compares arrays by index, and would rewrite every item of a
//! full window for each new one.

use std::{collections::BTreeSet, fmt::Display};

use serde::Serialize;
use serde_json::json;

/// A JSON Patch, with each operation already serialised.
#[derive(Default)]
pub struct Patch(pub Vec<String>);

impl Patch {
    pub fn replace(&mut self, path: &str, value: impl Serialize) {
        self.0.push(json!({"op": "replace", "path": path, "value": value}).to_string());
    }

    pub fn diff<T: Serialize + PartialEq>(&mut self, path: &str, old: &T, new: &T) {
        if old == new {
            return;
        }
        for operation in json_patch::diff(&json!(old), &json!(new)).0 {
            let within = format!("{path}{}", operation.path());
            let mut operation = json!(operation);
            operation["path"] = within.into();
            self.0.push(operation.to_string());
        }
    }

    /// Drops items from the start of a list, and adds some to its end.
    pub fn slide(&mut self, path: &str, dropped: usize, added: impl Iterator<Item: Display>) {
        self.0.extend((0..dropped).map(|_| format!(r#"{{"op":"remove","path":"{path}/0"}}"#)));
        self.0.extend(added.map(|value| format!(r#"{{"op":"add","path":"{path}/-","value":{value}}}"#)));
    }

    /// As `diff_window`, for a list that may lose items anywhere.
    pub fn diff_list<T: Serialize + PartialEq, K: Ord>(
        &mut self,
        path: &str,
        old: Vec<T>,
        new: Vec<T>,
        key: impl Fn(&T) -> K,
    ) {
        let staying: BTreeSet<_> = new.iter().map(&key).collect();
        let mut kept = Vec::new();
        for item in old {
            if staying.contains(&key(&item)) {
                kept.push(item);
            } else {
                self.0.push(format!(r#"{{"op":"remove","path":"{path}/{}"}}"#, kept.len()));
            }
        }
        self.diff_window(path, kept, new, key);
    }

    /// Diffs a list that loses items at its start and gains them at its end, and whose items may change in place.
    pub fn diff_window<T: Serialize + PartialEq, K: PartialEq>(
        &mut self,
        path: &str,
        old: Vec<T>,
        new: Vec<T>,
        key: impl Fn(&T) -> K,
    ) {
        let first = new.first().map(&key);
        let dropped = old.iter().position(|item| Some(key(item)) == first).unwrap_or(old.len());
        let kept = &old[dropped..];
        if kept.len() > new.len() || (kept.is_empty() && !old.is_empty()) {
            return self.replace(path, new);
        }
        self.slide(path, dropped, new[kept.len()..].iter().map(|item| json!(item)));
        for (n, (old, new)) in kept.iter().zip(&new).enumerate().filter(|(_, (old, new))| old != new) {
            self.diff(&format!("{path}/{n}"), old, new);
        }
    }
}
