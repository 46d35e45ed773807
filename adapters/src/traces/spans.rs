//! The spans that an event ends, under OpenTelemetry's GenAI conventions. Their ids follow from the ids of the work, so a
//! tree is one trace however often the server restarts.

use wardroom_runtime::traces::TracedEvent;
use wardroom_schema::{
    RootId, Timestamp, TurnId,
    chain::Digest,
    runtime::{
        Change, Ending, HistoryRole, Lineage, Outcome, StepKind, StepRecord, StepState, ThreadKind, TurnStep, Usage,
        Via,
    },
};
use wardroom_tree::{Node, Tree};

use super::{
    content::SpanContent,
    otlp::{
        AttributeValue, Link, SPAN_KIND_CLIENT, SPAN_KIND_INTERNAL, STATUS_CODE_ERROR, Span, Status, TRACE_FLAG_SAMPLED,
    },
};
use crate::{providers::Provider, turn::EngineSettings};

/// A span that holds no content, and where its content is if that may be sent.
pub struct EndedSpan {
    pub span: Span,
    pub content: Option<SpanContent>,
}

pub fn is_sampled(root: RootId, ratio: f64) -> bool {
    let [a, b, c, d, ..] = Digest::of(trace_id(root)).0;
    f64::from(u32::from_be_bytes([a, b, c, d])) < ratio * 2f64.powi(32)
}

pub fn spans_ended_by(event: &TracedEvent, engines: &EngineSettings, captures_content: bool) -> Vec<EndedSpan> {
    let TracedEvent { logged, tree, ended_turn } = *event;
    let (node, change) = (tree.node(logged.event.assignment_id.n), &logged.event.change);
    let sendable = |content| (captures_content && !may_hold_room_content(tree)).then_some(content);
    let mut spans = Vec::new();
    // A later event may add a step's usage or resolve its effect, but its span has gone by then.
    if let Some(record) = change.step_number().map(|number| tree.step(number))
        && record.step.ended_seq == Some(logged.seq)
        && record.history.as_ref().is_none_or(|place| place.role != HistoryRole::Changes)
    {
        let content = sendable(SpanContent::Step(Box::new(record.clone()))).filter(|_| record.room_id.is_none());
        spans.push(EndedSpan { span: step_span(node, record, logged.at, engines), content });
    }
    // A turn that was taken back never ran.
    if let Some((n, started)) = ended_turn.filter(|_| !matches!(change, Change::Returned { .. })) {
        let span = turn_span(node, TurnId { root: tree.id, n }, (started, logged.at), change);
        spans.push(EndedSpan { span, content: None });
    }
    if let Change::Settled { outcome, detail, result, .. } = change {
        let content =
            SpanContent::Assignment { brief: node.work.brief.clone(), result: result.clone(), detail: detail.clone() };
        spans.push(EndedSpan { span: assignment_span(tree, node, *outcome, logged.at), content: sendable(content) });
    }
    spans
}

/// Whether a tree works for a room, or any of its work sits in one. A fork may start from the history of such a tree.
fn may_hold_room_content(tree: &Tree) -> bool {
    let is_in_room = |node: &Node| node.work.room_id.is_some() || node.work.assignee.thread_kind == ThreadKind::Room;
    matches!(tree.origin.lineage, Lineage::Outside { via: Via::Room, .. })
        || tree.origin.fork.is_some()
        || tree.nodes.iter().any(is_in_room)
}

fn assignment_span(tree: &Tree, node: &Node, outcome: Outcome, ended: Timestamp) -> Span {
    let work = &node.work;
    let mut span = new_span(node, &node.id.to_string(), (node.created_at, ended));
    span.parent_span_id = work.parent_id.map(|parent| span_id(&parent.to_string())).unwrap_or_default();
    set_operation(&mut span, "invoke_agent", &work.assignee.bot);
    span.set_text("wardroom.outcome", outcome);
    set_usage(&mut span, tree.record(node.id.n).usage.as_ref());
    set_error(&mut span, failure_of(outcome));
    let retried = work.retry_of.as_ref().map(|attempt| (attempt.assignment_id.root, attempt.assignment_id.to_string()));
    let forked = work.fork.as_ref().map(|fork| (fork.step_id.root, fork.step_id.to_string()));
    let link = |(root, id): (RootId, String)| Link { trace_id: trace_id(root), span_id: span_id(&id) };
    span.links = retried.into_iter().chain(forked).map(link).collect();
    span
}

/// `change` is what ended or cut the turn.
fn turn_span(node: &Node, id: TurnId, times: (Timestamp, Timestamp), change: &Change) -> Span {
    let mut span = new_span(node, &id.to_string(), times);
    span.parent_span_id = span_id(&node.id.to_string());
    span.name = format!("turn {}", node.work.assignee.bot);
    span.set_text("wardroom.turn.id", id);
    let error = match change {
        Change::TurnEnded { ending: Ending::Failed, .. } => Some("failed"),
        Change::RestartReconciled { cause, .. } => Some(cause.as_str()),
        Change::Settled { outcome, .. } => failure_of(*outcome),
        _ => None,
    };
    set_error(&mut span, error);
    span
}

