//! A story's labels: names for its assignments (and through them their threads, cards and effects), for a room's
//! people, and for values that its steps returned.

use std::collections::BTreeMap;

use serde_json::Value;
use wardroom_schema::{
    AssignmentId, RootId, ThreadId, UnitId, WaitId,
    runtime::{Card, Effect, TurnStep},
};
use wardroom_store::Store;
use wardroom_tree::Tree;

use super::fields::parse;
use crate::whole::whole_history;

pub struct Labels {
    store: Store,
    ids: BTreeMap<String, AssignmentId>,
    values: BTreeMap<String, Value>,
}

/// A label's name, and what follows its slash.
fn split_number(label: &str) -> (&str, Option<&str>) {
    label.split_once('/').map_or((label, None), |(name, number)| (name, Some(number)))
}

impl Labels {
    pub fn new(store: Store) -> Self {
        Self { store, ids: BTreeMap::new(), values: BTreeMap::new() }
    }

    fn check_free(&self, name: &str) -> Result<(), String> {
        if name.contains(['/', '.', ' ', '}']) || self.ids.contains_key(name) || self.values.contains_key(name) {
            return Err(format!("{name:?} cannot be a label: it is taken, or holds a slash, dot, space or brace"));
        }
        Ok(())
    }

    /// Binds a label to a whole value.
    pub fn bind_value(&mut self, name: String, value: Value) -> Result<(), String> {
        self.check_free(&name)?;
        self.values.insert(name, value);
        Ok(())
    }

    /// The value at `label.field.field`, if the label is bound to a value.
    fn value(&self, path: &str) -> Result<Option<&Value>, String> {
        let (label, fields) = path.split_at(path.find('.').unwrap_or(path.len()));
        let Some(kept) = self.values.get(label) else { return Ok(None) };
        kept.pointer(&fields.replace('.', "/")).map(Some).ok_or(format!("there is no {path} in {kept}"))
    }

    /// Binds labels to the assignments in a step's answer: its `id`, or else each of its receipts.
    pub fn bind(&mut self, names: Vec<String>, answer: &Value) -> Result<(), String> {
        let named = match answer.get("receipts").and_then(Value::as_array) {
            Some(receipts) if answer.get("id").is_none() => receipts.as_slice(),
            _ => std::slice::from_ref(answer),
        };
        if names.len() != named.len() {
            return Err(format!("`as` has {} labels, and the step gave {} assignments", names.len(), named.len()));
        }
        for (name, named) in names.into_iter().zip(named) {
            let id = parse(named["id"].clone()).map_err(|_| "this step gives no assignment for `as` to name")?;
            self.check_free(&name)?;
            self.ids.insert(name, id);
        }
        Ok(())
    }

    /// The labelled assignment, and the number that follows a slash.
    fn split(&self, label: &str) -> Result<(AssignmentId, Option<u32>), String> {
        let (name, number) = split_number(label);
        let unknown = || format!("there is no label {label:?}; so far there are {:?}", Vec::from_iter(self.ids.keys()));
        Ok((*self.ids.get(name).ok_or_else(unknown)?, number.map(str::parse).transpose().map_err(|_| unknown())?))
    }

    /// The unit that a label names. `L/2` is the second unit that was selected for that plan.
    pub fn unit(&self, label: &str) -> Result<UnitId, String> {
        let (name, number) = split_number(label);
        let unknown = || format!("{label:?} names no unit");
        let id: UnitId = parse(self.values.get(name).ok_or_else(unknown)?["id"].clone()).map_err(|_| unknown())?;
        Ok(UnitId { n: number.map_or(Ok(id.n), str::parse).map_err(|_| unknown())?, ..id })
    }

    fn tree(&self, root: RootId) -> Result<Tree, String> {
        whole_history(&self.store, root).and_then(|history| history.fold(None)).map_err(|fault| fault.to_string())
    }

    /// The labelled assignment, with its current tree. An assignment's id is also accepted as a label.
    pub fn locate(&self, label: &str) -> Result<(AssignmentId, Tree), String> {
        let (id, number) = label.parse().map(|id| (id, None)).or_else(|_| self.split(label))?;
        let (id, tree) = (AssignmentId { n: number.unwrap_or(id.n), ..id }, self.tree(id.root)?);
        tree.find(id).map_err(|_| format!("there is no assignment {label:?}"))?;
        Ok((id, tree))
    }

