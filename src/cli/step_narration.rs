//! Steps in plain words: what each was, what went into it, and what came out.

use serde_json::Value;
use wardroom_adapters::providers::recorded::{Message, Part, Request};
use wardroom_schema::runtime::{Change, HistoryRole, StepEnding, StepKind, StepRecord, StepState, TurnStep, Usage};
use wardroom_tree::Tree;

use super::{
    narrator::{MAX_QUOTE_CHARS, MAX_QUOTED_LINES},
    screen::{count, format_duration},
    step_reader::{Absence, StepReader},
};

/// A quoted line also has a bar and a space.
const LINE_CHARS: usize = MAX_QUOTE_CHARS - 2;

pub fn describe_beginning(record: &StepRecord) -> String {
    let TurnStep { id, name, kind, .. } = &record.step;
    match kind {
        _ if only_saves_history(record) => format!("saves its conversation ({id})"),
        StepKind::Model if record.step.given => format!("asks no model, since the fork gives the answer ({id})"),
        _ if record.step.given => format!("does not run {name}, since the fork gives its output ({id})"),
        StepKind::Model => format!("asks the model {name} ({id})"),
        StepKind::Tool => format!("calls {name} ({id})"),
        StepKind::Custom => format!("begins the step {name} ({id})"),
    }
}

/// `seq` is the number of the event that has this `ending`.
pub fn describe_ending(record: &StepRecord, ending: &StepEnding, seq: u32) -> String {
    let step = &record.step;
    let verb = match (ending.state, step.kind) {
        _ if only_saves_history(record) => return "has saved its conversation".into(),
        _ if step.ended_seq != Some(seq) && ending.interrupted => "had been interrupted",
        _ if ending.interrupted => "is interrupted",
        (StepState::Done, StepKind::Model) => "answers",
        (StepState::Done, StepKind::Tool | StepKind::Custom) => "returns",
        (StepState::Failed, _) => "fails",
        (StepState::Uncertain | StepState::Running, _) => "ends in doubt",
    };
    format!("{} (step {}) {verb}{}", step.name, step.id.n, describe_cost(step))
}

/// The time and the usage of a step that has ended, as clauses to end a sentence with.
pub fn describe_cost(step: &TurnStep) -> String {
    let took = step.ended_at.map(|ended| format!(" after {}", format_duration(ended.since(step.started_at))));
    let usage = step.usage.as_ref().map(|usage| format!(", with {}", describe_usage(usage)));
    took.into_iter().chain(usage).collect()
}

pub fn describe_usage(usage: &Usage) -> String {
    if usage.undercounted_calls > 0 && usage.input_tokens == 0 {
        return "no usage reported".into();
    }
    let cost = usage.cost.map(|cost| format!(", costing {cost:.4} {}", usage.currency.as_deref().unwrap_or_default()));
    format!("{} tokens in and {} out{}", usage.input_tokens, usage.output_tokens, cost.unwrap_or_default().trim_end())
}

fn only_saves_history(record: &StepRecord) -> bool {
    let only_changes = record.history.as_ref().is_some_and(|place| place.role == HistoryRole::Changes);
    only_changes && &*record.step.name == "history"
}

/// A text as it is, and any other value as indented JSON.
pub fn whole(value: &Value) -> String {
    value.as_str().map_or_else(|| format!("{value:#}"), Into::into)
}

/// Quotes steps' content for a replay.
pub struct StepQuoter {
    pub reader: StepReader,
    pub is_full: bool,
}

impl StepQuoter {
    /// What `change` adds to the content of the step `record`.
    pub fn quote(&self, tree: &Tree, record: &StepRecord, change: &Change) -> Result<Vec<String>, Absence> {
        let is_brief_model_step = record.step.kind == StepKind::Model && !self.is_full;
        if let Change::StepBegun { .. } | Change::EffectBegun { .. } = change {
            if !is_brief_model_step {
                return Ok(self.lines(&self.reader.input(tree, record)?));
            }
            let (input, previous) = self.reader.new_input(tree, record)?;
            let previous = previous.as_ref().and_then(Request::read).unwrap_or_default();
            // A cache mark alone changes one message.
            let dropped = self.reader.kept_messages(record).filter(|(before, kept)| *before > kept + 1);
            let notice = dropped.map(|(before, kept)| {
                format!("It keeps only {kept} of the last request's {before} messages as they were.")
            });
            return Ok(
                Request::read(&input).map_or_else(|| self.lines(&input), |new| request_lines(notice, new, &previous))
            );
        }
        let Some(ending) = change.step_ending() else { return Ok(Vec::new()) };
        let output = self.reader.value(tree, record, ending.output)?;
        let error = self.reader.value(tree, record, ending.error)?;
        let mut lines = error.as_str().map(|error| self.lines(&format!("Error: {error}").into())).unwrap_or_default();
        lines.extend(if is_brief_model_step { answer_lines(&output) } else { self.lines(&output) });
        Ok(lines)
    }

