//! `wardroom fork`: running work again from one of its steps, and staying with it as `ask` does.

use anyhow::{bail, ensure};
use serde_json::Value;
use wardroom_schema::{
    StepId, Text, lossy_json,
    runtime::{Empty, Forked, NewFork, StepKind, WholeStep},
};

use super::{ask::follow_to_result, client::RemoteArgs, retry::IdempotentPost, screen::note};

#[derive(clap::Args)]
pub struct ForkArgs {
    /// A step, as `wardroom replay` shows it. An effect is a step too
    #[arg(value_parser = step_id)]
    step: StepId,
    /// What the step is taken to have returned, as text or JSON. Without it the step runs again
    #[arg(long, value_name = "TEXT", allow_negative_numbers = true)]
    output: Option<String>,
    /// In place of the bot's instructions
    #[arg(long, value_name = "TEXT")]
    instructions: Option<Text>,
    /// A model in the configuration, in place of the bot's
    #[arg(long, value_name = "NAME")]
    model: Option<Text>,
    #[command(flatten)]
    remote: RemoteArgs,
}

fn step_id(text: &str) -> Result<StepId, &'static str> {
    text.parse().map_err(|_| "expected the id of a step or an effect; `wardroom replay ID` shows those of a tree")
}

impl ForkArgs {
    pub fn run(self) -> anyhow::Result<()> {
        let mut client = self.remote.client()?;
        let step = self.step.to_string();
        let source: WholeStep = client.get(&["steps", &step], &Empty {})?;
        let output = self.output.map_or(Ok(Value::Null), |typed| read_output(typed, &source))?;
        let fork = NewFork { output, instructions: self.instructions, model: self.model };
        let Forked { id } = IdempotentPost::new(&["steps", &step, "fork"], &fork).send_with_retries(&mut client)?;
        note(format!("Began {id}, a fork from {step}"));
        follow_to_result(&client, id.assignment(), None, &self.remote.flags())
    }
}

/// Reads `typed` as JSON if it is that, unless the step gives text.
fn read_output(typed: String, WholeStep { step, content }: &WholeStep) -> anyhow::Result<Value> {
    // A model bot's steps have no key. Its tools give text, and its model gives text or an object.
    let gives_text = match step.key {
        None => step.kind != StepKind::Model || !typed.trim_start().starts_with('{'),
        Some(_) => content.output.is_string(),
    };
    match lossy_json::from_str::<Value>(&typed) {
        _ if gives_text => Ok(typed.into()),
        Ok(value) => {
            ensure!(!value.is_null(), "a fork's output cannot be null; leave --output out to run the step again");
            Ok(value)
        }
        Err(error) if typed.trim_start().starts_with(['{', '[']) => {
            bail!("--output begins like JSON, and is not: {error}")
        }
        Err(_) => Ok(typed.into()),
    }
}
