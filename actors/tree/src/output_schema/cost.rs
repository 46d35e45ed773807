//! Bounding a validation before it runs. The validator cannot be interrupted, and references let a short schema ask for
//! exponential work. So a dry run first counts every step that the validator might take, and gives up at a limit.

use regex::RegexBuilder;
use serde_json::{Map, Value};

/// Roughly the subschemas that are applied to values in one validation.
const MAX_STEPS: usize = 400_000;
/// Subschemas within each other, which bounds the validator's stack.
const MAX_NESTING: usize = 96;
const MAX_PATTERNS: usize = 64;
/// The sizes that a compiled pattern may have, each with the steps that it takes for a byte of text.
const PATTERN_CLASSES: [(usize, usize); 3] = [(8 << 10, 1), (64 << 10, 8), (256 << 10, 32)];
const TEXT_BYTES_PER_STEP: usize = 256;

/// The keywords whose subschemas apply to the value itself, to its items, and to its fields.
const IN_PLACE: [&str; 7] = ["allOf", "anyOf", "oneOf", "not", "if", "then", "else"];
const ON_ITEMS: [&str; 5] = ["items", "prefixItems", "additionalItems", "contains", "unevaluatedItems"];
const ON_FIELDS: [&str; 2] = ["additionalProperties", "unevaluatedProperties"];

pub(super) struct CostEstimator<'a> {
    root: &'a Value,
    patterns: usize,
    /// The steps for a byte of text under the schema's largest pattern.
    pattern_steps: usize,
}

/// A keyword's one subschema, or each of its list.
fn subschemas<'a>(schema: &'a Map<String, Value>, keywords: &'a [&str]) -> impl Iterator<Item = &'a Value> {
    let values = keywords.iter().filter_map(|keyword| schema.get(*keyword));
    values.flat_map(|value| value.as_array().map_or(std::slice::from_ref(value), Vec::as_slice))
}

/// The subschemas in a keyword's object.
fn named_subschemas<'a>(schema: &'a Map<String, Value>, keyword: &str) -> impl Iterator<Item = &'a Value> + use<'a> {
    schema.get(keyword).and_then(Value::as_object).into_iter().flat_map(Map::values)
}

fn children(value: &Value) -> impl Iterator<Item = &Value> {
    value.as_array().into_iter().flatten().chain(value.as_object().into_iter().flat_map(Map::values))
}

/// The steps in reading all of a value.
fn deep_size(value: &Value) -> usize {
    1 + value.as_str().map_or(0, str::len) / TEXT_BYTES_PER_STEP + children(value).map(deep_size).sum::<usize>()
}

/// The validator would pass over the bounds of a number that no double can hold.
fn has_infinite_number(value: &Value) -> bool {
    value.is_number() && value.as_f64().is_none() || children(value).any(has_infinite_number)
}

impl<'a> CostEstimator<'a> {
    /// Fails for a schema whose cost a dry run could not follow.
    pub fn new(root: &'a Value) -> Result<Self, String> {
        let mut estimator = Self { root, patterns: 0, pattern_steps: 0 };
        estimator.survey(root, true)?;
        Ok(estimator)
    }

    /// Looks at every object, since a reference can make a schema of any.
    fn survey(&mut self, value: &Value, is_root: bool) -> Result<(), String> {
        let keyword = |name| value.get(name).and_then(Value::as_str);
        if let Some(reference) = keyword("$ref").filter(|reference| self.resolve(reference).is_none()) {
            return Err(format!(
                "a $ref must point into the schema, as \"#/$defs/name\" does, and {reference:?} does not"
            ));
        }
        if keyword("$dynamicRef").or(keyword("$recursiveRef")).is_some() || (!is_root && keyword("$id").is_some()) {
            return Err("it may have no $dynamicRef, no $recursiveRef, and no $id below its top".into());
        }
        if keyword("$schema").is_some_and(|draft| draft.contains("draft-04")) {
            return Err("its $schema must be draft 6 or later".into());
        }
        let field_patterns = value.get("patternProperties").and_then(Value::as_object).into_iter().flat_map(Map::keys);
        for pattern in field_patterns.map(String::as_str).chain(keyword("pattern")) {
            self.survey_pattern(pattern)?;
        }
        children(value).try_for_each(|child| self.survey(child, false))
    }

