//! Writes the requests of one turn, and adjusts them to what their server takes.

use std::{
    cell::RefCell,
    collections::{BTreeSet, HashMap},
    rc::Rc,
};

use serde_json::Value;
use wardroom_schema::runtime::ContentRef;

use super::toolbox::{ModelTool, ToolSource};
use crate::providers::{
    Endpoint, ModelMessage, ModelRequest, RequestHead,
    adjustment::{Adjustment, names, tool_index},
};

/// The most tools that OpenAI takes in one request.
pub const MAX_PORTABLE_TOOLS: usize = 128;

/// The adjustments that have proved to help, by `Endpoint::source`. A reload forgets them.
pub type LearnedAdjustments = RefCell<HashMap<String, BTreeSet<Adjustment>>>;

/// What every request of a turn holds besides its conversation.
pub struct RequestContent {
    pub system: String,
    pub tools: Rc<[ModelTool]>,
    pub response_schema: Option<Value>,
}

pub struct RequestWriter<'a> {
    pub endpoint: Endpoint<'a>,
    pub content: RequestContent,
    learned: &'a LearnedAdjustments,
    adjustments: BTreeSet<Adjustment>,
    /// The latest adjustment, if nothing else has changed since. An answer then proves that it was needed.
    last_guess: Option<Adjustment>,
    /// What each request begins with, and the first recorded request that did.
    pub head: RequestHead,
    pub head_recorded_in: Option<ContentRef>,
}

impl RequestContent {
    /// The tools that a request offers. Only those of MCP servers are ever left out.
    fn offered_tools(&self, adjustments: &BTreeSet<Adjustment>) -> Vec<&ModelTool> {
        let is_left_out =
            |tool: &&ModelTool| adjustments.contains(&Adjustment::WithoutTool(tool.definition.name.clone()));
        let mut tools: Vec<_> = self.tools.iter().filter(|tool| !is_left_out(tool)).collect();
        if adjustments.contains(&Adjustment::FewerTools) && tools.len() > MAX_PORTABLE_TOOLS {
            // The servers with the most tools lose their last ones, so that a small server keeps all of its own.
            let mut counts = HashMap::<_, usize>::new();
            let mut rank = |tool: &ModelTool| match &tool.kind {
                ToolSource::Mcp(tool) => *counts.entry(tool.server.name.clone()).and_modify(|n| *n += 1).or_insert(1),
                _ => 0,
            };
            let mut ranked: Vec<_> = tools.iter().enumerate().map(|(place, tool)| (rank(tool), place)).collect();
            ranked.sort_unstable();
            let kept: BTreeSet<_> = ranked[..MAX_PORTABLE_TOOLS].iter().map(|&(_, place)| place).collect();
            tools = kept.into_iter().map(|place| tools[place]).collect();
        }
        tools
    }

    fn with_request<T>(&self, adjustments: &BTreeSet<Adjustment>, read: impl FnOnce(&ModelRequest) -> T) -> T {
        let tools: Vec<_> = self.offered_tools(adjustments).into_iter().map(|tool| &tool.definition).collect();
        let response_schema =
            self.response_schema.as_ref().filter(|_| !adjustments.contains(&Adjustment::NoResponseSchema));
        read(&ModelRequest { system: &self.system, tools: &tools, response_schema, adjustments })
    }
}

impl<'a> RequestWriter<'a> {
    pub fn new(endpoint: Endpoint<'a>, content: RequestContent, learned: &'a LearnedAdjustments) -> Self {
        let adjustments = learned.borrow().get(&endpoint.source()).cloned().unwrap_or_default();
        let head = content.with_request(&adjustments, |request| endpoint.request_head(request));
        Self { endpoint, content, learned, adjustments, last_guess: None, head, head_recorded_in: None }
    }

    /// A conversation in the provider's shape.
    pub fn messages(&self, conversation: &[ModelMessage]) -> Vec<Value> {
        self.content.with_request(&self.adjustments, |request| self.endpoint.messages(request, conversation))
    }

    /// A whole request, which does not offer the tools with the names `hidden_tools`.
    pub fn body(&self, conversation: &[ModelMessage], hidden_tools: &[&str]) -> Vec<u8> {
        let mut adjustments = self.adjustments.clone();
        // Hiding some tools must not make room for those that are left out.
        let left_out = self.left_out_tools().into_iter().map(|tool| &*tool.definition.name);
        adjustments
            .extend(left_out.chain(hidden_tools.iter().copied()).map(|name| Adjustment::WithoutTool(name.into())));
        self.body_with(&adjustments, conversation)
    }

