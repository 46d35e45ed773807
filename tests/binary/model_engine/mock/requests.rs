//! Reads a request in any provider's format, and checks that its conversation is well formed.

use std::collections::{BTreeSet, VecDeque};

use serde_json::Value;

use super::{Api, RecordedRequest};
use crate::model_engine::loopback::Exchange;

type RequestCheck<T = ()> = Result<T, &'static str>;

fn require(sound: bool, flaw: &'static str) -> RequestCheck {
    sound.then_some(()).ok_or(flaw)
}

pub(super) fn list(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

fn words(value: &Value) -> RequestCheck<String> {
    value.as_str().filter(|words| !words.trim().is_empty()).map(String::from).ok_or("an empty text")
}

/// A text, or a list of texts and images, each of which reads as `[its media type]`.
fn content(value: &Value) -> RequestCheck<String> {
    let part = |part: &Value| match part["image_url"].as_str().or(part["image_url"]["url"].as_str()) {
        Some(url) => url
            .strip_prefix("data:")
            .and_then(|url| url.split_once(";base64,"))
            .map(|(kind, _)| format!("[{kind}]"))
            .ok_or("a bad image"),
        None if part["type"] == "image" => Ok(format!("[{}]", words(&part["source"]["media_type"])?)),
        None => words(&part["text"]),
    };
    value.as_array().map_or_else(|| words(value), |parts| parts.iter().map(part).collect())
}

fn name(value: &Value) -> RequestCheck<String> {
    let plain = |name: &String| name.len() <= 64 && name.chars().all(|c| c.is_ascii_alphanumeric() || "_-".contains(c));
    words(value).ok().filter(plain).ok_or("a bad name or id")
}

#[derive(Default)]
struct Conversation {
    parts: Vec<(&'static str, String)>,
    ids: BTreeSet<String>,
    unanswered: VecDeque<String>,
}

impl Conversation {
    fn say(&mut self, role: &'static str, said: String) -> RequestCheck {
        self.parts.push((role, said));
        require(self.unanswered.is_empty(), "a call without its result")
    }

    fn call(&mut self, id: &Value, tool: &Value, args: &Value) -> RequestCheck {
        name(tool)?;
        self.unanswered.push_back(name(id)?);
        require(self.ids.insert(name(id)?) && args.is_object(), "a repeated id, or arguments that are no object")
    }

    fn result(&mut self, id: &Value, said: &Value) -> RequestCheck {
        self.parts.push(("tool", content(said)?));
        require(self.unanswered.pop_front() == Some(name(id)?), "a result without its call")
    }

    fn chat_message(&mut self, message: &Value) -> RequestCheck {
        let (before, calls) = (self.parts.last().map(|(role, _)| *role), list(&message["tool_calls"]));
        match (message["role"].as_str(), before) {
            (Some("user"), None | Some("assistant")) => self.say("user", content(&message["content"])?),
            (Some("tool"), _) => self.result(&message["tool_call_id"], &message["content"]),
            (Some("assistant"), Some("user" | "tool")) => {
                let silent = message["content"].is_null() && !calls.is_empty();
                self.say("assistant", if silent { String::new() } else { words(&message["content"])? })?;
                calls.iter().try_for_each(|call| {
                    let args = serde_json::from_str(&words(&call["function"]["arguments"])?).unwrap_or_default();
                    self.call(&call["id"], &call["function"]["name"], &args)
                })
            }
            _ => Err("a role out of turn"),
        }
    }

    fn responses_item(&mut self, items: &[Value], n: usize) -> RequestCheck {
        let item = &items[n];
        let kind = item["type"].as_str().unwrap_or("message");
        let is_models = matches!(kind, "reasoning" | "function_call") || item["role"] == "assistant";
        if is_models && self.parts.last().is_none_or(|(role, _)| *role != "assistant") {
            require(kind == "reasoning" || item["id"].is_null(), "an item without its reasoning")?;
            self.say("assistant", String::new())?;
        }
        match kind {
            "message" if is_models => content(&item["content"]).map(|said| self.parts.last_mut().unwrap().1 += &said),
            "message" => self.say("user", content(&item["content"])?),
            "function_call" => {
                let args = serde_json::from_str(&words(&item["arguments"])?).unwrap_or_default();
                self.call(&item["call_id"], &item["name"], &args)
            }
            "function_call_output" => self.result(&item["call_id"], &item["output"]),
            "reasoning" => {
                require(
                    item["encrypted_content"] == "sealed thoughts",
                    "reasoning that is not whole, and was not stored",
                )?;
                require(items.get(n + 1).is_some_and(|next| next["id"].is_string()), "reasoning without its next item")
            }
            _ => Err("an unknown item"),
        }
    }

    fn anthropic_message(&mut self, n: usize, message: &Value) -> RequestCheck {
        let (role, blocks) = (["user", "assistant"][n % 2], list(&message["content"]));
        require(message["role"] == role && !blocks.is_empty(), "an empty message, or a role out of turn")?;
        if role == "assistant" {
            self.say(role, String::new())?;
        }
        blocks.iter().try_for_each(|block| match (role, block["type"].as_str()) {
            ("user", Some("text")) => self.say(role, words(&block["text"])?),
            ("user", Some("image")) => {
                let (_, said) = self.parts.last_mut().ok_or("an image before any words")?;
                words(&block["source"]["media_type"]).map(|kind| *said += &format!("[{kind}]"))
            }
            ("user", Some("tool_result")) => self.result(&block["tool_use_id"], &block["content"]),
            ("assistant", Some("text")) => words(&block["text"]).map(|said| self.parts.last_mut().unwrap().1 += &said),
            ("assistant", Some("tool_use")) => self.call(&block["id"], &block["name"], &block["input"]),
            ("assistant", Some("thinking")) => words(&block["signature"]).map(drop),
            ("assistant", Some("redacted_thinking")) => Ok(()),
            _ => Err("an unknown block"),
        })
    }
}

pub(super) fn read(Exchange { headers, body, .. }: &Exchange, api: Api) -> RequestCheck<RecordedRequest> {
    let (mut conversation, messages) = (Conversation::default(), list(&body["messages"]));
    let system = match api {
        Api::Messages => {
            require(headers.contains_key("anthropic-version") && body["max_tokens"].is_u64(), "a missing field")?;
            messages.iter().enumerate().try_for_each(|(n, message)| conversation.anthropic_message(n, message))?;
            words(&body["system"])?
        }
        Api::ChatCompletions => {
            messages.iter().skip(1).try_for_each(|message| conversation.chat_message(message))?;
            words(&body["messages"][0]["content"])?
        }
        Api::Responses => {
            require(body["store"] == false, "a request that would be stored")?;
            require(list(&body["tools"]).iter().all(|tool| tool["strict"] == false), "a strict tool")?;
            let items = list(&body["input"]);
            (0..items.len()).try_for_each(|n| conversation.responses_item(items, n))?;
            words(&body["instructions"])?
        }
    };
    let Conversation { parts, unanswered, .. } = conversation;
    require(unanswered.is_empty() && parts.last().is_some_and(|(role, _)| *role != "assistant"), "nothing to answer")?;
    let tools = list(&body["tools"]).iter().map(|tool| name(&tool.get("function").unwrap_or(tool)["name"]));
    let tools = tools.collect::<RequestCheck<Vec<_>>>()?;
    require(BTreeSet::from_iter(&tools).len() == tools.len(), "two tools of one name")?;
    Ok(RecordedRequest { headers: headers.clone(), body: body.clone(), system, tools, parts })
}
