//! Holding a result to the JSON Schema that its caller gave.

mod cost;
#[cfg(test)]
mod tests;

use boon::{CompileError, Compiler, Draft, SchemaIndex, Schemas, SchemeUrlLoader, ValidationError};
use serde_json::Value;
use wardroom_core::text;
use wardroom_schema::{Refusal, Text, lossy_json};

use self::cost::CostEstimator;
use super::{Node, TreeTransaction};

const MAX_SCHEMA_BYTES: usize = 32 << 10;
/// The validator wants an address for each schema. Nothing is read from it.
const SCHEMA_ADDRESS: &str = "urn:wardroom:output_schema";
/// How many of a result's faults are named.
const MAX_FAULTS: usize = 8;

pub(crate) struct OutputSchema<'a> {
    compiled: Schemas,
    index: SchemaIndex,
    cost: CostEstimator<'a>,
}

impl<'a> OutputSchema<'a> {
    pub fn compile(schema: &'a Value) -> Result<Self, Refusal> {
        let invalid = |why: String| Refusal::invalid(format!("output_schema cannot be used: {}", shortened(why)));
        if !schema.is_object() {
            return Err(invalid("it must be a JSON object".into()));
        }
        text::check_json("output_schema", schema, MAX_SCHEMA_BYTES)?;
        let cost = CostEstimator::new(schema).map_err(invalid)?;
        if !cost.is_affordable(&Value::Null) {
            return Err(invalid("its references go round in a circle, or multiply too far".into()));
        }
        let mut compiler = Compiler::new();
        compiler.set_default_draft(Draft::V2020_12);
        // The default loader reads files. This one knows no scheme, and so loads nothing.
        compiler.use_loader(Box::new(SchemeUrlLoader::new()));
        let mut compiled = Schemas::new();
        let unusable = |error| match error {
            CompileError::ValidationError { src, .. } => invalid(describe_faults(&src)),
            other => invalid(format!("{other:#}")),
        };
        compiler.add_resource(SCHEMA_ADDRESS, schema.clone()).map_err(unusable)?;
        let index = compiler.compile(SCHEMA_ADDRESS, &mut compiled).map_err(unusable)?;
        Ok(Self { compiled, index, cost })
    }

    /// The JSON in a reply, with nothing around it, or what is wrong with it.
    pub fn fit(&self, reply: &str) -> Result<Text, String> {
        let value: Value = lossy_json::from_str(reply)
            .or_else(|error| fenced_block(reply).map_or(Err(error), lossy_json::from_str))
            .map_err(|error| format!("it is not JSON ({error})"))?;
        text::check_json("it", &value, text::MAX_RESULT_BYTES).map_err(|refusal| refusal.to_string())?;
        if !self.cost.is_affordable(&value) {
            return Err("it is too large or too deep to be checked, or has a number out of range".into());
        }
        self.compiled.validate(&value, self.index).map_err(|error| shortened(describe_faults(&error)))?;
        Ok(value.to_string().into())
    }
}

/// What lies between a reply's first code fence and its last.
fn fenced_block(reply: &str) -> Option<&str> {
    let (_, opened) = reply.split_once("```")?;
    let (block, _) = opened.rsplit_once("```")?;
    Some(block.strip_prefix("json").or_else(|| block.strip_prefix("JSON")).unwrap_or(block))
}

/// The first few faults that have no deeper cause, each with its place.
fn describe_faults(error: &ValidationError) -> String {
    let mut faults = Vec::new();
    let mut unvisited = vec![error];
    while let Some(error) = unvisited.pop().filter(|_| faults.len() < MAX_FAULTS) {
        if error.causes.is_empty() {
            faults.push(format!("at \"{}\": {}", error.instance_location, error.kind));
        }
        unvisited.extend(error.causes.iter().rev());
    }
    faults.join("; ")
}

fn shortened(why: String) -> String {
    text::truncate(&why.into(), text::MAX_NOTE_BYTES).to_string()
}

impl TreeTransaction<'_, '_> {
    /// The result that `reply` gives an assignment. With a schema, that is the reply's JSON alone.
    pub(crate) fn fitted_result(&self, node: &Node, reply: &Text) -> Result<Text, Refusal> {
        let schema = node.extra(|extras| &extras.output_schema);
        if schema.is_empty() {
            return Ok(reply.clone());
        }
        OutputSchema::compile(&self.draft.read(&schema))?.fit(reply).map_err(|why| Refusal::UnfitResult { why })
    }
}