    fn body_with(&self, adjustments: &BTreeSet<Adjustment>, conversation: &[ModelMessage]) -> Vec<u8> {
        self.content.with_request(adjustments, |request| {
            self.endpoint.request_head(request).with_conversation(&self.endpoint.messages(request, conversation))
        })
    }

    /// The names of the tools that a request offers and could go without.
    pub fn optional_tools(&self) -> Vec<String> {
        let offered = self.content.offered_tools(&self.adjustments).into_iter();
        offered
            .filter(|tool| matches!(tool.kind, ToolSource::Mcp(_)))
            .map(|tool| tool.definition.name.clone())
            .collect()
    }

    pub fn left_out_tools(&self) -> Vec<&ModelTool> {
        let offered = self.content.offered_tools(&self.adjustments);
        let offered: BTreeSet<_> = offered.iter().map(|tool| &tool.definition.name).collect();
        self.content.tools.iter().filter(|tool| !offered.contains(&tool.definition.name)).collect()
    }

    /// Makes the first adjustment that `error` points to and that changes the request. Returns whether there was one.
    pub fn adjust_for(&mut self, error: &str, conversation: &[ModelMessage]) -> bool {
        let mut candidates = Vec::from_iter(self.tool_named_in(error).map(Adjustment::WithoutTool));
        let says = |words: &[&str]| words.iter().any(|word| error.contains(word));
        if says(&["tools", "functions"]) && says(&["128", "too long", "too many", "maximum"]) {
            candidates.push(Adjustment::FewerTools);
        }
        candidates.extend(Adjustment::named_in(error));
        // A signature that is refused is stale, which says nothing of the server's later ones.
        if !error.contains("signature") {
            let named = attached_fields(conversation).into_iter().filter(|field| names(error, field));
            candidates.extend(named.map(|field| Adjustment::WithoutField(field.clone())));
        }
        candidates.into_iter().any(|adjustment| self.adjust(adjustment, conversation))
    }

    /// Makes an adjustment, unless it would change nothing. Returns whether it did.
    pub fn adjust(&mut self, adjustment: Adjustment, conversation: &[ModelMessage]) -> bool {
        let mut adjusted = self.adjustments.clone();
        let changes = adjusted.insert(adjustment.clone())
            && self.body_with(&adjusted, conversation) != self.body_with(&self.adjustments, conversation);
        if changes {
            self.set_adjustments(adjusted);
            self.last_guess = Some(adjustment);
        }
        changes
    }

    /// Notes that the next answer will not prove the latest adjustment right for other requests.
    pub fn doubt_last_guess(&mut self) {
        self.last_guess = None;
    }

    /// Keeps the latest adjustment for all requests to this model, and returns it. Any earlier one is taken back, since it
    /// may have had no part in the answer. If it did, the next request finds it again.
    pub fn keep_last_guess(&mut self) -> Option<Adjustment> {
        let (source, proven) = (self.endpoint.source(), self.last_guess.take());
        let learned = {
            let mut learned = self.learned.borrow_mut();
            let learned = learned.entry(source).or_default();
            learned.extend(proven.clone());
            learned.clone()
        };
        if learned != self.adjustments {
            self.set_adjustments(learned);
        }
        proven
    }

    fn set_adjustments(&mut self, adjustments: BTreeSet<Adjustment>) {
        self.head = self.content.with_request(&adjustments, |request| self.endpoint.request_head(request));
        (self.adjustments, self.head_recorded_in) = (adjustments, None);
    }

    /// The MCP tool whose definition an error objects to.
    fn tool_named_in(&self, error: &str) -> Option<String> {
        let offered = self.content.offered_tools(&self.adjustments);
        let is_of_schema = error.contains("schema") || error.contains("parameters");
        let by_name = || offered.iter().find(|tool| is_of_schema && names(error, &tool.definition.name));
        let tool = tool_index(error).and_then(|index| offered.get(index)).or_else(by_name)?;
        matches!(tool.kind, ToolSource::Mcp(_)).then(|| tool.definition.name.clone())
    }
}

/// The names of the fields that the model attached to its messages and calls.
fn attached_fields(conversation: &[ModelMessage]) -> BTreeSet<&String> {
    let attached = conversation.iter().filter_map(ModelMessage::as_step).flat_map(|step| step.attachments());
    attached.filter_map(Value::as_object).flat_map(|fields| fields.keys()).collect()
}