    fn survey_pattern(&mut self, pattern: &str) -> Result<(), String> {
        self.patterns += 1;
        if self.patterns > MAX_PATTERNS {
            return Err(format!("it may have at most {MAX_PATTERNS} patterns"));
        }
        // In JSON Schema these two classes are ASCII, and so are small.
        let ascii = pattern.replace(r"\\", r"\x5C").replace(r"\w", "[0-9A-Za-z_]").replace(r"\d", "[0-9]");
        let compiles_within = |bytes| RegexBuilder::new(&ascii).size_limit(bytes).build().is_ok();
        let (_, steps) = PATTERN_CLASSES.into_iter().find(|&(bytes, _)| compiles_within(bytes)).ok_or_else(|| {
            format!("the pattern {pattern:?} is malformed, is too large, or looks ahead, behind or back")
        })?;
        self.pattern_steps = self.pattern_steps.max(steps);
        Ok(())
    }

    fn resolve(&self, reference: &str) -> Option<&'a Value> {
        // The validator decodes a percent sign, and would then follow another path than this.
        self.root.pointer(reference.strip_prefix('#').filter(|pointer| !pointer.contains('%'))?)
    }

    pub fn is_affordable(&self, value: &Value) -> bool {
        let mut steps_left = MAX_STEPS;
        !has_infinite_number(value) && self.dry_run(self.root, value, 0, &mut steps_left).is_some()
    }

    /// `None` once the steps or the nesting are used up.
    fn dry_run(&self, schema: &Value, value: &Value, nesting: usize, steps_left: &mut usize) -> Option<()> {
        *steps_left = steps_left.checked_sub(1).filter(|_| nesting < MAX_NESTING)?;
        let Value::Object(schema) = schema else { return Some(()) };
        *steps_left = steps_left.checked_sub(self.own_steps(schema, value))?;
        let mut apply = |subschema: &Value, value: &Value| self.dry_run(subschema, value, nesting + 1, steps_left);

        let referred = schema.get("$ref").and_then(Value::as_str).and_then(|reference| self.resolve(reference));
        let dependent = named_subschemas(schema, "dependentSchemas").chain(named_subschemas(schema, "dependencies"));
        for subschema in subschemas(schema, &IN_PLACE).chain(referred).chain(dependent) {
            apply(subschema, value)?;
        }
        for item in value.as_array().into_iter().flatten() {
            subschemas(schema, &ON_ITEMS).try_for_each(|subschema| apply(subschema, item))?;
        }
        for (name, field) in value.as_object().into_iter().flatten() {
            let declared = schema.get("properties").and_then(|properties| properties.get(name));
            let others = subschemas(schema, &ON_FIELDS).filter(|_| declared.is_none());
            for subschema in others.chain(declared).chain(named_subschemas(schema, "patternProperties")) {
                apply(subschema, field)?;
            }
            if let Some(subschema) = schema.get("propertyNames") {
                apply(subschema, &name.as_str().into())?;
            }
        }
        Some(())
    }

    /// The steps of a schema's own keywords, without those of its subschemas.
    fn own_steps(&self, schema: &Map<String, Value>, value: &Value) -> usize {
        let text_bytes = value.as_str().map_or(0, str::len);
        let name_bytes: usize = value.as_object().into_iter().flat_map(Map::keys).map(String::len).sum();
        let matched_bytes = usize::from(schema.contains_key("pattern") || schema.contains_key("format")) * text_bytes
            + named_subschemas(schema, "patternProperties").count() * name_bytes;
        let lists = ["enum", "const", "required", "dependentRequired", "dependencies"];
        let listed: usize = lists.iter().filter_map(|keyword| schema.get(*keyword)).map(deep_size).sum();
        let compared = if schema.contains_key("uniqueItems") { deep_size(value) } else { 0 };
        let read = children(value).count() + (text_bytes + name_bytes) / TEXT_BYTES_PER_STEP;
        // Comparing with an entry of a list is far less work than applying a subschema.
        read + compared + listed / 8 + matched_bytes * self.pattern_steps.max(1)
    }
}
