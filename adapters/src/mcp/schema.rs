//! Rewrites a tool's input schema in the part of JSON Schema that providers agree on.
//!
//! A provider refuses the whole request for one schema that it dislikes. So a new schema is built from the keywords that are
//! known to be safe, with every `$ref` written out. It may allow more than the original, which the tool's server still checks.

mod combine;
mod keywords;
mod references;
#[cfg(test)]
mod tests;

use serde_json::{Value, json};

pub use self::keywords::add_note;
use self::{
    combine::{flatten, merge, union},
    keywords::{Schema, allows, entries, fill_in, list, plain_keywords},
    references::References,
};

/// Every request carries each schema, and references that are written out can multiply its size.
const MAX_BYTES: usize = 64 << 10;
/// How many levels below the top are described. The strictest providers take ten levels in all.
const MAX_DEPTH: usize = 9;
/// A schema that is too large is tried with fewer levels, down to the arguments alone.
const MIN_DEPTH: usize = 1;
/// Bounds the stack, which `$ref` and `allOf` use without adding a level.
const MAX_NESTING: usize = 64;
/// Bounds the work of one attempt, since parts that add no bytes still take time. See [`cost`].
const MAX_COST: usize = 200_000;

pub const TOO_LARGE: &str = "its inputSchema is over 64 kB";

struct TooLarge;

/// A schema of an object with no choice at its top, or why there is none.
pub fn simplify(original: &Schema) -> Result<Value, String> {
    let root = Value::Object(original.clone());
    let references = References::new(&root);
    if root["$ref"].as_str().is_some_and(|reference| references.resolve(reference).is_none()) {
        return Err("its inputSchema refers to a schema that it does not hold".into());
    }
    let attempt = |max_depth| {
        let mut builder = Builder {
            references: &references,
            max_depth,
            bytes_left: MAX_BYTES,
            cost_left: MAX_COST,
            enclosing: Vec::new(),
        };
        Some(finish(builder.build(&root, 0).ok()?)).filter(|finished| finished.as_ref().map_or(true, fits))
    };
    // An attempt that is too large costs the most, so the search goes up from the fewest levels and meets only one more.
    attempt(MAX_DEPTH).or_else(|| (MIN_DEPTH..MAX_DEPTH).map_while(attempt).last()).ok_or(TOO_LARGE)?
}

pub fn fits(schema: &Value) -> bool {
    schema.to_string().len() <= MAX_BYTES
}

/// Gives the top the form that providers insist on.
fn finish(mut schema: Schema) -> Result<Value, String> {
    if !allows(&schema, "object") {
        return Err("its inputSchema does not describe an object".into());
    }
    if let Some(values) = schema.remove("enum") {
        add_note(&mut schema, &format!("Give one of {values}."));
    }
    schema
        .retain(|keyword, _| matches!(&**keyword, "description" | "properties" | "required" | "additionalProperties"));
    schema.insert("type".into(), "object".into());
    schema.entry("properties").or_insert(json!({}));
    Ok(fill_in(schema))
}

struct Builder<'a> {
    references: &'a References<'a>,
    max_depth: usize,
    bytes_left: usize,
    cost_left: usize,
    /// The schemas being built, from the top down. A reference to one of them would never end.
    enclosing: Vec<&'a Value>,
}

impl<'a> Builder<'a> {
    fn build(&mut self, original: &'a Value, depth: usize) -> Result<Schema, TooLarge> {
        self.cost_left = self.cost_left.checked_sub(cost(original)).ok_or(TooLarge)?;
        let mut schema = plain_keywords(original);
        self.spend(serde_json::to_vec(&schema).map_or(0, |json| json.len()))?;
        if self.enclosing.iter().any(|outer| std::ptr::eq(*outer, original)) {
            schema.retain(|keyword, _| keyword == "type");
            if depth > 0 {
                let name = original["title"].as_str().unwrap_or("value");
                add_note(&mut schema, &format!("Has the same form as the {name} that holds it."));
            }
            return Ok(schema);
        }
        if self.enclosing.len() == MAX_NESTING {
            return Ok(schema);
        }
        self.enclosing.push(original);
        if depth < self.max_depth {
            self.add_properties(&mut schema, original, depth + 1)?;
            self.add_items(&mut schema, original, depth + 1)?;
            self.add_choices(&mut schema, original, depth)?;
        }
        let referred = original["$ref"].as_str().and_then(|reference| self.references.resolve(reference));
        for part in referred.into_iter().chain(list(&original["allOf"])) {
            merge(&mut schema, self.build(part, depth)?);
        }
        self.enclosing.pop();
        Ok(schema)
    }