    fn lines(&self, value: &Value) -> Vec<String> {
        match value {
            Value::Null => Vec::new(),
            value if self.is_full => vec![whole(value)],
            value => wrapped(&compact(value)),
        }
    }
}

fn compact(value: &Value) -> String {
    value.as_str().map_or_else(|| value.to_string(), Into::into)
}

/// Breaks long lines, since clipping JSON to its first line would hide most of it.
fn wrapped(text: &str) -> Vec<String> {
    let mut lines = Vec::new();
    for line in text.lines() {
        lines.extend(line.chars().collect::<Vec<_>>().chunks(LINE_CHARS).map(String::from_iter));
    }
    lines
}

/// One line for each part of `request`, which has only the messages that `previous` lacked or had in another form.
fn request_lines(notice: Option<String>, mut request: Request, previous: &Request) -> Vec<String> {
    // A cache mark moves to each request's last message, which makes the message before it look new.
    if let (Some(first), Some(last)) = (request.messages.first_mut(), previous.messages.last())
        && first.role == last.role
        && first.parts.starts_with(&last.parts)
    {
        first.parts.drain(..last.parts.len());
    }
    let mut lines = Vec::from_iter(notice);
    if request.system != previous.system {
        lines.extend(request.system.iter().map(system_line));
    }
    if request.tool_names != previous.tool_names && !request.tool_names.is_empty() {
        lines.push(one_line(&format!("tools: {}", request.tool_names.join(", "))));
    }
    let parts = request.messages.iter().flat_map(|message| message.parts.iter().map(|part| (&message.role, part)));
    let mut parts: Vec<_> = parts.map(|(role, part)| part_line(role, part)).collect();
    let room = MAX_QUOTED_LINES.saturating_sub(lines.len()).max(2);
    if parts.len() > room {
        let left_out = parts.len() - room + 1;
        parts.splice(..left_out, [format!("… {}, which --full shows", count(left_out, "earlier part"))]);
    }
    lines.extend(parts);
    lines
}

fn answer_lines(output: &Value) -> Vec<String> {
    let parts = Message::of_answer(output).parts;
    let finish = match output["finish"].as_str() {
        Some("length") => Some("It reached its limit of output.".into()),
        Some("refused") => Some("It refused.".into()),
        _ => None,
    };
    finish.into_iter().chain(parts.iter().flat_map(|part| wrapped(&describe_part(part)))).collect()
}

/// Clips in the middle, since the server's own words come before the bot's instructions.
fn system_line(part: &Part) -> String {
    const HEAD_CHARS: usize = 32;
    let mut chars: Vec<_> = one_line(&format!("system: {}", describe_part(part))).chars().collect();
    if chars.len() > LINE_CHARS {
        chars.splice(HEAD_CHARS..chars.len() - (LINE_CHARS - HEAD_CHARS - 1), ['…']);
    }
    chars.into_iter().collect()
}

fn part_line(role: &str, part: &Part) -> String {
    let label = if matches!(part, Part::ToolCallResponse { .. }) { "result" } else { role };
    let words = describe_part(part);
    // The note that opens a prompt would fill the line.
    let after_note = words.strip_prefix("[From ").and_then(|rest| rest.split_once("]\n")).filter(|_| role == "user");
    one_line(&after_note.map_or_else(|| format!("{label}: {words}"), |(_, rest)| format!("{label}: [From …] {rest}")))
}

fn describe_part(part: &Part) -> String {
    match part {
        Part::Text { content } => content.clone(),
        Part::Reasoning { content } => format!("thinks {content}"),
        Part::ToolCall { name, arguments, .. } => format!("calls {name} {}", compact(arguments)),
        Part::ToolCallResponse { response: value, .. } | Part::Other { value } => compact(value),
    }
}

fn one_line(text: &str) -> String {
    text.split_whitespace().collect::<Vec<_>>().join(" ")
}