    pub fn assignment(&self, label: &str) -> Result<AssignmentId, String> {
        Ok(self.locate(label)?.0)
    }

    pub fn thread(&self, label: &str) -> Result<ThreadId, String> {
        self.locate(label).map(|(id, tree)| tree.node(id.n).work.assignee.thread_id)
    }

    /// An assignment's oldest open card, or else its latest.
    pub fn card(&self, label: &str) -> Result<Card, String> {
        let (id, number) = self.split(label)?;
        let tree = self.tree(id.root)?;
        let number = number.or(tree.node(id.n).open_cards.first().copied());
        let mut cards = tree.cards.into_iter().rev().map(|raised| raised.card);
        let card = cards.find(|card| number.map_or(card.assignment_id == id, |n| card.id.n == n));
        card.ok_or(format!("{label:?} names no card"))
    }

    /// An assignment's latest effect.
    pub fn effect(&self, label: &str) -> Result<Effect, String> {
        let (id, number) = self.split(label)?;
        let mut effects = self.tree(id.root)?.effects.into_iter().rev();
        let effect = effects.find(|effect| number.map_or(effect.assignment_id == id, |n| effect.id.n == n));
        effect.ok_or(format!("{label:?} names no effect"))
    }

    /// An assignment's latest step.
    pub fn step(&self, label: &str) -> Result<TurnStep, String> {
        let (id, number) = self.split(label)?;
        let mut steps = self.tree(id.root)?.steps.into_iter().rev().map(|record| record.step);
        let step = steps.find(|step| number.map_or(step.assignment_id == id, |n| step.id.n == n));
        step.ok_or(format!("{label:?} names no step"))
    }

    /// An assignment's latest wait.
    fn wait(&self, label: &str) -> Result<WaitId, String> {
        let (id, tree) = self.locate(label)?;
        let set = tree.waits.iter().rfind(|set| set.wait.assignment_id == id);
        set.map(|set| set.wait.id).ok_or(format!("{label:?} set no wait"))
    }

    /// The name of an assignment in failure messages.
    pub fn name(&self, id: AssignmentId) -> String {
        let exact = self.ids.iter().find(|(_, known)| **known == id).map(|(name, _)| name.clone());
        let kin = || self.ids.iter().find(|(_, known)| known.root == id.root);
        exact.or_else(|| kin().map(|(name, _)| format!("{name}/{}", id.n))).unwrap_or_else(|| id.to_string())
    }

    /// Puts ids in place of `${label}`, `${label.thread}`, `${label.card}` and `${label.wait}` in every text of a step.
    /// A text that is only a reference to a bound value becomes that value, of whatever type.
    pub fn substitute(&self, value: &mut Value) -> Result<(), String> {
        match value {
            Value::String(text) => {
                let name = text.strip_prefix("${").and_then(|rest| rest.strip_suffix('}'));
                *value = match name.filter(|name| !name.contains('}')).map_or(Ok(None), |name| self.value(name))? {
                    Some(kept) => kept.clone(),
                    None => self.substitute_text(text)?.into(),
                };
                Ok(())
            }
            Value::Array(items) => items.iter_mut().try_for_each(|item| self.substitute(item)),
            Value::Object(fields) => fields.values_mut().try_for_each(|item| self.substitute(item)),
            Value::Null | Value::Bool(_) | Value::Number(_) => Ok(()),
        }
    }

    fn substitute_text(&self, mut text: &str) -> Result<String, String> {
        let mut filled = String::new();
        while let Some((before, rest)) = text.split_once("${") {
            let (name, after) = rest.split_once('}').ok_or("a ${ is never closed; write ${$}{ for those signs")?;
            filled += before;
            filled += &match name.split_once('.') {
                _ if let Some(kept) = self.value(name)? => kept.as_str().map_or(kept.to_string(), Into::into),
                None if name == "$" => name.into(),
                None => self.assignment(name)?.to_string(),
                Some((label, "thread")) => self.thread(label)?.to_string(),
                Some((label, "card")) => self.card(label)?.id.to_string(),
                Some((label, "wait")) => self.wait(label)?.to_string(),
                Some((_, part)) => return Err(format!("a label has a .thread, a .card and a .wait, and no .{part}")),
            };
            text = after;
        }
        Ok(filled + text)
    }
}