fn step_span(node: &Node, record: &StepRecord, ended: Timestamp, engines: &EngineSettings) -> Span {
    let step = &record.step;
    let mut span = new_span(node, &step.id.to_string(), (step.started_at, ended));
    span.parent_span_id = span_id(&step.turn_id.to_string());
    span.set_text("wardroom.step.id", step.id);
    match step.kind {
        // No model is asked for the answer that a fork is given.
        StepKind::Model if !step.given => {
            span.kind = SPAN_KIND_CLIENT;
            set_operation(&mut span, "chat", &step.name);
            span.set_text("gen_ai.request.model", &step.name);
            span.set_text("gen_ai.provider.name", provider_name(step, engines));
        }
        StepKind::Tool => {
            set_operation(&mut span, "execute_tool", &step.name);
            span.set_text("gen_ai.tool.name", &step.name);
            if let Some(HistoryRole::Call { call_id: Some(id), .. }) = record.history.as_ref().map(|place| &place.role)
            {
                span.set_text("gen_ai.tool.call.id", id);
            }
        }
        StepKind::Model | StepKind::Custom => span.name = step.name.to_string(),
    }
    if let Some(state) = step.effect_state {
        span.set_text("wardroom.effect.state", state);
    }
    set_usage(&mut span, step.usage.as_ref());
    let error = match (step.state, step.kind) {
        (StepState::Running | StepState::Done, _) => None,
        (StepState::Uncertain, _) => Some("uncertain"),
        (StepState::Failed, _) if step.interrupted => Some("interrupted"),
        (StepState::Failed, StepKind::Model) => Some("provider_error"),
        (StepState::Failed, StepKind::Tool) => Some("tool_error"),
        (StepState::Failed, StepKind::Custom) => Some("failed"),
    };
    set_error(&mut span, error);
    span
}

/// A step records its model's name, and only the configuration has that model's provider.
fn provider_name(step: &TurnStep, engines: &EngineSettings) -> &'static str {
    match engines.models.values().find(|model| model.model == *step.name).map(|model| model.provider) {
        Some(Provider::OpenAi | Provider::OpenAiResponses | Provider::OpenAiChat) => "openai",
        Some(Provider::Anthropic) => "anthropic",
        None => "unknown",
    }
}

fn new_span(node: &Node, id: &str, (started, ended): (Timestamp, Timestamp)) -> Span {
    let nanoseconds = |time: Timestamp| u64::try_from(time.0).unwrap_or(0).saturating_mul(1_000_000);
    let mut span = Span {
        trace_id: trace_id(node.id.root),
        span_id: span_id(id),
        kind: SPAN_KIND_INTERNAL,
        start_time_unix_nano: nanoseconds(started),
        end_time_unix_nano: nanoseconds(ended.max(started)),
        flags: TRACE_FLAG_SAMPLED,
        ..Span::default()
    };
    span.set_text("wardroom.assignment.id", node.id);
    span.set_text("gen_ai.agent.name", &node.work.assignee.bot);
    span.set_text("gen_ai.conversation.id", node.work.assignee.thread_id);
    span
}

fn trace_id(root: RootId) -> Vec<u8> {
    root.0.to_bytes().into()
}

fn span_id(id: &str) -> Vec<u8> {
    Digest::of(id).0[..8].into()
}

fn set_operation(span: &mut Span, operation: &str, subject: &str) {
    span.name = format!("{operation} {subject}");
    span.set_text("gen_ai.operation.name", operation);
}

fn set_usage(span: &mut Span, usage: Option<&Usage>) {
    let Some(usage) = usage else { return };
    let count = |tokens: u64| AttributeValue::Int(tokens.try_into().unwrap_or(i64::MAX));
    // A provider that reported nothing did not use nothing.
    if usage.undercounted_calls == 0 || usage.input_tokens > 0 {
        span.set("gen_ai.usage.input_tokens", count(usage.input_tokens));
        span.set("gen_ai.usage.output_tokens", count(usage.output_tokens));
    }
    for (kind, tokens) in [("cache_read", usage.cache_read_tokens), ("cache_write", usage.cache_write_tokens)] {
        if tokens > 0 {
            span.set(&format!("gen_ai.usage.{kind}.input_tokens"), count(tokens));
        }
    }
    if let Some((cost, currency)) = usage.cost.zip(usage.currency.as_ref()) {
        span.set("wardroom.usage.cost", AttributeValue::Double(cost));
        span.set_text("wardroom.usage.currency", currency);
    }
}

/// Being cancelled is no error.
fn failure_of(outcome: Outcome) -> Option<&'static str> {
    (!matches!(outcome, Outcome::Done | Outcome::Stopped)).then(|| outcome.as_str())
}

fn set_error(span: &mut Span, error_type: Option<&str>) {
    if let Some(error_type) = error_type {
        span.set_text("error.type", error_type);
        span.status = Some(Status { code: STATUS_CODE_ERROR, message: String::new() });
    }
}