    fn spend(&mut self, bytes: usize) -> Result<(), TooLarge> {
        self.bytes_left = self.bytes_left.checked_sub(bytes).ok_or(TooLarge)?;
        Ok(())
    }

    fn build_each(
        &mut self,
        originals: impl Iterator<Item = &'a Value>,
        depth: usize,
    ) -> Result<Vec<Schema>, TooLarge> {
        originals.filter(|original| **original != false).map(|original| self.build(original, depth)).collect()
    }

    fn add_properties(&mut self, schema: &mut Schema, original: &'a Value, depth: usize) -> Result<(), TooLarge> {
        let mut required: Vec<_> = list(&original["required"]).filter_map(Value::as_str).collect();
        let mut properties = Schema::new();
        for (name, property) in entries(&original["properties"]).filter(|(_, property)| **property != false) {
            self.spend(name.len() + r#""":,"#.len())?;
            properties.insert(name.clone(), self.build(property, depth)?.into());
            // Draft 3 marks the property itself.
            if property["required"] == true {
                required.push(name);
            }
        }
        if !properties.is_empty() {
            schema.insert("properties".into(), properties.into());
        }
        if !required.is_empty() {
            self.spend(required.iter().map(|name| name.len() + 1).sum())?;
            schema.insert("required".into(), required.into());
        }
        let additional = &original["additionalProperties"];
        let by_pattern = entries(&original["patternProperties"]).map(|(_, property)| property);
        let others = self.build_each(by_pattern.chain(additional.is_object().then_some(additional)), depth + 1)?;
        if *additional == true || (*additional == false && others.is_empty()) {
            schema.insert("additionalProperties".into(), additional.clone());
        } else if !others.is_empty() {
            schema.insert("additionalProperties".into(), union(others).into());
        }
        Ok(())
    }

    /// A tuple becomes a list of any of its parts, since each provider refuses one of the two ways to write it.
    fn add_items(&mut self, schema: &mut Schema, original: &'a Value, depth: usize) -> Result<(), TooLarge> {
        let items = &original["items"];
        let parts = self.build_each(list(&original["prefixItems"]).chain(list(items)), depth + 1)?;
        if parts.iter().any(|part| *part != parts[0]) {
            add_note(schema, "Its items follow the order of the choices.");
        }
        let rest =
            self.build_each([items, &original["additionalItems"]].into_iter().filter(|rest| rest.is_object()), depth)?;
        if !(parts.is_empty() && rest.is_empty()) {
            schema.insert("items".into(), union([parts, rest].concat()).into());
        }
        Ok(())
    }

    fn add_choices(&mut self, schema: &mut Schema, original: &'a Value, depth: usize) -> Result<(), TooLarge> {
        if depth > 0 {
            let choices = self.build_each(list(&original["anyOf"]).chain(list(&original["oneOf"])), depth + 1)?;
            if !choices.is_empty() {
                merge(schema, union(choices));
            }
            return Ok(());
        }
        for keyword in ["anyOf", "oneOf"] {
            merge(schema, flatten(self.build_each(list(&original[keyword]), 0)?));
        }
        // An argument that only a condition names must still be offered.
        let conditional = [&original["then"], &original["else"]].into_iter().filter(|part| part.is_object());
        let dependent = entries(&original["dependentSchemas"]).map(|(_, part)| part);
        for mut part in self.build_each(conditional.chain(dependent), 0)? {
            let Some(Value::Object(mut properties)) = part.remove("properties") else { continue };
            properties.retain(|name, _| schema.get("properties").is_none_or(|known| known.get(name).is_none()));
            merge(schema, Schema::from_iter([("properties".into(), properties.into())]));
        }
        Ok(())
    }
}

/// The work of reading a schema without those within it, in units of about one keyword or one item of a list.
fn cost(original: &Value) -> usize {
    const PER_SCHEMA: usize = 16;
    const BYTES_PER_UNIT: usize = 16;
    let breadth = |value: &Value| match value {
        Value::Array(items) => items.len(),
        Value::Object(fields) => fields.len(),
        Value::String(text) => text.len() / BYTES_PER_UNIT,
        _ => 0,
    };
    PER_SCHEMA + breadth(original) + entries(original).map(|(_, value)| breadth(value)).sum::<usize>()
}
