//! A model's answer and a tool's result as their steps record them, and the reply that a turn puts together from its answers.

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use wardroom_core::text::{MAX_RESULT_BYTES, truncate};
use wardroom_schema::{AssignmentId, Text};

use crate::{
    providers::{CallStage, FinishReason, Image, ModelAnswer, ModelCall, ModelStep, strip_reasoning},
    secrets::Redactor,
};

/// The output of a model's step. A fork may be given one, so every field has a default.
#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct RecordedAnswer {
    pub text: String,
    pub calls: Vec<RecordedCall>,
    pub finish: Finish,
    /// The server and model that answered, and whatever else they put in the message.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub source: String,
    #[serde(skip_serializing_if = "Value::is_null")]
    pub attached: Value,
}

#[derive(Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Finish {
    #[default]
    Done,
    Length,
    Refused,
}

#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct RecordedCall {
    id: String,
    name: String,
    args: Value,
    /// What came in place of `args`, if that was not one whole JSON object.
    #[serde(skip_serializing_if = "Option::is_none")]
    broken_args: Option<String>,
    #[serde(skip_serializing_if = "Value::is_null")]
    attached: Value,
}

impl RecordedAnswer {
    /// A valid answer of the model at `source`, with its keys blanked.
    pub fn of(answer: ModelAnswer, source: String, secrets: &Redactor) -> Self {
        let calls = answer.calls.into_iter().map(|call| {
            let args = call.complete_args(&answer.finish);
            RecordedCall {
                id: secrets.redact(&call.id),
                name: secrets.redact(&call.name),
                broken_args: args.is_none().then(|| secrets.redact(&call.args)),
                args: secrets.redact_json(args.unwrap_or_default()),
                attached: secrets.redact_json(call.attached),
            }
        });
        let finish = match answer.finish {
            FinishReason::Length => Finish::Length,
            FinishReason::Refused => Finish::Refused,
            FinishReason::Done | FinishReason::Calls | FinishReason::Unspecified | FinishReason::Abnormal(_) => {
                Finish::Done
            }
        };
        let (text, attached) = (secrets.redact(&answer.text), secrets.redact_json(answer.attached));
        Self { text, calls: calls.collect(), finish, source, attached }
    }

    /// The answer that a fork is given. Nothing in it is handed back to a provider as its own.
    pub fn given(output: &Value) -> serde_json::Result<Self> {
        match output {
            Value::String(text) => Ok(Self { text: text.clone(), ..Self::default() }),
            answer => Ok(Self { source: String::new(), ..serde_json::from_str(&answer.to_string())? }),
        }
    }

    fn is_silent(&self) -> bool {
        strip_reasoning(&self.text).trim().is_empty()
    }

    /// Its entry in a history. A refusal has none, nor has an empty answer.
    pub fn to_step(&self, assignment: AssignmentId, after_card: u32) -> Option<ModelStep> {
        if self.finish == Finish::Refused || (self.is_silent() && self.calls.is_empty()) {
            return None;
        }
        let calls =
            self.calls.iter().cloned().map(|RecordedCall { id, name, args, broken_args, attached }| ModelCall {
                id,
                name,
                args: if args.is_null() { json!({}) } else { args },
                is_broken: broken_args.is_some(),
                attached,
                card: None,
                stage: CallStage::Waiting,
                images: Vec::new(),
            });
        Some(ModelStep {
            assignment,
            after_card,
            source: self.source.clone(),
            text: truncate(&self.text.trim().into(), MAX_RESULT_BYTES).to_string(),
            attached: self.attached.clone(),
            calls: calls.collect(),
        })
    }
}

/// The output of a tool's step.
#[derive(Serialize, Deserialize)]
#[serde(untagged)]
pub enum RecordedResult {
    Text(String),
    WithImages { text: String, images: Vec<Image> },
}

impl RecordedResult {
    pub fn new(text: String, images: Vec<Image>) -> Self {
        if images.is_empty() { Self::Text(text) } else { Self::WithImages { text, images } }
    }

    pub fn into_parts(self) -> (String, Vec<Image>) {
        match self {
            Self::Text(text) => (text, Vec::new()),
            Self::WithImages { text, images } => (text, images),
        }
    }
}

/// What an answer means for its turn.
pub enum Verdict {
    Declined(String),
    /// It has neither words nor calls. `is_cut` if it reached the limit of output.
    Empty {
        is_cut: bool,
    },
    /// Its words reached the limit of output.
    Cut,
    Final,
    /// It makes calls, and says these words beside them.
    Calls(String),
}

/// What a turn's answers have come to so far. A turn that continues a cut one takes that turn's answers again.
#[derive(Default)]
pub struct Reply {
    pub answers: u32,
    pub empty_answers: u32,
    /// The latest words.
    pub said: String,
    /// The parts of an answer that the limit of output has cut so far.
    pub parts: Vec<String>,
    /// Words that are whole, and that the next call or request is to record. If there is none, they end the turn.
    pub remark: Option<Text>,
}

impl Reply {
    pub fn take(&mut self, answer: &RecordedAnswer, secrets: &Redactor) -> Verdict {
        self.answers += 1;
        let is_cut = answer.finish == Finish::Length && answer.calls.is_empty();
        if answer.finish == Finish::Refused {
            return Verdict::Declined(truncate(&answer.text.trim().into(), MAX_RESULT_BYTES).to_string());
        }
        if answer.is_silent() {
            self.empty_answers += u32::from(answer.calls.is_empty());
            return if answer.calls.is_empty() { Verdict::Empty { is_cut } } else { Verdict::Calls(String::new()) };
        }
        let part = strip_reasoning(&answer.text);
        // A key may lie across two parts.
        self.said = secrets.redact((self.parts.concat() + part).trim());
        let said = truncate(&self.said.as_str().into(), MAX_RESULT_BYTES);
        if is_cut {
            self.parts.push(part.into());
            return Verdict::Cut;
        }
        if answer.calls.is_empty() {
            self.parts.clear();
            self.remark = Some(said);
            return Verdict::Final;
        }
        // The words after the calls are a new paragraph.
        match self.parts.last_mut() {
            Some(last) => last.extend([part.trim_end(), "\n\n"]),
            None => self.remark = Some(said.clone()),
        }
        Verdict::Calls(said.to_string())
    }
}
